"""From what a caller asks, in their own ids, to checked queries for the kernels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.frames import find_column, is_frame, listed, matching_columns, to_pandas
from swar._common.options import check_choice, check_flag
from swar._common.warning import warn
from swar._data.ids import MISSING, Codes, Ids, id_array, id_list
from swar._data.times import time_array
from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.scorer import Queries
from swar._scoring.terms import Formula


class Audience(NamedTuple):
    """The users asked for. Those new to the model have codes from the number of known users on."""

    codes: Codes
    known: Ids
    new: Ids

    @classmethod
    def of(cls, known: Ids, users: Any, on_unknown: str) -> Audience:
        check_choice("on_unknown", on_unknown, ("raise", "skip", "popular"))
        nobody = Ids(known.values[:0], "user")
        if users is None:
            return cls(np.arange(len(known), dtype=np.int32), known, nobody)
        wanted = id_list(users, "users", "user")
        codes = known.lookup(wanted)
        unknown = codes == MISSING
        if on_unknown == "skip" or not unknown.any():
            return cls(codes[~unknown], known, nobody)
        if on_unknown == "raise":
            raise ValueError(
                f"unknown user: {listed(wanted[unknown].tolist())}; set on_unknown "
                "(--on-unknown) to 'skip' or 'popular', or use recommend_for with their history"
            )
        new, places = np.unique(wanted[unknown], return_inverse=True)
        codes[unknown] = len(known) + places
        return cls(codes, known, Ids(new, "user"))

    def ids(self) -> Any:
        """The users' ids, as an array for a frame."""
        if not len(self.new):
            return self.known.take(self.codes)
        everyone = self.known.union(self.new)
        places = [everyone.lookup(self.known.values), everyone.lookup(self.new.values)]
        return everyone.take(np.concatenate(places)[self.codes])

    def lookup(self, users: np.ndarray) -> Codes:
        known, new = self.known.lookup(users), self.new.lookup(users)
        return np.where(new == MISSING, known, new + np.int32(len(self.known)))


def known_queries(index: Index, formula: Formula, codes: Codes) -> Queries:
    """The log's users. Any other code is a user with no history."""
    histories = index.histories
    if formula.half_life is not None and index.schema.last_time is not None:
        histories = histories._replace(values=index.extras["feature_ages"])
    return Queries(_user_rows(index, codes), histories, known=True, seen=index.seen)


def _user_rows(index: Index, codes: Codes) -> Codes:
    """A code past the log's users is its own row, which the index lacks."""
    count = len(index.user_codes)
    return np.where(codes < count, index.user_rows[np.minimum(codes, count)], codes)


def visitor_query(index: Index, formula: Formula, history: Any) -> Queries:
    """One history from outside the log."""
    items, events, ages = _history_columns(history)
    item_count, feature_count = len(index.item_codes), len(index.supports)
    ranks = _numbered_past(item_count, index.item_ranks[index.schema.items.lookup(items)], items)
    if index.schema.events is None:
        _refuse_events(events)
        features, seen = ranks, ranks[ranks < item_count]
    else:
        targets = index.layout.target_codes(index.schema)
        entries, event_codes = _event_codes(index.schema.events, targets, events)
        ranks, ages = ranks[entries], ages[entries]
        keys = ranks * (event_codes.max(initial=0) + 1) + event_codes
        features = _numbered_past(feature_count, index.find_features(ranks, event_codes), keys)
        seen = ranks[(ranks < item_count) & (event_codes[:, None] == targets).any(1)]

    order = np.lexsort((ages, features))
    features, ages = features[order], ages[order]
    is_latest = np.ones(len(order), bool)
    is_latest[1:] = features[1:] != features[:-1]
    row, limit = Rows.single(features[is_latest], ages[is_latest]), index.layout.max_history
    if limit is not None and len(row.columns) > limit:
        row = row.trimmed(limit, row.youngest(limit))
    if formula.half_life is None:
        row = Rows(row.offsets, row.columns)
    return Queries(np.zeros(1, np.int32), row, known=False, seen=Rows.single(seen))


class Filters(NamedTuple):
    """The options of `recommend` that choose what a list may hold, as the caller gave them."""

    items: Any
    exclude: Any
    exclude_seen: bool
    fill: bool

    def applied(self, queries: Queries, index: Index, audience: Audience | None = None) -> Queries:
        """A visitor has no audience."""
        items, exclude, exclude_seen, fill = self
        queries = queries._replace(
            exclude_seen=check_flag("exclude_seen", exclude_seen), fill=check_flag("fill", fill)
        )
        if exclude is not None and is_frame(exclude):
            if audience is None:
                raise TypeError("exclude must be a list of items here, not a frame")
            pairs = _excluded_pairs(index, audience, to_pandas(exclude))
            queries, exclude = queries._replace(excluded=pairs), None
        if items is None and exclude is None:
            return queries
        allowed = item_mask(index, items, "items")
        if exclude is not None:
            allowed &= ~item_mask(index, exclude, "exclude")
        candidates = np.flatnonzero(allowed).astype(np.int32)
        return queries._replace(allowed=allowed.view(np.uint8), candidates=candidates)


def item_mask(index: Index, items: Any, option: str) -> np.ndarray:
    """By rank, whether an item is listed. None lists them all, and unknown ids are ignored."""
    if items is None:
        return np.ones(len(index.item_codes), bool)
    if isinstance(items, Mapping):
        raise TypeError(f"{option} must be a list of item ids, not a mapping")
    listed_ranks = np.zeros(len(index.item_ranks), bool)  # the spare last entry takes MISSING
    listed_ranks[index.item_ranks[index.schema.items.lookup(id_list(items, option, "item"))]] = 1
    return listed_ranks[:-1]


def _excluded_pairs(index: Index, audience: Audience, frame: pd.DataFrame) -> Rows:
    pairs = frame[[find_column(frame.columns, "user"), find_column(frame.columns, "item")]].dropna()
    users = audience.lookup(id_array(pairs.iloc[:, 0], "user"))
    ranks = index.item_ranks[index.schema.items.lookup(pairs.iloc[:, 1])]
    found = (users != MISSING) & (ranks != MISSING)
    count = len(audience.known) + len(audience.new)
    return Rows.grouped(_user_rows(index, users[found]), ranks[found], count)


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


def _refuse_events(events: list[Any]) -> None:
    if events.count(None) < len(events):
        named = next(event for event in events if event is not None)
        raise ValueError(f"the history has the event {named!r}, but the log has no event types")


def _event_codes(known: Ids, targets: np.ndarray, events: list[Any]) -> tuple[np.ndarray, ...]:
    """Positions in the history and their event codes. A bare item has each target event."""
    named = [position for position, event in enumerate(events) if event is not None]
    names = id_array([events[position] for position in named], "event")
    codes = known.lookup(names)
    if (codes == MISSING).any():
        warn(
            f"the history's event types {listed(set(names[codes == MISSING].tolist()))} are not "
            f"among the log's, {listed(known.values.tolist())}, and fire no rule"
        )
    bare = np.flatnonzero([event is None for event in events])
    return (
        np.concatenate([np.array(named, np.int64), np.repeat(bare, len(targets))]),
        np.concatenate([_numbered_past(len(known), codes, names), np.tile(targets, len(bare))]),
    )


def _numbered_past(count: int, codes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`codes`, with the distinct unknown ids numbered from `count` on."""
    codes = codes.astype(np.int64)
    unknown = codes == MISSING
    if np.count_nonzero(unknown):
        codes[unknown] = count + np.unique(ids[unknown], return_inverse=True)[1]
    return codes
