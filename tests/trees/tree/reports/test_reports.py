"""Diagnostics, groups, variable use and the summary."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from treed import Diagnostics, Tree
from treed._reports.convergence import effective_sample_size, r_hat
from treed._tree.fitted.groups import group_draws
from treed._tree.fitted.nodes import linked_nodes
from trees.simulated import KINDS, estimator, fitted, table

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:arviz")


@pytest.mark.parametrize(("memory", "spread"), [(0, 0), (0.8, 0), (0.5, 1)])
def test_r_hat_and_effective_sample_size_equal_arvizs(memory, spread):
    import arviz

    generator = np.random.default_rng(0)
    trace = generator.normal(size=(4, 400))
    for point in range(1, 400):
        trace[:, point] += memory * trace[:, point - 1]
    trace += spread * np.arange(4)[:, None]
    assert r_hat(trace) == pytest.approx(float(arviz.rhat(trace)), rel=1e-5)
    assert effective_sample_size(trace) == pytest.approx(float(arviz.ess(trace)), rel=0.05)


def test_diagnostics_export_their_traces_to_arviz():
    import arviz

    diagnostics = fitted("constant")[0].diagnostics()
    exported = diagnostics.to_arviz()
    assert exported.posterior.sizes["chain"] == 2
    assert_allclose(exported.posterior["n_leaves"].mean("draw"), diagnostics.chains.n_leaves)
    assert float(arviz.rhat(exported)["log_marginal_likelihood"]) == pytest.approx(
        diagnostics.convergence.r_hat["log_marginal_likelihood"], rel=0.02
    )


def test_acceptance_is_given_for_the_moves_used():
    model = estimator("constant", moves=("grow", "prune")).fit(*table("constant"))
    acceptance = model.diagnostics().acceptance
    assert acceptance.index.tolist() == ["grow", "prune"]
    assert 0 < acceptance.proposed.sum() <= 2 * 200
    assert_allclose(acceptance.rate, acceptance.accepted / acceptance.proposed)


@pytest.mark.parametrize(("gap", "words"), [(0, "chains agree"), (50, "sit in different modes")])
def test_the_verdict_on_the_chains(gap, words):
    run = fitted("gaussian")[0].__fitted__().history
    noise = np.random.default_rng(0).integers(9, size=run.traces.steps.shape)
    traces = replace(
        run.traces, log_marginal_likelihood=noise + np.array([[0], [gap]]), n_leaves=noise
    )
    diagnostics = Diagnostics(replace(run, traces=traces))
    assert diagnostics.chains_agree == (gap == 0)
    assert words in repr(diagnostics)


def test_a_run_that_is_cut_short_says_so():
    model = estimator("gaussian", n_steps=10**10, max_time=0.05).fit(*table("gaussian"))
    assert "max_time cut the run short" in " ".join(model.summary().split())


@pytest.mark.parametrize("by", ["fit", "partition"])
def test_distances_between_trees_follow_their_definitions(by):
    X, y = table("poisson", 120)
    sampled = estimator("poisson").fit(X, y).__fitted__()
    grouping = group_draws(sampled, by, None)
    trees = [Tree(sampled, index, extrapolate=False, n_jobs=1) for index in grouping.trees]
    seen = [tree.predict(X) if by == "fit" else tree.apply(X) for tree in trees]
    assert len(trees) > 1
    for i, j in combinations(range(len(trees)), 2):
        if by == "fit":
            expected = np.sqrt(np.mean((seen[i] - seen[j]) ** 2))
        else:
            together = [np.equal.outer(leaves, leaves) for leaves in (seen[i], seen[j])]
            expected = np.sum(together[0] != together[1]) / (120 * 119)
        assert grouping.distances[i, j] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("by", ["fit", "partition"])
def test_groups_tell_two_explanations_apart(by):
    # Two columns that each fit as well, since they differ only where y is halfway.
    first, second = np.repeat([[0, 0], [1, 1], [0, 1], [1, 0]], [40, 40, 10, 10], axis=0).T
    X, y = pd.DataFrame({"p": first, "q": second}), first + second + np.resize([-0.3, 0.3], 100)
    model = estimator("constant", max_leaves=2, n_chains=8, n_draws=20).fit(X, y)
    groups = model.groups(by=by)
    assert sorted(tree.rules().rule[0] for tree in groups.tree) == ["p <= 0.5", "q <= 0.5"]
    assert_allclose(groups.filter(regex="share|chain_").sum(), 1)
    assert_allclose(sorted(groups.share), sorted(model.variable_use().root_share))
    assert len(model.groups(by=by, n_groups=1)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_groups_share_out_the_draws(kind):
    groups = fitted(kind)[0].groups()
    assert groups.share.is_monotonic_decreasing
    assert groups.share.sum() == pytest.approx(1)
    assert groups.n_leaves.tolist() == [tree.n_leaves for tree in groups.tree]


def test_variable_use_equals_a_walk_over_the_draws():
    model, X, _ = fitted("constant")
    expected = pd.DataFrame(0.0, X.columns, ["split_share", "root_share", "n_splits", "row_share"])
    for tree in model.trees_:
        nodes = linked_nodes(model.__fitted__(), tree._index)
        splits = [node.children[0].branch.feature.name for node in nodes if node.children]
        for name in X:
            leaves = [
                node.leaf_id
                for node in nodes
                if not node.children and name in [c.feature.name for c in node.path.values()]
            ]
            rows = tree.rules().share[leaves].sum()
            expected.loc[name] += [name in splits, name == splits[0], splits.count(name), rows]
    use = model.variable_use().set_index("feature")
    assert_allclose(use.loc[X.columns, expected.columns], expected / len(model.trees_))


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_holds_the_tree_and_the_verdict(kind):
    model = fitted(kind)[0]
    summary = model.summary()
    assert str(model.best_tree_) in summary
    assert "R-hat" in summary
    assert repr(summary) == summary


def test_the_summary_gives_effects_for_readable_steps():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "rate": generator.normal(0, 0.01, 2000),
            "income": generator.normal(5e4, 1e4, 2000),
            "rare": 1 * (generator.random(2000) < 0.03),
        }
    )
    y = 500 * X.rate + 3e-4 * X.income - 7 * X.rare + generator.normal(0, 0.001, 2000)
    lines = estimator("gaussian", max_depth=0).fit(X, y).summary().splitlines()
    effects = {
        " ".join(words[1:3]): words[3] for words in map(str.split, lines) if words[:1] == ["0"]
    }
    assert effects == {"rate +0.01": "5", "income +10,000": "3", "rare +1": "-7"}


def test_the_summary_is_escaped_in_html():
    X, y = table("gaussian", 60)
    html = estimator("gaussian").fit(X, y.rename("<b>&")).summary()._repr_html_()
    assert "&lt;b&gt;&amp;" in html
    assert "<b>" not in html


def test_the_summary_compares_levels_that_share_a_leaf():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"kind": np.repeat(list("abc"), [300, 200, 100]), "x": generator.random(600)})
    y = np.where(X.kind == "a", 50 * X.x, 4 * (X.kind == "c")) + generator.normal(0, 0.01, 600)
    model = estimator("gaussian", max_leaves=2, split_on=["kind"]).fit(X, y)
    [line] = [line for line in model.summary().splitlines() if "kind = " in line]
    assert line.split()[1:7] == ["kind", "=", "c", "vs", "b", "4"]
