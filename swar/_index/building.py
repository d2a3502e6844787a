"""Making an index from a log.

The result depends on the log's set of rows and not on their order, and on no option of the formula.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from swar import _core
from swar._data.attribute_table import NO_TABLES, SideTables
from swar._data.ids import MISSING, Codes, IdColumn, Ids, paired
from swar._data.log import Log
from swar._data.schema import Schema
from swar._index.catalogue import Catalogue, attribute_counts
from swar._index.index import Index, Layout
from swar._index.rows import Reals, Rows, tally

MAX_GROUPED_USERS, MAX_GROUPED_FEATURES = 2**20, 2**18  # past these, lanes are seldom used
UNTIMED_EXTRAS = ("takings", "repeat_rates")
# A repeat rate is smoothed as if the item also had this many takings at the log's rate.
REPEAT_PRIOR_TAKINGS = 10


class Indexer:
    """Builds a log's index at once, and each of its extras when a formula first needs it.

    The extras are the cached properties. An age is that in the entry's own user's history.
    """

    def __init__(self, log: Log, layout: Layout, tables: SideTables = NO_TABLES) -> None:
        self.log, self.layout, self.tables = log, layout, tables
        # The same rows, numbered along with the ids that have only attributes.
        wide = tables.widened(log.schema)
        user, item = _renumbered(log.user, wide.users), _renumbered(log.item, wide.items)
        log = replace(log, user=user, item=item)
        self._wide = log
        self._feature_of_row, keys = _number_features(log)
        self._feature_count = len(keys)
        _check_sizes(users=len(log.user.ids), items=len(log.item.ids), features=len(keys))
        whole = self._by_user(None)[1]
        self._kept = self._mark_latest(whole)
        histories = self._capped(whole)
        event_count, item_count = log.schema.event_count, len(log.item.ids)
        items, events = np.divmod(keys, event_count)
        self._target_of = target_of = self._target_items(keys)
        # Where each feature is its own target item, histories and targets are the same rows.
        plain = event_count == 1
        taken = histories if plain else histories.relabelled(target_of)
        popularity = tally(taken.columns, item_count)
        item_codes = np.argsort(-popularity, kind="stable").astype(np.int32)
        ranks = _inverse(item_codes)

        keys, renumbering = _sorted_with_places(paired(ranks[items], event_count, events))
        is_capped = histories is not whole
        histories = histories.relabelled(renumbering)
        user_codes = _user_order(histories, len(keys), layout)
        histories = histories.reordered(user_codes)
        targets = histories if plain else taken.relabelled(ranks).reordered(user_codes)
        seen = whole.relabelled(ranks[target_of]).reordered(user_codes) if is_capped else targets
        del whole, taken  # lowers the peak

        traits = catalogue = self._trait_rows = None
        if tables.items is not None:
            owners = ranks[tables.items.owner.codes_in(log.item.ids)]
            catalogue = Catalogue.of(tables.items, owners, item_count)
            _check_sizes(attributes=len(catalogue.vocabulary.values))
        if tables.users is not None:
            owners = _inverse(user_codes)[tables.users.owner.codes_in(log.user.ids)]
            traits, held = attribute_counts(tables.users, owners, len(user_codes))
            self._trait_rows = Rows(held.offsets, held.columns + np.int32(len(keys)))
            histories = histories.joined(self._trait_rows)
            as_items = item_count + np.arange(len(traits.values))
            keys = np.append(keys, paired(as_items, event_count, 0))
            _check_sizes(features=len(keys))

        takers = targets.transposed(item_count)
        holders = takers if histories is targets else histories.transposed(len(keys))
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
            catalogue=catalogue,
            traits=traits,
        )

    def is_of(self, log: Log, layout: Layout, tables: SideTables) -> bool:
        return (self.log, self.layout, self.tables) == (log, layout, tables)

    def index(self, extras: Iterable[str]) -> Index:
        """The index with those of the named extras that it can have."""
        names = self.possible(extras, self._index.schema)
        return replace(self._index, extras={name: getattr(self, name) for name in names})

    @staticmethod
    def possible(extras: Iterable[str], schema: Schema) -> list[str]:
        """Most come from times, so some logs lack them."""
        return [name for name in extras if schema.last_time is not None or name in UNTIMED_EXTRAS]

    @cached_property
    def feature_ages(self) -> Reals:
        """age_a, beside `histories.columns`. A user's attributes do not age."""
        return self._by_feature(Rows.aged(*self._by_user(self._times)))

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
        return self._sampled(aged.transposed(len(self._index.supports))).reals.astype(np.int32)

    @cached_property
    def target_ages(self) -> Codes:
        """Beside `targets.columns`."""
        return -self._by_target(-self.feature_ages).astype(np.int32)

    @cached_property
    def taker_ages(self) -> Codes:
        """Beside `takers.columns`."""
        aged = self._index.targets._replace(values=self.target_ages.astype(np.float64))
        return aged.transposed(len(self._index.item_codes)).reals.astype(np.int32)

    @cached_property
    def takings(self) -> Rows:
        """By user, an item rank and an age for each time of taking it; without times, each row."""
        index, timed = self._index, self.log.time is not None
        events = self._by_user(self._times if timed else None)[0]
        events = events.aged(events) if timed else events
        ranks = index.item_ranks[self._target_of][events.columns]
        takings = events._replace(columns=ranks).where(ranks != MISSING)
        return (takings.distinct(each_age=True) if timed else takings).reordered(index.user_codes)

    @cached_property
    def repeat_rates(self) -> Reals:
        """By rank, the smoothed share of an item's takings that were not a user's first."""
        takings = tally(self.takings.columns, len(self._index.item_codes))
        repeats = takings - tally(self._index.seen.columns, len(takings))
        overall = (repeats.sum() + 1) / (takings.sum() + 2)
        return (repeats + REPEAT_PRIOR_TAKINGS * overall) / (takings + REPEAT_PRIOR_TAKINGS)

    @property
    def _times(self) -> Reals:
        """By row, counted from the log's last time; dates are in microseconds."""
        return (self.log.time - self._wide.schema.last_time).astype(np.float64)

    def _by_user(self, values: Reals | None) -> tuple[Rows, Rows]:
        """Each user's rows as features, and their distinct features with the largest value."""
        shape = len(self._wide.user.ids), self._feature_count
        events = Rows.sorted(self._wide.user.codes, self._feature_of_row, shape, values)
        return events, events.relabelled(np.arange(shape[1], dtype=np.int32))

    def _mark_latest(self, whole: Rows) -> np.ndarray | None:
        """The features that `max_history` keeps, or None for all."""
        limit = self.layout.max_history
        if limit is None or whole.longest() <= limit:
            return None
        aged = whole if self.log.time is None else Rows.aged(*self._by_user(self._times))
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
        rows = self._capped(whole).reordered(self._index.user_codes)
        return (rows if self._trait_rows is None else rows.joined(self._trait_rows)).reals

    def _by_target(self, values: Reals) -> Reals:
        """From values beside `histories.columns`, the largest for each target."""
        target_of = self._target_items(self._index.feature_keys)
        return self._index.histories._replace(values=values).relabelled(target_of).reals

    def _target_items(self, keys: np.ndarray) -> Codes:
        """The item in each feature's key, or MISSING if its event is no target."""
        items, events = np.divmod(keys, self._wide.schema.event_count)
        is_target = np.isin(events, self.layout.target_codes(self._wide.schema))
        is_target &= items < len(self._wide.item.ids)
        return np.where(is_target, items, MISSING).astype(np.int32)


