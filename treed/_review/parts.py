"""The sections of the page."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from sklearn.metrics import roc_auc_score

from swar._common.html_page import Content, tag
from treed._arrays import Floats
from treed._data.columns import Columns
from treed._data.schema import Schema
from treed._reports.diagnostics import Diagnostics, verdict
from treed._reports.grids import grid, remark
from treed._reports.history import ChainHistory
from treed._reports.text import counted, figure, shortened
from treed._review.findings import Findings
from treed._review.groups import NORMAL_95, Comparison, Groups, all_rows, by_column, compare
from treed._review.layout import SMALL, WIDE, by_class, count_open, gallery, scrolling, side_by_side
from treed._review.plots import (
    COLUMN_BINS,
    LIFT_BINS,
    draw_actual_expected,
    draw_calibration,
    draw_lift,
)
from treed._review.rows import Model, Rows
from treed._review.scores import gain, mean_deviance
from treed._review.traces import draw_traces
from treed._sum.fitted.model import FittedSum
from treed._sum.reports.plots import draw_term
from treed._sum.reports.terms import find_term, terms_table
from treed._tree.base import TreedEstimator
from treed._tree.plots.effects import plot_t_statistics
from treed._tree.reports.outline import LONGEST_CONDITION
from treed._tree.reports.summary import variable_use
from treed._tree.tree import Tree

PICTURE_ZOOM = 1.25
MOST_TERMS, MOST_FEATURES = 24, 36  # shared among the classes
MOST_LEAVES_SHOWN = 30  # with more, the effects and the table start folded
MOST_LEAVES_BESIDE = 12
TERMS_SHOWN = 10


def is_average(model: Model) -> bool:
    return isinstance(model, TreedEstimator) and model.predict_with == "draws"


def cards(fitted: Any, tree: Tree | None, found: Findings | None, outputs: list[int]) -> Element:
    """The few figures that a reader looks for first."""
    if tree:
        shown = [("The tree", counted(tree.n_leaves, "leaf", "leaves"), "")]
    else:
        pairs = counted(len(fitted.pairs), "pair") if fitted.is_tabled else "any interactions"
        shown = [("The sum", counted(len(fitted.coding.features), "feature"), f"and {pairs}")]
    if found:
        if gains := [_gain_texts(found.rows, each) for each in found.baselines.values()]:
            ends = " to ".join(saved for saved, _ in gains), "GLM in, or out of, sample"
            shown.append((f"Gain over {found.baseline_name}", *(ends if gains[1:] else gains[0])))
        explained = _share(gain(found.rows, found.by_mean)[0], "")
        shown.append(("Deviance explained", explained, "against one mean for all"))
        if len(outputs) == 1:
            whole = compare(found.rows, outputs[0], all_rows(found.rows))
            [actual], [expected], [value] = (columns := _compared(fitted, whole)).values()
            shown.append((list(columns)[-1].capitalize(), value, f"{actual} against {expected}"))
    diagnostics = Diagnostics(fitted.history)
    r_hat = diagnostics.convergence.r_hat.max()
    word = "agree" if diagnostics.chains_agree else "disagree"
    if math.isnan(r_hat) or len(diagnostics.chains) == 1:
        word = "cannot tell"
    shown.append(("The chains", word, "" if math.isnan(r_hat) else f"R-hat up to {r_hat:.2f}"))
    each = (
        tag("div", name, tag("b", value), tag("span", note, class_="note"))
        for name, value, note in shown
    )
    return tag("div", *each, class_="cards")


def tree_part(tree: Tree) -> list[Element]:
    fitted, picture = tree.__fitted__(), scrolling(tree.plot, PICTURE_ZOOM)
    note = "Sizes and responses are those of training."
    if tree.n_leaves > MOST_LEAVES_SHOWN:
        note += " For a tree that is small enough to present, see max_leaves or frontier()."
    if not fitted.design.terms:
        return [remark(note), picture]
    effects = scrolling(partial(plot_t_statistics, tree, max_terms=TERMS_SHOWN), 1)
    about = "Each leaf has its own regression. Its t statistics take the tree as given."
    if len(fitted.labels) > 2:
        about += f" Each class is compared with the first, {fitted.labels[0]}."
    else:
        note += " A term with ▲ raises the leaf's response, and one with ▼ lowers it."
    return [
        remark(note),
        picture,
        remark(about),
        _folded_if_large(tree, "The effects", effects),
    ]


def terms_part(fitted: FittedSum, outputs: list[int]) -> list[Element]:
    table, is_ratio = terms_table(fitted), fitted.link.is_exponent

    def plots(output: int) -> list[Element]:
        own = table[table["class"] == fitted.labels[output]] if "class" in table else table
        place = min(output, fitted.n_outputs - 1)
        draws = [
            partial(draw_term, fitted, find_term(fitted, features), is_ratio, place)
            for features in own.features
        ]
        return gallery(draws, len(outputs), "term", MOST_TERMS)

    note = f"The terms {'multiply' if is_ratio else 'add up'}." if fitted.is_tabled else ""
    note += " The most important come first. Bands hold 90% of the draws; grey is training weight."
    return [remark(note), *by_class(fitted, outputs, plots)]


def leaves_part(found: Findings, tree: Tree, outputs: list[int]) -> list[Element]:
    rows, leaves = found.by_tree, found.leaves
    assert rows is not None and leaves is not None
    rules = [shortened(rule, LONGEST_CONDITION) for rule in tree.rules().rule]
    counts = np.bincount(leaves.codes, rows.weights, tree.n_leaves)

    def table(output: int) -> list[Element]:
        own = compare(rows, output, leaves)
        columns: dict[str, Any] = {"leaf": leaves.labels, "rule": rules, "rows": _figures(counts)}
        columns |= {rows.unit: _figures(own.mass), **_compared(rows.schema, own)}
        name, contrasts = columns.popitem()
        columns[name] = [
            tag("mark", text) if abs(z) > NORMAL_95 else text
            for text, z in zip(contrasts, own.z, strict=True)
        ]
        is_large = tree.n_leaves > MOST_LEAVES_BESIDE
        plot = side_by_side(
            [partial(draw_actual_expected, rows, output, leaves)], WIDE if is_large else SMALL
        )
        both = plot, _folded_if_large(tree, "The table", grid(columns, ["rule"]))
        return [tag("div", *both, class_="" if is_large else "beside")]

    note = (
        "If the tree is right, the actual response is within the 95% range in about 19 leaves of "
        f"20; the others are marked in the table. Grey bars show the share of the {rows.unit}."
    )
    return [remark(note), *by_class(rows.schema, outputs, table)]


def gain_part(model: Model, found: Findings) -> list[Element]:
    schema = found.rows.schema
    own = {"the average of the sampled trees": found.rows} if is_average(model) else {}
    own["the tree" if found.by_tree else "the sum"] = found.by_tree or found.rows
    models = own | found.baselines | {"one mean for all": found.by_mean}
    means = np.array([mean_deviance(rows) for rows in models.values()])
    loss, losses = ("log loss", means / 2) if schema.labels else ("mean deviance", means)
    if schema.family.has_sigma:
        loss, losses = "RMSE", np.sqrt(means)
    columns = {
        "predicted by": list(models),
        loss: _alike(losses, losses),
        "deviance explained": [
            _share(gain(rows, found.by_mean)[0], "") for rows in models.values()
        ],
    }
    if len(schema.labels) == 2 and found.rows.observed.any(axis=0).all():
        columns["AUC"] = [f"{_auc(rows):.3f}" for rows in models.values()]
    scores = grid(columns, ["predicted by"])
    if not found.baselines:
        return [remark(found.baseline_note), scores]
    pairs = [
        (name, other, *_gain_texts(rows, baseline))
        for name, rows in own.items()
        for other, baseline in found.baselines.items()
    ]
    headings = "the gain of", "over", "is", "95% interval"
    gains = grid(dict(zip(headings, zip(*pairs, strict=True), strict=True)), headings[:2])
    note = f"A gain is the share of the deviance that is saved. {found.baseline_note}"
    return [remark(note), gains, scores]


def calibration_part(rows: Rows, outputs: list[int]) -> list[Element]:
    def plots(output: int) -> list[Element]:
        draws = (partial(draw, rows, output, LIFT_BINS) for draw in (draw_calibration, draw_lift))
        return [side_by_side(draws, WIDE)]

    note = (
        "Both put the rows in bins by their prediction. Dots near the diagonal mean that "
        "predictions can be taken at face value; steep bars, that they tell high from low."
    )
    return [remark(note), *by_class(rows.schema, outputs, plots)]


def features_part(rows: Rows, outputs: list[int]) -> list[Element]:
    columns = Columns(rows.X)
    positions = rows.schema.design.locate(columns, "the model")

    def groups(column: int) -> Groups:
        return by_column(rows, columns, positions[column], COLUMN_BINS)

    def draw(output: int, column: int, ax: Any) -> Any:
        return draw_actual_expected(rows, output, groups(column), ax)

    ranked = _by_importance(rows.schema)
    misfits = {}
    for column in ranked:
        own = groups(column)
        misfits[column] = {output: compare(rows, output, own).misfit for output in outputs}
    n_first = 2 * count_open(len(outputs)) // 3

    def plots(output: int) -> list[Element]:
        others = sorted(ranked[n_first:], key=lambda column: -misfits[column][output])
        draws = [partial(draw, output, column) for column in (*ranked[:n_first], *others)]
        return gallery(draws, len(outputs), "feature", MOST_FEATURES)

    note = "A run of dots outside the range is a pattern that the model misses."
    if len(ranked) > n_first:
        note += f" After the {n_first} most used features come the others, the worst fitted first."
    return [remark(note), *by_class(rows.schema, outputs, plots)]


def chains_part(history: ChainHistory[Any]) -> list[Element]:
    table = Diagnostics(history).convergence
    columns = {
        "quantity": ["fit", "size"],
        "R-hat": ["" if math.isnan(value) else f"{value:.2f}" for value in table.r_hat],
        "effective draws": _figures(table.ess),
    }
    traces = (partial(draw_traces, history, is_size) for is_size in (False, True))
    return [tag("p", verdict(history)), grid(columns, ["quantity"]), side_by_side(traces, WIDE)]


def _by_importance(fitted: Any) -> list[int]:
    """The features' columns."""
    if isinstance(fitted, FittedSum):
        by_name = terms_table(fitted).explode("features").groupby("features").importance.sum()
        names = by_name.sort_values(ascending=False, kind="stable").index
    else:
        names = variable_use(fitted).feature
    return [fitted.design.names.index(name) for name in names]


