"""Samples the posterior of a sum: a pilot run, then independent chains."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from swar._common.parallel import map_tasks, worker_count
from treed._reports.history import ChainHistory, SumTraces
from treed._sum.draws import Draws
from treed._sum.sampler.chain import (
    SUM_MOVES,
    SumChainResult,
    SweepPlan,
    gather_draws,
    run_sum_chain,
)
from treed._sum.sampler.pilot import N_ROUNDS, SumPilot
from treed._sum.sampler.problem import SumProblem
from treed._sum.variables import Variables

PILOT_SHARE = 0.45  # of the sweeps
CHAINS_TIME_SHARE = 0.85  # of what the pilot leaves; making the tables takes the rest
MOST_PILOT_CHAINS = 16
SETTLING_SWEEPS = 3  # after the pilot's last changes
MOST_DRAWS = 200
DRAWS_BYTES = 5e6  # of a default model file
LEAF_BYTES = 45
TRACE_POINTS = 50
CLEAR_SHARE = 0.6  # of the deviance; a fit that explains more has little noise left
DEFAULT_SWEEPS = 150


@dataclass(frozen=True)
class RunLength:
    n_trees: int
    n_chains: int
    n_sweeps: int

    @classmethod
    def of(cls, problem: SumProblem, explained: float) -> "RunLength":
        """Where little noise is left, errors of the search count for more, and so it is longer.

        Small tables can afford more chains, and wide ones need more trees.
        """
        settings, n_outputs = problem.settings, len(problem.intercepts)
        cost = (
            float(problem.response.weights.sum()) + 1000 + 10 * len(problem.rows.sizes)
        ) * n_outputs
        is_clear = explained > CLEAR_SHARE
        n_trees = (80 if cost < 6000 else 130) if is_clear else (30 if cost < 50_000 else 45)
        n_trees = min(n_trees + max(len(problem.rows.sizes) - 25, 0), 200)
        budget, fewest, most = (150_000, 4, 16) if is_clear else (25_000, 2, 8)
        n_chains = int(np.clip(2 ** math.floor(math.log2(budget / cost)), fewest, most))
        return cls(
            settings.n_trees or n_trees,
            settings.n_chains or n_chains,
            settings.n_sweeps or DEFAULT_SWEEPS,
        )

    @property
    def round_sweeps(self) -> int:
        return max(round(self.n_sweeps * PILOT_SHARE / N_ROUNDS), 1)


@dataclass(frozen=True)
class SumPosterior:
    draws: Draws
    n_trees: int
    pairs: list[Variables]
    dispersion: float  # φ, or σ²
    history: ChainHistory[SumTraces]


def sample_sum(problem: SumProblem, seed: int, n_jobs: int | None, client: Any) -> SumPosterior:
    """Without `max_time`, the result depends on the seed but not on `n_jobs` or `client`."""
    seconds = problem.settings.max_time or math.inf
    deadline, pilot_deadline = time.time() + seconds, time.time() + seconds * PILOT_SHARE
    pilot_seeds, chain_seeds = np.random.SeedSequence(seed).spawn(2)
    pilot, length = _start_pilot(problem, pilot_seeds, seconds * PILOT_SHARE / N_ROUNDS, n_jobs)
    pilot.finish(length.round_sweeps, pilot_deadline, n_jobs)

    n_exact = max(length.n_sweeps - N_ROUNDS * length.round_sweeps - SETTLING_SWEEPS, 1)
    n_draws = min(problem.settings.n_draws or _affordable_draws(pilot, length.n_chains), n_exact)
    draw_every = min(math.ceil(TRACE_POINTS / n_draws), n_exact // n_draws)
    points = np.arange(1, n_draws * draw_every + 1, dtype=np.int64)
    threads = worker_count(n_jobs, client)
    plan = SweepPlan(
        target=pilot.target,
        n_settling=SETTLING_SWEEPS,
        sweeps=points * n_exact // len(points),
        is_draw=points % draw_every == 0,
        seconds=max(deadline - time.time(), 0)
        * CHAINS_TIME_SHARE
        / math.ceil(length.n_chains / threads),
    )
    seeds = chain_seeds.generate_state(length.n_chains, np.uint64).tolist()
    tasks = [(pilot.states[at % len(pilot.states)], seed) for at, seed in enumerate(seeds)]
    total = length.n_chains * (SETTLING_SWEEPS + n_exact)
    results = list(
        map_tasks(
            run_sum_chain,
            plan,
            tasks,
            n_jobs=n_jobs,
            client=client,
            label="Sampling trees",
            total=total,
        )
    )
    raw = [draw for result in results for draw in result.draws]
    target, dispersion = pilot.target, pilot.dispersion
    if problem.response.family.has_sigma:
        dispersion = float(np.mean([draw.dispersion for draw in raw])) * target.likelihood.unit**2
    return SumPosterior(
        draws=gather_draws(raw, target, length.n_trees, problem.intercepts),
        n_trees=length.n_trees,
        pairs=[] if target.prior.pairs is None else sorted(map(tuple, target.prior.pairs.tolist())),
        dispersion=dispersion,
        history=_history(results, length.n_sweeps, SETTLING_SWEEPS + n_exact),
    )


def _start_pilot(
    problem: SumProblem, seeds: np.random.SeedSequence, seconds: float, n_jobs: int | None
) -> tuple[SumPilot, RunLength]:
    """The first round of the shorter run tells whether to start again with the longer."""

    def new_pilot(length: RunLength) -> SumPilot:
        return SumPilot(problem, length.n_trees, min(length.n_chains, MOST_PILOT_CHAINS), seeds)

    short = RunLength.of(problem, explained=0)
    pilot = new_pilot(short)
    pilot.run_round(short.round_sweeps, seconds, n_jobs)
    length = RunLength.of(problem, pilot.explained)
    return (pilot if length == short else new_pilot(length)), length


def _affordable_draws(pilot: SumPilot, n_chains: int) -> int:
    size = LEAF_BYTES * len(pilot.draws[-1].places) + 4 * pilot.states[0].effects.size
    return max(int(min(MOST_DRAWS, DRAWS_BYTES / size)) // n_chains, 2)


def _history(
    results: list[SumChainResult], n_sweeps: int, n_planned: int
) -> ChainHistory[SumTraces]:
    sweeps, log_likelihood, n_leaves = np.moveaxis(
        np.array([result.trace for result in results]), 2, 0
    )
    proposed, accepted = np.stack([result.counts for result in results], axis=1)
    steps = sweeps.astype(np.int64) + max(n_sweeps - n_planned, 0)
    traces = SumTraces(steps, log_likelihood.copy(), n_leaves.astype(np.int32), n_warmup=0)
    timed_out = bool((sweeps[:, -1] < n_planned).any())
    return ChainHistory(traces, list(SUM_MOVES), proposed, accepted, n_sweeps, timed_out)
