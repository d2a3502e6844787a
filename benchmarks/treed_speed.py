"""treed's speed. The parts are tgp, glmtree, lightgbm, screen, threads and simd."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import treed_peers as peers
from harness import Bench, Timed, each_simd_level, in_fresh_process, report, timed
from treed_tables import Table

from swar._common.parallel import Control, map_tasks
from treed._reports.convergence import effective_sample_size
from treed._tree.sampler.chain import ChainStart, Schedule, Stage, run_stage
from treed._tree.sampler.problem import Target
from treed._tree.sampler.report import fit_tree

TGP_SECONDS = 60
GLMTREE_SECONDS = 120
# Chains and steps, from the least work to the default.
RUN_LENGTHS = [(1, 100), (4, 1000), (None, None)]
SEEDS = (0, 1, 2)
SCORINGS = {
    "screened": {},
    "Newton refit from the screen's mode": {"is_screened": False},
    "Newton refit from the prior mean": {"is_screened": False, "starts_from_screen": False},
}
SCREEN_CHAINS, SCREEN_STEPS, SCREEN_DRAWS = 8, 24_000, 100


def run(bench: Bench) -> None:
    for part in (tgp, glmtree, lightgbm, screen, threads, simd):
        if bench.wants(part.__name__):
            part(bench)


def tgp(bench: Bench) -> None:
    table = Table.read(bench.data, "abalone")
    peer = peers.tgp(table, TGP_SECONDS, predict=False)
    predicting = peers.tgp(table, TGP_SECONDS, predict=True)
    peer |= {name: predicting[name] for name in ("loss", "note") if name in predicting}
    rows = [{"model": "tgp btlm", **peer}]
    for n_chains, n_steps in RUN_LENGTHS:
        fit = partial(table.fit, n_chains=n_chains, n_steps=n_steps, n_jobs=1)
        runs = bench.race({str(seed): partial(fit, random_state=seed) for seed in SEEDS}).values()
        loss = max(table.loss_of(run.result) for run in runs)
        row = {"seconds": max(run.seconds for run in runs), "loss": loss}
        label = f"n_chains={n_chains}, n_steps={n_steps}" if n_chains else "defaults"
        row["reaches tgp's loss"] = loss <= peer["loss"] if "loss" in peer else ""
        rows.append({"model": f"treed, {label}", **row, "speed-up": speed_up(peer, row)})
    report("abalone, one thread; for treed the worst of three seeds", rows)


def glmtree(bench: Bench) -> None:
    table = Table.read(bench.data, "online_shoppers")
    peer = peers.partykit(table, GLMTREE_SECONDS)
    rows = [{"model": "partykit glmtree", "threads": 1, **peer}]
    for count in sorted({1, bench.threads}):
        row = best_in_fresh_process(bench, peers.treed, table, count, 0)
        rows.append({"model": "treed", "threads": count, **row, "speed-up": speed_up(peer, row)})
    report("online_shoppers, defaults", rows)


def lightgbm(bench: Bench) -> None:
    table, rows = Table.read(bench.data, "credit_default"), []
    for count in sorted({1, bench.threads}):
        peer = best_in_fresh_process(bench, peers.boosting, table, count)
        row = best_in_fresh_process(bench, peers.treed, table, count, 0)
        rows.append({"model": "LightGBM, rounds cross-validated", "threads": count, **peer})
        rows.append({"model": "treed", "threads": count, **row, "speed-up": speed_up(peer, row)})
    report("credit_default, defaults", rows)


def screen(bench: Bench) -> None:
    """The effective sample size is the median over rows, for the row's linear predictor.

    Chains sit in different modes, so each is taken alone. Its time includes start and warm-up.
    """
    target = Table.read(bench.data, "credit_default").target()
    schedule, rows = Schedule.of(SCREEN_STEPS, SCREEN_DRAWS), []
    for name, changes in SCORINGS.items():
        changed = replace(target, problem=replace(target.problem, **changes))
        stage = Stage(changed, schedule, range(len(schedule.steps)), math.inf)
        runs = list(map_tasks(timed_chain, stage, range(SCREEN_CHAINS), n_jobs=bench.threads))
        draws = [run.result.trees for run in runs]
        sizes = list(map_tasks(sample_sizes, target, draws, n_jobs=bench.threads))
        size = float(np.median(np.sum(sizes, axis=0)))
        seconds = sum(run.seconds for run in runs)
        rows.append(
            {
                "proposals": name,
                "steps/s": SCREEN_CHAINS * SCREEN_STEPS / seconds,
                "ESS": size,
                "ESS/s": size / seconds,
            }
        )
        for rate in ("steps/s", "ESS/s"):
            rows[-1][f"screen's speed-up in {rate}"] = rows[0][rate] / rows[-1][rate]
    report(f"credit_default, {SCREEN_CHAINS} chains of {SCREEN_STEPS:,} steps, per thread", rows)


def timed_chain(stage: Stage, seed: int, control: Control) -> Timed:
    return timed(partial(run_stage, stage, ChainStart(seed), control))


def sample_sizes(target: Target, draws: list[bytes], control: Control) -> list[float]:
    fits = (fit_tree(target, packed, control, predict=True) for packed in draws)
    traces = np.transpose([fit.predictors[::100].copy() for fit in fits])
    return [effective_sample_size(trace[None]) for trace in traces]


def threads(bench: Bench) -> None:
    rows = []
    for name in ("credit_default", "online_shoppers", "bike_hour"):
        fit = partial(Table.read(bench.data, name).fit, random_state=0)
        one, two = bench.race({str(n): partial(fit, n_jobs=n) for n in (1, 2)}).values()
        times = {"one thread, s": one.seconds, "two threads, s": two.seconds}
        rows.append({"table": name, **times, "speed-up": one.seconds / two.seconds})
    report("Threads, defaults", rows)


def simd(bench: Bench) -> None:
    rows = []
    for name in ("credit_default", "abalone"):
        table, first = Table.read(bench.data, name), len(rows)
        for level in each_simd_level():
            run = bench.race({level: partial(table.fit, n_jobs=1, random_state=0)})[level]
            row = {"seconds": run.seconds, "loss": table.loss_of(run.result)}
            rows.append({"table": name, "level": level, **row})
            rows[-1]["speed-up"] = speed_up(rows[first], row)
    report("SIMD levels, defaults, one thread", rows)


def speed_up(peer: peers.Row, row: peers.Row) -> float | str:
    return peer["seconds"] / row["seconds"] if "seconds" in peer else ""


def best_in_fresh_process(bench: Bench, work, *args) -> peers.Row:
    return in_fresh_process(best_of, bench.repeats, work, *args)


def best_of(repeats: int, work, *args) -> peers.Row:
    """The best time, with the first run's memory."""
    rows = [work(*args) for _ in range(repeats)]
    return {**rows[0], "seconds": min(row["seconds"] for row in rows)}
