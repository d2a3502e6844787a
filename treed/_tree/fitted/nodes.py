"""One tree as linked nodes, for the code that prints or draws it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from treed._arrays import MISSING_CODE, UNSEEN_CODE
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature
from treed._tree.fitted.sampled import SampledTrees


@dataclass(frozen=True)
class Condition:
    """The codes of one feature that a row may have."""

    feature: ColumnFeature
    allowed: NDArray[np.bool_]

    @property
    def takes_missing(self) -> bool:
        return bool(self.allowed[MISSING_CODE])

    @property
    def takes_unseen(self) -> bool:
        return bool(self.allowed[UNSEEN_CODE])

    def bounds(self) -> tuple[float | None, float | None]:
        """A number must be above the first and at most the second; None is no bound."""
        assert isinstance(self.feature, NumericFeature)
        edges = [None, *self.feature.cuts.tolist(), None]
        bins = np.flatnonzero(self.allowed[: self.feature.n_codes])
        if len(bins) == 0:
            raise ValueError(f"the model is damaged: its rules on {self.feature.name!r} conflict")
        return edges[bins[0]], edges[bins[-1] + 1]

    def levels(self, *, allowed: bool = True) -> list[str]:
        """The training levels that are allowed, or those that are not."""
        assert isinstance(self.feature, CategoricalFeature)
        return self.feature.levels_of(np.flatnonzero(self.allowed == allowed))


@dataclass(eq=False)
class Node:
    path: dict[int, Condition]  # what the rules above ask of each variable, first asked first
    branch: Condition | None  # what the parent's rule alone asks
    children: list["Node"] = field(default_factory=list)
    variable: int = -1  # of the parent's rule
    leaf_id: int = 0  # of the leftmost leaf at or below the node
    n_leaves: int = 1
    weight: float = 0.0


def linked_nodes(sampled: SampledTrees, tree: int) -> list[Node]:
    """A tree's nodes in preorder, so leaves come in the order of their ids."""
    nodes, waiting, n_leaves = [], [Node({}, None)], 0
    for position in sampled.nodes_of(tree):
        node = waiting.pop()
        nodes.append(node)
        node.leaf_id, node.weight = n_leaves, float(sampled.node_weight[position])
        variable = int(sampled.trees.variable[position])
        if variable < 0:
            n_leaves += 1
            continue
        left = sampled.goes_left(np.array([position]))[0]
        node.children = list(
            _children(node, sampled.design.split_features[variable], variable, left)
        )
        waiting += reversed(node.children)
    for node in reversed(nodes):
        node.n_leaves = sum(child.n_leaves for child in node.children) or 1
    return nodes


def _children(
    parent: Node, feature: ColumnFeature, variable: int, goes_left: NDArray[np.bool_]
) -> Iterator[Node]:
    reaching = np.ones_like(goes_left)
    if variable in parent.path:
        reaching = parent.path[variable].allowed
    if isinstance(feature, CategoricalFeature):
        # Levels that cannot arrive join the unseen ones, so that no branch need list them.
        goes_left = np.where(reaching, goes_left, goes_left[UNSEEN_CODE])
    for side in (goes_left, ~goes_left):
        path = {**parent.path, variable: Condition(feature, side & reaching)}
        yield Node(path, Condition(feature, side), variable=variable)
