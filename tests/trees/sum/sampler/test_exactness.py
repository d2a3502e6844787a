"""The chain of a sum has the stated posterior, and with no likelihood the stated prior."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from trees.sum.sampler.naive_sum import (
    Grid,
    chain_of,
    draw_values,
    log_density,
    sampled_trees,
    simulate_response,
    structures,
    tree_priors,
)

FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie"]
NUMERIC = Grid((3, 2))
N_DRAWS, THINNING = 4000, 20


def grid_rows(grid, family, repeats=2):
    random = np.random.default_rng(0)
    shape = repeats, len(grid.cells)
    start = random.normal(size=shape) / 4
    truth = 0.5 * grid.z(0) - 0.6 * (grid.cells[:, -1] == 1)
    return (
        simulate_response(family, start + truth, random),
        random.choice([0.25, 0.5, 1], shape),
        start,
    )


def assert_same_frequencies(counts, chances):
    """Rare outcomes are pooled by rank. Draws are nearly independent, so χ² is near its degrees."""
    assert counts.keys() <= chances.keys()
    observed = np.array([counts[key] for key in chances])
    expected = np.array(list(chances.values())) / sum(chances.values()) * counts.total()
    assert expected.max() < 0.5 * counts.total(), "one outcome would hide the others' errors"
    order = np.argsort(expected)
    cells = np.unique(np.cumsum(expected[order]) // 60, return_inverse=True)[1]
    observed, expected = np.bincount(cells, observed[order]), np.bincount(cells, expected[order])
    assert ((observed - expected) ** 2 / expected).sum() < 1.5 * len(expected) + 25


def check_against_enumeration(grid, family, **changes):
    """Every two trees, with their leaves integrated out by quasi-Monte Carlo."""
    prior, (y, weights, start) = grid.prior(**changes), grid_rows(grid, family)
    trees = tree_priors(grid, prior)
    values = [{tree: draw_values(grid, prior, *tree, seed) for tree in trees} for seed in (1, 2)]
    posterior, moments = Counter(), np.zeros((2, len(grid.cells)))
    for first, second in itertools.combinations_with_replacement(trees, 2):
        (own, is_valid), (other, is_other_valid) = values[0][first], values[1][second]
        total = own + other
        fit = (weights * log_density(family, y, start + total[:, None])).sum(axis=(1, 2))
        # Under their Dirichlet(1) weights, two trees are twice as likely to share a regressor.
        chance = (
            trees[first] * trees[second] * (1 + (first[0] == second[0])) * (1 + (first != second))
        )
        mass = chance * np.exp(fit) * is_valid * is_other_valid
        posterior[frozenset([first[1], second[1]])] += mass.sum()
        moments += mass @ [total, total**2]
    mean, square = moments / posterior.total()

    chain = chain_of(grid.target(prior, family, y, weights, start), n_trees=2)
    counts, totals = Counter(), []
    for _ in range(N_DRAWS):
        chain.kernel.advance(THINNING, np.inf)
        shapes, total = sampled_trees(grid, chain.draw())
        counts[frozenset(shapes)] += 1
        totals.append(total)
    assert_same_frequencies(counts, posterior)
    assert_allclose(np.mean(totals, axis=0), mean, atol=0.03)
    assert_allclose(np.std(totals, axis=0), np.sqrt(square - mean**2), rtol=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    check_against_enumeration(NUMERIC, family)


@pytest.mark.parametrize(
    ("grid", "changes"),
    [
        (Grid((4,), categorical=(0,), regressors=()), {}),
        (Grid((4,), missing=(0,)), {}),
        (NUMERIC, {"max_interaction": 1}),
        (Grid((2, 2, 2)), {"pairs": np.array([[0, 2]], np.int32)}),
        (Grid((3, 2), monotone=(-1,)), {}),
        (Grid((2, 2), monotone=(1, 1)), {"max_leaves": 4}),
        (Grid((4,), missing=(0,), monotone=(1,)), {}),
    ],
    ids=["levels", "missing", "additive", "pairs", "falling", "both rising", "rising or missing"],
)
def test_every_kind_of_rule_and_bound(grid, changes):
    check_against_enumeration(grid, "poisson", **changes)


@pytest.mark.kernel
@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_regrouping_levels_between_leaves_with_slopes(family):
    check_against_enumeration(Grid((2, 4), categorical=(1,)), family, max_leaves=2)


@pytest.mark.kernel
def test_at_each_simd_level(simd_level):
    check_against_enumeration(Grid((3,), monotone=(1,)), "binomial")


def test_without_a_likelihood_the_draws_are_the_prior():
    grid, random = Grid((3, 2, 2), categorical=(0,), regressors=()), np.random.default_rng(0)
    prior = grid.prior(variance_df=6, concentration=0.7, chance_concentration=5)
    target = grid.target(prior, "poisson", *grid_rows(grid, "poisson"))
    chain = chain_of(replace(target, likelihood=replace(target.likelihood, scale=0.0)), n_trees=2)

    def summary(leaves):
        """How many leaves of a tree have a rule on each variable."""
        return tuple(sum(at in leaf for leaf in leaves) for at in range(3))

    chances = Counter()
    means = 0.7 / np.arange(1, 4) ** prior.depth_penalty
    for point in stats.qmc.Sobol(6, seed=random).random(512):
        weights = stats.gamma.ppf(point[:3], 0.7)
        by_depth = stats.beta.ppf(point[3:], 5 * means, 5 * (1 - means))
        own = Counter()
        for boxes, chance in structures(grid, prior, by_depth, weights, {}):
            own[summary(boxes)] += chance
        for first, second in itertools.product(own, repeat=2):
            chances[first, second] += own[first] * own[second]

    counts, variances, levels = Counter(), [], []
    for _ in range(2 * N_DRAWS):
        chain.kernel.advance(3 * THINNING, np.inf)
        draw = chain.draw()
        paths = np.split(draw.variables, np.cumsum(draw.places[:, 1]))
        trees = [[paths[at] for at in np.flatnonzero(draw.places[:, 0] == tree)] for tree in (0, 1)]
        counts[tuple(map(summary, trees))] += 1
        variances.append(chain.state.hyperparameters[0, 0])
        levels.append(draw.values[0, 0])
    assert_same_frequencies(counts, chances)
    assert stats.kstest(variances, stats.invgamma(3, scale=3 * 0.15).cdf).pvalue > 0.001
    assert stats.kstest(levels, stats.t(6, scale=np.sqrt(0.15)).cdf).pvalue > 0.001


def without_trees(grid):
    return grid.prior(max_depth=0, variance_scale=1e-12)


@pytest.mark.kernel
@pytest.mark.parametrize("family", FAMILIES)
def test_the_effects_of_levels(family):
    grid, variance = Grid((2, 2), regressors=()), 1.5
    y, weights, start = grid_rows(grid, family)
    target = grid.target(without_trees(grid), family, y, weights, start, [(0, 1)], [[variance]])
    chain, draws = chain_of(target, n_trees=1), []
    for _ in range(N_DRAWS):
        chain.kernel.advance(THINNING, np.inf)
        draws.append(chain.state.effects[0].copy())
    points = np.linspace(-8, 8, 4001)
    fit = (weights * log_density(family, y, start + points[:, None, None])).sum(axis=1).T
    cdfs = special.softmax(fit - points**2 / (2 * variance), axis=1).cumsum(axis=1)
    for own, cdf in zip(np.transpose(draws), cdfs, strict=True):
        assert stats.kstest(np.interp(own, points, cdf), "uniform").pvalue > 1e-4


@pytest.mark.kernel
def test_three_classes():
    grid, y = Grid((2,), regressors=()), np.array([[0, 2], [0, 1], [1, 2], [0, 2.0]])
    weights = np.array([[1, 2], [1, 1], [0.5, 1], [2, 1]])
    prior = grid.prior(max_depth=0, variance_scale=0.5)
    target = grid.target(prior, "multinomial", y, weights, 0 * y, [(0,)], [[0.7]] * 3)
    chain, draws = chain_of(target, n_trees=1), []
    for _ in range(N_DRAWS):
        chain.kernel.advance(THINNING, np.inf)
        draws.append(chain.predictors[:, :2].copy())
    random = np.random.default_rng(0)
    logits = random.normal(0, 0.5**0.5, (400_000, 3, 1)) + random.normal(
        0, 0.7**0.5, (400_000, 3, 2)
    )
    fit = special.log_softmax(logits, axis=1)[:, y.astype(int), [0, 1]]
    expected = np.average(logits, axis=0, weights=np.exp((weights * fit).sum(axis=(1, 2))))
    assert_allclose(np.mean(draws, axis=0), expected, atol=0.06)


@pytest.mark.kernel
def test_the_variance_of_gaussian_errors():
    grid = Grid((2,), regressors=())
    y, weights, start = grid_rows(grid, "gaussian", repeats=3)
    target = grid.target(without_trees(grid), "gaussian", y, weights, start)
    sampled = {"total_weight": weights.sum(), "sigma_df": 3.0, "sigma_scale": 0.5}
    chain = chain_of(replace(target, likelihood=replace(target.likelihood, **sampled)), n_trees=1)
    draws = [chain.kernel.advance(1, np.inf) * chain.kernel.dispersion for _ in range(N_DRAWS)]
    squares = 3 * 0.5 + (weights * (y - start) ** 2).sum()
    exact = stats.invgamma((3 + weights.sum()) / 2, scale=squares / 2)
    assert stats.kstest(draws, exact.cdf).pvalue > 0.001


@pytest.mark.kernel
@pytest.mark.parametrize("family", FAMILIES[1:])
def test_the_running_predictors_and_likelihood_are_those_of_the_trees(family, simd_level):
    """Enough rows for several tiles, for the histogram's copies, and for draining its floats."""
    grid = Grid((5, 4, 3), categorical=(1,), missing=(0,))
    y, weights, start = grid_rows(grid, family, repeats=150)
    prior = grid.prior(max_leaves=32, max_interaction=3)
    target = grid.target(prior, family, y, weights, start)
    chain, kernel_fits, fits = chain_of(target, n_trees=6), [], []
    for _ in range(4):
        chain.kernel.advance(10, np.inf)
        total = sampled_trees(grid, chain.draw())[1]
        moved = chain.predictors[0, : y.size] - target.likelihood.start
        assert_allclose(moved, np.tile(total, len(y)), atol=1e-5)
        kernel_fits.append(chain.kernel.log_likelihood())
        fits.append((weights * log_density(family, y, start + total)).sum())
    assert np.ptp(fits) > 1
    assert_allclose(np.diff(kernel_fits), np.diff(fits), atol=0.01)
