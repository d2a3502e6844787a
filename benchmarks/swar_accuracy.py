"""swar's accuracy on real logs: the paper's methods, and what `tune` reaches from training data.

A run is a fit, with the log's attributes if it has any, and the top 20 for every user.
Parts for --only: table, and each name in PROTOCOLS.
"""

import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from harness import Bench, report, timed

import swar
from swar._data.interactions import LogLike, as_log
from swar._evaluation.folds import session_fold
from swar._paper.experiments import paper_methods

RETAIL_TEST_START = "2011-11-10"


@dataclass(frozen=True)
class Protocol:
    train: swar.Interactions
    test: LogLike
    metrics: tuple[str, ...]  # the last is tuned for
    validation: str
    attributes: swar.Attributes | None = None
    exclude_seen: bool = True
    query: dict[str, Any] = field(default_factory=dict)  # further options of the test alone

    def fit(self, **options: Any) -> swar.RuleRecommender:
        return swar.RuleRecommender(**options).fit(self.train, item_attributes=self.attributes)

    def scores(self, model: swar.RuleRecommender) -> str:
        query = self.query | {"exclude_seen": self.exclude_seen}
        result = swar.evaluate(model, self.test, metrics=self.metrics, **query)
        return " / ".join(f"{result[metric]:.4f}" for metric in self.metrics)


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


def ordered(frame: pd.DataFrame) -> swar.Interactions:
    return swar.Interactions.from_frame(frame, time="order")


def next_review(name: str, logs: Path) -> Protocol:
    """Each user's second last item is recent, and their last is the truth."""
    frame = pd.read_csv(logs / f"{name}.csv.gz")
    age = frame.groupby("user")["order"].transform("max") - frame["order"]
    train, recent, test = (ordered(frame[rows]) for rows in (age > 1, age == 1, age == 0))
    attributes = swar.Attributes.from_frame(pd.read_csv(logs / f"{name}_attributes.csv.gz"))
    metrics = ("hit_rate@10", "ndcg@10")
    return Protocol(train, test, metrics, "basket", attributes, query={"recent": recent})


def diginetica(logs: Path) -> Protocol:
    """Each proper prefix of each test session predicts the next click."""
    train, sessions = (
        ordered(pd.read_csv(logs / f"diginetica_{part}.csv.gz")) for part in ("train", "test")
    )
    _, test, recent, _ = session_fold(as_log(train), as_log(sessions), None)
    metrics = ("hit_rate@20", "mrr@20")
    return Protocol(train, test, metrics, "session", exclude_seen=False, query={"recent": recent})


def tafeng(logs: Path) -> Protocol:
    """Each user's last basket is the truth."""
    frame = pd.read_csv(logs / "tafeng.csv.gz")
    last = frame["order"] == frame.groupby("user")["order"].transform("max")
    train, test = ordered(frame[~last]), ordered(frame[last])
    return Protocol(train, test, ("recall@10", "ndcg@10"), "basket", exclude_seen=False)


def citeulike_parts(logs: Path) -> tuple[pd.DataFrame, pd.DataFrame, swar.Attributes]:
    train, test, words = (
        pd.read_csv(logs / f"citeulike_{part}.csv.gz") for part in ("train", "test", "words")
    )
    return train, test, swar.Attributes.from_frame(words, weight="weight")


def citeulike(logs: Path) -> Protocol:
    train, test, words = citeulike_parts(logs)
    return Protocol(swar.Interactions.from_frame(train), test, ("recall@50",), "random", words)


def citeulike_new(logs: Path) -> Protocol:
    """Every fifth item leaves training, and those are the only candidates."""
    *parts, words = citeulike_parts(logs)
    frame = pd.concat(parts)
    is_new = frame["item"] % 5 == 4
    train = swar.Interactions.from_frame(frame[~is_new])
    test = frame[is_new & frame["user"].isin(train.users)]
    query = {"items": range(4, frame["item"].max() + 1, 5)}
    return Protocol(train, test, ("recall@20", "ndcg@20"), "new_items", words, query=query)


PROTOCOLS = {
    "beauty": partial(next_review, "beauty"),
    "toys": partial(next_review, "toys"),
    "diginetica": diginetica,
    "tafeng": tafeng,
    "citeulike": citeulike,
    "citeulike_new": citeulike_new,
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
        report("The defaults, and tune at its default budget", rows)
        report("What tune chose", settings)


def seven_methods(bench: Bench, protocol: Protocol) -> list[dict[str, object]]:
    models = paper_methods(n_jobs=bench.threads)
    table = swar.compare(models, protocol.train, protocol.test, metrics=protocol.metrics)
    return table[list(protocol.metrics)].reset_index().to_dict("records")


def tuned(bench: Bench, protocol: Protocol) -> dict[str, object]:
    def fit_and_recommend(options: dict[str, object]) -> swar.RuleRecommender:
        model = protocol.fit(**options)
        model.recommend(n=20, exclude_seen=protocol.exclude_seen)
        return model

    threads, catalogue = {"n_jobs": bench.threads}, {"item_attributes": protocol.attributes}
    plain = bench.race({"plain": partial(fit_and_recommend, threads)})["plain"]
    goal = {"metric": protocol.metrics[-1], "validation": protocol.validation}
    goal |= {"exclude_seen": protocol.exclude_seen}
    search = timed(lambda: swar.tune(protocol.train, **goal, **catalogue, **threads))
    tuned_run = timed(partial(fit_and_recommend, search.result.get_params()))
    return {
        "metrics": " / ".join(protocol.metrics),
        "untuned": protocol.scores(plain.result),
        "tuned": protocol.scores(search.result),
        "trials": len(search.result.tuning_),
        "tuning, s": search.seconds,
        "in plain runs": search.seconds / plain.seconds,
        "plain run, s": plain.seconds,
        "tuned run, s": tuned_run.seconds,
        "model": search.result,
    }
