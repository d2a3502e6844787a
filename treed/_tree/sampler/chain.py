"""One chain from start to finish: a greedy start, warm-up, then draws."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.parallel import Control
from treed._arrays import Floats
from treed._tree.posterior import MOVES
from treed._tree.sampler.problem import Target

VARIABLE_SHARE = 0.75  # these two randomise the greedy start
GAIN_NOISE = 1.0
WARMUP_SHARE = 0.5
WARMUP_POINTS = 24
MIN_TRACE_POINTS = 100
REFRESH_EVERY = 8  # points of warm-up
REFRESH_SHARE = 0.5


@dataclass(frozen=True)
class Schedule:
    """When a chain's state is recorded. Every chain follows the same schedule."""

    steps: NDArray[np.int64]  # proposals made by each trace point
    n_warmup: int  # trace points
    draw_every: int  # trace points after warm-up

    @classmethod
    def of(cls, n_steps: int, n_draws: int) -> "Schedule":
        draw_every = math.ceil(MIN_TRACE_POINTS / n_draws)
        warmup_steps = int(n_steps * WARMUP_SHARE)
        warmup = np.linspace(0, warmup_steps, WARMUP_POINTS)
        sampling = np.linspace(warmup_steps, n_steps, n_draws * draw_every + 1)[1:]
        return cls(np.rint(np.append(warmup, sampling)).astype(np.int64), WARMUP_POINTS, draw_every)


@dataclass(frozen=True)
class ChainPlan:
    target: Target
    schedule: Schedule
    seconds: float  # for each chain


@dataclass(frozen=True)
class ChainResult:
    draws: list[bytes]
    frontier: dict[int, tuple[float, bytes]]
    trace: Floats  # (points, 4): steps, log marginal likelihood, log prior, leaves
    move_counts: NDArray[np.int64]  # (2, moves): proposed and accepted


def new_chain(
    target: Target, seed: int, control: Control
) -> tuple[_core.TreeChain, NDArray[np.int64]]:
    move_counts = np.zeros((2, len(MOVES)), dtype=np.int64)
    model = target.leaf_model(control.stop)
    return _core.TreeChain(target.problem, model, seed, move_counts), move_counts


def run_chain(plan: ChainPlan, seed: int, control: Control) -> ChainResult:
    """Short of time, a chain makes fewer steps between points, but records every point."""
    schedule = plan.schedule
    start = time.time()
    chain, move_counts = new_chain(plan.target, seed, control)
    _core.GreedyGrowth(chain, VARIABLE_SHARE, GAIN_NOISE).grow(start + plan.seconds * WARMUP_SHARE)
    n_steps = int(schedule.steps[-1])
    draws, trace, done = [], [], 0
    for point, gap in enumerate(np.diff(schedule.steps, prepend=0).tolist()):
        if control.stop[0]:
            break
        past_warmup = point + 1 - schedule.n_warmup
        deadline = start + plan.seconds * (schedule.steps[point] + 1) / (n_steps + 1)
        done += chain.advance(gap, deadline)
        is_refresh_due = past_warmup <= 0 and past_warmup % REFRESH_EVERY == 0
        if is_refresh_due and time.time() < deadline + plan.seconds / 10:
            chain.refresh(REFRESH_SHARE)
        if past_warmup == 0:
            chain.end_warmup()
        if past_warmup > 0 and past_warmup % schedule.draw_every == 0:
            draws.append(chain.packed())
        trace.append((done, chain.log_marginal_likelihood, chain.log_prior, chain.n_leaves))
        control.advance(gap)
    return ChainResult(draws, chain.frontier(), np.array(trace), move_counts)
