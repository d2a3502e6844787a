"""Actual against expected, beside pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve

import treed
from treed._review.groups import NORMAL_95, Groups, compare
from treed._review.rows import judged_rows
from trees.simulated import estimator, fitted, table
from trees.sum import simulated as sums

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(ax):
    """Each group's label, with its actual and expected response."""
    marks = {each.get_label(): each for each in (*ax.lines, *ax.collections)}
    expected = [ends[0, 1] for ends in marks["expected"].get_segments()]
    labels = [label.get_text() for label in ax.get_xticklabels()]
    return pd.DataFrame({"actual": marks["actual"].get_ydata(), "expected": expected}, labels)


def test_by_leaf_is_weighted_and_per_unit_of_exposure():
    X, y = table("poisson", 200)
    X["years"], weights = 1.5 + X.a, np.resize([0, 1, 2.5], 200)
    model = estimator("poisson", exposure="years").fit(X, y)
    totals = pd.DataFrame({"actual": y, "expected": model.predict(X), "years": X.years})
    totals = totals.mul(weights, axis=0).groupby(model.best_tree_.apply(X)).sum()
    found = drawn(treed.plot_actual_expected(model, X, y, weights))
    assert_allclose(found, totals[["actual", "expected"]].div(totals.years, axis=0))


def test_by_levels_from_the_commonest_with_the_rest_and_the_gaps():
    model, X, y = fitted("multinomial")
    found = drawn(treed.plot_actual_expected(model, X, y, by="color", n_bins=3, of_class="mid"))
    groups = X.color.replace(["blue", "grey"], "(other)").fillna("missing")
    both = pd.DataFrame({"actual": y == "mid", "expected": model.predict_proba(X)[:, 1]})
    assert found.index.tolist() == ["red", "green", "(other)", "missing"]
    assert_allclose(found, both.groupby(groups).mean().loc[found.index])


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (np.arange(400), ["0 to 199", "200 to 399"]),
        (
            1e9 + np.arange(400),
            ["1,000,000,000 to 1,000,000,199", "1,000,000,200 to 1,000,000,399"],
        ),
        (np.repeat([1.00001, 1.00002], 200), ["1.00001", "1.00002"]),
        (np.repeat([True, False], 200), ["True", "False"]),
        (np.repeat([0.5, np.nan], 200), ["0.5", "missing"]),
        (pd.date_range("2024-01-01", periods=2).repeat(200), ["2024-01-01", "2024-01-02"]),
    ],
)
def test_by_a_column_that_the_model_does_not_use(column, labels):
    model, X, y = sums.fitted("gaussian")
    ax = treed.plot_actual_expected(model, X.assign(new=column), y, by="new", n_bins=2)
    assert drawn(ax).index.tolist() == [label[:23] + "…" * (len(label) > 24) for label in labels]
    assert_allclose(drawn(ax).actual, [y[:200].mean(), y[200:].mean()])


def test_calibration_is_scikit_learns():
    model, X, y = fitted("binomial")
    actual, expected = calibration_curve(
        y == "yes", model.predict_proba(X)[:, 1], n_bins=4, strategy="quantile"
    )
    dots = treed.plot_calibration(model, X, y, n_bins=4).lines[-1]
    assert_allclose(dots.get_data(), [expected, actual])


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "gamma", "binomial"])
def test_the_range_holds_about_95_percent_where_the_model_is_right(kind):
    model, generator = fitted(kind)[0], np.random.default_rng(1)
    X = table(kind, 20_000)[0]
    if kind == "binomial":
        y = np.where(generator.random(len(X)) < model.predict_proba(X)[:, 1], "yes", "no")
    else:
        mean = model.predict(X)
        y = generator.gamma(4, mean / 4) if kind == "gamma" else generator.poisson(mean)
    groups = Groups("", np.arange(len(X)) % 500, [""] * 500)
    z = compare(judged_rows(model, X, y, None), 0, groups).z
    assert 0.92 < np.mean(abs(z) < NORMAL_95) < 0.985


def test_trees_rating_tables_and_sums_are_taken_and_mistakes_named():
    model, X, y = sums.fitted("poisson")
    tariff, tree = model.rating_table(max_cells=20), fitted("poisson")[0].best_tree_
    for each in (tariff, tree):
        expected = drawn(treed.plot_actual_expected(each, X, y, by="b", n_bins=1)).expected
        assert_allclose(expected, each.predict(X).mean())
    traces = treed.plot_traces(model).lines
    assert_allclose(traces[1].get_ydata(), model.__fitted__().history.traces.log_likelihood[1])
    with pytest.raises(ValueError, match="has no leaves; name a column in by"):
        treed.plot_actual_expected(model, X, y)
    with pytest.raises(ValueError, match=r"by: .*'age'"):
        treed.plot_actual_expected(model, X, y, by="age")
    with pytest.raises(ValueError, match="of_class is only for a classifier"):
        treed.plot_calibration(model, X, y, of_class=1)
    with pytest.raises(TypeError, match="not str"):
        treed.plot_calibration("model", X, y)
