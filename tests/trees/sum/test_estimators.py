"""What a sum learns from simulated data, and how it takes odd or bad input."""

import os
import pickle
import signal
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_tweedie_deviance
from sklearn.utils.estimator_checks import parametrize_with_checks

import treed
from treed._families import FAMILIES as FAMILY_OBJECTS
from trees import simulated
from trees.data.test_bad_input import NEVER_VALID, OUT_OF_RANGE
from trees.sum.simulated import FAMILIES, KINDS, estimator, fitted, linear_predictor, means, table

SHORT = {"n_trees": 8, "n_chains": 1, "n_sweeps": 20, "n_draws": 2}
RANDOM_SEARCH = {
    "check_sample_weight_equivalence_on_dense_data": "a random search takes another path"
}


@pytest.mark.filterwarnings("ignore:the response 'y' holds")
@parametrize_with_checks(
    [estimator(kind, **SHORT) for kind in ("gaussian", "tweedie", "binomial")],
    expected_failed_checks=lambda _: RANDOM_SEARCH,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [*simulated.REGRESSION_FAMILIES, "binomial"])
def test_each_family_finds_the_truth(kind):
    X, y = simulated.table(kind, 3000)
    model = estimator(kind, max_interaction=None, n_trees=20, n_sweeps=100).fit(X, y)
    new = simulated.features(1000, seed=5)
    scale = {"gaussian": 3, "binomial": 2}.get(kind, 1)
    errors = linear_predictor(model, new) / scale - simulated.predictor(new)
    assert errors.std() < 0.25 * simulated.predictor(new).std()


@pytest.mark.parametrize(
    ("kind", "truth"), [("poisson", 1), ("gamma", 0.25), ("negative_binomial", 0.25)]
)
def test_the_dispersion_is_found(kind, truth):
    model = estimator(kind, max_interaction=3, n_sweeps=150).fit(*simulated.table(kind, 3000))
    assert model.dispersion_ == pytest.approx(truth, rel=0.25)
    assert estimator(kind, dispersion=3).fit(*table(kind, 50)).dispersion_ == 3


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
def test_tweedie_with_one_category_is_the_glm_and_its_intervals_cover(power):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"zone": random.choice(list("abc"), 6000), "years": random.uniform(1, 2, 6000)}
    )
    mean, dispersion = X.years * X.zone.map({"a": 1, "b": 3, "c": 9}), 1.5
    rate = mean ** (2 - power) / (2 - power) / dispersion
    counts = random.poisson(rate)
    scale = dispersion * (power - 1) * mean ** (power - 1)
    y = random.gamma(counts * (2 - power) / (power - 1), scale)
    model = estimator("tweedie", variance_power=power, exposure="years").fit(X, y)
    family = sm.families.Tweedie(var_power=power)
    glm = sm.GLM(y, pd.get_dummies(X.zone) * 1.0, family, exposure=X.years).fit()
    assert_allclose(model.predict(X), glm.fittedvalues, rtol=0.03)
    assert model.dispersion_ == pytest.approx(dispersion, rel=0.1)
    lower, upper = model.predict_interval(X, level=0.8).T
    assert np.mean(y <= upper) == pytest.approx(0.9, abs=0.015)
    assert np.mean(y < lower) < 0.11
    assert np.mean((lower == 0) == (np.exp(-rate) > 0.1)) > 0.95
    deviance = mean_tweedie_deviance(y, model.predict(X), power=power)
    assert model.__fitted__().deviance == pytest.approx(deviance)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("poisson", sm.families.Poisson()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("negative_binomial", sm.families.NegativeBinomial(alpha=0.4)),
        ("binomial", sm.families.Binomial()),
    ],
)
def test_deviances_equal_statsmodels(name, reference):
    y, mean = np.array([1.0, 0.3, 1.0]), np.array([0.2, 0.7, 0.9])
    assert FAMILY_OBJECTS[name].deviance(y, mean, 0.4).sum() == pytest.approx(
        reference.deviance(y, mean)
    )


@pytest.mark.parametrize("kind", simulated.REGRESSION_FAMILIES[::3])
def test_intervals_cover_new_observations(kind):
    model = estimator(kind, max_interaction=3, n_sweeps=100).fit(*simulated.table(kind, 2000))
    X, y = simulated.table(kind, 2000, seed=1)
    lower, upper = model.predict_interval(X).T
    assert 0.86 < np.mean((lower <= y) & (y <= upper)) < 0.94


