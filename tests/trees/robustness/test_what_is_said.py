"""What a fit must tell its user: columns left out or collinear, new levels, rows out of step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import get_tags

import treed
from treed._tree.reports.effects import strongest_effects
from trees.robustness.tables import classifier, each_model, normal, regressor

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("make", [regressor, classifier])
def test_leaving_out_columns_that_matter_names_the_option(make):
    X, random = normal(2000, [f"x{at}" for at in range(60)])
    y, idle = X.sum(axis=1) + random.normal(size=2000), X.x0 + random.normal(size=2000)
    y, idle = (y, idle) if make is regressor else (y > 0, idle > 0)
    with pytest.warns(UserWarning, match="max_regressors leaves 37 of 60 columns.*to 60 for all"):
        make("tree", max_depth=0).fit(X, y)
    assert make("tree", max_depth=0, max_regressors=60).fit(X, y).score(X, y) > 0.95
    make("tree", max_depth=0).fit(X, idle)


@each_model
@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("12 * a", "a and e"),
        ("12 * a + d / 2", None),
        ("a + b - 2 * c", "a and b and c and e"),
        ("a + d ** 3 / 100", "a and e"),
        ("a + d ** 3 / 5", ""),
    ],
)
def test_collinear_columns_are_named(model, formula, names, tmp_path):
    X, random = normal(2500, "abcd")
    X["e"] = X.eval(formula)
    X = X if names is None else X.drop(columns="d")
    regressor(model, max_bins=16).fit(X, X.a + random.normal(size=2500)).save(tmp_path / "model")
    summary = " ".join(treed.load(tmp_path / "model").summary().split())
    if names == "":
        assert "collinear" not in summary
    else:
        assert f"collinear: {names or 'a and d and e'}." in summary


def test_the_coefficients_name_each_set_apart():
    X, random = normal(300, "abc")
    X = X.assign(months=12 * X.a, town=random.choice(list("pqrs"), 300), twin=X.b)
    X["north"] = X.town < "r"
    table = classifier("tree", max_depth=0).fit(X, X.c > 0).best_tree_.coefficients()
    partners = dict(zip(table.feature, table.collinear, strict=True))
    pairs = {"a": "months", "b": "twin", "town": "north"}
    assert partners == pairs | {b: a for a, b in pairs.items()} | {"c": "", "(intercept)": ""}


@each_model
def test_unseen_levels_are_counted(model):
    X, random = normal(200)
    X["side"] = random.choice(["North", "South"], 200)
    fitted = regressor(model).fit(X, X.a + 3 * (X.side == "North"))
    new = X[:5].assign(side=["N", "S", "N", "North", None])
    readers = [fitted.predict, fitted.predict_interval]
    readers += [fitted.best_tree_.apply if model == "tree" else fitted.rating_table().predict]
    for read in readers:
        with pytest.warns(UserWarning, match="'side' has 2 unseen levels in 3 of 5 rows.*'N', 'S'"):
            assert np.isfinite(read(new)).all()


def test_a_leaf_shows_only_effects_that_its_own_rows_support():
    """All rows have the slope of `a`, but the middle leaf's values of it hardly vary."""
    X, random = normal(1000, "ag")
    X["g"] = np.select([X.index < 7, X.index < 60], [0, 1], 2)
    X.loc[X.g == 1, "a"] /= 100
    y = 2 * X.a + np.array([9, -9, 0])[X.g] + random.normal(size=1000)
    model = regressor("tree", split_on="g", regress_on="a", prior_scale=0.3).fit(X, y)
    table = model.best_tree_.coefficients().query("feature == 'a'")
    assert table.n.tolist() == [7, 53, 940]
    assert (table.t > 2).all()
    fitted = model.__fitted__()
    assert strongest_effects(fitted, fitted.best, 3).leaf.tolist() == [2]


@pytest.mark.parametrize("twin", ["Paris.", "paris ", "Pa ris", "Pa-ris"])
def test_lookalike_levels_stay_apart(twin):
    X = pd.DataFrame({"town": ["Paris", twin, "Lyon"] * 30})
    with pytest.warns(UserWarning, match="differ only in case, spaces or punctuation"):
        model = regressor("tree").fit(X, np.resize([0, 5, 9.0], 90) + np.resize([0, 0.1], 90))
    assert_allclose(model.predict(X[:3]), [0, 5, 9], atol=0.2)


@each_model
@pytest.mark.parametrize("dtype", ["float32", "Float32", "Float64", "Int64", "boolean"])
def test_a_level_is_found_in_any_type_of_number(model, dtype):
    levels = {"Int64": [3, 4, 2**24 + 1], "boolean": [0, 1, 1]}.get(dtype, [0.1, 0.3, 7.7])
    plain = pd.DataFrame({"k": [*levels, np.nan] * 20})
    other, y = plain.astype(dtype), np.resize([0, 5, 5, 9], 80) + np.resize([0, 0.1, 0.3], 80)
    for training in (plain, other):
        fitted = regressor(model, categorical="k").fit(training, y)
        for new in (plain, other, other.astype(float)):
            assert_array_equal(fitted.predict(new), fitted.predict(training))


@pytest.mark.parametrize("make", [regressor, classifier])
def test_the_same_labels_in_another_order(make):
    X = normal(60)[0]
    y, weights = 1 * (X.a > 0), 1 + (X.b > 0)
    model = make("tree").fit(X[::2], y[::2].reset_index(drop=True))  # other labels are no mistake
    for call in (model.fit, model.score, lambda *given: treed.plot_lift(model, *given)):
        with pytest.warns(UserWarning, match="the indexes of X and y differ"):
            call(X, y.sort_values())
        with pytest.warns(UserWarning, match="the indexes of y and sample_weight differ"):
            call(X.to_numpy(), y, weights.sort_values())
        model.fit(X, y)


@each_model
def test_tags_follow_the_options(model):
    tags = get_tags(classifier(model))
    assert tags.input_tags.categorical and tags.input_tags.allow_nan and not tags.non_deterministic
    assert tags.classifier_tags.multi_class and tags.estimator_type == "classifier"
    assert not get_tags(classifier(model, offset="a")).classifier_tags.multi_class
    assert get_tags(regressor(model, max_time=1)).non_deterministic
    assert get_tags(regressor(model, family="binomial")).target_tags.positive_only
    assert not get_tags(regressor(model)).target_tags.positive_only


@each_model
def test_log_probabilities_are_finite(model):
    X = normal(200)[0]
    fitted = classifier(model).fit(X, X.a > 0)
    assert_allclose(np.exp(fitted.predict_log_proba(X)), fitted.predict_proba(X))
    assert np.isfinite(fitted.predict_log_proba(1e6 * X)).all()
