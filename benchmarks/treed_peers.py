"""treed and its peers. Each is fitted to a table's training rows and judged on its test rows."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import peak_memory, timed
from treed_tables import Table

Row = dict[str, Any]
R_MEMORY = """
megabytes <- function(field) {
    line <- grep(field, readLines("/proc/self/status"), value = TRUE)
    as.numeric(gsub("[^0-9]", "", line)) * 1024 / 1e6
}
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- megabytes("VmRSS")
"""
RARE_LEVEL_SHARE = 0.02


def measured(fit: Callable[[], Any], judge: Callable[[Any], Row]) -> Row:
    """The memory is what the fit adds to the process, so it is only right in a fresh one."""
    with peak_memory() as memory:
        run = timed(fit)
    return {"seconds": run.seconds, "added MB": memory.added, **judge(run.result)}


def treed(table: Table, threads: int, seed: int, **options) -> Row:
    return measured(
        lambda: table.fit(n_jobs=threads, random_state=seed, **options),
        lambda model: {
            "loss": table.loss_of(model),
            "best_tree_ loss": table.loss_of(model.best_tree_),
            "leaves": model.best_tree_.n_leaves,
        },
    )


def one_glm(table: Table) -> Row:
    """statsmodels' GLM of all columns, with no penalty."""
    family = {
        "binomial": sm.families.Binomial(),
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
        "gaussian": sm.families.Gaussian(),
    }[table.family]

    def design(X: pd.DataFrame) -> dict:
        terms = pd.get_dummies(X.assign(intercept=1), drop_first=True).astype(float)
        exposure = terms.pop("exposure") if "exposure" in terms else None
        return {"exog": terms, "exposure": exposure}

    with warnings.catch_warnings(action="ignore"):  # of a singular design
        return measured(
            lambda: sm.GLM(table.y, family=family, **design(table.X)).fit(),
            lambda fit: {"loss": table.loss(fit.predict(**design(table.X_test)))},
        )


def boosting(table: Table, threads: int) -> Row:
    return measured(
        lambda: fit_lightgbm(table, threads),
        lambda booster: {"loss": table.loss(predict_lightgbm(booster, table.X_test, threads))},
    )


def fit_lightgbm(table: Table, threads: int) -> lightgbm.Booster:
    """At learning rate 0.05, with its rounds chosen by 5-fold cross-validation.

    The search ends after 50 rounds without a gain. With an exposure it fits the rate, weighted as
    the family's likelihood says.
    """
    objective = {"binomial": "binary", "gaussian": "l2"}.get(table.family, table.family)
    options = {"objective": objective, "learning_rate": 0.05, "num_threads": threads, "verbose": -1}
    X, y, weights = table.X, table.y, None
    if "exposure" in X:
        exposure = X.exposure.to_numpy()
        X, y = X.drop(columns="exposure"), y / exposure
        weights = np.sqrt(exposure) if table.family == "tweedie" else exposure
    rows = lightgbm.Dataset(X, y, weight=weights, free_raw_data=False)
    stop = lightgbm.early_stopping(50, verbose=False)
    curves = lightgbm.cv(options, rows, 3000, nfold=5, stratified=False, callbacks=[stop])
    return lightgbm.train(options, rows, len(next(iter(curves.values()))))


def predict_lightgbm(booster: lightgbm.Booster, X: pd.DataFrame, threads: int) -> np.ndarray:
    if "exposure" not in X:
        return booster.predict(X, num_threads=threads)
    return X.exposure.to_numpy() * predict_lightgbm(booster, X.drop(columns="exposure"), threads)


def ebm(table: Table, threads: int) -> Row:
    """interpret's explainable boosting machine, at its defaults."""
    from interpret import glassbox

    if table.family == "binomial":
        model = glassbox.ExplainableBoostingClassifier(n_jobs=threads)
    else:
        objective = "rmse" if table.family == "gaussian" else f"{table.family}_deviance"
        model = glassbox.ExplainableBoostingRegressor(objective=objective, n_jobs=threads)
    with warnings.catch_warnings(action="ignore"):
        run = timed(lambda: model.fit(table.X, table.y))
    return {"seconds": run.seconds, "loss": table.loss_of(model)}