def test_many_levels_are_shrunk_by_their_credibility():
    random = np.random.default_rng(0)
    effects, codes = random.normal(0, 0.5, 600), (600 * random.random(9000) ** 2).astype(int)
    X, y = pd.DataFrame({"postcode": codes}), random.normal(effects[codes], 2)
    model = estimator("gaussian", categorical="postcode", n_sweeps=600, n_draws=100).fit(X, y)
    term = model.term("postcode")
    seen = pd.Series(y - y.mean()).groupby(codes).mean()[term.value.tolist()].to_numpy()
    credibility = term.weight / (term.weight + (2 / 0.5) ** 2)
    assert len(term) == len(set(codes))
    assert np.std(term.estimate - credibility * seen) < 0.06


def test_a_category_of_many_levels_interacts():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"city": random.integers(60, size=4000), "year": random.normal(size=4000)})
    truth = random.normal(size=60)[X.city] * X.year
    model = treed.TreedSumRegressor(categorical="city", n_chains=2, random_state=0)
    assert np.std(model.fit(X, random.normal(truth, 0.5)).predict(X) - truth) < 0.25


def test_the_few_columns_that_matter_are_found_among_many():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 600))
    y = 2 * np.abs(X[:, 7]) + X[:, 300] + random.normal(size=400) / 2
    model = estimator("gaussian", n_trees=40).fit(X, y)
    assert set(model.terms().term[:2]) == {"x7", "x300"}


def test_the_pilot_picks_the_pairs_that_matter():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 8))
    y = X[:, 0] * X[:, 3] + 2 * (X[:, 5] > 0) * X[:, 6] + random.normal(size=3000)
    model = treed.TreedSumRegressor(max_pairs=2, n_chains=2, random_state=0).fit(X, y)
    assert model.pairs_ == [("x0", "x3"), ("x5", "x6")]
    assert len(model.terms()) == 10
    with pytest.raises(ValueError, match="no term 'x0 × x1'; its pairs are 'x0 × x3', 'x5 × x6'"):
        model.term((0, 1))
    assert estimator("gaussian", max_pairs=0).fit(X, y).pairs_ == []


def test_constant_leaves_have_no_slope():
    X, y = table("gaussian")
    for leaf, has_slopes in (("linear", True), ("constant", False)):
        leaves = estimator("gaussian", leaf=leaf).fit(X, y).__fitted__().draws.leaves
        assert leaves.slopes.any() == has_slopes


@pytest.mark.kernel
@pytest.mark.parametrize("max_interaction", [1, 2, None])
@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binomial"])
def test_monotone_holds_everywhere_though_the_data_disagree(kind, max_interaction):
    X, y = table(kind, 1000, missing=0.1)
    signs = {"a": 1, "b": -1}
    model = estimator(kind, monotone=signs, max_interaction=max_interaction).fit(X, y)
    models = [model] + [model.rating_table(max_cells=n) for n in (20, 300) if max_interaction]
    others = pd.concat([X.head(15), X.head(3).assign(color="mauve", a=np.nan, b=np.nan)])
    for name, sign in signs.items():
        grid = np.r_[-1e9, np.linspace(X[name].min(), X[name].max(), 400), 1e9]
        rows = others.iloc[np.repeat(range(len(others)), len(grid))]
        rows = rows.assign(**{name: np.tile(grid, len(others))})
        for each in models:
            curves = means(each, rows).reshape(len(others), len(grid), -1)[:, :, -1]
            assert (sign * np.diff(curves) >= 0).all()
        assert (sign * np.diff(model.term(name).dropna().estimate) >= -1e-12).all()
    assert np.ptp(model.term("a").estimate) > 0.5


def test_a_monotone_interaction_is_learned_and_missing_values_are_exempt():
    random = np.random.default_rng(0)
    X = random.random((4000, 2))
    truth = 4 * X[:, 0] * X[:, 1]
    X[:400, 0], truth[:400] = np.nan, -1
    model = treed.TreedSumRegressor(monotone={0: 1, 1: 1}, n_chains=2, random_state=0)
    assert np.std(model.fit(X, random.normal(truth, 0.3)).predict(X) - truth) < 0.12


