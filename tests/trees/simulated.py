"""Simulated tables with a known tree, and quick fits of them."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from swar import _core
from treed import Tree, TreedClassifier, TreedRegressor

QUICK = {"n_chains": 2, "n_steps": 200, "n_draws": 5, "n_jobs": 1, "random_state": 0}
REGRESSION_FAMILIES = ("gaussian", "poisson", "negative_binomial", "gamma")
KINDS = (*REGRESSION_FAMILIES, "binomial", "multinomial", "class_shares", "constant")
COLORS = ["red", "green", "blue", "grey"]


def features(n_rows, seed=0, missing=0.0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": generator.uniform(-1, 1, n_rows),
            "b": generator.normal(50, 10, n_rows).round(1),
            "color": generator.choice(COLORS, n_rows, p=[0.4, 0.3, 0.2, 0.1]),
            "flag": generator.random(n_rows) < 0.4,
        }
    )
    for name in ("a", "color"):
        X[name] = X[name].mask(generator.random(n_rows) < missing)
    return X


def predictor(X):
    """Three segments, each with its own slope of `b`."""
    b = (X.b - 50) / 10
    warm = X.color.isin(["red", "grey"])
    return np.select([X.a > 0, warm], [1.5 + 0.5 * b, -1.5 + 0.3 * X.flag], 0.3 - 0.7 * b)


def true_mean(X, kind):
    if kind in ("gaussian", "constant"):
        return 10 + 3 * predictor(X)
    return expit(2 * predictor(X)) if kind == "binomial" else np.exp(1.5 + predictor(X))


def response(X, kind, seed=0):
    generator, mean = np.random.default_rng([seed, 1]), true_mean(X, kind)
    if kind in ("multinomial", "class_shares"):
        shares = softmax(np.outer(predictor(X), [-2, 0, 2]), axis=1)
        drawn = (generator.random((len(X), 1)) > shares.cumsum(axis=1)).sum(axis=1)
        return pd.Series(np.array(["low", "mid", "top"])[drawn], name="y")
    draw = {
        "gaussian": lambda: generator.normal(mean, np.where(X.a > 0, 2, 0.5)),
        "constant": lambda: generator.normal(mean, 1),
        "poisson": lambda: generator.poisson(mean),
        "negative_binomial": lambda: generator.poisson(mean * generator.gamma(4, 1 / 4, len(X))),
        "gamma": lambda: generator.gamma(4, mean / 4),
        "binomial": lambda: np.where(generator.random(len(X)) < mean, "yes", "no"),
    }
    return pd.Series(draw[kind](), name="y")


def table(kind, n_rows=400, seed=0, missing=0.0):
    X = features(n_rows, seed, missing)
    return X, response(X, kind, seed)


def estimator(kind, **options):
    """An estimator with short chains."""
    options = (
        QUICK | ({"leaf": "constant"} if kind in ("class_shares", "constant") else {}) | options
    )
    if kind in REGRESSION_FAMILIES:
        return TreedRegressor(family=kind, **options)
    return TreedRegressor(**options) if kind == "constant" else TreedClassifier(**options)


def fitted(kind):
    """A model with its training table, which has missing values. Tests must not change them."""
    return _fitted(kind, _core.simd_level())


@cache
def _fitted(kind, simd_level):
    X, y = table(kind, missing=0.1)
    return estimator(kind).fit(X, y), X, y


def strange_rows(n_rows=300):
    """New rows with unseen levels, far values, and gaps where training had none."""
    X = features(n_rows, seed=9, missing=0.1)
    X.loc[::7, "color"] = "mauve"
    X.loc[::5, "b"] = np.nan
    X.loc[1::11, "b"] = 140.0
    X.loc[2::13, "a"] = -4.0
    return X


def means(model, X):
    """The mean response or the class probabilities, of an estimator or a tree."""
    fitted = model._sampled if isinstance(model, Tree) else model.__fitted__()
    is_regression = fitted.classes is None
    return model.predict(X) if is_regression else model.predict_proba(X)
