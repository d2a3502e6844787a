"""swar's accuracy on real logs: the paper's methods, and what `tune` reaches from training data.

A run is a fit and the top 20 for every user.
Parts for --only: table, gowalla, amazon_cds, deskdrop, online_retail.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import Bench, report, timed

import swar
from swar._paper.experiments import paper_methods

RETAIL_TEST_START = "2011-11-10"


@dataclass(frozen=True)
class Protocol:
    train: swar.Interactions
    test: swar.Interactions
    metrics: tuple[str, ...]  # the last is tuned for
    validation: str


def fixed_split(name: str, logs: Path) -> Protocol:
    train, test = (swar.read_log(logs / f"{name}_{part}.csv.gz") for part in ("train", "test"))
    return Protocol(train, test, ("recall@20", "ndcg@20"), "random")


def deskdrop(logs: Path) -> Protocol:
    log = swar.read_log(logs / "deskdrop.csv.gz", event="event", time="time")
    return Protocol(*swar.split_last(log, ties="row"), ("map@1000",), "last")


def online_retail(logs: Path) -> Protocol:
    """What known customers buy for the first time in the last 30 days."""
    columns = {"user": "CustomerID", "item": "StockCode", "time": "InvoiceDate"}
    log = swar.read_log(logs / "online_retail.csv.gz", quantity="Quantity", **columns)
    train, test = swar.split_time(log, at=RETAIL_TEST_START)
    later = test.to_frame()
    known = swar.Interactions.from_frame(later[later["user"].isin(train.users)])
    return Protocol(train, known, ("ndcg@10",), "time")


PROTOCOLS = {
    "gowalla": partial(fixed_split, "gowalla"),
    "amazon_cds": partial(fixed_split, "amazon_cds"),
    "deskdrop": deskdrop,
    "online_retail": online_retail,
}


def run(bench: Bench) -> None:
    logs = bench.data / "logs"
    # Returns, anonymous rows and repeat purchases are dropped by the protocols' design.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if bench.wants("table"):
            report("The paper's methods on Deskdrop", seven_methods(bench, deskdrop(logs)))
        rows = [
            {"log": name, **tuned(bench, load(logs))}
            for name, load in PROTOCOLS.items()
            if bench.wants(name)
        ]
    if rows:
        settings = [{"log": row["log"], "model": row.pop("model")} for row in rows]
        report("The paper's method, and tune at its default budget", rows)
        report("What tune chose", settings)


def seven_methods(bench: Bench, protocol: Protocol) -> list[dict[str, object]]:
    models = paper_methods(n_jobs=bench.threads)
    table = swar.compare(models, protocol.train, protocol.test, metrics=protocol.metrics)
    return table[list(protocol.metrics)].reset_index().to_dict("records")


def tuned(bench: Bench, protocol: Protocol) -> dict[str, object]:
    def scores(model: swar.RuleRecommender) -> str:
        result = swar.evaluate(model, protocol.test, metrics=protocol.metrics)
        return " / ".join(f"{result[metric]:.4f}" for metric in protocol.metrics)

    def fit_and_recommend(options: dict[str, object]) -> swar.RuleRecommender:
        model = swar.RuleRecommender(**options).fit(protocol.train)
        model.recommend(n=20)
        return model

    threads = {"n_jobs": bench.threads}
    plain = bench.race({"plain": partial(fit_and_recommend, threads)})["plain"]
    goal = {"metric": protocol.metrics[-1], "validation": protocol.validation}
    search = timed(lambda: swar.tune(protocol.train, **goal, **threads))
    tuned_run = timed(partial(fit_and_recommend, search.result.get_params()))
    return {
        "metrics": " / ".join(protocol.metrics),
        "paper's method": scores(plain.result),
        "tuned": scores(search.result),
        "trials": len(search.result.tuning_),
        "tuning, s": search.seconds,
        "in plain runs": search.seconds / plain.seconds,
        "plain run, s": plain.seconds,
        "tuned run, s": tuned_run.seconds,
        "model": search.result,
    }
