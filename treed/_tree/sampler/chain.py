"""One chain through one stage of its schedule."""

import math
import time
from collections.abc import Iterable, Sequence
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
INFORMED_SHARE = 0.1  # of grow, prune and change
WARMUP_SHARE = 0.5
WARMUP_POINTS = 120
MIN_TRACE_POINTS = 100
REFRESH_EVERY = 40  # points of warm-up
REFRESH_SHARE = 0.5
SCORE_ERROR = 1e-6

Frontier = dict[int, tuple[float, bytes]]  # by leaf count: the best score, and its packed tree


@dataclass(frozen=True)
class Schedule:
    """When a chain's state is recorded. Every chain follows the same schedule."""

    steps: NDArray[np.int64]  # proposals made by each trace point
    n_warmup: int  # trace points
    draw_every: int  # trace points after warm-up

    @classmethod
    def of(cls, n_steps: int, n_draws: int, warmup_share: float = WARMUP_SHARE) -> "Schedule":
        draw_every = math.ceil(MIN_TRACE_POINTS / n_draws)
        warmup_steps = int(n_steps * warmup_share)
        warmup = np.linspace(0, warmup_steps, WARMUP_POINTS)
        sampling = np.linspace(warmup_steps, n_steps, n_draws * draw_every + 1)[1:]
        return cls(np.rint(np.append(warmup, sampling)).astype(np.int64), WARMUP_POINTS, draw_every)

    @property
    def gaps(self) -> NDArray[np.int64]:
        return np.diff(self.steps, prepend=0)

    @property
    def draws(self) -> range:
        """The points whose trees are kept."""
        return range(self.n_warmup + self.draw_every - 1, len(self.steps), self.draw_every)


@dataclass(frozen=True)
class Stage:
    """A stretch of the schedule, which each chain runs on its own."""

    target: Target
    schedule: Schedule
    points: range
    seconds: float  # for each chain
    guide: _core.RuleGuide | None = None
    references: Sequence[bytes] = ()  # trees whose fits the screen averages


@dataclass(frozen=True)
class ChainStart:
    seed: int
    tree: bytes | None = None  # None grows one


@dataclass(frozen=True)
class ChainResult:
    trees: list[bytes]  # the draws, or in a stage before them, the tree at each point
    frontier: Frontier
    trace: Floats  # (points, 4): steps since the last, log marginal likelihood, log prior, leaves
    move_counts: NDArray[np.int64]  # (2, moves): proposed and accepted


def new_chain(
    target: Target,
    seed: int,
    control: Control,
    informed_share: float = 0,
    guide: _core.RuleGuide | None = None,
) -> tuple[_core.TreeChain, NDArray[np.int64]]:
    counts = np.zeros((2, len(MOVES)), dtype=np.int64)
    model = target.leaf_model(control.stop)
    return _core.TreeChain(target.problem, model, seed, counts, informed_share, guide), counts


def run_stage(stage: Stage, start: ChainStart, control: Control) -> ChainResult:
    """Short of time, a chain makes fewer steps between points, but records every point."""
    schedule, began = stage.schedule, time.time()
    chain, move_counts = new_chain(stage.target, start.seed, control, INFORMED_SHARE, stage.guide)
    halfway = began + stage.seconds / 2
    if start.tree is None and time.time() < halfway:
        _core.GreedyGrowth(chain, VARIABLE_SHARE, GAIN_NOISE).grow(halfway)
    elif start.tree is not None:
        for count, tree in enumerate((*stage.references, start.tree), 1):
            if count > len(stage.references) or time.time() < halfway:
                chain.move_to(tree, 1 / count)
    gaps = schedule.gaps[stage.points]
    deadlines = began + stage.seconds * (gaps.cumsum() + 1) / (gaps.sum() + 1)
    trees, trace = [], []
    for point, gap, deadline in zip(stage.points, gaps.tolist(), deadlines.tolist(), strict=True):
        if control.stop[0]:
            break
        if point == schedule.n_warmup:
            chain.end_warmup()
        done = chain.advance(gap, deadline)
        is_refresh_due = point < schedule.n_warmup and (point + 1) % REFRESH_EVERY == 0
        if (
            is_refresh_due
            and point != stage.points[-1]
            and time.time() < deadline + stage.seconds / 10
        ):
            chain.refresh(REFRESH_SHARE)
        if point in schedule.draws or stage.points.stop <= schedule.n_warmup:
            trees.append(chain.packed())
        trace.append((done, chain.log_marginal_likelihood, chain.log_prior, chain.n_leaves))
        control.advance(gap)
    return ChainResult(trees, chain.frontier(), np.array(trace), move_counts)


def best_of(frontiers: Iterable[Frontier]) -> Frontier:
    """Of trees that score alike but for a chain's error, the first is kept."""
    best: Frontier = {}
    for frontier in frontiers:
        for size, scored in frontier.items():
            if size not in best or scored[0] > best[size][0] + SCORE_ERROR:
                best[size] = scored
    return best