def _auc(rows: Rows) -> float:
    return roc_auc_score(rows.observed[:, 1], rows.predicted[:, 1], sample_weight=rows.weights)


def _gain_texts(rows: Rows, baseline: Rows) -> tuple[str, str]:
    saved, margin = gain(rows, baseline)
    interval = f"{_share(saved - margin)} to {_share(saved + margin)}"
    return _share(saved), interval if math.isfinite(saved + margin) else ""


def _share(share: float, sign: str = "+") -> str:
    return f"{share:{sign}.1%}".replace("-", "−") if math.isfinite(share) else "undefined"


def _figures(numbers: Iterable[float]) -> list[str]:
    return ["" if math.isnan(number) else figure(number) for number in numbers]


def _alike(numbers: Floats, scale: Floats) -> list[str]:
    """With the decimals that give the largest of `scale` four digits."""
    largest = np.abs(scale[np.isfinite(scale)]).max(initial=0) or 1
    form = f"z,.{max(3 - math.floor(math.log10(largest)), 0)}f" if 1e-6 < largest < 1e15 else ".4g"
    return [
        "" if math.isnan(number) else f"{number:{form}}".replace("-", "−") for number in numbers
    ]


def _compared(schema: Schema, found: Comparison) -> dict[str, list[str]]:
    """The third column is a ratio, unless the response can be of either sign."""
    actual, expected = found.actual, found.expected
    scale = np.append(actual, expected)
    columns = {"actual": _alike(actual, scale), "expected": _alike(expected, scale)}
    if not schema.link.is_exponent:
        return columns | {"actual − expected": _alike(actual - expected, scale)}
    with np.errstate(all="ignore"):
        return columns | {"actual / expected": _alike(actual / expected, np.array([10.0]))}


def _folded_if_large(tree: Tree, title: str, content: Content) -> Element:
    if tree.n_leaves <= MOST_LEAVES_SHOWN:
        return tag("div", content)
    return tag("details", tag("summary", f"{title} of {tree.n_leaves} leaves"), content)
