"""Choosing the bands: cuts are added one at a time, by their gain for each cell that they cost.

A cut's gain is how much closer it lets step functions come to its term's table, in squares weighted
by the training rows' information.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats
from treed._data.features import ColumnFeature, NumericFeature
from treed._sum.fitted.model import FittedSum
from treed._sum.variables import Variables

LEAST_GAIN = 1e-9  # of a cut, over the first one's
DIGIT_PENALTY = 0.02  # of a cut's gain, for each of its significant digits


@dataclass
class Axis:
    """A variable's codes in the order in which they may be cut, and the cuts made."""

    order: NDArray[np.intp]
    appeal: Floats  # of a cut before each place but the first: rounder numbers have more
    starts: list[int]  # of the bands

    def bands(self) -> list[NDArray[np.intp]]:
        return np.split(self.order, self.starts[1:])

    def band_by_code(self) -> NDArray[np.intp]:
        return np.searchsorted(self.starts, np.argsort(self.order), side="right") - 1


class BandedTerm:
    """It is part of the table once it has been cut."""

    gain: float  # of the best next cuts, for each cell that they add
    cuts: dict[int, int]

    def __init__(self, fitted: FittedSum, term: Variables, weights: Floats) -> None:
        self.term, self.is_used = term, False
        table = fitted.table(term)[0]
        table = table / fitted.draws.unit - np.average(table / fitted.draws.unit, weights=weights)
        self.axes = [
            _axis(
                fitted.coding.features[variable],
                np.moveaxis(table, at, 0),
                np.moveaxis(weights, at, 0),
            )
            for at, variable in enumerate(term)
        ]
        ordered = np.ix_(*(axis.order for axis in self.axes))
        self._sums = np.array([weights[ordered], (weights * table)[ordered]]).reshape(
            2, len(table), -1
        )
        self._find_cuts()

    def n_cells(self, cuts: dict[int, int] | None = None) -> int:
        """Now, or after more cuts. Those are given as a place for each axis."""
        counts = [len({*axis.starts, (cuts or {}).get(at, 0)}) for at, axis in enumerate(self.axes)]
        return math.prod(counts) if self.is_used or cuts else 0

    def cut(self, cuts: dict[int, int]) -> None:
        for at, place in cuts.items():
            self.axes[at].starts = sorted({*self.axes[at].starts, place})
        self.is_used = True
        self._find_cuts()

    def _find_cuts(self) -> None:
        self.gain, self.cuts = 0.0, {}
        if len(self.term) == 2 and not self.is_used:
            self._find_first_cuts()
            return
        for at, axis in enumerate(self.axes):
            across = self.axes[1 - at].starts if len(self.term) == 2 else [0]
            sums = np.add.reduceat(np.moveaxis(self._sums, 1 + at, 1), across, axis=2)
            running = np.concatenate([np.zeros_like(sums[:, :1]), np.cumsum(sums, axis=1)], axis=1)
            places = np.arange(1, len(axis.order))
            edges = np.array([*axis.starts, len(axis.order)])
            band = np.searchsorted(edges, places, side="right")
            low, middle, high = (
                running[:, ends] for ends in (edges[band - 1], places, edges[band])
            )
            by_band = _fit(middle - low) + _fit(high - middle) - _fit(high - low)
            gains = by_band.sum(axis=1) * axis.appeal
            gains[np.array(axis.starts[1:], dtype=np.intp) - 1] = 0
            if len(across) == 1 and not self.is_used and len(axis.starts) > 1:
                # Missing values have their band from the start, and may be the whole of the effect.
                gains += _fit(np.add.reduceat(sums, axis.starts, axis=1)).sum()
            self._consider(gains, [at])

    def _find_first_cuts(self) -> None:
        """A pair's table has no mean along either axis, so only a cut of both gains anything."""
        running = self._sums.cumsum(axis=1).cumsum(axis=2)
        corner, rows, columns = running[:, :-1, :-1], running[:, :-1, -1:], running[:, -1:, :-1]
        rest = running[:, -1:, -1:] - rows - columns + corner
        gains = sum(map(_fit, (corner, rows - corner, columns - corner, rest)))
        gains = gains * np.outer(*(axis.appeal for axis in self.axes))
        self._consider(gains, [0, 1])

    def _consider(self, gains: Floats, axes: list[int]) -> None:
        if gains.size:
            places = np.unravel_index(gains.argmax(), gains.shape)
            cuts = {at: int(place) + 1 for at, place in zip(axes, places, strict=True)}
            gain = float(gains.max()) / max(self.n_cells(cuts) - self.n_cells(), 1)
            if gain > self.gain:
                self.gain, self.cuts = gain, cuts


def _fit(sums: Floats) -> Floats:
    """By how much a band's own mean lowers the squares."""
    weight, total = sums
    return total**2 / (np.abs(weight) + 1e-12)


def _axis(feature: ColumnFeature, table: Floats, weights: Floats) -> Axis:
    """Bins rise, and missing values end them as a band apart. Levels go by their effect."""
    if isinstance(feature, NumericFeature):
        digits = [
            len(f"{abs(cut):.15e}".partition("e")[0].replace(".", "").rstrip("0"))
            for cut in feature.cuts
        ]
        appeal = 1 - DIGIT_PENALTY * np.array(digits + [0] * feature.has_missing) * (
            not feature.is_time
        )
        return Axis(np.arange(len(table)), appeal, [0] + [feature.n_codes] * feature.has_missing)
    if table.ndim == 2:  # by the pair's strongest pattern
        pattern = np.linalg.svd(table * np.sqrt(weights), full_matrices=False)[2][0]
        pattern = pattern * np.sign(pattern[np.abs(pattern).argmax()])
        table = (table * np.sqrt(weights)) @ pattern / np.sqrt(weights.sum(axis=1) + 1e-300)
    return Axis(np.argsort(table, kind="stable"), np.ones(len(table) - 1), [0])


def choose_bands(fitted: FittedSum, information: Floats, max_cells: int) -> list[BandedTerm]:
    """`information` has a share for each of the model's sample rows. One cell is the base."""
    terms = {}
    for term in fitted.terms:
        terms[term] = BandedTerm(fitted, term, fitted.sample.sums(fitted.coding, term, information))
    room, open_terms = max_cells - 1, list(terms.values())
    least = LEAST_GAIN * max((term.gain for term in open_terms), default=0)
    while (best := max(open_terms, key=lambda term: term.gain, default=None)) and best.gain > least:
        # A monotone variable's own bands have every cut of its pairs, so that they can offset them.
        changes = [(best, best.cuts)] + [
            (terms[best.term[at],], {0: place})
            for at, place in best.cuts.items()
            if len(best.term) == 2 and best.term[at] in fitted.monotone
        ]
        cost = sum(term.n_cells(cuts) - term.n_cells() for term, cuts in changes)
        if cost > room:
            open_terms.remove(best)
            continue
        room -= cost
        for changed, cuts in changes:
            changed.cut(cuts)
    return [term for term in terms.values() if term.is_used]
