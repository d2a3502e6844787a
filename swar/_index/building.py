"""The fitted structure: who holds each feature and who took each item.

It depends on the log's set of rows and not on their order, and on no option of the formula.
Items are numbered by rank (falling popularity, then id), and features by item rank, then event.
Users are numbered by their most popular features. Those with near numbers then share most of
their neighbours, which the kernels walk once for all of them and find close together in memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar import _core
from swar._data.ids import MISSING, Codes, IdColumn
from swar._data.interactions import Interactions
from swar._index.rows import Reals, Rows, tally


@dataclass(frozen=True)
class Layout:
    """The options that shape the index. `target_events` holds event codes; None is any event."""

    target_events: tuple[int, ...] | None = None
    max_history: int | None = None
    max_users_per_feature: int | None = None


class Ages(NamedTuple):
    """The age of each entry of the index's rows, in its own user's history."""

    of_holders: Codes
    of_targets: Codes
    of_takers: Codes


class Index:
    """Immutable, apart from values that it computes once on demand. Those of time need times."""

    def __init__(self, log: Interactions, layout: Layout) -> None:
        self.log, self.layout = log, layout
        self.event_count = 1 if log._event is None else len(log._event.ids)
        self._feature_of_row, keys = _number_features(log, self.event_count)
        self._feature_count = len(keys)
        _check_sizes(users=len(log.users), features=len(keys))
        whole = self._by_user(None)[1]
        self._kept = self._mark_latest(whole)
        histories = self._capped(whole)
        items, events = np.divmod(keys, self.event_count)
        target_of = self._target_items(keys)
        # Where each feature is its own target item, histories and targets are the same rows.
        plain = self.event_count == 1
        taken = histories if plain else histories.relabelled(target_of)
        self._rank_items(tally(taken.columns, len(log.items)))

        ranked_keys = self.item_ranks[items].astype(np.int64) * self.event_count + events
        self.feature_keys, renumbering = _sorted_with_places(ranked_keys)
        is_capped = histories is not whole
        histories = histories.relabelled(renumbering)
        self.user_codes = histories.alike_together()
        self.user_rows = _inverse(self.user_codes)
        self.histories = histories.reordered(self.user_codes)
        del histories  # lowers the peak
        self.targets = self.histories if plain else self._by_row(taken, self.item_ranks)
        self.seen = self._by_row(whole, self.item_ranks[target_of]) if is_capped else self.targets
        del whole, taken

        self.takers = self.targets.transposed(len(log.items))
        holders = self.takers if plain else self.histories.transposed(len(keys))
        self.supports = holders.lengths().astype(np.int32)
        self.holders = self._sampled(holders)

    @property
    def target_events(self) -> np.ndarray:
        return np.array(self.layout.target_events or range(self.event_count))

    @cached_property
    def feature_ages(self) -> Reals:
        """age_a, beside `histories.columns`."""
        return self._by_feature(_with_ages(*self._by_user(self._times)))

    @cached_property
    def last_taken(self) -> Reals:
        """When each user last took each target, beside `targets.columns`."""
        return self._by_target(self._by_feature(self._by_user(self._times)[1]))

    @cached_property
    def first_taken(self) -> Reals:
        """When each user first took each target, beside `targets.columns`."""
        return -self._by_target(self._by_feature(self._by_user(-self._times)[1]))

    @cached_property
    def ages(self) -> Ages:
        holders = self.histories._replace(values=self.feature_ages).transposed(len(self.supports))
        targets = self.targets._replace(values=-self._by_target(-self.feature_ages))
        rows = self._sampled(holders), targets, targets.transposed(len(self.item_codes))
        return Ages(*(each.reals.astype(np.int32) for each in rows))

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
        self.item_ranks = _inverse(self.item_codes)

    @property
    def _times(self) -> Reals:
        """By row, counted from the log's last time; dates are in microseconds."""
        assert self.log._time is not None
        return (self.log._time - self.log._time.max()).astype(np.float64)

    def _by_user(self, values: Reals | None) -> tuple[Rows, Rows]:
        """Each user's rows as features, and their distinct features with the largest value."""
        shape = len(self.log.users), self._feature_count
        events = Rows.sorted(self.log._user.codes, self._feature_of_row, shape, values)
        return events, events.relabelled(np.arange(shape[1], dtype=np.int32))

    def _mark_latest(self, whole: Rows) -> np.ndarray | None:
        """The features that `max_history` keeps, or None for all."""
        limit = self.layout.max_history
        if limit is None or whole.longest() <= limit:
            return None
        aged = whole if self.log._time is None else _with_ages(*self._by_user(self._times))
        return aged.youngest(limit)

    def _capped(self, whole: Rows) -> Rows:
        limit = self.layout.max_history
        return whole if limit is None or self._kept is None else whole.trimmed(limit, self._kept)

    def _sampled(self, holders: Rows) -> Rows:
        limit = self.layout.max_users_per_feature
        if limit is None or holders.longest() <= limit:
            return holders
        return holders.trimmed(limit, holders._replace(values=None).youngest(limit, same_draw=True))

    def _by_row(self, by_user: Rows, labels: Codes) -> Rows:
        return by_user.relabelled(labels).reordered(self.user_codes)

    def _by_feature(self, whole: Rows) -> Reals:
        """From each user's distinct features, their values beside `histories.columns`."""
        return self._capped(whole).reordered(self.user_codes).reals

    def _by_target(self, values: Reals) -> Reals:
        """From values beside `histories.columns`, the largest for each target."""
        target_of = self._target_items(self.feature_keys)
        return self.histories._replace(values=values).relabelled(target_of).reals

    def _target_items(self, keys: np.ndarray) -> Codes:
        """The item in each feature's key, or MISSING if its event is no target."""
        items, events = np.divmod(keys, self.event_count)
        return np.where(np.isin(events, self.target_events), items, MISSING).astype(np.int32)


def _inverse(order: np.ndarray) -> Codes:
    """Each number's place in `order`. A spare last entry maps MISSING to itself."""
    places = np.full(len(order) + 1, MISSING, np.int32)
    places[order] = np.arange(len(order))
    return places


def _sorted_with_places(keys: np.ndarray) -> tuple[np.ndarray, Codes]:
    order = np.argsort(keys)
    return keys[order], _inverse(order)[:-1]


def _with_ages(events: Rows, latest: Rows) -> Rows:
    """`latest`, with each last time replaced by the number of later times among `events`."""
    ages = np.empty_like(latest.reals)
    _core.count_later_times(events, latest, events.longest(), ages)
    return latest._replace(values=ages)


def _number_features(log: Interactions, event_count: int) -> tuple[Codes, np.ndarray]:
    """Each row's feature, and each feature's key: item code × event count + event code."""
    if log._event is None:
        return log._item.codes, np.arange(len(log.items))
    keys = log._item.codes * np.int64(event_count) + log._event.codes
    features = IdColumn.encode(pd.Series(keys, copy=False), "feature")
    return features.codes, features.ids.values


def _check_sizes(**counts: int) -> None:
    for name, count in counts.items():
        if count > _core.MAX_RANKED:
            raise ValueError(f"the log has {count:,} {name}; the limit is {_core.MAX_RANKED:,}")
