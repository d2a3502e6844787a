"""How time and memory grow along each axis of simulated data, and how soon Ctrl-C is heard.

All times are CPU seconds on one thread. Parts for --only: growth, signals, or the name of an axis
such as swar:users or sum:classes.
"""

import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from harness import Bench, in_fresh_process, peak_memory, report

import swar
import treed

Calls = Iterator[tuple[str, Callable[[], Any]]]

LOG = {"users": 20_000, "items": 5_000, "history": 10, "attributes": 10, "n": 20, "bot": 0}
TABLE = {"rows": 5_000, "columns": 10, "levels": 20, "classes": 0}
USUAL = {"swar": LOG, "tree": TABLE, "sum": TABLE}
# Each is measured with this change to the usual size, and then with ten times its first value.
AXES: list[tuple[str, dict[str, int]]] = [
    *(("swar", {axis: LOG[axis]}) for axis in ("users", "items", "history", "attributes", "n")),
    ("swar", {"bot": 4_000, "items": 50_000}),
    *(
        (kind, change)
        for kind in ("tree", "sum")
        for change in ({"rows": 5_000}, {"columns": 10}, {"levels": 100}, {"classes": 3})
    ),
]
LARGE = {
    "swar": LOG | {"users": 500_000, "items": 100_000, "history": 20},
    "tree": TABLE | {"rows": 500_000},
    "sum": TABLE | {"rows": 500_000},
}
QUERIED_USERS = 1_000
LEAST_SECONDS, LEAST_MEGABYTES = 0.02, 5  # smaller figures are noise, and count as these
TICK_SECONDS = 0.01
INTERRUPTED_AT = (0.15, 0.6)  # of a call's time


def run(bench: Bench) -> None:
    for kind, change in AXES:
        axis, start = next(iter(change.items()))
        if bench.wants("growth") or bench.wants(f"{kind}:{axis}"):
            small, large = (
                in_fresh_process(measured, cost, kind, USUAL[kind] | change | {axis: size})
                for size in (start, 10 * start)
            )
            rows = [growth(name, small[name], large[name]) for name in small]
            report(f"{kind}: {axis} from {start:,} to {10 * start:,}", rows)
    for kind, size in LARGE.items():
        if bench.wants("signals") or bench.wants(f"{kind}:signals"):
            found = in_fresh_process(measured, deafness, kind, size)
            report(f"{kind}: Ctrl-C at {size}", [{"call": name} | found[name] for name in found])


def growth(name: str, small: tuple[float, float], large: tuple[float, float]) -> dict[str, object]:
    return {
        "call": name,
        "s": round(large[0], 2),
        "time grew": round(max(large[0], LEAST_SECONDS) / max(small[0], LEAST_SECONDS), 1),
        "MB added": round(large[1]),
        "memory grew": round(max(large[1], LEAST_MEGABYTES) / max(small[1], LEAST_MEGABYTES), 1),
    }


def measured(measure: Callable[..., Any], kind: str, size: dict[str, int]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    calls = swar_calls if kind == "swar" else treed_calls
    with TemporaryDirectory() as folder:
        tiny = {axis: min(count, 200) for axis, count in USUAL[kind].items()}
        for _, call in calls(kind, Path(folder), **tiny):  # imports what they need
            call()
        return {name: measure(call) for name, call in calls(kind, Path(folder), **size)}


def cost(call: Callable[[], Any]) -> tuple[float, float]:
    with peak_memory() as memory:
        start = time.process_time()
        call()
        seconds = time.process_time() - start
    return seconds, memory.added


def deafness(call: Callable[[], Any]) -> dict[str, float]:
    """The longest stretch in which no handler can run, and the longest that stopping then takes."""
    ticks = [time.process_time()]
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.process_time()))
    signal.setitimer(signal.ITIMER_REAL, TICK_SECONDS, TICK_SECONDS)
    call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    ticks.append(time.process_time())
    seconds, delays = ticks[-1] - ticks[0], [0.0]

    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt(time.process_time())

    signal.signal(signal.SIGPROF, interrupt)
    for share in INTERRUPTED_AT if seconds > 1 else ():
        try:
            signal.setitimer(signal.ITIMER_PROF, share * seconds)
            call()
            signal.setitimer(signal.ITIMER_PROF, 0)
        except KeyboardInterrupt as heard:
            delays.append(time.process_time() - heard.args[0])
        for thread in threading.enumerate():  # an abandoned sort would count in the next call
            if thread.name == "swar-sort":
                thread.join()
    deaf = max(later - earlier for earlier, later in pairwise(ticks))
    return {"s": round(seconds, 2), "deaf, s": round(deaf, 2), "stop, s": round(max(delays), 2)}


