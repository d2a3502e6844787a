"""Samples the posterior over trees: a pilot run, then independent chains."""

import math
import time
from typing import Any

import numpy as np

from swar._common.parallel import map_tasks, worker_count
from treed._arrays import Indices
from treed._reports.history import Traces
from treed._tree.posterior import Posterior, Settings, TrainingData, Trees
from treed._tree.sampler.chain import ChainPlan, Schedule, run_chain
from treed._tree.sampler.pilot import run_pilot
from treed._tree.sampler.problem import HEAVY_COST, LIGHT_COST, Problem, lay_out
from treed._tree.sampler.report import TreeCatalog, add_error_of_mean, fit_catalog

PILOT_TIME_SHARE = 0.2
CHAINS_TIME_SHARE = 0.8  # of what the pilot leaves; fitting the leaves takes the rest
SCORE_DIGITS = 6  # beyond these, scores differ by rounding, which must not choose between trees
MANY_LEAVES = 10


def sample_posterior(
    data: TrainingData, settings: Settings, *, seed: int, n_jobs: int | None, client: Any = None
) -> Posterior:
    """Without `max_time`, the result depends on the seed but not on `n_jobs` or `client`."""
    seconds = settings.max_time or math.inf
    deadline = time.time() + seconds
    problem = lay_out(data, settings)
    pilot_seed, chain_seeds = np.random.SeedSequence(seed).spawn(2)
    [pilot] = map_tasks(
        run_pilot,
        (problem, settings, seconds * PILOT_TIME_SHARE),
        pilot_seed.generate_state(1).tolist(),
        n_jobs=1,
        label="Pilot run",
    )
    n_chains, n_steps, n_draws = _run_length(problem, settings, pilot.n_leaves)
    schedule = Schedule.of(n_steps, n_draws)
    threads = worker_count(n_jobs, client)
    chain_seconds = (deadline - time.time()) * CHAINS_TIME_SHARE / math.ceil(n_chains / threads)
    results = map_tasks(
        run_chain,
        ChainPlan(pilot.target, schedule, max(chain_seconds, 0)),
        chain_seeds.generate_state(n_chains, np.uint64).tolist(),
        n_jobs=n_jobs,
        client=client,
        label="Sampling trees",
        total=n_chains * n_steps,
    )
    catalog = TreeCatalog(problem)
    draws, traces, move_counts = [], [], []
    best: dict[int, tuple[float, bytes]] = {}
    for result in results:
        draws.append(catalog.add(result.draws))
        traces.append(result.trace)
        move_counts.append(result.move_counts)
        for size, (score, packed) in result.frontier.items():
            if size not in best or score > best[size][0] + 10.0**-SCORE_DIGITS:
                best[size] = score, packed
    catalog.add(best[size][1] for size in sorted(best))
    trees, leaves = fit_catalog(pilot.target, catalog, pilot.log_constant, n_jobs)
    if pilot.mean_covariance is not None:
        add_error_of_mean(leaves, pilot.target, pilot.mean_covariance)
    steps, scores, log_priors, sizes = np.moveaxis(np.array(traces), 2, 0)
    proposed, accepted = np.stack(move_counts, axis=1)
    return Posterior(
        trees=trees,
        leaves=leaves,
        draws=np.array(draws, dtype=np.int32),
        frontier=_frontier(trees),
        traces=Traces(
            steps.astype(np.int64),
            scores + pilot.log_constant,
            log_priors.copy(),
            sizes.astype(np.int32),
            schedule.n_warmup,
        ),
        proposed=proposed,
        accepted=accepted,
        prior=pilot.target.prior,
        n_steps=n_steps,
        timed_out=bool((steps[:, -1] < n_steps).any()),
    )


def _run_length(problem: Problem, settings: Settings, n_leaves: int) -> tuple[int, int, int]:
    """Chains, steps and draws. Large trees have more modes to average; large tables cost more."""
    n_chains = 8 if problem.cost >= HEAVY_COST else 32 if n_leaves >= MANY_LEAVES else 16
    steps_per_leaf = round(min(max(200 * math.sqrt(LIGHT_COST / problem.cost), 30), 200))
    return (
        settings.n_chains or n_chains,
        settings.n_steps or steps_per_leaf * (n_leaves + 10),
        settings.n_draws or min(12, steps_per_leaf // 5),
    )


def _frontier(trees: Trees) -> Indices:
    """The best tree of each size, by the final scores, which are more precise than the chains'."""
    order = np.argsort(-trees.log_marginal_likelihood.round(SCORE_DIGITS), kind="stable")
    return order[np.unique(np.diff(trees.starts)[order], return_index=True)[1]].astype(np.int32)
