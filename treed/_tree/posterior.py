"""What the sampler takes and what it returns: plain arrays, in the units that it was given."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, Indices
from treed._families.family import Family, LeafPrior
from treed._reports.history import Traces

MAX_LEAVES = 1024
RIVAL_GAP = 2.3  # in log marginal likelihood: trees within a factor of 10 are about as probable

MOVES = ("grow", "prune", "change", "swap", "shift", "rotate", "insert", "remove", "rebuild")
REVERSE_MOVES = (("grow", "prune"), ("insert", "remove"))


class Matrix(Protocol):
    """An array, or something that makes its rows when they are asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, rows: Any, /) -> Floats: ...


@dataclass(frozen=True)
class TrainingData:
    """Encoded rows. Every number is finite and every weight positive."""

    family: Family
    codes: NDArray[np.uint8]  # (variables, rows): a bin or level below n_codes, or MISSING_CODE
    n_codes: Indices  # (variables,)
    is_categorical: NDArray[np.bool_]  # (variables,)
    regressors: Matrix  # (rows, terms - 1), with no intercept; no columns for constant leaves
    response: Floats  # (rows,); a class is its index
    weights: Floats  # (rows,)
    offset: Floats  # (rows,), on the link scale; zero for multinomial and Dirichlet leaves
    n_classes: int = 0


@dataclass(frozen=True)
class Settings:
    """The prior and the run, with the estimators' defaults. None is chosen from the data."""

    split_prob: float = 0.3
    depth_penalty: float = 0.0
    prior_scale: float | None = None
    prior_mean: Literal["global", "zero"] = "global"
    sigma_df: float = 3.0
    sigma_scale: float | None = None
    dispersion: float | None = None
    dispersion_by_leaf: bool = False
    min_samples_leaf: float = 5
    max_depth: int | None = None
    max_leaves: int | None = None
    n_chains: int | None = None
    n_steps: int | None = None
    n_draws: int | None = None
    max_time: float | None = None
    moves: tuple[str, ...] = MOVES
    # These two change only the speed, so they are no options of the estimators.
    screen: bool | None = None  # delayed acceptance
    warm_start: bool = True  # Newton's method starts at the screen's mode, not the prior mean


@dataclass(frozen=True)
class Leaves:
    """Fitted leaves, which trees share. Term 0 is the intercept.

    Multinomial and Dirichlet leaves have an output for each class, and the others one. A
    Dirichlet leaf's coefficients are the logs of its posterior mean shares, so that softmax
    predicts for both. Gaussian coefficients follow a t distribution with `sigma_df + weight`
    degrees of freedom and scale matrix `covariance`. A multinomial class's covariance is that of
    its coefficients less those of class 0. Where the prior's mean was fitted to the rows,
    `covariance` includes that fit's error.
    """

    coefficients: Floats  # (leaves, outputs, terms)
    covariance: Floats  # (leaves, outputs, terms, terms), dispersion included
    dispersion: Floats  # (leaves,): φ, or the squared scale of a Gaussian leaf's errors
    weight: Floats  # (leaves,): the summed weight of the training rows
    exposure: Floats  # (leaves,): Σ weight · exp(offset) under a log link, or else the weight
    response_mean: Floats  # (leaves, outputs): the rows' mean response, or class shares
    lower: Floats  # (leaves, terms - 1): each regressor's least value among the rows
    upper: Floats
    is_supported: NDArray[np.bool_]  # (leaves, outputs, terms): by the leaf's own rows


@dataclass(frozen=True)
class Trees:
    """Distinct trees, end to end. Each is in preorder, so a left child follows its parent."""

    starts: NDArray[np.int64]  # (trees + 1,): where each tree's nodes begin
    variable: Indices  # (nodes,): -1 at a leaf
    right: Indices  # (nodes,): the right child, counted from the tree's root; -1 at a leaf
    leaf: Indices  # (nodes,): a row of Leaves; -1 at a split
    # (nodes, 32): np.unpackbits(..., bitorder="little") marks the codes that go left. A numeric
    # rule marks 0 to its cut; a categorical one only levels that reach the node. MISSING_CODE is
    # marked only for a variable with missing training values.
    left_codes: NDArray[np.uint8]
    log_marginal_likelihood: Floats  # (trees,)
    log_prior: Floats  # (trees,)


@dataclass(frozen=True)
class Posterior:
    """The result of `sample_posterior`."""

    trees: Trees
    leaves: Leaves
    draws: Indices  # (chains, draws): indices of trees
    frontier: Indices  # the best visited tree of each leaf count, smallest first
    traces: Traces
    proposed: NDArray[np.int64]  # (chains, len(MOVES)), after warm-up
    accepted: NDArray[np.int64]
    prior: LeafPrior
    n_steps: int  # planned for each chain
    timed_out: bool
