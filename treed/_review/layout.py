"""How the page arranges its plots: in grids, in folds and by class."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from swar._common.html_page import tag
from swar._common.plotting import axes, inline_svg
from treed._data.schema import Schema
from treed._reports.grids import remark
from treed._reports.text import LONGEST_TERM, counted, response_name, shortened

SMALL, WIDE = (4.6, 3.4), (6.4, 3.9)  # inches
REMS_AN_INCH = 4.4  # the least that a plot is shrunk to
OPEN_PLOTS = 9

Draw = Callable[[Any], Any]  # takes the Axes


def scrolling(draw: Callable[[], Any], zoom: float) -> Element:
    """A figure that shrinks with the page until its text would be too small, and then scrolls."""
    svg = inline_svg(draw)
    points = float(svg.attrib["width"].removesuffix("pt"))
    svg.set("style", f"width: {zoom * points:.0f}pt; min-width: {0.8 * points:.0f}pt")
    return tag("figure", svg, class_="scroll")


def side_by_side(draws: Iterable[Draw], size: tuple[float, float]) -> Element:
    def one(draw: Draw) -> Element:
        return tag("figure", inline_svg(lambda: draw(axes(None, size))))

    least = f"--least: {REMS_AN_INCH * size[0]:.0f}rem"
    return tag("div", *map(one, draws), class_="plots", style=least)


def count_open(n_classes: int) -> int:
    """How many of a class's plots come before the fold."""
    return OPEN_PLOTS if n_classes == 1 else OPEN_PLOTS // 3


def gallery(draws: Sequence[Draw], n_classes: int, noun: str, most: int) -> list[Element]:
    """The first plots, then more in a fold, then the count of the rest."""
    n_open, n_shown = count_open(n_classes), most // n_classes
    shown = [side_by_side(draws[:n_open], SMALL)]
    if folded := draws[n_open:n_shown]:
        title = tag("summary", counted(len(folded), f"more {noun}"))
        shown.append(tag("details", title, side_by_side(folded, SMALL)))
    if rest := draws[n_shown:]:
        shown.append(remark(f"Not shown: {counted(len(rest), f'more {noun}')}."))
    return shown


def by_class(
    schema: Schema, outputs: list[int], part: Callable[[int], list[Element]]
) -> list[Element]:
    if len(schema.labels) <= 2:
        return part(outputs[0])
    titles = (shortened(response_name(schema, output), 2 * LONGEST_TERM) for output in outputs)
    return [
        tag("div", tag("h3", title), *part(at)) for title, at in zip(titles, outputs, strict=True)
    ]
