"""What the plots of both packages share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from swar._common.extras import require
from swar._common.paths import PathLike, atomic_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def literal(text: object) -> str:
    """`text` as matplotlib must be given it, so that `$` does not start a formula."""
    return str(text).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The caller's axes, or new ones of `size` inches."""
    if ax is None:
        _, ax = require("matplotlib.pyplot").subplots(figsize=size, layout="constrained")
    return ax


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write `figure` atomically, in the format that the file's suffix names."""
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=Path(path).suffix[1:] or "png", dpi=150)
