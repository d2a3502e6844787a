"""What the plots draw."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treed
from treed._tree.reports.summary import summarize
from trees.simulated import estimator, fitted, table

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def large_tree():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(size=(1500, 2)), columns=["north", "east"])
    y = generator.normal(size=(6, 5))[(6 * X.north).astype(int), (5 * X.east).astype(int)]
    model = estimator("gaussian", max_leaves=30, max_bins=30, regress_on=["east"], n_chains=1)
    return model.fit(X, y + X.east + generator.normal(0, 0.05, 1500)).best_tree_


@pytest.mark.parametrize("kind", ["poisson", "multinomial", "large"])
def test_a_trees_labels_are_inside_the_figure_and_apart(kind, large_tree):
    tree = large_tree if kind == "large" else fitted(kind)[0].best_tree_
    ax = tree.plot()
    ax.figure.draw_without_rendering()
    texts = [text for text in ax.texts if text.get_text()]
    assert sum(text.get_text().startswith("leaf ") for text in texts) == tree.n_leaves
    boxes = [text.get_window_extent() for text in texts]
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_t_statistics_are_the_tables(large_tree):
    tree = estimator("gaussian", max_leaves=3).fit(*table("gaussian")).best_tree_
    ax = treed.plot_t_statistics(tree, max_terms=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b"]
    dots = [line.get_xdata()[0] for line in ax.lines if line.get_label().startswith("leaf")]
    assert_allclose(dots, tree.coefficients().query("feature == 'b'").t)
    [grid] = treed.plot_t_statistics(large_tree).images
    assert_allclose(grid.get_array()[0], large_tree.coefficients().query("feature == 'east'").t)


def test_plots_of_the_search():
    model = fitted("constant")[0]
    assert len(treed.plot_traces(model, quantity="n_leaves").lines) == 2
    frontier = treed.plot_frontier(model).lines[1]
    assert_array_equal(frontier.get_xdata(), list(model.frontier()))
    assert len(treed.plot_groups(model).collections) == len(model.groups())


def test_every_plot_of_a_single_leaf():
    X, y = table("constant", 30)
    model = estimator("constant", max_depth=0, n_steps=1).fit(X, y)
    _, axes = plt.subplots(2, 3)
    model.best_tree_.plot(ax=axes[0, 0])
    treed.plot_t_statistics(model.best_tree_, ax=axes[0, 1])
    assert len(treed.plot_lift(model, X, y, ax=axes[0, 2]).patches) == 1
    plots = (treed.plot_traces, treed.plot_frontier, treed.plot_groups)
    assert all(plot(model, ax=ax) is ax for plot, ax in zip(plots, axes[1], strict=True))


def test_lift_is_per_unit_of_exposure():
    X = pd.DataFrame({"risky": np.repeat([0, 1], 100), "years": np.repeat([3, 1], 100)})
    y = np.resize([1, 3], 200)  # the same mean count in both halves, but not the same rate
    model = estimator("poisson", exposure="years", leaf="constant").fit(X, y)
    bars = treed.plot_lift(model, X, y).patches
    assert_allclose([(bar.get_width(), bar.get_height()) for bar in bars], [(75, 2 / 3), (25, 2)])


def test_lift_of_a_class():
    model, X, y = fitted("multinomial")
    bars = treed.plot_lift(model, X, y, of_class="low", n_bins=4).patches
    assert sum(bar.get_width() * bar.get_height() for bar in bars) == pytest.approx(
        100 * (y == "low").mean()
    )
    with pytest.raises(ValueError, match="'other' is not among the model's classes"):
        treed.plot_lift(model, X, y, of_class="other")


def test_dollar_signs_start_no_formula():
    X, y = table("binomial", 200)
    X = X.assign(color=r"$\bad{" + X.color + "$").add_suffix(r" $\bad$")
    y = (r"$\bad_" + y + "$").rename(r"$\bad$")
    model = estimator("binomial").fit(X, y)
    tree = model.best_tree_
    for ax in (tree.plot(), treed.plot_t_statistics(tree), treed.plot_lift(model, X, y)):
        ax.figure.draw_without_rendering()


def test_the_summary_closes_a_large_trees_small_branches(large_tree):
    ends = [line for line in summarize(large_tree._sampled).splitlines() if "→" in line]
    assert len(ends) == 20 < large_tree.n_leaves == str(large_tree).count("→")
    assert sum(int(line.split("n = ")[1].split()[0]) for line in ends) == 1500
