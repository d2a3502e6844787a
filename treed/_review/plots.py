"""Plots of actual against expected responses: lift, calibration, and by leaf or by column."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from swar._common.options import check_int
from swar._common.plotting import axes, literal
from treed._arrays import Floats
from treed._data.columns import Columns, TableLike
from treed._estimator.options import Column, with_docs
from treed._reports.style import FAINT, INK, MUTED, color_of, finish
from treed._reports.text import LONGEST_TERM, response_name, shortened
from treed._review.groups import (
    NORMAL_95,
    Comparison,
    Groups,
    by_column,
    by_leaf,
    by_prediction,
    compare,
)
from treed._review.rows import Model, Rows, judged_rows
from treed._tree.base import TreedEstimator
from treed._tree.tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (7.5, 4.2)
MAX_BINS = 1000
LIFT_BINS, COLUMN_BINS = 10, 12
MOST_TICKS = 30
LONGEST_LABEL = 24
LONGEST_AXIS = 36
UPRIGHT_CHARACTERS = 16  # of tick labels, to an inch of the figure
MASS_HEIGHT = 0.18  # of the axes
EXPECTED = color_of(1)

SHARED_OPTIONS = """model : estimator, Tree or RatingTable
        A fitted model.
    X : array or data frame
        The rows to judge it on.
    y : array-like
        Their response.
    sample_weight : array-like, optional
        How many times each row counts.
    n_bins : int
        The most bins.
    of_class : label, optional
        The class that a classifier is judged on. The default is the last.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure."""


@with_docs(shared=SHARED_OPTIONS)
def plot_lift(
    model: Model,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_bins: int = LIFT_BINS,
    of_class: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the actual and the expected response, in bins from the lowest prediction up.

    With an exposure, rows are ranked by their predicted rate, bins hold equal exposure, and both
    responses are per unit of it. Equal predictions stay in one bin. Trials count as exposure does.

    Parameters
    ----------
    {shared}

    Returns
    -------
    matplotlib Axes
    """
    rows = judged_rows(model, X, y, sample_weight)
    return draw_lift(rows, rows.output(of_class), _checked(n_bins), ax)


