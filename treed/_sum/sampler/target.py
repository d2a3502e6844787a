"""What the chains of a sum read: the coded rows, the likelihood and the prior."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar import _core
from treed._arrays import Floats, Indices
from treed._families.family import RowLikelihood
from treed._sum.draws import MOST_CONDITIONS
from treed._sum.tables import Marginals
from treed._sum.variables import Coded, Variables

MAX_DEPTH = MOST_CONDITIONS - 1
FAVOURED_VARIABLES = 20
ROW_GROUP = 32  # the kernels' rows are padded to a multiple of this


@dataclass(frozen=True)
class SumRows:
    """Padded rows. There is always a variable to split on, if only one with a single code."""

    n_rows: int
    codes: NDArray[np.uint8]
    z: NDArray[np.int8]
    sizes: Indices
    levels: NDArray[np.int32]
    n_split: int
    all_sizes: Indices

    @classmethod
    def of(cls, marginals: Marginals, coded: Coded, n_rows: int) -> "SumRows":
        coding, codes = marginals.coding, coded.codes
        sizes = coding.sizes[: coding.n_split]
        if coding.n_split == 0:
            codes, sizes = np.zeros((1, len(coded)), np.uint8), np.ones(1, np.int32)
        z = np.zeros(codes.shape, np.int8)
        for variable in np.flatnonzero(marginals.z_steps.any(axis=1)):
            z[variable] = marginals.z_steps[variable].take(codes[variable])
        return cls(n_rows, codes, z, sizes, coded.levels, coding.n_split, coding.sizes)

    def n_levels(self, grouping: Variables) -> int:
        return math.prod(int(self.all_sizes[variable]) for variable in grouping)


@dataclass(frozen=True)
class SumPrior:
    """docs/treed-sum-method.md gives the formulas. Variances are in the kernels' unit."""

    flags: NDArray[np.uint8]  # (3, variables): categorical, has missing values, may be a regressor
    monotone: NDArray[np.int8]
    max_interaction: int
    pairs: Indices | None  # (pairs, 2), or None for any
    variance_scale: float
    variance_df: float = 3.0
    split_prob: float = 0.95
    depth_penalty: float = 0.75
    chance_concentration: float = 8.0
    max_depth: int = MAX_DEPTH
    max_leaves: int = 32
    concentration: float = 1.0
    regressor_concentration: float = 1.0
    regressor_share: float = 0.15  # of the moves

    @property
    def mean_chances(self) -> Floats:
        return self.split_prob * np.arange(1.0, MAX_DEPTH + 1) ** -self.depth_penalty

    def with_pairs(self, pairs: list[Variables]) -> "SumPrior":
        return replace(self, pairs=np.array(pairs, dtype=np.int32).reshape(-1, 2))


@dataclass(frozen=True)
class SumLikelihood(RowLikelihood):
    """In padded floats. A Gaussian variance is sampled, and has the prior InvGamma(ν/2, νλ/2)."""

    total_weight: float = 0.0
    sigma_df: float = 1.0
    sigma_scale: float = 0.0  # λ, or 0 for a fixed scale


@dataclass(frozen=True)
class SumTarget:
    """One posterior. The first grouping is of no variable: it is the intercept."""

    rows: SumRows
    likelihood: SumLikelihood
    prior: SumPrior
    groupings: list[Variables]
    effect_variances: Floats  # (outputs, groupings); 0 leaves one out

    @property
    def level_starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *map(self.rows.n_levels, self.groupings)], dtype=np.int64)


@dataclass(frozen=True)
class SumState:
    """Where a chain is."""

    trees: NDArray[np.uint8]  # (outputs, bytes)
    hyperparameters: Floats  # (outputs, variances + chances + split and regressor weights)
    effects: Floats  # (outputs, the levels of all groupings)

    @classmethod
    def start(cls, target: SumTarget, n_trees: int, ranked: list[int]) -> "SumState":
        """The first splits favour the variables ranked first, which a wide table would hide.

        Half of the trees take those that can be regressors in turn, and the rest have none.
        """
        n_outputs, prior = len(target.effect_variances), target.prior
        regressors = [variable for variable in ranked if prior.flags[2, variable]]
        n_linear = (n_trees + 1) // 2 if regressors else 0
        regressors = (regressors * n_linear)[:n_linear] + [-1] * (n_trees - n_linear)
        trees = np.frombuffer(b"".join(map(_core.new_sum_tree, regressors)), np.uint8)
        weights = np.r_[(1 + np.argsort(ranked) / FAVOURED_VARIABLES) ** -2, prior.flags[2], 1]
        hyperparameters = np.r_[
            prior.variance_scale, prior.variance_scale, prior.mean_chances, weights
        ]
        effects = np.zeros((n_outputs, target.level_starts[-1]))
        return cls(
            np.tile(trees, (n_outputs, 1)), np.tile(hyperparameters, (n_outputs, 1)), effects
        )

    def moved(self, old: SumTarget, new: SumTarget) -> "SumState":
        """The state for a target with other groupings."""
        parts = dict(
            zip(old.groupings, np.split(self.effects, old.level_starts[1:-1], axis=1), strict=True)
        )
        effects = [
            parts.get(grouping, np.zeros((len(self.effects), new.rows.n_levels(grouping))))
            for grouping in new.groupings
        ]
        return replace(self, effects=np.hstack(effects))


def padded_floats(values: Any, shape: tuple[int, ...], n_rows: int) -> NDArray[np.float32]:
    floats = np.zeros(shape, np.float32)
    floats[..., :n_rows] = values
    return floats
