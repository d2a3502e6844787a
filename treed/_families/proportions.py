"""A regressor's binomial family: successes out of trials, with more spread if need be."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize import brentq

from swar import _core
from swar._common.options import check_float
from treed._arrays import LEAST_PROBABILITY, MAX_COUNT, Floats, require_all
from treed._families.classes import Binomial
from treed._families.components import Components, success_components
from treed._families.family import Family, LeafPrior, LeafRows, Predictors, RowLikelihood


@dataclass(frozen=True)
class Proportions(Binomial):
    """The share of n trials has the variance μ(1 − μ) / n times an inflation.

    As in the beta-binomial, the inflation grows with n − 1. It is φ at the mean number of trials.
    """

    name, options = "proportions", ("dispersion",)
    has_classes, has_dispersion, has_trials = False, True, True
    mean_trials: float = 1.0
    trials: Floats = field(default_factory=lambda: np.ones(1), compare=False)  # in a fit, by row

    def __post_init__(self) -> None:
        check_float("mean_trials", self.mean_trials, minimum=1, maximum=MAX_COUNT)

    def __str__(self) -> str:
        return "binomial, logit link"

    def check(self, y: Floats, where: str) -> None:
        require_all(y >= 0, y, f"{where} must not be negative for family='binomial'")

    def without_rows(self) -> Family:
        return type(self)(self.mean_trials)

    def inflation(self, trials: Any, dispersion: Any) -> Any:
        """Less spread than the binomial's has no such model, and is the same in every row."""
        growth = (trials - 1) / (self.mean_trials - 1) if self.mean_trials > 1 else 1
        return np.where(dispersion > 1, 1 + (dispersion - 1) * growth, dispersion)

    def worth(self, dispersion: float) -> Floats:
        """How many independent trials each training row is worth."""
        return self.trials / self.inflation(self.trials, dispersion)

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return super().intercept(y, weights * self.trials, offset)

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return mean * (1 - mean) * self.mean_trials / dispersion

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        return self.mean_trials * super().deviance(y, mean, dispersion)

    def pearson(self, shares: Floats, mean: Floats) -> float:
        by_trial = shares * mean / np.maximum(1 - mean, LEAST_PROBABILITY)

        def excess(dispersion: float) -> float:
            return float((by_trial * self.worth(dispersion)).sum() - 1)

        most = self.mean_trials  # there a row's trials all go one way
        return 1.0 if excess(1) <= 0 else most if excess(most) >= 0 else brentq(excess, 1, most)

    def log_constant(self, y: Floats, weights: Floats, dispersion: float) -> float:
        n = self.trials
        log_ways = -np.log1p(n) - special.betaln(n * y + 1, n * (1 - y) + 1)
        return float((weights * log_ways / self.inflation(n, dispersion)).sum())

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        weights = weights * self.worth(dispersion)
        scale = float(weights.mean())
        return replace(super().row_likelihood(y, weights / scale, start, dispersion), scale=scale)

    def leaf_kernel(self, rows: LeafRows, precision: Floats, prior: LeafPrior) -> _core.LeafModel:
        worth = np.broadcast_to(self.worth(prior.dispersion), len(rows[1]))
        return _core.ProportionLeaf(*rows, precision, prior.dispersion, worth.copy())

    def observation_components(self, predictors: Predictors) -> Components:
        trials = predictors.trials
        assert trials is not None
        chance = np.clip(special.expit(predictors.center), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        of_mean = (trials - 1) * chance * (1 - chance) * predictors.variance
        inflation = self.inflation(trials, predictors.dispersion) + of_mean
        return success_components(chance, trials, inflation)

    def in_units(self, means: Floats, trials: Floats | None, kind: str = "mean") -> Floats:
        """A new response's quantile comes as (successes + 1) / (trials + 1), between two counts."""
        assert trials is not None
        n = trials[:, None]
        if kind == "mean":
            return means * n if self.counts_successes else means
        successes = np.clip(np.ceil(means * (n + 1)) - 1, 0, n)
        return successes if self.counts_successes else successes / n


class Successes(Proportions):
    """The same model, for a user who gives and gets numbers of successes."""

    name, counts_successes = "successes", True
