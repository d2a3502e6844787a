"""Growth up to a million simulated rows of 25 columns. The parts are steps and fits."""

import math
from functools import partial

import lightgbm
import treed_peers as peers
from harness import Bench, in_fresh_process, report, timed
from treed_tables import Table

from swar import _core
from swar._common.parallel import Control
from treed._tree.sampler.chain import new_chain

SIZES = (10_000, 100_000, 1_000_000)
N_LEAVES, N_STEPS = 8, 1000
N_CHAINS, BOOSTING_ROUNDS = 4, 200


def run(bench: Bench) -> None:
    if bench.wants("steps"):
        rows = [time_a_step(family, size) for family in ("gaussian", "binomial") for size in SIZES]
        report(f"Simulated rows: one chain's steps with max_leaves={N_LEAVES}", rows)
    if bench.wants("fits"):
        rows = [
            in_fresh_process(fit, model, size, bench.threads)
            for size in SIZES[1:]
            for model in ("treed", "LightGBM")
        ]
        title = f"treed with n_chains={N_CHAINS} and {BOOSTING_ROUNDS} rounds of LightGBM"
        report(f"Simulated binomial rows: {title}, {bench.threads} threads", rows)


def time_a_step(family: str, n_rows: int) -> peers.Row:
    target = Table.simulate(family, n_rows).target(0, max_leaves=N_LEAVES, prior_scale=0.15)
    chain, _ = new_chain(target, 0, Control())
    _core.GreedyGrowth(chain, variable_share=1, noise=0).grow(math.inf)
    chain.end_warmup()
    step = timed(partial(chain.advance, N_STEPS, math.inf)).seconds / N_STEPS
    times = {"µs a step": step * 1e6, "ns a step and row": step * 1e9 / n_rows}
    return {"family": family, "rows": n_rows, "leaves": chain.n_leaves, **times}


def fit(model: str, n_rows: int, threads: int) -> peers.Row:
    table = Table.simulate("binomial", n_rows)
    if model == "treed":
        row = peers.treed(table, threads, 0, n_chains=N_CHAINS)
    else:
        options = {"objective": "binary", "num_threads": threads, "verbose": -1}
        row = peers.measured(
            lambda: lightgbm.train(options, lightgbm.Dataset(table.X, table.y), BOOSTING_ROUNDS),
            lambda booster: {"loss": table.loss(booster.predict(table.X_test))},
        )
    given = float(table.X.memory_usage(index=False).sum() + table.y.nbytes) / 1e6
    memory = {"input MB": given, "peak / input": 1 + row["added MB"] / given}
    return {"model": model, "rows": n_rows, **row, **memory}
