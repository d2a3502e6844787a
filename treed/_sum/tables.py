"""Draws as tables: the part of a sum that depends on one variable, or jointly on two.

Variables are taken as independent, each with its training distribution. A variable's table is its
partial dependence about the mean, and a pair's is what the two variables' own tables leave.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swar import _core
from treed._arrays import Floats
from treed._data.design import Design, Values
from treed._data.features import NumericFeature
from treed._sum.draws import Draws, Regions
from treed._sum.variables import Z_STEPS, Coded, Coding, Variables, regressor_steps

TILE_ROWS = 256  # the kernels' SUM_TILE


@dataclass(frozen=True)
class Marginals:
    """The variables' training distributions, and their values as regressors."""

    coding: Coding
    shares: list[Floats]  # by variable and code
    centers: Floats  # (variables that trees split on, 256): the mean of a number in each bin
    z_steps: NDArray[np.int8]  # the same shape

    @classmethod
    def of(cls, design: Design, values: Values, coded: Coded, weights: Floats) -> "Marginals":
        coding, shares = Coding(design), []
        centers, z_steps = np.zeros((coding.n_split, 256)), np.zeros((coding.n_split, 256), np.int8)
        for variable, (column, feature) in enumerate(
            zip(coding.columns, coding.features, strict=True)
        ):
            codes, n_bins = coded[variable][: len(weights)].astype(np.intp), feature.n_codes
            mass = np.bincount(codes, weights, coding.sizes[variable]).astype(np.float64)
            shares.append(mass / mass.sum())
            if isinstance(feature, NumericFeature):
                # From one of a bin's own values, so that a bin of one value has it exactly.
                own, given = centers[variable], values.by_column[column]
                own[codes] = given
                own[:n_bins] += (
                    np.bincount(codes, weights * (given - own[codes]))[:n_bins] / mass[:n_bins]
                )
                own[n_bins:] = 0
            if column in design.regress_on:
                limits = values.limits.get(column, (-np.inf, np.inf))
                usual = np.clip(centers[variable, :n_bins], *limits)
                z_steps[variable, :n_bins] = regressor_steps(usual, mass[:n_bins])
        return cls(coding, shares, centers, z_steps)

    @cached_property
    def z(self) -> Floats:
        return self.z_steps / Z_STEPS

    def averaged(self, table: Floats, variables: Variables, kept: Variables) -> Floats:
        """A table whose last axes are those variables', averaged over all but the kept ones."""
        for place, variable in enumerate(variables):
            if variable not in kept:
                table = np.einsum(
                    "...i,i", np.moveaxis(table, place - len(variables), -1), self.shares[variable]
                )
        return table

    def purified(self, table: Floats, variables: Variables) -> Floats:
        """The table less all that fewer of its variables can explain."""
        for place, variable in enumerate(variables):
            others = tuple(other for other in variables if other != variable)
            table = table - np.expand_dims(
                self.averaged(table, variables, others), place - len(variables)
            )
        return table


