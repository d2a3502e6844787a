"""The prediction kernels against a twin that reads only a tree's printed rules and coefficients."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from swar import _core
from trees.simulated import KINDS, estimator, fitted, means, strange_rows, table

pytestmark = pytest.mark.kernel


def naive_leaves(tree, X):
    rules = tree.rules(all_missing=True).rule
    if len(rules) == 1:
        return np.zeros(len(X), dtype=int)
    inside = np.column_stack([X.eval(rule, engine="python") for rule in rules])
    assert_array_equal(inside.sum(axis=1), 1)
    return inside.argmax(axis=1)


def naive_term(X, training, feature, level):
    if feature == "(intercept)":
        return np.ones(len(X))
    if pd.isna(level):
        return X[feature].fillna(training[feature].mean()).to_numpy(float)
    return (X[feature].astype(str) == level).to_numpy(float)


def naive_means(tree, X, training, kind, extrapolate=False):
    leaves, training_leaves = naive_leaves(tree, X), naive_leaves(tree, training)
    predictors = {}
    for row in tree.coefficients().to_dict("records"):
        term, seen = (
            naive_term(rows, training, row["feature"], row["level"]) for rows in (X, training)
        )
        seen = seen[training_leaves == row["leaf"]]
        term = term if extrapolate else term.clip(seen.min(), seen.max())
        total = predictors.setdefault(row.get("class"), np.zeros(len(X)))
        total += (leaves == row["leaf"]) * row["estimate"] * term
    if len(predictors) > 1:
        return softmax(np.column_stack([np.zeros(len(X)), *predictors.values()]), axis=1)
    [predictor] = predictors.values()
    if kind == "binomial":
        return np.column_stack([expit(-predictor), expit(predictor)])
    return predictor if kind in ("gaussian", "constant") else np.exp(predictor)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tree_predicts_as_its_rules_and_coefficients_say(kind, simd_level):
    model, training, _ = fitted(kind)
    X, tree = strange_rows(), model.best_tree_
    assert tree.n_leaves > 1
    assert_array_equal(tree.apply(X), naive_leaves(tree, X))
    assert_allclose(means(tree, X), naive_means(tree, X, training, kind), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binomial", "multinomial"])
def test_a_model_predicts_the_average_of_its_draws(kind, simd_level):
    model, X = fitted(kind)[0], strange_rows(1100)
    assert len(model.trees_) == 10
    expected = np.mean([means(tree, X) for tree in model.trees_], axis=0)
    assert_allclose(means(model, X), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("extrapolate", [False, True])
@pytest.mark.parametrize("kind", ["gamma", "multinomial", "constant"])
def test_predictors_and_variances_of_pairs(kind, extrapolate):
    fits, generator = fitted(kind)[0].__fitted__().leaves, np.random.default_rng(0)
    leaves = generator.integers(len(fits.weight), size=50, dtype=np.int32)
    rows = generator.integers(20, size=50, dtype=np.int32)
    regressors = generator.normal(0, 2, (20, fits.lower.shape[1]))
    predictors, variances = np.empty((50, fits.coefficients.shape[1])), np.empty(50)
    _core.predict_pairs(leaves, rows, regressors, fits, extrapolate, predictors, variances)
    x = regressors[rows]
    x = np.c_[np.ones(50), x if extrapolate else x.clip(fits.lower[leaves], fits.upper[leaves])]
    assert_allclose(predictors, np.einsum("pot,pt->po", fits.coefficients[leaves], x))
    assert_allclose(variances, np.einsum("ps,pst,pt->p", x, fits.covariance[leaves, 0], x))


def test_extrapolation_does_not_clip(simd_level):
    training, y = table("gaussian")
    tree, X = estimator("gaussian", extrapolate=True).fit(training, y).best_tree_, strange_rows()
    assert_allclose(tree.predict(X), naive_means(tree, X, training, "gaussian", True), rtol=1e-9)


@pytest.mark.parametrize("n_terms", [7, 8, 17])
def test_terms_that_fill_or_overflow_a_vector(n_terms, simd_level):
    generator = np.random.default_rng(n_terms)
    training, X = (
        pd.DataFrame(generator.normal(size=(150, n_terms))).add_prefix("x") for _ in "ab"
    )
    y = training.sum(axis=1) * np.sign(training.x0) + generator.normal(size=150)
    tree = estimator("gaussian", max_leaves=3).fit(training, y).best_tree_
    assert_allclose(tree.predict(X), naive_means(tree, X, training, "gaussian"), atol=1e-10)


@pytest.mark.parametrize("n_rows", [0, 1, 63, 64, 65, 511, 512, 513, 4097])
def test_a_row_predicts_the_same_in_any_batch(n_rows):
    model, X = fitted("poisson")[0], strange_rows(4100)
    assert_array_equal(model.predict(X[:n_rows]), model.predict(X)[:n_rows])


@pytest.mark.parametrize("n_cuts", [0, 1, 2, 127, 254])
def test_bins_equal_a_sorted_search(n_cuts):
    generator = np.random.default_rng(n_cuts)
    cuts = np.sort(generator.normal(size=n_cuts))
    values = np.concatenate([generator.normal(size=500), cuts, [np.nan, -1e300, 1e300]])
    codes = np.empty(len(values), dtype=np.uint8)
    _core.bin_values(values, cuts, codes)
    assert_array_equal(codes, np.where(np.isnan(values), 255, np.searchsorted(cuts, values)))


def test_shared_pairs_equal_a_count_of_pairs():
    generator = np.random.default_rng(0)
    leaves, weights = generator.integers(4, size=(3, 25), dtype=np.int32), generator.random(25)
    pairs = np.empty(3)
    _core.count_shared_pairs(leaves[0], leaves, weights, np.zeros((4, 4)), pairs)
    for other, found in zip(leaves, pairs, strict=True):
        together = sum(
            2 * weights[i] * weights[j]
            for i, j in combinations(range(25), 2)
            if leaves[0, i] == leaves[0, j] and other[i] == other[j]
        )
        assert found == pytest.approx(together + weights @ weights)
