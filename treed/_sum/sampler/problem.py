"""The training rows, and the targets that they give for a prior and a dispersion."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, evenly_spaced
from treed._data.features import CategoricalFeature
from treed._data.response import Response
from treed._families.dispersion import pearson_dispersion
from treed._sum.draws import MOST_CONDITIONS
from treed._sum.options import SumSettings
from treed._sum.sampler.target import SumLikelihood, SumPrior, SumRows, SumTarget, padded_floats
from treed._sum.tables import Marginals

INTERCEPT_VARIANCE = 4.0
FIRST_LEVEL_VARIANCE = 0.1  # of a category's effects, until the pilot has judged them
SUM_VARIANCE = 0.1  # the prior's guess of a leaf's variance, times the number of trees
LIKELY_VARIABLES = 20  # the Dirichlet weights favour about this many
SIGMA_SCALE = 1e-3  # λ, as a share of the response's variance
EXPLAINED_ROWS = 20_000
RANKING_STEPS = 6
LARGEST_PREDICTOR = 60  # the kernels' limit on an exponent


@dataclass(frozen=True)
class SumProblem:
    response: Response
    offset: Floats
    marginals: Marginals
    rows: SumRows
    settings: SumSettings

    @cached_property
    def intercepts(self) -> Floats:
        """(outputs,): about the fit with no feature."""
        y, weights = self.response.values, self.response.weights
        if self.response.n_outputs == 1:
            return np.array([self.response.family.intercept(y, weights, self.offset)])
        log_totals = np.log(np.bincount(y.astype(np.intp), weights))
        return log_totals - log_totals.mean()

    @property
    def fits_dispersion(self) -> bool:
        return self.response.family.has_dispersion and self.settings.dispersion is None

    def ranked_variables(self) -> list[int]:
        """Those that trees split on, by how much a few steps in each alone explain."""
        rows, response = evenly_spaced(self.rows.n_rows, EXPLAINED_ROWS), self.response
        means = response.family.link.inverse(self.offset[rows, None] + self.intercepts)
        residuals = (response.targets(rows) - means) * response.weights[rows, None]
        residuals /= np.abs(residuals).max() or 1

        def strength(variable: int) -> float:
            codes = self.rows.codes[variable, rows].astype(np.intp)
            steps = codes * RANKING_STEPS // self.rows.sizes[variable]
            mass = np.bincount(steps, response.weights[rows])
            totals = np.array([np.bincount(steps, own) for own in residuals.T])
            return float((totals[:, mass > 0] ** 2 / mass[mass > 0]).sum())

        return sorted(range(len(self.rows.sizes)), key=strength, reverse=True)

    def first_target(self, n_trees: int, dispersion: float) -> SumTarget:
        """Each variable that is not monotone may have an effect for each of its codes."""
        features = self.marginals.coding.features
        free = [at for at in range(len(features)) if at not in self.settings.monotone]
        variances = [
            FIRST_LEVEL_VARIANCE * isinstance(features[at], CategoricalFeature) for at in free
        ]
        return SumTarget(
            rows=self.rows,
            likelihood=self.likelihood(dispersion),
            prior=self._prior(n_trees),
            groupings=[(), *((at,) for at in free)],
            effect_variances=np.tile([INTERCEPT_VARIANCE, *variances], (len(self.intercepts), 1)),
        )

    def likelihood(self, dispersion: float) -> SumLikelihood:
        family, y, weights = self.response.family, self.response.values, self.response.weights
        start = (
            self.offset + self.intercepts if len(self.intercepts) == 1 else self.intercepts[:, None]
        )
        given = family.row_likelihood(y, weights, start, dispersion)
        first, second = (
            padded_floats(part, self.rows.codes.shape[1:], len(y))
            for part in (given.first, given.second)
        )
        start = np.asarray(given.start, np.float32)
        return SumLikelihood(
            **vars(replace(given, first=first, second=second, start=start)),
            total_weight=float(weights.sum()),
            sigma_scale=SIGMA_SCALE * family.has_sigma,
        )

    def _prior(self, n_trees: int) -> SumPrior:
        coding, settings, n_variables = self.marginals.coding, self.settings, len(self.rows.sizes)
        flags, monotone = np.zeros((3, n_variables), np.uint8), np.zeros(n_variables, np.int8)
        for at, feature in enumerate(coding.features[: coding.n_split]):
            is_regressor = self.marginals.z_steps[at].any()
            flags[:, at] = (
                isinstance(feature, CategoricalFeature),
                feature.has_missing,
                is_regressor,
            )
            monotone[at] = settings.monotone.get(at, 0)
        prior = SumPrior(
            flags=flags,
            monotone=monotone,
            max_interaction=min(settings.max_interaction or MOST_CONDITIONS, MOST_CONDITIONS),
            pairs=None,
            variance_scale=SUM_VARIANCE / n_trees,
            concentration=min(1, LIKELY_VARIABLES / n_variables),
            regressor_concentration=min(1, LIKELY_VARIABLES / max(int(flags[2].sum()), 1)),
            regressor_share=SumPrior.regressor_share * bool(flags[2].any()),
        )
        return prior if settings.pairs is None else prior.with_pairs(settings.pairs)

    def dispersion_at(self, predictors: Floats | float, dispersion: float) -> float:
        """The φ at which the score varies as much as its information says.

        It is Pearson's estimate with each row counted by its information, so that a claim on a
        policy of one day does not decide it. `predictors` leave out the intercept and the offset.
        """
        family, y = self.response.family, self.response.values
        mean = family.link.inverse(
            np.clip(predictors, -LARGEST_PREDICTOR, LARGEST_PREDICTOR)
            + self.offset
            + self.intercepts
        )
        weights, credit = self.response.weights, family.information(mean, dispersion, 1)
        return pearson_dispersion(family, y, mean, weights, credit + 1e-300, weights.sum())

    def explained(
        self, predictors: NDArray[np.float32], likelihood: SumLikelihood, dispersion: float
    ) -> float:
        """The share of the deviance that a chain's predictors explain, on some of the rows."""
        rows, response = evenly_spaced(self.rows.n_rows, EXPLAINED_ROWS), self.response
        start = np.broadcast_to(likelihood.start, predictors.shape)[:, rows]
        fitted = likelihood.unit * np.clip(
            predictors[:, rows] - start, -LARGEST_PREDICTOR, LARGEST_PREDICTOR
        ).T.astype(np.float64)
        plain = self.offset[rows, None] + self.intercepts
        left, whole = (
            response.deviance(predictor, dispersion, rows) for predictor in (plain + fitted, plain)
        )
        return 1 - left / whole if whole > 0 else 0.0
