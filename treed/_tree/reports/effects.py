"""Each leaf's clearest effects, worded for the summary and the picture."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treed._arrays import Indices
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature
from treed._tree.fitted.nodes import linked_nodes
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.reports.coefficients import coefficients_table, term_labels

CLEAR_T = 2
LEAST_ROWS = 10  # of a leaf whose effects are shown


def strongest_effects(sampled: SampledTrees, tree: int, per_leaf: int) -> pd.DataFrame:
    """The rows of a coefficients table with the largest |t| in each leaf, on the link scale.

    They are only effects that the leaf's own rows support, and do not just take from the prior.
    `term` names each. A number's estimate and interval are for the round `step`, given in words.
    """
    design, leaves, baselines = sampled.design, sampled.leaves_of(tree), _baselines(sampled, tree)
    table = coefficients_table(sampled, tree, baselines=baselines)
    table["slope"] = table.index % (len(design.terms) + 1) - 1  # its place in design.terms
    is_clear = (table.slope >= 0) & (table.t.abs() >= CLEAR_T) & (table.n >= LEAST_ROWS)
    table = table[is_clear & _supported(sampled, leaves, baselines).ravel()]
    table = table.iloc[np.lexsort((-table.t.abs(), table.leaf))].groupby("leaf").head(per_leaf)
    spans = (sampled.leaves.upper[leaves] - sampled.leaves.lower[leaves]) * design.scales
    levels, steps, sizes = [], [], []
    for leaf, slope in zip(table.leaf, table.slope, strict=True):
        (feature, level), baseline = design.terms[slope], baselines[leaf, slope]
        levels.append(level if baseline < 0 else f"{level} vs {design.terms[baseline][1]}")
        words, size = _step(feature, spans[leaf, slope])
        steps.append(words)
        sizes.append(size)
    scaled = {end: table[end] * np.array(sizes) for end in ("estimate", "lower", "upper")}
    return table.assign(term=term_labels(table.assign(level=levels)), step=steps, **scaled)


def _supported(
    sampled: SampledTrees, leaves: Indices, baselines: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """In the order of a coefficients table. A contrast of two levels needs either one's support."""
    own = sampled.leaves.is_supported[leaves, int(sampled.family.has_output_per_class) :]
    others = np.pad(baselines + 1, ((0, 0), (1, 0)))[:, None]
    return own | (np.take_along_axis(own, others, axis=2) & (others > 0))


def _baselines(sampled: SampledTrees, tree: int) -> NDArray[np.intp]:
    """(leaves, slopes): the level's term to compare with, or −1 for the usual reference.

    Where a leaf's rule shuts out the reference level, only the prior speaks about it, so the
    commonest level that is there stands in.
    """
    leaves, terms = sampled.leaves_of(tree), sampled.design.terms
    varies = sampled.leaves.lower[leaves] < sampled.leaves.upper[leaves]
    baselines = np.full(varies.shape, -1)
    for node in linked_nodes(sampled, tree):
        for condition in () if node.children else node.path.values():
            if isinstance(condition.feature, CategoricalFeature) and not condition.allowed[0]:
                own = np.array([feature is condition.feature for feature, _ in terms], dtype=bool)
                if (present := own & varies[node.leaf_id]).any():
                    baselines[node.leaf_id, present] = present.argmax()
    return baselines


def _step(feature: ColumnFeature, span: float) -> tuple[str, float]:
    """The change in a term that its effect is given for, in words and as a number."""
    if not isinstance(feature, NumericFeature):
        return "", 1.0
    step = feature.round_step(span)
    unit = (" day" if step == 1 else " days") if feature.is_time else ""
    return f" +{step:,.12g}{unit}", step
