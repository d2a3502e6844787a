"""Covariances in a quarter of the room: Cholesky factors of 16-bit numbers, scaled by row."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats

RIDGE = 1e-12
LARGEST_STEPS = 2**15 - 1


def to_factors(covariance: Floats) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Each factor's lower triangle, and for each row the power of two that it is in steps of."""
    size = covariance.shape[-1]
    variances = np.diagonal(covariance, axis1=-2, axis2=-1)
    ridged = covariance.copy()
    ridged[..., range(size), range(size)] += np.where(variances > 0, RIDGE * variances, 1)
    rows, columns = np.tril_indices(size)
    factors = np.linalg.cholesky(ridged)[..., rows, columns]
    largest = np.maximum.reduceat(np.abs(factors), np.flatnonzero(columns == 0), axis=-1)
    # The margin gives a factor that is already rounded the same power again.
    powers = np.frexp(largest * (1 + 1e-5))[1] - 15
    factors *= np.ldexp(1.0 * (variances > 0), -powers)[..., rows]
    steps = np.rint(factors).clip(-LARGEST_STEPS, LARGEST_STEPS)
    return steps.astype(np.int16), powers.astype(np.int16)


def from_factors(steps: NDArray[np.int16], powers: NDArray[np.int16]) -> Floats:
    """The products are exact, and so the same on any machine."""
    factors = np.zeros((*powers.shape, powers.shape[-1]))
    factors[..., *np.tril_indices(powers.shape[-1])] = steps
    factors *= np.ldexp(1.0, powers)[..., None]
    return factors @ factors.swapaxes(-1, -2)


def covariance_arrays(covariance: Floats) -> dict[str, NDArray[Any]]:
    """Nothing is lost: only a covariance that its factor gives back exactly is stored as one."""
    triangles = covariance[:, :, *np.triu_indices(covariance.shape[-1])]
    with suppress(np.linalg.LinAlgError):
        steps, powers = to_factors(covariance)
        is_factored = (from_factors(steps, powers) == covariance).all(axis=(1, 2, 3))
        if is_factored.any():
            return {
                "leaf_covariance": triangles[~is_factored],
                "leaf_is_factored": is_factored,
                "leaf_factors": steps[is_factored],
                "leaf_factor_powers": powers[is_factored],
            }
    return {"leaf_covariance": triangles}
