"""From what a caller asks, in their own ids, to checked queries for the kernels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.frames import find_column, is_frame, listed, matching_columns, to_pandas
from swar._common.options import check_choice
from swar._common.warning import warn
from swar._data.ids import MISSING, Codes, Ids, id_array, id_list
from swar._data.times import time_array
from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.scorer import Queries
from swar._scoring.terms import Formula

_ONE_ROW = np.zeros(1, np.int32)


class Audience(NamedTuple):
    """The users asked for. Those new to the model have codes from the number of known users on."""

    codes: Codes
    known: Ids
    new: Ids
    recent_codes: Codes  # of the users with recent rows; MISSING for a new one who is not asked for

    @classmethod
    def of(cls, known: Ids, users: Any, on_unknown: str, recent: Ids | None = None) -> Audience:
        """A user with recent rows is not unknown. With no users named, all of those are asked."""
        check_choice("on_unknown", on_unknown, ("raise", "skip", "popular"))
        role, count = known.role, len(known)
        nobody, no_codes = Ids(known.values[:0], role), np.empty(0, np.int32)
        if users is None and recent is None:
            return cls(np.arange(count, dtype=np.int32), known, nobody, no_codes)
        if users is None and recent is not None:
            codes = known.lookup(recent.values)
            new = Ids(recent.values[codes == MISSING], role)
            codes[codes == MISSING] = count + np.arange(len(new))
            return cls(codes, known, new, codes)
        wanted = id_list(users, f"{role}s", role)
        codes = known.lookup(wanted)
        is_new, new = codes == MISSING, nobody
        if not np.count_nonzero(is_new) and recent is None:
            return cls(codes, known, nobody, no_codes)
        if on_unknown != "popular":
            unknown = is_new if recent is None else is_new & (recent.lookup(wanted) == MISSING)
            if unknown.any() and on_unknown == "raise":
                advice = ", or use recommend_for with their history" * (role == "user")
                raise ValueError(
                    f"unknown {role}: {listed(wanted[unknown].tolist())}; set on_unknown "
                    f"(--on-unknown) to 'skip' or 'popular'{advice}"
                )
            wanted, codes, is_new = wanted[~unknown], codes[~unknown], is_new[~unknown]
        if is_new.any():
            values, places = np.unique(wanted[is_new], return_inverse=True)
            codes[is_new], new = count + places, Ids(values, role)
        audience = cls(codes, known, new, no_codes)
        if recent is None:
            return audience
        return audience._replace(recent_codes=audience.lookup(recent.values))

    def ids(self, places: slice = slice(None)) -> Any:
        """The users' ids, as an array for a frame."""
        codes = self.codes[places]
        if not len(self.new):
            return self.known.take(codes)
        is_new = codes >= len(self.known)
        kind = self.known.values.dtype
        if kind != self.new.values.dtype:
            kind = self.known.union(self.new).values.dtype
        ids = np.empty(len(codes), kind)
        ids[~is_new] = self.known.values[codes[~is_new]]
        ids[is_new] = self.new.values[codes[is_new] - len(self.known)]
        return pd.Index(ids).values

    def lookup(self, users: np.ndarray) -> Codes:
        known, new = self.known.lookup(users), self.new.lookup(users)
        return np.where(new == MISSING, known, new + np.int32(len(self.known)))

    def rows_by_code(self, rows: Codes) -> Codes:
        """From each query's row. A user who is not asked for, and MISSING itself, get MISSING."""
        by_code = np.full(len(self.known) + len(self.new) + 1, MISSING, np.int32)
        by_code[self.codes] = rows
        return by_code


def known_queries(index: Index, formula: Formula, audience: Audience) -> Queries:
    """The log's users. A new one's code is its row, which the index lacks, so it is empty."""
    histories, codes = index.histories, audience.codes
    if index.schema.last_time is not None and formula.ages_histories(index):
        histories = histories._replace(values=index.extras["feature_ages"])
    rows = index.user_rows.take(codes, mode="clip")
    if len(audience.new):
        rows = np.where(rows == MISSING, codes, rows)
    takings = index.extras.get("takings")
    return Queries(rows, histories, known=True, seen=index.seen, takings=takings)


class Features(NamedTuple):
    """Pairs of item and event from outside the log."""

    numbers: Codes  # their features; those that the log lacks are numbered past the last
    target_ranks: Codes  # MISSING where the event is no target or the item is unknown
    strays: Rows | None  # for the attribute term: see `Queries`

    @classmethod
    def of(
        cls, index: Index, formula: Formula, ids: np.ndarray, items: Any, events: np.ndarray | None
    ) -> Features:
        """`items` picks each pair's id. `events` are codes, or None for a log without types."""
        item_count, count = len(index.item_codes), len(index.supports)
        known_ranks = index.item_ranks[index.schema.items.lookup(ids)]
        ranks, targets = _numbered_past(item_count, known_ranks, ids)[items], known_ranks[items]
        if events is None:
            numbers = ranks if count == item_count else ranks + (targets < 0) * (count - item_count)
        else:
            keys = ranks * (events.max(initial=0) + 1) + events
            numbers = _numbered_past(count, index.find_features(ranks, events), keys)
            is_target = (events[:, None] == index.layout.target_codes(index.schema)).any(1)
            targets = np.where(is_target, targets, np.int32(MISSING))
        strays = None
        if index.catalogue is not None:
            first = np.flatnonzero(numbers >= count)
            first = first[np.unique(numbers[first], return_index=True)[1]]
            weights = np.ones(len(first))
            if events is not None:
                weights = np.take([*formula.event_weights, 1.0], events[first], mode="clip")
            strays = Rows.single(ranks[first], weights)
        return cls(numbers.astype(np.int32), targets, strays)


