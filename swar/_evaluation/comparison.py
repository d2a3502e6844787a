"""Scoring one model, and comparing several on the same users."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import pandas as pd

from swar._common.frames import Name, is_frame
from swar._common.options import check_flag, check_float
from swar._data.attributes import AttributesLike, side_tables
from swar._data.ids import IdsLike
from swar._data.interactions import Frame, LogLike, as_log
from swar._evaluation.contest import Contest, Verdict, summary
from swar._evaluation.folds import Fold, given_folds, is_fold_list
from swar._evaluation.judging import Judge, candidate_ids
from swar._evaluation.list_metrics import Past, check_measurable
from swar._evaluation.metrics import DEFAULT_METRICS, parse_metrics
from swar._models.base import Recommender
from swar._models.fitting import fitted_state, warn_if_tuned_otherwise

if TYPE_CHECKING:
    from distributed import Client

Folds: TypeAlias = Sequence[tuple[LogLike, LogLike]]


@overload
def evaluate(
    model: Recommender | Frame,
    test: LogLike,
    *,
    metrics: str | Iterable[str] = ...,
    recent: LogLike | None = ...,
    items: IdsLike | None = ...,
    exclude_seen: bool = ...,
    per_user: Literal[False] = ...,
    client: Client | None = ...,
) -> dict[str, float]: ...
@overload
def evaluate(
    model: Recommender | Frame,
    test: LogLike,
    *,
    metrics: str | Iterable[str] = ...,
    recent: LogLike | None = ...,
    items: IdsLike | None = ...,
    exclude_seen: bool = ...,
    per_user: Literal[True],
    client: Client | None = ...,
) -> pd.DataFrame: ...
def evaluate(
    model: Recommender | Frame,
    test: LogLike,
    *,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    recent: LogLike | None = None,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    per_user: bool = False,
    client: Client | None = None,
) -> dict[str, float] | pd.DataFrame:
    """Score a fitted model, or another library's lists, on the pairs of a test log.

    Test items that the model does not know are misses. A cold user is new to the model and gets its
    popular items, or has no rows in the frame and scores 0.

    Parameters
    ----------
    model : Recommender or data frame
        A fitted model, or lists as a frame of user, item and rank, where ranks only give the order.
    test : Interactions, data frame or sparse matrix
        The held-out events. Every pair of a user and an item in them counts.
    metrics : str or list of str, default ("map@1000", "recall@20")
        Each is precision, recall, map, ndcg, hit_rate, mrr, coverage, novelty, diversity or
        repeat_share, then @ and the length of the list, such as "ndcg@10".
    recent : Interactions, data frame or sparse matrix, optional
        What the test users did between training and the test, as in `recommend`.
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth. A frame does
        not say what was seen; `compare` knows.
    per_user : bool, default False
        Whether to give each user's values in place of the means. Coverage has none.
    client : distributed.Client, optional
        A Dask cluster to score on. None is this machine.

    Returns
    -------
    dict or pandas.DataFrame
        Each metric's mean over every test user, and the counts `users` and `cold_users`. With
        `per_user`, a frame of user and the metrics.

    Examples
    --------
    >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
    >>> log = swar.Interactions.from_baskets(baskets)
    >>> model = swar.RuleRecommender(adjustment=1).fit(log)
    >>> test = pd.DataFrame({"user": ["p", "r"], "item": ["C", "C"]})
    >>> swar.evaluate(model, test, metrics=["hit_rate@1", "mrr@2"])
    {'hit_rate@1': 0.5, 'mrr@2': 0.75, 'users': 2, 'cold_users': 0}
    """
    chosen, test = parse_metrics(metrics), as_log(test)
    exclude_seen = check_flag("exclude_seen", exclude_seen)
    _check_contender(model)
    overall = [metric.name for metric in chosen if not metric.is_per_user]
    if check_flag("per_user", per_user) and overall:
        raise ValueError(f"{overall[0]} is of all lists together; leave it out with per_user=True")
    later, past = None if recent is None else as_log(recent), None
    if isinstance(model, Recommender):
        indexer = fitted_state(model).indexer
        warn_if_tuned_otherwise(model, exclude_seen)
        past = Past.of([model.target_events], indexer.log, later, indexer.tables.items)
    elif recent is not None:
        raise ValueError("recent cannot change a frame of lists; compare takes it as seen")
    check_measurable(chosen, past)
    verdict = Verdict.of(Judge(test, past, items, exclude_seen, later), model, chosen, None, client)
    return verdict.by_user(chosen) if per_user else summary([verdict], chosen)


def compare(
    models: Mapping[Name, Recommender | Frame],
    train: LogLike | Folds,
    test: LogLike | None = None,
    *,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    recent: LogLike | None = None,
    item_attributes: AttributesLike | None = None,
    user_attributes: AttributesLike | None = None,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    baseline: Name | None = None,
    level: float = 0.95,
    client: Client | None = None,
) -> pd.DataFrame:
    """Fit a clone of each model, and score them all on the same test users.

    With `exclude_seen`, a pair that any of the models has seen leaves the truth for all. Seen items
    leave a frame's lists too, so pass long enough ones.

    Parameters
    ----------
    models : dict
        For each name, a model, or another library's lists as a frame of user, item and rank.
    train : Interactions, data frame, sparse matrix or list of folds
        The events to fit on. A frame has the columns user and item, and optionally event, time,
        quantity and label. Folds are pairs of (train, test), whose test users are pooled. A user
        who is in several counts as one observation in the intervals.
    test : Interactions, data frame or sparse matrix, optional
        The held-out events. Every pair of a user and an item in them counts.
    metrics : str or list of str, default ("map@1000", "recall@20")
        Each is precision, recall, map, ndcg, hit_rate, mrr, coverage, novelty, diversity or
        repeat_share, then @ and the length of the list, such as "ndcg@10".
    recent : Interactions, data frame or sparse matrix, optional
        What the test users did between training and the test, as in `recommend`.
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth.
    item_attributes, user_attributes : Attributes or data frame, optional
        What every model is fitted with. None is a fitted model's own.
    baseline : name, optional
        The model that the others are set against. None is the first.
    level : float, default 0.95
        The coverage of the intervals, between 0 and 1.
    client : distributed.Client, optional
        A Dask cluster to score on. None is this machine.

    Returns
    -------
    pandas.DataFrame
        A row for each name. Beside each metric `m` of `evaluate` stand `m diff`, the mean
        difference from the baseline, and `m low` and `m high`, its paired t interval over users.
        The intervals are not corrected for the number of models.

    Examples
    --------
    >>> log = swar.simulate_names(n_users=300, n_names=200)
    >>> train, test = swar.split_last(log)
    >>> models = {"popular": swar.Popularity(), "rules": swar.RuleRecommender()}
    >>> swar.compare(models, train, test, metrics="map@5").columns.tolist()
    ['map@5', 'users', 'cold_users', 'map@5 diff', 'map@5 low', 'map@5 high']
    """
    if not isinstance(models, Mapping) or not models:
        raise TypeError(f"models must be a dict of at least one name and model, not {models!r}")
    baseline = next(iter(models)) if baseline is None else baseline
    if not isinstance(baseline, Hashable) or baseline not in models:
        raise ValueError(f"baseline={baseline!r} is not one of the names {list(models)}")
    for model in models.values():
        _check_contender(model)
    chosen, level = parse_metrics(metrics), check_float("level", level, above=0, below=1)
    exclude_seen, items = check_flag("exclude_seen", exclude_seen), candidate_ids(items)
    if not is_fold_list(train) and test is not None:
        folds = [Fold(as_log(train), as_log(test), None if recent is None else as_log(recent))]
    elif is_fold_list(train) and test is None and recent is None:
        folds = given_folds(train)
    else:
        raise TypeError("give compare train and test, or a list of folds with no test or recent")
    contest = Contest(
        models, chosen, exclude_seen, side_tables(item_attributes, user_attributes), client
    )
    return contest.table(contest.run([fold.limited_to(items) for fold in folds]), baseline, level)


def _check_contender(model: Any) -> None:
    if not (isinstance(model, Recommender) or is_frame(model)):
        raise TypeError(
            f"expected a swar model or a frame of user, item and rank, not {type(model).__name__}"
        )
