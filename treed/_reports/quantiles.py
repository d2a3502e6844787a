"""Quantiles of each row's posterior, which is a mixture.

A component is described on a working scale on which it is roughly normal, and the quantile is
found there by a safeguarded secant search on the probit of the mixture's distribution function.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from swar._common.tasks import Control
from treed._arrays import Floats, Indices
from treed._families.components import Components

PROBIT_TOLERANCE = 1e-7
SECANT_STEPS = 8  # after these, every other step halves the bracket
MAX_STEPS = 200


@dataclass(frozen=True)
class QuantileSearch:
    """`rows` and `shares` give each component's row, and its weight in that row's mixture."""

    components: Components
    rows: Indices
    shares: Floats
    n_rows: int

    def interval(self, level: float, control: Control) -> Floats:
        """(rows, 2): the central interval, in the response's units."""
        with np.errstate(all="ignore"):
            bounds = [self._quantiles((1 + side * level) / 2, control) for side in (-1, 1)]
            return self.components.to_response(np.sort(np.column_stack(bounds)))

    def _quantiles(self, probability: float, control: Control) -> Floats:
        target = _probit(np.array(probability))
        center = self._average(self.components.center)
        deviation = self.components.center - center[self.rows]
        stride = np.sqrt(self._average(self.components.variance + deviation**2))
        point = center + target * stride
        low, high = np.full(self.n_rows, -np.inf), np.full(self.n_rows, np.inf)
        active = np.ones(self.n_rows, dtype=bool)
        last_point, last_error = center, np.full(self.n_rows, -target)
        for step in range(MAX_STEPS):
            error = _probit(self._cdf(point, active)) - target
            low, high = np.where(error < 0, point, low), np.where(error < 0, high, point)
            active &= (np.abs(error) > PROBIT_TOLERANCE) & (np.nextafter(low, high) < high)
            if not active.any() or control.stop[0]:
                break
            stride = 2 * stride
            secant = point - error * (point - last_point) / (error - last_error)
            trusted = (low < secant) & (secant < high) & (np.abs(secant - point) < stride)
            trusted &= step < SECANT_STEPS or step % 2 == 0
            safe = np.where(
                np.isfinite(high - low), (low + high) / 2, point - np.sign(error) * stride
            )
            last_point, last_error = point, error
            point = np.where(active, np.where(trusted, secant, safe), point)
        return point

    def _average(self, by_pair: Floats) -> Floats:
        return np.bincount(self.rows, self.shares * by_pair, self.n_rows).astype(np.float64)

    def _cdf(self, point: Floats, active: NDArray[np.bool_]) -> Floats:
        """The mixture's distribution function at the active rows."""
        pairs = active[self.rows]
        by_pair = np.zeros(len(pairs))
        parameters = (parameter[pairs] for parameter in self.components.parameters)
        by_pair[pairs] = self.components.cdf(point[self.rows[pairs]], *parameters)
        return self._average(by_pair)


def _probit(probability: Floats) -> Floats:
    return special.ndtri(np.clip(probability, 1e-16, 1 - 1e-16))
