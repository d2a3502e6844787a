"""Fitting a rating table's factors to a model's predictions at its training rows."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import product

import numpy as np
from scipy.optimize import brentq, isotonic_regression

from swar._common.tasks import Control
from treed._arrays import Floats
from treed._families.links import Link
from treed._reports.bands import band_of
from treed._sum.fitted.model import FittedSum
from treed._sum.fitted.prediction import coded_predictors
from treed._sum.rating.banding import BandedTerm, choose_bands
from treed._sum.rating.tariff import Cell, Tariff

BACKFITTING_ROUNDS = 8
RIDGE = 1e-7  # of all the information: a cell with few rows keeps about its term's own mean there
MONOTONE_MARGIN = 1e-10  # more than the rounding of a spreadsheet's numbers


def fit_tariff(fitted: FittedSum, max_cells: int) -> Tariff:
    if not fitted.is_tabled:
        raise ValueError("a rating table needs a model with max_interaction of 1 or 2")
    if fitted.n_outputs > 1:
        raise ValueError(f"a rating table needs two classes, not {fitted.n_outputs}")
    sample, inverse = fitted.sample, fitted.link.inverse
    weights, offset = sample.weights.astype(np.float64), sample.offset.astype(np.float64)
    target = coded_predictors(fitted, sample.coded, Control())[0]
    means = inverse(target + offset)
    information = weights * np.maximum(
        fitted.family.information(means, fitted.dispersion, 1), 1e-300
    )
    information /= information.sum()

    steps = [
        _Steps(fitted, term, information) for term in choose_bands(fitted, information, max_cells)
    ]
    residuals = target - sum((own.by_row() for own in steps), np.zeros(len(target)))
    residuals -= np.average(residuals, weights=information)
    for _ in range(BACKFITTING_ROUNDS):
        for own in steps:
            own.refit(residuals)
    for variable, sign in fitted.monotone.items():
        _make_monotone(steps, variable, sign, fitted.coding.features[variable].n_codes)
    fits = sum((own.by_row() for own in steps), np.zeros(len(target)))
    base = _matching_base(fitted.link, fits + offset, target + offset, weights)

    lost = np.average(
        fitted.family.deviance(means, inverse(base + fits + offset), fitted.dispersion),
        weights=weights,
    )
    cells = [cell for own in sorted(steps, key=_Steps.place) for cell in own.cells(weights)]
    return Tariff.of(
        fitted,
        base,
        cells,
        float(weights.sum()),
        float(lost / fitted.deviance) if fitted.deviance > 0 else 0.0,
    )


class _Steps:
    """One term's effects, with an axis for each variable's bands."""

    def __init__(self, fitted: FittedSum, banded: BandedTerm, information: Floats) -> None:
        self.term, self.axes, self._information = banded.term, banded.axes, information
        self._columns = [fitted.coding.columns[variable] for variable in self.term]
        self._features = [fitted.coding.features[variable] for variable in self.term]
        shape = tuple(len(axis.starts) for axis in self.axes)
        bands = [axis.band_by_code() for axis in self.axes]
        self._rows = np.ravel_multi_index(
            [
                own[fitted.sample.coded[variable]]
                for own, variable in zip(bands, self.term, strict=True)
            ],
            shape,
        ).astype(np.int32)
        self.mass = np.bincount(self._rows, information, math.prod(shape))
        shares = reduce(
            np.multiply.outer, [fitted.marginals.shares[variable] for variable in self.term]
        ).ravel()
        cells = np.ravel_multi_index(np.ix_(*bands), shape).ravel()
        self._start = np.bincount(cells, shares * fitted.table(self.term).ravel()) / np.bincount(
            cells, shares
        )
        self.effects = self._start.reshape(shape)

    def place(self) -> tuple[int, list[int]]:
        return len(self.term), sorted(self._columns)

    def by_row(self) -> Floats:
        return self.effects.take(self._rows)

    def refit(self, residuals: Floats) -> None:
        """By weighted least squares given the other terms. `residuals` are kept up to date."""
        residuals += self.by_row()
        totals = np.bincount(self._rows, self._information * residuals, len(self.mass))
        self.effects = ((totals + RIDGE * self._start) / (self.mass + RIDGE)).reshape(
            self.effects.shape
        )
        residuals -= self.by_row()

    def cells(self, weights: Floats) -> Iterator[Cell]:
        mass = np.bincount(self._rows, weights, self.effects.size)
        bands = [
            [(feature.name, band_of(feature, codes.tolist())) for codes in axis.bands()]
            for feature, axis in zip(self._features, self.axes, strict=True)
        ]
        for conditions, effect, weight in zip(
            product(*bands), self.effects.flat, mass, strict=True
        ):
            yield Cell(conditions, float(effect), float(weight))


def _make_monotone(steps: list[_Steps], variable: int, sign: int, n_bins: int) -> None:
    """Make each step of the variable's own term outweigh the worst that its pairs can take back."""
    own = next((each for each in steps if each.term == (variable,)), None)
    if own is None:
        return
    starts = np.array([start for start in own.axes[0].starts if start < n_bins])
    needed = np.zeros(len(starts) - 1)
    for pair in steps:
        if len(pair.term) == 2 and variable in pair.term:
            at = pair.term.index(variable)
            by_band = np.moveaxis(pair.effects, at, 0)[pair.axes[at].band_by_code()[starts]]
            needed -= np.minimum((sign * np.diff(by_band, axis=0)).min(axis=1), 0)
    effects = own.effects[: len(starts)]
    floor = np.r_[0, np.cumsum(needed + MONOTONE_MARGIN * np.abs(effects).max())]
    effects[:] = sign * (
        floor
        + isotonic_regression(sign * effects - floor, weights=own.mass[: len(starts)] + RIDGE).x
    )


def _matching_base(link: Link, fits: Floats, target: Floats, weights: Floats) -> float:
    """The base with which the table's total is the model's."""
    gaps, total = target - fits, np.average(link.inverse(target), weights=weights)

    def excess(base: float) -> float:
        return float(np.average(link.inverse(fits + base), weights=weights) - total)

    if not excess(gaps.min()) < 0 < excess(gaps.max()):  # the gaps are equal but for rounding
        return float(gaps.mean())
    return brentq(excess, gaps.min(), gaps.max(), xtol=1e-15 * np.ptp(gaps), disp=False)
