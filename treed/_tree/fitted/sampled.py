"""A fitted single-tree model's contents: the sampled trees and their leaves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treed._arrays import MISSING_CODE, UNSEEN_CODE, Floats, Indices, evenly_spaced
from treed._data.features import CategoricalFeature
from treed._data.schema import Schema
from treed._reports.history import ChainHistory, Traces
from treed._tree.posterior import Leaves, Trees


@dataclass(frozen=True)
class Hyperparameters:
    """The prior's settings as fitted."""

    prior_scale: float
    sigma_df: float
    sigma_scale: float
    dispersion: float


@dataclass(frozen=True)
class Probes:
    """Encoded training rows, evenly spaced, on which trees are compared with each other."""

    codes: NDArray[np.uint8]
    regressors: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class SampledTrees(Schema):
    """Leaves take the design's centred and scaled terms, and give the response's own units."""

    trees: Trees
    leaves: Leaves
    draws: Indices  # (chains, draws)
    frontier: Indices
    hyperparameters: Hyperparameters
    history: ChainHistory[Traces]
    probes: Probes

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Each tree's number of leaves."""
        return (np.diff(self.trees.starts) + 1) // 2

    @property
    def best(self) -> int:
        """The frontier's tree at the draws' median size, the smaller of two middle sizes."""
        median = np.quantile(self.sizes[self.draws], 0.5, method="lower")
        return int(self.frontier[np.abs(self.sizes[self.frontier] - median).argmin()])

    @cached_property
    def right_child(self) -> NDArray[np.int64]:
        """Each split's right child, counted over all trees. Its left child is the next node."""
        return np.repeat(self.trees.starts[:-1], np.diff(self.trees.starts)) + self.trees.right

    @cached_property
    def node_weight(self) -> Floats:
        """The training weight at each node."""
        return self.subtree_sums(self.leaves.weight[self.trees.leaf])

    def subtree_sums(self, at_leaves: NDArray[Any]) -> NDArray[Any]:
        """For each node, the sum of `at_leaves` (nodes,) over the leaves below it."""
        levels, nodes = [], self.trees.starts[:-1]
        while len(splits := nodes[self.trees.variable[nodes] >= 0]):
            levels.append(splits)
            nodes = np.concatenate([splits + 1, self.right_child[splits]])
        sums = at_leaves.copy()
        for splits in reversed(levels):
            sums[splits] = sums[splits + 1] + sums[self.right_child[splits]]
        return sums

    def is_finite(self) -> bool:
        fitted = (self.leaves, self.trees, self.history.traces, self.hyperparameters)
        return all(np.isfinite(array).all() for part in fitted for array in vars(part).values())

    def nodes_of(self, tree: int) -> NDArray[np.int64]:
        return np.arange(self.trees.starts[tree], self.trees.starts[tree + 1])

    def leaves_of(self, tree: int) -> Indices:
        """A tree's rows of `leaves`, from left to right: a leaf's id is its place here."""
        leaves = self.trees.leaf[self.nodes_of(tree)]
        return leaves[leaves >= 0]

    def goes_left(self, splits: NDArray[np.int64]) -> NDArray[np.bool_]:
        """(splits, codes): the rules, with what training never saw sent to the larger child."""
        left = np.unpackbits(self.trees.left_codes[splits], axis=1, bitorder="little").view(bool)
        larger = self.node_weight[splits + 1] >= self.node_weight[self.right_child[splits]]
        features, variables = self.design.split_features, self.trees.variable[splits]
        complete = np.array([not feature.has_missing for feature in features], dtype=bool)
        levelled = np.array([isinstance(f, CategoricalFeature) for f in features], dtype=bool)
        for code, never_seen in ((MISSING_CODE, complete), (UNSEEN_CODE, levelled)):
            left[:, code] = np.where(never_seen[variables], larger, left[:, code])
        return left

    def thinned_draws(self, most: int) -> Indices:
        """(chains, draws): evenly spaced draws, about `most` in all at most."""
        n_chains, n_draws = self.draws.shape
        return self.draws[:, evenly_spaced(n_draws, max(1, most // n_chains))]
