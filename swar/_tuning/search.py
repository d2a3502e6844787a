"""Choosing a recommender's options against a ranking metric."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from swar._common.options import check_flag, check_int
from swar._common.parallel import progress_bar
from swar._data.ids import IdsLike
from swar._data.interactions import LogLike, as_log
from swar._data.log import Log
from swar._evaluation.judging import Judge, candidate_ids
from swar._evaluation.metrics import Metric
from swar._evaluation.splitting import seeded_generator
from swar._models.base import fit_quietly, with_params
from swar._models.rule_recommender import RuleRecommender
from swar._tuning.optimiser import Optimiser
from swar._tuning.search_space import SearchSpace
from swar._tuning.validation import validation_folds

TRIALS_PER_OPTION = 5
MAX_BUDGET = 100_000
FIRST_BOLDNESS = 1.5


def tune(
    train: LogLike,
    *,
    metric: str = "ndcg@20",
    validation: str | tuple[LogLike, LogLike] | None = None,
    budget: int | None = None,
    random_state: int | None = 0,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    **fixed: object,
) -> RuleRecommender:
    """Search the options of `RuleRecommender` for the best value of a metric.

    Parameters
    ----------
    train : Interactions, data frame or sparse matrix
        The events to fit on. A frame has the columns user and item, and optionally event, time,
        quantity and label.
    metric : str, default "ndcg@20"
        A metric of `evaluate`, other than coverage.
    validation : {"last", "time", "random"} or a pair of logs, optional
        The split, which should mirror how the model will be used. "last" holds out each user's last
        items, "time" the last tenth of the events, and "random" a fifth of each user's items. A
        pair is a (train, test) of your own. None is "last" where the log has times, and otherwise
        "random".
    budget : int, optional
        The number of settings tried, of which the first is the paper's. None is five for each
        option that is searched.
    random_state : int or None, default 0
        The seed. None gives another result each time.
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth.
    **fixed
        Options of the model that are not searched, such as `target_events` or `n_jobs`.

    Returns
    -------
    RuleRecommender
        The best model, fitted on all of `train`. Its `tuning_` is a table of the trials.

    Examples
    --------
    >>> log = swar.simulate_names(n_users=300, n_names=200)
    >>> model = swar.tune(log, metric="ndcg@10", budget=3)
    >>> model.tuning_["trial"].tolist()
    [1, 2, 3]
    """
    log, goal = as_log(train), Metric.parse(metric)
    if not goal.is_per_user:
        raise ValueError(f"metric={metric!r} ignores relevance, so it cannot guide a search")
    if budget is not None:
        budget = check_int("budget", budget, minimum=1, maximum=MAX_BUDGET)
    items, exclude_seen = candidate_ids(items), check_flag("exclude_seen", exclude_seen)
    generator = seeded_generator(random_state)
    final = RuleRecommender().set_params(**fixed).fit(log)
    splits = validation_folds(log, validation, final.target_events, exclude_seen, generator)
    folds = [_FoldModel(*split, fixed, items, exclude_seen) for split in splits]

    space = SearchSpace(log, fixed)
    budget = budget or max(1, TRIALS_PER_OPTION * len(space.low))
    optimiser, starts = Optimiser(space.low, space.high, generator), space.starts()
    trials: list[dict[str, Any]] = []
    scores: list[float] = []
    with progress_bar("tuning", budget) as bar:

        def score(options: dict[str, Any]) -> float:
            trials.append(options)
            scores.append(np.concatenate([fold.by_user(options, goal) for fold in folds]).mean())
            bar.update()
            return scores[-1]

        score({})
        for trial in range(budget - 1 if len(space.low) else 0):
            boldness = FIRST_BOLDNESS * (1 - trial / budget)
            point = starts[trial] if trial < len(starts) else optimiser.propose(boldness)
            optimiser.record(point, score(space.options(point)))

    final = with_params(final, **trials[int(np.argmax(scores))])
    final.tuning_ = _trial_table(trials, goal, scores)
    return final


class _FoldModel:
    """A model fitted on one split, whose index serves every trial."""

    def __init__(
        self, train: Log, test: Log, fixed: dict[str, Any], items: Any, exclude_seen: bool
    ) -> None:
        self._model = fit_quietly(RuleRecommender(**_for_events_of(train, fixed)), train)
        self._train = train
        self._judge = Judge(test, None, items, exclude_seen)

    def by_user(self, options: dict[str, Any], metric: Metric) -> np.ndarray:
        model = with_params(self._model, **_for_events_of(self._train, options))
        return metric.by_user(self._judge.hits_of_model(model, metric.k))


def _for_events_of(log: Log, options: dict[str, Any]) -> dict[str, Any]:
    """Without the weights of rare event types that a fold happens to lack."""
    if not options.get("event_weights") or log.event is None:
        return options
    weights, present = options["event_weights"], set(log.event.ids.values.tolist())
    kept = {event: weight for event, weight in weights.items() if event in present}
    return options | {"event_weights": kept}


def _trial_table(trials: list[dict[str, Any]], metric: Metric, scores: list[float]) -> pd.DataFrame:
    """A column for each option that was searched, and one for each event type's weight."""
    defaults = RuleRecommender().get_params()
    searched = [name for name in defaults if any(name in options for options in trials)]
    columns = {name: [options.get(name, defaults[name]) for options in trials] for name in searched}
    weights = pd.DataFrame([each or {} for each in columns.pop("event_weights", [])])
    table = pd.DataFrame({"trial": np.arange(1, len(trials) + 1), metric.name: scores, **columns})
    return table.join(weights.fillna(1).add_prefix("weight of "))
