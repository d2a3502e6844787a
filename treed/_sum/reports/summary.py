"""A sum's report."""

import math

import numpy as np

from treed._reports.diagnostics import verdict
from treed._reports.text import (
    LONGEST_TERM,
    Summary,
    aligned,
    counted,
    effect_texts,
    figure,
    model_section,
    section,
    shortened,
    summary_of,
)
from treed._sum.fitted.model import FittedSum
from treed._sum.reports.terms import find_term, terms_table

TERMS_SHOWN = 15
TAIL_SHARE = 0.01


def summarize_sum(fitted: FittedSum) -> Summary:
    return summary_of([_model(fitted), _terms(fitted), _chains(fitted)])


def _model(fitted: FittedSum) -> str:
    coding = fitted.coding
    columns, pairs = counted(len(coding.features), "column"), counted(len(fitted.pairs), "pair")
    form = (
        f"a term for each of {columns} and {pairs}"
        if fitted.is_tabled
        else f"one function of {columns}"
    )
    directions = (
        f"{coding.label((at,))} {'rising' if sign > 0 else 'falling'}"
        for at, sign in fitted.monotone.items()
    )
    facts = {
        "Rows": figure(fitted.total_weight),
        "Structure": f"{counted(fitted.n_trees, 'tree')}, which make {form}",
        "Monotone": ", ".join(directions),
        "Baseline": figure(fitted.link.inverse(fitted.baseline)[0])
        if fitted.n_outputs == 1
        else None,
        "Dispersion": figure(fitted.dispersion) if fitted.family.has_dispersion else None,
        "Noise (sd)": figure(math.sqrt(fitted.dispersion)) if fitted.family.has_sigma else None,
        "Deviance": f"{fitted.deviance:.4g}, the mean in training",
    }
    return model_section("Sum of treed models", fitted, facts)


def _terms(fitted: FittedSum) -> str:
    table = terms_table(fitted)
    shown = table.head(TERMS_SHOWN)
    if shown.empty:
        return ""
    labels, ranges = shown.term.tolist(), []
    outputs = (
        [fitted.labels.index(label) for label in shown["class"]]
        if "class" in shown
        else [0] * len(shown)
    )
    for features, output in zip(shown.features, outputs, strict=True):
        term = find_term(fitted, features)
        values, weights = fitted.table(term)[output].ravel(), fitted.term_weights(term).ravel()
        order = np.argsort(values)
        ends = np.searchsorted(
            np.cumsum(weights[order]) / weights.sum(), [TAIL_SHARE, 1 - TAIL_SHARE]
        )
        ranges.append(" to ".join(effect_texts(fitted, values[order[ends]])))
    if "class" in shown:
        labels = [f"{label} ({name})" for label, name in zip(labels, shown["class"], strict=True)]
    columns = {
        "term": [shortened(label, LONGEST_TERM) for label in labels],
        "importance": list(map(figure, shown.importance)),
        fitted.link.effect: ranges,
    }
    note = (
        "Importance is the mean absolute contribution on the link scale. The range holds "
        f"{1 - 2 * TAIL_SHARE:.0%} of the training rows. "
    )
    if not fitted.is_tabled:
        note += "Contributions are Shapley values, and the ranges are of the partial dependence. "
    if len(table) > len(shown):
        note += f"terms() has {len(table) - len(shown):,} more."
    return section("Strongest terms", aligned(columns, left="term"), note)


def _chains(fitted: FittedSum) -> str:
    draws = counted(len(fitted.draws.intercepts), "draw")
    return section("Chains", "", f"The model is the mean of {draws}. {verdict(fitted.history)}")
