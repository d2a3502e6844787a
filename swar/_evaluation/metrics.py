"""Ranking metrics, computed for all users at once from the ranks of their hits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Hits:
    """Where held-out items stand in the users' lists."""

    users: np.ndarray  # for each hit, ascending
    ranks: np.ndarray  # for each hit, from 1, ascending within a user
    truth_sizes: np.ndarray  # for each user, at least 1
    best_ranks: np.ndarray  # for each catalogue item, over all lists; past any k if in none
    of_lists: dict[Metric, np.ndarray] = field(default_factory=dict)  # for each user

    def within(self, k: int) -> Hits:
        kept = self.ranks <= k
        return Hits(self.users[kept], self.ranks[kept], self.truth_sizes, self.best_ranks)

    def sum_by_user(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.users, values, minlength=len(self.truth_sizes))

    def numbers(self) -> np.ndarray:
        """1 for a user's first hit, 2 for their second, and so on."""
        return np.arange(1, len(self.users) + 1) - self.users.searchsorted(self.users)


def precision(hits: Hits, k: int) -> np.ndarray:
    return hits.sum_by_user() / k


def recall(hits: Hits, k: int) -> np.ndarray:
    return hits.sum_by_user() / hits.truth_sizes


def average_precision(hits: Hits, k: int) -> np.ndarray:
    return hits.sum_by_user(hits.numbers() / hits.ranks) / np.minimum(k, hits.truth_sizes)


def ndcg(hits: Hits, k: int) -> np.ndarray:
    ideal_hits = np.minimum(k, hits.truth_sizes)
    ideal_gains = np.cumsum(_discount(np.arange(1, ideal_hits.max() + 1)))
    return hits.sum_by_user(_discount(hits.ranks)) / ideal_gains[ideal_hits - 1]


def hit_rate(hits: Hits, k: int) -> np.ndarray:
    return np.minimum(hits.sum_by_user(), 1.0)


def reciprocal_rank(hits: Hits, k: int) -> np.ndarray:
    return hits.sum_by_user((hits.numbers() == 1) / hits.ranks)


def _discount(ranks: np.ndarray) -> np.ndarray:
    return 1 / np.log2(ranks + 1.0)


USER_METRICS: dict[str, Callable[[Hits, int], np.ndarray]] = {
    "precision": precision,
    "recall": recall,
    "map": average_precision,
    "ndcg": ndcg,
    "hit_rate": hit_rate,
    "mrr": reciprocal_rank,
}
COVERAGE = "coverage"
LIST_METRICS = ("novelty", "diversity", "repeat_share")
DEFAULT_METRICS = ("map@1000", "recall@20")


@dataclass(frozen=True)
class Metric:
    """A metric as the user wrote it, such as "ndcg@10", and its two parts."""

    name: str
    kind: str
    k: int

    @classmethod
    def parse(cls, name: Any) -> Metric:
        if not isinstance(name, str):
            raise TypeError(f"a metric is text such as 'ndcg@10', not {name!r}")
        kinds = [*USER_METRICS, COVERAGE, *LIST_METRICS]
        parts = re.fullmatch(r"(\w+)@([1-9][0-9]{0,8})", name.strip().lower())
        if not parts or parts[1] not in kinds:
            raise ValueError(
                f"unknown metric {name!r}; write one of {', '.join(kinds)}, "
                "then @ and the length of the list, such as 'ndcg@10'"
            )
        return cls(name, parts[1], int(parts[2]))

    @property
    def is_per_user(self) -> bool:
        return self.kind != COVERAGE

    @property
    def is_of_lists(self) -> bool:
        return self.kind in LIST_METRICS

    def by_user(self, hits: Hits) -> np.ndarray:
        if self.is_of_lists:
            return hits.of_lists[self]
        return USER_METRICS[self.kind](hits.within(self.k), self.k)

    def coverage(self, hits: Hits) -> float:
        return float(np.count_nonzero(hits.best_ranks <= self.k) / max(1, len(hits.best_ranks)))


def parse_metrics(names: Any) -> list[Metric]:
    """One metric's name, or several."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    metrics = list(dict.fromkeys(map(Metric.parse, names)))
    if not metrics:
        raise ValueError("metrics is empty; name at least one, such as 'ndcg@10'")
    return metrics
