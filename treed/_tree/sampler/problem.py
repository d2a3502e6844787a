"""The training data in the kernels' layout, and the leaf model for a prior."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swar import _core
from treed._arrays import MISSING_CODE, Floats, Indices
from treed._families.family import Family, LeafPrior
from treed._tree.posterior import MAX_LEAVES, MOVES, Matrix, Settings, TrainingData

LANES = 8  # doubles in the widest vector, and in a cache line
COPIED_ROWS = 4096
MIN_SCREENED_ROWS = 300  # in smaller tables the screen is rough and Newton's method is cheap
CACHE_BITS = 15
GOLDEN_RATIO = (1 + 5**0.5) / 2
LIGHT_COST, HEAVY_COST = 5e6, 3e7
# Without a guide, and with one. A move and its reverse must have one weight.
MOVE_WEIGHTS = {
    "grow": (3, 4), "prune": (3, 4), "change": (2, 1), "swap": (1, 1), "shift": (6, 2),
    "rotate": (2, 4), "insert": (2, 1), "remove": (2, 1), "rebuild": (0, 8),
}  # fmt: skip


@dataclass(frozen=True)
class Problem:
    """Everything that the kernels read but the leaf prior."""

    family: Family
    codes: NDArray[np.uint8]
    n_codes: Indices
    is_categorical: NDArray[np.uint8]
    has_missing: NDArray[np.uint8]
    design: Floats  # flat: rows of (1, regressors), row_stride apart, then room for a vector
    row_stride: int
    n_terms: int
    n_outputs: int
    response: Floats
    weights: Floats
    offset: Floats
    exposures: Floats
    is_weighted: bool
    split_prob: float
    depth_penalty: float
    max_depth: int
    max_leaves: int
    min_leaf_weight: float
    move_weights: NDArray[np.int64]  # (moves, 2), as in MOVE_WEIGHTS
    is_screened: bool
    starts_from_screen: bool
    cache_bits: int

    @property
    def n_rows(self) -> int:
        return len(self.response)

    @property
    def cost(self) -> float:
        """About the arithmetic of fitting one model to all rows; it sets the length of a run."""
        per_row = (self.n_outputs * self.n_terms) ** 2 + 100
        return self.family.passes * float(self.weights.sum()) * per_row

    @property
    def terms(self) -> Floats:
        """The design as a (rows, terms) view."""
        rows = self.design[: self.n_rows * self.row_stride].reshape(self.n_rows, self.row_stride)
        return rows[:, : self.n_terms]

    def move_cycle(self, is_guided: bool) -> NDArray[np.uint8]:
        """Each move, repeated in proportion to its chance."""
        return np.arange(len(MOVES), dtype=np.uint8).repeat(self.move_weights[:, int(is_guided)])

    def probe_codes(self, count: int) -> NDArray[np.uint8]:
        """The codes of rows picked by weight, in golden-ratio steps, which follow no period."""
        totals = np.cumsum(self.weights)
        places = np.arange(1, count + 1) * GOLDEN_RATIO % 1 * totals[-1]
        return self.codes.take(np.searchsorted(totals, places), axis=1)


def lay_out(data: TrainingData, settings: Settings) -> Problem:
    weights = np.ascontiguousarray(data.weights, dtype=np.float64)
    codes = np.ascontiguousarray(data.codes, dtype=np.uint8)
    design, row_stride = _padded_design(data.regressors)
    # The margin keeps rounding in a sum of weights from deciding whether a leaf is large enough.
    min_leaf_weight = max(settings.min_samples_leaf * (1 - 1e-9), np.finfo(float).tiny)
    max_depth = MAX_LEAVES if settings.max_depth is None else min(settings.max_depth, MAX_LEAVES)
    max_leaves = min(settings.max_leaves or MAX_LEAVES, MAX_LEAVES, len(weights), 2**max_depth)
    is_screened = weights.sum() >= MIN_SCREENED_ROWS if settings.screen is None else settings.screen
    move_weights = [MOVE_WEIGHTS[move] if move in settings.moves else (0, 0) for move in MOVES]
    return Problem(
        family=data.family,
        codes=codes,
        n_codes=np.ascontiguousarray(data.n_codes, dtype=np.int32),
        is_categorical=np.asarray(data.is_categorical).astype(np.uint8),
        has_missing=(codes.max(axis=1) == MISSING_CODE).astype(np.uint8),
        design=design,
        row_stride=row_stride,
        n_terms=1 + data.regressors.shape[1],
        n_outputs=data.n_classes if data.family.has_output_per_class else 1,
        response=np.asarray(data.response, dtype=np.float64),
        weights=weights,
        offset=np.asarray(data.offset, dtype=np.float64),
        exposures=weights * np.exp(data.offset) if data.family.link.takes_exposure else weights,
        is_weighted=bool((weights != 1).any()),
        split_prob=settings.split_prob,
        depth_penalty=settings.depth_penalty,
        max_depth=max_depth,
        max_leaves=max_leaves,
        min_leaf_weight=min_leaf_weight,
        move_weights=np.array(move_weights, dtype=np.int64),
        is_screened=bool(is_screened),
        starts_from_screen=settings.warm_start,
        cache_bits=CACHE_BITS,
    )


def _padded_design(regressors: Matrix) -> tuple[Floats, int]:
    """Rows start on cache lines, unless they are so short that padding would double them."""
    n_rows, n_terms = regressors.shape[0], 1 + regressors.shape[1]
    padded = -(-n_terms // LANES) * LANES
    stride = padded if 2 * padded < 3 * n_terms else n_terms
    memory = np.zeros(n_rows * stride + 2 * LANES)
    design = memory[-memory.ctypes.data // 8 % LANES :]
    rows = design[: n_rows * stride].reshape(n_rows, stride)
    rows[:, 0] = 1
    for start in range(0, n_rows, COPIED_ROWS):
        rows[start : start + COPIED_ROWS, 1:n_terms] = regressors[start : start + COPIED_ROWS]
    return design, stride


@dataclass(frozen=True)
class Target:
    """A problem and a leaf prior, which together fix the posterior."""

    problem: Problem
    prior: LeafPrior
    rows: Floats  # each row's response, weight and offsets, the prior mean's predictor included

    @classmethod
    def of(cls, problem: Problem, prior: LeafPrior) -> "Target":
        # einsum, unlike BLAS, sums in one order whatever the number of threads.
        offsets = problem.offset[:, None] + np.einsum("ij,kj->ik", problem.terms, prior.mean)
        rows = np.empty((problem.n_rows, 2 + offsets.shape[1]))
        rows[:, 0], rows[:, 1], rows[:, 2:] = problem.response, problem.weights, offsets
        return cls(problem, prior, rows)

    def scales(self) -> Floats:
        """The prior standard deviation of each term, for Gaussian leaves in units of σ."""
        scales = np.full(self.problem.n_terms, self.prior.scale)
        scales[0] = self.prior.intercept_scale
        return scales

    def leaf_model(self, stop: NDArray[np.uint8]) -> _core.LeafModel:
        """A model for one thread's use."""
        rows = self.problem, self.rows, stop
        return self.problem.family.leaf_kernel(rows, self.scales() ** -2.0, self.prior)
