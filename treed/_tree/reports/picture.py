"""The picture of a tree.

It grows from left to right, so that each leaf has a line of its own: thirty leaves make a tall
page, and nothing shrinks or overlaps.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from swar._common.plotting import axes, literal
from treed._data.features import NumericFeature
from treed._reports.style import INK, MUTED, SOFT_INK, color_of
from treed._reports.text import response_name, shortened
from treed._tree.fitted.nodes import Node, linked_nodes
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.reports.effects import strongest_effects
from treed._tree.reports.outline import headline_responses, response_texts, size_text
from treed._tree.reports.rules import range_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Lengths are in points at the full font size, and shrink with it to fit smaller axes.
FONT_SIZE = 9
CHARACTER_WIDTH = 5.5
SMALL = 0.88  # the effects' font, as a share of the full one
ROW_HEIGHT = 33
LINE_HEIGHT = 12.5
BAR_HEIGHT = 9
GAP = 7
BAR_LENGTH = 70
WIDEST_LINE = 5
MARGIN_INCHES = 0.2
TITLE_INCHES = 0.35
LONGEST_NAME = 28
LONGEST_LEVELS = 36
LONGEST_RESPONSE = 60
EFFECTS_SHOWN = 3


def draw_tree(sampled: SampledTrees, tree: int, ax: Axes | None) -> Axes:
    nodes = linked_nodes(sampled, tree)
    places, total = _lay_out(nodes), nodes[0].weight
    leaves = [node for node in nodes if not node.children]
    many_classes = sampled.classes is not None and len(sampled.classes) > 2
    sizes = [f"leaf {leaf.leaf_id}   {size_text(leaf.weight, total)}" for leaf in leaves]
    responses = [shortened(text, LONGEST_RESPONSE) for text in response_texts(sampled, tree)]
    effects = [""] * len(leaves) if many_classes else _effect_lines(sampled, tree)
    leaves_at = max(x for x, _ in places.values())
    bars_at = leaves_at + _width(sizes) + 2 * GAP
    width = max(
        bars_at + BAR_LENGTH + GAP + _width(responses), leaves_at + GAP + SMALL * _width(effects)
    )
    height = ROW_HEIGHT * len(leaves)

    own_figure = ax is None
    ax = axes(ax, (width / 72 + MARGIN_INCHES, height / 72 + MARGIN_INCHES + TITLE_INCHES))
    zoom = 1.0 if own_figure else _zoom_to_fit(ax, width, height)
    _draw_branches(ax, nodes, places, zoom)

    def write(x: float, y: float, text: str, color: str = INK, size: float = 1) -> None:
        ax.text(x, y, literal(text), va="center", color=color, fontsize=FONT_SIZE * zoom * size)

    values, commonest = headline_responses(sampled, tree)
    for leaf, (start, length) in enumerate(zip(*_bars(values), strict=True)):
        y = ROW_HEIGHT * leaf - (LINE_HEIGHT / 2 if effects[leaf] else 0)
        write(leaves_at + GAP, y, sizes[leaf])
        ax.barh(y, length, BAR_HEIGHT, bars_at + start, color=color_of(commonest[leaf]))
        write(bars_at + BAR_LENGTH + GAP, y, responses[leaf])
        write(leaves_at + GAP, y + LINE_HEIGHT, effects[leaf], SOFT_INK, SMALL)
    shown = f"commonest {sampled.response_name}" if many_classes else response_name(sampled)
    title = f"Each leaf's {shown}" + (" and strongest effects" if any(effects) else "")
    ax.set_title(literal(title), loc="left", fontsize=1.15 * FONT_SIZE * zoom)
    ax.set(xlim=(-GAP, width), ylim=(height - ROW_HEIGHT / 2, -0.7 * ROW_HEIGHT))
    ax.set_axis_off()
    return ax


def _effect_lines(sampled: SampledTrees, tree: int) -> list[str]:
    """For each leaf, the terms that most clearly raise or lower its response."""
    table = strongest_effects(sampled, tree, EFFECTS_SHOWN)
    lines: list[list[str]] = [[] for _ in range(sampled.sizes[tree])]
    for leaf, t, label in zip(table.leaf, table.t, table.term, strict=True):
        lines[leaf].append(f"{'▲' if t > 0 else '▼'} {shortened(label, LONGEST_LEVELS)}")
    return ["   ".join(line) for line in lines]


def _lay_out(nodes: list[Node]) -> dict[Node, tuple[float, float]]:
    """Where each node's branch ends."""
    x = {nodes[0]: float(GAP)}
    y: dict[Node, float] = {}
    for node in nodes:
        for child in node.children:
            x[child] = x[node] + _width([_label(child)]) + 2 * GAP
    for node in reversed(nodes):
        y[node] = float(np.mean([y[child] for child in node.children] or ROW_HEIGHT * node.leaf_id))
    return {node: (x[node], y[node]) for node in nodes}


def _draw_branches(
    ax: Axes, nodes: list[Node], places: dict[Node, tuple[float, float]], zoom: float
) -> None:
    """An elbow to each child, as thick as its share of the rows, with its rule above it."""
    leaves_at = max(x for x, _ in places.values())
    for node in nodes:
        x, y = places[node]
        for child in node.children:
            child_x, child_y = places[child]
            thickness = 0.6 + WIDEST_LINE * child.weight / nodes[0].weight
            ax.plot([x, x, child_x if child.children else leaves_at], [y, child_y, child_y],
                    color=MUTED, linewidth=thickness * zoom, solid_capstyle="butt")  # fmt: skip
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
    n_shown += len(levels) == n_shown + 1  # no longer than "+1 more"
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
