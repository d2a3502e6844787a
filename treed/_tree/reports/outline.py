"""A tree as an outline, with each leaf's size and response."""

import numpy as np
from numpy.typing import NDArray

from swar._common.html_page import Content, tag
from treed._arrays import Floats
from treed._reports.grids import bar, grid
from treed._reports.text import LONGEST_TERM, Laid, figure, is_event, laid, percent, shortened
from treed._tree.fitted.nodes import linked_nodes
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.posterior import MAX_LEAVES
from treed._tree.reports.rules import ALL_ROWS, condition_text, leaf_responses

LONGEST_CONDITION = 200  # characters; a pool may have thousands of levels


def outline(sampled: SampledTrees, tree: int, most_ends: int = MAX_LEAVES) -> Laid:
    """A line for each node, with each leaf's id, size and response.

    A tree with more than `most_ends` leaves has its lightest branches closed into one line each.
    """
    nodes = linked_nodes(sampled, tree)
    splits = sorted((node for node in nodes if node.children), key=lambda node: -node.weight)
    opened = set(splits[: most_ends - 1])
    lines, ends = [], {}
    waiting = [(nodes[0], "", "")]
    while waiting:
        node, stem, below = waiting.pop()
        text = ALL_ROWS if node.branch is None else condition_text(node.branch)
        lines.append(stem + shortened(text, LONGEST_CONDITION))
        if node in opened:
            left, right = node.children
            waiting += [(right, below + "└─ ", below + "   "), (left, below + "├─ ", below + "│  ")]
        else:
            ends[len(lines) - 1] = node
    starts, total = [node.leaf_id for node in ends.values()], nodes[0].weight
    responses = response_texts(sampled, tree, starts)
    values, _ = headline_responses(sampled, tree, starts)
    rules = [tag("span", line, style="white-space: pre; font-family: monospace") for line in lines]
    cells: list[tuple[Content, ...]] = [("",) * 5] * len(lines)
    for (line, node), response, value in zip(ends.items(), responses, values, strict=True):
        first, last = node.leaf_id, node.leaf_id + node.n_leaves - 1
        ids = f"{first} to {last}" if node.children else str(last)
        name = f"{'leaves' if node.children else 'leaf'} {ids}"
        lines[line] += f"  →  {name}: {size_text(node.weight, total)}, {response}"
        size = figure(node.weight), percent(node.weight / total)
        cells[line] = ids, *size, response, bar(value, values.min(), values.max())
    columns = dict(
        zip(("leaf", "n", "share", "response", ""), zip(*cells, strict=True), strict=True)
    )
    return laid("\n".join(lines), grid({"rule": rules, **columns}, ["rule", "response"]))


def size_text(weight: float, total: float) -> str:
    return f"n = {figure(weight)} ({percent(weight / total)})"


def headline_responses(
    sampled: SampledTrees, tree: int, starts: list[int] | None = None
) -> tuple[Floats, NDArray[np.intp]]:
    """Each leaf's rate or mean. With more than two classes, the commonest one's share and place."""
    responses = leaf_responses(sampled, tree, starts)
    shown = np.array([responses["rate"]] if "rate" in responses else list(responses.values()))
    return shown.max(axis=0), shown.argmax(axis=0)


def response_texts(sampled: SampledTrees, tree: int, starts: list[int] | None = None) -> list[str]:
    values, commonest = headline_responses(sampled, tree, starts)
    if sampled.classes is None:
        word = "mean" if sampled.design.exposure is None else "rate"
        return [f"{word} {figure(value)}" for value in values]
    labels = sampled.classes[commonest + (len(sampled.classes) == 2)]
    if is_event(sampled):
        labels = np.full(len(values), sampled.response_name, dtype=object)
    names = (shortened(str(label), LONGEST_TERM) for label in labels)
    return [f"P({name}) = {percent(value)}" for name, value in zip(names, values, strict=True)]
