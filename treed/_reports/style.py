"""Colours and finishing that the plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swar._common.plotting import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#222222"
SOFT_INK = "#5b6670"
MUTED = "#9aa5b1"
FAINT = "#edf0f3"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#000000")
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def color_of(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def finish(ax: Axes, title: str, xlabel: str, ylabel: str) -> Axes:
    ax.set_title(literal(title), loc="left")
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
