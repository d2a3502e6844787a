"""The families of a classifier. A response is the position of its class."""

from typing import Any

import numpy as np
from scipy import special

from swar import _core
from treed._arrays import LEAST_PROBABILITY, Floats
from treed._families.family import Family, LeafPrior, LeafRows, RowLikelihood
from treed._families.links import LOGIT, SOFTMAX


class Binomial(Family):
    name, link, has_classes = "binomial", LOGIT, True

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        mean = np.clip(mean, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return 2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean))

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        return RowLikelihood("logistic", weights * y, weights * (1 - y), start)

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        total = (weights * y).sum()
        odds = (total + 0.5) / (weights.sum() - total + 0.5)
        return float(np.log(odds) - np.average(offset, weights=weights))

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        log_odds = special.logit(np.average(y, weights=weights))
        return special.expit(log_odds + offset - np.average(offset, weights=weights))

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return mean * (1 - mean)


class Multinomial(Family):
    """Symmetric softmax. A class has half the prior variance, so that two equal the binomial."""

    name, link, has_classes, has_output_per_class = "multinomial", SOFTMAX, True, True

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        return 2 * special.rel_entr(y, np.maximum(mean, LEAST_PROBABILITY))

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        """The kernel makes each class's two numbers from the rows' classes and weights."""
        return RowLikelihood("logistic", y, weights, start)

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        return 0.5 / n_outputs

    def leaf_kernel(self, rows: LeafRows, precision: Floats, prior: LeafPrior) -> _core.LeafModel:
        return _core.MultinomialLeaf(*rows, np.tile(2 * precision, len(prior.mean)))


class ClassShares(Multinomial):
    """Constant leaves with a Dirichlet(1) prior."""

    name, has_normal_prior, passes = "dirichlet", False, 1

    def __str__(self) -> str:
        return "class shares"

    def leaf_kernel(self, rows: LeafRows, precision: Floats, prior: LeafPrior) -> _core.LeafModel:
        return _core.DirichletLeaf(*rows)
