"""The search for the best tree of one size, which ends a fit. It uses no seed of the user's."""

import math
import time
from dataclasses import dataclass

import numpy as np

from swar import _core
from swar._common.parallel import Control, map_tasks
from treed._tree.posterior import RIVAL_GAP
from treed._tree.sampler.chain import Frontier, best_of, new_chain
from treed._tree.sampler.problem import LIGHT_COST, Target
from treed._tree.sampler.stages import FEW_LEAVES, Run

MORE_STARTS = (1, 40, 400, 400)  # the kicks that each further fresh start needs, to share them
N_CLIMBS = 3  # from the best trees of the best chains
STEPS_PER_KICK = 4000  # of the chains, so that the search takes about a tenth of their time
STEPS_PER_KICK_AT_LIMIT = 50
# The chance of kicking the best peak, where peaks differ by their root's variable, and where by
# any variable. Lesser peaks have geometrically less.
FAVOURS = (0.35, 0.15)
HOPELESS_GAP = 10
LEAST_GAIN = 1e-3
N_RIVALS = 8  # from each start
RULE_WORDS = 5  # in a packed rule; the first is its variable


@dataclass(frozen=True)
class Search:
    target: Target
    size: int
    n_kicks: int  # for each fresh start
    seconds: float  # for each start


@dataclass(frozen=True)
class Found:
    frontier: Frontier
    peaks: dict[bytes, float]  # trees of the wanted size where a climb ended, and their scores


def finish_search(
    target: Target,
    run: Run,
    size: int,
    frontiers: list[Frontier],
    deadline: float,
    n_jobs: int | None,
) -> list[bytes]:
    """The best tree of each size, then trees of this size that score nearly as well as its best."""
    n_kicks = _count_kicks(target, run, size)
    visited = sorted({frontier[size] for frontier in frontiers if size in frontier}, reverse=True)
    n_fresh = sum(n_kicks >= least for least in MORE_STARTS)
    starts: list[int | bytes] = [*range(n_fresh)]
    starts += [tree for _, tree in visited[: N_CLIMBS if n_fresh else 1]]
    found = []
    if size > 1 and time.time() < deadline:
        search = Search(
            target, size, n_kicks // max(n_fresh, 1), (deadline - time.time()) / len(starts)
        )
        found = list(
            map_tasks(_search, search, starts, n_jobs=n_jobs, label="Finding the best tree")
        )
    best = best_of([*(one.frontier for one in found), *frontiers])
    rivals = [
        tree
        for one in found
        for tree in sorted(one.peaks, key=one.peaks.__getitem__, reverse=True)[:N_RIVALS]
        if one.peaks[tree] > best[size][0] - RIVAL_GAP
    ]
    return [best[count][1] for count in sorted(best)] + rivals


def _count_kicks(target: Target, run: Run, size: int) -> int:
    """A small `max_leaves` asks for one tree to show, so the search then gets more of the time."""
    if size > FEW_LEAVES:
        return 0
    is_limited = target.problem.max_leaves <= FEW_LEAVES
    steps_per_kick = STEPS_PER_KICK_AT_LIMIT if is_limited else STEPS_PER_KICK
    affordable = min(150 * math.sqrt(LIGHT_COST / target.problem.cost), 100 * size)
    return int(min(affordable, run.n_chains * run.n_steps / steps_per_kick))


def _search(search: Search, start: int | bytes, control: Control) -> Found:
    """Climb from a chain's tree, or from a greedy one and then from kicks, with this fixed seed."""
    deadline, seed = time.time() + search.seconds, start if isinstance(start, int) else 0
    chain, _ = new_chain(search.target, seed, control)
    steps, random = _core.TreeSearch(chain, deadline), np.random.default_rng(seed)
    if isinstance(start, bytes):
        chain.move_to(start)
    for size in range(chain.n_leaves + 1, search.size + 1):
        steps.grow(size)
        chain.refresh(1)
    peaks: dict[bytes, float] = {}
    # For variety, the best peak of each kind is kept. Either sense of "kind" misses some optima.
    by_kind: dict[bytes, bytes] = {}
    by_all_variables = seed % 2
    top = -math.inf
    for _ in range(1 if isinstance(start, bytes) else 1 + search.n_kicks):
        if control.stop[0] or time.time() > deadline:
            break
        if peaks:
            ranked = sorted(by_kind.values(), key=lambda tree: -round(peaks[tree], 3))
            place = random.geometric(FAVOURS[by_all_variables]) - 1
            chain.move_to(ranked[place % len(ranked)], 0)
        if peaks or chain.n_leaves < search.size:
            steps.kick()
            steps.grow(search.size)
        if chain.n_leaves < search.size:
            continue
        steps.climb(top - HOPELESS_GAP)
        if chain.log_marginal_likelihood > top + LEAST_GAIN and search.n_kicks:
            chain.refresh(1)  # the screen is then accurate around this tree
            steps.climb()
            top = chain.log_marginal_likelihood
        tree = chain.packed()
        peaks.setdefault(tree, chain.log_marginal_likelihood)
        variables = np.frombuffer(tree, np.int64)[::RULE_WORDS]
        kind = (np.sort(variables) if by_all_variables else variables[:1]).tobytes()
        if peaks[tree] > peaks[by_kind.setdefault(kind, tree)] + LEAST_GAIN:
            by_kind[kind] = tree
    return Found(chain.frontier(), peaks)
