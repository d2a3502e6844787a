"""Telling a wild value from the honest end of a heavy tail."""

import math

import numpy as np

from treed._arrays import Floats

GAP = 5.0  # a wild distance is at least this many times the largest usual one
TAIL_ROWS = 30
TAIL_STEPS = 8.0  # a Pareto tail has a longer last step in about one table of a thousand
LEAST_USUAL_ROWS = 20
FEW_ROWS, FEW_SHARE = 3, 0.05
CODE_VALUES, CODE_SHARE, LEAST_USUAL_VALUES = 3, 1 / 3, 10  # codes such as 999 may be common
SCREENED_ROWS = 1024


def usual_reach(distances: Floats, counts: Floats) -> float:
    """The largest distance that is not wild, or infinity if none is. Distances of 0 say nothing.

    The wild ones are few, and lie beyond a gap that the tail before it cannot explain.
    """
    sample = distances[:: 1 + len(distances) // SCREENED_ROWS]
    sample = np.sort(np.append(sample[sample > 0], distances.max(initial=0)))
    upper = sample[len(sample) // 2 :]
    if len(upper) > LEAST_USUAL_ROWS and not (upper[1:] > GAP * upper[:-1]).any():
        return math.inf  # a gap among all rows would be one among these
    is_away = distances > 0
    distinct, inverse = np.unique(distances[is_away], return_inverse=True)
    mass = np.bincount(inverse, counts[is_away])
    within = np.cumsum(mass)
    # The least distance is added, as that is how coarse whole numbers are.
    for edge in np.flatnonzero(distinct[1:] > GAP * (distinct[:-1] + distinct[:1])):
        beyond = within[-1] - within[edge]
        is_few = beyond <= max(FEW_ROWS, FEW_SHARE * within[-1])
        is_code = (
            len(distinct) - 1 - edge <= CODE_VALUES
            and edge + 1 >= LEAST_USUAL_VALUES
            and beyond <= CODE_SHARE * within[-1]
        )
        if (is_few or is_code) and within[edge] >= LEAST_USUAL_ROWS:
            tail = slice(np.searchsorted(within, within[edge] - TAIL_ROWS), edge + 1)
            # Hill's estimate of the expected log of the last step.
            step = np.average(np.log(distinct[tail] / distinct[tail][0]), weights=mass[tail])
            if math.log(distinct[edge + 1]) - math.log(distinct[edge]) > TAIL_STEPS * step:
                return float(distinct[edge])
    return math.inf