@with_docs(shared=SHARED_OPTIONS)
def plot_calibration(
    model: Model,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_bins: int = LIFT_BINS,
    of_class: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the actual against the expected response, in the bins of `plot_lift`.

    If the model is right, the dots lie on the diagonal, about 95% of them within its band.

    Parameters
    ----------
    {shared}

    Returns
    -------
    matplotlib Axes
    """
    rows = judged_rows(model, X, y, sample_weight)
    return draw_calibration(rows, rows.output(of_class), _checked(n_bins), ax)


@with_docs(shared=SHARED_OPTIONS)
def plot_actual_expected(
    model: Model,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    by: Column | None = None,
    n_bins: int = COLUMN_BINS,
    of_class: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the actual and the expected response in each leaf, or in each bin of a column.

    If the model is right, about 95% of the dots lie within the band. Grey bars show each group's
    share of the rows. With an exposure they show its share of that, and responses are per unit.

    Parameters
    ----------
    {shared}
    by : column, optional
        A column of X, which the model need not use. Numbers are cut into bins of equal weight, and
        the rarest levels share a bin. By default, the leaves of the tree or of `best_tree_`.

    Returns
    -------
    matplotlib Axes
    """
    rows, n_bins = judged_rows(model, X, y, sample_weight), _checked(n_bins)
    if by is not None:
        columns = Columns(X)
        groups = by_column(rows, columns, columns.position(by, "by"), n_bins)
    elif tree := tree_of(model):
        groups = by_leaf(rows, tree)
    else:
        raise ValueError(f"a {type(model).__name__} has no leaves; name a column in by")
    return draw_actual_expected(rows, rows.output(of_class), groups, ax)


def tree_of(model: Model) -> Tree | None:
    if isinstance(model, TreedEstimator):
        return model.best_tree_
    return model if isinstance(model, Tree) else None


def draw_lift(rows: Rows, output: int, n_bins: int, ax: Axes | None) -> Axes:
    found = compare(rows, output, by_prediction(rows, output, n_bins))
    widths = 100 * found.mass / found.mass.sum()
    middles = np.cumsum(widths) - widths / 2
    overall = np.average(found.actual, weights=found.mass)
    ax = axes(ax, SIZE)
    ax.bar(middles, found.actual, widths, color=MUTED, edgecolor="white", label="actual")
    ax.plot(middles, found.expected, "o-", color=EXPECTED, label="expected")
    ax.axhline(overall, color=INK, lw=0.8, ls="--", label="overall")
    ax.set_xlim(0, 100)
    ax.legend(frameon=False)
    ranked = f"% of {rows.unit}, from the lowest prediction to the highest"
    return finish(ax, "Lift", ranked, _response(rows, output))


def draw_calibration(rows: Rows, output: int, n_bins: int, ax: Axes | None) -> Axes:
    found = compare(rows, output, by_prediction(rows, output, n_bins))
    lower, upper = _band(rows, found)
    ax = axes(ax, SIZE)
    ax.axline(*[(found.expected[0],) * 2], slope=1, color=EXPECTED, lw=1, label="actual = expected")
    ax.vlines(found.expected, lower, upper, color=EXPECTED, alpha=0.25, lw=7, label="95% range")
    ax.plot(found.expected, found.actual, "o", color=INK, markersize=5, label="actual")
    ax.legend(frameon=False)
    return finish(ax, "Calibration", f"expected {_response(rows, output)}", "actual")


def draw_actual_expected(rows: Rows, output: int, groups: Groups, ax: Axes | None) -> Axes:
    found, places = compare(rows, output, groups), np.arange(len(groups.labels))
    lower, upper = _band(rows, found)
    ax = axes(ax, SIZE)
    heights = MASS_HEIGHT * found.mass / found.mass.max()
    ax.bar(places, heights, 0.8, color=FAINT, transform=ax.get_xaxis_transform())
    band: dict[str, Any] = {"color": EXPECTED, "alpha": 0.22, "linewidth": 0}
    ax.bar(places, upper - lower, 0.5, lower, label="95% range", **band)
    ax.hlines(found.expected, places - 0.25, places + 0.25, color=EXPECTED, label="expected")
    ordered = slice(groups.n_ordered)
    ax.plot(places[ordered], found.expected[ordered], color=EXPECTED, lw=0.8)
    size = 5 if len(places) <= MOST_TICKS else 3
    ax.plot(places, found.actual, "o", color=INK, markersize=size, label="actual")
    ends = np.array([lower, upper, found.actual])
    _leave_room_below(ax, ends[np.isfinite(ends)], rows.schema.link.is_exponent)
    _name_groups(ax, groups.labels)
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="upper right", borderaxespad=0)
    ax.yaxis.label.set_fontsize("small")
    return finish(ax, f"By {shortened(groups.name, LONGEST_TERM)}", "", _response(rows, output))


def _checked(n_bins: int) -> int:
    return check_int("n_bins", n_bins, minimum=1, maximum=MAX_BINS)


def _response(rows: Rows, output: int) -> str:
    return shortened(response_name(rows.schema, output), LONGEST_AXIS)


def _band(rows: Rows, found: Comparison) -> Floats:
    """(2, groups): within what the response can be."""
    link, margin = rows.schema.link, NORMAL_95 * found.error
    ends = np.array([found.expected - margin, found.expected + margin])
    return np.clip(ends, 0, None if link.name == "log" else 1) if link.is_exponent else ends


def _leave_room_below(ax: Axes, values: Floats, is_positive: bool) -> None:
    """For the bars of weight, and above for the legend."""
    low, high = values.min(), values.max()
    span = (high - low) or abs(high) or 1
    bottom, top = low - 0.32 * span, high + 0.2 * span
    ax.set_ylim(bottom, top)
    ax.set_yticks(
        [y for y in ax.get_yticks() if bottom <= y <= top and (y >= 0 or not is_positive)]
    )


def _name_groups(ax: Axes, labels: list[str]) -> None:
    places = range(0, len(labels), -(-len(labels) // MOST_TICKS))
    shown = [shortened(labels[at], LONGEST_LABEL) for at in places]
    inches = ax.bbox.width / ax.figure.dpi
    is_crowded = (max(map(len, shown)) + 1) * len(shown) > UPRIGHT_CHARACTERS * inches
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, list(map(literal, shown)), fontsize=8, **slant if is_crowded else {})
    ax.set_xlim(-0.6, len(labels) - 0.4)
