"""Proportions, Tweedie totals and heavy-tailed amounts."""

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import treed
from treed._cli import main
from trees.robustness.tables import coverage, each_model, normal, regressor

ONE_GLM = {"max_depth": 0, "prior_scale": 1e4, "extrapolate": True}


def trials(n_rows, correlation, seed=0):
    """Beta-binomial successes, and their true chance."""
    X, random = normal(n_rows, seed=seed)
    X["n"] = random.integers(1, 200, n_rows)
    chance = special.expit(0.5 * X.a + (X.b > 0) - 1).to_numpy()
    size = 1 / correlation - 1
    return X, random.binomial(X.n, random.beta(chance * size, (1 - chance) * size)), chance


def totals(n_rows, power, dispersion=2.0, seed=0):
    X, random = normal(n_rows, seed=seed)
    X["years"] = random.uniform(0.6, 1, n_rows)
    mean = (X.years * np.exp(0.4 * X.a + (X.b > 0))).to_numpy()
    counts = random.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return X, random.gamma(counts * (2 - power) / (power - 1), scale), mean


def tweedie_log_density(y, mean, power, dispersion):
    counts = np.arange(1, 300)[:, None]
    rate = mean ** (2 - power) / (dispersion * (2 - power))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    amounts = stats.gamma.logpdf(y + (y == 0), counts * (2 - power) / (power - 1), scale=scale)
    return np.where(
        y > 0, special.logsumexp(stats.poisson.logpmf(counts, rate) + amounts, 0), -rate
    )


def laplace(log_likelihood, scale):
    """The mode and the log marginal likelihood of two coefficients, by finite differences."""

    def loss(at):
        return -log_likelihood(at) - stats.norm.logpdf(at, 0, scale).sum()

    mode, steps = optimize.minimize(loss, np.zeros(2), jac="3-point").x, 1e-3 * np.eye(2)
    hessian = [
        [
            (loss(mode + a + b) - loss(mode + a - b) - loss(mode - a + b) + loss(mode - a - b))
            / 4e-6
            for a in steps
        ]
        for b in steps
    ]
    return mode, -loss(mode) - np.linalg.slogdet(np.array(hessian) / (2 * np.pi))[1] / 2


@pytest.mark.kernel
@pytest.mark.parametrize("case", [(1.2, 2.0), (1.8, 0.1), (None, 1.0), (None, 4.0)])
def test_a_leaf_equals_the_formula(case, simd_level):
    power, dispersion = case
    X, y, _ = totals(45, power, dispersion) if power else trials(45, 0.05)
    weights = np.resize([1, 2, 0.5], 45)

    def log_likelihood(at):
        predictor = (at[0] + at[1] * X.a).to_numpy()
        if power:
            mean = X.years.to_numpy() * np.exp(predictor)
            return weights @ tweedie_log_density(y, mean, power, dispersion)
        inflation = 1 + (dispersion - 1) * (X.n - 1) / (np.average(X.n, weights=weights) - 1)
        return weights @ (stats.binom.logpmf(y, X.n, special.expit(predictor)) / inflation)

    options = {"family": "binomial", "trials": "n"}
    if power:
        options = {"family": "tweedie", "exposure": "years", "variance_power": power}
    options |= {"prior_scale": 0.7, "prior_mean": "zero", "standardize": False, "max_depth": 0}
    model = regressor("tree", regress_on="a", dispersion=dispersion, **options)
    tree, (mode, evidence) = model.fit(X, y, weights).best_tree_, laplace(log_likelihood, 0.7)
    assert_allclose(tree.coefficients().estimate, mode, atol=1e-5)
    assert tree.log_marginal_likelihood == pytest.approx(evidence, abs=1e-3)


def test_one_leaf_is_the_glm_of_statsmodels():
    X, y, _ = totals(500, 1.4)
    model = regressor("tree", family="tweedie", variance_power=1.4, exposure="years", **ONE_GLM)
    family, terms = sm.families.Tweedie(var_power=1.4), sm.add_constant(X[["a", "b"]])
    fits = [(model.fit(X, y), sm.GLM(y, terms, family, exposure=X.years).fit())]
    X["n"], y = 20, np.random.default_rng(0).binomial(20, special.expit(X.a * X.b))
    model = regressor("tree", family="binomial", trials="n", regress_on=["a", "b"], **ONE_GLM)
    glm = sm.GLM(y / 20, terms, sm.families.Binomial(), var_weights=X.n).fit(scale="X2")
    for ours, theirs in [*fits, (model.fit(X, y), glm)]:
        table = ours.best_tree_.coefficients()
        assert_allclose(table.estimate, theirs.params, atol=1e-5)
        assert_allclose(table.std_error, theirs.bse, rtol=2e-3)
        assert ours.dispersion_ == pytest.approx(theirs.scale, rel=2e-3)


