"""Turns the trees that chains visited into distinct trees with fitted leaves."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.parallel import Control, map_tasks
from treed._arrays import Floats, Indices
from treed._tree.posterior import Leaves, Trees
from treed._tree.sampler.problem import Problem, Target

# The kernels' ReportedNode.
NODE = np.dtype([("variable", "i8"), ("left", "u1", 32), ("key", "u8"), ("right", "i8")])
LEAVES_AT_ONCE = 256  # bounds temporary arrays
N_FITTING_TASKS = 8  # fixed, as a leaf's Newton start depends on the trees before it in its task


class TreeCatalog:
    """Numbers the distinct trees among those that chains hand over."""

    def __init__(self, problem: Problem) -> None:
        self._speller = _core.TreeSpeller(problem)
        self._by_packed: dict[bytes, int] = {}
        self._by_nodes: dict[bytes, int] = {}
        self.log_priors: list[float] = []

    def add(self, trees: Iterable[bytes]) -> list[int]:
        return [self._index(packed) for packed in trees]

    def _index(self, packed: bytes) -> int:
        if packed not in self._by_packed:
            nodes, log_prior = self._speller.spell(packed)
            if nodes not in self._by_nodes:
                self._by_nodes[nodes] = len(self.log_priors)
                self.log_priors.append(log_prior)
            self._by_packed[packed] = self._by_nodes[nodes]
        return self._by_packed[packed]

    def nodes(self) -> tuple[NDArray[np.void], NDArray[np.int64]]:
        """All trees' nodes, and where each tree starts."""
        sizes = [len(nodes) // NODE.itemsize for nodes in self._by_nodes]
        return np.frombuffer(b"".join(self._by_nodes), NODE), np.cumsum([0, *sizes], dtype=np.int64)


@dataclass(frozen=True)
class _Fitting:
    target: Target
    nodes: NDArray[np.void]
    starts: NDArray[np.int64]
    places: Indices  # each distinct leaf's row of `leaves`, at its first node only
    leaves: Leaves
    scores: Floats


def fit_catalog(
    target: Target, catalog: TreeCatalog, log_constant: float, n_jobs: int | None
) -> tuple[Trees, Leaves]:
    """Fit each distinct leaf once; trees that have the same region share it."""
    nodes, starts = catalog.nodes()
    leaf, places = _number_leaves(nodes)
    n_leaves = leaf.max() + 1
    leaves, scores = _empty_leaves(target.problem, n_leaves), np.zeros(n_leaves)
    fitting = _Fitting(target, nodes, starts, places, leaves, scores)
    with_new_leaves = np.flatnonzero(np.maximum.reduceat(places, starts[:-1]) >= 0)
    tasks = np.array_split(with_new_leaves, min(N_FITTING_TASKS, len(with_new_leaves)))
    list(map_tasks(_fit_trees, fitting, tasks, n_jobs=n_jobs, label="Fitting leaves"))
    leaves.coefficients[...] += target.prior.mean
    node_scores = np.where(leaf >= 0, scores[leaf], 0)
    trees = Trees(
        starts=starts,
        variable=nodes["variable"].astype(np.int32),
        right=nodes["right"].astype(np.int32),
        leaf=leaf,
        left_codes=nodes["left"].copy(),
        log_marginal_likelihood=np.add.reduceat(node_scores, starts[:-1]) + log_constant,
        log_prior=np.array(catalog.log_priors),
    )
    return trees, leaves


def add_error_of_mean(leaves: Leaves, target: Target, global_covariance: Floats) -> None:
    """Widen the covariances by S V S', as the prior's mean m is itself an estimate.

    S = ∂mode/∂m is the leaf's covariance times the prior precision. V is the global fit's
    covariance plus the prior's times the leaf's share of the rows, so one leaf has a GLM's errors.
    """
    prior_variances = target.scales() ** 2
    units = leaves.dispersion if target.problem.family.has_sigma else np.ones_like(leaves.weight)
    shares = leaves.weight / target.problem.weights.sum()
    for start in range(0, len(shares), LEAVES_AT_ONCE):
        part = slice(start, start + LEAVES_AT_ONCE)
        covariance = leaves.covariance[part]
        pull = covariance / (units[part, None, None, None] * prior_variances)
        spread = pull @ global_covariance + shares[part, None, None, None] * covariance
        covariance += spread @ pull.swapaxes(2, 3)


@dataclass(frozen=True)
class FittedTree:
    """One tree's leaves, with coefficients measured from the prior mean."""

    leaves: Leaves
    predictors: Floats | None  # by training row


def fit_tree(target: Target, packed: bytes, control: Control, *, predict: bool) -> FittedTree:
    problem = target.problem
    nodes = np.frombuffer(_core.TreeSpeller(problem).spell(packed)[0], NODE)
    places, _ = _number_leaves(nodes)
    n_leaves = places.max() + 1
    leaves = _empty_leaves(problem, n_leaves)
    predictors = np.zeros(problem.n_rows) if predict else None
    model = target.leaf_model(control.stop)
    fitter = _core.LeafFitter(problem, model, leaves, np.zeros(n_leaves), predictors)
    fitter.fit(nodes.view(np.uint8), places)
    return FittedTree(leaves, predictors)


def _number_leaves(nodes: NDArray[np.void]) -> tuple[Indices, Indices]:
    """Each node's distinct leaf, or -1; and the same with -1 at every repeat too."""
    at_leaves = np.flatnonzero(nodes["variable"] < 0)
    _, first, number = np.unique(nodes["key"][at_leaves], return_index=True, return_inverse=True)
    leaf, places = np.full((2, len(nodes)), -1, dtype=np.int32)
    leaf[at_leaves] = np.argsort(np.argsort(first))[number]  # in order of appearance
    places[at_leaves[first]] = leaf[at_leaves[first]]
    return leaf, places


def _empty_leaves(problem: Problem, count: int) -> Leaves:
    outputs, terms = problem.n_outputs, problem.n_terms
    return Leaves(
        coefficients=np.zeros((count, outputs, terms)),
        covariance=np.zeros((count, outputs, terms, terms)),
        dispersion=np.zeros(count),
        weight=np.zeros(count),
        exposure=np.zeros(count),
        response_mean=np.zeros((count, outputs)),
        lower=np.zeros((count, terms - 1)),
        upper=np.zeros((count, terms - 1)),
        is_supported=np.ones((count, outputs, terms), dtype=bool),
    )


def _fit_trees(fitting: _Fitting, trees: NDArray[np.intp], control: Control) -> None:
    model = fitting.target.leaf_model(control.stop)
    fitter = _core.LeafFitter(fitting.target.problem, model, fitting.leaves, fitting.scores)
    for tree in trees:
        span = slice(fitting.starts[tree], fitting.starts[tree + 1])
        fitter.fit(fitting.nodes[span].view(np.uint8), fitting.places[span])
