"""Samples the posterior over trees: a pilot run, the chains, then a search for the best tree."""

import math
import statistics
import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from swar._common.parallel import map_tasks, worker_count
from treed._arrays import Indices
from treed._reports.history import Traces
from treed._tree.posterior import Posterior, Settings, TrainingData, Trees
from treed._tree.sampler.finish import finish_search
from treed._tree.sampler.own_rows import mark_supported
from treed._tree.sampler.pilot import Pilot, run_pilot
from treed._tree.sampler.problem import LIGHT_COST, Problem, lay_out
from treed._tree.sampler.report import TreeCatalog, add_error_of_mean, fit_catalog
from treed._tree.sampler.stages import LEAST_FITS, LEAST_GUIDED_STEPS, Run, run_chains

PILOT_SEEDS = (0, 10, 20)  # fixed, so that every seed samples one posterior
# Each is a share of the time that is left; fitting the leaves takes the rest.
PILOT_TIME_SHARE, CHAINS_TIME_SHARE, SEARCH_TIME_SHARE = 0.2, 0.7, 0.3
SCORE_DIGITS = 6  # beyond these, scores differ by rounding, which must not choose between trees


def sample_posterior(
    data: TrainingData, settings: Settings, *, seed: int, n_jobs: int | None, client: Any = None
) -> Posterior:
    """Without `max_time`, the result depends on the seed but not on `n_jobs` or `client`."""
    deadline = time.time() + (settings.max_time or math.inf)
    problem = lay_out(data, settings)
    pilot = typical_pilot(problem, settings, _after(PILOT_TIME_SHARE, deadline), n_jobs)
    chains_deadline = _after(CHAINS_TIME_SHARE, deadline)
    n_fits = worker_count(n_jobs, client) * _count_fits(pilot, chains_deadline)
    run = Run.of(problem, settings, pilot.n_leaves, n_fits)
    results, n_steps = run_chains(pilot.target, run, seed, chains_deadline, n_jobs, client)
    gaps, scores, log_priors, sizes = np.moveaxis(np.array([one.trace for one in results]), 2, 0)
    size = int(np.quantile(sizes[:, run.schedule.draws], 0.5, method="lower"))
    frontiers = [one.frontier for one in results]
    catalog = TreeCatalog(problem)
    draws = [catalog.add(one.trees) for one in results]
    search_deadline = _after(SEARCH_TIME_SHARE, deadline)
    if _count_fits(pilot, search_deadline) < LEAST_FITS:
        search_deadline = -math.inf
    catalog.add(finish_search(pilot.target, run, size, frontiers, search_deadline, n_jobs))
    trees, leaves = fit_catalog(pilot.target, catalog, pilot.log_constant, n_jobs)
    if pilot.mean_covariance is not None:
        mark_supported(leaves, pilot.target)
        add_error_of_mean(leaves, pilot.target, pilot.mean_covariance)
    steps = gaps.cumsum(axis=1).astype(np.int64)
    proposed, accepted = np.stack([one.move_counts for one in results], axis=1)
    return Posterior(
        trees=trees,
        leaves=leaves,
        draws=np.array(draws, dtype=np.int32),
        frontier=_frontier(trees),
        traces=Traces(
            steps,
            scores + pilot.log_constant,
            log_priors.copy(),
            sizes.astype(np.int32),
            run.schedule.n_warmup,
        ),
        proposed=proposed,
        accepted=accepted,
        prior=pilot.target.prior,
        n_steps=n_steps,
        timed_out=bool((steps[:, -1] < n_steps).any()),
    )


def typical_pilot(
    problem: Problem, settings: Settings, deadline: float, n_jobs: int | None
) -> Pilot:
    """A small table's pilot is cheap and varies with its seed, so the most central of a few."""
    is_cheap = problem.cost < LIGHT_COST and settings.max_time is None
    is_brief = settings.n_steps is not None and settings.n_steps < LEAST_GUIDED_STEPS
    seeds = PILOT_SEEDS if is_cheap and not is_brief else PILOT_SEEDS[:1]
    task = problem, settings, deadline - time.time()
    pilots = list(map_tasks(run_pilot, task, seeds, n_jobs=n_jobs, label="Pilot run"))
    priors = [pilot.target.prior for pilot in pilots]
    estimates = [(p.scale, p.intercept_scale, p.sigma_scale, p.dispersion) for p in priors]
    ranks = stats.rankdata(np.log(estimates).round(SCORE_DIGITS), axis=0)
    typical = pilots[np.square(ranks - ranks.mean(axis=0)).sum(axis=1).argmin()]
    return replace(typical, n_leaves=statistics.median_low(pilot.n_leaves for pilot in pilots))


def _count_fits(pilot: Pilot, deadline: float) -> float:
    """How many GLMs of all rows one thread can fit by then."""
    return max(deadline - time.time(), 0) / max(pilot.fit_seconds, 1e-6)


def _after(share: float, deadline: float) -> float:
    """When this share of the time that is left will have passed."""
    return time.time() + share * (deadline - time.time())


def _frontier(trees: Trees) -> Indices:
    """The best tree of each size, by the final scores, which are more precise than the chains'."""
    order = np.argsort(-trees.log_marginal_likelihood.round(SCORE_DIGITS), kind="stable")
    return order[np.unique(np.diff(trees.starts)[order], return_index=True)[1]].astype(np.int32)
