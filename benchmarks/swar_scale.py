"""swar's growth on simulated logs with a bot, and what the two caps cost on real logs.

Parts for --only: growth, caps.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import Bench, in_fresh_process, peak_memory, report, timed
from swar_accuracy import PROTOCOLS
from swar_speed import LIST_LENGTH, protocol_of

import swar
from swar._models.fitting import fitted_state

SIZES = (500_000, 5_000_000, 50_000_000)  # events
EVENTS_PER_USER, EVENTS_PER_ITEM, EVENTS_PER_BOT_EVENT = 25, 50, 100
TASTES = 1000
CAPS = {"max_users_per_feature": 100, "max_history": 100}
QUERIED_USERS = 60_000
CAPS_COMPARED = (
    {},
    {"max_users_per_feature": 300, "max_history": 300},
    {"max_users_per_feature": 100},
    {"max_history": 100},
    CAPS,
)


def run(bench: Bench) -> None:
    if bench.wants("growth"):
        rows = [in_fresh_process(growth, size, bench) for size in SIZES]
        report(f"Simulated logs with one bot, {CAPS}", rows)
    if bench.wants("caps"):
        report("What the caps cost", [row for name in PROTOCOLS for row in caps(name, bench)])


def simulated_log(events: int) -> pd.DataFrame:
    """Long tails of users and items, in no order. User 0 is a bot with 1% of the events."""
    rng = np.random.default_rng(0)
    user_count, item_count = events // EVENTS_PER_USER, events // EVENTS_PER_ITEM
    users = 1 + (user_count * rng.random(events, np.float32) ** 1.5).astype(np.int64)
    items = (item_count * rng.random(events, np.float32) ** 3).astype(np.int64)
    # Half of a user's events fall on the items of their taste.
    items[::2] += users[::2] % TASTES - items[::2] % TASTES
    bot = slice(None, None, EVENTS_PER_BOT_EVENT)
    users[bot], items[bot] = 0, rng.integers(item_count, size=len(users[bot]))
    return pd.DataFrame({"user": users, "item": items}, copy=False)


def growth(events: int, bench: Bench) -> dict[str, object]:
    """Fit on all events, then stream the top 20 of a sample of the users, the bot among them."""
    frame = simulated_log(events)
    model = swar.RuleRecommender(n_jobs=bench.threads, **CAPS)
    model.fit(frame[:1000]).recommend()  # imports what it needs
    with peak_memory() as fitting:
        fit = timed(partial(model.fit, frame))
    schema = fitted_state(model).index.schema
    everyone = schema.users.values
    users = everyone[:: -(-len(everyone) // QUERIED_USERS)]

    def stream() -> int:
        return sum(map(len, model.recommend_batches(users, n=LIST_LENGTH)))

    with peak_memory() as serving:
        stream()
    lists = bench.race({"lists": stream})["lists"]
    input_megabytes = frame.memory_usage(index=False).sum() / 1e6
    return {
        "events": events,
        "users": len(everyone),
        "items": len(schema.items),
        "fit, s": fit.seconds,
        "users queried": len(users),
        "µs a user": 1e6 * lists.seconds / len(users),
        "input, MB": input_megabytes,
        "peak added, × input": (max(fitting.peak, serving.peak) - fitting.before) / input_megabytes,
        "added by streaming, MB a thread": serving.added / bench.threads,
    }


def caps(name: str, bench: Bench) -> list[dict[str, object]]:
    protocol, rows = protocol_of(name, bench.data), []
    for options in CAPS_COMPARED:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of repeat purchases
            model = protocol.fit(n_jobs=bench.threads, **options)
            scores = protocol.scores(model)
        rows.append(
            {"log": name}
            | {cap: options.get(cap, "none") for cap in CAPS}
            | {
                "metrics": " / ".join(protocol.metrics),
                "accuracy": scores,
                "top 20, s": timed(partial(model.recommend, n=LIST_LENGTH)).seconds,
            }
        )
    return rows
