"""The families of a regressor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special
from scipy.optimize import brentq

from swar import _core
from swar._common.options import check_float
from swar._common.warning import warn
from treed._arrays import LARGEST_NUMBER, MAX_COUNT, Floats, require_all, weighted_moments
from treed._families.components import (
    LARGEST_LOG,
    TAIL_PROBITS,
    Components,
    compound_components,
    count_components,
    gamma_components,
    recalibrated,
    student_components,
)
from treed._families.family import Family, LeafPrior, LeafRows, Predictors, RowLikelihood
from treed._families.links import IDENTITY, LOG
from treed._families.proportions import Proportions

MOST_AMOUNTS = 1e9  # in a Tweedie total; with more, their chances lose too many digits
SERIES_TERMS = 24
MISFIT = 1.95  # Kolmogorov's statistic, which a true Gamma passes in one table of a thousand
LARGEST_PROBIT = 8.0


class Gaussian(Family):
    name, link, options = "gaussian", IDENTITY, ("sigma_df", "sigma_scale")
    has_sigma, passes = True, 1

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.average(y - offset, weights=weights))

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        return offset

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return 1.0

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        return (y - mean) ** 2

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        unit = weighted_moments(y - start, weights)[1] or 1.0
        return RowLikelihood("squares", weights * ((y - start) / unit), weights, unit=unit)

    def mean_components(self, predictors: Predictors) -> Components:
        return student_components(predictors.center, predictors.variance, predictors.df)

    def observation_components(self, predictors: Predictors) -> Components:
        variance = predictors.variance + predictors.dispersion
        return student_components(predictors.center, variance, predictors.df)

    def leaf_kernel(self, rows: LeafRows, precision: Floats, prior: LeafPrior) -> _core.LeafModel:
        return _core.GaussianLeaf(*rows, precision, prior.sigma_df, prior.sigma_scale)


class LogLinked(Family):
    """A new response's uncertain mean is taken as Gamma, with the predictor's variance as its
    squared coefficient of variation."""

    link, has_dispersion = LOG, True
    options: ClassVar[tuple[str, ...]] = ("dispersion",)

    def check(self, y: Floats, where: str) -> None:
        sound = (y == 0) | (y >= 1 / LARGEST_NUMBER)
        require_all(sound, y, f"{where} must not be as near 0 as {1 / LARGEST_NUMBER:g}")

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.log(((weights * y).sum() or 0.5) / (weights * np.exp(offset)).sum()))

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        exposure = np.exp(offset - offset.max())
        return np.average(y, weights=weights) * exposure / np.average(exposure, weights=weights)


class Counts(LogLinked):
    def check(self, y: Floats, where: str) -> None:
        require_all(y >= 0, y, f"{where} must be a count, never negative")
        require_all(y <= MAX_COUNT, y, f"{where} must be a count up to {MAX_COUNT:g}")
        if len(fractions := y[y % 1 != 0]):
            warn(
                f"{where} holds {fractions[0]:g}, which is not a count. To model a rate, give the "
                "counts as the response and name the denominator's column in exposure"
            )
        super().check(y, where)


class Poisson(Counts):
    """Variance φμ."""

    name = "poisson"

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return mean / dispersion

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        return 2 * special.kl_div(y, mean)

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        return replace(_power_likelihood(y, weights, start, dispersion, 1), form="poisson")

    def pearson(self, shares: Floats, mean: Floats) -> float:
        return max(1.0, float((shares * mean).sum()))

    def observation_components(self, predictors: Predictors) -> Components:
        mean = np.exp(_log_mean(predictors))
        return count_components(mean, predictors.dispersion - 1 + mean * predictors.variance)


class NegativeBinomial(Counts):
    """Variance μ + φμ²."""

    name, has_leaf_dispersion = "negative_binomial", True

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return mean / (1 + dispersion * abs(mean))

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        size = 1 / dispersion
        return 2 * (special.rel_entr(y, mean) - (y + size) * np.log1p((y - mean) / (mean + size)))

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        """A count is y successes beside 1/φ failures, at the odds φμ."""
        successes, failures = weights * y, weights / dispersion
        scale = float((successes + failures).mean())
        return RowLikelihood(
            "logistic", successes / scale, failures / scale, start + np.log(dispersion), scale
        )

    def pearson(self, shares: Floats, mean: Floats) -> float:
        def excess(dispersion: float) -> float:
            return float((shares / (1 / mean + dispersion)).sum() - 1)

        least = 1e-6
        return brentq(excess, least, 2 * shares.sum()) if excess(least) > 0 else least

    def observation_components(self, predictors: Predictors) -> Components:
        mean = np.exp(_log_mean(predictors))
        return count_components(mean, mean * _squared_cv(predictors))


@dataclass(frozen=True)
class Gamma(LogLinked):
    """Variance φμ². Real amounts often have that variance but another shape, which `tail` holds."""

    name, has_leaf_dispersion, has_amounts, has_tail = "gamma", True, True, True
    # The probits that the training rows' quantiles at TAIL_PROBITS have under the fit, or none.
    tail: Sequence[float] = ()

    def __post_init__(self) -> None:
        tail = [check_float("a probit", z, minimum=-9, maximum=9) for z in self.tail]
        if len(tail) not in (0, len(TAIL_PROBITS)) or tail != sorted(tail):
            raise ValueError(f"a tail must be {len(TAIL_PROBITS)} rising numbers")

    def with_tail(self, y: Floats, weights: Floats, mean: Floats, dispersion: Any) -> Family:
        places = special.gammainc(1 / dispersion, y / mean / dispersion)
        order = np.argsort(places)
        places, weights = places[order], weights[order]
        ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
        if not np.abs(places - ranks).max() * min(weights.sum(), len(y)) ** 0.5 > MISFIT:
            return self
        tail = special.ndtri(np.interp(special.ndtr(TAIL_PROBITS), ranks, places))
        ramp = 1e-6 * TAIL_PROBITS  # ties would leave a quantile open
        return Gamma(tuple((np.clip(tail, -LARGEST_PROBIT, LARGEST_PROBIT) + ramp).tolist()))

    def check(self, y: Floats, where: str) -> None:
        require_all(y > 0, y, f"{where} must be positive for family='gamma'")
        super().check(y, where)

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return 1 / dispersion

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        return 2 * (y / mean - 1 - np.log(y / mean))

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        return _power_likelihood(y, weights, start, dispersion, 2)

    def pearson(self, shares: Floats, mean: Floats) -> float:
        return max(1e-8, float(shares.sum()))

    def observation_components(self, predictors: Predictors) -> Components:
        components = gamma_components(_log_mean(predictors), _squared_cv(predictors))
        return recalibrated(components, np.array(self.tail)) if self.tail else components


@dataclass(frozen=True)
class Tweedie(LogLinked):
    """Variance φμ^p, with p between 1 and 2: the total of a Poisson number of Gamma amounts."""

    name, options, has_amounts = "tweedie", ("dispersion", "variance_power"), True
    variance_power: float = 1.5

    def __post_init__(self) -> None:
        check_float("variance_power", self.variance_power, above=1, below=2)

    def __str__(self) -> str:
        return f"tweedie with variance power {self.variance_power:g}, log link"

    def check(self, y: Floats, where: str) -> None:
        require_all(y >= 0, y, f"{where} must not be negative for family='tweedie'")
        super().check(y, where)

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return mean ** (2 - self.variance_power) / dispersion

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        alpha, beta, ratio = 1 - self.variance_power, 2 - self.variance_power, y / mean
        return 2 * mean**beta * (ratio**beta / (alpha * beta) - ratio / alpha + 1 / beta)

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        return _power_likelihood(y, weights, start, dispersion, self.variance_power)

    def pearson(self, shares: Floats, mean: Floats) -> float:
        information = self.information(mean, 1, 1)
        return float(max(1e-8 * information.mean(), (shares * information).sum()))

    def log_constant(self, y: Floats, weights: Floats, dispersion: float) -> float:
        """The series over the number of amounts, from evenly spaced terms about its peak."""
        y, weights, beta = y[y > 0], weights[y > 0], 2 - self.variance_power
        shape = beta / (1 - beta)
        peak = np.minimum(y**beta / (beta * dispersion), MOST_AMOUNTS)
        log_z = shape * np.log(y / (1 - beta)) - (1 + shape) * np.log(dispersion) - np.log(beta)
        reach = 6 * np.sqrt(peak / (1 + shape)) + 5
        least, stride = np.maximum(np.floor(peak - reach), 1), np.ceil(2 * reach / SERIES_TERMS)
        total = np.full(len(y), -np.inf)
        for term in range(SERIES_TERMS):
            count = least + stride * term
            own = count * log_z - special.gammaln(count + 1) - special.gammaln(count * shape)
            total = np.logaddexp(total, own)
        return float((weights * (total + np.log(stride / y))).sum())

    def observation_components(self, predictors: Predictors) -> Components:
        log_mean, beta = _log_mean(predictors), 2 - self.variance_power
        own = predictors.dispersion * np.exp(-beta * log_mean)
        rate = 1 / (beta * _squared_cv(replace(predictors, dispersion=own)))
        return compound_components(log_mean, np.minimum(rate, MOST_AMOUNTS), beta / (1 - beta))


def _power_likelihood(
    y: Floats, weights: Floats, start: Floats, dispersion: float, power: float
) -> RowLikelihood:
    """The offset is folded into the two numbers, which are scaled into the range of a float."""
    second = weights * np.exp((2 - power) * start)
    scale = float(second.mean())
    second /= scale
    return RowLikelihood(
        "power", second * (y * np.exp(-start)), second, scale=scale / dispersion, power=power
    )


def _log_mean(predictors: Predictors) -> Floats:
    return np.clip(predictors.center, -LARGEST_LOG, LARGEST_LOG)


def _squared_cv(predictors: Predictors) -> Floats:
    """Of the product of two independent factors: the mean's error and the response's own."""
    dispersion, variance = predictors.dispersion, predictors.variance
    return dispersion + variance + dispersion * variance


# By a regressor's `family`.
NUMBER_FAMILIES: dict[str, Family] = {
    each.name: each for each in (Gaussian(), Poisson(), NegativeBinomial(), Gamma(), Tweedie())
} | {"binomial": Proportions()}
