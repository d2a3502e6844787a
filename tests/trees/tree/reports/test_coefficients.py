"""The coefficients table, against statsmodels and against itself in other units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from trees.simulated import estimator, features, fitted, response

sm = pytest.importorskip("statsmodels.api")

ONE_GLM = {"max_depth": 0, "prior_scale": 1e4, "extrapolate": True}
FAMILIES = {
    "gaussian": (sm.families.Gaussian(), {}),
    "poisson": (sm.families.Poisson(), {"dispersion": 1}),
    "negative_binomial": (sm.families.NegativeBinomial(alpha=0.25), {"dispersion": 0.25}),
    "gamma": (sm.families.Gamma(sm.families.links.Log()), {}),
    "binomial": (sm.families.Binomial(), {}),
}
X = features(3000)
DESIGN = pd.DataFrame(
    {"1": 1, "a": X.a, "b": X.b}
    | {color: X.color == color for color in ("green", "blue", "grey")}
    | {"flag": X.flag},
    dtype=float,
)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", FAMILIES)
def test_one_leaf_with_a_wide_prior_is_the_ordinary_glm(kind, standardize):
    (family, options), y = FAMILIES[kind], response(X, kind)
    weights, offset = np.random.default_rng(0).integers(1, 4, len(X)), 0.2 * np.sin(X.b)
    model = estimator(kind, offset="known", standardize=standardize, **ONE_GLM, **options)
    table = model.fit(X.assign(known=offset), y, weights).best_tree_.coefficients()
    y = y == "yes" if kind == "binomial" else y
    glm = sm.GLM(y, DESIGN, family, offset=offset, freq_weights=weights).fit(tol=1e-12)
    assert_allclose(table.estimate, glm.params, rtol=1e-4, atol=1e-6)
    assert_allclose(table.std_error, glm.bse, rtol=2e-3)
    assert_allclose(table.t, table.estimate / table.std_error)
    assert_allclose(table.upper - table.estimate, 1.96 * table.std_error, rtol=1e-3)
    assert (table.n == weights.sum()).all()


def test_automatic_dispersion_gives_quasi_poisson_errors():
    y, years = response(X, "negative_binomial"), 1 + X.flag + X.a**2
    model = estimator("poisson", exposure="years", **ONE_GLM).fit(X.assign(years=years), y)
    glm = sm.GLM(y, DESIGN, sm.families.Poisson(), exposure=years).fit(scale="X2")
    assert model.dispersion_ == pytest.approx(glm.scale, rel=1e-3)
    assert_allclose(model.best_tree_.coefficients().std_error, glm.bse, rtol=1e-3)


def test_classes_are_compared_with_the_first():
    y = response(X, "multinomial")
    table = estimator("multinomial", **ONE_GLM).fit(X, y).best_tree_.coefficients()
    logit = sm.MNLogit(y, DESIGN).fit(disp=False)
    assert table["class"].tolist() == ["mid"] * 7 + ["top"] * 7
    assert_allclose(table.estimate, logit.params.T.to_numpy().ravel(), rtol=1e-3, atol=1e-5)
    assert_allclose(table.std_error, logit.bse.T.to_numpy().ravel(), rtol=1e-3)


@pytest.mark.parametrize("kind", ["poisson", "binomial"])
def test_ratios_are_the_exponentials_and_t_is_unchanged(kind):
    tree = fitted(kind)[0].best_tree_
    plain, ratios = tree.coefficients(), tree.coefficients(exponentiate=True)
    ends = ["estimate", "lower", "upper"]
    assert_allclose(ratios[ends], np.exp(plain[ends]))
    pd.testing.assert_frame_equal(ratios.drop(columns=ends), plain.drop(columns=ends))


def test_slopes_per_standard_deviation():
    model, training, _ = fitted("gaussian")
    per_unit, per_sd = (model.best_tree_.coefficients(per=per) for per in ("unit", "sd"))
    steps = per_unit.feature.map(training[["a", "b", "flag"]].std(ddof=0)).fillna(1)
    assert_allclose(per_sd.estimate, per_unit.estimate * steps)
    assert_allclose(per_sd.t, per_unit.t)


def test_leaves_have_the_same_ids_and_sizes_everywhere():
    model, training, y = fitted("gamma")
    tree = model.best_tree_
    by_leaf = y.groupby(tree.apply(training))
    assert_allclose(tree.rules().n, by_leaf.size())
    assert_allclose(tree.rules()["mean"], by_leaf.mean())
    assert_allclose(tree.coefficients().groupby("leaf").n.first(), by_leaf.size())
