"""swar's speed beside similaripy's and implicit's, from a sparse matrix to the finished lists.

Parts for --only: gowalla, amazon_cds, online_retail, memory, threads, simd, single, long,
placements.
"""

import statistics
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import Bench, each_simd_level, in_fresh_process, peak_memory, report, timed
from scipy import sparse
from swar_accuracy import PROTOCOLS, Protocol

import swar
from swar._data.interactions import as_log

LOGS = ("gowalla", "amazon_cds", "online_retail")
PLACEMENT_LOGS = ("gowalla", "diginetica", "beauty", "toys", "citeulike")
LIST_LENGTH = 20
SINGLE_QUERIES = 1000
NAMELING = {"n_users": 61_000, "n_names": 17_000}


def rules(matrix: sparse.csr_matrix, threads: int, n: int = LIST_LENGTH, **options: Any) -> Any:
    return swar.RuleRecommender(n_jobs=threads, **options).fit(matrix).recommend(n=n)


def user_cosine(matrix: sparse.csr_matrix, threads: int) -> Any:
    import similaripy

    quiet = {"num_threads": threads, "verbose": False}
    neighbours = similaripy.cosine(matrix, k=100, **quiet)
    return similaripy.dot_product(neighbours, matrix, k=LIST_LENGTH, filter_cols=matrix, **quiet)


def rp3beta(matrix: sparse.csr_matrix, threads: int) -> Any:
    import similaripy

    quiet = {"num_threads": threads, "verbose": False}
    neighbours = similaripy.rp3beta(matrix.T, k=200, alpha=1, beta=0.3, **quiet)
    return similaripy.dot_product(matrix, neighbours, k=LIST_LENGTH, filter_cols=matrix, **quiet)


def item_cosine(matrix: sparse.csr_matrix, threads: int) -> Any:
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=100, num_threads=threads)
    with warnings.catch_warnings(action="ignore"):  # of a conversion that it makes itself
        model.fit(matrix, show_progress=False)
    return model.recommend(np.arange(matrix.shape[0]), matrix, N=LIST_LENGTH)


PEERS: dict[str, Callable[..., Any]] = {
    "similaripy, user cosine": user_cosine,
    "similaripy, RP3beta": rp3beta,
    "implicit, item cosine": item_cosine,
}
OURS: dict[str, Callable[..., Any]] = {
    "swar, exact": rules,
    "swar, max_neighbors=300": partial(rules, max_neighbors=300),
}


@cache
def protocol_of(name: str, data: Path) -> Protocol:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of dropped returns
        return PROTOCOLS[name](data / "logs")


def matrix_of(name: str, bench: Bench) -> sparse.csr_matrix:
    return protocol_of(name, bench.data).train.to_matrix()[0]


def run(bench: Bench) -> None:
    for name in filter(bench.wants, LOGS):
        report(f"{name}: fit and the top 20 for every user", beside_peers(name, bench))
    parts = {
        "memory": ("Gowalla: memory of a fresh process", memory),
        "threads": ("Threads", threads),
        "simd": ("SIMD levels, one thread", simd_levels),
        "single": ("Gowalla: one query", single_query),
        "long": ("Long lists, on a simulated log of Nameling's size", long_lists),
        "placements": ("The top 20 for every user, with recent rows or attributes", placements),
    }
    for title, measure in (parts[name] for name in parts if bench.wants(name)):
        report(title, measure(bench))


def beside_peers(name: str, bench: Bench) -> list[dict[str, object]]:
    matrix, protocol = matrix_of(name, bench), protocol_of(name, bench.data)
    works = PEERS | OURS
    if protocol.validation == "random":  # otherwise the setting needs times, which a matrix lacks
        goal = {"metric": protocol.metrics[-1], "validation": protocol.validation}
        options = swar.tune(protocol.train, **goal).get_params()
        del options["n_jobs"]
        works["swar, tuned"] = partial(rules, **options)
    runs = bench.race(
        {model: partial(work, matrix, bench.threads) for model, work in works.items()}
    )
    peer_seconds = min(runs[model].seconds for model in PEERS)
    return [
        {"model": model, "seconds": run.seconds, "× fastest peer": peer_seconds / run.seconds}
        | accuracy(run.result, protocol)
        for model, run in runs.items()
    ]


def accuracy(result: Any, protocol: Protocol) -> dict[str, float]:
    """Of any contender's result, whose ids are the matrix's row and column numbers."""
    if sparse.issparse(result):
        cells = result.tocoo()
        result = pd.DataFrame({"user": cells.row, "item": cells.col, "score": cells.data})
    elif isinstance(result, tuple):
        users, places = np.nonzero(result[0] >= 0)
        items, scores = (array[users, places] for array in result)
        result = pd.DataFrame({"user": users, "item": items, "score": scores})
    lists = pd.DataFrame(
        {
            "user": protocol.train.users[result["user"]],
            "item": protocol.train.items[result["item"]],
            "rank": result.groupby("user")["score"].rank(method="first", ascending=False),
        }
    )
    test = as_log(protocol.test)
    new_pairs = test.select(~test.is_pair_in(as_log(protocol.train)))
    scores = swar.evaluate(lists.astype({"rank": int}), new_pairs, metrics=protocol.metrics)
    return {metric: scores[metric] for metric in protocol.metrics}


