"""Making an index from a log.

The result depends on the log's set of rows and not on their order, and on no option of the formula.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from swar import _core
from swar._data.ids import MISSING, Codes, IdColumn
from swar._data.log import Log
from swar._index.index import Index, Layout
from swar._index.rows import Reals, Rows, tally


class Indexer:
    """Builds a log's index at once, and each of its extras when a formula first needs it.

    The extras are the cached properties. An age is that in the entry's own user's history.
    """

    def __init__(self, log: Log, layout: Layout) -> None:
        self.log, self.layout = log, layout
        self._feature_of_row, keys = _number_features(log)
        self._feature_count = len(keys)
        _check_sizes(users=len(log.user.ids), features=len(keys))
        whole = self._by_user(None)[1]
        self._kept = self._mark_latest(whole)
        histories = self._capped(whole)
        event_count, item_count = log.schema.event_count, len(log.item.ids)
        items, events = np.divmod(keys, event_count)
        target_of = self._target_items(keys)
        # Where each feature is its own target item, histories and targets are the same rows.
        plain = event_count == 1
        taken = histories if plain else histories.relabelled(target_of)
        popularity = tally(taken.columns, item_count)
        item_codes = np.argsort(-popularity, kind="stable").astype(np.int32)
        ranks = _inverse(item_codes)

        keys, renumbering = _sorted_with_places(ranks[items] * np.int64(event_count) + events)
        is_capped = histories is not whole
        histories = histories.relabelled(renumbering)
        user_codes = histories.alike_together()
        histories = histories.reordered(user_codes)
        targets = histories if plain else taken.relabelled(ranks).reordered(user_codes)
        seen = whole.relabelled(ranks[target_of]).reordered(user_codes) if is_capped else targets
        del whole, taken  # lowers the peak

        takers = targets.transposed(item_count)
        holders = takers if plain else histories.transposed(len(keys))
        self._index = Index(
            schema=log.schema,
            layout=layout,
            labels=None if log.label is None else pd.Index(log.item_labels()).array,
            user_codes=user_codes,
            user_rows=_inverse(user_codes),
            item_codes=item_codes,
            item_ranks=ranks,
            popularity=popularity[item_codes],
            feature_keys=keys,
            supports=holders.lengths().astype(np.int32),
            histories=histories,
            holders=self._sampled(holders),
            targets=targets,
            takers=takers,
            seen=seen,
            extras={},
        )

    def index(self, extras: Iterable[str]) -> Index:
        """The index with the named extras. They all come from times, so some logs give none."""
        if self.log.time is None:
            return self._index
        return replace(self._index, extras={name: getattr(self, name) for name in extras})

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
    def holder_ages(self) -> Codes:
        """Beside `holders.columns`."""
        aged = self._index.histories._replace(values=self.feature_ages)
        return self._sampled(aged.transposed(self._feature_count)).reals.astype(np.int32)

    @cached_property
    def target_ages(self) -> Codes:
        """Beside `targets.columns`."""
        return -self._by_target(-self.feature_ages).astype(np.int32)

    @cached_property
    def taker_ages(self) -> Codes:
        """Beside `takers.columns`."""
        aged = self._index.targets._replace(values=self.target_ages.astype(np.float64))
        return aged.transposed(len(self.log.item.ids)).reals.astype(np.int32)

    @property
    def _times(self) -> Reals:
        """By row, counted from the log's last time; dates are in microseconds."""
        return (self.log.time - self.log.schema.last_time).astype(np.float64)

    def _by_user(self, values: Reals | None) -> tuple[Rows, Rows]:
        """Each user's rows as features, and their distinct features with the largest value."""
        shape = len(self.log.user.ids), self._feature_count
        events = Rows.sorted(self.log.user.codes, self._feature_of_row, shape, values)
        return events, events.relabelled(np.arange(shape[1], dtype=np.int32))

    def _mark_latest(self, whole: Rows) -> np.ndarray | None:
        """The features that `max_history` keeps, or None for all."""
        limit = self.layout.max_history
        if limit is None or whole.longest() <= limit:
            return None
        aged = whole if self.log.time is None else _with_ages(*self._by_user(self._times))
        return aged.youngest(limit)

    def _capped(self, whole: Rows) -> Rows:
        limit = self.layout.max_history
        return whole if limit is None or self._kept is None else whole.trimmed(limit, self._kept)

    def _sampled(self, holders: Rows) -> Rows:
        limit = self.layout.max_users_per_feature
        if limit is None or holders.longest() <= limit:
            return holders
        return holders.trimmed(limit, holders._replace(values=None).youngest(limit, same_draw=True))

    def _by_feature(self, whole: Rows) -> Reals:
        """From each user's distinct features, their values beside `histories.columns`."""
        return self._capped(whole).reordered(self._index.user_codes).reals

    def _by_target(self, values: Reals) -> Reals:
        """From values beside `histories.columns`, the largest for each target."""
        target_of = self._target_items(self._index.feature_keys)
        return self._index.histories._replace(values=values).relabelled(target_of).reals

    def _target_items(self, keys: np.ndarray) -> Codes:
        """The item in each feature's key, or MISSING if its event is no target."""
        items, events = np.divmod(keys, self.log.schema.event_count)
        is_target = np.isin(events, self.layout.target_codes(self.log.schema))
        return np.where(is_target, items, MISSING).astype(np.int32)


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


def _number_features(log: Log) -> tuple[Codes, np.ndarray]:
    """Each row's feature, and each feature's key: item code × event count + event code."""
    if log.event is None:
        return log.item.codes, np.arange(len(log.item.ids))
    keys = log.item.codes * np.int64(len(log.event.ids)) + log.event.codes
    features = IdColumn.encode(pd.Series(keys, copy=False), "feature")
    return features.codes, features.ids.values


def _check_sizes(**counts: int) -> None:
    for name, count in counts.items():
        if count > _core.MAX_RANKED:
            raise ValueError(f"the log has {count:,} {name}; the limit is {_core.MAX_RANKED:,}")
