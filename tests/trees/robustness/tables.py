"""Simulated tables of a few normal columns, and quick fits of either kind."""

import numpy as np
import pandas as pd
import pytest

import treed
from trees.simulated import QUICK

SHORT_SUM = {"n_trees": 12, "n_chains": 2, "n_sweeps": 40, "n_jobs": 1, "random_state": 0}
each_model = pytest.mark.parametrize("model", ["tree", "sum"])


def normal(n_rows, names="ab", seed=0):
    """The table, and a generator for its response."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n_rows, len(names))), columns=list(names)), random


def regressor(model, **options):
    if model == "tree":
        return treed.TreedRegressor(**QUICK | options)
    return treed.TreedSumRegressor(**SHORT_SUM | options)


def classifier(model, **options):
    if model == "tree":
        return treed.TreedClassifier(**QUICK | options)
    return treed.TreedSumClassifier(**SHORT_SUM | options)


def coverage(bounds, truth):
    return np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))
