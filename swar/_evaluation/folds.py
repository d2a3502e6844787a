"""Splits that mirror a placement: the next click, the next basket, and new items.

Each gives folds without end, or until the log is used up, from which a caller takes what it needs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.interrupts import interruptibly, stable_order
from swar._data.attribute_table import AttributeTable
from swar._data.ids import IdColumn, Ids
from swar._data.interactions import as_log
from swar._data.log import Log
from swar._data.times import is_dated

LATE_SHARE = 0.1  # of the users, in a fold by session
MAX_SESSIONS = 20_000
MAX_PREFIXES = 100  # the last ones of a session, so that a bot's do not cost its length squared
NEW_ITEM_PARTS = 5


class Fold(NamedTuple):
    train: Log
    test: Log
    recent: Log | None = None  # what the test users did after training
    items: np.ndarray | None = None  # the only candidates

    def of_users(self, test_rows: np.ndarray) -> Fold:
        """With those rows of the test set, and only their users' recent rows."""
        test, recent = self.test.select(test_rows), self.recent
        if recent is not None:
            recent = recent.select(recent.user.is_in(test.user.ids.values))
        return self._replace(test=test, recent=recent)

    def limited_to(self, items: np.ndarray | None) -> Fold:
        if items is None or self.items is None:
            return self if items is None else self._replace(items=items)
        return self._replace(items=self.items[Ids(self.items, "item").mask(items)])


def is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and not is_fold_list(value)


def is_fold_list(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(each, tuple | list) for each in value)


def given_folds(pairs: Any) -> list[Fold]:
    if not pairs or not all(map(is_pair, pairs)):
        raise ValueError(
            "folds must be a list of at least one (train, test), as split_rolling gives"
        )
    return [Fold(as_log(train), as_log(test)) for train, test in pairs]


def has_clock(log: Log) -> bool:
    """Whether times compare between users, and are not positions in each one's own history.

    Positions are numbers at which most users start together, and few end together.
    """
    if log.time is None or not len(log):
        return False
    first, last = (
        len(np.unique(log.user.codes[log.time == time])) / len(log.user.ids)
        for time in (log.time.min(), log.time.max())
    )
    return is_dated(log.time) or first <= 0.5 or last > 0.5


def by_session(log: Log, events: Any) -> Iterator[Fold]:
    """The last users leave training whole."""
    while len(log.user.ids) > 1:
        times = log.time if has_clock(log) else None
        order = slice(None) if times is None else stable_order(times)
        by_start = pd.unique(log.user.codes[order])
        count = min(int(np.ceil(LATE_SHARE * len(by_start))), MAX_SESSIONS)
        late = np.isin(log.user.codes, by_start[-count:])
        fold = session_fold(log.select(~late), log.select(late), events)
        log = fold.train
        yield fold


def session_fold(train: Log, sessions: Log, events: Any) -> Fold:
    """Each prefix of a session becomes a new user, whose truth is the session's next step."""
    keys = [sessions.user.codes] if sessions.time is None else [sessions.time, sessions.user.codes]
    sessions = sessions.select(np.lexsort(keys))
    users, rows = sessions.user.codes, np.arange(len(sessions))
    times = rows if sessions.time is None else sessions.time
    opens_step = np.append(True, (users[1:] != users[:-1]) | (times[1:] != times[:-1]))
    step_of_row, step_starts = np.cumsum(opens_step) - 1, np.flatnonzero(opens_step)
    step_users = users[step_starts]
    session_starts = users.searchsorted(step_users)
    steps_left = step_users.searchsorted(step_users, "right") - np.arange(len(step_users))
    is_case = (step_starts > session_starts) & (steps_left <= MAX_PREFIXES)

    cases = np.flatnonzero(is_case)
    lengths = step_starts[cases] - session_starts[cases]
    shifts = session_starts[cases] - (np.cumsum(lengths) - lengths)
    prefix_rows = np.arange(lengths.sum()) + shifts.repeat(lengths)
    truth_rows = np.flatnonzero(is_case[step_of_row] & sessions.is_target(events))
    names = _case_names(train.user.ids.union(sessions.user.ids), sessions, step_starts[cases])

    def renamed(rows: np.ndarray, case_of_row: np.ndarray) -> Log:
        return replace(sessions.select(rows), user=names.select(case_of_row))

    return Fold(
        train,
        renamed(truth_rows, cases.searchsorted(step_of_row[truth_rows])),
        renamed(prefix_rows, np.arange(len(cases)).repeat(lengths)),
    )


def by_basket(log: Log, events: Any) -> Iterator[Fold]:
    """A user's last time with a target event is held out, repeats included, if any came before."""
    if log.time is None:
        raise ValueError("a split by basket needs times, but the log has none; name a time column")
    while log.time is not None and len(log):
        times = interruptibly(len(log), pd.Series(log.time).rank, method="dense")
        users = log.user.codes
        is_target = log.is_target(events)
        last = times.where(is_target).groupby(users).transform("max")
        held = ((times >= last) & (last > times.groupby(users).transform("min"))).to_numpy()
        log, test = log.select(~held), log.select(held & is_target)
        yield Fold(log, test)


def by_new_items(
    log: Log, events: Any, attributes: AttributeTable | None, generator: np.random.Generator
) -> Iterator[Fold]:
    """A fifth of the items that have attributes leave training, and are the only candidates."""
    if attributes is None:
        raise ValueError("a split by new items needs item_attributes (--item-attributes)")
    described = np.flatnonzero(log.item.ids.mask(attributes.owner.ids.values))
    for part in np.array_split(generator.permutation(described), NEW_ITEM_PARTS):
        is_new = np.isin(log.item.codes, part)
        train = log.select(~is_new)
        asked = is_new & log.is_target(events) & log.user.is_in(train.user.ids.values)
        yield Fold(train, log.select(asked), items=log.item.ids.values[np.sort(part)])


def _case_names(taken: Ids, sessions: Log, rows: np.ndarray) -> IdColumn:
    """An id of the log's type for each case, which no user has."""
    if not taken.is_text:
        unused = np.flatnonzero(taken.lookup(np.arange(len(taken) + len(rows))) < 0)
        return IdColumn.from_positions(unused[: len(rows)], "user")
    users = sessions.user.codes[rows]
    events = (rows - sessions.user.codes.searchsorted(users) + 1).astype(str).astype(object)
    return IdColumn.encode(pd.Series(sessions.user.ids.values[users] + ", event " + events), "user")
