"""Rules that need no query: how often the holders of one feature took an item."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.antecedents import name_antecedents

MEASURES = ("support", "confidence", "adjusted_confidence", "lift")
PAIRS_PER_BLOCK = 2**21


@dataclass(frozen=True)
class PairRules:
    """Counts over all of a feature's holders, whatever `max_users_per_feature` is."""

    index: Index
    adjustment: float

    def best(
        self,
        left: np.ndarray | None,
        right: np.ndarray,
        minimums: dict[str, float],
        sort_by: str,
        n: int,
    ) -> pd.DataFrame:
        """The `n` best rules between two masks of item ranks that reach each measure's minimum.

        With no mask on the left, users' attributes may stand there too.
        """
        index = self.index
        item_of = index.feature_keys // index.schema.event_count
        of_traits = np.full(len(item_of) - index.first_trait, left is None)
        left = np.ones(len(right), bool) if left is None else left
        wanted = np.append(left, of_traits)[item_of] & (index.supports >= minimums["support"])
        best = np.empty((3, 0), np.int64)  # features, item ranks and counts
        floor = -np.inf
        for rules in self._count_pairs(np.flatnonzero(wanted), minimums["support"]):
            measures = self.measures(index.supports[rules[0]], rules[1], rules[2])
            kept = right[rules[1]] & (item_of[rules[0]] != rules[1])
            for name, minimum in [*minimums.items(), (sort_by, floor)]:
                kept &= measures[name] >= minimum
            best = np.concatenate([best, rules[:, kept]], axis=1)
            if best.shape[1] > 2 * n:
                best, floor = self._first(best, sort_by, n)
        features, ranks, counts = self._first(best, sort_by, n)[0]

        antecedents, labels = name_antecedents(index, features[:, None])
        columns = {"antecedent": antecedents}
        if labels is not None:
            columns["antecedent_label"] = labels
        columns |= self.item_columns("consequent", "consequent_label", ranks)
        return pd.DataFrame(columns | self.measures(index.supports[features], ranks, counts))

    def measures(
        self, supports: np.ndarray, ranks: np.ndarray, counts: np.ndarray
    ) -> dict[str, np.ndarray]:
        """From the users who hold the antecedent, and the `counts` of them who took the item."""
        users = len(self.index.user_codes)
        return {
            "support": counts,
            "confidence": counts / supports,
            "adjusted_confidence": counts / (supports + self.adjustment),
            "lift": counts * users / (supports * self.index.popularity[ranks]),
        }

    def _first(self, rules: np.ndarray, sort_by: str, n: int) -> tuple[np.ndarray, float]:
        """The first `n` by measure, support and popularity, and the least measure among them."""
        features, ranks, counts = rules
        measure = self.measures(self.index.supports[features], ranks, counts)[sort_by]
        floor = -np.inf if len(measure) <= n else np.partition(measure, -n)[-n]
        kept = np.flatnonzero(measure >= floor)
        order = np.lexsort((ranks[kept], features[kept], -counts[kept], -measure[kept]))
        return rules[:, kept[order[:n]]], floor

    def _count_pairs(self, features: np.ndarray, min_count: float) -> Iterator[np.ndarray]:
        """Blocks of features, item ranks and the users with both."""
        index = self.index
        targets = _matrix(index.targets, len(index.item_codes))
        holders = _matrix(index.histories, len(index.supports)).T.tocsr()[features]
        work = np.cumsum(holders @ index.targets.lengths()) // PAIRS_PER_BLOCK
        for block in np.split(np.arange(len(features)), np.flatnonzero(np.diff(work)) + 1):
            pairs = (holders[block] @ targets).tocoo()
            kept = pairs.data >= min_count
            yield np.array([features[block][pairs.row[kept]], pairs.col[kept], pairs.data[kept]])

    def item_columns(self, name: str, label_name: str, ranks: np.ndarray) -> dict[str, Any]:
        codes, labels = self.index.item_codes[ranks], self.index.labels
        columns = {name: self.index.schema.items.take(codes)}
        return columns if labels is None else columns | {label_name: labels.take(codes)}


def _matrix(rows: Rows, width: int) -> sparse.csr_array:
    ones = np.ones(len(rows.columns), np.int32)
    shape = (len(rows.offsets) - 1, width)
    return sparse.csr_array((ones, rows.columns, rows.offsets), shape=shape, copy=True)
