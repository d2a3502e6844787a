"""Array types, and the limits that input must keep to."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

MISSING_CODE = 255
MAX_CODES = 255
UNSEEN_CODE = MISSING_CODE - 1  # of a level that training did not have
MAX_LEVELS = UNSEEN_CODE

LEAST_PROBABILITY = 1e-15  # rounding must not make an outcome impossible
MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 10_000
MAX_CLASSES = 100
MAX_COEFFICIENTS = 1024  # of one leaf: terms × classes
LARGEST_NUMBER = 1e100  # sums of squares must stay finite
MAX_COUNT = 1e15
MAX_TOTAL_WEIGHT = 1e15  # beyond this, rounding swamps the differences between trees
LARGEST_LOG_OFFSET = 100


def evenly_spaced(length: int, most: int) -> NDArray[np.int64]:
    """At most `most` positions, spread over a sequence."""
    count = min(length, most)
    return (2 * np.arange(count, dtype=np.int64) + 1) * length // (2 * count)


def require_all(holds: NDArray[np.bool_], values: Floats, requirement: str) -> None:
    """Name the first value that breaks a requirement."""
    if not holds.all():
        row = int(np.argmin(holds))
        value = "a missing value (NaN)" if np.isnan(values[row]) else f"{values[row]:.15g}"
        raise ValueError(f"{requirement}, but holds {value} at row {row} (counting from 0)")


def weighted_moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and standard deviation (ddof 0), safe for tiny, huge and constant values."""
    low, span = values.min(), np.ptp(values)
    if span == 0:
        return float(low), 0.0
    unit = (values - low) / span
    mean = np.average(unit, weights=weights)
    variance = np.average((unit - mean) ** 2, weights=weights)
    return float(low + span * mean), float(span * math.sqrt(variance))
