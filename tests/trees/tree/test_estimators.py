"""What the estimators make of ordinary and awkward tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treed
from trees.simulated import (
    KINDS,
    REGRESSION_FAMILIES,
    estimator,
    features,
    fitted,
    means,
    predictor,
    strange_rows,
    table,
    true_mean,
)


@pytest.mark.parametrize("kind", [*REGRESSION_FAMILIES, "binomial"])
def test_each_family_comes_far_closer_to_the_truth_than_one_glm(kind):
    (X, y), new = table(kind, 1000), features(500, seed=1)

    def error(**options):
        predicted = means(estimator(kind, **options).fit(X, y), new)
        return np.abs(predicted.reshape(500, -1)[:, -1] - true_mean(new, kind)).mean()

    assert error() < 0.6 * error(max_depth=0)


@pytest.mark.filterwarnings("ignore:column .empty. is left out")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [["a"], ["one"], ["a", "one"], ["a", "twin"], ["empty", "a"]])
def test_a_single_constant_duplicated_or_empty_column(kind, columns):
    X, y = table(kind, 60)
    X = X.assign(one=1.0, twin=X.a, empty=np.nan)[columns]
    assert np.isfinite(means(estimator(kind, n_steps=30).fit(X, y), X)).all()


@pytest.mark.parametrize("leaf", ["linear", "constant"])
def test_separable_classes(leaf):
    x = np.linspace(-1, 1, 200)[:, None]
    model = estimator("binomial", leaf=leaf).fit(x, x[:, 0] > 0)
    table = model.best_tree_.coefficients()
    assert np.isfinite(table[["estimate", "std_error", "lower", "upper"]]).all(axis=None)
    probabilities = model.predict_proba(10 * x)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert_array_equal(model.predict(x[::20]), x[::20, 0] > 0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_of_two_is_the_row_twice(kind):
    X, y = table(kind, 150, missing=0.1)
    weights = np.random.default_rng(0).integers(0, 3, len(X))
    rows = np.repeat(np.arange(len(X)), weights)
    weighted = estimator(kind, max_depth=0).fit(X, y, weights)
    repeated = estimator(kind, max_depth=0).fit(X.iloc[rows], y.iloc[rows])
    assert weighted.best_tree_.log_marginal_likelihood == pytest.approx(
        repeated.best_tree_.log_marginal_likelihood, abs=1e-4
    )
    assert_allclose(means(weighted, X), means(repeated, X), rtol=1e-4)


def test_weights_and_repeats_give_the_same_split_and_score():
    X, y = table("gaussian", 200)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weights)
    options = {"max_leaves": 2, "split_on": ["a"], "max_bins": 8}
    weighted = estimator("gaussian", **options).fit(X, y, weights).best_tree_
    repeated = estimator("gaussian", **options).fit(X.iloc[rows], y.iloc[rows]).best_tree_
    pd.testing.assert_frame_equal(weighted.rules(), repeated.rules())
    assert weighted.log_marginal_likelihood == pytest.approx(repeated.log_marginal_likelihood)


def test_levels_are_known_by_name():
    model, X, _ = fitted("gaussian")
    whole, blue = model.predict(X), (X.color == "blue").to_numpy()
    assert_array_equal(model.predict(X[blue].astype({"color": "category"})), whole[blue])
    reordered = pd.CategoricalDtype(["unused", "red", "grey", "green", "blue"])
    assert_array_equal(model.predict(X.astype({"color": reordered})), whole)


def test_columns_are_known_by_name():
    model, X, _ = fitted("gaussian")
    assert_array_equal(model.predict(X.assign(extra="x").iloc[:, ::-1]), model.predict(X))
    with pytest.raises(ValueError, match="no column is named 'b'; the columns are 'a', 'color'"):
        model.predict(X.drop(columns="b"))


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-23, 0), (1, 1e9), (1e90, 0), (1e-90, 0)])
def test_a_features_units_do_not_matter(scale, shift):
    X, y = table("gaussian")
    X["a"] = (X.a * 1024).round() / 1024  # so that adding 1e9 rounds nothing
    moved = X.assign(a=X.a * scale + shift)
    model = estimator("gaussian").fit(moved, y)
    assert_allclose(model.predict(moved), estimator("gaussian").fit(X, y).predict(X), atol=1e-4)
    tree = model.best_tree_
    for leaf, rule in enumerate(tree.rules().rule):
        assert_array_equal(moved.eval(rule), tree.apply(moved) == leaf)


def test_a_feature_that_is_constant_in_a_leaf_is_clipped():
    generator = np.random.default_rng(0)
    side = np.repeat([0, 1], 100)
    X = pd.DataFrame({"side": side, "z": np.where(side, generator.normal(size=200), 2.0)})
    y = 20 * side + 3 * X.z + generator.normal(size=200) * np.where(side, 1, 0.05)
    tree = estimator("gaussian", split_on=["side"], regress_on=["z"]).fit(X, y).best_tree_
    near, far = tree.predict(pd.DataFrame({"side": 0, "z": [2, 1e6]}))
    assert near == far == pytest.approx(6, abs=0.05)
    slopes = tree.coefficients().query("feature == 'z'")
    assert slopes.uninformed.tolist() == slopes.t.isna().tolist() == [True, False]


def test_an_unseen_level_or_a_new_gap_follows_the_larger_child():
    X = pd.DataFrame({"kind": ["a"] * 30 + ["b"] * 70, "x": np.arange(100.0)})
    y = np.where(X.kind == "a", 0, 10) + np.random.default_rng(0).normal(0, 0.1, 100)
    new = pd.DataFrame({"kind": ["b", "new", None], "x": [99, np.nan, np.nan]})
    for column in X:
        options = {"split_on": [column], "max_leaves": 2, "max_bins": 100}
        assert estimator("constant", **options).fit(X, y).best_tree_.apply(new).std() == 0


def test_missing_values_learn_their_side():
    x = np.r_[np.linspace(0, 1, 100), np.full(30, np.nan)]
    y = np.where(x < 0.8, 0, 10) + np.random.default_rng(0).normal(0, 0.1, 130)
    model = estimator("constant").fit(x[:, None], y)
    assert_allclose(model.predict([[0.1], [0.95], [np.nan]]), [0, 10, 10], atol=0.3)


def test_rare_levels_and_those_beyond_max_levels_are_pooled():
    levels = np.repeat([f"z{rank:03}" for rank in range(400)], [200, 150, 100, *[5] * 397])
    y = 5.0 * (levels == "z001") + np.random.default_rng(0).normal(0, 0.1, len(levels))
    X = pd.DataFrame({"zone": levels})
    for max_levels, terms in ((32, ["z001", "z002", "(other)"]), (3, ["z001", "(other)"])):
        tree = estimator("gaussian", max_depth=0, max_levels=max_levels).fit(X, y).best_tree_
        assert tree.coefficients().level.dropna().tolist() == terms
        assert_allclose(tree.predict(X), 5.0 * (levels == "z001"), atol=0.05)


def test_a_text_id_is_left_out_and_a_numeric_one_is_pointed_out():
    X, y = table("gaussian", 100)
    with pytest.warns(UserWarning, match="'customer' is left out: with 100 levels"):
        model = estimator("gaussian").fit(X.assign(customer=[f"c{n}" for n in range(100)]), y)
    assert_array_equal(model.predict(X), estimator("gaussian").fit(X, y).predict(X))
    with pytest.warns(UserWarning, match="'policy_id' .* looks like an id"):
        estimator("gaussian").fit(X.assign(policy_id=np.arange(100)), y)


def test_a_column_of_one_value_and_gaps_is_pointed_out():
    X, y = table("gaussian", 100)
    for value in ("yes", 1.0):
        with pytest.warns(UserWarning, match="'promo' is left out: .* one value"):
            estimator("gaussian").fit(X.assign(promo=pd.Series(value, X.index).where(X.flag)), y)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_the_mean_is_proportional_to_exposure(family):
    generator = np.random.default_rng(0)
    X = features(1500).assign(years=generator.uniform(0.1, 3, 1500))
    rate = np.exp(predictor(X))
    model = estimator(family, exposure="years").fit(X, generator.poisson(rate * X.years))
    assert_allclose(model.predict(X.assign(years=2 * X.years)), 2 * model.predict(X))
    assert np.median(np.abs(model.predict(X.assign(years=1)) / rate - 1)) < 0.1
    assert "years" not in set(model.variable_use().feature)
    leaves = model.best_tree_.rules()
    assert_allclose(leaves.exposure, X.years.groupby(model.best_tree_.apply(X)).sum())
    assert_allclose(leaves.rate * leaves.exposure, leaves["mean"] * leaves.n)


@pytest.mark.parametrize(
    ("kind", "link"),
    [
        ("gaussian", np.positive),
        ("gamma", np.log),
        ("binomial", lambda p: np.log(p[:, 1] / p[:, 0])),
    ],
)
def test_an_offset_adds_on_the_link_scale(kind, link):
    X, y = table(kind)
    tree = estimator(kind, offset="known").fit(X.assign(known=X.a / 2), y).best_tree_
    shifted, plain = (link(means(tree, X.assign(known=known))) for known in (0.7, 0))
    assert_allclose(shifted - plain, 0.7, atol=1e-6)


def test_polars_and_arrow_frames_give_the_pandas_result():
    import polars as pl
    import pyarrow as pa

    model, X, y = fitted("binomial")
    frame = pl.from_pandas(X)
    for other in (frame, frame.cast({"color": pl.Categorical}).lazy(), pa.Table.from_pandas(X)):
        refitted = estimator("binomial").fit(other, pl.from_pandas(y))
        assert_array_equal(refitted.predict_proba(other), model.predict_proba(X))
        assert list(refitted.feature_names_in_) == list(X.columns)


def test_nullable_columns_give_the_plain_result():
    model, X, y = fitted("gaussian")
    for backend in ("numpy_nullable", "pyarrow"):
        other = X.convert_dtypes(dtype_backend=backend)
        assert_array_equal(estimator("gaussian").fit(other, y).predict(other), model.predict(X))


def test_an_arrays_columns_are_numbered():
    X, y = table("gaussian")
    array = np.column_stack([X.a, X.b, pd.factorize(X.color)[0]])
    model = estimator("gaussian", categorical=[2], split_on=[0, 2], regress_on=[1]).fit(array, y)
    use = model.variable_use().set_index("feature")
    assert (use.split_share > 0).to_dict() == {"x0": True, "x1": False, "x2": True}
    assert set(model.best_tree_.coefficients().feature) == {"(intercept)", "x1"}
    assert not hasattr(model, "feature_names_in_")


def test_automatic_regressors_keep_the_useful_columns():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(300, 30))
    y = 2 * X[:, 7] - 2 * X[:, 21] + generator.normal(size=300)
    tree = estimator("gaussian", max_regressors=2, max_depth=0).fit(X, y).best_tree_
    assert tree.coefficients().feature.tolist() == ["(intercept)", "x7", "x21"]


@pytest.mark.parametrize("kind", ["poisson", "gamma"])
def test_the_unit_of_exposure_does_not_matter(kind):
    X, y = table(kind, 200)
    years, days = (X.assign(time=X.b / 100 * unit) for unit in (1, 365))
    expected = estimator(kind, exposure="time").fit(years, y).predict(years)
    assert_allclose(estimator(kind, exposure="time").fit(days, y).predict(days), expected)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binomial"])
def test_regressors_are_chosen_for_what_the_offset_leaves_unexplained(kind):
    generator = np.random.default_rng(0)
    known, new = generator.uniform(-1, 1, (2, 2000))
    predictor = 2 * known + 0.7 * new
    y = {
        "gaussian": generator.normal(predictor),
        "poisson": generator.poisson(np.exp(predictor)),
        "binomial": generator.logistic(predictor) > 0,
    }[kind]
    X = pd.DataFrame({"known": known, "new": new, "tariff": 2 * known})
    tree = estimator(kind, offset="tariff", max_regressors=1, max_depth=0).fit(X, y).best_tree_
    assert tree.coefficients().feature.tolist() == ["(intercept)", "new"]


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        ("gaussian", "dispersion", 2),
        ("poisson", "sigma_df", 5),
        ("gamma", "sigma_scale", 2),
        ("constant", "regress_on", ["a"]),
        ("constant", "regress_on", "a"),
        ("class_shares", "prior_scale", 2),
        ("class_shares", "prior_mean", "zero"),
    ],
)
def test_an_option_without_effect_is_reported(kind, option, value):
    with pytest.warns(UserWarning, match=f"{option} has no effect") as caught:
        estimator(kind, max_depth=0, **{option: value}).fit(*table(kind, 50))
    assert caught[0].filename == __file__


def test_a_bad_option_set_after_fitting_is_neither_used_nor_saved(tmp_path):
    model = estimator("gaussian", max_depth=0).fit(*table("gaussian", 50))
    model.set_params(extrapolate="no")
    for use in (lambda: model.best_tree_, lambda: model.save(tmp_path / "model")):
        with pytest.raises(TypeError, match="extrapolate"):
            use()


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [1.0, 2.0], ["né", "oui"]])
def test_labels_come_back_as_they_were_given(labels):
    X, y = table("binomial", 200)
    y = np.array(labels)[1 * (y == "yes")]
    model = estimator("binomial").fit(X, y)
    assert model.classes_.tolist() == labels
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) > 0.8


def test_limits_on_a_trees_size():
    X, y = table("gaussian")
    assert set(estimator("constant", max_leaves=3).fit(X, y).frontier()) <= {1, 2, 3}
    assert max(estimator("constant", max_depth=1).fit(X, y).frontier()) == 2
    trees = estimator("constant", min_samples_leaf=60).fit(X, y).trees_
    assert min(tree.rules().n.min() for tree in trees) >= 60


def test_predict_with_the_best_tree():
    (X, y), new = table("poisson"), strange_rows()
    model = estimator("poisson", predict_with="best_tree").fit(X, y)
    assert_array_equal(model.predict(new), model.best_tree_.predict(new))


def test_the_best_tree_is_the_frontiers_at_the_median_size():
    model = fitted("constant")[0]
    frontier, sizes = model.frontier(), sorted(tree.n_leaves for tree in model.trees_)
    assert model.best_tree_ is frontier[sizes[4]]
    for tree in model.trees_:
        assert (
            tree.log_marginal_likelihood <= frontier[tree.n_leaves].log_marginal_likelihood + 1e-6
        )


def test_results_depend_on_the_seed_and_not_on_threads():
    model, X, y = fitted("constant")
    assert_array_equal(estimator("constant", n_jobs=3).fit(X, y).predict(X), model.predict(X))
    assert (estimator("constant", random_state=1).fit(X, y).predict(X) != model.predict(X)).any()


def test_an_interrupted_fit_leaves_the_model_as_it_was(monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    X, y = table("gaussian", 100)
    model = estimator("gaussian").fit(X, y)
    before = model.predict(X)
    monkeypatch.setattr("treed._tree.base.fit_trees", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[["a"]], y)
    assert_array_equal(model.predict(X), before)


def test_the_simulated_clickstream_has_the_talks_shape():
    visits, bought = treed.simulate_clickstream(random_state=0)
    assert visits.shape == (34_585, 23)
    assert 0.01 < bought.mean() < 0.02


def test_truth_values_and_ones_are_the_same_levels():
    X, y = table("gaussian")
    model = estimator("gaussian", categorical=["flag"]).fit(X, y)
    assert_array_equal(model.predict(X.astype({"flag": float})), model.predict(X))


def test_levels_that_differ_only_in_case_are_pointed_out():
    X, y = table("gaussian", 100)
    with pytest.warns(UserWarning, match="'color' has the levels 'Red ' and 'red'"):
        estimator("gaussian").fit(X.replace("grey", "Red "), y)


@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_a_response_left_among_the_features_is_pointed_out(kind):
    X, y = table(kind, 50)
    with pytest.warns(UserWarning, match="'y' is the response itself"):
        estimator(kind).fit(X.assign(y=y), y)
