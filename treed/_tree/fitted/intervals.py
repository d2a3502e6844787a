"""Intervals from sampled trees: a row's posterior has a component for each region."""

from functools import partial

import numpy as np

from swar._common.parallel import Control
from treed._arrays import Floats, Indices
from treed._data.design import Values
from treed._families.components import LEAST_VARIANCE, beta_components
from treed._families.family import Predictors
from treed._reports.quantiles import QuantileSearch
from treed._tree.fitted.mixture import Mixture
from treed._tree.fitted.sampled import SampledTrees

INTERVAL_DRAWS = 128
INTERVAL_BLOCK_ROWS = 512


def intervals(
    mixture: Mixture, values: Values, level: float, kind: str, n_jobs: int | None
) -> Floats:
    """(rows, 2): the central interval for the "mean" or for an "observation"."""
    work = partial(_block_intervals, level=level, kind=kind)
    return values.map_blocks(work, mixture, n_jobs, INTERVAL_BLOCK_ROWS)


def _block_intervals(
    mixture: Mixture, values: Values, control: Control, *, level: float, kind: str
) -> Floats:
    sampled = mixture.sampled
    members = mixture.members(sampled.design.codes(values))
    leaves = mixture.leaves[members.regions]
    if sampled.family.has_normal_prior:
        variance = np.empty(len(leaves))
        center = mixture.predictors(members, sampled.design.regressors(values), variance)[:, 0]
        predictors = Predictors(
            center=center + values.offset[members.rows],
            variance=np.maximum(variance, LEAST_VARIANCE),
            dispersion=sampled.leaves.dispersion[leaves],
            df=sampled.hyperparameters.sigma_df + sampled.leaves.weight[leaves],
            trials=None if values.trials is None else values.trials[members.rows],
        )
        components = sampled.family.components(predictors, kind)
    else:
        failures, successes = dirichlet_counts(sampled, leaves).T
        components = beta_components(successes, failures)
    search = QuantileSearch(components, members.rows, mixture.shares[members.regions], len(values))
    return search.interval(level, control)


def dirichlet_counts(sampled: SampledTrees, leaves: Indices) -> Floats:
    """(leaves, classes): the posterior's parameters, each class's weight plus 1."""
    return sampled.leaves.response_mean[leaves] * sampled.leaves.weight[leaves, None] + 1