class Decomposition:
    """Every table has the axes (draws, outputs) and then one for each of its variables."""

    def __init__(self, marginals: Marginals, draws: Draws) -> None:
        self.marginals, self.draws = marginals, draws
        regions, leaves = draws.regions, draws.leaves
        self._means = _condition_means(marginals, regions)
        lengths = np.diff(regions.starts)
        variables = regions.variables[regions.conditions]
        shape = len(lengths), marginals.coding.n_split
        incidence = sparse.csr_array((np.ones(len(variables)), variables, regions.starts), shape)
        self._uses = incidence[leaves.regions].tocsc()  # (leaves, variables)
        self._firsts = variables[regions.starts[leaves.regions]]

    def products(self) -> _core.LeafProducts:
        """A kernel for one thread."""
        sizes, z = self.marginals.coding.sizes, self.marginals.z
        return _core.LeafProducts(self.draws.regions, self._means, self.draws.leaves, sizes, z)

    def pair_counts(self) -> dict[Variables, int]:
        """How many leaves have each pair that any has."""
        together = sparse.triu(self._uses.T @ self._uses, k=1).tocoo()
        pairs = zip(together.row.tolist(), together.col.tolist(), strict=True)
        return dict(sorted(zip(pairs, together.data.astype(int).tolist(), strict=True)))

    def grand_mean(self, *, of_leaves: bool = True) -> Floats:
        """(draws, outputs)"""
        draws = self.draws
        total = draws.intercepts + self._effects(())
        if of_leaves and len(draws.leaves.regions):
            regions, leaves = draws.regions, draws.leaves
            means, firsts = self._means[regions.conditions], regions.starts[:-1]
            first = means[firsts[leaves.regions]]
            means[firsts] = 1
            rest = np.multiply.reduceat(means[:, 0], firsts)[leaves.regions]
            by_leaf = rest * (leaves.levels * first[:, 0] + leaves.slopes * first[:, 1])
            total += np.bincount(leaves.slots, by_leaf, total.size).reshape(total.shape)
        return total

    def table(self, variables: Variables, *, of_leaves: bool = True) -> Floats:
        table = self._effects(variables)
        if of_leaves and max(variables) < self.marginals.coding.n_split:
            table += self._leaves(variables).reshape(table.shape)
        return self.marginals.purified(table, variables)

    def _effects(self, variables: Variables) -> Floats:
        table = np.zeros(self.draws.intercepts.shape + self.marginals.coding.shape(variables))
        for grouping, effects in zip(self.draws.groupings, self.draws.effects, strict=True):
            if set(variables) <= set(grouping):
                table += self.marginals.averaged(effects.astype(np.float64), grouping, variables)
        return table * self.draws.unit

    def _leaves(self, variables: Variables) -> Floats:
        starts, rows = self._uses.indptr, self._uses.indices
        having = [rows[starts[variable] : starts[variable + 1]] for variable in variables]
        if len(variables) == 1:
            return self._sum_along(having[0], variables[0], None)
        first, second = variables
        leaves = np.intersect1d(having[0], having[1], assume_unique=True)
        is_turned = self._firsts[leaves] == first
        turned = self._sum_along(leaves[is_turned], first, second).swapaxes(1, 2)
        return self._sum_along(leaves[~is_turned], second, first) + turned

    def _sum_along(self, leaves: NDArray[Any], along: int, across: int | None) -> Floats:
        sizes = self.marginals.coding.sizes
        n_rows = 1 if across is None else sizes[across]
        tables = np.zeros((self.draws.intercepts.size, n_rows, sizes[along]))
        self.products().add_tables(
            leaves.astype(np.int64), along, -1 if across is None else across, tables
        )
        return tables


def _condition_means(marginals: Marginals, regions: Regions) -> Floats:
    """(conditions, 2): the training means of each one's indicator, and of that times z."""
    shares = np.zeros(marginals.z.shape)
    for variable, own in enumerate(marginals.shares[: len(shares)]):
        shares[variable, : len(own)] = own
    means = np.empty((len(regions.variables), 2))
    _core.average_conditions(regions.variables, regions.codes, shares, marginals.z, means)
    return means


def add_table(table: Floats, variables: Variables, coded: Coded, totals_out: Floats) -> None:
    """Add each row's entry, of a table that also has the codes that training lacked."""
    if len(variables) == 1:
        totals_out += table.take(coded[variables[0]][: len(totals_out)])
    else:
        _core.add_cell_values(coded[variables[0]], coded[variables[1]], table, totals_out)


def with_unseen(table: Floats, variables: Variables) -> Floats:
    """What training lacked gets 0."""
    padded = np.zeros(
        np.add(table.shape, [0] * (table.ndim - len(variables)) + [1] * len(variables))
    )
    padded[tuple(map(slice, table.shape))] = table
    return padded
