"""Clusters of similar trees among the draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from swar import _core
from swar._common.options import check_choice, check_int
from treed._arrays import Floats
from treed._tree.fitted.mixture import Members, Mixture
from treed._tree.fitted.sampled import SampledTrees

GROUP_DRAWS = 1000
MOST_AUTOMATIC_GROUPS = 8
LEAST_GROUP_SHARE = 0.03
LEAST_SILHOUETTE = 0.25  # below this, a clustering is by custom read as no structure


@dataclass(frozen=True)
class Grouping:
    """The distinct trees among the draws, and their groups."""

    sampled: SampledTrees
    trees: NDArray[Any]
    counts: NDArray[Any]  # (chains, trees): how often each was drawn
    distances: Floats
    labels: NDArray[Any]  # 0 is the largest group

    def centers(self) -> list[int]:
        """The tree of each group that is nearest, on average, to the group's draws."""
        mean_distances = self._mean_distances()
        in_groups = (self.labels == group for group in range(mean_distances.shape[1]))
        return [
            int(np.where(inside, distances, np.inf).argmin())
            for inside, distances in zip(in_groups, mean_distances.T, strict=True)
        ]

    def table(self) -> pd.DataFrame:
        centers = self.centers()
        groups, trees = np.arange(len(centers)), self.trees[centers]
        by_chain = self.counts @ (self.labels[:, None] == groups) / self.counts[0].sum()
        return pd.DataFrame(
            {
                "group": groups,
                "share": by_chain.mean(axis=0),
                **{f"chain_{chain}": shares for chain, shares in enumerate(by_chain)},
                "distance": self._mean_distances()[centers, groups],
                "n_leaves": self.sampled.sizes[trees],
                "log_marginal_likelihood": self.sampled.trees.log_marginal_likelihood[trees],
                "tree": trees,
            }
        )

    def _mean_distances(self) -> Floats:
        members = _memberships(self.labels, self.counts.sum(axis=0))
        return self.distances @ members / members.sum(axis=0)


def group_draws(sampled: SampledTrees, by: str, n_groups: int | None) -> Grouping:
    measure = {"fit": _fit_distances, "partition": _partition_distances}
    by = check_choice("by", by, measure)
    if n_groups is not None:
        n_groups = check_int("n_groups", n_groups, minimum=1)
    draws = sampled.thinned_draws(GROUP_DRAWS)
    mixture = Mixture(sampled, draws, extrapolate=False)
    counts = np.zeros((len(draws), len(mixture.trees)), dtype=np.intp)
    np.add.at(counts, (np.arange(len(draws))[:, None], np.searchsorted(mixture.trees, draws)), 1)
    distances = measure[by](mixture, mixture.members(sampled.probes.codes))
    weights = counts.sum(axis=0)
    labels = _cluster(distances, weights, n_groups)
    by_size = np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))
    return Grouping(sampled, mixture.trees, counts, distances, by_size[labels])


def _by_tree(mixture: Mixture, members: Members, by_pair: Floats) -> Floats:
    """(trees, probes): the value of the region in which each tree puts each row."""
    shape = (len(mixture.leaves), len(mixture.sampled.probes.weights))
    by_region = sparse.csr_array((by_pair, (members.regions, members.rows)), shape=shape)
    return (mixture.regions_of_tree @ by_region).toarray()


def probe_regions(mixture: Mixture, members: Members) -> NDArray[np.intp]:
    """(trees, probes): the region in which each tree puts each row."""
    return _by_tree(mixture, members, members.regions.astype(np.float64)).astype(np.intp)


def _fit_distances(mixture: Mixture, members: Members) -> Floats:
    """The root mean square difference of predictions, for one unit of exposure."""
    sampled = mixture.sampled
    means = sampled.link.inverse(mixture.predictors(members, sampled.probes.regressors))
    root_shares = np.sqrt(sampled.probes.weights / sampled.probes.weights.sum())
    products = np.zeros((len(mixture.trees),) * 2)
    for output in means.T:
        fits = _by_tree(mixture, members, output)
        fits = (fits - fits.mean(axis=0)) * root_shares
        products += fits @ fits.T
    return np.sqrt(_squared_distances(products) / means.shape[1])


def _partition_distances(mixture: Mixture, members: Members) -> Floats:
    """The share of row pairs that are together in exactly one of two trees."""
    regions = probe_regions(mixture, members)
    leaves = np.array([np.unique(row, return_inverse=True)[1] for row in regions], dtype=np.int32)
    weights = mixture.sampled.probes.weights / mixture.sampled.probes.weights.sum()
    contingency = np.zeros((leaves.max() + 1,) * 2)
    together = np.zeros((len(leaves),) * 2)
    for tree, own in enumerate(leaves):
        _core.count_shared_pairs(own, leaves[tree:], weights, contingency, together[tree, tree:])
    distinct_pairs = 1 - weights @ weights
    return _squared_distances(together + np.triu(together, 1).T) / (distinct_pairs or 1)


def _squared_distances(products: Floats) -> Floats:
    """|a − b|² from the inner products of all a and b."""
    return np.maximum(np.add.outer(products.diagonal(), products.diagonal()) - 2 * products, 0)


def _cluster(distances: Floats, weights: NDArray[Any], n_groups: int | None) -> NDArray[Any]:
    """Ward's clustering of the draws, repeats included, so that one odd draw is no group."""
    if len(distances) == 1:
        return np.zeros(1, dtype=np.intp)
    drawn = np.repeat(np.arange(len(weights)), weights)
    merges = hierarchy.linkage(squareform(distances[np.ix_(drawn, drawn)], checks=False), "ward")

    def cut(most: int) -> NDArray[Any]:
        labels = hierarchy.fcluster(merges, min(most, len(weights)), "maxclust")
        return np.unique(labels[np.cumsum(weights) - 1], return_inverse=True)[1]

    if n_groups is not None:
        return cut(n_groups)
    candidates = [
        _without_strays(distances, weights, cut(most))
        for most in range(1, MOST_AUTOMATIC_GROUPS + 1)
    ]
    return max(candidates, key=lambda labels: _silhouette(distances, weights, labels))


def _without_strays(distances: Floats, weights: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Give each tree of a tiny group to the nearest of the other groups."""
    members = _memberships(labels, weights)
    sizes = members.sum(axis=0)
    is_large = sizes >= LEAST_GROUP_SHARE * sizes.sum()
    nearest = np.where(is_large, distances @ members / sizes, np.inf).argmin(axis=1)
    return np.unique(np.where(is_large[labels], labels, nearest), return_inverse=True)[1]


def _memberships(labels: NDArray[Any], weights: NDArray[Any]) -> Floats:
    """(trees, groups): how many draws each tree gives each group."""
    return weights[:, None] * (labels[:, None] == np.arange(labels.max() + 1))


def _silhouette(distances: Floats, weights: NDArray[Any], labels: NDArray[Any]) -> float:
    """How much nearer a draw is to its own group than to the next, on average."""
    members = _memberships(labels, weights)
    if members.shape[1] == 1:
        return LEAST_SILHOUETTE
    sizes, totals, own = members.sum(axis=0), distances @ members, members > 0
    inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
    outside = np.where(own, np.inf, totals / sizes).min(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), np.finfo(float).tiny)
    return float(np.average(np.where(sizes[labels] > 1, widths, 0), weights=weights))
