"""From a design to sampled trees: the sampler's input, and its output in the user's units."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treed._arrays import evenly_spaced, weighted_moments
from treed._data.design import Design, LazyRegressors, Values
from treed._data.features import CategoricalFeature
from treed._data.response import Response
from treed._estimator.base import Training
from treed._families.classes import ClassShares
from treed._families.family import TAIL_ROWS, Family
from treed._reports.history import ChainHistory
from treed._tree.fitted.budget import within_budget
from treed._tree.fitted.mixture import Mixture
from treed._tree.fitted.sampled import Hyperparameters, Probes, SampledTrees
from treed._tree.posterior import MOVES, Leaves, Posterior, Settings, TrainingData
from treed._tree.sampler import sample_posterior

N_PROBES, PROBE_CODES = 1000, 10**6


def training_data(
    family: Family, design: Design, values: Values, response: Response
) -> TrainingData:
    """The rows as the sampler takes them, with the response as it was given."""
    features = design.split_features
    return TrainingData(
        family=family,
        codes=design.codes(values),
        n_codes=np.array([feature.n_codes for feature in features], dtype=np.int32),
        is_categorical=np.array([isinstance(f, CategoricalFeature) for f in features], dtype=bool),
        regressors=LazyRegressors(design, values),
        response=response.values,
        weights=response.weights,
        offset=values.offset,
        n_classes=0 if response.classes is None else len(response.classes),
    )


def fit_trees(settings: Settings, is_constant: bool, training: Training) -> SampledTrees:
    schema, values, response = training.schema, training.values, training.response
    run: dict[str, Any] = {name: getattr(training, name) for name in ("seed", "n_jobs", "client")}
    if is_constant and schema.family.has_classes and schema.design.offset is None:
        schema = replace(schema, family=ClassShares())
    family = schema.family if schema.family.has_classes else response.family  # with its rows
    data = training_data(family, schema.design, values, response)
    if data.family.has_sigma and schema.design.standardize:
        posterior = _sample_standardized(data, settings, run)
    else:
        posterior = sample_posterior(data, settings, **run)
    prior = posterior.prior
    probes = evenly_spaced(len(data.response), min(N_PROBES, PROBE_CODES // (1 + len(data.codes))))
    sampled = SampledTrees(
        **schema.schema_fields,
        trees=posterior.trees,
        leaves=posterior.leaves,
        draws=posterior.draws,
        frontier=posterior.frontier,
        hyperparameters=Hyperparameters(
            *map(float, (prior.scale, prior.sigma_df, prior.sigma_scale, prior.dispersion))
        ),
        history=ChainHistory(
            traces=posterior.traces,
            moves=list(MOVES),
            proposed=posterior.proposed,
            accepted=posterior.accepted,
            n_steps=int(posterior.n_steps),
            timed_out=bool(posterior.timed_out),
        ),
        probes=Probes(
            data.codes.take(probes, axis=1), data.regressors[probes], data.weights[probes]
        ),
    )
    if not sampled.is_finite():
        raise ValueError(
            f"the fit of {response.name!r} overflowed; bring the response, sample_weight, the "
            "offset and the prior's scales nearer to 1, or use standardize=True"
        )
    if settings.n_draws is None and settings.n_chains is None:
        sampled = within_budget(sampled)
    is_one_glm = settings.max_depth == 0 or settings.max_leaves == 1
    if settings.dispersion_by_leaf or (family.has_amounts and not is_one_glm):
        _match_total(sampled, training)
    if settings.dispersion is None and family.has_tail:
        sampled = _with_tail(sampled, values, response)
    return sampled


def _match_total(sampled: SampledTrees, training: Training) -> None:
    """Shift every leaf alike. Unlike Poisson's, these likelihoods do not keep the total."""
    y, weights = training.response.values, training.response.weights
    means = Mixture(sampled, sampled.draws, extrapolate=False).means(
        training.values, training.n_jobs
    )
    if y.any():
        sampled.leaves.coefficients[:, 0, 0] += np.log(
            (weights * y).sum() / (weights * means).sum()
        )


def _with_tail(sampled: SampledTrees, values: Values, response: Response) -> SampledTrees:
    rows, best = evenly_spaced(len(values), TAIL_ROWS), sampled.best
    tree = Mixture(sampled, [best], extrapolate=False)
    mean, leaves = tree.means(values[rows], 1), tree.leaf_ids(values[rows], 1)
    dispersion = sampled.leaves.dispersion[sampled.leaves_of(best)[leaves]]
    y, weights = response.values[rows], response.weights[rows]
    return replace(sampled, family=sampled.family.with_tail(y, weights, mean, dispersion))


def _sample_standardized(data: TrainingData, settings: Settings, run: dict[str, Any]) -> Posterior:
    """Sample for (y − center) / scale, and report for y."""
    center, scale = weighted_moments(data.response - data.offset, data.weights)
    scale = scale or 1.0
    if settings.sigma_scale is not None:
        settings = replace(settings, sigma_scale=settings.sigma_scale / scale / scale)
    scaled = replace(data, response=(data.response - center) / scale, offset=data.offset / scale)
    posterior = sample_posterior(scaled, settings, **run)

    def with_jacobian(scored: Any) -> Any:
        shift = data.weights.sum() * math.log(scale)
        return replace(scored, log_marginal_likelihood=scored.log_marginal_likelihood - shift)

    return replace(
        posterior,
        trees=with_jacobian(posterior.trees),
        traces=with_jacobian(posterior.traces),
        leaves=_rescaled(posterior.leaves, center, scale),
        prior=replace(posterior.prior, sigma_scale=posterior.prior.sigma_scale * scale**2),
    )


def _rescaled(leaves: Leaves, center: float, scale: float) -> Leaves:
    coefficients = leaves.coefficients * scale
    coefficients[:, :, 0] += center
    return replace(
        leaves,
        coefficients=coefficients,
        covariance=leaves.covariance * scale**2,
        dispersion=leaves.dispersion * scale**2,
        response_mean=leaves.response_mean * scale + center,
    )