@each_model
@pytest.mark.parametrize("correlation", [1e-9, 0.1])
def test_extra_spread_is_no_structure(model, correlation):
    (X, y, _), (new, new_y, chance) = trials(1500, correlation), trials(1000, correlation, 1)
    fitted = regressor(model, family="binomial", trials="n").fit(X, y)
    assert fitted.dispersion_ == pytest.approx(1 + (X.n.mean() - 1) * correlation, rel=0.15)
    assert np.std(fitted.predict(new) / new.n - chance) < 0.035
    assert model == "sum" or fitted.best_tree_.n_leaves <= 3
    bounds = fitted.predict_interval(new)
    assert 0.88 < coverage(bounds, new_y) < 0.95
    assert ((bounds % 1 == 0) & (bounds >= 0) & (bounds <= new[["n"]].to_numpy())).all()


@each_model
def test_successes_and_proportions_are_one_model_in_two_units(model, tmp_path):
    X, y, _ = trials(300, 0.1)
    n, results = X.n.to_numpy(), []
    for response, unit in ((y, 1), (y / n, n)):
        regressor(model, family="binomial", trials="n").fit(X, response).save(tmp_path / "model")
        fitted = treed.load(tmp_path / "model")
        assert "Trials:      n" in fitted.summary()
        shown = fitted.best_tree_ if model == "tree" else fitted.rating_table()
        found = duckdb.sql(f"SELECT {shown.to_sql()} AS y FROM X").df().y
        assert_allclose(found, shown.predict(X))
        if model == "sum":
            assert_allclose(treed.RatingTable.from_frame(shown.to_frame()).predict(X), found)
        bars = treed.plot_lift(fitted, X, response, n_bins=1).patches
        assert bars[0].get_height() == pytest.approx(y.sum() / n.sum())
        bounds = [fitted.predict_interval(X, kind=kind).T for kind in ("mean", "observation")]
        results.append(np.vstack([fitted.predict(X), *bounds]) * unit)
    assert_allclose(*results)


def test_an_interval_without_extra_spread_is_the_binomial_one():
    X = pd.DataFrame({"n": np.resize([1, 5, 40], 9000), "a": 0})
    model = regressor("tree", family="binomial", trials="n", dispersion=1)
    model.fit(X, np.random.default_rng(0).binomial(X.n, 0.2))
    expected = stats.binom.interval(0.8, X.n[:3], model.predict(X[:1]))
    assert_array_equal(model.predict_interval(X[:3], level=0.8).T, expected)


@each_model
@pytest.mark.parametrize(
    ("n", "y", "message"),
    [
        ([5, 5], [1, 6], "up to trials 'n'.*6 out of 5"),
        ([5, 5], [0.5, 3], "holds 3 and 0.5"),
        ([5, 5], [-1, 3], "must not be negative"),
        ([5, 0], [1, 0], "trials 'n' must be a whole number.*holds 0"),
        ([5, 2.5], [1, 0], "holds 2.5"),
        ([5, np.nan], [1, 0], "missing value"),
    ],
)
def test_impossible_trials(model, n, y, message):
    with pytest.raises(ValueError, match=message):
        regressor(model, family="binomial", trials="n").fit(pd.DataFrame({"n": n, "a": [0, 1]}), y)


@pytest.mark.parametrize("power", [1.2, 1.8])
def test_a_tweedie_tree_finds_the_truth(power):
    (X, y, _), (new, new_y, mean) = totals(3000, power), totals(1000, power, seed=1)
    model = regressor("tree", family="tweedie", variance_power=power, exposure="years").fit(X, y)
    assert model.best_tree_.n_leaves == 2
    assert model.dispersion_ == pytest.approx(2, rel=0.1)
    assert np.median(np.abs(np.log(model.predict(new) / mean))) < 0.06
    assert np.mean(new_y > model.predict_interval(new, level=0.8)[:, 1]) == pytest.approx(
        0.1, abs=0.03
    )


@pytest.mark.parametrize(
    "flags", ["binomial --trials n --dispersion 2", "tweedie --variance-power 1.3 --exposure n"]
)
@each_model
def test_the_command_fits_and_predicts(model, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = trials(200, 0.1)
    X.assign(y=y).to_csv("rows.csv", index=False)
    fit = f"fit rows.csv --target y --model {model} --n-chains 1 -o m --family {flags}"
    assert main(fit.split()) == main(["predict", "m", "rows.csv", "-o", "out.csv"]) == 0
    assert pd.read_csv("out.csv").prediction.sum() == pytest.approx(y.sum(), rel=0.05)


@pytest.mark.parametrize(
    ("model", "dispersion"), [("tree", "auto"), ("tree", "leaf"), ("sum", "auto")]
)
def test_heavy_tailed_amounts_keep_their_total_and_their_coverage(model, dispersion, tmp_path):
    X, random = normal(4000)
    y = np.exp(0.5 * X.a + (X.b > 0) + random.normal(7, 1.3, 4000)).to_numpy()
    regressor(model, family="gamma", dispersion=dispersion).fit(X[:2500], y[:2500]).save(
        tmp_path / "m"
    )
    fitted = treed.load(tmp_path / "m")
    assert fitted.predict(X[:2500]).sum() == pytest.approx(y[:2500].sum())
    for level in (0.5, 0.9):
        found = coverage(fitted.predict_interval(X[2500:], level=level), y[2500:])
        assert found == pytest.approx(level, abs=0.04)
