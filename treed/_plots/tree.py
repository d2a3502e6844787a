"""The picture of a tree.

It grows from left to right, so that each leaf has a line of its own: thirty leaves make a tall
page, and nothing shrinks or overlaps.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from swar._common.plotting import axes, literal
from treed._features import NumericFeature
from treed._forest import Forest
from treed._nodes import Node, linked_nodes
from treed._plots.style import FAINT, INK, MUTED, color_of, shortened
from treed._rules import range_text
from treed._text import (
    commonest_classes,
    headline_responses,
    response_name,
    response_texts,
    size_text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Lengths are in points at the full font size, and shrink with it to fit smaller axes.
FONT_SIZE = 9
CHARACTER_WIDTH = 5.5
ROW_HEIGHT = 27
GAP = 7
BAR_LENGTH = 70
WIDEST_LINE = 5
MARGIN_INCHES = 0.2
TITLE_INCHES = 0.35
LONGEST_NAME = 28
LONGEST_LEVELS = 36


@dataclass
class _Layout:
    """Where each node's branch ends, and the weight that it carries."""

    x: dict[Node, float]
    y: dict[Node, float]
    weight: dict[Node, float]


def draw_tree(forest: Forest, tree: int, ax: Axes | None) -> Axes:
    nodes = linked_nodes(forest, tree)
    weights = forest.leaves.weight[forest.leaves_of(tree)]
    layout = _lay_out(nodes, weights)
    sizes = [f"leaf {leaf}   {size_text(n, weights.sum())}" for leaf, n in enumerate(weights)]
    responses = [shortened(text, LONGEST_LEVELS) for text in response_texts(forest, tree)]
    leaves_at = max(layout.x.values())
    bars_at = leaves_at + _width(sizes) + 2 * GAP
    width = bars_at + BAR_LENGTH + GAP + _width(responses)
    height = ROW_HEIGHT * len(weights)

    own_figure = ax is None
    ax = axes(ax, (width / 72 + MARGIN_INCHES, height / 72 + MARGIN_INCHES + TITLE_INCHES))
    zoom = 1.0 if own_figure else _zoom_to_fit(ax, width, height)
    font: dict[str, Any] = {"fontsize": FONT_SIZE * zoom, "color": INK}
    for node in nodes:
        _draw_branches(ax, node, layout, leaves_at, zoom, weights.sum())
    rows = ROW_HEIGHT * np.arange(len(weights))
    starts, lengths = _bars(headline_responses(forest, tree))
    many_classes = forest.classes is not None and len(forest.classes) > 2
    colors = [color_of(at) for at in (commonest_classes(forest, tree) if many_classes else [0])]
    ax.barh(rows, BAR_LENGTH, 0.45 * ROW_HEIGHT, bars_at, color=FAINT)
    ax.barh(rows, lengths, 0.45 * ROW_HEIGHT, bars_at + starts, color=colors)
    for row, size, response in zip(rows.tolist(), sizes, responses, strict=True):
        ax.text(leaves_at + GAP, row, size, va="center", **font)
        ax.text(bars_at + BAR_LENGTH + GAP, row, literal(response), va="center", **font)
    shown = f"commonest {forest.response_name}" if many_classes else response_name(forest)
    ax.set_title(literal(f"Leaves and their {shown}"), loc="left", fontsize=1.15 * font["fontsize"])
    ax.set(xlim=(-GAP, width), ylim=(height - ROW_HEIGHT / 2, -0.7 * ROW_HEIGHT))
    ax.set_axis_off()
    return ax


def _lay_out(nodes: list[Node], leaf_weights: Any) -> _Layout:
    layout = _Layout({nodes[0]: float(GAP)}, {}, {})
    for node in nodes:
        for child in node.children:
            layout.x[child] = layout.x[node] + _width([_label(child)]) + 2 * GAP
    for node in reversed(nodes):
        if node.children:
            layout.y[node] = float(np.mean([layout.y[child] for child in node.children]))
            layout.weight[node] = sum(layout.weight[child] for child in node.children)
        else:
            layout.y[node] = ROW_HEIGHT * node.leaf_id
            layout.weight[node] = leaf_weights[node.leaf_id]
    return layout


def _draw_branches(
    ax: Axes, node: Node, layout: _Layout, leaves_at: float, zoom: float, total: float
) -> None:
    """An elbow to each child, as thick as its share of the rows, with its rule above it."""
    x, y = layout.x[node], layout.y[node]
    for child in node.children:
        child_y = layout.y[child]
        thickness = 0.6 + WIDEST_LINE * layout.weight[child] / total
        end = layout.x[child] if child.children else leaves_at
        ax.plot([x, x, end], [y, child_y, child_y], color=MUTED, linewidth=thickness * zoom,
                solid_capstyle="butt")  # fmt: skip
        ax.text(x + GAP, child_y - 1.5 - thickness / 2, literal(_label(child)), va="bottom",
                fontsize=FONT_SIZE * zoom, color=INK)  # fmt: skip


def _label(node: Node) -> str:
    branch, reaching = node.branch, node.path[node.variable]
    assert branch is not None
    name = shortened(branch.feature.name, LONGEST_NAME)
    if isinstance(branch.feature, NumericFeature):
        text = range_text(name, branch, at_most="≤")
    else:
        text = f"{name}: {_level_list(reaching.levels())}"
    return text + (" or missing" if branch.feature.has_missing and reaching.takes_missing else "")


def _level_list(levels: list[str]) -> str:
    names = [shortened(level, LONGEST_LEVELS) for level in levels[:LONGEST_LEVELS]]
    n_shown = max(1, int(np.sum(np.cumsum([len(name) + 2 for name in names]) < LONGEST_LEVELS)))
    more = f" +{len(levels) - n_shown:,} more" if len(levels) > n_shown else ""
    return ", ".join(names[:n_shown]) + more


def _bars(values: Any) -> tuple[Any, Any]:
    """Where each bar starts and how long it is, on an axis that holds zero."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    unit = BAR_LENGTH / ((high - low) or 1)
    return (np.minimum(values, 0) - low) * unit, np.abs(values) * unit


def _width(texts: list[str]) -> float:
    return CHARACTER_WIDTH * max(map(len, texts))


def _zoom_to_fit(ax: Axes, width: float, height: float) -> float:
    points_per_pixel = 72 / ax.figure.dpi
    return min(1.0, points_per_pixel * min(ax.bbox.width / width, ax.bbox.height / height))
