"""How many users hold a feature and took an item, without a walk over a bot's pairs.

A user with k items makes k² pairs, and for a bot nearly all of them are its own. So the bots stay
out of the product, and each feature and item has a mask of the bots that have it. A pair that no
one else has is then known from two masks, and is only made if it may be among the best.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from swar._index.rows import Rows

PAIRS_PER_BLOCK = 2**21
MAX_BOTS = 12  # each distinct mask costs a pass over the items
BITS_SET = np.array([mask.bit_count() for mask in range(2**MAX_BOTS)], np.int64)


def find_bots(histories: Rows, targets: Rows, least_ratio: float) -> np.ndarray:
    """The most users who each have a block of pairs, and `least_ratio` times all the others'."""
    pairs = histories.lengths() * targets.lengths().astype(np.float64)
    users = np.flatnonzero(pairs > PAIRS_PER_BLOCK)
    users = users[np.argsort(-pairs[users], kind="stable")[:MAX_BOTS]]
    others = pairs.sum() - np.cumsum(pairs[users])
    return users[: np.flatnonzero(pairs[users] > least_ratio * others).max(initial=-1) + 1]


class PairCounts:
    """Its pairs are arrays of three rows: features, item ranks and the users with both."""

    def __init__(
        self, histories: Rows, targets: Rows, shape: tuple[int, int], bots: np.ndarray
    ) -> None:
        self.feature_masks = _masks(histories, bots, shape[0])
        self._item_masks = _masks(targets, bots, shape[1])
        self._targets = _matrix(targets, shape[1])
        self._holders = _matrix(histories, shape[0]).T.tocsr()
        self._holders.data[np.isin(self._holders.indices, bots)] = 0
        self._holders.eliminate_zeros()
        self._work = self._holders @ targets.lengths()

    def blocks(self, features: np.ndarray, further_pairs: int = 0) -> list[np.ndarray]:
        """Places in `features`, whose pairs fit in memory with `further_pairs` for each."""
        work = np.cumsum(self._work[features] + further_pairs) // PAIRS_PER_BLOCK
        return np.split(np.arange(len(features)), np.flatnonzero(np.diff(work)) + 1)

    def of_people(self, features: np.ndarray, min_count: float = 1) -> np.ndarray:
        """The pairs that someone other than a bot has, with features as places in `features`."""
        pairs = (self._holders[features] @ self._targets).tocoo()
        counts, masks = pairs.data, self.feature_masks[features]
        if masks.any():
            counts = counts + BITS_SET[masks[pairs.row] & self._item_masks[pairs.col]]
        kept = counts >= min_count
        return np.array([pairs.row[kept], pairs.col[kept], counts[kept]], np.int64)

    def of_bots(self, features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each mask among these features, with the number of its bots who took each item."""
        masks = self.feature_masks[features]
        for mask in np.unique(masks[masks > 0]).tolist():
            yield mask, BITS_SET[mask & self._item_masks]

    def of_everyone(self, feature: int, ranks: np.ndarray) -> np.ndarray:
        """All pairs of one feature with some item ranks, which ascend."""
        counts = BITS_SET[self.feature_masks[feature] & self._item_masks[ranks]]
        _, others, with_people = self.of_people(np.array([feature]))
        places = np.asarray(ranks.searchsorted(others))
        is_wanted = ranks.take(places, mode="clip") == others
        counts[places[is_wanted]] = with_people[is_wanted]
        return crossed(np.array([feature]), ranks[counts > 0], counts[counts > 0])


def crossed(features: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each feature paired with each rank, which has its count."""
    return np.vstack([features.repeat(len(ranks)), np.tile([ranks, counts], len(features))])


def _masks(rows: Rows, bots: np.ndarray, width: int) -> np.ndarray:
    masks = np.zeros(width, np.uint16)
    for bit, user in enumerate(bots):
        masks[rows.columns[rows.offsets[user] : rows.offsets[user + 1]]] |= 1 << bit
    return masks


def _matrix(rows: Rows, width: int) -> sparse.csr_array:
    ones = np.ones(len(rows.columns), np.int32)
    shape = (len(rows.offsets) - 1, width)
    return sparse.csr_array((ones, rows.columns, rows.offsets), shape=shape, copy=True)
