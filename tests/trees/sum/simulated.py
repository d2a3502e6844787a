"""Quick sums of the simulated tables."""

from functools import cache

import numpy as np
from scipy.special import logit

from swar import _core
from treed import TreedSumClassifier, TreedSumRegressor
from trees import simulated

QUICK = {"n_trees": 12, "n_chains": 2, "n_sweeps": 40, "n_draws": 8, "n_jobs": 1, "random_state": 0}
FAMILIES = (*simulated.REGRESSION_FAMILIES, "tweedie")
KINDS = (*FAMILIES, "binomial", "multinomial")


def table(kind, n_rows=400, seed=0, missing=0.0):
    """With a postcode, some of whose levels matter. From 200 rows it has too many for the trees."""
    X, y = simulated.table("gamma" if kind == "tweedie" else kind, n_rows, seed, missing)
    random = np.random.default_rng([seed, 2])
    codes = random.permutation(n_rows) % (130 if n_rows >= 200 else 10)
    X["postcode"] = [f"P{code:02}" for code in codes]
    if kind in ("gamma", "tweedie"):
        y *= np.where(codes % 4 == 0, 2, 1)
    return X, y * (random.random(n_rows) < 0.7) if kind == "tweedie" else y


def estimator(kind, **options):
    if kind in FAMILIES:
        return TreedSumRegressor(family=kind, **QUICK | options)
    return TreedSumClassifier(**QUICK | options)


def fitted(kind, max_interaction=2):
    """A model with its training table, which has missing values. Tests must not change them."""
    return _fitted(kind, max_interaction, _core.simd_level())


@cache
def _fitted(kind, max_interaction, simd_level):
    X, y = table(kind, missing=0.1)
    return estimator(kind, max_interaction=max_interaction).fit(X, y), X, y


def strange_rows(n_rows=300):
    return simulated.strange_rows(n_rows).assign(postcode=np.resize(["P07", "new", None], n_rows))


def means(model, X):
    return model.predict(X) if model.__fitted__().classes is None else model.predict_proba(X)


def linear_predictor(model, X):
    """Of a model with one."""
    link = model.__fitted__().link.name
    if link == "logit":
        return logit(model.predict_proba(X)[:, 1])
    return np.log(model.predict(X)) if link == "log" else model.predict(X)
