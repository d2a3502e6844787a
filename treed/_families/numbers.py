"""The families of a regressor."""

import numpy as np
from scipy.optimize import brentq

from swar import _core
from swar._common.warning import warn
from treed._arrays import LARGEST_NUMBER, MAX_COUNT, Floats, require_all
from treed._families.components import (
    LARGEST_LOG,
    Components,
    count_components,
    gamma_components,
    student_components,
)
from treed._families.family import Family, LeafPrior, LeafRows, Predictors
from treed._families.links import IDENTITY, LOG


class Gaussian(Family):
    name, link, options = "gaussian", IDENTITY, ("sigma_df", "sigma_scale")
    has_sigma, passes = True, 1

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.average(y - offset, weights=weights))

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        return offset

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
        return 1.0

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

    link, options, has_dispersion = LOG, ("dispersion",), True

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

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
        return mean / dispersion

    def pearson(self, shares: Floats, mean: Floats) -> float:
        return max(1.0, float((shares * mean).sum()))

    def observation_components(self, predictors: Predictors) -> Components:
        mean = np.exp(_log_mean(predictors))
        return count_components(mean, predictors.dispersion - 1 + mean * predictors.variance)


class NegativeBinomial(Counts):
    """Variance μ + φμ²."""

    name, has_leaf_dispersion = "negative_binomial", True

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
        return mean / (1 + dispersion * abs(mean))

    def pearson(self, shares: Floats, mean: Floats) -> float:
        def excess(dispersion: float) -> float:
            return float((shares / (1 / mean + dispersion)).sum() - 1)

        least = 1e-6
        return brentq(excess, least, 2 * shares.sum()) if excess(least) > 0 else least

    def observation_components(self, predictors: Predictors) -> Components:
        mean = np.exp(_log_mean(predictors))
        return count_components(mean, mean * _squared_cv(predictors))


class Gamma(LogLinked):
    """Variance φμ²."""

    name, has_leaf_dispersion = "gamma", True

    def check(self, y: Floats, where: str) -> None:
        require_all(y > 0, y, f"{where} must be positive for family='gamma'")
        super().check(y, where)

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
        return 1 / dispersion

    def pearson(self, shares: Floats, mean: Floats) -> float:
        return max(1e-8, float(shares.sum()))

    def observation_components(self, predictors: Predictors) -> Components:
        return gamma_components(_log_mean(predictors), _squared_cv(predictors))


def _log_mean(predictors: Predictors) -> Floats:
    return np.clip(predictors.center, -LARGEST_LOG, LARGEST_LOG)


def _squared_cv(predictors: Predictors) -> Floats:
    """Of the product of two independent factors: the mean's error and the response's own."""
    dispersion, variance = predictors.dispersion, predictors.variance
    return dispersion + variance + dispersion * variance


NUMBER_FAMILIES: dict[str, Family] = {
    each.name: each for each in (Gaussian(), Poisson(), NegativeBinomial(), Gamma())
}
