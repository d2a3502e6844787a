"""Quick fits of a simulated Tweedie response, or of successes or proportions out of trials."""

from functools import cache

import numpy as np

from treed import TreedRegressor, TreedSumRegressor
from trees.simulated import QUICK, table, true_mean
from trees.sum import simulated as sums


@cache
def tree_and_sum(kind):
    X, y = table("gamma", 300)
    generator, options = np.random.default_rng(1), {"family": "tweedie"}
    y *= generator.random(300) < 0.7
    if kind != "tweedie":
        X["n"], options = generator.integers(1, 30, 300), {"family": "binomial", "trials": "n"}
        y = generator.binomial(X.n, true_mean(X, "binomial")) / (1 if kind == "successes" else X.n)
    models = TreedRegressor(**options, **QUICK), TreedSumRegressor(**options, **sums.QUICK)
    return *(model.fit(X, y) for model in models), X, y
