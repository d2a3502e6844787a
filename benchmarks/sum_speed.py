"""A default sum's speed and memory. The parts are lightgbm, ebm, fremtpl2 and million."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import treed_peers as peers
from harness import Bench, in_fresh_process, report, timed
from treed_tables import Table

TABLES = ("online_shoppers", "credit_default", "bike_hour")
PREDICTED_ROWS = 100_000


def run(bench: Bench) -> None:
    if bench.wants("lightgbm") or bench.wants("ebm"):
        rows = [race(bench, name) for name in TABLES]
        report(
            f"Seconds, {bench.threads} threads; predictions are of {PREDICTED_ROWS:,} rows", rows
        )
    large = [name for name in ("fremtpl2", "million") if bench.wants(name)]
    if rows := [in_fresh_process(fit_large, bench, name) for name in large]:
        report(f"Large tables, one fit each, {bench.threads} threads", rows)


def race(bench: Bench, name: str) -> peers.Row:
    table, threads = Table.read(bench.data, name), bench.threads
    own, peer = bench.race(
        {
            "sum": partial(table.fit_sum, n_jobs=threads, random_state=0),
            "LightGBM": partial(peers.fit_lightgbm, table, threads),
        }
    ).values()
    row = {
        "table": name,
        "sum": own.seconds,
        "LightGBM": peer.seconds,
        "speed-up": peer.seconds / own.seconds,
    }
    if bench.wants("ebm"):
        seconds = peers.ebm(table, threads)["seconds"]
        row |= {"EBM": seconds, "speed-up on EBM": seconds / own.seconds}
    many = table.X_test.sample(PREDICTED_ROWS, replace=True, random_state=0)
    for label, X in (("predict", many), ("predict the test rows", table.X_test)):
        ours, theirs = race_predictions(bench, own.result, peer.result, X)
        row |= {label: ours, f"{label}, speed-up": theirs / ours}
    return row | {"file, MB": file_megabytes(own.result)}


def race_predictions(bench: Bench, model, booster, X: pd.DataFrame) -> list[float]:
    contenders = {
        "sum": partial(getattr(model, "predict_proba", model.predict), X),
        "LightGBM": partial(peers.predict_lightgbm, booster, X, bench.threads),
    }
    return [run.seconds for run in bench.race(contenders).values()]


def fit_large(bench: Bench, name: str) -> peers.Row:
    table = Table.simulate_terms(1_000_000) if name == "million" else Table.read(bench.data, name)
    own = peers.measured(
        partial(table.fit_sum, n_jobs=bench.threads, random_state=0),
        lambda model: {"loss": table.loss_of(model), "file, MB": file_megabytes(model)},
    )
    given = float(table.X.memory_usage(index=False).sum() + table.y.nbytes) / 1e6
    peer = timed(partial(peers.fit_lightgbm, table, bench.threads))
    return {
        "table": name,
        **own,
        "added / input": own["added MB"] / given,
        "LightGBM, seconds": peer.seconds,
        "its loss": table.loss(peers.predict_lightgbm(peer.result, table.X_test, bench.threads)),
        "speed-up": peer.seconds / own["seconds"],
    }


def file_megabytes(model) -> float:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.stat().st_size / 1e6
