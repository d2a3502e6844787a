"""The pilot run, which fixes the pairs, the effects' variances and φ for all chains.

It is the chains' own warm-up. They settle side by side in rounds, and pool what they find.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from swar._common.parallel import map_tasks, progress_bar, thread_count
from swar._common.tasks import Control
from treed._arrays import Floats, evenly_spaced
from treed._data.features import NumericFeature
from treed._sum.sampler.chain import RawDraw, RunningChain, gather_draws
from treed._sum.sampler.problem import INTERCEPT_VARIANCE, SumProblem
from treed._sum.sampler.target import SumState, SumTarget
from treed._sum.tables import Decomposition
from treed._sum.variables import Variables

N_ROUNDS = 6
PAIRS_ROUND = 3  # after it, the pairs are frozen
DRAWS_A_ROUND = 4
EFFECT_VARIANCES = 2.0 ** np.arange(2, -22, -0.5)
NUMBER_EVIDENCE = 2.0  # the log Bayes factor that an effect for each of a number's bins must have
MOST_CELLS = 4096  # of a pair with an effect for each
PROBE_ROWS = 2000


@dataclass(frozen=True)
class _Round:
    problem: SumProblem
    target: SumTarget
    dispersion: float
    n_sweeps: int
    seconds: float  # for each chain


@dataclass(frozen=True)
class _Outcome:
    state: SumState
    draws: list[RawDraw]
    evidence: Floats  # (outputs, groupings, variances): log Bayes factors against no effects
    dispersion: float
    explained: float


class SumPilot:
    def __init__(
        self, problem: SumProblem, n_trees: int, n_chains: int, seeds: np.random.SeedSequence
    ) -> None:
        self.problem, self.n_trees, self._seeds = problem, n_trees, seeds
        self.dispersion = problem.settings.dispersion or 1.0
        if problem.fits_dispersion:
            self.dispersion = problem.dispersion_at(0, self.dispersion)
        self.target = problem.first_target(n_trees, self.dispersion)
        self.states = [SumState.start(self.target, n_trees, problem.ranked_variables())] * n_chains
        self.draws: list[RawDraw] = []  # of the latest round
        self.explained = 0.0  # the share of the deviance, likewise
        self.n_rounds = 0

    def run_round(self, n_sweeps: int, seconds: float, n_jobs: int | None) -> None:
        problem, old, n_chains = self.problem, self.target, len(self.states)
        seconds /= math.ceil(n_chains / thread_count(n_jobs))
        plan = _Round(problem, old, self.dispersion, n_sweeps, seconds)
        tasks = list(zip(self.states, self._new_seeds(n_chains), strict=True))
        outcomes = list(map_tasks(_settle, plan, tasks, n_jobs=n_jobs))
        self.n_rounds += 1
        self.states = [outcome.state for outcome in outcomes]
        self.draws = [draw for outcome in outcomes for draw in outcome.draws]
        self.explained = float(np.mean([outcome.explained for outcome in outcomes]))
        evidence = np.mean([outcome.evidence for outcome in outcomes], axis=0)
        self.target = replace(old, effect_variances=self._effect_variances(evidence))
        if problem.fits_dispersion:
            self.dispersion = float(np.mean([outcome.dispersion for outcome in outcomes]))
            self.target = replace(self.target, likelihood=problem.likelihood(self.dispersion))

    def finish(self, n_sweeps: int, deadline: float, n_jobs: int | None) -> None:
        """Make the remaining rounds, as far as there is time, and drop the effects not needed."""
        rounds = range(self.n_rounds, N_ROUNDS)
        with progress_bar("Pilot run", len(rounds)) as bar:
            for number in rounds:
                if number == 0 or time.time() < deadline:
                    self.run_round(n_sweeps, (deadline - time.time()) / (N_ROUNDS - number), n_jobs)
                if number == PAIRS_ROUND:
                    self._freeze_pairs()
                bar.update()
        variances = self.target.effect_variances
        kept = np.flatnonzero(variances.any(axis=0))
        self._regroup([self.target.groupings[at] for at in kept], variances.take(kept, axis=1))

    def _new_seeds(self, count: int) -> list[int]:
        return self._seeds.spawn(1)[0].generate_state(count, np.uint64).tolist()

    def _regroup(self, groupings: list[Variables], variances: Floats) -> None:
        old = self.target
        self.target = replace(old, groupings=groupings, effect_variances=variances)
        self.states = [state.moved(old, self.target) for state in self.states]

    def _effect_variances(self, evidence: Floats) -> Floats:
        """The likeliest, or 0. A category that trees do not split on always keeps its effects."""
        coding = self.problem.marginals.coding

        def least_evidence(grouping: Variables) -> float:
            if all(variable >= coding.n_split for variable in grouping):
                return -np.inf
            features = (coding.features[variable] for variable in grouping)
            return NUMBER_EVIDENCE * any(
                isinstance(feature, NumericFeature) for feature in features
            )

        is_needed = evidence.max(axis=2) > list(map(least_evidence, self.target.groupings))
        variances = EFFECT_VARIANCES[evidence.argmax(axis=2)] * is_needed
        variances[:, 0] = INTERCEPT_VARIANCE
        return variances

    def _freeze_pairs(self) -> None:
        """The strongest pairs may also have an effect for each cell."""
        settings, target = self.problem.settings, self.target
        pairs = self._strongest_pairs() if settings.pairs is None else settings.pairs
        if settings.max_interaction == 2:
            self.target = replace(target, prior=target.prior.with_pairs(pairs))
        cells = [
            pair
            for pair in pairs
            if target.rows.n_levels(pair) <= MOST_CELLS and not settings.monotone.keys() & pair
        ]
        self._regroup(
            target.groupings + cells, np.pad(target.effect_variances, ((0, 0), (0, len(cells))))
        )

    def _strongest_pairs(self) -> list[Variables]:
        """By their variance on training rows."""
        problem, most = self.problem, self.problem.settings.max_pairs
        draws = gather_draws(self.draws, self.target, self.n_trees, problem.intercepts)
        decomposition = Decomposition(problem.marginals, draws.mean)
        counts = decomposition.pair_counts()
        probes = evenly_spaced(problem.rows.n_rows, PROBE_ROWS)
        codes, weights = problem.rows.codes[:, probes], problem.response.weights[probes]

        def variance(pair: Variables) -> float:
            values = decomposition.table(pair)[0][:, codes[pair[0]], codes[pair[1]]] / draws.unit
            values -= np.average(values, axis=1, weights=weights)[:, None]
            return float((values**2 * weights).sum())

        commonest = sorted(counts, key=lambda pair: -counts[pair])[: 3 * most]
        return sorted(commonest, key=variance, reverse=True)[:most]


def _settle(plan: _Round, task: tuple[SumState, int], control: Control) -> _Outcome:
    target, problem, deadline = plan.target, plan.problem, time.time() + plan.seconds
    chain, draws = RunningChain(target, *task, control, is_settling=True), []
    for n_sweeps in np.diff(np.linspace(0, plan.n_sweeps, DRAWS_A_ROUND + 1).astype(int)).tolist():
        chain.kernel.advance(n_sweeps, deadline)
        draws.append(chain.draw())
    h, r = sums = np.zeros((2, *chain.state.effects.shape))
    chain.kernel.sum_levels(sums)
    starts = target.level_starts[:-1]
    evidence = [
        np.add.reduceat(r * r / (h + 1 / variance) - np.log1p(h * variance), starts, axis=1) / 2
        for variance in EFFECT_VARIANCES
    ]
    predictors, dispersion = chain.predictors[:, : target.rows.n_rows], plan.dispersion
    if problem.fits_dispersion:
        dispersion = problem.dispersion_at(predictors[0] - target.likelihood.start, dispersion)
    explained = problem.explained(predictors, target.likelihood, dispersion)
    return _Outcome(chain.state, draws, np.stack(evidence, axis=2), dispersion, explained)
