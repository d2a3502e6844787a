"""Logs from files with one basket a line."""

from __future__ import annotations

import csv
import re

import pandas as pd

from swar._common.formats import SEPARATORS, Notation, open_text
from swar._common.notation import MISSING_WORDS, NUMBER_LIKE
from swar._common.paths import PathLike
from swar._data.interactions import Interactions

FLAGS = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f", "x": ""}  # in, out
HEADING = re.compile(r"(?i)(item|product|article|sku)(s|\(s\))?[\W_]*(?P<number>\d*)(id|name)?")


def read_baskets(
    path: PathLike, *, sep: str | None = None, encoding: str | None = None
) -> Interactions:
    """Read a text file with one basket a line.

    A line lists its items. Or the first line names the items and the others flag them, as 0 and 1
    or true and false; or it heads the columns of items as Item 1, Item 2 and so on. Items are
    text, and baskets are numbered from 0. Empty ones are skipped.

    Parameters
    ----------
    path : str or path
        The file.
    sep : str, optional
        What separates the items. None is the commonest of comma, semicolon, tab and bar in the
        file, or a space where there is none.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.

    Returns
    -------
    Interactions
        The log.
    """
    sep = Notation(sep=sep).sep
    with open_text(path, encoding) as file:
        text = file.read()
    if sep is None:
        sep = max(filter(text.__contains__, SEPARATORS), key=text.count, default=" ")
    elif len(sep) > 1:
        text, sep = text.replace(sep, "\x1f"), "\x1f"
    reader = csv.reader(text.split("\n"), delimiter=sep, skipinitialspace=True, strict=True)
    try:
        rows = list(reader)
        if len(rows) < reader.line_num:
            raise csv.Error("a quote runs on past the end of its line")
    except csv.Error as error:
        raise ValueError(
            f"cannot read {path}, line {reader.line_num}: {error}; look for a stray quote"
        ) from error
    cells = pd.Series(rows, dtype=object).explode().dropna().astype(str).str.strip()
    cells = _items(cells[cells.index.isin(cells.index[cells != ""])], str(path))
    cells = cells[cells != ""]
    baskets = cells.index.factorize()[0]
    return Interactions.from_frame(pd.DataFrame({"user": baskets, "item": cells.array}))


def _items(cells: pd.Series, path: str) -> pd.Series:
    """The cells, by line, less what a header shows to be no item."""
    is_first = cells.index == cells.index.min()
    header, body = cells[is_first].to_numpy(object), cells[~is_first]
    distinct = body.unique().tolist()
    if not distinct or (set(header) & set(distinct)) - {""}:
        return cells
    columns = body.groupby(level=0).cumcount().to_numpy()
    fits = columns.max() < len(header)
    headings = [HEADING.fullmatch(name) for name in header]
    if any(headings) and not any(map(HEADING.fullmatch, distinct)):
        numbered = [at for at, heading in enumerate(headings) if heading and heading["number"]]
        if numbered and fits:
            return body[pd.Index(columns).isin(numbered)]
        raise ValueError(
            f"{path} starts with the header {header.tolist()[:10]}, but a line must be a basket. "
            "Remove that line or, if each row has one item, use read_log (leave out --baskets)"
        )
    is_named = len(header) > 1 and not any(map(NUMBER_LIKE.fullmatch, header))
    if not (is_named and fits and len(body) == body.index.nunique() * len(header)):
        return cells
    names = header[columns]
    flags = body.str.lower().str.removesuffix(".0").mask(names == "", "")  # a saved index
    spellings = set(flags.unique()) - {"?", *MISSING_WORDS}
    for present, absent in FLAGS.items():
        if present in spellings and spellings <= {present, absent}:
            return pd.Series(names, body.index)[(flags == present).to_numpy()]
    rest = flags[columns > 0]
    if rest.str.fullmatch(r"[\d.]*|true|false").all() and rest.isin(["0", "1", "true"]).any():
        raise ValueError(
            f"{path} looks like a table with a column for each item, but holds more than 0 and 1. "
            "Remove any column of ids and write each count as 0 or 1, or load it with pandas and "
            "use Interactions.from_matrix"
        )
    return cells
