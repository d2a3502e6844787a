"""From checked rows to a fitted sum."""

from dataclasses import replace
from typing import Any

import numpy as np

from treed._arrays import Floats, evenly_spaced
from treed._data.collinearity import collinear_groups
from treed._data.features import NumericFeature
from treed._estimator.base import Training
from treed._families.family import TAIL_ROWS
from treed._sum.fitted.model import FittedSum, Sample
from treed._sum.fitted.prediction import predictors
from treed._sum.options import SumSettings, with_constraints
from treed._sum.sampler import SumPosterior, sample_sum
from treed._sum.sampler.problem import SumProblem
from treed._sum.sampler.target import ROW_GROUP, SumRows
from treed._sum.tables import Decomposition, Marginals, add_table
from treed._sum.variables import Coded, Coding, with_sum_roles

SAMPLE_BYTES = 3e6  # of a model file
COLUMN_BYTES = 7000  # of its bins there; a wide table makes room for them
LEAST_SAMPLE_ROWS, LEAST_SAMPLE_BYTES = 1000, 1e6  # whichever is less


def fit_sum(settings: SumSettings, options: dict[str, Any], training: Training) -> FittedSum:
    values, response = training.values, training.response
    design = with_sum_roles(training.schema.design, is_linear=settings.is_linear)
    numbers = [at for at, own in design.features.items() if isinstance(own, NumericFeature)]
    collinear = collinear_groups(replace(design, regress_on=numbers), values, response.weights)
    design = replace(design, collinear=collinear)
    coding = Coding(design)
    settings = with_constraints(settings, options, training, coding)
    coded = coding.encode(values, ROW_GROUP)
    marginals = Marginals.of(design, values, coded, response.weights)
    problem = SumProblem(
        response, values.offset, marginals, SumRows.of(marginals, coded, len(values)), settings
    )
    posterior = sample_sum(problem, training.seed, training.n_jobs, training.client)
    del problem

    is_tabled = settings.max_interaction in (1, 2)
    fitted = FittedSum(
        **replace(training.schema, design=design).schema_fields,
        marginals=marginals,
        draws=posterior.draws,
        n_trees=posterior.n_trees,
        is_tabled=is_tabled,
        pairs=posterior.pairs,
        pair_means=_pair_means(marginals, posterior, coded, response.weights),
        shift=0.0,
        monotone=settings.monotone,
        dispersion=posterior.dispersion,
        total_weight=float(response.weights.sum()),
        deviance=0.0,
        sample=_sample(coded, training),
        history=posterior.history,
    )
    del coded
    fits, shift = predictors(fitted, values, training.n_jobs), 0.0
    if fitted.link.takes_exposure and response.values.any():
        shift = response.family.intercept(response.values, response.weights, fits[:, 0])
    family = fitted.family
    if settings.dispersion is None and family.has_tail:
        rows = evenly_spaced(len(fits), TAIL_ROWS)
        y, weights = response.values[rows], response.weights[rows]
        family = family.with_tail(y, weights, np.exp(fits[rows, 0] + shift), fitted.dispersion)
    fitted = fitted.calibrated(shift, response.deviance(fits + shift, fitted.dispersion), family)
    if not np.isfinite(
        [fitted.deviance, fitted.dispersion, *fitted.history.traces.log_likelihood.flat]
    ).all():
        raise ValueError(
            f"the fit of {response.name!r} overflowed; bring the response, sample_weight and the "
            "offset nearer to 1"
        )
    return fitted


def _pair_means(
    marginals: Marginals, posterior: SumPosterior, coded: Coded, weights: Floats
) -> Floats:
    decomposition = Decomposition(marginals, posterior.draws.mean)
    means = np.zeros((len(posterior.pairs), posterior.draws.intercepts.shape[1]))
    for pair, means_out in zip(posterior.pairs, means, strict=True):
        for output, table in enumerate(decomposition.table(pair)[0]):
            by_row = np.zeros(len(weights))
            add_table(np.ascontiguousarray(table), pair, coded, by_row)
            means_out[output] = np.average(by_row, weights=weights)
    return means


def _sample(coded: Coded, training: Training) -> Sample:
    weights, offset = training.response.weights, training.values.offset
    room = SAMPLE_BYTES - COLUMN_BYTES * max(len(coded.codes) - 100, 0)
    row_bytes = len(coded.codes) + 4 * len(coded.levels) + 8
    room = max(room, min(LEAST_SAMPLE_ROWS * row_bytes, LEAST_SAMPLE_BYTES))
    rows = evenly_spaced(len(weights), int(room / row_bytes))
    return Sample(
        coded.take(rows),
        (weights[rows] * (weights.sum() / weights[rows].sum())).astype(np.float32),
        (offset[rows] * training.schema.link.is_exponent).astype(np.float32),
    )
