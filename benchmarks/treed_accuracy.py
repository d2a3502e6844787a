"""treed at its defaults beside one GLM, partykit and LightGBM. A part is a table's name."""

from collections.abc import Callable
from pathlib import Path

import treed_peers as peers
from harness import Bench, in_fresh_process, report
from treed_tables import TARGETS, Table

SEEDS = (0, 1, 2)
# glmtree is slow on the binomial tables; treed_speed runs it on online_shoppers.
PARTYKIT_TABLES = ("bike_hour", "nmes1988", "solder", "abalone", "concrete", "biochemists")
PARTYKIT_SECONDS = 40


def run(bench: Bench) -> None:
    for name in filter(bench.wants, TARGETS):
        table = Table.read(bench.data, name)
        rows = {
            "one GLM": peers.one_glm(table),
            "LightGBM": in_fresh_process(on_table, peers.boosting, bench.data, name, bench.threads),
        }
        del rows["one GLM"]["added MB"]  # not measured in a fresh process
        if name in PARTYKIT_TABLES:
            rows["partykit"] = peers.partykit(table, PARTYKIT_SECONDS)
        rows |= in_fresh_process(on_table, for_each_seed, bench.data, name, bench.threads)
        report(
            f"{name}: {len(table.y):,} training rows, {table.family}, {bench.threads} threads",
            ({"model": model, **row} for model, row in rows.items()),
        )


def on_table(work: Callable[[Table, int], dict], data: Path, name: str, threads: int) -> dict:
    return work(Table.read(data, name), threads)


def for_each_seed(table: Table, threads: int) -> dict[str, peers.Row]:
    rows = [peers.treed(table, threads, seed) for seed in SEEDS]
    for row in rows[1:]:  # these reuse the first fit's memory
        del row["added MB"]
    return {f"treed, seed {seed}": row for seed, row in zip(SEEDS, rows, strict=True)}
