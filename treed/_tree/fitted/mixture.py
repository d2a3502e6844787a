"""Prediction by one tree or by the average of many.

Draws share most of their leaves. A region is a leaf together with the rules that lead to it, and
each distinct region is evaluated once, weighted by the share of the trees that have it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from swar import _core
from swar._common.parallel import Control
from treed._arrays import Floats, Indices
from treed._data.design import Values
from treed._tree.fitted.sampled import SampledTrees

LANES = 8  # the kernel takes terms in multiples of this


@dataclass(frozen=True)
class Members:
    """Every (region, row) pair."""

    regions: Indices
    rows: Indices


class Mixture:
    """The equal-weight average of `trees`, which may repeat."""

    def __init__(self, sampled: SampledTrees, trees: ArrayLike, *, extrapolate: bool) -> None:
        self.sampled, self._extrapolate = sampled, extrapolate
        self.trees, counts = np.unique(np.asarray(trees), return_counts=True)
        nodes, owners, steps = _leaf_paths(sampled, self.trees)
        self._rules, paths = _distinct_rules(sampled, steps)
        first, regions = _distinct_rows(np.column_stack([sampled.trees.leaf[nodes], paths]))
        self._paths = paths[first]
        self._nodes = nodes[first]
        self.leaves = sampled.trees.leaf[self._nodes]
        self.shares = np.bincount(regions, counts[owners]) / counts.sum()
        self.regions_of_tree = sparse.csr_array((np.ones(len(nodes)), (owners, regions)))

        fits = sampled.leaves
        self._coefficients = _padded(fits.coefficients[self.leaves])
        self._lower, self._upper = (
            _terms(np.full_like(bound[self.leaves], far) if extrapolate else bound[self.leaves])
            for bound, far in ((fits.lower, -np.inf), (fits.upper, np.inf))
        )

    def means(self, values: Values, n_jobs: int | None) -> Floats:
        """(rows,) mean responses, or (rows, classes) probabilities."""
        means = values.map_blocks(Mixture._block_means, self, n_jobs)
        return self.sampled.predictions(means, values)

    def leaf_ids(self, values: Values, n_jobs: int | None) -> NDArray[np.intp]:
        """Each row's leaf, where the mixture is of one tree."""
        return values.map_blocks(Mixture._block_leaf_ids, self, n_jobs)

    def members(self, codes: NDArray[np.uint8]) -> Members:
        room = codes.shape[1] * len(self.trees)
        regions, rows = np.empty((2, room), dtype=np.int32)
        n_pairs = self._router(codes).list_members(regions, rows)
        return Members(regions[:n_pairs], rows[:n_pairs])

    def predictors(
        self, members: Members, regressors: Floats, variances_out: Floats | None = None
    ) -> Floats:
        """(pairs, outputs): each pair's linear predictor, without the offset.

        `variances_out` (pairs,) gets the posterior variance of the first output's.
        """
        predictors = np.empty((len(members.rows), self._coefficients.shape[1]))
        _core.predict_pairs(
            self.leaves[members.regions],
            members.rows,
            regressors,
            self.sampled.leaves,
            self._extrapolate,
            predictors,
            variances_out,
        )
        return predictors

    def _router(self, codes: NDArray[np.uint8]) -> _core.RowRouter:
        return _core.RowRouter(codes, *self._rules, self._paths)

    def _block_means(self, values: Values, control: Control) -> Floats:
        design = self.sampled.design
        means = np.zeros((len(values), self._coefficients.shape[1]))
        averager = _core.RegionAverager(
            self.sampled.link.name, self.shares, self._coefficients, self._lower, self._upper
        )
        router = self._router(design.codes(values))
        averager.add_means(
            router, _terms(design.regressors(values)), values.offset, means, control.stop
        )
        return means

    def _block_leaf_ids(self, values: Values, _: Control) -> NDArray[np.intp]:
        members = self.members(self.sampled.design.codes(values))
        ids = np.empty(len(values), dtype=np.intp)
        ids[members.rows] = np.argsort(np.argsort(self._nodes))[members.regions]
        return ids


def _padded(array: Floats) -> Floats:
    padded = np.zeros((*array.shape[:-1], -(-array.shape[-1] // LANES) * LANES))
    padded[..., : array.shape[-1]] = array
    return padded


def _terms(regressors: Floats) -> Floats:
    return _padded(np.column_stack([np.ones(len(regressors)), regressors]))


def _leaf_paths(sampled: SampledTrees, trees: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Each leaf's node, its tree's place in `trees`, and its steps from the root.

    A step is 2 · node, plus 1 if it goes right; −1 fills the rest of a row.
    """
    nodes, owners = sampled.trees.starts[trees], np.arange(len(trees))
    steps = np.empty((len(trees), 0), dtype=np.int64)
    by_depth = []
    while len(nodes):
        ended = sampled.trees.variable[nodes] < 0
        by_depth.append((nodes[ended], owners[ended], steps[ended]))
        splits, steps = nodes[~ended], steps[~ended]
        steps = np.vstack([np.column_stack([steps, 2 * splits + side]) for side in (0, 1)])
        nodes = np.concatenate([splits + 1, sampled.right_child[splits]])
        owners = np.tile(owners[~ended], 2)
    all_nodes, all_owners, all_steps = zip(*by_depth, strict=True)
    filled = [
        np.hstack([steps, np.full((len(steps), len(by_depth) - depth), -1)])
        for depth, steps in enumerate(all_steps)
    ]
    return np.concatenate(all_nodes), np.concatenate(all_owners), np.vstack(filled)


def _distinct_rules(
    sampled: SampledTrees, steps: NDArray[np.int64]
) -> tuple[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]], Indices]:
    """The rules and paths that `RowRouter` takes. Paths are sorted, as order makes no region."""
    taken = steps >= 0
    splits, split_of_step = np.unique(steps[taken] // 2, return_inverse=True)
    variables, goes_left = sampled.trees.variable[splits], sampled.goes_left(splits)
    keys = np.column_stack([variables, np.packbits(goes_left, axis=1).view(np.int32)])
    first, rule_of_split = _distinct_rows(keys)
    rule_starts = np.searchsorted(variables[first], np.arange(len(sampled.design.split_on) + 1))
    rules, edges = np.nonzero(np.diff(goes_left[first], axis=1, append=False))
    edge_starts = np.searchsorted(rules, np.arange(len(first) + 1))
    paths = np.full(steps.shape, -1, dtype=np.int32)
    paths[taken] = 2 * rule_of_split[split_of_step] + steps[taken] % 2
    return (rule_starts, edge_starts, edges.astype(np.uint8)), -np.sort(-paths, axis=1)


def _distinct_rows(keys: Indices) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first is, in order of the first column, and which one each row is."""
    as_bytes = np.ascontiguousarray(keys, dtype=">i4").view(f"V{4 * keys.shape[1]}")[:, 0]
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]