def catboost(table: Table, threads: int) -> Row:
    """At its defaults. It has no Gamma loss, so Tweedie's with a power of 1.99 stands in."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = list(table.X.select_dtypes("category"))
    X, X_test = (rows.astype(dict.fromkeys(categories, str)) for rows in (table.X, table.X_test))
    losses = {"gaussian": "RMSE", "poisson": "Poisson", "gamma": "Tweedie:variance_power=1.99"}
    model = (CatBoostClassifier if table.family == "binomial" else CatBoostRegressor)(
        loss_function=losses.get(table.family),
        cat_features=categories,
        thread_count=threads,
        verbose=False,
        allow_writing_files=False,
    )
    unit = table.y.mean() if table.family in ("poisson", "gamma") else 1  # it starts at a mean of 1
    run = timed(lambda: model.fit(X, table.y / unit))
    means = (
        model.predict_proba(X_test)[:, 1]
        if table.family == "binomial"
        else unit * model.predict(X_test)
    )
    return {"seconds": run.seconds, "loss": table.loss(means)}


def partykit(table: Table, limit: float) -> Row:
    """glmtree or lmtree at its defaults: numeric columns regress, and all columns split."""
    X, X_test = table.X.copy(), table.X_test.copy()
    for column in X.select_dtypes("category"):  # its search is exponential in the levels
        shares = X[column].value_counts(normalize=True)
        rare = shares.index[shares < RARE_LEVEL_SHARE]
        for rows in (X, X_test):
            rows[column] = "_" + rows[column].astype(str).mask(rows[column].isin(rare), "rare")
    regressors, splits = "+".join(X.select_dtypes("number")) or "1", "+".join(X)
    call = "lmtree(" if table.family == "gaussian" else f"glmtree(family = {table.family}, "
    fit = f"{call}formula = y ~ {regressors} | {splits}, data = cbind(X, y))"
    means = 'predict(model, X_test, type = "response")'
    return _in_r("partykit", fit, means, replace(table, X=X, X_test=X_test), limit)


def tgp(table: Table, limit: float, *, predict: bool) -> Row:
    """btlm at its defaults. It predicts while it samples, so it is timed without."""
    X, X_test = (
        pd.get_dummies(rows, drop_first=True).astype(float) for rows in (table.X, table.X_test)
    )
    fit = f"btlm(X, y$y, XX = {'X_test' if predict else 'NULL'}, pred.n = FALSE, verb = 0)"
    means = "model$ZZ.mean" if predict else "NULL"
    return _in_r("tgp", fit, means, replace(table, X=X, X_test=X_test), limit)


def _in_r(library: str, fit: str, means: str, table: Table, limit: float) -> Row:
    """Only `fit` is timed: not R's start, nor reading the frames. `limit` is in seconds."""
    frames = {"X": table.X, "y": pd.DataFrame({"y": table.y}), "X_test": table.X_test}
    script = [
        f"library({library})",
        *(f'{name} <- read.csv("{name}.csv", stringsAsFactors = TRUE)' for name in frames),
        "set.seed(0)",
        R_MEMORY,
        f'seconds <- system.time(model <- {fit})[["elapsed"]]',
        'added <- megabytes("VmHWM") - before',
        f'write(c(seconds, added, {means}), "result.txt", ncolumns = 1)',
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "peer.R").write_text("\n".join(script))
        try:
            run = subprocess.run(
                ["Rscript", "peer.R"], cwd=folder, capture_output=True, text=True, timeout=limit
            )
        except subprocess.TimeoutExpired:
            return {"note": f"stopped after {limit} s"}
        except FileNotFoundError:
            return {"note": "Rscript is not installed"}
        if run.returncode:
            return {"note": f"R failed: {' '.join(run.stderr.split())[-200:]}"}
        seconds, added, *predicted = np.loadtxt(Path(folder, "result.txt")).tolist()
    row = {"seconds": seconds, "added MB": added}
    return {**row, "loss": table.loss(np.array(predicted))} if predicted else row
