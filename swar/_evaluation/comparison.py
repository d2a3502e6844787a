"""Scoring one model, and comparing several on the same users."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from swar._common.frames import Name, is_frame
from swar._common.options import check_flag, check_float
from swar._data.ids import IdsLike
from swar._data.interactions import Frame, LogLike, as_log
from swar._data.log import Log
from swar._evaluation.judging import Judge, ranked_lists
from swar._evaluation.metrics import DEFAULT_METRICS, Metric, parse_metrics
from swar._models.base import Recommender, fitted_state

if TYPE_CHECKING:
    from distributed import Client


def evaluate(
    model: Recommender | Frame,
    test: LogLike,
    *,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    client: Client | None = None,
) -> dict[str, float]:
    """Score a fitted model, or another library's lists, on the pairs of a test log.

    Test items that the model does not know are misses. A cold user is new to the model and gets its
    popular items, or has no rows in the frame.

    Parameters
    ----------
    model : Recommender or data frame
        A fitted model, or lists as a frame of user, item and rank.
    test : Interactions, data frame or sparse matrix
        The held-out events. Every pair of a user and an item in them counts.
    metrics : str or list of str, default ("map@1000", "recall@20")
        Each is precision, recall, map, ndcg, hit_rate, mrr or coverage, then @ and the length of
        the list, such as "ndcg@10".
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth. A frame does
        not say what was seen; `compare` knows.
    client : distributed.Client, optional
        A Dask cluster to score on. None is this machine.

    Returns
    -------
    dict
        Each metric's mean over every test user, and the counts `users` and `cold_users`.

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
    seen = None
    if exclude_seen and isinstance(model, Recommender):
        seen = _seen_by([model], fitted_state(model).indexer.log)
    return _Verdict(Judge(test, seen, items, exclude_seen), model, chosen, None, client).summary()


def compare(
    models: Mapping[Name, Recommender | Frame],
    train: LogLike,
    test: LogLike,
    *,
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    baseline: Name | None = None,
    level: float = 0.95,
    client: Client | None = None,
) -> pd.DataFrame:
    """Fit a clone of each model, and score them all on the same test users.

    Parameters
    ----------
    models : dict
        For each name, a model, or another library's lists as a frame of user, item and rank.
    train : Interactions, data frame or sparse matrix
        The events to fit on. A frame has the columns user and item, and optionally event, time,
        quantity and label.
    test : Interactions, data frame or sparse matrix
        The held-out events. Every pair of a user and an item in them counts.
    metrics : str or list of str, default ("map@1000", "recall@20")
        Each is precision, recall, map, ndcg, hit_rate, mrr or coverage, then @ and the length of
        the list, such as "ndcg@10".
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth.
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
        difference from the baseline, and `m low` and `m high`, its paired t interval.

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
    train, test = as_log(train), as_log(test)
    ours = [model for model in models.values() if isinstance(model, Recommender)]
    seen = _seen_by(ours, train) if check_flag("exclude_seen", exclude_seen) else None
    judge = Judge(test, seen, items, exclude_seen)

    verdicts = {}
    for name, model in models.items():
        if isinstance(model, Recommender):
            model = type(model)(**model.get_params()).fit(train)
        verdicts[name] = _Verdict(judge, model, chosen, train, client)
    rows = [
        verdict.summary() | verdict.differences(verdicts[baseline], level)
        for verdict in verdicts.values()
    ]
    return pd.DataFrame(rows, index=pd.Index(list(models), name="model", tupleize_cols=False))


class _Verdict:
    """How one model or frame fared."""

    def __init__(
        self, judge: Judge, model: Any, metrics: list[Metric], train: Log | None, client: Any
    ) -> None:
        self.metrics = metrics
        if is_frame(model):
            lists = ranked_lists(model)
            self.hits = judge.hits_of_lists(lists, None if train is None else train.item.ids)
            self.cold_users = judge.count_cold(lists.user.ids)
        else:
            self.hits = judge.hits_of_model(model, max(metric.k for metric in metrics), client)
            self.cold_users = judge.count_cold(fitted_state(model).index.schema.users)

    def summary(self) -> dict[str, float]:
        means = {metric.name: metric.overall(self.hits) for metric in self.metrics}
        return means | {"users": len(self.hits.truth_sizes), "cold_users": self.cold_users}

    def differences(self, baseline: _Verdict, level: float) -> dict[str, float]:
        columns: dict[str, float] = {}
        for metric in self.metrics:
            if metric.is_per_user:
                gains = metric.by_user(self.hits) - metric.by_user(baseline.hits)
                mean = gains.mean()
                margin = stdtrit(len(gains) - 1, (1 + level) / 2) * standard_error(gains)
                parts = {"diff": mean, "low": mean - margin, "high": mean + margin}
                columns |= {f"{metric.name} {part}": value for part, value in parts.items()}
        return columns


def standard_error(values: np.ndarray) -> float:
    """Of the mean; NaN for a single value."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan


def _check_contender(model: Any) -> None:
    if not (isinstance(model, Recommender) or is_frame(model)):
        raise TypeError(
            f"expected a swar model or a frame of user, item and rank, not {type(model).__name__}"
        )


def _seen_by(models: list[Recommender], train: Log) -> Log:
    """The rows whose items one of the models will not recommend to their user again."""
    targets = [train.has_event(model.target_events, "target_events") for model in models]
    rows = np.any(targets, axis=0) if targets else True
    return train if np.all(rows) else train.select(np.asarray(rows))
