"""A tree as an outline, with each leaf's size and response."""

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats
from treed._reports.text import figure, is_event, percent, shortened
from treed._tree.fitted.nodes import linked_nodes
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.posterior import MAX_LEAVES
from treed._tree.reports.rules import ALL_ROWS, condition_text, leaf_responses

LONGEST_CONDITION = 200  # characters; a pool may have thousands of levels


def outline(sampled: SampledTrees, tree: int, most_ends: int = MAX_LEAVES) -> str:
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
    responses = response_texts(sampled, tree, [node.leaf_id for node in ends.values()])
    for (line, node), response in zip(ends.items(), responses, strict=True):
        last = node.leaf_id + node.n_leaves - 1
        name = f"leaves {node.leaf_id} to {last}" if node.children else f"leaf {last}"
        lines[line] += f"  →  {name}: {size_text(node.weight, nodes[0].weight)}, {response}"
    return "\n".join(lines)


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
    return [f"P({label}) = {percent(value)}" for label, value in zip(labels, values, strict=True)]
