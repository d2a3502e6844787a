"""Pearson's estimate of φ, which no single row may decide."""

import numpy as np

from treed._arrays import Floats
from treed._families.family import Family
from treed._wild import usual_reach


def pearson_dispersion(
    family: Family, y: Floats, mean: Floats, weights: Floats, credit: Floats | float, degrees: float
) -> float:
    """Each row counts by its weight times its `credit`, unless its residual is wild."""
    mean = np.maximum(mean, 1e-150)
    errors = y / mean - 1
    excess = np.maximum(errors, 0) * np.sqrt(family.information(mean, 1, 1))
    shares = weights * credit * (excess <= usual_reach(excess, np.maximum(weights, 1)))
    shares *= weights.sum() / shares.sum() / degrees
    return family.pearson(shares * errors * errors, mean)
