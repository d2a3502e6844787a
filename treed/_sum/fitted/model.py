"""A fitted sum's contents, and its posterior mean as a baseline and tables."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats
from treed._data.schema import Schema
from treed._families.family import Family
from treed._reports.history import ChainHistory, SumTraces
from treed._sum.draws import Draws
from treed._sum.tables import Decomposition, Marginals, with_unseen
from treed._sum.variables import Coded, Coding, Variables

RAMP = 1e-13  # of a monotone curve, for each bin: more than the rounding of a sum of terms


@dataclass(frozen=True)
class Sample:
    """Training rows without their response: all, or evenly spaced ones that stand for all."""

    coded: Coded
    weights: NDArray[np.float32]
    offset: NDArray[np.float32]  # 0 under the identity link, where it changes no term

    def sums(self, coding: Coding, term: Variables, by_row: NDArray[Any]) -> Floats:
        """The total at each code, or at each pair of codes."""
        shape = coding.shape(term)
        cells = np.ravel_multi_index([self.coded[variable] for variable in term], shape)
        return np.bincount(cells, by_row, math.prod(shape)).reshape(shape).astype(np.float64)


@dataclass(frozen=True, eq=False)
class FittedSum(Schema):
    """With terms of at most two variables, the tables are the model. Otherwise the leaves are."""

    marginals: Marginals
    draws: Draws
    n_trees: int
    is_tabled: bool
    pairs: list[Variables]  # those of a tabled model
    pair_means: Floats  # (pairs, outputs): of their pure tables, over the training rows
    shift: float  # of the baseline, which makes the training total match
    monotone: dict[int, int]
    dispersion: float
    total_weight: float
    deviance: float  # the mean, in training
    sample: Sample
    history: ChainHistory[SumTraces]

    @property
    def coding(self) -> Coding:
        return self.marginals.coding

    @property
    def terms(self) -> list[Variables]:
        return [(variable,) for variable in range(len(self.coding.features))] + self.pairs

    @cached_property
    def mean(self) -> Decomposition:
        return Decomposition(self.marginals, self.draws.mean)

    @cached_property
    def by_draw(self) -> Decomposition:
        return Decomposition(self.marginals, self.draws)

    @cached_property
    def baseline(self) -> Floats:
        """(outputs,)"""
        return self.mean.grand_mean()[0] + self.pair_means.sum(axis=0) + self.shift

    @cached_property
    def constant(self) -> Floats:
        """What prediction adds to the tables, and to the leaves where they are evaluated."""
        return (
            self.baseline
            if self.is_tabled
            else self.mean.grand_mean(of_leaves=False)[0] + self.shift
        )

    def calibrated(self, shift: float, deviance: float, family: Family) -> Self:
        """With these three, which need its predictions. The tables do not depend on them."""
        model = replace(self, shift=shift, deviance=deviance, family=family)
        vars(model).update(mean=self.mean, tables=self.tables)
        return model

    def prepared(self) -> Self:
        """With what prediction reads made now, and not by each thread."""
        _ = self.constant, self.tables
        return self

    @cached_property
    def tables(self) -> dict[Variables, Floats]:
        """What prediction looks up: (outputs, each variable's codes and the one for the unseen).

        They are a tabled model's terms, and otherwise the effects that stand beside the leaves.
        """
        if self.is_tabled:
            terms = self.terms
        else:
            alone = {(variable,) for grouping in self.draws.groupings for variable in grouping}
            terms = sorted({*alone, *self.draws.groupings, *((at,) for at in self.monotone)})
        pair_means, tables = dict(zip(self.pairs, self.pair_means, strict=True)), {}
        for term in terms:
            table = self.mean.table(term, of_leaves=self.is_tabled)[0]
            if term in pair_means:
                table -= pair_means[term][:, None, None]
            tables[term] = with_unseen(table, term)
        if self.monotone:
            size = sum(
                abs(part).max(initial=0)
                for part in (self.draws.intercepts, self.draws.leaves.levels, *tables.values())
            )
            for variable, sign in self.monotone.items():
                n_bins = self.coding.features[variable].n_codes
                tables[variable,][:, :n_bins] += (
                    sign * RAMP * size * (np.arange(n_bins) - n_bins / 2)
                )
        return tables

    def table(self, term: Variables) -> Floats:
        """(outputs, its variables' codes): a term, or else the partial dependence."""
        if self.is_tabled:
            return self.tables[term][:, *map(slice, self.coding.shape(term))]
        return self.mean.table(term)[0]

    def term_weights(self, term: Variables) -> Floats:
        """The training weight at each code, or at each pair of codes."""
        if len(term) == 1:
            return self.marginals.shares[term[0]] * self.total_weight
        return self.sample.sums(self.coding, term, self.sample.weights)
