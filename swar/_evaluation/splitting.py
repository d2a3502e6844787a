"""Three ways to hold part of a log out for testing."""

from __future__ import annotations

from datetime import date

import numpy as np
import pandas as pd

from swar._common.options import check_choice, check_float, check_int
from swar._data.ids import IdsLike
from swar._data.interactions import Interactions, LogLike, as_interactions, as_log
from swar._data.log import Log
from swar._data.times import is_dated, time_array

Moment = str | float | date | np.datetime64
Split = tuple[Interactions, Interactions]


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
    """Hold out each user's last `n` new items, and return (train, test).

    Events are ordered by time, or by row where the log has none. Among events of type `event`
    (one or a list; by default any), an item counts at its first occurrence. A user with at least
    `min_items` such items gives their last `n` eligible ones to the test set, and loses every
    event from the first of those on. An item is not eligible if it is outside `items`, or if it
    follows one of `exclude_events` on it by that user.

    `ties="together"` never cuts between equal times: it holds out the whole group, such as all
    the lines of an invoice. `ties="row"` orders equal times by row.
    """
    log = as_log(log)
    n, min_items = check_int("n", n, minimum=1), check_int("min_items", min_items, minimum=1)
    ties = check_choice("ties", ties, ("together", "row"))
    keys = [log.user.codes] if log.time is None else [log.time, log.user.codes]
    order = np.lexsort(keys)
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
    return _parts(log, np.sort(order[~dropped]), np.sort(order[held_out]))


def split_time(log: LogLike, *, at: Moment, event: IdsLike | None = None) -> Split:
    """Return (train, test): the events before `at`, and those from `at` on.

    `at` is a date (in UTC, unless it has a zone), or a number where the log's times are numbers.
    With `event` (one type or a list), the test set keeps only events of that type.
    """
    log = as_log(log)
    if log.time is None:
        raise ValueError("split_time needs times, but the log has none; name its time column")
    try:
        moment = time_array(pd.Series([at]))
    except (ValueError, TypeError):
        raise ValueError(
            f"at must be a number, a date or ISO 8601 text such as '2024-03-31', not {at!r}"
        ) from None
    if is_dated(moment) != is_dated(log.time):
        kind = "dates" if is_dated(log.time) else "numbers"
        example = f", such as {log.time[0]}" if len(log) else ""
        raise TypeError(f"at={at!r} has the wrong type: the log's times are {kind}{example}")
    before = log.time < moment[0]
    if before.all() or not before.any():
        span = f"runs from {log.time.min()} to {log.time.max()}" if len(log) else "is empty"
        raise ValueError(f"at={at!r} leaves one side empty: the log {span}")
    return _parts(log, before, ~before & log.has_event(event, "event"))


def split_random(
    log: LogLike,
    *,
    test_fraction: float = 0.2,
    event: IdsLike | None = None,
    random_state: int | None = 0,
) -> Split:
    """Hold out a random `test_fraction` of each user's items, and return (train, test).

    All the rows of one user and item go to the same side, and every user keeps an item. With
    `event` (one type or a list), only items with such an event are drawn, and the test set keeps
    only those events. The draw does not depend on the order of the rows.
    """
    log = as_log(log)
    test_fraction = check_float("test_fraction", test_fraction, above=0, below=1)
    generator = seeded_generator(random_state)
    counted, row_pairs = log.has_event(event, "event"), log.pair_keys()
    pairs, pair_of_row = np.unique(row_pairs, return_inverse=True)
    candidates = np.flatnonzero(np.bincount(pair_of_row[counted]))
    users = pairs[candidates] // len(log.item.ids)

    counts = np.bincount(users, minlength=len(log.user.ids))
    # Rounding at random keeps the fraction right on average for users with few items.
    shares = np.floor(counts * test_fraction + generator.random(len(counts)))
    quotas = np.minimum(shares, counts - 1)
    shuffled = candidates[np.argsort(users + generator.random(len(users)) / 2)]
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
    return rows[~pd.Series(pairs[rows]).duplicated().to_numpy()]


def _run_starts(users: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """For each position, where its run of one user and one moment starts."""
    starts = np.arange(len(users))
    starts[1:][(users[1:] == users[:-1]) & (moments[1:] == moments[:-1])] = 0
    return np.maximum.accumulate(starts)
