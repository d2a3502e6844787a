"""Bad input gives an error that names its cause, and odd input gives a sound result."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import treed
from trees.simulated import KINDS, estimator, fitted, means, table

pytestmark = pytest.mark.kernel

NEVER_VALID = [np.nan, np.inf, "nonsense", 1j, object(), [[1]]]
OUT_OF_RANGE = {
    "family": [None, "binomial", 1],
    "leaf": [None, 0],
    "split_on": [["nope"], [9], [-1], [True], [0.5]],
    "regress_on": [["nope"], [9]],
    "categorical": [["nope"], [True, False]],
    "offset": [9, True, ["a"]],
    "exposure": [9, ["a"]],
    "trials": [9, "b"],
    "variance_power": [1, 2, None],
    "split_prob": [-0.1, 1, None],
    "depth_penalty": [-1, 1e9, None],
    "prior_scale": [0, -1, 1e300, None],
    "prior_mean": [0, None],
    "standardize": [None, 1],
    "min_samples_leaf": [0, -1],
    "max_depth": [-1, 1.5, 2**70],
    "max_leaves": [0, 1025, True],
    "max_bins": [1, 256, None],
    "max_levels": [1, 255, None],
    "max_regressors": [-1, 1024],
    "extrapolate": [None, 0],
    "n_chains": [0, 1025],
    "n_steps": [0, 10**13, 1e3],
    "n_draws": [0, 10**7],
    "max_time": [0, -1],
    "moves": [(), ("grow",), ("grow", "prune", "hop"), None],
    "predict_with": [None],
    "n_jobs": [0, 10**6, 1.0],
    "random_state": [-1, 0.5],
    "sigma_df": [0, -1, None],
    "sigma_scale": [0, -1, None],
    "dispersion": [0, -1, "leaf", None],
}


@pytest.mark.parametrize("option", estimator("poisson").get_params())
def test_every_option_out_of_range(option):
    X, y = table("poisson", 20)
    for value in OUT_OF_RANGE[option] + NEVER_VALID:
        with pytest.raises((ValueError, TypeError), match=option):
            estimator("poisson").set_params(**{option: value}).fit(X, y)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("poisson", -2, "'y' must be a count, never negative, but holds -2 at row 3"),
        ("negative_binomial", -1, "'y' must be a count, never negative, but holds -1"),
        ("gamma", 0, "'y' must be positive for family='gamma', but holds 0 at row 3"),
        ("gaussian", np.nan, r"'y' must be present in every row, but holds .*NaN.* at row 3"),
        ("gamma", 1e-300, "'y' must not be as near 0 as 1e-100, but holds 1e-300"),
        ("poisson", 1e20, r"'y' must be a count up to 1e\+15"),
        ("gaussian", np.inf, "'y' holds inf"),
        ("gaussian", "12 kg", "'y' must hold numbers, but holds '12 kg'"),
        ("binomial", None, "'y' must be present in every row, but holds .* at row 3"),
        ("binomial", 7, "'y' must be text or numbers, not int and str"),
    ],
)
def test_a_bad_response_is_named(kind, value, message):
    X, y = table(kind, 20)
    y = y.astype(object)
    y[3] = value
    with pytest.raises((ValueError, TypeError), match=message):
        estimator(kind).fit(X, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["no"] * 2000, "'y' has only one class, 'no'"),
        (np.arange(2000), "2,000 classes, such as 0, and the limit is 100. It may be an id"),
        (np.arange(2000) / 2, "continuous, with values such as 0.5; use TreedRegressor"),
        ([0, 1], "one value for each of 2,000 rows"),
    ],
)
def test_bad_classes_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        estimator("binomial").fit(np.ones((2000, 1)), y)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, -np.inf, 2], "column 'x' holds -inf"),
        ([1, 1e200, 2], r"column 'x' holds 1e\+200"),
        ([1, 10**400, 2], "column 'x' must hold numbers"),
        ([1j, 2, 3], "column 'x' holds complex numbers"),
        (pd.to_timedelta([1, 2, 3], "D"), "column 'x' holds durations"),
        ([[1], [2], [3]], r"column 'x' holds \[1\]"),
    ],
)
def test_a_bad_feature_is_named(column, message):
    X = pd.DataFrame({"x": pd.Series(column, dtype=object if 10**400 in list(column) else None)})
    with pytest.raises((ValueError, TypeError), match=message):
        estimator("gaussian").fit(X, [1, 2, 3])
    model = estimator("gaussian").fit(pd.DataFrame({"x": [1, 2, 4]}), [1, 2, 3])
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict(X)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((0, 2)), {}, "X must have 1 to .* rows, not 0"),
        (pd.DataFrame(index=range(3)), {}, "X must have 1 to 10,000 columns, not 0"),
        (np.ones((3, 10_001)), {}, "X must have 1 to 10,000 columns"),
        (np.eye(3).repeat(400, axis=1), {"regress_on": None}, "regress_on makes 1,200 terms"),
        (np.eye(3) * 1e-200, {}, "column 'x0' varies by only 1e-200"),
        (np.ones(3), {}, "Expected 2D array"),
        (sparse.eye(3), {}, "dense data is required"),
        ("table.csv", {}, "X must be an array or a data frame"),
        (pd.DataFrame(np.eye(3), columns=list("aab")), {}, "2 columns named 'a'"),
        (np.eye(3), {"exposure": 0}, "exposure 'x0' must be positive, but holds 0 at row 1"),
        (np.eye(3) + 1, {"exposure": 0, "split_on": [0]}, "'x0', which is the exposure"),
        (np.full((3, 1), np.nan), {"offset": 0}, "offset 'x0' must be present"),
        (np.eye(3) * 5000, {"offset": 0}, "offset 'x0' .* link scale"),
    ],
)
def test_a_bad_table_is_refused(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator("poisson", **options).fit(X, [1, 2, 3])


@pytest.mark.parametrize(
    "weights", [[1, -1, 1], [1, np.nan, 1], [0, 0, 0], [1, 2], [1e16] * 3, "w"]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        estimator("gaussian").fit(np.eye(3), [1, 2, 3], weights)


def test_weights_that_sum_to_one_are_pointed_out():
    with pytest.warns(UserWarning, match="sample_weight sums to 1 over 50 rows"):
        estimator("gaussian").fit(*table("gaussian", 50), np.full(50, 1 / 50))


def test_a_rate_as_a_count_gets_a_pointer_to_exposure():
    with pytest.warns(UserWarning, match="holds 0.5, which is not a count.* exposure"):
        estimator("poisson").fit(np.eye(3), [1, 0.5, 3])


def test_levels_of_another_type_at_prediction_are_refused():
    model, X, _ = fitted("gaussian")
    with pytest.raises(ValueError, match="'color' holds numbers such as '1', but in training"):
        model.predict(X.assign(color=1))
    with pytest.raises(ValueError, match="'a' must hold numbers, but holds 'high'"):
        model.predict(X.assign(a="high"))


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [
        ("gaussian", lambda model, X: model.predict_interval(X, level=90), "level"),
        ("gaussian", lambda model, X: model.predict_interval(X, kind="new"), "kind"),
        ("binomial", lambda model, X: model.predict_interval(X, kind="observation"), "kind"),
        ("multinomial", lambda model, X: model.predict_interval(X), "two classes"),
        ("gaussian", lambda model, X: model.groups(by="size"), "by"),
        ("gaussian", lambda model, X: model.groups(n_groups=0), "n_groups"),
        ("gaussian", lambda model, X: model.best_tree_.predict_proba(X), "classifier"),
        ("gaussian", lambda model, X: model.best_tree_.coefficients(exponentiate=True), "link"),
        ("gaussian", lambda model, X: model.best_tree_.coefficients(per="step"), "per"),
        ("gaussian", lambda model, X: model.best_tree_.to_sql(output="class"), "output"),
        ("binomial", lambda model, X: model.best_tree_.to_sql(of_class="maybe"), "of_class"),
    ],
)
def test_bad_arguments_of_methods(kind, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*fitted(kind)[:2])


@pytest.mark.parametrize("method", ["frontier", "groups", "diagnostics", "summary", "variable_use"])
def test_a_model_must_be_fitted_first(method):
    with pytest.raises(NotFittedError):
        getattr(estimator("gaussian"), method)()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "disguise",
    [
        read_only,
        np.asfortranarray,
        lambda array: array.repeat(2, axis=0)[::2],
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.astype(">f8"),
        lambda array: array.astype(np.float16),
        lambda array: array.astype(np.longdouble),
        lambda array: array.astype(np.uint8),
        lambda array: array.astype(object),
        np.ma.array,
        np.ndarray.tolist,
    ],
)
def test_an_arrays_layout_and_type_do_not_matter(disguise):
    data = np.random.default_rng(0).integers(1, 200, (80, 5)).astype(float)
    arrays = data[:, :3].copy(), data[:, 3].copy(), data[:, 4] % 3 + 1
    X, y, weights = map(disguise, arrays)
    expected = estimator("poisson", exposure=2, n_steps=30).fit(*arrays).predict(arrays[0])
    model = estimator("poisson", exposure=2, n_steps=30).fit(X, y, weights)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(data[:, :3], arrays[0])


EXTREMES = [0.0, 1.0, -1.0, 5e-324, 1e-300, 1e-30, 1e15, 1e99, -1e99, np.nan]
EDGE_OPTIONS = {
    "split_prob": [0, 1 - 1e-12],
    "depth_penalty": [0, 1000],
    "prior_scale": [1e-8, 1e8],
    "prior_mean": ["zero"],
    "standardize": [False],
    "min_samples_leaf": [1e-300, 1, 1e300],
    "max_bins": [2, 255],
    "max_regressors": [0],
    "extrapolate": [True],
    "n_steps": [1],
    "n_draws": [1, 50],
    "n_chains": [1],
    "max_time": [1e-9],
    "categorical": [[0]],
    "offset": [0],
    "dispersion": [1e-8, 1e8, "leaf"],
    "sigma_scale": [1e-300, 1e300],
    "sigma_df": [1e-8, 1e8],
}


@st.composite
def odd_problems(draw):
    kind, n_rows = draw(st.sampled_from(KINDS)), draw(st.sampled_from([1, 2, 3, 12, 40]))
    generator = np.random.default_rng(draw(st.integers(0, 99)))

    def column():
        values = generator.integers(draw(st.sampled_from([1, 2, 50])), size=n_rows) + 1.0
        values *= draw(st.sampled_from([1, 1, 1, 1e-99, 1e-20, 1e12, 1e95]))
        values[: draw(st.sampled_from([0, 0, 1]))] = draw(st.sampled_from(EXTREMES))
        return values

    X = np.column_stack([column() for _ in range(draw(st.integers(1, 3)))])
    model = estimator(kind, n_steps=20, n_draws=2)
    y = column() if hasattr(model, "family") else np.arange(n_rows) % (2 + (kind != "binomial"))
    for name in draw(st.lists(st.sampled_from(sorted(EDGE_OPTIONS)), max_size=3)):
        if hasattr(model, name):
            model.set_params(**{name: draw(st.sampled_from(EDGE_OPTIONS[name]))})
    return model, X, y, draw(st.sampled_from([None, None, column()]))


@settings(max_examples=80)
@given(odd_problems())
def test_odd_problems_give_a_sound_model_or_a_clear_error(tmp_path_factory, problem):
    model, X, y, weights = problem
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y, weights)
    except ValueError as error:
        assert any(word in str(error) for word in ("'y'", "'x", "sample_weight", *EDGE_OPTIONS))
        return
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        counted = X if weights is None else X[weights > 0]
        predicted = means(model, counted)
        assert np.isfinite(predicted).all()
        if predicted.ndim == 1 or predicted.shape[1] == 2:
            assert not np.isnan(model.predict_interval(counted)).any()
        assert model.summary() and model.best_tree_.to_sql() and len(model.groups())
        path = tmp_path_factory.getbasetemp() / "odd.treed"
        model.save(path)
        assert_array_equal(means(treed.load(path), counted), predicted)
