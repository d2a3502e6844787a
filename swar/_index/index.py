"""The fitted structure: who holds each feature and who took each item.

It is plain arrays with no tie to a log, so they may lie in memory or in a read-only mapped file.
Items are numbered by rank (falling popularity, then id), and features by item rank, then event.
The features that are users' attributes come last, with keys as if they were further items.
Users are numbered so that those with near numbers share most of their neighbours, which the
kernels then walk once for all of them and find close together in memory.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from swar._data.ids import MISSING, Codes
from swar._data.schema import Schema
from swar._index.catalogue import Catalogue, Vocabulary
from swar._index.rows import Rows


@dataclass(frozen=True)
class Layout:
    """The options that shape the index. `target_events` holds event codes; None is any event."""

    target_events: tuple[int, ...] | None = None
    max_history: int | None = None
    max_users_per_feature: int | None = None

    def target_codes(self, schema: Schema) -> np.ndarray:
        return np.array(self.target_events or range(schema.event_count))


@dataclass(frozen=True, eq=False)
class Index:
    """A code is an id's place in the schema; a row or a rank is its place in the index."""

    schema: Schema
    layout: Layout
    labels: Any  # by item code, as a pandas array; None for a log without labels
    user_codes: Codes  # by row
    user_rows: Codes  # by code, and then MISSING
    item_codes: Codes  # by rank
    item_ranks: Codes  # by code, and then MISSING
    popularity: np.ndarray  # by rank: the number of takers
    feature_keys: np.ndarray  # by feature, ascending: item rank × event count + event code
    supports: Codes  # by feature: the number of holders, sampled or not
    histories: Rows  # by user: their features
    holders: Rows  # by feature: the users who hold it, or a sample of them
    targets: Rows  # by user: the item ranks that they took
    takers: Rows  # the transpose of `targets`
    seen: Rows  # `targets`, and those that max_history drops
    extras: Mapping[str, Any]  # what only some terms read; `Indexer` describes each
    catalogue: Catalogue | None = None  # the items' attributes
    traits: Vocabulary | None = None  # the users' attributes

    @property
    def first_trait(self) -> int:
        """The first feature that is a user's attribute."""
        return len(self.supports) - (0 if self.traits is None else len(self.traits.values))

    def find_features(self, ranks: np.ndarray, events: np.ndarray) -> np.ndarray:
        """The features of item ranks and event codes, MISSING where the log has none."""
        event_count = self.schema.event_count
        keys = np.where(events < event_count, ranks * event_count + events, MISSING)
        features = self.feature_keys.searchsorted(keys)
        keys[ranks >= len(self.item_codes)] = MISSING
        features[self.feature_keys.take(features, mode="clip") != keys] = MISSING
        return features

    def split_features(self, features: np.ndarray) -> tuple[Codes, np.ndarray]:
        """The item codes and the event codes of features."""
        ranks, events = np.divmod(self.feature_keys[features], self.schema.event_count)
        return self.item_codes[ranks], events
