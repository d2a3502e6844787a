"""Rules that need no query: how often the holders of one feature took an item."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from swar._index.index import Index
from swar._scoring.antecedents import name_antecedents
from swar._scoring.pair_counts import PairCounts, crossed, find_bots

MEASURES = ("support", "confidence", "adjusted_confidence", "lift")
BOT_RATIO = 0.1  # of all others' pairs; leaving a bot out costs next to nothing here
NO_RULES = np.empty((3, 0), np.int64)  # features, item ranks and counts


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
        features, allowed = np.flatnonzero(wanted), np.flatnonzero(right)

        def eligible(rules: np.ndarray, floor: float = -np.inf) -> np.ndarray:
            measures = self.measures(index.supports[rules[0]], rules[1], rules[2])
            kept = right[rules[1]] & (item_of[rules[0]] != rules[1])
            for name, minimum in [*minimums.items(), (sort_by, floor)]:
                kept &= measures[name] >= minimum
            return rules[:, kept]

        bots = find_bots(index.histories, index.targets, BOT_RATIO)
        pairs = PairCounts(index.histories, index.targets, (len(item_of), len(right)), bots)
        best, floor = NO_RULES, -np.inf
        for block in pairs.blocks(features):
            rules = pairs.of_people(features[block], minimums["support"])
            rules[0] = features[block][rules[0]]
            best = np.concatenate([best, eligible(rules, floor)], axis=1)
            if best.shape[1] > 2 * n:
                best = self._first(best, sort_by, n)
                floor = self._measure(best, sort_by)[-1]
        leads = np.concatenate([NO_RULES, *map(eligible, _leads(pairs, features, right))], axis=1)
        best = self._with_bots(
            best, leads, lambda a: eligible(pairs.of_everyone(a, allowed)), sort_by, n
        )
        features, ranks, counts = self._first(best, sort_by, n)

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

    def _with_bots(
        self,
        best: np.ndarray,
        leads: np.ndarray,
        rules_of: Callable[[int], np.ndarray],
        sort_by: str,
        n: int,
    ) -> np.ndarray:
        """Give features all their rules, in the order of their leads, while those can be listed."""
        if not leads.size:
            return best
        leads = self._first(leads, sort_by, leads.shape[1])
        leads = leads[:, np.sort(np.unique(leads[0], return_index=True)[1])[:n]]
        keys = zip(-self._measure(leads, sort_by), -leads[2], leads[0], strict=True)
        is_done = np.zeros(len(self.index.supports), bool)
        last, parts, added = self._last_key(best, sort_by, n), [], 0
        for key in keys:
            if key > last:
                break
            is_done[key[2]] = True
            parts.append(rules_of(key[2]))
            if (added := added + parts[-1].shape[1]) >= n:
                parts, added = [self._first(np.concatenate(parts, axis=1), sort_by, n)], 0
                last = min(last, self._last_key(parts[0], sort_by, n))
        return np.concatenate([best[:, ~is_done[best[0]]], *parts], axis=1)

    def _measure(self, rules: np.ndarray, name: str) -> np.ndarray:
        return self.measures(self.index.supports[rules[0]], rules[1], rules[2])[name]

    def _first(self, rules: np.ndarray, sort_by: str, n: int) -> np.ndarray:
        """The first `n` by measure, support and popularity."""
        measure = self._measure(rules, sort_by)
        floor = -np.inf if len(measure) <= n else np.partition(measure, -n)[-n]
        kept = np.flatnonzero(measure >= floor)
        features, ranks, counts = rules[:, kept]
        return rules[:, kept[np.lexsort((ranks, features, -counts, -measure[kept]))[:n]]]

    def _last_key(self, rules: np.ndarray, sort_by: str, n: int) -> tuple[Any, ...]:
        """A rule whose key is larger comes after `n` of these."""
        if rules.shape[1] < n:
            return (np.inf,)
        last = self._first(rules, sort_by, n)[:, -1:]
        return -self._measure(last, sort_by)[0], -last[2, 0], last[0, 0]

    def item_columns(self, name: str, label_name: str, ranks: np.ndarray) -> dict[str, Any]:
        codes, labels = self.index.item_codes[ranks], self.index.labels
        columns = {name: self.index.schema.items.take(codes)}
        return columns if labels is None else columns | {label_name: labels.take(codes)}


def _leads(pairs: PairCounts, features: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """Rules from the bots' counts, of which each feature's best bounds those that only bots have.

    At one count the rarest item does best by every measure. The second rarest stands in for it
    where it is the feature's own.
    """
    for mask, counts in pairs.of_bots(features):
        held = features[pairs.feature_masks[features] == mask]
        for count in range(1, counts.max() + 1):
            rarest = np.flatnonzero(right & (counts == count))[-2:]
            yield crossed(held, rarest, counts[rarest])