def swar_calls(
    _: str, folder: Path, *, users: int, items: int, history: int, attributes: int, n: int, bot: int
) -> Calls:
    """The lists are those of a fixed number of users."""
    rng, events = np.random.default_rng(0), users * history
    frame = pd.DataFrame(
        {
            "user": np.append(rng.integers(users, size=events), np.full(bot, users)),
            "item": np.append((items * rng.random(events) ** 2).astype(int), np.arange(bot)),
            "time": rng.integers(10**8, size=events + bot),
        }
    )
    described = pd.DataFrame(rng.integers(200, size=(items, attributes))).add_prefix("a")
    columns, described["item"] = described.columns, range(items)
    kinds = {"columns": columns[::2], "numeric": columns[1::2]}
    table = swar.Attributes.from_frame(described, **kinds)
    log = swar.Interactions.from_frame(frame, time="time")
    asked = log.users[:QUERIED_USERS]
    train, test = swar.split_last(log)
    test = test.to_frame().query("user in @asked")
    plain, blend = swar.RuleRecommender(n_jobs=1), swar.RuleRecommender(n_jobs=1)
    ordered = swar.RuleRecommender(n_jobs=1, half_life=5, sequence_half_life=3, repeat_weight=1)
    metrics = [f"{name}@{n}" for name in ("ndcg", "coverage", "novelty", "diversity")]
    yield "from_frame", lambda: swar.Interactions.from_frame(frame, time="time")
    yield "Attributes", lambda: swar.Attributes.from_frame(described, **kinds)
    yield "split_last", lambda: swar.split_last(log)
    yield "split_random", lambda: swar.split_random(log)
    yield "fit", lambda: plain.fit(train)
    yield "fit, in sequence", lambda: ordered.fit(train)
    yield "fit, attributes", lambda: blend.fit(train, item_attributes=table)
    yield "recommend", lambda: plain.recommend(asked, n=n)
    yield "recommend, reasons", lambda: plain.recommend(asked, n=n, reasons=2)
    yield "recommend, recent", lambda: plain.recommend(n=n, recent=test)
    yield "recommend, in sequence", lambda: ordered.recommend(asked, n=n)
    yield "recommend, attributes", lambda: blend.recommend(asked, n=n, max_per={"a0": 3})
    yield "explain", lambda: plain.explain(log.users[-1], log.items[0])
    yield "rules", lambda: plain.rules(n=50 * n)
    yield "similar_items", lambda: plain.similar_items(n=n)
    yield "evaluate", lambda: swar.evaluate(blend, test, metrics=metrics)
    yield "tune", lambda: swar.tune(train, validation=(train, test), budget=3, n_jobs=1)
    yield "partial_fit", lambda: plain.partial_fit(test)
    yield "save", lambda: blend.save(folder / "model")
    yield "load", lambda: swar.load(folder / "model")


def treed_calls(
    kind: str, folder: Path, *, rows: int, columns: int, levels: int, classes: int
) -> Calls:
    """The search has a fixed, short length."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    codes = rng.integers(levels, size=rows)
    X["level"] = pd.Series(codes).map("level {}".format)
    y = np.where(X["x0"] > 0, X["x1"], -X["x2"]) + rng.normal(size=levels)[codes]
    y += rng.normal(size=rows)
    if classes:
        y = pd.qcut(y, classes, labels=False)
    model_type = {
        "tree": (treed.TreedRegressor, treed.TreedClassifier),
        "sum": (treed.TreedSumRegressor, treed.TreedSumClassifier),
    }[kind][bool(classes)]
    length = {"n_steps": 300, "max_leaves": 8} if kind == "tree" else {"n_sweeps": 30}
    model = model_type(n_chains=2, n_jobs=1, random_state=0, **length)
    yield "fit", lambda: model.fit(X, y)
    yield "predict", lambda: model.predict(X)
    yield "summary", model.summary
    if not classes:
        yield "predict_interval", lambda: model.predict_interval(X)
    if kind == "sum":
        yield "contributions", lambda: model.contributions(X)
    if kind == "sum" and not classes:
        yield "rating_table", model.rating_table
    yield "save", lambda: model.save(folder / "model")
    yield "load", lambda: treed.load(folder / "model")
