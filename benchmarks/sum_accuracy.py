"""Sums at their defaults beside the boosters. The parts are tables, peers, policies and bands."""

import numpy as np
import treed_peers as peers
from harness import Bench, report
from scipy import special, stats
from treed_tables import POLICY_TARGETS, TARGETS, Table

from treed import TreedSumClassifier, TreedSumRegressor

NINE_TABLES = [name for name in TARGETS if name != "datacar"]
SEEDS = (0, 1, 2)
BAND_SEEDS, BAND_ROWS = 12, 4000


def run(bench: Bench) -> None:
    if bench.wants("tables") or bench.wants("peers"):
        tables(bench)
    for part in (policies, bands):
        if bench.wants(part.__name__):
            part(bench)


def tables(bench: Bench) -> None:
    """The part `peers` adds EBM and CatBoost, which are slow."""
    rows, losses = [], []
    for name in NINE_TABLES:
        table = Table.read(bench.data, name)
        own = {"LightGBM": peers.boosting(table, bench.threads)["loss"]}
        if bench.wants("peers"):
            own["CatBoost"] = peers.catboost(table, bench.threads)["loss"]
            own["EBM"] = peers.ebm(table, bench.threads)["loss"]
        for label, bound in (("pairs", 2), ("no bound", None)) * bench.wants("tables"):
            fits = [
                table.fit_sum(max_interaction=bound, n_jobs=bench.threads, random_state=seed)
                for seed in SEEDS
            ]
            own |= {
                f"{label}, seed {seed}": table.loss_of(fit)
                for seed, fit in zip(SEEDS, fits, strict=True)
            }
            own[label] = float(np.mean([own[f"{label}, seed {seed}"] for seed in SEEDS]))
        losses.append(own)
        rows.append({"table": name, **own})
    ratios = {
        model: float(stats.gmean([own[model] / own["LightGBM"] for own in losses]))
        for model in losses[0]
    }
    report("Test loss", [*rows, {"table": "geometric mean over LightGBM's", **ratios}])


def policies(bench: Bench) -> None:
    rows = []
    for name in POLICY_TARGETS:
        table = Table.read(bench.data, name)
        monotone = {"bm": 1} if "bm" in table.X else None
        model = table.fit_sum(monotone=monotone, n_jobs=bench.threads, random_state=0)
        peer = peers.boosting(table, bench.threads)["loss"]
        losses = {"sum": table.loss_of(model), "300 cells": table.loss_of(model.rating_table())}
        ratios = {f"{model} / LightGBM": f"{loss / peer:.4f}" for model, loss in losses.items()}
        rows.append({"table": name, "LightGBM": peer, **losses, **ratios})
    report("Policies with an exposure: test deviance", rows)


def bands(bench: Bench) -> None:
    """The share of training rows at which a 90% band holds the true term."""
    curves = [
        lambda x: np.sin(3 * x),
        lambda x: 0.8 * x,
        lambda x: 1.0 * (x > 0.3),
        lambda x: x**2,
        lambda x: 0 * x,
    ]
    pairs = {(0, 1): lambda a, b: a * b, (2, 3): lambda a, b: 0.8 * (a > 0) * b}
    rows = []
    for family in ("gaussian", "poisson", "binomial"):
        covered: dict[str, list[float]] = {"curves": [], "pairs": []}
        for seed in range(BAND_SEEDS):
            random = np.random.default_rng(seed)
            X = random.uniform(-1, 1, (BAND_ROWS, len(curves)))
            truth = sum(curve(x) for curve, x in zip(curves, X.T, strict=True))
            truth = truth + sum(pair(*X.T[list(at)]) for at, pair in pairs.items()) - 0.7
            options = {"n_jobs": bench.threads, "random_state": seed}
            if family == "binomial":
                model = TreedSumClassifier(**options).fit(
                    X, random.random(BAND_ROWS) < special.expit(truth)
                )
            else:
                y = random.normal(truth) if family == "gaussian" else random.poisson(np.exp(truth))
                model = TreedSumRegressor(family=family, **options).fit(X, y)
            own = [model.term(at) for at in range(len(curves))]
            values, shares = (
                [term.value.to_numpy() for term in own],
                [term.weight.to_numpy() / BAND_ROWS for term in own],
            )
            true_curves = [curve(x) for curve, x in zip(curves, values, strict=True)]
            for (a, b), pair in pairs.items():
                cells = pair(values[a][:, None], values[b])
                by_a, by_b = cells @ shares[b], shares[a] @ cells
                true_curves[a], true_curves[b] = true_curves[a] + by_a, true_curves[b] + by_b
                is_found = (f"x{a}", f"x{b}") in model.pairs_
                covered["pairs"].append(
                    coverage(model.term((a, b)), cells - by_a[:, None] - by_b) if is_found else 0
                )
            covered["curves"] += map(coverage, own, true_curves)
        rows.append(
            {"family": family, **{kind: float(np.mean(shares)) for kind, shares in covered.items()}}
        )
    report(f"90% bands' coverage, {BAND_SEEDS} simulated tables of {BAND_ROWS:,} rows", rows)


def coverage(term, truth: np.ndarray) -> float:
    centred = truth.ravel() - np.average(truth.ravel(), weights=term.weight)
    return float(np.average((term.lower <= centred) & (centred <= term.upper), weights=term.weight))
