"""The fitted structure: who holds each feature and who took each item.

It depends on the log's set of rows and not on their order, and on no option of the formula.
Items are numbered by rank (falling popularity, then id), and features by item rank, then event.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar import _core
from swar._ids import MISSING, Codes, IdColumn
from swar._interactions import Interactions
from swar._rows import Reals, Rows, tally


@dataclass(frozen=True)
class Layout:
    """The options that shape the index. `target_events` holds event codes; None is any event."""

    target_events: tuple[int, ...] | None = None
    max_history: int | None = None
    max_users_per_feature: int | None = None


class Histories(NamedTuple):
    """Each user's features, numbered by item code and then event."""

    whole: Rows
    kept: Rows  # within max_history; if asked for, the values are the last occurrences
    ages: Reals | None  # of the kept features


class Timing(NamedTuple):
    ages: Reals  # beside `Index.histories.columns`
    target_times: Reals  # beside `Index.targets.columns`; 0 is the log's last time


class Index:
    """Immutable, apart from values that it computes once on demand."""

    def __init__(self, log: Interactions, layout: Layout) -> None:
        self.log, self.layout = log, layout
        self.event_count = 1 if log._event is None else len(log._event.ids)
        feature_of_row, keys = _number_features(log, self.event_count)
        _check_sizes(users=len(log.users), features=len(keys))
        histories = self._group_by_user(feature_of_row, len(keys), timed=False)
        items, events = np.divmod(keys, self.event_count)
        is_target = np.isin(events, self.target_events)
        # Where every feature is its own target item, histories and targets are the same rows.
        plain = self.event_count == 1
        target_of = np.where(is_target, items, MISSING).astype(np.int32)
        taken = histories.kept if plain else histories.kept.relabelled(target_of)
        self._rank_items(tally(taken.columns, len(log.items)))

        self._target_ranks = self.item_ranks[target_of]
        ranked_keys = self.item_ranks[items].astype(np.int64) * self.event_count + events
        self.feature_keys, renumbering = np.unique(ranked_keys, return_inverse=True)
        self.histories = histories.kept.relabelled(renumbering.astype(np.int32))
        self.targets = self.histories if plain else taken.relabelled(self.item_ranks)
        capped = len(histories.kept.columns) < len(histories.whole.columns)
        self.seen = histories.whole.relabelled(self._target_ranks) if capped else self.targets
        del histories, taken, feature_of_row  # lowers the peak

        self.takers = self.targets.transposed(len(log.items))
        holders = self.takers if plain else self.histories.transposed(len(keys))
        self.supports = holders.lengths().astype(np.int32)
        limit = layout.max_users_per_feature
        if limit is not None and holders.longest() > limit:
            holders = holders.trimmed(limit, holders.youngest(limit, same_draw=True))
        self.holders = holders

    @property
    def target_events(self) -> np.ndarray:
        return np.array(self.layout.target_events or range(self.event_count))

    @cached_property
    def timing(self) -> Timing:
        """Only for a log with times."""
        feature_of_row, keys = _number_features(self.log, self.event_count)
        histories = self._group_by_user(feature_of_row, len(keys), timed=True)
        times = histories.kept.relabelled(self._target_ranks).values
        assert histories.ages is not None and times is not None
        return Timing(histories.ages, times)

    @cached_property
    def labels(self) -> Any:
        """Each item code's label as a pandas array, or None for a log without labels."""
        labels = self.log._item_labels()
        return None if labels is None else pd.Index(labels).array

    def find_features(self, ranks: np.ndarray, events: np.ndarray) -> np.ndarray:
        """The features of item ranks and event codes, MISSING where the log has none."""
        keys = np.where(events < self.event_count, ranks * self.event_count + events, MISSING)
        features = self.feature_keys.searchsorted(keys)
        features[self.feature_keys.take(features, mode="clip") != keys] = MISSING
        return features

    def split_features(self, features: np.ndarray) -> tuple[Codes, np.ndarray]:
        """The item codes and the event codes of features."""
        ranks, events = np.divmod(self.feature_keys[features], self.event_count)
        return self.item_codes[ranks], events

    def _rank_items(self, popularity_by_code: np.ndarray) -> None:
        self.item_codes = np.argsort(-popularity_by_code, kind="stable").astype(np.int32)
        self.popularity = popularity_by_code[self.item_codes]
        # The spare last entry maps MISSING to itself.
        self.item_ranks = np.full(len(self.item_codes) + 1, MISSING, np.int32)
        self.item_ranks[self.item_codes] = np.arange(len(self.item_codes))

    def _group_by_user(self, feature_of_row: Codes, count: int, *, timed: bool) -> Histories:
        log, limit = self.log, self.layout.max_history
        users = log._user.codes
        times = None
        if log._time is not None and (timed or limit is not None):
            times = _times_before_last(log._time)
        events = Rows.grouped(feature_of_row, users, count, times).transposed(len(log.users))
        del times
        latest = events.relabelled(np.arange(count, dtype=np.int32))
        ages = None
        if latest.values is not None:
            ages = np.empty_like(latest.values)
            _core.count_later_times(events, latest, events.longest(), ages)
        del events
        whole = latest._replace(values=None)
        latest = latest if timed else whole
        if limit is None or latest.longest() <= limit:
            return Histories(whole, latest, ages)
        kept = latest._replace(values=ages).youngest(limit)
        return Histories(whole, latest.trimmed(limit, kept), None if ages is None else ages[kept])


def _number_features(log: Interactions, event_count: int) -> tuple[Codes, np.ndarray]:
    """Each row's feature, and each feature's key: item code × event count + event code."""
    if log._event is None:
        return log._item.codes, np.arange(len(log.items))
    keys = log._item.codes * np.int64(event_count) + log._event.codes
    features = IdColumn.encode(pd.Series(keys, copy=False), "feature")
    return features.codes, features.ids.values


def _times_before_last(times: np.ndarray) -> Reals:
    """0 or less; dates are in microseconds."""
    return (times - times.max()).astype(np.float64)


def _check_sizes(**counts: int) -> None:
    for name, count in counts.items():
        if count > _core.MAX_RANKED:
            raise ValueError(f"the log has {count:,} {name}; the limit is {_core.MAX_RANKED:,}")
