"""What the plots of both packages share."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, fromstring

from swar._common.extras import require
from swar._common.paths import PathLike, atomic_path
from swar._common.printable import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Text stays text, which a browser can search and has fonts for. The salt makes ids repeat.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "swar"}
_is_for_page = ContextVar("is_for_page", default=False)


def literal(text: object) -> str:
    """`text` as matplotlib must be given it, so that all is shown and `$` starts no formula."""
    return printable(str(text)).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The caller's axes, or new ones of `size` inches."""
    if ax is not None:
        return ax
    if _is_for_page.get():  # pyplot would keep the figure, and might open a window
        return require("matplotlib.figure").Figure(size, layout="constrained").subplots()
    return require("matplotlib.pyplot").subplots(figsize=size, layout="constrained")[1]


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write `figure` atomically, in the format that the file's suffix names."""
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=Path(path).suffix[1:] or "png", dpi=150)


def inline_svg(draw: Callable[[], Axes]) -> Element:
    """A plot as an element of an HTML page. `draw` must get its Axes from `axes`."""
    file, token = io.BytesIO(), _is_for_page.set(True)
    try:
        with (
            require("matplotlib.style").context(["default", SVG_SETTINGS]),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            figure: Any = draw().figure
            figure.savefig(file, format="svg")
    finally:
        _is_for_page.reset(token)
    svg = fromstring(file.getvalue())
    for element in svg.iter():  # HTML has no namespaces
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: text for key, text in element.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)  # every plot would have the same ones
    svg[:] = [part for part in svg if part.tag != "metadata"]
    return svg
