"""Ways to hold part of a log out for testing."""

from __future__ import annotations

import numpy as np
import pandas as pd

from swar._common.interrupts import interruptibly
from swar._common.options import check_choice, check_float, check_int
from swar._data.ids import IdsLike
from swar._data.interactions import Interactions, LogLike, as_interactions, as_log
from swar._data.log import Log
from swar._data.times import Duration, Moment, duration_like, moment_like

Split = tuple[Interactions, Interactions]

MAX_ROLLING_FOLDS = 100


def split_last(
    log: LogLike,
    *,
    n: int = 2,
    event: IdsLike | None = None,
    min_items: int = 5,
    ties: str = "together",
    items: IdsLike | None = None,
    exclude_events: IdsLike | None = None,
) -> Split:
    """Hold out each user's last new items.

    Events are ordered by time, or by row where the log has none, and an item counts at its first
    occurrence. A user gives their last `n` eligible items to the test set, and loses every event
    from the first of those on.

    Parameters
    ----------
    log : Interactions, data frame or sparse matrix
        The events. A frame has the columns user and item, and optionally event, time, quantity and
        label.
    n : int, default 2
        The number of items to hold out for each user.
    event : event type or list of them, optional
        Only events of these types count as an item's occurrence. None is any.
    min_items : int, default 5
        A user with fewer items than this stays whole in the training set.
    ties : {"together", "row"}, default "together"
        "together" never cuts between equal times, and holds out the whole group, such as all the
        lines of an invoice. "row" orders equal times by row.
    items : id or list of ids, optional
        Only these items are eligible. None is all.
    exclude_events : event type or list of them, optional
        An item is not eligible if it follows such an event on it by that user.

    Returns
    -------
    train, test : Interactions
        The two parts, each with its rows in their first order.

    Examples
    --------
    >>> log = swar.Interactions.from_baskets([["A", "B", "C"], ["A"]])
    >>> train, test = swar.split_last(log, n=1, min_items=2)
    >>> test.to_frame()
       user item
    0     0    C
    """
    log = as_log(log)
    n, min_items = check_int("n", n, minimum=1), check_int("min_items", min_items, minimum=1)
    ties = check_choice("ties", ties, ("together", "row"))
    keys = [log.user.codes] if log.time is None else [log.time, log.user.codes]
    order = interruptibly(len(log), np.lexsort, keys)
    # From here on, rows are positions in `order`: by user, then time, then row.
    users, pairs = log.user.codes[order], log.pair_keys()[order]

    eligible = _first_occurrences(pairs, log.has_event(event, "event")[order])
    enough = np.bincount(users[eligible], minlength=len(log.user.ids)) >= min_items
    eligible = eligible[enough[users[eligible]]]
    if items is not None:
        eligible = eligible[log.item.is_in(items)[order[eligible]]]
    if exclude_events is not None and np.asarray(exclude_events).size:
        blocking = log.has_event(exclude_events, "exclude_events")[order]
        blocking[eligible] = True
        eligible = np.intersect1d(eligible, _first_occurrences(pairs, blocking), assume_unique=True)

    later_items = users[eligible].searchsorted(users[eligible], "right") - np.arange(len(eligible))
    last = eligible[later_items <= n]
    moments = order if ties == "row" or log.time is None else log.time[order]
    cuts = np.full(len(log.user.ids), len(log))
    np.minimum.at(cuts, users[last], _run_starts(users, moments)[last])
    dropped = np.arange(len(log)) >= cuts[users]
    held_out = eligible[dropped[eligible]]
    train, test = np.zeros((2, len(log)), bool)
    train[order[~dropped]] = test[order[held_out]] = True
    return _parts(log, train, test)


def split_time(log: LogLike, *, at: Moment, event: IdsLike | None = None) -> Split:
    """Hold out every event from one time on.

    Parameters
    ----------
    log : Interactions or data frame
        The events, with their times.
    at : date, str or number
        The first time of the test set: a date (in UTC, unless it has a zone), or a number where the
        log's times are numbers.
    event : event type or list of them, optional
        The test set keeps only events of these types. None is any.

    Returns
    -------
    train, test : Interactions
        The two parts, each with its rows in their first order.

    Examples
    --------
    >>> log = pd.DataFrame({"user": 1, "item": ["A", "B"], "time": ["2024-01-05", "2024-02-05"]})
    >>> train, test = swar.split_time(log, at="2024-02-01")
    >>> test.items.tolist()
    ['B']
    """
    log = as_log(log)
    if log.time is None:
        raise ValueError("split_time needs times, but the log has none; name its time column")
    before = log.time < moment_like(log.time, "at", at)
    if before.all() or not before.any():
        span = f"runs from {log.time.min()} to {log.time.max()}" if len(log) else "is empty"
        raise ValueError(f"at={at!r} leaves one side empty: the log {span}")
    return _parts(log, before, ~before & log.has_event(event, "event"))