ODD_TABLES = {
    "separable": lambda X: (X, X[:, 0] > 0),
    "constant columns": lambda X: (np.ones_like(X), X[:, 0] > 0),
    "one varies": lambda X: (X * [1, 0, 0], X[:, 1] > 0),
    "duplicated": lambda X: (X[:, [0, 0]], X[:, 0] > X[:, 1]),
    "wide": lambda X: (np.resize(X, (6, 50)), np.arange(6) % 2 == 0),
    "two rows": lambda X: (X[:2], np.array([True, False])),
    "tiny and huge": lambda X: (X * [1e-90, 1e90, 1] + [0, 0, 1e9], X[:, 0] > 0),
}


@pytest.mark.kernel
@pytest.mark.parametrize("max_interaction", [2, None])
@pytest.mark.parametrize("name", ODD_TABLES)
def test_odd_tables_give_finite_fits(name, max_interaction, tmp_path):
    X, is_high = ODD_TABLES[name](np.random.default_rng(0).normal(size=(200, 3)))
    for kind in ("gaussian", "gamma", "negative_binomial", "binomial"):
        with warnings.catch_warnings(action="error"):
            model = estimator(kind, max_interaction=max_interaction).fit(X, 1 + 1000 * is_high)
            model.save(tmp_path / "model")
            model = treed.load(tmp_path / "model")
            results = [
                linear_predictor(model, X),
                model.predict_interval(X),
                model.contributions(X),
            ]
            results += [means(model.rating_table(), X)] if max_interaction else []
            assert all(np.isfinite(result).all(axis=None) for result in results)
            assert "Chains" in model.summary()


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("kind", "value"),
    [(kind, value) for kind in FAMILIES for value in (0, 7) if value or kind != "gamma"],
)
def test_a_constant_response(kind, value):
    X = table(kind, 200)[0]
    with warnings.catch_warnings(action="error"):
        model = estimator(kind).fit(X, np.full(200, value))
        assert_allclose(model.predict(X), value, atol=0.05, rtol=0.1)
        assert_allclose(model.rating_table().predict(X), value, atol=0.05, rtol=0.1)
        assert np.isfinite(model.predict_interval(X)).all()


@pytest.mark.parametrize("scale", [1e-60, 1e60])
@pytest.mark.parametrize("kind", ["gaussian", "gamma", "tweedie"])
def test_the_unit_of_the_response_does_not_matter(kind, scale):
    X, y = table(kind)
    plain, scaled = (estimator(kind).fit(X, y * unit).predict(X) / unit for unit in (1, scale))
    assert np.std(plain - scaled) < 0.3 * np.std(plain)


@pytest.mark.parametrize("factor", [1, 1e4, 1e9])
def test_huge_counts_and_weights_settle(factor):
    X = simulated.features(1000)
    truth = factor * np.exp(3 * (X.a > 0) + 2 * X.flag)
    y = np.random.default_rng(0).poisson(truth)
    model = estimator("poisson", n_sweeps=100).fit(X, y, np.full(1000, factor**0.5))
    assert np.median(np.abs(np.log(model.predict(X) / truth))) < 0.1


def test_a_weight_is_the_row_repeated():
    X, y = table("poisson", 300)
    weights = np.resize([1, 3, 0], 300)
    rows = np.repeat(range(300), weights)
    long = {"n_chains": 4, "n_sweeps": 600, "n_draws": 50, "dispersion": 1, "max_interaction": 1}
    weighted = estimator("poisson", **long).fit(X, y, weights)
    repeated = estimator("poisson", **long).fit(X.iloc[rows], y.iloc[rows])
    first, second = weighted.term("b"), repeated.term("b")
    assert_array_equal(first[["band", "weight"]].round(6), second[["band", "weight"]].round(6))
    assert np.std(np.log(weighted.predict(X) / repeated.predict(X))) < 0.12


SUM_OUT_OF_RANGE = OUT_OF_RANGE | {
    "max_interaction": [0, 1.5, True],
    "max_pairs": [-1, 501, None],
    "pairs": [[("a",)], [("a", "a")], [("a", "nope")], ["ab"], [("a", "postcode")], 3],
    "monotone": [{"a": 2}, {"a": 0.5}, {"nope": 1}, {"color": 1}, ["a"]],
    "n_trees": [0, 10**5],
    "n_sweeps": [0, 10**10],
}


