"""Reading simulated files, against pandas in the same run. Each has a process of its own."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from harness import Bench, in_fresh_process, peak_memory, report, timed

import swar
from swar._common.tables import read_table

LATE_IMPORTS = ("swar._data.reading", "joblib", "narwhals", "pyarrow.parquet", "pyarrow.dataset")
EVENTS = """SELECT 'u' || hash(i) % (({rows}) // 20) AS user,
    'i' || (pow(hash(i, 1) % 1000000 / 1e6, 3) * 50000)::INTEGER AS item,
    ['view', 'cart', 'buy'][1 + (hash(i, 2) % 3)::INTEGER] AS event,
    TIMESTAMP '2024-01-01' + to_seconds((hash(i, 3) % 30000000)::INTEGER) AS time
    FROM range({rows}) t(i)"""


def log(path: Path) -> object:
    return swar.read_log(path, event="event", time="time")


def features(path: Path) -> object:
    """As `treed fit` reads them."""
    table = read_table(path, [("x0", "values")], rest="values")
    return pd.DataFrame({name: table.infer(name) for name in table.columns}, copy=False)


def pandas(path: Path) -> object:
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def pandas_without_arrow(path: Path) -> object:
    """What pandas does unless pyarrow, which it does not require, is installed."""
    with pd.option_context("mode.string_storage", "python"):
        return pandas(path)


def pandas_numbered(path: Path) -> object:
    """The work that a log needs: times are parsed, and ids numbered in order."""
    frame = pd.read_csv(path, parse_dates=["time"]) if path.suffix == ".csv" else pandas(path)
    return [pd.factorize(frame[name], sort=True) for name in ("user", "item", "event")]


def measure(read, path: Path) -> tuple[float, float]:
    for module in LATE_IMPORTS:
        import_module(module)
    with peak_memory() as memory:
        seconds = timed(lambda: read(path)).seconds
    return seconds, memory.peak


def run(bench: Bench) -> None:
    rows = []
    with TemporaryDirectory() as folder:
        long, typed, wide = (Path(folder, name) for name in ("a.csv", "b.parquet", "c.csv"))
        duckdb.sql(EVENTS.format(rows=5_000_000)).write_csv(str(long))
        duckdb.sql(EVENTS.format(rows=2_000_000)).df().to_parquet(typed)
        numbers = np.random.default_rng(0).normal(size=(200, 2000)).round(4)
        pd.DataFrame(numbers).add_prefix("x").to_csv(wide, index=False)
        for name, path, readers in (
            ("5M rows of CSV", long, (log, pandas_without_arrow, pandas, pandas_numbered)),
            ("2M rows of Parquet", typed, (log, pandas, pandas_numbered)),
            ("200 rows of 2,000 columns", wide, (features, pandas)),
        ):
            turns = [
                [in_fresh_process(measure, r, path) for r in readers] for _ in range(bench.repeats)
            ]
            (seconds, peak), *peers = np.min(turns, axis=0).tolist()
            rows += [
                {
                    "file": name,
                    "seconds": seconds,
                    "peak MB": peak,
                    "peer": peer.__name__,
                    "time over its": seconds / peer_seconds,
                    "peak over its": peak / peer_peak,
                }
                for peer, (peer_seconds, peer_peak) in zip(readers[1:], peers, strict=True)
            ]
    report("Reading simulated files", rows)
