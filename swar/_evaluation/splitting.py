"""Three ways to hold part of a log out for testing."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from swar._common.options import check_choice, check_float, check_int
from swar._data.interactions import Interactions, as_interactions
from swar._data.times import is_dated, time_array

Split = tuple[Interactions, Interactions]


def split_last(
    log: Any,
    *,
    n: int = 2,
    event: Any = None,
    min_items: int = 5,
    ties: str = "together",
    items: Any = None,
    exclude_events: Any = None,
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
    log = as_interactions(log)
    n, min_items = check_int("n", n, minimum=1), check_int("min_items", min_items, minimum=1)
    ties = check_choice("ties", ties, ("together", "row"))
    keys = [log._user.codes] if log._time is None else [log._time, log._user.codes]
    order = np.lexsort(keys)
    # From here on, rows are positions in `order`: by user, then time, then row.
    users, pairs = log._user.codes[order], log._pair_keys()[order]

    eligible = _first_occurrences(pairs, log._has_event(event, "event")[order])
    enough = np.bincount(users[eligible], minlength=len(log.users)) >= min_items
    eligible = eligible[enough[users[eligible]]]
    if items is not None:
        eligible = eligible[log._item.is_in(items)[order[eligible]]]
    if exclude_events is not None and np.size(exclude_events):
        blocking = log._has_event(exclude_events, "exclude_events")[order]
        blocking[eligible] = True
        eligible = np.intersect1d(eligible, _first_occurrences(pairs, blocking), assume_unique=True)

    later_items = users[eligible].searchsorted(users[eligible], "right") - np.arange(len(eligible))
    last = eligible[later_items <= n]
    moments = order if ties == "row" or log._time is None else log._time[order]
    cuts = np.full(len(log.users), len(log))
    np.minimum.at(cuts, users[last], _run_starts(users, moments)[last])
    dropped = np.arange(len(log)) >= cuts[users]
    held_out = eligible[dropped[eligible]]
    return log._select(np.sort(order[~dropped])), log._select(np.sort(order[held_out]))


def split_time(log: Any, *, at: Any, event: Any = None) -> Split:
    """Return (train, test): the events before `at`, and those from `at` on.

    `at` is a date (in UTC, unless it has a zone), or a number where the log's times are numbers.
    With `event` (one type or a list), the test set keeps only events of that type.
    """
    log = as_interactions(log)
    if log._time is None:
        raise ValueError("split_time needs times, but the log has none; name its time column")
    try:
        moment = time_array(pd.Series([at]))
    except (ValueError, TypeError):
        raise ValueError(
            f"at must be a number, a date or ISO 8601 text such as '2024-03-31', not {at!r}"
        ) from None
    if is_dated(moment) != is_dated(log._time):
        kind = "dates" if is_dated(log._time) else "numbers"
        example = f", such as {log._time[0]}" if len(log) else ""
        raise TypeError(f"at={at!r} has the wrong type: the log's times are {kind}{example}")
    before = log._time < moment[0]
    if before.all() or not before.any():
        span = f"runs from {log._time.min()} to {log._time.max()}" if len(log) else "is empty"
        raise ValueError(f"at={at!r} leaves one side empty: the log {span}")
    return log._select(before), log._select(~before & log._has_event(event, "event"))


def split_random(
    log: Any, *, test_fraction: float = 0.2, event: Any = None, random_state: int | None = 0
) -> Split:
    """Hold out a random `test_fraction` of each user's items, and return (train, test).

    All the rows of one user and item go to the same side, and every user keeps an item. With
    `event` (one type or a list), only items with such an event are drawn, and the test set keeps
    only those events. The draw does not depend on the order of the rows.
    """
    log = as_interactions(log)
    test_fraction = check_float("test_fraction", test_fraction, above=0, below=1)
    generator = seeded_generator(random_state)
    counted, row_pairs = log._has_event(event, "event"), log._pair_keys()
    pairs, pair_of_row = np.unique(row_pairs, return_inverse=True)
    candidates = np.flatnonzero(np.bincount(pair_of_row[counted]))
    users = pairs[candidates] // len(log.items)

    counts = np.bincount(users, minlength=len(log.users))
    # Rounding at random keeps the fraction right on average for users with few items.
    quotas = np.minimum(
        np.floor(counts * test_fraction + generator.random(len(counts))), counts - 1
    )
    shuffled = candidates[np.argsort(users + generator.random(len(users)) / 2)]
    place_in_user = np.arange(len(users)) - (np.cumsum(counts) - counts)[users]
    drawn = np.zeros(len(pairs), bool)
    drawn[shuffled[place_in_user < quotas[users]]] = True
    held_out = drawn[pair_of_row]
    return log._select(~held_out), log._select(held_out & counted)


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
