"""A tree that divides the rows otherwise than the best tree, and is about as probable."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats
from treed._tree.fitted.groups import probe_regions
from treed._tree.fitted.mixture import Mixture
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.posterior import RIVAL_GAP

MIDDLE_SIZES = (0.4, 0.6)  # quantiles of the draws' sizes that another seed could make the median
MOST_CANDIDATES = 50
SAME_PARTITION = 0.9  # the adjusted Rand index
SAME_LEAF = 0.9  # the share of two leaves' rows that are in both


@dataclass(frozen=True)
class Rival:
    tree: int
    own_leaves: NDArray[np.intp]  # the ids of its leaves that the best tree lacks
    missing_leaves: NDArray[np.intp]  # the ids of the best tree's leaves that it lacks


def find_rival(sampled: SampledTrees) -> Rival | None:
    """The best of the stored trees of the best tree's size, or else of another middle size."""
    best, scores, sizes = sampled.best, sampled.trees.log_marginal_likelihood, sampled.sizes
    close = np.flatnonzero((sizes == sizes[best]) & (scores > scores[best] - RIVAL_GAP))
    close = close[np.argsort(-scores[close], kind="stable")[:MOST_CANDIDATES]]
    middle = np.quantile(sizes[sampled.draws], MIDDLE_SIZES, method="lower")
    candidates = [*close, *sampled.frontier[np.isin(sizes[sampled.frontier], middle)]]
    best_ids = _leaf_ids(sampled, best)
    for tree in candidates:
        table = np.zeros((sizes[best], sizes[tree]))
        np.add.at(table, (best_ids, _leaf_ids(sampled, tree)), sampled.probes.weights)
        if adjusted_rand_index(table) < SAME_PARTITION:
            either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
            is_same = table > SAME_LEAF * either
            is_same |= sampled.leaves_of(best)[:, None] == sampled.leaves_of(tree)
            return Rival(int(tree), *(np.flatnonzero(~is_same.any(axis)) for axis in (0, 1)))
    return None


def adjusted_rand_index(table: Floats) -> float:
    """Of two partitions of many rows, from the weight that each pair of their parts shares."""
    shares = table / table.sum()
    first, second = (np.square(shares.sum(axis)).sum() for axis in (0, 1))
    most = (first + second) / 2 - first * second
    return float((np.square(shares).sum() - first * second) / most) if most > 1e-12 else 1.0


def _leaf_ids(sampled: SampledTrees, tree: int) -> NDArray[np.intp]:
    """Each probe row's leaf."""
    mixture = Mixture(sampled, [tree], extrapolate=False)
    leaves = mixture.leaves[probe_regions(mixture, mixture.members(sampled.probes.codes))[0]]
    return np.argmax(leaves[:, None] == sampled.leaves_of(tree), axis=1)
