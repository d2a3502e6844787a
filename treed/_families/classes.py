"""The families of a classifier. A response is the position of its class."""

import numpy as np
from scipy import special

from swar import _core
from treed._arrays import Floats
from treed._families.family import Family, LeafPrior, LeafRows
from treed._families.links import LOGIT, SOFTMAX


class Binomial(Family):
    name, link, has_classes = "binomial", LOGIT, True

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        total = (weights * y).sum()
        odds = (total + 0.5) / (weights.sum() - total + 0.5)
        return float(np.log(odds) - np.average(offset, weights=weights))

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        log_odds = special.logit(np.average(y, weights=weights))
        return special.expit(log_odds + offset - np.average(offset, weights=weights))

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
        return mean * (1 - mean)


class Multinomial(Family):
    """Symmetric softmax. A class has half the prior variance, so that two equal the binomial."""

    name, link, has_classes, has_output_per_class = "multinomial", SOFTMAX, True, True

    def information(self, mean: float, dispersion: float, n_outputs: int) -> float:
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
