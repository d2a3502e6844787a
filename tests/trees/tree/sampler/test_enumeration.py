"""The chain visits each tree as often as the exact posterior says."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from treed._arrays import MISSING_CODE
from treed._tree.posterior import Settings, TrainingData
from treed._tree.sampler import chain, sample_posterior
from trees.tree.sampler.naive_posterior import (
    FAMILIES,
    enumerate_trees,
    naive_trees,
    simulate_training_data,
)

DISPERSED_FAMILIES = ("poisson", "negative_binomial", "gamma")
PAIR = ("grow", "prune")
MOVE_SETS = [
    PAIR,
    (*PAIR, "change"),
    (*PAIR, "swap"),
    (*PAIR, "shift"),
    (*PAIR, "rotate"),
    (*PAIR, "insert", "remove"),
    (*PAIR, "rebuild"),
]
# Each grid lists its variables' codes, and says which variables are categorical.
GRIDS = {
    "numeric": ([range(4), range(2)], ()),
    "categorical": ([range(4)], (0,)),
    "mixed": ([range(3), range(2)], (0,)),
    "missing numeric": ([[0, 1, 2, MISSING_CODE], range(2)], ()),
    "missing categorical": ([[0, 1, 2, MISSING_CODE], range(2)], (0,)),
}
SETTINGS = Settings(
    split_prob=0.8,
    depth_penalty=0.5,
    prior_scale=0.7,
    prior_mean="zero",
    sigma_scale=1.0,
    min_samples_leaf=1,
    n_chains=2,
    n_steps=150_000,
    n_draws=2000,
)


def grid_data(family: str, grid: str, repeats: int = 4, **options) -> TrainingData:
    values, categorical = GRIDS[grid]
    codes = np.array(list(itertools.product(*values)) * repeats).T
    return simulate_training_data(family, codes, categorical=categorical, **options)


def check_against_enumeration(data: TrainingData, settings: Settings) -> None:
    posterior = sample_posterior(data, settings, seed=1, n_jobs=1)
    exact = enumerate_trees(data, settings, posterior.prior)
    visited = naive_trees(posterior)
    assert len(set(visited)) == len(visited)
    log_priors, evidence = np.array([exact[tree] for tree in visited]).T
    np.testing.assert_allclose(posterior.trees.log_prior, log_priors, atol=1e-9)
    np.testing.assert_allclose(posterior.trees.log_marginal_likelihood, evidence, atol=1e-4)

    counts = dict(zip(visited, np.bincount(posterior.draws.ravel()), strict=False))
    observed = np.array([counts.get(tree, 0) for tree in exact])
    expected = softmax([sum(scores) for scores in exact.values()]) * posterior.draws.size
    assert expected.max() < 0.7 * posterior.draws.size, "one tree would hide the others' errors"
    # Rare trees are pooled by rank. Draws are nearly independent, so χ² is near its degrees.
    order = np.argsort(expected)
    cells = np.unique(np.cumsum(expected[order]) // 60, return_inverse=True)[1]
    observed, expected = np.bincount(cells, observed[order]), np.bincount(cells, expected[order])
    assert ((observed - expected) ** 2 / expected).sum() < 2 * len(expected) + 20


@pytest.mark.parametrize("grid", ["categorical", "missing numeric", "missing categorical"])
@pytest.mark.parametrize("moves", MOVE_SETS, ids="-".join)
def test_every_move_set(moves, grid):
    settings = replace(SETTINGS, moves=moves, n_steps=600_000)
    check_against_enumeration(grid_data("gaussian", grid, effect=0.2), settings)


@pytest.mark.kernel
@pytest.mark.parametrize("grid", GRIDS)
def test_all_moves_together(grid):
    check_against_enumeration(grid_data("gaussian", grid, effect=0.2), SETTINGS)


@pytest.mark.kernel
@pytest.mark.parametrize("grid", ["categorical", "missing numeric", "missing categorical"])
def test_every_rule_from_a_histogram(grid, monkeypatch):
    monkeypatch.setattr(chain, "INFORMED_SHARE", 1)
    settings = replace(SETTINGS, moves=(*PAIR, "change"), n_steps=400_000)
    check_against_enumeration(grid_data("gaussian", grid, effect=0.2), settings)


@pytest.mark.kernel
@pytest.mark.parametrize(("informed_share", "move"), [(1, "change"), (0, "rebuild")])
def test_cuts_that_stray_from_their_examples(informed_share, move, monkeypatch):
    """With more bins than a histogram scores, most cuts are reached only by straying."""
    monkeypatch.setattr(chain, "INFORMED_SHARE", informed_share)
    data = simulate_training_data("gaussian", np.arange(80)[None] // 2, effect=0.2)
    check_against_enumeration(data, replace(SETTINGS, moves=(*PAIR, move), max_leaves=3))


@pytest.mark.parametrize(
    ("grid", "screen"),
    [("numeric", True), ("missing categorical", True), ("mixed", False)],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family, grid, screen):
    settings = replace(
        SETTINGS, screen=screen, dispersion=1.5 if family in DISPERSED_FAMILIES else None
    )
    check_against_enumeration(
        grid_data(family, grid, weighted=True), replace(settings, max_depth=2)
    )


@pytest.mark.kernel
@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize("family", ["negative_binomial", "gamma"])
def test_dispersion_in_each_leaf(family, screen):
    settings = replace(SETTINGS, screen=screen, dispersion_by_leaf=True)
    check_against_enumeration(grid_data(family, "mixed", repeats=6), settings)


@pytest.mark.kernel
def test_leaves_large_enough_to_pass_a_start_to_newtons_method():
    data = grid_data("binomial", "mixed", repeats=700, effect=0.05)
    check_against_enumeration(data, replace(SETTINGS, prior_scale=0.1))


@pytest.mark.kernel
def test_newton_from_the_prior_mean():
    settings = replace(SETTINGS, screen=False, warm_start=False)
    check_against_enumeration(grid_data("binomial", "mixed"), settings)


@pytest.mark.kernel
@pytest.mark.parametrize(
    "limit", [{"max_leaves": 3}, {"max_depth": 2}, {"min_samples_leaf": 9}], ids=str
)
def test_limits_on_the_tree(limit):
    data = grid_data("gaussian", "missing numeric", effect=0.2, weighted=True)
    check_against_enumeration(data, replace(SETTINGS, **limit))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_automatic_settings_are_one_target_for_all_chains(family):
    settings = replace(SETTINGS, prior_mean="global", prior_scale=None, sigma_scale=None)
    check_against_enumeration(grid_data(family, "mixed", effect=0.2), settings)
