"""A rating table in a notebook."""

from xml.etree.ElementTree import Element

import numpy as np

from swar._common.html_page import Content, tag
from treed._reports.grids import bar, grid, remark
from treed._reports.text import LONGEST_TERM, counted, figure, response_name, shortened
from treed._sum.rating.tariff import Cell, Tariff

CELLS_SHOWN = 500
OPEN_CELLS = 40


def tariff_html(tariff: Tariff) -> Element:
    """A folding table for each term. All bars have one scale."""
    link = tariff.link
    shown = np.exp if link.is_exponent else np.positive
    effects = np.append(tariff.effects[1:], 0)
    ends = effects.min(), effects.max()

    def cells_grid(cells: list[Cell]) -> Element:
        bands: dict[str, list[Content]] = {
            heading: [shortened(str(cell.conditions[at][1]), LONGEST_TERM) for cell in cells]
            for at, heading in enumerate(("band", "band_2")[: len(cells[0].names)])
        }
        numbers: dict[str, list[Content]] = {
            "factor" if link.is_exponent else "effect": [f"{shown(c.effect):#.4g}" for c in cells],
            "": [bar(cell.effect, *ends) for cell in cells],
            "weight": [figure(cell.weight) for cell in cells],
        }
        return grid(bands | numbers, bands)

    how = "times a factor" if link.is_exponent else "plus an effect"
    what = "The odds are" if link.name == "logit" else "That is"
    parts = [
        tag("p", tag("b", f"Rating table for {response_name(tariff)}")),
        remark(f"{what} the base, {shown(tariff.base):.4g}, {how} from each term."),
    ]
    n_shown = 0
    for names, cells in tariff.terms.items():
        if own := cells[: CELLS_SHOWN - n_shown]:
            n_shown += len(own)
            title = tag("summary", f"{' × '.join(names)}: {counted(len(cells), 'cell')}")
            state = {"open": ""} if n_shown <= OPEN_CELLS else {}
            parts.append(tag("details", title, cells_grid(own), **state))
    if rest := len(tariff.cells) - n_shown:
        parts.append(remark(f"to_frame() has {counted(rest, 'more cell')}."))
    return tag("div", *parts)