def visitor_query(index: Index, formula: Formula, history: Any) -> Queries:
    """One history from outside the log."""
    if (row := _plain_row(index, formula, history)) is not None:
        return Queries(_ONE_ROW, row, known=False, seen=row)
    ids, events, ages = _history_columns(history)
    entries: Any = slice(None)
    codes = None
    if index.schema.events is None:
        refuse_events("the history", events)
    else:
        entries, codes = _entries(index, index.schema.events, events)
        ages = ages[entries]
    features = Features.of(index, formula, ids, entries, codes)
    limit, is_taken = index.layout.max_history, features.target_ranks != MISSING
    row = Rows.single(features.numbers, ages).distinct()
    if limit is not None and len(row.columns) > limit:
        row = row.trimmed(limit, row.youngest(limit))
    seen, takings = Rows.single(features.target_ranks[is_taken]), None
    if formula.repeat_weight:
        takings = seen._replace(values=ages[is_taken]).distinct(each_age=True)
    return Queries(_ONE_ROW, row, known=False, seen=seen, strays=features.strays, takings=takings)


def _plain_row(index: Index, formula: Formula, history: Any) -> Rows | None:
    """A list of known items that are only a set, without the calls that cost as much as a query."""
    is_a_set = index.schema.events is None and index.layout.max_history is None
    if not is_a_set or formula.repeat_weight or formula.ages_histories(index):
        return None
    if type(history) is not list or set(map(type, history)) not in ({int}, {str}):
        return None
    ranks = sorted(set(index.item_ranks[index.schema.items.lookup(history)].tolist()))
    return None if ranks[0] == MISSING else Rows.single(np.array(ranks, np.int32))


def _history_columns(history: Any) -> tuple[np.ndarray, list[Any], np.ndarray]:
    """Items, events (None for a bare item) and ages."""
    if is_frame(history):
        return _frame_columns(to_pandas(history))
    if history is None or isinstance(history, Mapping):
        raise TypeError(f"history must be a list or a frame, not {type(history).__name__}")
    if isinstance(history, str | bytes) or not isinstance(history, Iterable):
        history = [history]
    items = list(history)
    events: list[Any] = [None] * len(items)
    for position, entry in enumerate(items):
        if isinstance(entry, (tuple, list)):
            if len(entry) != 2:
                raise ValueError(f"a history holds items and (item, event) pairs, not {entry!r}")
            items[position], events[position] = entry
    return id_array(items, "item"), events, np.arange(len(items) - 1.0, -1, -1)


def _frame_columns(frame: pd.DataFrame) -> tuple[np.ndarray, list[Any], np.ndarray]:
    def column(name: str) -> pd.Series:
        return frame[find_column(frame.columns, name)]

    if matching_columns(frame.columns, "user") and column("user").nunique() > 1:
        raise ValueError(f"a history is one user's, but this has {column('user').nunique():,}")
    events: list[Any] = [None] * len(frame)
    if matching_columns(frame.columns, "event"):
        events = column("event").astype(object).where(column("event").notna(), None).tolist()
    timed = matching_columns(frame.columns, "time") and len(frame)
    times = time_array(column("time")) if timed else np.arange(len(frame))
    distinct, places = np.unique(times, return_inverse=True)
    return id_array(column("item"), "item"), events, len(distinct) - 1.0 - places


def refuse_events(subject: str, events: list[Any]) -> None:
    if events.count(None) < len(events):
        named = next(event for event in events if event is not None)
        raise ValueError(f"{subject} has the event {named!r}, but the log has no event types")


def event_codes(subject: str, known: Ids, names: np.ndarray) -> np.ndarray:
    """Unknown types are numbered past the known ones."""
    codes = known.lookup(names)
    if (codes == MISSING).any():
        warn(
            f"{subject}'s event types {listed(set(names[codes == MISSING].tolist()))} are not "
            f"among the log's, {listed(known.values.tolist())}, and fire no rule"
        )
    return _numbered_past(len(known), codes, names)


def _entries(index: Index, known: Ids, events: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the history and their event codes. A bare item has each target event."""
    targets = index.layout.target_codes(index.schema)
    named = [position for position, event in enumerate(events) if event is not None]
    codes = event_codes("the history", known, id_array([events[at] for at in named], "event"))
    bare = np.flatnonzero([event is None for event in events])
    return (
        np.concatenate([np.array(named, np.int64), np.repeat(bare, len(targets))]),
        np.concatenate([codes, np.tile(targets, len(bare))]),
    )


def _numbered_past(count: int, codes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`codes`, with the distinct unknown ids numbered from `count` on."""
    codes = codes.astype(np.int64)
    unknown = codes == MISSING
    if np.count_nonzero(unknown):
        codes[unknown] = count + np.unique(ids[unknown], return_inverse=True)[1]
    return codes
