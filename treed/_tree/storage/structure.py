"""The check that stored node arrays are trees."""

import numpy as np
from numpy.typing import NDArray

from treed._arrays import MISSING_CODE
from treed._data.features import ColumnFeature, NumericFeature
from treed._storage.checks import expect
from treed._tree.posterior import MAX_LEAVES, Trees


def check_trees(trees: Trees, features: list[ColumnFeature], n_leaves: int) -> None:
    """Walk down all trees at once. Each node must fill its span of the preorder exactly."""
    starts = trees.starts
    expect(starts[0] == 0 and starts[-1] == len(trees.variable), "its trees do not span its nodes")
    expect(starts[1:] > starts[:-1], "its trees are out of order")
    expect(np.diff(starts) < 2 * MAX_LEAVES, "a tree is too large")
    splits = trees.variable >= 0
    expect(trees.variable < len(features), "a rule's variable is out of range")
    expect(trees.leaf[splits] == -1, "a split has a leaf's index")
    expect((trees.leaf[~splits] >= 0) & (trees.leaf[~splits] < n_leaves), "a leaf is out of range")

    nodes, ends, roots = starts[:-1], starts[1:], starts[:-1]
    while len(nodes):
        is_split = splits[nodes]
        expect(ends[~is_split] == nodes[~is_split] + 1, "a tree has nodes that no path reaches")
        nodes, ends, roots = nodes[is_split], ends[is_split], roots[is_split]
        right = roots + trees.right[nodes]
        expect((nodes + 1 < right) & (right < ends), "a tree has a cycle or a child out of range")
        nodes, ends, roots = np.r_[nodes + 1, right], np.r_[right, ends], np.r_[roots, roots]
    for variable, feature in enumerate(features):
        _check_rules(trees.left_codes[trees.variable == variable], feature)


def _check_rules(left_codes: NDArray[np.uint8], feature: ColumnFeature) -> None:
    left = np.unpackbits(left_codes, axis=1, bitorder="little").view(bool)
    known = left[:, : feature.n_codes]
    fault = f"a rule on {feature.name!r} is not a split"
    expect(known.any(axis=1) & ~known.all(axis=1), fault)
    expect(~left[:, feature.n_codes : MISSING_CODE], fault)
    if isinstance(feature, NumericFeature):
        expect(known[:, :-1] >= known[:, 1:], fault)
