"""Leaf scores against numerical integration and the naive formulas, at each SIMD level."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats

from swar import _core
from treed._arrays import MISSING_CODE
from treed._tree.posterior import Posterior, Settings, TrainingData
from treed._tree.sampler import sample_posterior
from trees.tree.sampler.naive_posterior import FAMILIES, NaiveLeaf, simulate_training_data

pytestmark = pytest.mark.kernel

ONE_LEAF = Settings(max_depth=0, prior_scale=0.7, prior_mean="zero", n_chains=1, n_steps=1)
SHORT_RUN = Settings(n_chains=2, n_steps=600, n_draws=4)


def fit_one_leaf(family: str, n_rows: int, n_regressors: int, **settings):
    codes = np.zeros((1, n_rows), dtype=np.uint8)
    data = simulate_training_data(family, codes, n_regressors=n_regressors, weighted=True)
    posterior = sample_posterior(data, replace(ONE_LEAF, **settings), seed=0, n_jobs=1)
    return posterior, NaiveLeaf(data, posterior.prior, np.arange(n_rows))


def rich_data(family: str, n_rows: int = 400, **options) -> TrainingData:
    """Few bins, the most bins, and many levels; the last two have missing values."""
    random = np.random.default_rng(0)
    codes = random.integers([[2], [255], [70]], size=(3, n_rows))
    codes[1:][random.random((2, n_rows)) < 0.1] = MISSING_CODE
    return simulate_training_data(family, codes, categorical=(2,), effect=1, **options)


def assert_same_draws(first: Posterior, second: Posterior) -> None:
    np.testing.assert_array_equal(first.draws, second.draws)
    np.testing.assert_array_equal(first.trees.left_codes, second.trees.left_codes)
    for name in ("coefficients", "covariance", "dispersion", "weight"):
        np.testing.assert_allclose(
            getattr(first.leaves, name), getattr(second.leaves, name), rtol=1e-4, atol=1e-5
        )
    np.testing.assert_allclose(
        first.trees.log_marginal_likelihood, second.trees.log_marginal_likelihood, atol=1e-3
    )


def test_gaussian_leaf_of_five_rows_equals_the_integral():
    posterior, leaf = fit_one_leaf("gaussian", 5, 1, sigma_scale=0.8)
    z, log_variance = np.linspace(-6, 6, 81), np.linspace(-5, 9, 71)
    z0, z1, variance = np.meshgrid(z, z, np.exp(log_variance), indexing="ij", sparse=True)
    sd = np.sqrt(variance)
    density = stats.norm.pdf(z0) * stats.norm.pdf(z1) * variance
    density = density * stats.invgamma.pdf(variance, 3 / 2, scale=3 * 0.8 / 2)
    for y, offset, x, weight in zip(
        leaf.y, leaf.offset, leaf.terms[:, 1], leaf.weights, strict=True
    ):
        density *= stats.norm.pdf(y, offset + 0.7 * sd * (z0 + z1 * x), sd) ** weight
    integral = density.sum() * (z[1] - z[0]) ** 2 * (log_variance[1] - log_variance[0])
    assert posterior.trees.log_marginal_likelihood[0] == pytest.approx(np.log(integral), abs=1e-5)


def test_dirichlet_leaf_equals_the_integral():
    posterior, leaf = fit_one_leaf("dirichlet", 8, 0)
    a, b, c = np.bincount(leaf.y.astype(int), leaf.weights, 3)
    integral, _ = integrate.dblquad(
        lambda q, p: 2 * p**a * q**b * (1 - p - q) ** c, 0, 1, 0, lambda p: 1 - p, epsabs=1e-12
    )
    assert posterior.trees.log_marginal_likelihood[0] == pytest.approx(np.log(integral), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "n_regressors", "by_leaf"),
    [
        *((family, 1, False) for family in ("binomial", "poisson", "negative_binomial", "gamma")),
        ("multinomial", 0, False),
        ("negative_binomial", 1, True),
        ("gamma", 1, True),
    ],
)
def test_laplace_is_near_the_integral(family, n_regressors, by_leaf):
    posterior, leaf = fit_one_leaf(family, 300, n_regressors, dispersion_by_leaf=by_leaf)
    mode, hessian = leaf.mode_and_hessian()
    root = np.linalg.cholesky(np.linalg.inv(hessian))
    nodes, weights = np.polynomial.hermite_e.hermegauss(7)
    grid = np.indices([len(nodes)] * len(mode)).reshape(len(mode), -1).T
    terms = [
        leaf.log_joint(mode + root @ nodes[at]) + (np.log(weights[at]) + nodes[at] ** 2 / 2).sum()
        for at in grid
    ]
    integral = special.logsumexp(terms) + np.log(root.diagonal()).sum()
    assert posterior.trees.log_marginal_likelihood[0] == pytest.approx(integral, abs=0.03)


@pytest.mark.parametrize("n_regressors", [0, 3, 8, 13, 26])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_every_width_of_row_equals_the_formula(family, n_regressors, simd_level):
    posterior, leaf = fit_one_leaf(family, 131, n_regressors, dispersion=1.0)
    if family == "gaussian":
        expected = leaf.log_marginal_likelihood()
    else:
        mode = posterior.leaves.coefficients[0, 0]
        mean = np.exp(leaf.offset + leaf.terms @ mode)
        gradient = leaf.terms.T @ (leaf.weights * (leaf.y - mean)) - mode / 0.7**2
        np.testing.assert_allclose(gradient, 0, atol=1e-4)
        hessian = (leaf.terms.T * leaf.weights * mean) @ leaf.terms + np.eye(len(mode)) / 0.7**2
        np.testing.assert_allclose(posterior.leaves.covariance[0, 0], np.linalg.inv(hessian), 1e-6)
        expected = leaf.log_joint(mode) - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
    assert posterior.trees.log_marginal_likelihood[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_simd_levels_give_the_same_draws(family, simd_level):
    data = rich_data(family, n_regressors=9)
    at_level = sample_posterior(data, SHORT_RUN, seed=2, n_jobs=1)
    _core.set_simd_level("baseline")
    assert_same_draws(at_level, sample_posterior(data, SHORT_RUN, seed=2, n_jobs=1))


@pytest.mark.parametrize("family", FAMILIES)
def test_running_scores_equal_a_fresh_fit(family):
    """Sums kept by subtraction, and scores cached by region, must not drift or collide."""
    settings = Settings(split_prob=0.6, n_chains=1, n_steps=10_000, n_draws=100)
    posterior = sample_posterior(rich_data(family, weighted=True), settings, seed=0, n_jobs=1)
    traces, trees = posterior.traces, posterior.trees
    for name in ("log_marginal_likelihood", "log_prior"):
        running = getattr(traces, name)[:, traces.n_warmup :]
        np.testing.assert_allclose(running, getattr(trees, name)[posterior.draws], atol=0.05)


def test_every_range_of_bins_is_a_region_of_its_own():
    codes = np.arange(255)[None].repeat(2, axis=1)
    settings = Settings(split_prob=0.7, min_samples_leaf=1, n_chains=1, n_steps=40_000, n_draws=400)
    data = simulate_training_data("gaussian", codes, n_regressors=0, effect=0)
    posterior = sample_posterior(data, settings, seed=0, n_jobs=1)
    trees = posterior.trees
    weights = np.where(trees.leaf >= 0, posterior.leaves.weight[trees.leaf], 0)
    np.testing.assert_array_equal(np.add.reduceat(weights, trees.starts[:-1]), codes.size)


@pytest.mark.parametrize("family", FAMILIES)
def test_weight_two_equals_a_repeated_row(family):
    data = rich_data(family, n_rows=250)
    counts = np.random.default_rng(1).integers(1, 3, size=250)
    rows = np.repeat(np.arange(250), counts)
    by_row = ("regressors", "response", "weights", "offset")
    repeated = replace(
        data, codes=data.codes[:, rows], **{name: getattr(data, name)[rows] for name in by_row}
    )
    weighted = replace(data, weights=counts.astype(float))
    settings = Settings(n_chains=2, n_draws=4)
    assert_same_draws(
        *(sample_posterior(rows, settings, seed=3, n_jobs=1) for rows in (weighted, repeated))
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_threads_do_not_change_the_result(family):
    data, settings = rich_data(family), replace(SHORT_RUN, n_chains=5)
    one, three = (sample_posterior(data, settings, seed=4, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert_same_draws(one, three)
    np.testing.assert_array_equal(one.leaves.coefficients, three.leaves.coefficients)
    other = sample_posterior(data, settings, seed=5, n_jobs=1)
    assert not np.array_equal(one.traces.log_prior, other.traces.log_prior)


def test_frontier_has_the_best_tree_of_each_size():
    posterior = sample_posterior(rich_data("poisson"), SHORT_RUN, seed=0, n_jobs=1)
    sizes, scores = np.diff(posterior.trees.starts), posterior.trees.log_marginal_likelihood
    np.testing.assert_array_equal(sizes[posterior.frontier], np.unique(sizes))
    for tree in posterior.frontier:
        assert scores[tree] > scores[sizes == sizes[tree]].max() - 1e-6
