"""A model and its review as one HTML page."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from swar._common.extras import require
from swar._common.html_page import tag, write_page
from swar._common.paths import PathLike, check_writable
from swar._common.warning import noted_warnings
from treed._data.columns import TableLike
from treed._estimator.base import Estimator
from treed._reports.diagnostics import Diagnostics, verdict
from treed._reports.text import LONGEST_TERM, counted, figure, shortened, summary_html
from treed._review import parts
from treed._review.findings import (
    Findings,
    find,
    row_warnings,
    summary_warnings,
    training_weight,
)
from treed._review.plots import tree_of
from treed._review.rows import Model
from treed._sum.reports.summary import summarize_sum
from treed._tree.reports.summary import summarize
from treed._tree.tree import Tree

CLASSES_SHOWN = 4
STYLE = """
:root { color-scheme: light; }
body { color: #222; background: #fff; padding: 1rem 1.5rem 3rem; }
h2 { border-bottom: 1px solid var(--line); padding-bottom: .25rem; break-after: avoid; }
p { max-width: 58rem; }
svg { max-width: 100%; height: auto; }
figure.scroll { max-height: 64rem; }
svg text { white-space: pre; }
.scroll + .scroll { margin-top: 1.2rem; }
figure { margin: .6rem 0; break-inside: avoid; min-width: 0; }
.plots, .cards { display: grid; gap: .2rem 1.2rem; margin: .8rem 0; }
.plots { grid-template-columns: repeat(auto-fill, minmax(min(var(--least), 100%), 1fr)); }
.plots svg { width: 100%; }
.beside { display: flex; flex-wrap: wrap; gap: 0 1.2rem; align-items: center; }
.beside > .plots { flex: 0 1 25rem; }
.beside > :last-child { flex: 1 1 36rem; min-width: 0; font-size: .92rem; }
.cards { grid-template-columns: repeat(auto-fit, minmax(11rem, 1fr)); gap: .8rem; }
.cards > div { background: #f3f5f8; border-radius: 6px; padding: .6rem .9rem; }
.cards b { display: block; font-size: 1.3rem; font-weight: 600; }
.warnings { background: #fff6e5; border-left: 4px solid #e69f00; padding: .6rem 1rem .6rem 2rem; }
.warnings li + li { margin-top: .35rem; }
mark { background: #ffe2ad; padding: 0 .3em; margin: 0 -.3em; border-radius: 3px; }
summary { cursor: pointer; font-weight: 600; margin: .6rem 0; }
@media print {
  * { print-color-adjust: exact; }
  svg { min-width: 0 !important; }
  figure.scroll { max-height: none; }
  body { zoom: .6; }
}
"""


def report(
    model: Estimator | Tree,
    X: TableLike,
    y: ArrayLike,
    path: PathLike,
    *,
    sample_weight: ArrayLike | None = None,
    baseline: Model | None = None,
    of_class: Hashable | None = None,
) -> None:
    """Write one self-contained HTML page on which a model can be reviewed.

    The page has the warnings, the tree or the terms, the gain over one GLM, calibration and lift,
    actual against expected by leaf and by feature, whether the chains agree, and the summary.
    It needs the `plot` extra.

    Parameters
    ----------
    model : estimator or Tree
        A fitted tree or sum, or one tree of a fit, such as an entry of `frontier()`.
    X : array or data frame
        The rows to judge it on, best those that it was not fitted to.
    y : array-like
        Their response.
    path : path
        The file, which is replaced atomically.
    sample_weight : array-like, optional
        How many times each row counts.
    baseline : estimator, Tree or RatingTable, optional
        The fitted model to measure the gain over. By default it is one GLM: the search's own tree
        of one leaf, or where there is none, a GLM both fitted to and cross-validated on X.
    of_class : label, optional
        The class that a classifier's plots are for. By default it is the second of two, or each
        of the four that are commonest in `y`.

    Examples
    --------
    >>> visits, bought = treed.simulate_clickstream(n_visits=2000, random_state=0)
    >>> visits = visits[["total_pages", "past_visits"]]
    >>> model = treed.TreedClassifier(n_chains=2, random_state=0).fit(visits[500:], bought[500:])
    >>> treed.report(model, visits[:500], bought[:500], "conversion.html")
    """
    if not isinstance(model, Estimator | Tree):
        raise TypeError(
            f"model must be one of treed's estimators or a Tree, not {type(model).__name__}"
        )
    require("matplotlib")
    check_writable(path)
    with noted_warnings() as notes:
        found = find(model, X, y, sample_weight, baseline)
    write_review(path, model, found, notes, of_class)


def write_review(
    path: PathLike,
    model: Estimator | Tree,
    found: Findings | None,
    notes: Sequence[str],
    of_class: Hashable | None = None,
) -> None:
    """Without findings, the page has only what the model itself holds."""
    fitted: Any = model.__fitted__()
    tree, outputs = tree_of(model), _outputs(fitted, found, of_class)
    summary = summarize(fitted) if tree else summarize_sum(fitted)
    cautions = [
        *(f"In training, {caution}" for caution in fitted.design.cautions),
        *summary_warnings(summary),
        *notes,
        *(row_warnings(found, outputs) if found else ()),
    ]
    if fitted.history.timed_out or not Diagnostics(fitted.history).chains_agree:
        cautions.append(verdict(fitted.history))
    sections = {"Warnings": [_warning_list(cautions)]}
    if tree:
        sections["The tree"] = parts.tree_part(tree)
    else:
        sections["The terms"] = parts.terms_part(fitted, outputs)
    if found:
        if tree:
            sections["Actual against expected, by leaf"] = parts.leaves_part(found, tree, outputs)
        sections |= {
            f"Gain over {found.baseline_name}": parts.gain_part(model, found),
            "Calibration and lift": parts.calibration_part(found.rows, outputs),
            "Actual against expected, by feature": parts.features_part(found.rows, outputs),
        }
    sections["Do the chains agree?"] = parts.chains_part(fitted.history)
    sections["Summary of the fit"] = [summary_html(summary)]
    body = [
        tag("p", _about(model, found, outputs), class_="note"),
        parts.cards(fitted, tree, found, outputs),
        *(tag("section", tag("h2", title), *own) for title, own in sections.items()),
    ]
    kind = "a treed model" if tree else "a sum of treed models"
    write_page(path, f"{shortened(fitted.response_name, LONGEST_TERM)}: {kind}", body, style=STYLE)


def _outputs(fitted: Any, found: Findings | None, of_class: Hashable | None) -> list[int]:
    """The columns of the responses to plot."""
    n_classes = len(fitted.labels)
    if found and (of_class is not None or n_classes <= 2):
        return [found.rows.output(of_class)]
    if n_classes <= 2:
        return [max(n_classes - 1, 0)]
    counts = found.rows.weights @ found.rows.observed if found else np.ones(n_classes)
    return sorted(np.argsort(-counts, kind="stable")[:CLASSES_SHOWN].tolist())


def _about(model: Estimator | Tree, found: Findings | None, outputs: list[int]) -> str:
    fitted = model.__fitted__()
    text = f"Family: {fitted.family}. Fitted to {counted(training_weight(fitted), 'row')}"
    if found is None:
        return f"{text}. No rows were given, so nothing here checks its predictions."
    text += f", and judged here on {figure(found.rows.weights.sum())}."
    if parts.is_average(model):
        text += " Predictions average the sampled trees, except by leaf, where they are the tree's."
    if len(outputs) < len(fitted.labels) > 2:
        text += f" The plots are for {len(outputs)} of the {len(fitted.labels)} classes."
    return text


def _warning_list(cautions: list[str]) -> Element:
    if not cautions:
        return tag("p", "None.")
    entries = (text.removesuffix(".") + "." for text in dict.fromkeys(cautions))
    return tag(
        "ul", *(tag("li", text[0].upper() + text[1:]) for text in entries), class_="warnings"
    )
