"""Choosing a recommender's options against a ranking metric."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pandas as pd

from swar._common.options import check_flag, check_int
from swar._common.parallel import progress_bar
from swar._data.attributes import AttributesLike, side_tables
from swar._data.ids import IdsLike
from swar._data.interactions import LogLike, as_log
from swar._evaluation.comparison import Folds
from swar._evaluation.judging import candidate_ids
from swar._evaluation.metrics import USER_METRICS, Metric
from swar._evaluation.splitting import seeded_generator
from swar._models.baselines import Popularity
from swar._models.fitting import fit_tables, fitted_state, with_params
from swar._models.rule_recommender import RuleRecommender
from swar._tuning.economies import ECONOMY_SHARE, ECONOMY_TRIALS, economise
from swar._tuning.optimiser import Optimiser
from swar._tuning.search_space import SearchSpace, Task
from swar._tuning.trials import Trials
from swar._tuning.validation import validation_folds

TRIALS_PER_OPTION = 5
MAX_BUDGET = 100_000
FIRST_BOLDNESS = 1.5
QUERIES_PER_USER = 15  # past this many for each of the log's users, a search screens its trials
MIN_SCREENED_USERS = 2_000


def tune(
    train: LogLike,
    *,
    metric: str = "ndcg@20",
    validation: str | tuple[LogLike, LogLike] | Folds | None = None,
    budget: int | None = None,
    random_state: int | None = 0,
    items: IdsLike | None = None,
    exclude_seen: bool = True,
    item_attributes: AttributesLike | None = None,
    user_attributes: AttributesLike | None = None,
    **fixed: object,
) -> RuleRecommender:
    """Search the options of `RuleRecommender` for the best value of a metric.

    Among the settings that validation cannot tell from the best, it takes the one with the least
    work for a query.

    Parameters
    ----------
    train : Interactions, data frame or sparse matrix
        The events to fit on. A frame has the columns user and item, and optionally event, time,
        quantity and label.
    metric : str, default "ndcg@20"
        A metric of `evaluate` that counts hits.
    validation : str, a pair of logs or a list of pairs, optional
        The split, which should mirror how the model will be used. "last" holds out each user's last
        new items, "time" the last tenth of the events, and "random" a fifth of each user's items.
        "session" holds out the last users, each of whose prefixes predicts its next item; "basket"
        each user's last time; "new_items" a fifth of the items, which are the only candidates. A
        pair is a (train, test) of your own, and `split_rolling` gives a list of them. None is
        "last" where the log has times, and otherwise "random".
    budget : int, optional
        The number of settings tried, of which the first is the paper's. None is five for each
        option that is searched, and seven that look for a cheaper setting: 57 for a log with no
        times, events or attributes.
    random_state : int or None, default 0
        The seed, which gives the same search for any `n_jobs`. None gives another each time.
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    exclude_seen : bool, default True
        Whether a user's own target items are left out of the lists and of the truth. If not, the
        options of repeats are searched too. The model remembers it as `exclude_seen_`.
    item_attributes, user_attributes : Attributes or data frame, optional
        As in `fit`. Their options are then searched too.
    **fixed
        Options of the model that are not searched, such as `target_events` or `n_jobs`.

    Returns
    -------
    RuleRecommender
        The chosen model, fitted on all of `train`. Its `tuning_` is a table of the trials.

    Examples
    --------
    >>> log = swar.simulate_names(n_users=300, n_names=200)
    >>> model = swar.tune(log, metric="ndcg@10", budget=3)
    >>> model.tuning_["trial"].tolist()
    [1, 2, 3]
    """
    log, goal = as_log(train), Metric.parse(metric)
    if goal.kind not in USER_METRICS:
        raise ValueError(f"metric={metric!r} ignores relevance, so it cannot guide a search")
    if budget is not None:
        budget = check_int("budget", budget, minimum=1, maximum=MAX_BUDGET)
    items, exclude_seen = candidate_ids(items), check_flag("exclude_seen", exclude_seen)
    generator = seeded_generator(random_state)
    tables = side_tables(item_attributes, user_attributes)
    final = fit_tables(RuleRecommender().set_params(**fixed), log, tables)
    state = fitted_state(final)
    if final.now is None and not state.formula.reads_dates():  # otherwise the fit has warned
        log.warn_of_far_future()
    folds = validation_folds(
        log, validation, final.target_events, exclude_seen, generator, tables.items
    )
    kind = validation if validation is None or isinstance(validation, str) else "own"
    space = SearchSpace(log, fixed, Task(kind, exclude_seen, tables, state.formula.now))
    spare = ECONOMY_TRIALS if space.has_economies() else 0
    budget = budget or max(1, TRIALS_PER_OPTION * len(space.low) + spare)
    reserved = min(spare, max(0, budget - 1 - len(space.starts())) // ECONOMY_SHARE)
    folds = [fold.limited_to(items) for fold in folds]
    users = [len(fold.test.user.ids) for fold in folds]
    is_costly = budget * sum(users) > QUERIES_PER_USER * len(log.user.ids)
    screens = is_costly and min(users) >= MIN_SCREENED_USERS
    trials = Trials(final, folds, tables, goal, exclude_seen=exclude_seen, screens=screens)
    filler: dict[str, Any] = {}
    if half_lives := space.popularity_half_lives():
        popular = Popularity(target_events=final.target_events, now=final.now, n_jobs=final.n_jobs)
        fillers = Trials(popular, folds, tables, goal, exclude_seen=exclude_seen)
        for half_life in half_lives:
            fillers.score({"popularity_half_life": half_life})
        filler = fillers.best()
    with progress_bar("tuning", budget) as bar:
        trials.score({})
        searching = _search(trials, space, filler, budget - reserved, generator)
        steps = chain(islice(searching, budget - reserved - 1), economise(trials), searching)
        for _ in islice(steps, budget - 1 if len(space.low) else 0):
            bar.update()

    final = with_params(final, **trials.cheapest())
    final.tuning_ = _trial_table(trials.settings, goal, trials.scores)
    final.exclude_seen_ = exclude_seen
    return final


def _search(
    trials: Trials,
    space: SearchSpace,
    filler: dict[str, Any],
    budget: int,
    generator: np.random.Generator,
) -> Iterator[None]:
    """Each step scores one setting. Past its budget, the search only refines."""
    optimiser, starts = Optimiser(space.low, space.high, generator), space.starts()
    for trial in count():
        boldness = FIRST_BOLDNESS * max(0, 1 - trial / budget)
        point = starts[trial] if trial < len(starts) else optimiser.propose(boldness)
        optimiser.record(point, trials.score(space.options(point) | filler))
        yield


def _trial_table(trials: list[dict[str, Any]], metric: Metric, scores: list[float]) -> pd.DataFrame:
    """A column for each option that was searched, and one for each event type's weight."""
    defaults = RuleRecommender().get_params()
    searched = [name for name in defaults if any(name in options for options in trials)]
    columns = {name: [options.get(name, defaults[name]) for options in trials] for name in searched}
    weights = pd.DataFrame([each or {} for each in columns.pop("event_weights", [])])
    table = pd.DataFrame({"trial": np.arange(1, len(trials) + 1), metric.name: scores, **columns})
    return table.join(weights.fillna(1).add_prefix("weight of "))
