"""What a review finds: the rows as each model predicts them, and what to warn of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treed._arrays import require_all
from treed._data.columns import TableLike
from treed._reports.text import Section, Summary, figure, response_name
from treed._review.groups import Groups, all_rows, by_leaf, compare
from treed._review.plots import tree_of
from treed._review.rows import Model, Rows, judged_rows
from treed._review.scores import GLM_ROWS, by_one_mean, by_own_glms, gain, trained_glm
from treed._sum.fitted.model import FittedSum

CLEAR_Z = 3


@dataclass(frozen=True)
class Findings:
    rows: Rows
    by_tree: Rows | None  # the one that is shown
    by_mean: Rows
    baselines: dict[str, Rows]  # by name: one, or two between which a fair one lies, or none
    baseline_name: str
    baseline_note: str
    leaves: Groups | None


def find(
    model: Model,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    baseline: Model | None,
) -> Findings:
    rows, tree = judged_rows(model, X, y, sample_weight), tree_of(model)
    if rows.schema.classes is None:
        rows.schema.family.check(rows.observed[:, 0], "y")  # or it would have no deviance
    if rows.schema.family.has_trials:
        shares = rows.observed[:, 0] / rows.sizes
        require_all(shares <= 1, shares, "y as a share of the trials must be at most 1")
    values = rows.schema.read(X, type(model).__name__)[rows.kept]
    name, baselines = "one GLM", {}
    if baseline is not None:
        name = "the baseline"
        baselines[name] = rows.predicted_by(baseline)
        note = f"The baseline is the {type(baseline).__name__} that was given."
    elif glm := trained_glm(model):
        baselines[name] = rows.predicted_by(glm)
        note = "The GLM has the same terms as a leaf, and was fitted to the same training rows."
    else:
        most = f" (at most {GLM_ROWS:,} of them)" if len(values) > GLM_ROWS else ""
        note = (
            f"The model does not keep its training rows, so the GLM learned from these{most}. The "
            "first has seen the rows that it predicts, and the second may have learned from fewer "
            "than the model. For an even comparison, give a baseline fitted to the training rows."
        )
        try:
            names = f"{name}, fitted to these rows", f"{name}, cross-validated on them"
            baselines = dict(zip(names, by_own_glms(rows, values), strict=True))
        except ValueError as error:
            note = f"No GLM could be fitted to these rows: {error}."
    return Findings(
        rows,
        rows.predicted_by(tree) if tree else None,
        by_one_mean(rows, values.offset),
        baselines,
        name,
        note,
        by_leaf(rows, tree) if tree else None,
    )


def summary_warnings(summary: Summary) -> list[str]:
    return [each.caution for each in summary.sections if isinstance(each, Section) and each.caution]


def row_warnings(found: Findings, outputs: list[int]) -> Iterator[str]:
    rows = found.rows
    if np.isclose(rows.weights.sum(), training_weight(rows.schema), rtol=1e-9):
        yield (
            "There are as many rows here as in training. If they are the same rows, this page "
            "flatters the model: judge it on rows that it has not seen."
        )
    for output in outputs:
        whole = compare(rows, output, all_rows(rows))
        if abs(whole.z[0]) > CLEAR_Z:
            yield (
                f"Overall, the actual {response_name(rows.schema, output)} is "
                f"{figure(whole.actual[0])} and the model expects {figure(whole.expected[0])}, "
                f"which is {abs(whole.z[0]):.1f} standard errors away."
            )
    if found.baselines and all(sum(gain(rows, each)) < 0 for each in found.baselines.values()):
        yield f"The model predicts these rows worse than {found.baseline_name} does."


def training_weight(fitted: Any) -> float:
    return float(fitted.total_weight if isinstance(fitted, FittedSum) else fitted.node_weight[0])
