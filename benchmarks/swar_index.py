"""Indexing simulated logs from Parquet files, and answering from the mapped index.

Parts for --only: 100M, and 1B, which runs only when named. Run that under the memory limit that it
is to prove, as with `docker run --memory 4g`. The files go under TMPDIR, and are removed.
"""

import shutil
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
from harness import Bench, in_fresh_process, report, timed, with_peaks
from swar_scale import CAPS, TASTES
from swar_speed import LIST_LENGTH

import swar


class Shape(NamedTuple):
    events: int
    users: int
    items: int


SHAPES = {
    "100M": Shape(100_000_000, 4_000_000, 2_000_000),
    "1B": Shape(1_000_000_000, 20_000_000, 2_000_000),
}
MEMORY_LIMIT = "1GB"
EVENTS_PER_FILE = 10_000_000
DISK_PER_EVENT = 60  # bytes, for the files, the working space and the index
WARM_USERS, FIRST_USERS = 20_000, 200
# Long tails of users and items, in no order. Half of a user's events fall on their taste's items.
EVENTS = f"""
    SELECT u AS user, CASE i % 2 WHEN 0 THEN b - b % {TASTES} + u % {TASTES} ELSE b END AS item
    FROM (SELECT i, floor($users * pow((hash(i) >> 11) / 2 ** 53, 1.5))::BIGINT AS u,
                 floor($items * pow((hash(-i - 1) >> 11) / 2 ** 53, 3))::BIGINT AS b
          FROM range($first, $last) t(i))"""


def run(bench: Bench) -> None:
    names = [name for name in SHAPES if name in (bench.only or ["100M"])]
    rows = [measure(SHAPES[name], bench, compared=name == "100M") for name in names]
    report(f"Simulated logs, memory_limit={MEMORY_LIMIT!r}, {CAPS}", rows)


def measure(shape: Shape, bench: Bench, *, compared: bool) -> dict[str, object]:
    with TemporaryDirectory() as name:
        events, index = Path(name, "events"), Path(name, "index")
        if shutil.disk_usage(name).free < (needed := DISK_PER_EVENT * shape.events):
            raise SystemExit(f"{shape.events:,} events need {needed / 1e9:.0f} GB free in {name}")
        in_fresh_process(simulate, shape, events)
        seconds, memory, space = with_peaks(events, build, events, index, bench.threads)
        row: dict[str, object] = shape._asdict() | {"build, s": seconds}
        row |= {"peak memory, mapped files aside, GB": memory, "peak disk, GB": space}
        row["index, GB"] = sum(file.stat().st_size for file in index.rglob("*")) / 1e9
        row |= in_fresh_process(first_answers, index)
        if compared:
            sort = in_fresh_process(duckdb_sort, events, Path(name, "sorted"), bench.threads)
            row |= {"DuckDB's sort, s": sort, "build, × that": seconds / sort}
            row["batch, × in memory"] = in_fresh_process(warm_batch, events, index, bench)
        return row


def simulate(shape: Shape, folder: Path) -> None:
    folder.mkdir()
    for first in range(0, shape.events, EVENTS_PER_FILE):
        sizes = {"users": shape.users, "items": shape.items}
        rows = duckdb.sql(EVENTS, params=sizes | {"first": first, "last": first + EVENTS_PER_FILE})
        rows.write_parquet(str(folder / f"{first:010}.parquet"))


def build(events: Path, index: Path, threads: int) -> float:
    model = swar.RuleRecommender(n_jobs=threads, **CAPS)
    work = partial(swar.build_index, events, index, model=model, memory_limit=MEMORY_LIMIT)
    return timed(work).seconds


def duckdb_sort(events: Path, target: Path, threads: int) -> float:
    """By user and item, from the same files to another, within the same limit."""
    limits = {"memory_limit": MEMORY_LIMIT, "threads": threads, "temp_directory": f"{target}.tmp"}
    rows = duckdb.connect(config=limits).read_parquet(str(events / "*.parquet"))
    return timed(partial(rows.order("user, item").write_parquet, str(target))).seconds


def first_answers(index: Path) -> dict[str, float]:
    for module in ("swar._models.loading", "joblib"):
        import_module(module)
    loading = timed(partial(swar.load, index))
    recommend = partial(loading.result.recommend, n=LIST_LENGTH, on_unknown="skip")
    first, lists = timed(partial(recommend, "1")), timed(partial(recommend, users(FIRST_USERS)))
    return {
        "load to first answer, s": loading.seconds + first.seconds,
        "first batch, ms a user": 1e3 * lists.seconds / lists.result["user"].nunique(),
    }


def users(count: int) -> list[str]:
    return [str(100 * user) for user in range(count)]


def warm_batch(events: Path, index: Path, bench: Bench) -> float:
    mapped = swar.load(index)
    fitted = swar.RuleRecommender(**mapped.get_params()).fit(swar.read_log(events))
    options = {"users": users(WARM_USERS), "n": LIST_LENGTH, "on_unknown": "skip"}
    batches = {"mapped": mapped.recommend, "fitted": fitted.recommend}
    runs = bench.race({name: partial(batch, **options) for name, batch in batches.items()})
    assert runs["mapped"].result.equals(runs["fitted"].result)
    return runs["mapped"].seconds / runs["fitted"].seconds