@pytest.mark.parametrize("option", estimator("tweedie").get_params())
def test_every_option_out_of_range(option):
    X, y = table("tweedie", 200)
    for value in SUM_OUT_OF_RANGE[option] + NEVER_VALID:
        with pytest.raises((ValueError, TypeError), match=option):
            estimator("tweedie").set_params(**{option: value}).fit(X, y)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("multinomial", {"monotone": {"a": 1}}, "monotone needs two classes"),
        ("multinomial", {"offset": "b"}, "offset needs two classes"),
        ("gaussian", {"exposure": "b"}, "exposure needs a family with a log link"),
        ("poisson", {"exposure": "b", "monotone": {"b": 1}}, "'b', which is no feature"),
        ("poisson", {"pairs": [("a", "b")], "max_interaction": None}, "needs max_interaction=2"),
    ],
)
def test_options_that_do_not_go_together(kind, options, message):
    with pytest.raises(ValueError, match=message):
        estimator(kind, **options).fit(*table(kind, 100))


@pytest.mark.parametrize(
    "options", [{"variance_power": 1.2}, {"dispersion": 2}, {"max_pairs": 3, "max_interaction": 1}]
)
def test_an_option_with_no_use_is_pointed_out(options):
    with pytest.warns(UserWarning, match=f"{next(iter(options))} has no effect"):
        estimator("gaussian", **options).fit(*table("gaussian", 100))


@pytest.mark.parametrize("kind", ["poisson", "gamma", "binomial"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X, y: (X, y.mask(y.index == 3)),
        lambda X, y: (X.assign(b=np.inf), y),
        lambda X, y: (X, y[:5]),
        lambda X, y: (X, np.full(len(y), -1)),
        lambda X, y: (X.set_axis(["a"] * 5, axis=1), y),
    ],
)
def test_bad_input_gets_the_single_trees_error(kind, spoil):
    messages = []
    for model in (estimator(kind), simulated.estimator(kind)):
        with pytest.raises(ValueError) as caught:
            model.fit(*spoil(*table(kind, 100)))
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_dates_are_binned_and_shown_as_dates():
    days = pd.Series(pd.date_range("2024-01-01", periods=200))
    model = estimator("gaussian").fit(days.to_frame("day"), 1.0 * (days >= "2024-03-01"))
    term = model.term("day")
    assert term.value.tolist() == days.tolist()
    assert term.band[1] == "(2024-01-01, 2024-01-02]"
    assert term.estimate[60] - term.estimate[59] > 0.9


def test_cuts_are_round_and_keep_every_bin():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"sum": random.lognormal(9, 1, 5000), "age": random.integers(18, 60, 5000)})
    X["rate"] = random.choice([0.1, 0.2, 0.35], 5000)
    model = estimator("gaussian", max_bins=50).fit(X, X.age)
    cuts = {f.name: f.cuts for f in model.__fitted__().coding.features}
    assert cuts["age"].tolist() == list(range(18, 59))
    assert cuts["rate"].tolist() == [0.15, 0.3]
    assert len(cuts["sum"]) == 49
    assert (cuts["sum"] % 50 == 0).all()
    assert model.term("sum").weight.between(25, 175).all()


@pytest.mark.parametrize("kind", ["negative_binomial", "multinomial"])
def test_threads_and_a_cluster_give_the_same_model(kind):
    from distributed import Client

    model, X, y = fitted(kind)
    assert_array_equal(means(clone(model).set_params(n_jobs=3).fit(X, y), X), means(model, X))
    with Client(
        n_workers=1, processes=False, dashboard_address=None, set_as_default=False
    ) as client:
        assert_array_equal(means(clone(model).fit(X, y, client=client), X), means(model, X))


@pytest.mark.parametrize("kind", ["gaussian", "multinomial"])
def test_max_time_ends_a_long_run(kind):
    X, y = table(kind)
    model = estimator(kind, n_sweeps=10**9, max_time=0.2).fit(X, y)
    assert "max_time cut the run short" in " ".join(model.summary().split())
    assert np.isfinite(means(estimator(kind, max_time=1e-9).fit(X, y), X)).all()


@pytest.mark.skipif(os.name == "nt", reason="sends itself a signal")
def test_ctrl_c_ends_a_fit_and_leaves_no_half_model():
    model, (X, y) = estimator("poisson", n_sweeps=10**9), table("poisson")
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.terms()


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_is_the_same_model(kind):
    model, X, _ = fitted(kind)
    assert_array_equal(means(pickle.loads(pickle.dumps(model)), X), means(model, X))


def test_the_run_has_the_length_asked_for():
    model = estimator("poisson", n_chains=18, n_sweeps=77, n_draws=3).fit(*table("poisson", 100))
    assert model.diagnostics().chains.steps.tolist() == [77] * 18
    assert model.__fitted__().draws.intercepts.shape == (54, 1)
    assert model.n_trees_ == 12
