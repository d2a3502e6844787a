"""Plots of a sum's terms, and of one row's contributions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.extras import require
from swar._common.plotting import axes, literal
from treed._arrays import Floats
from treed._data.features import CategoricalFeature, NumericFeature
from treed._reports.bands import MISSING
from treed._reports.style import INK, MUTED, color_of, finish
from treed._reports.text import counted, figure, response_name, shortened
from treed._sum.fitted.model import FittedSum
from treed._sum.reports.terms import code_values, find_term, term_bands, terms_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TERM_INCHES = (6.5, 4.0)
PANEL_INCHES = (4.3, 3.1)
PANELS_ACROSS = 3
MOST_NAMED_LEVELS = 32
MOST_TICKS = 7
LONGEST_LABEL = 24
BAND_LEVEL = 0.9
WEIGHT_HEIGHT = 0.12  # of the axes


def output_of(fitted: FittedSum, of_class: object) -> int:
    """The place of a class's own sum. The default is the last."""
    if of_class is not None and fitted.n_outputs == 1:
        raise ValueError("of_class is only for a classifier with more than two classes")
    return fitted.n_outputs - 1 if of_class is None else fitted.class_position(of_class)


def draw_term(
    fitted: FittedSum, variables: tuple[int, ...], exponentiate: bool, output: int, ax: Axes | None
) -> Axes:
    ax = axes(ax, TERM_INCHES)
    term, shown = tuple(sorted(variables)), np.exp if exponentiate else np.positive
    names = [shortened(fitted.coding.features[at].name, LONGEST_LABEL) for at in variables]
    title = " × ".join(names) + ("" if fitted.is_tabled else ": partial dependence")
    effect = _effect_name(fitted, exponentiate, output)
    estimate, weights = fitted.table(term)[output], fitted.term_weights(term)
    if len(term) == 2:
        turn = np.transpose if variables == term else np.positive
        _draw_pair(ax, fitted, variables, turn(estimate), turn(weights), exponentiate, effect)
        return finish(ax, title, *names)
    curves = shown([estimate, *term_bands(fitted, term, BAND_LEVEL)[:, output]])
    ax.axhline(shown(0), color=INK, linewidth=0.6)
    feature = fitted.coding.features[term[0]]
    if isinstance(feature, NumericFeature) and feature.n_codes > 2:
        _draw_curve(ax, code_values(fitted, term[0]), curves, weights)
        return finish(ax, title, names[0], effect)
    is_named = len(estimate) <= MOST_NAMED_LEVELS
    _draw_levels(ax, _code_labels(fitted, term[0]) if is_named else None, curves, weights)
    return finish(
        ax, title, "" if is_named else f"{len(estimate):,} levels, by their effect", effect
    )


def _effect_name(fitted: FittedSum, exponentiate: bool, output: int) -> str:
    name = fitted.link.effect
    if fitted.link.is_exponent and not exponentiate:
        name = f"log {name}"
    if fitted.n_outputs == 1:
        return name
    return f"{name}, {shortened(str(fitted.labels[output]), LONGEST_LABEL)}"


def _code_labels(fitted: FittedSum, variable: int) -> list[str]:
    feature = fitted.coding.features[variable]

    def label(value: Any) -> str:
        if pd.isna(value):
            return MISSING
        if isinstance(feature, CategoricalFeature):
            return literal(shortened(str(value), LONGEST_LABEL))
        if feature.is_time:
            return str(value.astype("datetime64[D]"))
        if feature.is_truth:
            return str(bool(value))
        return f"{value:,.0f}" if abs(value) >= 100 else figure(value)

    return list(map(label, code_values(fitted, variable)))


def _draw_weights(ax: Axes, places: Any, weights: Floats, width: float) -> None:
    heights = WEIGHT_HEIGHT * weights / weights.max()
    ax.vlines(places, 0, heights, color=MUTED, linewidth=width, transform=ax.get_xaxis_transform())
    ax.margins(y=0.2)


def _draw_curve(ax: Axes, values: NDArray[Any], curves: Floats, weights: Floats) -> None:
    """Each bin is drawn at its mean. Missing values stand at the right edge."""
    present = ~pd.isna(values)
    estimate, lower, upper = curves[:, present]
    ax.fill_between(
        values[present], lower, upper, step="mid", color=color_of(0), alpha=0.2, linewidth=0
    )
    ax.step(values[present], estimate, where="mid", color=color_of(0))
    _draw_weights(ax, values[present], weights[present], 1)
    if not present.all():
        edge: dict[str, Any] = {
            "color": color_of(1),
            "transform": ax.get_yaxis_transform(),
            "clip_on": False,
        }
        ax.plot([1, 1], curves[1:, -1], **edge)
        ax.plot(1, curves[0, -1], "o", label=MISSING, **edge)
        ax.legend(frameon=False)
    if values.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=30)


