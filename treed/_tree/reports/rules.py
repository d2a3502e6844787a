"""Each leaf's rule, as text that is also a `pandas.DataFrame.query` expression."""

import keyword

import numpy as np
import pandas as pd

from treed._arrays import Floats
from treed._data.features import CategoricalFeature, NumericFeature
from treed._reports.text import as_counts, number_text, time_text
from treed._tree.fitted.nodes import Condition, Node, linked_nodes
from treed._tree.fitted.sampled import SampledTrees

ALL_ROWS = "all rows"


def rules_table(sampled: SampledTrees, tree: int, *, all_missing: bool) -> pd.DataFrame:
    leaf_nodes = [node for node in linked_nodes(sampled, tree) if not node.children]
    weights = sampled.leaves.weight[sampled.leaves_of(tree)]
    return pd.DataFrame(
        {
            "leaf": np.arange(len(leaf_nodes)),
            "rule": [_rule_text(node, all_missing) for node in leaf_nodes],
            "n": as_counts(weights),
            "share": weights / weights.sum(),
            **leaf_responses(sampled, tree),
        }
    )


def leaf_responses(
    sampled: SampledTrees, tree: int, starts: list[int] | None = None
) -> dict[str, Floats]:
    """The training response in each leaf, or in each run of leaves that begins at `starts`."""
    leaves, fits = sampled.leaves_of(tree), sampled.leaves
    weight, exposure, totals = (
        np.add.reduceat(by_leaf, starts or np.arange(len(leaves)))
        for by_leaf in (
            fits.weight[leaves],
            fits.exposure[leaves],
            fits.response_mean[leaves] * fits.weight[leaves, None],
        )
    )
    means = totals / weight[:, None]
    if sampled.classes is not None and len(sampled.classes) > 2:
        return {f"mean_{label}": means[:, at] for at, label in enumerate(sampled.classes)}
    if sampled.design.exposure is None:
        return {"mean": means[:, -1]}
    return {"mean": means[:, 0], "exposure": exposure, "rate": totals[:, 0] / exposure}


def range_text(name: str, condition: Condition, at_most: str = "<=") -> str:
    assert isinstance(condition.feature, NumericFeature)
    text = time_text if condition.feature.is_time else number_text
    above, up_to = (None if bound is None else text(bound) for bound in condition.bounds())
    if up_to is None:
        return f"{name} > {above}"
    return f"{name} {at_most} {up_to}" if above is None else f"{above} < {name} {at_most} {up_to}"


def _rule_text(node: Node, all_missing: bool) -> str:
    conditions = [condition_text(asked, all_missing=all_missing) for asked in node.path.values()]
    return " and ".join(conditions) or ALL_ROWS


def condition_text(condition: Condition, *, all_missing: bool = False) -> str:
    feature = condition.feature
    name = feature.name
    if not name.isidentifier() or keyword.iskeyword(name):
        name = f"`{name.replace('`', '``')}`"
    if isinstance(feature, CategoricalFeature):
        text = _levels_text(name, condition, quote=feature.is_text)
        passes_missing = condition.takes_unseen  # a missing value is "not in" any list
    else:
        text, passes_missing = range_text(name, condition), False
    if passes_missing == condition.takes_missing or not (feature.has_missing or all_missing):
        return text
    return f"{text} and {name}.notna()" if passes_missing else f"({text} or {name}.isna())"


def _levels_text(name: str, condition: Condition, *, quote: bool) -> str:
    """The side that unseen levels take is written by what it excludes."""
    negated = condition.takes_unseen
    levels = [repr(level) if quote else level for level in condition.levels(allowed=not negated)]
    if len(levels) == 1:
        return f"{name} {'!=' if negated else '=='} {levels[0]}"
    return f"{name} {'not in' if negated else 'in'} [{', '.join(levels)}]"
