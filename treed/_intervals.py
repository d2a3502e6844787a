"""Intervals: quantiles of each row's posterior, a mixture with a component for each region.

A component is described on a working scale on which it is roughly normal, and the quantile is
found there by a safeguarded secant search on the probit of the mixture's distribution function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import special

from swar._common.parallel import Control
from treed._design import Values
from treed._forest import Forest
from treed._mixture import Mixture
from treed._posterior import Floats, Indices

INTERVAL_DRAWS = 128
INTERVAL_BLOCK_ROWS = 512
PROBIT_TOLERANCE = 1e-7
SECANT_STEPS = 8  # after these, every other step halves the bracket
MAX_STEPS = 200
LEAST_VARIANCE = 1e-300
LEAST_EXCESS = 1e-7  # of a count's variance over its mean: Poisson, as a negative binomial's limit
LEAST_SERIES_DF = 8
LARGEST_LOG = 300.0

INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": special.expit,
    "softmax": partial(special.softmax, axis=-1),
}


@dataclass(frozen=True)
class Components:
    """One distribution for each (region, row) pair."""

    center: Floats  # a rough mean and variance on the working scale
    variance: Floats
    cdf: Callable[..., Floats]  # of a point on the working scale, and the parameters
    parameters: tuple[Floats, ...]
    to_response: Callable[[Floats], Floats]


def intervals(
    mixture: Mixture, values: Values, level: float, kind: str, n_jobs: int | None
) -> Floats:
    """(rows, 2): the central interval for the "mean" or for an "observation"."""
    work = partial(_block_intervals, level=level, kind=kind)
    return mixture.map_blocks(work, values, n_jobs, INTERVAL_BLOCK_ROWS)


def _block_intervals(
    mixture: Mixture, values: Values, control: Control, *, level: float, kind: str
) -> Floats:
    forest = mixture.forest
    members = mixture.members(forest.design.codes(values))
    leaves = mixture.leaves[members.regions]
    if forest.family == "dirichlet":
        components = _class_share(forest, leaves)
    else:
        variance = np.empty(len(leaves))
        predictor = mixture.predictors(members, forest.design.regressors(values), variance)[:, 0]
        predictor += values.offset[members.rows]
        variance = np.maximum(variance, LEAST_VARIANCE)
        components = _glm_components(forest, leaves, predictor, variance, kind)
    search = _QuantileSearch(components, members.rows, mixture.shares[members.regions], len(values))
    with np.errstate(all="ignore"):
        bounds = [search.quantiles((1 + side * level) / 2, control) for side in (-1, 1)]
        return components.to_response(np.sort(np.column_stack(bounds)))


def _glm_components(
    forest: Forest, leaves: Indices, predictor: Floats, variance: Floats, kind: str
) -> Components:
    dispersion = forest.leaves.dispersion[leaves]
    if forest.family == "gaussian":
        df = forest.hyperparameters.sigma_df + forest.leaves.weight[leaves]
        return _student(predictor, variance + (dispersion if kind == "observation" else 0), df)
    if kind == "mean":
        parameters = (predictor, np.sqrt(variance))
        return Components(predictor, variance, _normal_cdf, parameters, INVERSE_LINKS[forest.link])
    # The uncertain mean is taken as Gamma with squared coefficient of variation `variance`.
    log_mean = np.clip(predictor, -LARGEST_LOG, LARGEST_LOG)
    mean = np.exp(log_mean)
    if forest.family == "poisson":
        return _count(mean, excess=dispersion - 1 + mean * variance)
    squared_cv = dispersion + variance + dispersion * variance
    if forest.family == "negative_binomial":
        return _count(mean, excess=mean * squared_cv)
    return Components(log_mean, squared_cv, _gamma_cdf, (log_mean, 1 / squared_cv), np.exp)


def _student(center: Floats, squared_scale: Floats, df: Floats) -> Components:
    parameters = (center, np.sqrt(squared_scale), df)
    return Components(center, squared_scale, _student_cdf, parameters, np.positive)


def _count(mean: Floats, excess: Floats) -> Components:
    """Negative binomial with variance mean · (1 + excess), on the scale log(count + 1)."""
    excess = np.maximum(excess, LEAST_EXCESS)
    variance = (mean + 1 + mean * excess) / (mean + 1) / (mean + 1)
    parameters = (mean / excess, 1 / (1 + excess))
    return Components(np.log1p(mean), np.log1p(variance), _count_cdf, parameters, _least_count)


def _class_share(forest: Forest, leaves: Indices) -> Components:
    """The second class's Beta posterior, on the logit scale."""
    first, second = dirichlet_counts(forest, leaves).T
    center, variance = np.log(second / first), 1 / first + 1 / second
    return Components(center, variance, _beta_cdf, (second, first), special.expit)


def dirichlet_counts(forest: Forest, leaves: Indices) -> Floats:
    """(leaves, classes): the posterior's parameters, each class's weight plus 1."""
    return forest.leaves.response_mean[leaves] * forest.leaves.weight[leaves, None] + 1


def _normal_cdf(point: Floats, center: Floats, scale: Floats) -> Floats:
    return special.ndtr((point - center) / scale)


def _student_cdf(point: Floats, center: Floats, scale: Floats, df: Floats) -> Floats:
    """By Hill's (1970) normalising series, many times quicker than SciPy, unless df is small."""
    t, a = np.clip((point - center) / scale, -1e100, 1e100), np.maximum(df, 1) - 0.5
    y, b = a * np.log1p(t * t / df), 48 * a * a
    series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    cdf = special.ndtr(np.copysign(((series + y + 3) / b + 1) * np.sqrt(y), t))
    return special.stdtr(df, t, out=cdf, where=df < LEAST_SERIES_DF)


def _gamma_cdf(point: Floats, log_mean: Floats, shape: Floats) -> Floats:
    return special.gammainc(shape, shape * np.exp(point - log_mean))


def _beta_cdf(point: Floats, successes: Floats, failures: Floats) -> Floats:
    return special.betainc(successes, failures, special.expit(point))


def _count_cdf(point: Floats, size: Floats, probability: Floats) -> Floats:
    """Continued smoothly between the counts, and down to 0 below the count 0."""
    count_plus_one = np.exp(np.clip(point, 0, LARGEST_LOG))
    return special.betainc(size, count_plus_one, probability) * np.exp(np.minimum(point, 0))


def _least_count(point: Floats) -> Floats:
    return np.ceil(np.expm1(np.maximum(point, 0)))


@dataclass(frozen=True)
class _QuantileSearch:
    components: Components
    rows: Indices
    shares: Floats
    n_rows: int

    def quantiles(self, probability: float, control: Control) -> Floats:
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
