"""Plots of results. Each draws on `ax`, or on a new figure, and returns the Axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from swar._common.frames import find_column, to_pandas
from swar._common.options import check_int
from swar._common.plotting import axes, literal
from swar._data.interactions import numbers_or_nan
from swar._scoring.antecedents import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, GREY = "#3b6ea8", "#c0453a", "#a8adb4"
WIDTH, MARGIN_HEIGHT, ROW_HEIGHT = 7.5, 1.1, 0.32  # inches
LONGEST_NAME = 48


def plot_comparison(
    table: pd.DataFrame, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one metric of `compare`'s table as a bar for each model.

    The dashed line is the baseline. A whisker is the paired interval of the difference from it, so
    one that crosses the line leaves that difference in doubt. It needs the `plot` extra.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `compare`.
    metric : str, optional
        The metric to draw. None is the table's first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. None is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table = to_pandas(table)
    if table.empty:
        raise ValueError("the table is empty; pass the result of swar.compare")
    metric = find_column(table.columns, table.columns[0] if metric is None else metric)
    scores = _finite(table[metric])
    ax, ends = _bars(ax, list(table.index), scores, BLUE), scores
    caption = literal(metric)
    if f"{metric} diff" in table:
        gains, low, high = table[[f"{metric} {part}" for part in ("diff", "low", "high")]].T.values
        ax.axvline(scores[0] - gains[0], color="black", linestyle="--", linewidth=0.8)
        ax.hlines(range(len(table)), scores + low - gains, scores + high - gains, color="black")
        ends = np.fmax(scores, scores + high - gains)
        caption += "\nwhiskers: paired intervals against the dashed baseline"
    _write_beside(ax, [f"{score:.4f}" for score in scores], np.full(len(ends), ends.max()))
    ax.set_xlabel(caption)
    ax.set_xlim(min(0, scores.min()), 1.2 * ends.max() or 1)  # room for the figures
    return ax


def plot_explanation(explanation: pd.DataFrame, *, n: int = 10, ax: Axes | None = None) -> Axes:
    """Draw the largest contributions to a score, and the rest as one bar.

    It needs the `plot` extra.

    Parameters
    ----------
    explanation : pandas.DataFrame
        The result of `explain` or `explain_for`.
    n : int, default 10
        The most rules that get a bar of their own.
    ax : matplotlib.axes.Axes, optional
        Where to draw. None is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    n = check_int("n", n, minimum=1)
    rules = as_text(to_pandas(explanation))
    sizes = _finite(rules[find_column(rules.columns, "contribution")])
    names = rules[find_column(rules.columns, "antecedent")].astype("string")
    if "label" in rules:
        names = rules["label"].astype("string").fillna(names)
    if "source" in rules:
        notes = " (" + rules["source"].astype("string").str.removeprefix("attribute: ") + ")"
        names += notes.where(notes != " (rule)", "")
    shown = np.argsort(-np.abs(sizes), kind="stable")[:n]
    shown = shown[np.argsort(-sizes[shown], kind="stable")]
    labels, values = names.iloc[shown].fillna("popularity").tolist(), sizes[shown]
    colours = np.where(values < 0, RED, BLUE).tolist()
    if rest := len(sizes) - len(shown):
        labels.append(f"{rest:,} other rule{'s' * (rest > 1)}")
        colours.append(GREY)
        values = np.append(values, sizes.sum() - values.sum())
    ax = _bars(ax, labels, values, colours)
    if not len(sizes):
        ax.text(0.5, 0.5, "No rule leads to this item", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
    elif sizes.sum() > 0:
        _write_beside(ax, [f"{share:.0%}" for share in values / sizes.sum()], values.clip(min=0))
    ax.set_xlabel(f"Contribution (total score {sizes.sum():.3g})")
    return ax


def _finite(column: pd.Series) -> np.ndarray:
    values = numbers_or_nan(column)
    if bad := column[~np.isfinite(values)].tolist():
        raise ValueError(f"column {column.name!r} holds {bad[0]!r}, which cannot be drawn")
    return values


def _bars(ax: Axes | None, names: list[Any], values: np.ndarray, colours: Any) -> Axes:
    ax = axes(ax, (WIDTH, MARGIN_HEIGHT + ROW_HEIGHT * len(names)))
    ax.barh(range(len(names)), values, color=colours, height=0.65, alpha=0.85)
    ax.set_yticks(range(len(names)), [literal(_shortened(str(name))) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.margins(x=0.13)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.axvline(0, color="black", linewidth=0.8)
    return ax


def _write_beside(ax: Axes, texts: list[str], ends: np.ndarray) -> None:
    for row, (text, end) in enumerate(zip(texts, ends, strict=True)):
        ax.annotate(text, (end, row), (5, 0), textcoords="offset points", va="center")


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
