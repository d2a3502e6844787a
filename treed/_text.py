"""A tree and its figures as text for people."""

import textwrap

import numpy as np

from treed._forest import Forest
from treed._nodes import Node, linked_nodes
from treed._posterior import Floats
from treed._rules import ALL_ROWS, condition_text, leaf_responses

LONGEST_CONDITION = 200  # characters; a pool may have thousands of levels


def outline(forest: Forest, tree: int) -> str:
    """A line for each node, with each leaf's id, size and response."""
    weights = forest.leaves.weight[forest.leaves_of(tree)]
    responses = response_texts(forest, tree)
    lines: list[str] = []
    waiting: list[tuple[Node, str, str]] = [(linked_nodes(forest, tree)[0], "", "")]
    while waiting:
        node, stem, below = waiting.pop()
        text = ALL_ROWS if node.branch is None else condition_text(node.branch)
        if len(text) > LONGEST_CONDITION:
            text = textwrap.shorten(text, LONGEST_CONDITION, placeholder=" …")
        if node.children:
            left, right = node.children
            waiting += [(right, below + "└─ ", below + "   "), (left, below + "├─ ", below + "│  ")]
        else:
            size = size_text(weights[node.leaf_id], weights.sum())
            text += f"  →  leaf {node.leaf_id}: {size}, {responses[node.leaf_id]}"
        lines.append(stem + text)
    return "\n".join(lines)


def figure(number: float) -> str:
    """Three significant digits, and all the digits of a whole part that is not huge."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{100 * share:.2g}%"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{figure(count)} {noun if count == 1 else plural or noun + 's'}"


def size_text(weight: float, total: float) -> str:
    return f"n = {figure(weight)} ({percent(weight / total)})"


def response_name(forest: Forest, of_class: int = -1) -> str:
    """What a prediction is."""
    if forest.classes is not None:
        return f"share of {forest.response_name} = {forest.classes[of_class]}"
    if forest.design.exposure is None:
        return f"mean {forest.response_name}"
    return f"{forest.response_name} per unit of {forest.design.names[forest.design.exposure]}"


def headline_responses(forest: Forest, tree: int) -> Floats:
    """Each leaf's rate or mean; with more than two classes, the commonest one's share."""
    responses = leaf_responses(forest, tree)
    return responses["rate"] if "rate" in responses else np.max(list(responses.values()), axis=0)


def commonest_classes(forest: Forest, tree: int) -> list[int]:
    return forest.leaves.response_mean[forest.leaves_of(tree)].argmax(axis=1).tolist()


def response_texts(forest: Forest, tree: int) -> list[str]:
    values = headline_responses(forest, tree)
    if forest.classes is None:
        word = "mean" if forest.design.exposure is None else "rate"
        return [f"{word} {figure(value)}" for value in values]
    shown = commonest_classes(forest, tree) if len(forest.classes) > 2 else [1] * len(values)
    labels = forest.classes[shown]
    return [f"P({label}) = {percent(value)}" for label, value in zip(labels, values, strict=True)]
