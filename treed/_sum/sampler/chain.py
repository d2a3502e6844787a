"""One chain of a sum, from a state through a plan's sweeps."""

import math
import time
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.tasks import Control
from treed._arrays import Floats, Indices
from treed._sum.draws import MOST_CONDITIONS, Draws, SumLeaves, distinct_regions
from treed._sum.sampler.target import SumState, SumTarget, padded_floats

SUM_MOVES = ("grow", "prune", "change", "values", "regroup", "regressor", "levels")


@dataclass(frozen=True)
class SweepPlan:
    """A chain settles, with steps that are not exact, and then makes exact sweeps."""

    target: SumTarget
    n_settling: int
    sweeps: NDArray[np.int64]  # the exact sweeps made by each point of the trace
    is_draw: NDArray[np.bool_]  # by point
    seconds: float = math.inf


@dataclass(frozen=True)
class RawDraw:
    places: Indices  # (leaves, 2): the tree, and the number of conditions
    values: Floats  # (leaves, 2): level and slope
    variables: Indices  # by condition
    codes: NDArray[np.uint64]
    effects: NDArray[np.float32]
    dispersion: float


class RunningChain:
    """The kernel, with the arrays that it writes."""

    def __init__(
        self, target: SumTarget, state: SumState, seed: int, control: Control, *, is_settling: bool
    ) -> None:
        self.state = deepcopy(state)
        rows, likelihood = target.rows, target.likelihood
        shape = len(state.trees), rows.codes.shape[1]
        self.predictors = padded_floats(likelihood.start, shape, rows.n_rows)
        self.counts = np.zeros((2, len(SUM_MOVES)), dtype=np.int64)
        self.kernel = _core.SumChain(
            target, self.state, self.predictors, seed, self.counts, control.stop, is_settling
        )

    def draw(self) -> RawDraw:
        n_leaves = self.kernel.count_leaves()
        places, values = np.empty((n_leaves, 2), np.int32), np.empty((n_leaves, 2))
        variables = np.empty(MOST_CONDITIONS * n_leaves, np.int32)
        codes = np.empty((len(variables), 4), np.uint64)
        count = self.kernel.write_leaves(places, values, variables, codes)
        effects = self.state.effects.astype(np.float32)
        return RawDraw(
            places,
            values,
            variables[:count].copy(),
            codes[:count].copy(),
            effects,
            self.kernel.dispersion,
        )


@dataclass(frozen=True)
class SumChainResult:
    draws: list[RawDraw]
    trace: Floats  # (points, 3): sweeps, log likelihood but for a constant, leaves
    counts: NDArray[np.int64]  # (2, moves): proposed and accepted


def run_sum_chain(plan: SweepPlan, task: tuple[SumState, int], control: Control) -> SumChainResult:
    """Short of time, a chain makes fewer sweeps between points, but records every point."""
    (state, seed), start = task, time.time()
    total = plan.n_settling + int(plan.sweeps[-1])

    def deadline(sweeps: int) -> float:
        return start + plan.seconds * (sweeps + 1) / (total + 1)

    chain = RunningChain(plan.target, state, seed, control, is_settling=True)
    done = chain.kernel.advance(plan.n_settling, deadline(plan.n_settling))
    control.advance(plan.n_settling)
    state = chain.state
    del chain
    chain = RunningChain(plan.target, state, seed ^ 1, control, is_settling=False)
    draws, trace = [], []
    for sweeps, gap, is_draw in zip(
        plan.sweeps.tolist(), np.diff(plan.sweeps, prepend=0).tolist(), plan.is_draw, strict=True
    ):
        if control.stop[0]:
            break
        done += chain.kernel.advance(gap, deadline(plan.n_settling + sweeps))
        trace.append((done, chain.kernel.log_likelihood(), chain.kernel.count_leaves()))
        if is_draw:
            draws.append(chain.draw())
        control.advance(gap)
    return SumChainResult(draws, np.array(trace), chain.counts)


def gather_draws(raw: list[RawDraw], target: SumTarget, n_trees: int, intercepts: Floats) -> Draws:
    n_outputs, unit = len(intercepts), target.likelihood.unit
    places, values, variables, codes = (
        np.concatenate([getattr(draw, name) for draw in raw])
        for name in ("places", "values", "variables", "codes")
    )
    of_draw = np.repeat(np.arange(len(raw), dtype=np.int32), [len(draw.places) for draw in raw])
    slots, is_root = of_draw * n_outputs + places[:, 0] // n_trees, places[:, 1] == 0
    roots = np.bincount(slots[is_root], values[is_root, 0], len(raw) * n_outputs)
    regions, leaf_regions = distinct_regions(places[~is_root, 1], variables, codes)
    levels, slopes = np.ascontiguousarray(unit * values[~is_root].T)
    own, *effects = np.split(
        np.array([draw.effects for draw in raw]), target.level_starts[1:-1], axis=2
    )
    groupings = target.groupings[1:]
    return Draws(
        intercepts=intercepts + unit * (own[:, :, 0] + roots.reshape(len(raw), n_outputs)),
        regions=regions,
        leaves=SumLeaves(leaf_regions, slots[~is_root], levels, slopes),
        unit=unit,
        groupings=groupings,
        effects=[
            part.reshape(*part.shape[:2], *target.rows.all_sizes[list(grouping)]).copy()
            for grouping, part in zip(groupings, effects, strict=True)
        ],
    )
