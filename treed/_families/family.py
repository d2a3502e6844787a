"""What the rest of treed asks of a family."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from swar import _core
from treed._arrays import Floats
from treed._families.components import Components, normal_components
from treed._families.links import Link

LOG_DISPERSION_SCALE = 1.0  # the prior standard deviation of a leaf's own log φ
TAIL_ROWS = 20_000  # that a tail is learned from

LeafRows = tuple[Any, Floats, NDArray[np.uint8]]  # the problem, its targets and the stop flag


@dataclass(frozen=True)
class LeafPrior:
    """The prior that all leaves and chains share."""

    mean: Floats  # (outputs, terms)
    scale: float
    intercept_scale: float
    sigma_df: float
    sigma_scale: float  # λ; only Gaussian leaves use it
    dispersion: float  # φ, or the prior median of each leaf's φ; 1 where the family has none
    dispersion_by_leaf: bool


@dataclass(frozen=True)
class Predictors:
    """Uncertain linear predictors, each with the dispersion of the fit that it comes from."""

    center: Floats
    variance: Floats
    dispersion: Floats  # φ, or the squared scale of Gaussian errors
    df: Floats  # of a Gaussian fit's t distribution
    trials: Floats | None = None


@dataclass(frozen=True)
class RowLikelihood:
    """A likelihood as a sum's kernels take it: one of their forms, and two numbers for each row.

    simd/sum_kernels.h gives the forms. A row's linear predictor starts at `start`, and leaves out
    the intercept and whatever of the offset is folded into the two numbers.
    """

    form: str
    first: NDArray[Any]
    second: NDArray[Any]
    start: NDArray[Any] | float = 0.0
    scale: float = 1.0
    power: float = 1.5  # of the mean in the variance, for the form "power"
    unit: float = 1.0  # of the kernels' predictors, on the link scale


@dataclass(frozen=True)
class Family:
    """A response's distribution. The defaults suit a GLM that Laplace's method integrates."""

    name: ClassVar[str]  # in options, model files and kernels
    link: ClassVar[Link]
    options: ClassVar[tuple[str, ...]] = ()  # the estimators' options that only some families use
    has_classes: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = False
    has_leaf_dispersion: ClassVar[bool] = False  # whether each leaf may have its own
    has_sigma: ClassVar[bool] = False  # each leaf has a σ, which is also the unit of its prior
    has_amounts: ClassVar[bool] = False  # such as of claims, whose total must come out right
    has_tail: ClassVar[bool] = False  # whether a new response's shape is learned
    has_trials: ClassVar[bool] = False
    counts_successes: ClassVar[bool] = False  # a prediction is the mean times the row's trials
    has_normal_prior: ClassVar[bool] = True
    has_output_per_class: ClassVar[bool] = False
    passes: ClassVar[int] = 3  # over its rows, to fit a leaf

    def __str__(self) -> str:
        return f"{self.name.replace('_', ' ')}, {self.link.name} link"

    @property
    def parameters(self) -> dict[str, Any]:
        """What a model file keeps of it."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}

    @property
    def chosen(self) -> dict[str, Any]:
        """The parameters that are options of an estimator. A fit learns the others."""
        return {name: value for name, value in self.parameters.items() if name in self.options}

    def without_rows(self) -> "Family":
        """As a fitted model keeps it."""
        return self

    def with_tail(self, y: Floats, weights: Floats, mean: Floats, dispersion: Any) -> "Family":
        """With what the training rows and their fits say about the shape of a new response."""
        raise NotImplementedError

    def in_units(self, means: Floats, trials: Floats | None, kind: str = "mean") -> Floats:
        """(rows, any) means, or quantiles of that kind, in the units that the response had."""
        return means

    def check(self, y: Floats, where: str) -> None:
        """Refuse a response that the family cannot have."""

    def intercept(self, y: Floats, weights: Floats, offset: Floats) -> float:
        """The predictor that, with the offset, gives about the mean response."""
        return 0.0

    def expected(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """About what each row's mean is by its offset alone, but for a constant."""
        raise NotImplementedError

    def information(self, mean: Any, dispersion: float, n_outputs: int) -> Any:
        """Fisher's, about the predictor of a row with this mean, or of each of an array of them."""
        raise NotImplementedError

    def pearson(self, shares: Floats, mean: Floats) -> float:
        """The φ at which Pearson's statistic equals its degrees of freedom.

        `shares` are weight · (y / mean − 1)² / degrees.
        """
        raise NotImplementedError

    def log_constant(self, y: Floats, weights: Floats, dispersion: float) -> float:
        """The part of the log likelihood that the leaves' kernel does not know."""
        return 0.0

    def deviance(self, y: Floats, mean: Floats, dispersion: float) -> Floats:
        """By row and output. A class's `y` is 0 or 1, or another model's probability."""
        raise NotImplementedError

    def row_likelihood(
        self, y: Floats, weights: Floats, start: Floats, dispersion: float
    ) -> RowLikelihood:
        """`start` is each row's offset plus the intercept."""
        raise NotImplementedError

    def components(self, predictors: Predictors, kind: str) -> Components:
        of_kind = self.mean_components if kind == "mean" else self.observation_components
        return of_kind(predictors)

    def mean_components(self, predictors: Predictors) -> Components:
        """The posterior of the mean response."""
        return normal_components(predictors.center, predictors.variance, self.link.inverse)

    def observation_components(self, predictors: Predictors) -> Components:
        """The distribution of a new response."""
        raise NotImplementedError

    def leaf_kernel(self, rows: LeafRows, precision: Floats, prior: LeafPrior) -> _core.LeafModel:
        """The kernel that scores a tree's leaves. `rows` are the arguments that all take."""
        if prior.dispersion_by_leaf:
            precision = np.append(precision, LOG_DISPERSION_SCALE**-2)
            return _core.DispersedLeaf(*rows, precision, prior.dispersion)
        return _core.GlmLeaf(*rows, precision, prior.dispersion)
