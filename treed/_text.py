"""A tree and its figures as text for people."""

import re

import numpy as np
from numpy.typing import NDArray

from treed._forest import Forest
from treed._nodes import linked_nodes
from treed._posterior import MAX_LEAVES, Floats
from treed._rules import ALL_ROWS, condition_text, leaf_responses

WIDTH = 100  # of running text
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
LONGEST_CONDITION = 200  # characters; a pool may have thousands of levels


def outline(forest: Forest, tree: int, most_ends: int = MAX_LEAVES) -> str:
    """A line for each node, with each leaf's id, size and response.

    A tree with more than `most_ends` leaves has its lightest branches closed into one line each.
    """
    nodes = linked_nodes(forest, tree)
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
    responses = response_texts(forest, tree, [node.leaf_id for node in ends.values()])
    for (line, node), response in zip(ends.items(), responses, strict=True):
        last = node.leaf_id + node.n_leaves - 1
        name = f"leaves {node.leaf_id} to {last}" if node.children else f"leaf {last}"
        lines[line] += f"  →  {name}: {size_text(node.weight, nodes[0].weight)}, {response}"
    return "\n".join(lines)


def shortened(text: str, longest: int) -> str:
    """`text` on one line of limited length."""
    text = CONTROL_CHARACTER.sub(" ", text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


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
        if _is_event(forest) and of_class != 0:
            return f"P({forest.response_name})"
        return f"P({forest.response_name} = {forest.classes[of_class]})"
    if forest.design.exposure is None:
        return f"mean {forest.response_name}"
    return f"{forest.response_name} per unit of {forest.design.names[forest.design.exposure]}"


def _is_event(forest: Forest) -> bool:
    """Whether the classes are 0 and 1, or False and True, which say less than the column's name."""
    return forest.classes is not None and forest.classes.tolist() == [0, 1]


def headline_responses(
    forest: Forest, tree: int, starts: list[int] | None = None
) -> tuple[Floats, NDArray[np.intp]]:
    """Each leaf's rate or mean. With more than two classes, the commonest one's share and place."""
    responses = leaf_responses(forest, tree, starts)
    shown = np.array([responses["rate"]] if "rate" in responses else list(responses.values()))
    return shown.max(axis=0), shown.argmax(axis=0)


def response_texts(forest: Forest, tree: int, starts: list[int] | None = None) -> list[str]:
    values, commonest = headline_responses(forest, tree, starts)
    if forest.classes is None:
        word = "mean" if forest.design.exposure is None else "rate"
        return [f"{word} {figure(value)}" for value in values]
    labels = forest.classes[commonest + (len(forest.classes) == 2)]
    if _is_event(forest):
        labels = np.full(len(values), forest.response_name, dtype=object)
    return [f"P({label}) = {percent(value)}" for label, value in zip(labels, values, strict=True)]
