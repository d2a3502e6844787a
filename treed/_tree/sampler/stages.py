"""All the chains of a fit: how many, how long, and the guide that they learn together."""

import math
import time
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from swar import _core
from swar._common.parallel import map_tasks, worker_count
from treed._arrays import evenly_spaced
from treed._reports.convergence import r_hat
from treed._tree.posterior import Settings
from treed._tree.sampler.chain import (
    WARMUP_SHARE,
    ChainResult,
    ChainStart,
    Schedule,
    Stage,
    best_of,
    run_stage,
)
from treed._tree.sampler.problem import HEAVY_COST, LIGHT_COST, Problem, Target

FEW_LEAVES = 10  # up to here, a few long chains can agree in the time of many short ones
LEAST_GUIDED_STEPS = 500  # for a large tree or table, this many for each leaf
LEAST_FITS, LEAST_GUIDED_FITS = 10, 200  # of a GLM: the time worth giving a chain, and a guide
GUIDED_WARMUP_SHARE = 0.3
LESSONS = 3  # times that the guide is learnt, evenly through warm-up
OLD_TREE_THINNING = 3
GUIDE_BYTES = 800_000  # of packed trees, which bounds the time to learn from them
N_REFERENCES = 5
MOST_DOUBLINGS = 2
# Between these R-hats a run is doubled. The first is stricter than the diagnostics' test, so that
# stopping does not flatter it, and past the second a doubling seldom helps.
SETTLED, HOPELESS = 1.07, 1.6


@dataclass(frozen=True)
class Run:
    n_chains: int
    n_steps: int
    schedule: Schedule
    is_guided: bool
    may_double: bool

    @classmethod
    def of(cls, problem: Problem, settings: Settings, n_leaves: int, n_fits: float) -> "Run":
        """Large trees and tables have too many modes to mix among, and get many chains to average.

        `n_fits` GLMs of all rows would use up the time that is allowed.
        """
        effort = round(min(max(200 * math.sqrt(LIGHT_COST / problem.cost), 30), 200))
        is_heavy, is_large = problem.cost >= HEAVY_COST, n_leaves > FEW_LEAVES
        may_guide = "rebuild" in settings.moves and n_fits >= LEAST_GUIDED_FITS
        can_agree = may_guide and not (is_heavy or is_large)
        if can_agree:
            n_chains, n_steps, n_draws = 4, effort * (4 * n_leaves + 12), 50
        else:
            n_chains = 8 if is_heavy else 32 if is_large else 16
            n_steps, n_draws = effort * (n_leaves + 10) * 3 // 4, min(12, effort // 5)
        n_chains = max(int(min(n_chains, n_fits / LEAST_FITS)), 1)
        n_steps = settings.n_steps or n_steps
        least_steps = LEAST_GUIDED_STEPS * (n_leaves + 2 if is_heavy or is_large else 1)
        is_guided = may_guide and n_steps >= least_steps
        warmup_share = GUIDED_WARMUP_SHARE if is_guided else WARMUP_SHARE
        schedule = Schedule.of(n_steps, settings.n_draws or n_draws, warmup_share)
        may_double = can_agree and settings.n_steps is None
        return cls(settings.n_chains or n_chains, n_steps, schedule, is_guided, may_double)

    def stages(self) -> list[range]:
        lessons = range(1, LESSONS + 1) if self.is_guided else ()
        ends = [self.schedule.n_warmup * lesson // LESSONS for lesson in lessons]
        return [range(*span) for span in pairwise([0, *ends, len(self.schedule.steps)])]


def run_chains(
    target: Target, run: Run, seed: int, deadline: float, n_jobs: int | None, client: Any
) -> tuple[list[ChainResult], int]:
    """The chains, and the steps planned for each. They share their trees only to learn from."""
    streams = iter(np.random.SeedSequence(seed).spawn(LESSONS + 1 + MOST_DOUBLINGS))
    turns = math.ceil(run.n_chains / worker_count(n_jobs, client))
    stages: list[list[ChainResult]] = []
    examples: list[bytes] = []

    def advance(schedule: Schedule, points: range) -> list[ChainResult]:
        guide, references, gaps = None, [], schedule.gaps
        trees: list[Any] = [None] * run.n_chains
        if stages:
            trees = [result.trees[-1] for result in stages[-1]]
            newest = [tree for result in stages[-1] for tree in result.trees]
            examples[:] = newest + examples[::OLD_TREE_THINNING]
            examples[:] = examples[:: math.ceil(sum(map(len, examples)) / GUIDE_BYTES)]
            guide = _core.RuleGuide(target.problem, list(examples))
            references = [newest[at] for at in evenly_spaced(len(newest), N_REFERENCES)]
        share = (gaps[points].sum() + 1) / (gaps[points.start :].sum() + 1)
        seconds = max(deadline - time.time(), 0) * share / turns
        seeds = next(streams).generate_state(run.n_chains, np.uint64).tolist()
        results = map_tasks(
            run_stage,
            Stage(target, schedule, points, seconds, guide, references),
            list(map(ChainStart, seeds, trees)),
            n_jobs=n_jobs,
            client=client,
            label="Sampling trees" if points.stop > schedule.n_warmup else "Warming up",
            total=run.n_chains * int(gaps[points].sum()),
        )
        return list(results)

    began, n_steps = time.time(), run.n_steps
    for points in run.stages():
        stages.append(advance(run.schedule, points))
    for doubling in range(MOST_DOUBLINGS if run.may_double and run.is_guided else 0):
        if not _nearly_agree(stages[-1]) or 2 * time.time() - began > deadline:
            break
        longer = replace(run.schedule, steps=run.schedule.steps << doubling)
        stages[-1] = list(map(_doubled, stages[-1], advance(longer, points)))
        n_steps += int(longer.gaps[points].sum())
    return [_joined(parts) for parts in zip(*stages, strict=True)], n_steps


def _nearly_agree(results: list[ChainResult]) -> bool:
    _, fits, _, sizes = np.array([one.trace for one in results]).transpose(2, 0, 1)
    return SETTLED < max(r_hat(fits), r_hat(sizes)) < HOPELESS


def _doubled(first: ChainResult, second: ChainResult) -> ChainResult:
    """Two stretches of one length as one, with every second draw and trace point."""
    both = np.concatenate([first.trace, second.trace])
    both[1::2, 0] += both[::2, 0]
    return ChainResult(
        (first.trees + second.trees)[1::2],
        best_of([first.frontier, second.frontier]),
        both[1::2],
        first.move_counts + second.move_counts,
    )


def _joined(stages: tuple[ChainResult, ...]) -> ChainResult:
    """The last stage's draws, with the whole trace."""
    frontier = best_of(stage.frontier for stage in stages)
    return replace(stages[-1], frontier=frontier, trace=np.concatenate([s.trace for s in stages]))