def _user_order(histories: Rows, features: int, layout: Layout) -> Codes:
    """The sample of a feature's holders is drawn by row, so its order is fixed for good."""
    is_small = len(histories.offsets) <= MAX_GROUPED_USERS and features <= MAX_GROUPED_FEATURES
    if is_small and layout.max_users_per_feature is None:
        return histories.grouped_by_neighbours(features)
    return histories.alike_together()


def _renumbered(column: IdColumn, ids: Ids) -> IdColumn:
    return IdColumn(ids, column.codes_in(ids))


def _inverse(order: np.ndarray) -> Codes:
    """Each number's place in `order`. A spare last entry maps MISSING to itself."""
    places = np.full(len(order) + 1, MISSING, np.int32)
    places[order] = np.arange(len(order))
    return places


def _sorted_with_places(keys: np.ndarray) -> tuple[np.ndarray, Codes]:
    order = np.argsort(keys)
    return keys[order], _inverse(order)[:-1]


def _number_features(log: Log) -> tuple[Codes, np.ndarray]:
    """Each row's feature, and each feature's key: item code × event count + event code."""
    if log.event is None:
        return log.item.codes, np.arange(len(log.item.ids))
    keys = paired(log.item.codes, len(log.event.ids), log.event.codes)
    features = IdColumn.encode(pd.Series(keys, copy=False), "feature")
    return features.codes, features.ids.values


def _check_sizes(**counts: int) -> None:
    for name, count in counts.items():
        if count > _core.MAX_RANKED:
            raise ValueError(f"the log has {count:,} {name}; the limit is {_core.MAX_RANKED:,}")
