"""A few wild values give about the clean fit and a warning. Honest tails give neither."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from treed._data.wild import find_wild
from trees.robustness.tables import classifier, each_model, normal, regressor
from trees.simulated import means

pytestmark = pytest.mark.filterwarnings("error")
NEW = normal(500, seed=1)[0]


def line(n_rows=1000):
    X, random = normal(n_rows)
    return X, 2 * X.a + X.b + random.normal(0, 0.5, n_rows)


def error(model):
    return np.sqrt(np.mean((model.predict(NEW) - 2 * NEW.a - NEW.b) ** 2))


@each_model
@pytest.mark.parametrize("kind", ["gaussian", "poisson", "gamma", "binary", "classes"])
def test_the_fit_is_that_of_the_other_rows(model, kind):
    X, y = line(400)
    y = {"poisson": np.exp(y / 3).round(), "gamma": np.exp(y / 3), "binary": y > 0}.get(kind, y)
    if kind == "classes":
        y = np.digitize(y, [-1, 1])
    new = classifier(model) if kind in ("binary", "classes") else regressor(model, family=kind)
    clean = means(new.fit(X[3:], y[3:]), NEW)
    X.loc[:2, "a"] = [99999, -999, 60]
    with pytest.warns(UserWarning, match="'a' holds values such as 99999 in 3 rows.*left out"):
        assert_array_equal(means(new.fit(X, y), NEW), clean)


def test_one_wild_value_leaves_one_leaf_and_is_clipped_in_prediction():
    X, y = line()
    X.loc[5, "a"] = 99999
    with pytest.warns(UserWarning, match="'a' holds 99999 in 1 row"):
        model = regressor("tree").fit(X, y)
    assert model.best_tree_.n_leaves == 1
    assert error(model) < 1.05 * error(regressor("tree").fit(*line()))
    assert_allclose(model.predict(X[5:6]), model.predict(X[5:6].assign(a=X.a.nlargest(2).min())))


@pytest.mark.parametrize("values", [[9999] * 150, [-9999] * 50, np.arange(40) * 100 + 1000])
def test_many_wild_values_get_a_leaf_of_their_own(values):
    X, y = line()
    X.loc[: len(values) - 1, "a"] = values
    with pytest.warns(UserWarning, match=f"'a' .* in {len(values)} rows.*Splits see"):
        model = regressor("tree").fit(X, y)
    assert sorted(model.best_tree_.rules().n) == [len(values), 1000 - len(values)]
    assert error(model) < 0.1


def test_wild_values_that_foretell_the_class_are_learned():
    X, y = line()
    X.loc[:14, "b"], y = -999, (y > 3) | (X.index < 15)
    with pytest.warns(UserWarning, match="Splits see"):
        assert classifier("tree").fit(X, y).predict(X[:15]).all()


def test_a_far_value_that_the_response_bears_out_is_honest():
    X, y = line()
    X.loc[0, "a"], y[0] = 500, 1000 + X.b[0]
    assert regressor("tree").fit(X, y).predict(X[:1]) == pytest.approx(y[0], rel=0.01)


def test_a_wild_date_is_named_as_one():
    X, y = line(200)
    X["day"] = pd.date_range("2024-01-01", periods=200).where(X.index > 0, "1900-01-01")
    with pytest.warns(UserWarning, match="'day' holds 1900-01-01 in 1 row.*from 2024-01-02"):
        assert regressor("tree").fit(X, y).best_tree_.rules().n.sum() == 199


@each_model
@pytest.mark.parametrize("n_wild", [1, 8])
def test_slips_in_the_response_are_left_out(model, n_wild):
    X, y = line()
    clean = regressor(model).fit(X[n_wild:], y[n_wild:]).predict(NEW)
    y[:n_wild] = 99999
    with pytest.warns(UserWarning, match="the response 'y' holds .*99999.*left out"):
        assert_array_equal(regressor(model).fit(X, y).predict(NEW), clean)


def test_a_far_segment_and_a_huge_claim_stay_in():
    X, y = line()
    with pytest.warns(UserWarning, match="as it is"):
        segments = regressor("tree").fit(X, y + 1000 * (X.a.rank() > 992))
    assert segments.predict(X).max() > 900
    amounts = np.exp(y / 5).mask(X.index == 0, 1e4)
    with pytest.warns(UserWarning, match="as it is"):
        claims = regressor("tree", family="gamma").fit(X, amounts)
    assert claims.predict(X).sum() == pytest.approx(amounts.sum())


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(10, 1.5, 1000),
        lambda random: random.pareto(1.2, 1000),
        lambda random: random.standard_t(2, 200),
        lambda random: random.lognormal(3, 1.5, 2000) * (random.random(2000) < 0.05),
        lambda random: random.negative_binomial(0.1, 0.2, 1000),
        lambda random: 10.0 ** random.integers(5, size=300),
        lambda random: np.r_[random.normal(0, 1, 500), random.normal(100, 1, 300)],
    ],
    ids=["incomes", "pareto", "student", "page values", "counts", "doses", "two groups"],
)
def test_honest_tails_draw_hardly_an_alarm(draw):
    columns = [draw(np.random.default_rng(seed)) for seed in range(200)]
    assert sum(bool(find_wild(x, np.ones(len(x)), "x")) for x in columns) <= 1


@pytest.mark.parametrize(
    ("model", "family"),
    [("tree", "poisson"), ("tree", "negative_binomial"), ("tree", "tweedie"), ("sum", "poisson")],
)
def test_claims_on_a_policy_of_one_day_do_not_decide_the_dispersion(model, family):
    X, random = normal(6000)
    X["years"] = random.uniform(0.1, 1, len(X))
    y = random.poisson(X.years * np.exp(0.3 * X.a - 1.5) * random.gamma(2, 0.5, len(X)))
    new = regressor(model, family=family, exposure="years")
    clean = new.fit(X, y).dispersion_
    X.loc[0, "years"], y[0] = 1 / 365, 4
    assert new.fit(X, y).dispersion_ == pytest.approx(clean, rel=0.1)


def test_a_wild_exposure_is_left_out():
    X, random = normal(500)
    X["years"], y = random.uniform(0.1, 1, 500), random.poisson(1, 500)
    X.loc[0, "years"] = 99999
    with pytest.warns(UserWarning, match="exposure 'years' holds 99999"):
        model = regressor("tree", family="poisson", exposure="years").fit(X, y)
    assert model.predict(X[1:]).sum() == pytest.approx(y[1:].sum(), rel=0.02)