def _draw_levels(ax: Axes, labels: list[str] | None, curves: Floats, weights: Floats) -> None:
    order, places = np.argsort(curves[0], kind="stable"), np.arange(len(weights))
    estimate, lower, upper = curves[:, order]
    ax.vlines(places, lower, upper, color=color_of(0), alpha=0.6 if labels else 0.15)
    ax.plot(places, estimate, "o", color=color_of(0), markersize=5 if labels else 1.5)
    _draw_weights(ax, places, weights[order], 4 if labels else 0.5)
    if labels:
        slant: dict[str, Any] = {
            "rotation": 45,
            "ha": "right",
            "rotation_mode": "anchor",
            "fontsize": 8,
        }
        ax.set_xticks(
            places, [labels[at] for at in order], **slant if sum(map(len, labels)) > 30 else {}
        )
        ax.set_xlim(-0.6, len(places) - 0.4)


def _draw_pair(
    ax: Axes,
    fitted: FittedSum,
    variables: tuple[int, ...],
    table: Floats,
    weights: Floats,
    exponentiate: bool,
    effect: str,
) -> None:
    """`table` is (second, first). Each bin has the same room, whatever its width."""
    largest = np.abs(table[weights > 0]).max() or 1
    image = ax.imshow(
        table,
        cmap="RdBu_r",
        vmin=-largest,
        vmax=largest,
        aspect="auto",
        origin="lower",
        interpolation="nearest",
    )
    bar = ax.figure.colorbar(image, ax=ax, label=literal(effect))
    if exponentiate:
        bar.ax.yaxis.set_major_formatter(lambda value, _: f"{np.exp(value):.3g}")
    for axis, variable in zip((ax.xaxis, ax.yaxis), variables, strict=True):
        labels = _code_labels(fitted, variable)
        is_numeric = isinstance(fitted.coding.features[variable], NumericFeature)
        count = min(len(labels), MOST_TICKS) if is_numeric else len(labels)
        places = np.linspace(0, len(labels) - 1, count).round().astype(int)
        is_crowded = axis is ax.xaxis and sum(len(labels[at]) for at in places) > 30
        axis.set_ticks(places, [labels[at] for at in places], fontsize=8, rotation=90 * is_crowded)


def draw_terms(fitted: FittedSum, max_terms: int, exponentiate: bool, output: int) -> Figure:
    table = terms_table(fitted)
    if "class" in table:
        table = table[table["class"] == fitted.labels[output]]
    terms = [find_term(fitted, features) for features in table.features.head(max_terms)]
    if not terms:
        raise ValueError("the model has no term to plot, as no column varies")
    across = min(len(terms), PANELS_ACROSS)
    down = math.ceil(len(terms) / across)
    size = PANEL_INCHES[0] * across, PANEL_INCHES[1] * down
    picture = require("matplotlib.pyplot").figure(figsize=size, layout="constrained")
    for place, term in enumerate(terms, 1):
        draw_term(fitted, term, exponentiate, output, picture.add_subplot(down, across, place))
    return picture


def draw_contributions(
    fitted: FittedSum, parts: pd.Series, max_terms: int, output: int, ax: Axes | None
) -> Axes:
    """Bars that lead from the baseline to the row's linear predictor."""
    baseline, parts = parts.iloc[0], parts.iloc[1:]
    parts = parts.iloc[np.argsort(-parts.abs().to_numpy(), kind="stable")]
    labels = [literal(shortened(name, 2 * LONGEST_LABEL)) for name in parts.index[:max_terms]]
    sizes = parts.to_numpy()[:max_terms]
    if len(parts) > max_terms:
        labels.append(counted(len(parts) - max_terms, "other"))
        sizes = np.append(sizes, parts.iloc[max_terms:].sum())
    ax = axes(ax, (7, 1.5 + 0.3 * len(sizes)))
    starts = baseline + np.cumsum(sizes) - sizes
    bars = ax.barh(
        range(len(sizes)), sizes, left=starts, color=[color_of(int(size > 0)) for size in sizes]
    )
    ax.bar_label(bars, [f"{size:+.3g}" for size in sizes], padding=3, fontsize=8)
    ax.axvline(baseline, color=INK, linewidth=0.6)
    ax.set_yticks(range(len(sizes)), labels)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.invert_yaxis()
    ends = np.array([baseline, baseline + sizes.sum()])
    if fitted.n_outputs == 1:
        what, ends = response_name(fitted, per_exposure=False), fitted.link.inverse(ends)
    else:
        what = f"logit of {fitted.labels[output]}"
    title = f"{shortened(what, 2 * LONGEST_LABEL)}: from {figure(ends[0])} to {figure(ends[1])}"
    return finish(ax, title, f"{fitted.link.name} scale" if fitted.link.is_exponent else "", "")
