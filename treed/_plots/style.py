"""Colours and finishing that the plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swar._common.plotting import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#222222"
MUTED = "#9aa5b1"
FAINT = "#edf0f3"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#000000")


def color_of(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def shortened(text: str, longest: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1] + "…"


def finish(ax: Axes, title: str, xlabel: str, ylabel: str) -> Axes:
    ax.set_title(literal(title), loc="left")
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
