"""Plots of the search: fit against size, and groups of draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from swar._common.plotting import axes
from treed._arrays import Floats
from treed._reports.style import BESIDE, INK, MUTED, color_of, finish
from treed._reports.text import counted, percent
from treed._tree.base import TreedEstimator, sampled_trees
from treed._tree.fitted.groups import group_draws

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (7.5, 4.2)
GOLDEN_ANGLE = 2.4
CALLOUT: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "center",
    "color": INK,
    "weight": "bold",
    "arrowprops": {"arrowstyle": "-", "shrinkB": 0},
}


def plot_frontier(model: TreedEstimator, *, ax: Axes | None = None) -> Axes:
    """Show fit against tree size: the best visited tree of each size, and the draws.

    Parameters
    ----------
    model : TreedRegressor or TreedClassifier
        A fitted model.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    sampled = sampled_trees(model)
    fits, sizes = sampled.trees.log_marginal_likelihood, sampled.sizes
    drawn = np.unique(sampled.draws)
    ax = axes(ax, SIZE)
    ax.plot(sizes[drawn], fits[drawn], "_", color=MUTED, alpha=0.6, label="draws")
    ax.plot(
        sizes[sampled.frontier], fits[sampled.frontier], ".-", color=color_of(0), label="frontier"
    )
    best = f"best tree ({counted(sizes[sampled.best], 'leaf', 'leaves')})"
    ax.plot(
        sizes[sampled.best], fits[sampled.best], "o", color=color_of(1), markersize=8, label=best
    )
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.legend(frameon=False)
    return finish(ax, "Fit against tree size", "leaves", "log marginal likelihood")


def plot_groups(
    model: TreedEstimator, *, by: str = "fit", n_groups: int | None = None, ax: Axes | None = None
) -> Axes:
    """Map the draws so that similar trees lie close, coloured as `model.groups` clusters them.

    A dot's area shows how often its tree was drawn, and a number marks each group's central tree.

    Parameters
    ----------
    model : TreedRegressor or TreedClassifier
        A fitted model.
    by : "fit" or "partition"
        The distance between two trees, as in `groups`.
    n_groups : int, optional
        At most how many groups to make.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    grouping = group_draws(sampled_trees(model), by, n_groups)
    points, drawn = _principal_coordinates(grouping.distances), grouping.counts.sum(axis=0)
    areas = 12 + 600 * drawn / drawn.sum()
    ax = axes(ax, (8, 4.8))
    for row, center in zip(grouping.table().itertuples(), grouping.centers(), strict=True):
        inside = grouping.labels == row.group
        n_chains = grouping.counts[:, inside].any(axis=1).sum()
        label = f"{row.group}: {percent(row.share)} of draws, {counted(n_chains, 'chain')}"
        x, y = points[inside].T
        ax.scatter(x, y, s=areas[inside], color=color_of(row.group), alpha=0.5, linewidths=0)
        ax.plot([], [], "o", color=color_of(row.group), label=label)
        angle = 0.8 + GOLDEN_ANGLE * row.group  # so that neighbours' numbers point apart
        away = (20 * np.cos(angle), 20 * np.sin(angle))
        ax.annotate(str(row.group), tuple(points[center]), away, **CALLOUT)
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(title="group", **BESIDE)
    return finish(
        ax, f"Draws by the distance between their {by}s", "first coordinate", "second coordinate"
    )


def _principal_coordinates(distances: Floats) -> Floats:
    """(points, 2): classical multidimensional scaling."""
    squared = distances**2
    centered = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
    values, vectors = np.linalg.eigh(-centered / 2)
    leading = (vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
    return np.pad(leading, ((0, 0), (0, 2 - leading.shape[1])))
