"""The same tree from any seed, chains that cross between modes, and trees that tie. Simulated."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from swar import _core
from swar._common.parallel import Control
from treed import TreedClassifier, TreedRegressor
from treed._review.findings import summary_warnings
from treed._tree.fitted.rival import adjusted_rand_index
from treed._tree.posterior import MOVES
from treed._tree.sampler import pilot, typical_pilot
from treed._tree.sampler.chain import new_chain
from treed._tree.sampler.problem import lay_out
from trees.tree.sampler.naive_posterior import enumerate_trees
from trees.tree.sampler.test_enumeration import SETTINGS, grid_data

RIVAL_TITLE = "Another tree is about as probable"


@pytest.fixture(scope="module")
def mirrored():
    """Each row has a twin with a and b exchanged, so a split on either scores the same."""
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2, (2, 300))
    y = random.normal(a + b, 0.5)
    return pd.DataFrame({"a": np.r_[a, b], "b": np.r_[b, a]}), np.r_[y, y]


@pytest.mark.kernel
@pytest.mark.parametrize("grid", ["numeric", "missing numeric", "missing categorical"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_climbs_and_kicks_reach_the_best_tree_of_all(family, grid):
    data, settings = (
        grid_data(family, grid, repeats=8),
        replace(SETTINGS, max_leaves=3, screen=True),
    )
    target = typical_pilot(lay_out(data, settings), settings, math.inf, 1).target
    control = Control()
    chain, _ = new_chain(target, 0, control)
    search = _core.TreeSearch(chain, math.inf)
    for _ in range(60):
        search.kick()
        search.grow(3)
        before = chain.log_marginal_likelihood
        search.climb()
        assert chain.log_marginal_likelihood >= before - 1e-6
    exact = enumerate_trees(data, settings, target.prior)
    best = max(score for tree, (_, score) in exact.items() if str(tree).count("None") == 3)
    constant = target.leaf_model(control.stop).log_constant()
    assert chain.frontier()[3][0] + constant == pytest.approx(best, abs=0.01)


def test_every_seed_gives_one_prior_and_one_tree():
    random = np.random.default_rng(0)
    X = random.random((500, 5))
    y = random.normal(np.sin(6 * X[:, 0]) + 4 * X[:, 1] * X[:, 2] + abs(3 * X[:, 3] - 1), 0.3)
    fits = [TreedRegressor(max_leaves=5, n_jobs=1, random_state=s).fit(X, y) for s in range(3)]
    assert len({(fit.prior_scale_, fit.sigma_scale_) for fit in fits}) == 1
    assert len({fit.predict(X[:1])[0] for fit in fits}) == 3
    for fit in fits[1:]:
        assert adjusted_rand_score(fit.best_tree_.apply(X), fits[0].best_tree_.apply(X)) > 0.99


def test_rebuilding_takes_each_chain_between_modes_that_local_moves_cannot_cross(mirrored):
    X, y = mirrored
    options = {"max_leaves": 2, "leaf": "constant", "n_chains": 8, "n_draws": 100, "n_steps": 4000}

    def shares_of_a(*moves):
        model = TreedRegressor(moves=("grow", "prune", *moves), random_state=0, **options)
        rules = [tree.rules().rule[0] for tree in model.fit(X, y).trees_]
        return np.char.startswith(rules, "a").reshape(8, -1).mean(axis=1)

    assert set(shares_of_a()) == {0, 1}
    assert abs(shares_of_a("rebuild") - 0.5).max() < 0.2


def test_chains_that_nearly_agree_run_twice_as_long_and_keep_as_many_draws(mirrored, monkeypatch):
    def fit(*r_hats, **options):
        told = iter(np.repeat(r_hats, 2))
        monkeypatch.setattr("treed._tree.sampler.stages.r_hat", lambda _: next(told))
        return TreedRegressor(leaf="constant", random_state=0, **options).fit(*mirrored)

    fits = [fit(1.0), fit(3.0), fit(1.2, 1.0), fit(1.2, 1.2)]
    proposed = np.array([one.diagnostics().acceptance.proposed.sum() for one in fits])
    assert (proposed / proposed[0]).tolist() == [1, 1, 2, 4]
    warmup = {
        one.diagnostics().chains.steps.sum() - n for one, n in zip(fits, proposed, strict=True)
    }
    assert len(warmup) == 1
    for one in fits:
        assert len(one.trees_) == 200
        assert "max_time" not in repr(one.diagnostics())
        traced = one.diagnostics().to_arviz().posterior.log_marginal_likelihood[:, 1::2]
        drawn = [tree.log_marginal_likelihood for tree in one.trees_]
        np.testing.assert_allclose(np.ravel(traced), drawn, atol=1e-6)
    assert set(fit(1.2, 1.2, n_steps=900).diagnostics().chains.steps) == {900}


def test_the_summary_shows_a_tree_that_ties(mirrored):
    model = TreedRegressor(max_leaves=2, leaf="constant", random_state=0).fit(*mirrored)
    text = str(model.summary()).partition(RIVAL_TITLE)[2].partition("\n\n")[0]
    in_best, in_other = text.split("Only in the other")
    own = model.best_tree_.rules().rule
    other = own.str.translate(str.maketrans("ab", "ba"))
    assert all(rule in in_best for rule in own)
    assert all(rule in in_other for rule in other)
    assert "1.0 to 1" in " ".join(text.split())
    assert any(text.startswith(RIVAL_TITLE) for text in summary_warnings(model.summary()))


def test_the_summary_shows_no_rival_to_a_clear_tree(mirrored):
    X, y = mirrored
    model = TreedRegressor(max_leaves=2, leaf="constant", random_state=0).fit(X, y + X.a)
    assert RIVAL_TITLE not in str(model.summary())


def test_adjusted_rand_index_is_that_of_many_rows():
    first, noise = np.random.default_rng(0).integers(0, 4, (2, 20_000))
    second = np.where(noise == 0, 0, first) % 3
    index = adjusted_rand_index(contingency_matrix(first, second))
    assert index == pytest.approx(adjusted_rand_score(first, second), abs=1e-3)


def test_a_guide_is_the_same_after_a_journey_to_a_worker():
    data = grid_data("gaussian", "missing categorical")
    target = typical_pilot(lay_out(data, SETTINGS), SETTINGS, math.inf, 1).target

    def visits(guide):
        chain, counts = new_chain(target, 0, Control(), 0, guide)
        return [chain.packed() for _ in range(50) if chain.advance(20, math.inf)], counts

    guide = _core.RuleGuide(target.problem, visits(None)[0])
    trees, counts = visits(guide)
    assert counts[1, MOVES.index("rebuild")] > 0
    assert visits(pickle.loads(pickle.dumps(guide)))[0] == trees


@pytest.mark.parametrize("is_stopped", [False, True])
def test_the_search_takes_no_step_after_its_deadline_or_a_stop(is_stopped):
    data, control = grid_data("poisson", "numeric"), Control()
    target = typical_pilot(lay_out(data, SETTINGS), SETTINGS, math.inf, 1).target
    chain, _ = new_chain(target, 0, control)
    _core.TreeSearch(chain, math.inf).grow(3)
    before, control.stop[0] = chain.packed(), is_stopped
    search = _core.TreeSearch(chain, math.inf if is_stopped else 0)
    search.kick()
    search.grow(5)
    search.climb()
    assert chain.packed() == before


def test_with_no_time_left_many_classes_get_one_glm_and_one_chain(monkeypatch):
    fits, fit_tree = [], pilot.fit_tree
    monkeypatch.setattr(pilot, "fit_tree", lambda *a, **k: fits.append(1) or fit_tree(*a, **k))
    X, y = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 40
    model = TreedClassifier(max_time=1e-9, random_state=0).fit(X, y)
    assert len(fits) == 1
    assert model.diagnostics().chains.steps.tolist() == [0]
    assert "max_time" in repr(model.diagnostics())
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
