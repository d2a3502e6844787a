"""Intervals: their coverage on simulated data, and the quantile search against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from treed._families.components import _student_cdf
from trees.simulated import REGRESSION_FAMILIES, estimator, fitted, table, true_mean


def coverage(bounds, values):
    return np.mean((bounds[:, 0] <= values) & (values <= bounds[:, 1]))


@pytest.mark.parametrize(
    ("family", "kind", "options"),
    [
        ("gaussian", "gaussian", {}),
        ("gamma", "gamma", {}),
        ("gamma", "gamma", {"dispersion": "leaf"}),
        ("poisson", "poisson", {}),
        ("negative_binomial", "negative_binomial", {}),
        ("negative_binomial", "negative_binomial", {"dispersion": "leaf"}),
    ],
)
def test_nine_in_ten_new_observations_are_covered(family, kind, options):
    X, y = table(kind, 1500)
    new_X, new_y = table(kind, 2000, seed=1)
    bounds = estimator(family, **options).fit(X, y).predict_interval(new_X)
    if family in ("poisson", "negative_binomial"):
        # A count's interval covers at least its level with both ends, and at most with neither.
        assert_array_equal(bounds % 1, 0)
        assert coverage(bounds + np.array([0.5, -0.5]), new_y) < 0.9
        assert 0.89 < coverage(bounds, new_y) < 0.97
    else:
        assert 0.87 < coverage(bounds, new_y) < 0.93


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_large_overdispersed_counts_are_covered_nine_times_in_ten(family):
    generator = np.random.default_rng(0)
    X = generator.uniform(size=(3000, 2))
    mean = np.exp(5 + np.where(X[:, 0] > 0.5, X[:, 1], -1))
    size = mean / 4 if family == "poisson" else 5
    y = generator.negative_binomial(size, size / (size + mean))
    bounds = estimator(family).fit(X[:1000], y[:1000]).predict_interval(X[1000:])
    assert 0.87 < coverage(bounds, y[1000:]) < 0.93


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "binomial"])
def test_the_true_mean_is_mostly_covered(kind):
    covered = []
    for seed in range(4):
        (X, y), (new, _) = table(kind, 800, seed), table(kind, 200, seed + 10)
        bounds = estimator(kind).fit(X, y).predict_interval(new, kind="mean")
        covered.append(coverage(bounds, true_mean(new, kind)))
    assert 0.78 < np.mean(covered) < 0.99


@pytest.mark.parametrize("kind", REGRESSION_FAMILIES)
def test_intervals_are_nested(kind):
    model, X, _ = fitted(kind)
    narrow, wide = (model.predict_interval(X, level=level, kind="mean") for level in (0.5, 0.99))
    assert (np.diff([wide[:, 0], narrow[:, 0], narrow[:, 1], wide[:, 1]], axis=0) > 0).all()
    assert coverage(wide, model.predict(X)) == 1
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_an_interval_is_the_quantiles_of_the_draws_mixture():
    model, X, _ = fitted("constant")
    bounds = model.predict_interval(X[:12], level=0.8, kind="mean")
    leaves = [tree.coefficients().iloc[tree.apply(X[:12])] for tree in model.trees_]
    center, scale, n = (
        np.array([t[name] for t in leaves]) for name in ("estimate", "std_error", "n")
    )

    # Between two modes the distribution is flat, so probabilities are compared and not points.
    below = stats.t.cdf(bounds, 3 + n[..., None], center[..., None], scale[..., None]).mean(axis=0)
    assert_allclose(below, [[0.1, 0.9]] * 12, atol=1e-5)


def test_a_class_share_has_its_beta_interval():
    model = estimator("class_shares", max_depth=0).fit(np.arange(30)[:, None], [0] * 22 + [1] * 8)
    assert_allclose(model.predict_interval([[0]]), [stats.beta.interval(0.9, 9, 23)], rtol=1e-5)
    assert_allclose(model.predict_proba([[0]]), [[23 / 32, 9 / 32]])


def test_a_well_known_poisson_mean_has_poisson_quantiles():
    X, weights = np.ones((2, 1)), [1e7, 1e7]
    for mean in (0, 1, 4, 300):
        model = estimator("poisson", dispersion=1).fit(X, [mean, mean + 1], weights)
        assert_array_equal(model.predict_interval(X)[0], stats.poisson.interval(0.9, mean + 0.5))


def test_the_series_for_students_t_equals_scipys():
    t, df = np.meshgrid([*np.linspace(-9, 9, 73), -50, 1e6], [0.5, 3, 7.9, 8, 12, 100, 1e15])
    assert_allclose(_student_cdf(t, 0, 1, df), stats.t.cdf(t, df), rtol=1e-3, atol=1e-12)
    assert_allclose(_student_cdf(t, 0, 1, df), stats.t.cdf(t, df), atol=1e-6)
