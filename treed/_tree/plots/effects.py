"""The plot of t statistics by leaf."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from swar._common.options import check_int
from swar._common.plotting import axes, literal
from treed._arrays import Floats
from treed._reports.style import BESIDE, FAINT, INK, color_of, finish
from treed._reports.text import shortened
from treed._tree.reports.coefficients import term_labels
from treed._tree.reports.effects import CLEAR_T
from treed._tree.tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DOT_LEAVES = 6
MARKERS = "osD^vP"
DARKEST_T = 8
ROW_INCHES = 0.26
LONGEST_LABEL = 36


def plot_t_statistics(tree: Tree, *, max_terms: int = 25, ax: Axes | None = None) -> Axes:
    """Show each term's t statistic in each leaf: how the effects differ between segments.

    Up to six leaves are dots on one axis, and more are a grid. A term that is constant in a leaf
    is left blank there.

    Parameters
    ----------
    tree : Tree
        Such as a model's `best_tree_`.
    max_terms : int
        How many terms to show: those with the largest absolute t in any leaf.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"tree must be a Tree, such as best_tree_, not {type(tree).__name__}")
    max_terms = check_int("max_terms", max_terms, minimum=1)
    table = tree.coefficients()
    is_slope = table.groupby([key for key in ("leaf", "class") if key in table]).cumcount() > 0
    if is_slope.any():  # an intercept's t depends on the columns' units
        table = table[is_slope]
    t = table.t.to_numpy().reshape(tree.n_leaves, -1).T
    shown = np.argsort(-np.nan_to_num(np.abs(t)).max(axis=1), kind="stable")[:max_terms]
    labels = term_labels(table[table.leaf == 0])

    as_dots = tree.n_leaves <= MOST_DOT_LEAVES
    ax = axes(ax, (7.5 if as_dots else 4 + 0.3 * tree.n_leaves, 1.6 + ROW_INCHES * len(shown)))
    (_draw_dots if as_dots else _draw_grid)(ax, t[shown])
    ax.set_yticks(
        range(len(shown)), [literal(shortened(labels[at], LONGEST_LABEL)) for at in shown]
    )
    ax.set_ylim(len(shown) - 0.5, -0.5)
    return finish(
        ax, "t statistics by leaf", f"t (shaded: |t| < {CLEAR_T})" if as_dots else "leaf", ""
    )


def _draw_dots(ax: Axes, t: Floats) -> None:
    n_terms, n_leaves = t.shape
    ax.axvspan(-CLEAR_T, CLEAR_T, color=FAINT)
    ax.axvline(0, color=INK, linewidth=0.6)
    ax.grid(axis="y", linewidth=0.4, linestyle=":")
    for leaf in range(n_leaves):
        rows = np.arange(n_terms) + 0.5 * ((leaf + 0.5) / n_leaves - 0.5)
        ax.plot(
            t[:, leaf],
            rows,
            MARKERS[leaf],
            color=color_of(leaf),
            markersize=5,
            label=f"leaf {leaf}",
        )
    ax.legend(**BESIDE)


def _draw_grid(ax: Axes, t: Floats) -> None:
    image = ax.imshow(t, cmap="RdBu_r", vmin=-DARKEST_T, vmax=DARKEST_T, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="t (×: constant in the leaf)", extend="both", aspect=30)
    ax.plot(*np.nonzero(np.isnan(t))[::-1], "x", color="#bbbbbb", markersize=3)
    for term, leaf in np.argwhere(np.abs(t) >= CLEAR_T):
        color = "white" if abs(t[term, leaf]) > 0.6 * DARKEST_T else INK
        ax.text(
            leaf, term, f"{t[term, leaf]:.0f}", ha="center", va="center", fontsize=7, color=color
        )
    ax.set_xticks(range(t.shape[1]))
    ax.tick_params(axis="x", labelsize=8)
