"""Making a default fit small enough for its file, before anyone has predicted with it."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Indices, evenly_spaced
from treed._data.features import NumericFeature
from treed._storage.schema import PLAIN_BYTES, named_arrays
from treed._tree.fitted.factors import from_factors, to_factors
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.posterior import Leaves, Trees

MOST_BYTES = 9.4e6  # by an estimate, which leaves a margin below 10 MB
COLUMN_BYTES = 300  # of the archive's own, for each array of cuts or levels
SHOWN_LEAVES = 10
SAMPLES, SAMPLE_BYTES = 4, 16_384  # of an array, to judge how well it compresses


def within_budget(sampled: SampledTrees) -> SampledTrees:
    """Round the covariances of all but the best tree. If that is not enough, keep fewer trees."""
    parts = (sampled.trees, sampled.leaves, sampled.probes)
    fixed = _design_bytes(sampled)
    plain = sum(array.nbytes for part in parts for array in vars(part).values())
    if fixed + plain - sampled.leaves.covariance.nbytes / 3 <= PLAIN_BYTES:  # a triangle is kept
        return sampled
    while (excess := _varying_bytes(sampled) / max(MOST_BYTES - fixed, MOST_BYTES / 4)) > 1:
        if (fewer := _with_fewer_trees(sampled, excess)) is sampled:
            break
        sampled = fewer
    try:
        covariance = from_factors(*to_factors(sampled.leaves.covariance))
    except np.linalg.LinAlgError:
        return sampled
    best = sampled.leaves_of(sampled.best)
    covariance[best] = sampled.leaves.covariance[best]
    return replace(sampled, leaves=replace(sampled.leaves, covariance=covariance))


def _design_bytes(sampled: SampledTrees) -> float:
    return sum(
        COLUMN_BYTES + feature.cuts.nbytes
        if isinstance(feature, NumericFeature)
        else 4 * COLUMN_BYTES + sum(map(len, feature.levels)) / 2 + 2 * len(feature.levels)
        for feature in sampled.design.features.values()
    )


def _varying_bytes(sampled: SampledTrees) -> float:
    arrays = named_arrays(
        tree=sampled.trees, leaf=sampled.leaves, probe=sampled.probes, trace=sampled.history.traces
    )
    n_leaves, n_outputs, size, _ = arrays.pop("leaf_covariance").shape
    n_free = n_outputs - sampled.family.has_output_per_class
    numbers = n_free * size * (size + 1) / 2
    covariances = numbers * (2 * n_leaves + 6 * sampled.sizes[sampled.best])
    return float(covariances + sum(map(_compressed_bytes, arrays.values())))


def _compressed_bytes(array: NDArray[Any]) -> float:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if len(data) <= SAMPLES * SAMPLE_BYTES:
        return len(data)
    starts = evenly_spaced(len(data) - SAMPLE_BYTES, SAMPLES)
    sizes = [len(zlib.compress(data[start : start + SAMPLE_BYTES].tobytes())) for start in starts]
    return len(data) * float(np.mean(sizes)) / SAMPLE_BYTES


def _with_fewer_trees(sampled: SampledTrees, excess: float) -> SampledTrees:
    """Fewer draws from each chain. Then only small trees on the frontier, then fewer chains."""
    draws, frontier = sampled.draws, sampled.frontier
    is_shown = (frontier == sampled.best) | (sampled.sizes[frontier] <= SHOWN_LEAVES)
    if draws.shape[1] > 1:
        draws = draws[:, evenly_spaced(draws.shape[1], max(int(draws.shape[1] / excess), 1))]
    elif not is_shown.all():
        frontier = frontier[is_shown]
    elif len(draws) > 1:
        draws = draws[: max(int(len(draws) / excess), 1)]
    else:
        return sampled
    kept = np.union1d(draws, frontier)
    nodes = np.concatenate([sampled.nodes_of(tree) for tree in kept])
    leaf = sampled.trees.leaf[nodes]
    leaves = np.unique(leaf[leaf >= 0])

    def renumbered(indices: Indices, among: NDArray[Any]) -> Indices:
        return np.where(indices < 0, -1, np.searchsorted(among, indices)).astype(np.int32)

    trees = Trees(
        starts=np.cumsum(np.r_[0, np.diff(sampled.trees.starts)[kept]], dtype=np.int64),
        variable=sampled.trees.variable[nodes],
        right=sampled.trees.right[nodes],
        leaf=renumbered(leaf, leaves),
        left_codes=sampled.trees.left_codes[nodes],
        log_marginal_likelihood=sampled.trees.log_marginal_likelihood[kept],
        log_prior=sampled.trees.log_prior[kept],
    )
    return replace(
        sampled,
        trees=trees,
        leaves=Leaves(**{name: array[leaves] for name, array in vars(sampled.leaves).items()}),
        draws=renumbered(draws, kept),
        frontier=renumbered(frontier, kept),
    )
