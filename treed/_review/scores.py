"""How well a model predicts some rows, beside one GLM."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import KFold

from treed._arrays import Floats, weighted_moments
from treed._data.design import Values
from treed._data.features import CategoricalFeature
from treed._families.classes import Binomial
from treed._review.groups import NORMAL_95
from treed._review.rows import Model, Rows
from treed._tree.estimators import TreedClassifier, TreedRegressor
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.tree import Tree

GLM_ROWS = 30_000
N_FOLDS = 4
GLM_COEFFICIENTS = 200


def deviances(rows: Rows) -> Floats:
    """Of each row."""
    schema = rows.schema
    if schema.family.has_trials:
        actual, expected = (each[:, 0] / rows.sizes for each in (rows.observed, rows.predicted))
        return rows.sizes * Binomial().deviance(actual, expected, 1)
    own = slice(-schema.n_outputs, None)  # of two classes, the second
    with np.errstate(all="ignore"):
        by_output = schema.family.deviance(
            rows.observed[:, own], rows.predicted[:, own], _dispersion(schema)
        )
    return by_output.sum(axis=1)


def mean_deviance(rows: Rows) -> float:
    return float(np.average(deviances(rows), weights=rows.weights))


def gain(rows: Rows, baseline: Rows) -> tuple[float, float]:
    """The share of the baseline's deviance that is saved, and half of its 95% interval."""
    own, others, base = deviances(rows), deviances(baseline), mean_deviance(baseline)
    with np.errstate(all="ignore"):
        ratio = np.divide(mean_deviance(rows), base)
        _, spread = weighted_moments((own - ratio * others) / base, rows.weights)  # delta method
    return float(1 - ratio), float(NORMAL_95 * spread / np.sqrt(rows.weights.sum()))


def by_one_mean(rows: Rows, offset: Floats) -> Rows:
    """The rows as their own mean predicts them, with any exposure and offset."""
    schema, shares = rows.schema, np.average(rows.observed, axis=0, weights=rows.weights)
    if schema.family.has_trials:
        intercept = Binomial().intercept(rows.observed[:, 0] / rows.sizes, rows.mass, offset)
        return replace(
            rows, predicted=(rows.sizes * schema.link.inverse(intercept + offset))[:, None]
        )
    if not offset.any():
        return replace(rows, predicted=np.broadcast_to(shares, rows.observed.shape))
    intercept = schema.family.intercept(rows.observed[:, -1], rows.weights, offset)
    means = schema.link.inverse(intercept + offset)[:, None]
    return replace(rows, predicted=np.hstack([1 - means, means]) if schema.labels else means)


def trained_glm(model: Model) -> Tree | None:
    """The tree of one leaf, if the search kept it and its leaf has regressors."""
    sampled = model.__fitted__()
    if not isinstance(sampled, SampledTrees) or not sampled.design.terms:
        return None
    roots = sampled.frontier[sampled.sizes[sampled.frontier] == 1].tolist()
    return Tree(sampled, roots[0], extrapolate=False, n_jobs=None) if roots else None


def by_own_glms(rows: Rows, values: Values) -> tuple[Rows, Rows]:
    """As a GLM on the model's features predicts them: fitted to all, and cross-validated."""
    schema = rows.schema
    X = pd.DataFrame({"offset": values.offset})
    for column, feature in schema.design.features.items():
        cells = values.by_column[column]
        X[str(column)] = pd.Categorical(cells) if isinstance(feature, CategoricalFeature) else cells
    options: dict[str, Any] = {
        "offset": "offset" if values.offset.any() else None,
        "max_regressors": GLM_COEFFICIENTS // schema.n_outputs,
        "max_depth": 0,
        "n_chains": 1,
        "n_steps": 1,
        "random_state": 0,
    }
    glm: Any = TreedClassifier(**options)
    y = rows.observed.argmax(axis=1)
    if schema.family.has_trials:
        X["trials"], y = rows.sizes, np.rint(rows.observed[:, 0])
        glm = TreedRegressor(family="binomial", trials="trials", **options)
    elif schema.classes is None:
        glm = TreedRegressor(family=schema.family.name, **schema.family.chosen, **options)
        y = rows.observed[:, 0]

    def predictions(train: NDArray[np.intp], test: Any) -> Floats:
        train = train[:GLM_ROWS]
        glm.fit(X.iloc[train], y[train], rows.weights[train])
        if schema.classes is None:
            return glm.predict(X.iloc[test])[:, None]
        shares = np.zeros_like(rows.predicted[test])
        shares[:, glm.classes_] = glm.predict_proba(X.iloc[test])
        return shares

    order, held_out = np.random.default_rng(0).permutation(len(X)), np.empty_like(rows.predicted)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they would be about a model that is not the user's
        for train, test in KFold(N_FOLDS).split(order):
            held_out[order[test]] = predictions(order[train], order[test])
        fitted = predictions(order, slice(None))
    return replace(rows, predicted=fitted), replace(rows, predicted=held_out)


def _dispersion(schema: Any) -> float:
    """Only the negative binomial's deviance depends on it."""
    return (schema.hyperparameters if isinstance(schema, SampledTrees) else schema).dispersion
