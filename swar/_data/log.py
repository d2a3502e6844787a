"""The log of who touched what, how and when, as the package's own code reads it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from swar._common.frames import lookalikes
from swar._common.interrupts import sorted_places
from swar._common.warning import warn
from swar._data.ids import MISSING, IdColumn, Ids, paired
from swar._data.schema import Schema
from swar._data.times import far_future, is_dated


@dataclass(frozen=True, eq=False)
class Log:
    """Checked columns of one length. Only the labels may hold MISSING codes."""

    user: IdColumn
    item: IdColumn
    event: IdColumn | None = None
    time: np.ndarray | None = None
    label: IdColumn | None = None

    def __post_init__(self) -> None:
        if self.time is not None:
            self.time.flags.writeable = False

    def __len__(self) -> int:
        return len(self.user.codes)

    @cached_property
    def schema(self) -> Schema:
        events = None if self.event is None else self.event.ids
        last_time = self.time.max() if self.time is not None and len(self) else None
        return Schema(self.user.ids, self.item.ids, events, last_time)

    def touched(self) -> sparse.csr_matrix:
        """By user and item code, whether the log has the pair."""
        touched = sparse.csr_matrix(
            (np.ones(len(self), bool), (self.user.codes, self.item.codes)),
            shape=(len(self.user.ids), len(self.item.ids)),
        )
        touched.sum_duplicates()  # SciPy 1.13.0 does not do so itself
        return touched

    def select(self, rows: np.ndarray) -> Log:
        """The given rows (a mask or positions), numbered as a fresh log of them would be."""
        return Log(
            self.user.select(rows),
            self.item.select(rows),
            None if self.event is None else self.event.select(rows),
            None if self.time is None else self.time[rows],
            None if self.label is None else self.label.select(rows),
        )

    def concat(self, more: Log) -> Log:
        """This log followed by `more`, which must have the same columns and id types."""
        if not len(more):
            return self
        if self._columns() != more._columns():
            raise ValueError(
                f"the new rows have {more._columns()}, but the log has {self._columns()}"
            )
        event = time = label = None
        if self.event is not None and more.event is not None:
            event = self.event.concat(more.event)
            if len(event.ids) > len(self.event.ids):
                warn_of_lookalikes(event.ids)
        if self.time is not None and more.time is not None:
            time = np.concatenate([self.time, more.time])
        if self.label is not None or more.label is not None:
            label = self._label_or_blanks().concat(more._label_or_blanks())
        user, item = self.user.concat(more.user), self.item.concat(more.item)
        return Log(user, item, event, time, label)

    def pair_keys(self) -> np.ndarray:
        """One integer for each row's (user, item), which sorts by user and then item."""
        return paired(self.user.codes, len(self.item.ids), self.item.codes)

    def is_pair_in(self, other: Log) -> np.ndarray:
        """Which rows have a (user, item) that `other` has too."""
        users, items = self.user.codes_in(other.user.ids), self.item.codes_in(other.item.ids)
        found = (users != MISSING) & (items != MISSING)
        if found.any():
            # Indexing `touched` would scan a bot's whole row for each of its pairs.
            held = other.touched().tocoo()
            keys = np.ravel_multi_index((held.row, held.col), held.shape)
            wanted = np.ravel_multi_index((users[found], items[found]), held.shape)
            places = sorted_places(keys, wanted)
            found[found] = keys.take(places, mode="clip") == wanted
        return found

    def has_event(self, events: Any, option: str) -> np.ndarray:
        """Which rows have one of the event types that an option names; None names them all."""
        if events is None:
            return np.ones(len(self), bool)
        codes = self.schema.event_codes(events, option)
        assert self.event is not None
        return np.isin(self.event.codes, codes)

    def is_target(self, events: Any) -> np.ndarray:
        """As `has_event`, for a part of a log, which may lack a rare target event."""
        if events is None or self.event is None:
            return self.has_event(events, "target_events")
        return self.event.is_in(events)

    def item_labels(self) -> np.ndarray | None:
        """Each item's most frequent label (the first in order on a tie), or None."""
        if self.label is None:
            return None
        shape = (len(self.item.ids), len(self.label.ids) + 1)
        labelled = self.label.codes != MISSING
        # Column 0 is where argmax lands for an item that has no label.
        cells = (self.item.codes[labelled], self.label.codes[labelled] + 1)
        counts = sparse.csr_array((np.ones(len(cells[0]), np.int64), cells), shape=shape)
        labels = np.concatenate([np.array([None]), self.label.ids.values])
        return labels[np.ravel(counts.argmax(axis=1))]

    def warn_of_far_future(self) -> None:
        rows = () if self.time is None else far_future(self.time)
        if self.time is None or not len(rows):
            return
        users, items = (each.ids.values[each.codes[rows[:3]]] for each in (self.user, self.item))
        named = "; ".join(
            f"user {user!r}, item {item!r} at {time}"
            for user, item, time in zip(
                users.tolist(), items.tolist(), self.time[rows[:3]], strict=True
            )
        )
        usual = np.delete(self.time, rows).max()
        warn(
            f"{len(rows):,} of {len(self):,} rows lie far in the future ({named}), so all the "
            f"others count as old; mend them, or set now (--now) to {usual}"
        )

    def _label_or_blanks(self) -> IdColumn:
        no_labels = Ids(np.empty(0, object), "label")
        return self.label or IdColumn(no_labels, np.full(len(self), MISSING, np.int32))

    def _columns(self) -> str:
        names = "user, item" if self.event is None else "user, item, event"
        if self.time is None:
            return names
        return f"{names}, time ({'dates' if is_dated(self.time) else 'numbers'})"


def warn_of_lookalikes(events: Ids) -> None:
    if events.is_text and (alike := lookalikes(events.values.tolist())):
        warn(
            f"event types {alike[:10]} differ only in case, spaces or punctuation, "
            "and count as different types"
        )