def placements(bench: Bench) -> list[dict[str, object]]:
    """Each beside a batch of the same model with neither. The fit is not timed."""
    rows = []
    for name in PLACEMENT_LOGS:
        protocol = protocol_of(name, bench.data)
        model = swar.RuleRecommender(n_jobs=bench.threads).fit(protocol.train)
        batch = partial(model.recommend, n=LIST_LENGTH)
        works = {"plain": batch, "recent": partial(batch, recent=protocol.train)}
        if protocol.attributes is not None:
            described = protocol.fit(n_jobs=bench.threads)
            works["attributes"] = partial(described.recommend, n=LIST_LENGTH)
        runs = bench.race(works)
        plain = runs.pop("plain").seconds
        ratios = {f"{work}, × plain": run.seconds / plain for work, run in runs.items()}
        rows.append({"log": name, "plain, s": plain} | ratios)
    return rows


def memory(bench: Bench) -> list[dict[str, object]]:
    matrix = matrix_of("gowalla", bench)
    return [
        {"model": model} | in_fresh_process(memory_of, model, matrix, bench.threads)
        for model in PEERS | OURS
    ]


def memory_of(model: str, matrix: sparse.csr_matrix, threads: int) -> dict[str, float]:
    work = (PEERS | OURS)[model]
    work(matrix[:100], threads)  # imports what it needs
    with peak_memory() as used:
        work(matrix, threads)
    return {"peak, MB": used.peak, "added by the work, MB": used.added}


def threads(bench: Bench) -> list[dict[str, object]]:
    rows = []
    for name in LOGS:
        counts = {f"{count} threads, s": count for count in (1, max(2, bench.threads))}
        matrix = matrix_of(name, bench)
        runs = bench.race({key: partial(rules, matrix, count) for key, count in counts.items()})
        seconds = {key: run.seconds for key, run in runs.items()}
        one, many = seconds.values()
        rows.append({"log": name, **seconds, "speed-up": one / many})
    return rows


def simd_levels(bench: Bench) -> list[dict[str, object]]:
    works = {name: partial(rules, matrix_of(name, bench), 1) for name in LOGS}
    return [
        {"level": level} | {f"{name}, s": run.seconds for name, run in bench.race(works).items()}
        for level in each_simd_level()
    ]


def single_query(bench: Bench) -> list[dict[str, object]]:
    from implicit.als import AlternatingLeastSquares

    matrix = matrix_of("gowalla", bench)
    model = swar.RuleRecommender().fit(matrix)
    with warnings.catch_warnings(action="ignore"):  # of BLAS threads during its fit
        als = AlternatingLeastSquares(iterations=2, num_threads=1, random_state=0)
        als.fit(matrix, show_progress=False)  # more iterations would not change a query's cost
    users = np.random.default_rng(0).choice(matrix.shape[0], SINGLE_QUERIES).tolist()
    rows = [matrix[user] for user in users]
    calls = {
        "implicit's ALS, recommend": [
            partial(als.recommend, user, row, N=LIST_LENGTH)
            for user, row in zip(users, rows, strict=True)
        ],
        "swar, recommend_for": [
            partial(model.recommend_for, row.indices.tolist(), n=LIST_LENGTH) for row in rows
        ],
        "swar, recommend": [partial(model.recommend, user, n=LIST_LENGTH) for user in users],
    }
    runs = bench.race({name: partial(call_times, each) for name, each in calls.items()})
    medians = {name: statistics.median(run.result) for name, run in runs.items()}
    peer = next(iter(medians.values()))
    return [
        {"call": name, "median, µs": 1e6 * median, "× the peer": peer / median}
        for name, median in medians.items()
    ]


def call_times(calls: list[Callable[[], Any]]) -> list[float]:
    return [timed(call).seconds for call in calls]


def long_lists(bench: Bench) -> list[dict[str, object]]:
    log = swar.simulate_names(**NAMELING)
    matrix = log.to_matrix()[0]

    def whole(n: int) -> int:
        return len(rules(matrix, bench.threads, n))

    def streamed(n: int) -> int:
        model = swar.RuleRecommender(target_events=["ENTER_SEARCH"], n_jobs=bench.threads)
        return sum(map(len, model.fit(log).recommend_batches(n=n)))

    rows = []
    for name, work in {"matrix to one frame": whole, "events to batches": streamed}.items():
        short, long = bench.race({str(n): partial(work, n) for n in (20, 1000)}).values()
        seconds = {"top 20, s": short.seconds, "top 1000, s": long.seconds}
        rows.append({"work": name, **seconds, "ratio": long.seconds / short.seconds})
    return rows
