"""Finding a table's header among its rows, and the rows that are not data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swar._common.formats import Notation
from swar._common.frames import folded
from swar._common.notation import NUMBER_LIKE
from swar._common.options import spelled
from swar._common.warning import warn

Row = list[str]

TOP_ROWS = 100  # the header is among these
SAMPLE_CELLS = 1000
TOTAL = "(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計)"


class Header(NamedTuple):
    fit: tuple[int, bool]  # how many of the wanted names it holds, and whether beside other cells
    at: int


def find_header(rows: Iterable[Row], wanted: Sequence[str]) -> Header:
    """The first row that holds the most of the wanted names; the first of all if none does."""
    names, best, widest = set(map(folded, wanted)), Header((-1, False), 0), 0
    for at, row in enumerate(rows):
        filled = [folded(cell) for cell in row if cell]
        held = len(names.intersection(filled))
        fit = (held, held > 0 and len(filled) > 1)
        # One name alone could be a value in a row of data.
        is_wordy = fit[1] and not any(map(NUMBER_LIKE.match, filled))
        if fit > best.fit and (len(filled) > widest or held > 1 or is_wordy):
            best = Header(fit, at)
        if best.fit == (len(names), bool(names)):
            break
        widest = max(widest, len(filled))
    return best


def header_and_sample(
    rows: Iterator[Row], at: int, notation: Notation, path: Path
) -> tuple[Row, list[Row]]:
    """The columns' names, and the first rows of data."""
    first = next(islice(rows, at, None), [])
    if not any(first):
        raise ValueError(f"{path} is empty" + (" below the skipped lines" if notation.skip else ""))
    sample = list(islice(rows, 1 + SAMPLE_CELLS // len(first)))
    if not notation.header:
        return [str(at) for at in range(len(first))], [first, *sample]
    below = [line for line, row in enumerate(sample, at + 1) if any(row[1:])]
    if below and not any(first[1:]):
        raise ValueError(
            f"{path} starts with {shown(first)}, which looks like a title rather than a header; "
            f"give {spelled('skip', notation.skip + below[0])}, or sep (--sep) if it is the header"
        )
    return first, sample


def data_rows(
    rows: Sequence[Row | None], codes: NDArray[Any], header: Row, keep_empty: bool, path: Path
) -> NDArray[np.bool_]:
    """Which rows are data. `codes` give each one's place in `rows`, where None is plain data."""

    def are(test: Any) -> NDArray[np.bool_]:
        return np.array([row is not None and test(row) for row in rows], bool)[codes]

    # Files joined end to end repeat their header.
    kept = ~are(lambda row: not any(row) or (len(header) > 1 and row[: len(header)] == header))
    if not kept.any():
        return kept
    last = len(kept) - 1 - kept[::-1].argmax()
    if (row := rows[codes[last]]) and _is_total(row):
        # A full row whose label comes earlier too is data, such as the brand Total.
        is_usual = all(row[: len(header)]) and are(_is_total).sum() > 1
        if len(header) > 1 and not is_usual:
            kept[last] = False
            warn(f"{path}: the totals row {shown(row)} is left out")
    if keep_empty:
        kept[:last] |= are(lambda row: not any(row) and len(row) >= len(header))[:last]
    return kept


def _is_total(row: Row) -> bool:
    label, *others = [cell for cell in row if cell] or [""]
    return bool(re.fullmatch(rf"{TOTAL}\W*", folded(label))) and all(
        map(NUMBER_LIKE.fullmatch, others)
    )


def shown(row: Row) -> str:
    return repr(row)[:200]
