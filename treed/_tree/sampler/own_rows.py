"""Which of a leaf's coefficients its own rows support, and which are mostly the prior's."""

import numpy as np

from treed._tree.posterior import Leaves
from treed._tree.sampler.problem import Target

SUPPORTING_T = 2


def mark_supported(leaves: Leaves, target: Target) -> None:
    """Divide each coefficient's prior out of its posterior, and see if what is left agrees.

    The covariances must not yet have the error of the prior's mean.
    """
    family = target.problem.family
    estimates, means = leaves.coefficients, target.prior.mean
    if family.has_output_per_class:  # as the covariances are, against class 0
        estimates, means = estimates - estimates[:, :1], means - means[:1]
    variances = np.diagonal(leaves.covariance, axis1=2, axis2=3)
    units = leaves.dispersion[:, None, None] if family.has_sigma else 1
    from_prior = variances / (units * target.scales() ** 2)  # its share of the precision
    # With precision (1 − share) / variance, the rows' own estimate is this over (1 − share).
    own = (estimates - from_prior * means) * np.sign(estimates)
    errors = np.sqrt(np.abs(variances) * np.maximum(1 - from_prior, 1e-9))
    leaves.is_supported[...] = own > SUPPORTING_T * errors