def split_rolling(
    log: LogLike, *, horizon: Duration = "30 days", n_folds: int = 3, event: IdsLike | None = None
) -> list[Split]:
    """Hold out each of the log's last periods in turn, and train on all that came before it.

    Parameters
    ----------
    log : Interactions or data frame
        The events, with their times.
    horizon : str, timedelta or float, default "30 days"
        The length of a period. For times that are numbers, a number is in their unit, and a
        duration needs Unix seconds. The last period ends with the log's last time.
    n_folds : int, default 3
        The number of periods, at most 100.
    event : event type or list of them, optional
        The test sets keep only events of these types. None is any.

    Returns
    -------
    list of (train, test)
        The folds, the earliest first, for `compare` and `tune`.

    Examples
    --------
    >>> log = pd.DataFrame({"user": 1, "item": list("ABCDEF"), "time": range(6)})
    >>> [test.items.tolist() for _, test in swar.split_rolling(log, n_folds=2, horizon=2)]
    [['C', 'D'], ['E', 'F']]
    """
    log, n_folds = as_log(log), check_int("n_folds", n_folds, minimum=1, maximum=MAX_ROLLING_FOLDS)
    if log.time is None or not len(log):
        raise ValueError("split_rolling needs times, but the log has none; name its time column")
    last = log.schema.last_time
    periods = (last - log.time).astype(np.float64) // duration_like(last, "horizon", horizon)
    counted = log.has_event(event, "event")
    folds = [
        _parts(log, periods > period, (periods == period) & counted)
        for period in reversed(range(n_folds))
    ]
    if not all(len(train) and len(test) for train, test in folds):
        raise ValueError(
            f"n_folds={n_folds} and horizon={horizon!r} leave one side of a fold empty: "
            f"the log runs from {log.time.min()} to {last}"
        )
    return folds


def split_random(
    log: LogLike,
    *,
    test_fraction: float = 0.2,
    event: IdsLike | None = None,
    random_state: int | None = 0,
) -> Split:
    """Hold out a random share of each user's items.

    All the rows of one user and item go to the same side, and every user keeps an item. The draw
    does not depend on the order of the rows.

    Parameters
    ----------
    log : Interactions, data frame or sparse matrix
        The events. A frame has the columns user and item, and optionally event, time, quantity and
        label.
    test_fraction : float, default 0.2
        The share to hold out, between 0 and 1.
    event : event type or list of them, optional
        Only items with such an event are drawn, and the test set keeps only those events. None is
        any.
    random_state : int or None, default 0
        The seed. None gives another result each time.

    Returns
    -------
    train, test : Interactions
        The two parts, each with its rows in their first order.

    Examples
    --------
    >>> train, test = swar.split_random(swar.Interactions.from_baskets([range(10)]))
    >>> len(train), len(test)
    (8, 2)
    """
    log = as_log(log)
    test_fraction = check_float("test_fraction", test_fraction, above=0, below=1)
    generator = seeded_generator(random_state)
    counted, row_pairs = log.has_event(event, "event"), log.pair_keys()
    pairs, pair_of_row = interruptibly(len(log), np.unique, row_pairs, return_inverse=True)
    candidates = np.flatnonzero(np.bincount(pair_of_row[counted]))
    users = pairs[candidates] // len(log.item.ids)

    counts = np.bincount(users, minlength=len(log.user.ids))
    # Rounding at random keeps the fraction right on average for users with few items.
    shares = np.floor(counts * test_fraction + generator.random(len(counts)))
    quotas = np.minimum(shares, counts - 1)
    draws = users + generator.random(len(users)) / 2
    shuffled = candidates[interruptibly(len(draws), np.argsort, draws)]
    place_in_user = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    drawn = np.zeros(len(pairs), bool)
    drawn[shuffled[place_in_user < quotas[users]]] = True
    held_out = drawn[pair_of_row]
    return _parts(log, ~held_out, held_out & counted)


def _parts(log: Log, train: np.ndarray, test: np.ndarray) -> Split:
    return as_interactions(log.select(train)), as_interactions(log.select(test))


def seeded_generator(random_state: int | None) -> np.random.Generator:
    seed = None if random_state is None else check_int("random_state", random_state)
    return np.random.default_rng(seed)


def _first_occurrences(pairs: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The ascending positions at which each pair first occurs among the counted rows."""
    rows = np.flatnonzero(counted)
    return rows[~interruptibly(len(rows), pd.Series(pairs[rows]).duplicated).to_numpy()]


def _run_starts(users: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """For each position, where its run of one user and one moment starts."""
    starts = np.arange(len(users))
    starts[1:][(users[1:] == users[:-1]) & (moments[1:] == moments[:-1])] = 0
    return np.maximum.accumulate(starts)
