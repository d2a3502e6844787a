"""The columns that were read from a file, each as the type that a caller asks for."""

import re
from collections import Counter
from typing import Any
from unicodedata import is_normalized, normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.formats import Notation
from swar._common.frames import find_column, matching_columns
from swar._common.notation import (
    SPACES,
    cell_number,
    cell_text,
    decimal_mark,
    holds_numbers,
    is_missing,
    read_dates,
    read_numbers,
)
from swar._common.options import spelled
from swar._common.tables.source import INTEGER, MARKS, TIME, Cells


class MissingColumn(ValueError):
    name: str


class Table:
    """Column names match whatever their case."""

    def __init__(self, path: str, notation: Notation, names: list[str]) -> None:
        self._path, self._notation, self._names = path, notation, list(filter(None, names))
        self._positions = {name: at for at, name in enumerate(names)}
        self._counts = Counter(self._names)
        self.columns: list[str] = []  # but for saved indexes
        self.read: dict[int, Any] = {}  # by position, a plain array or Cells
        self.decimal = notation.decimal

    def __len__(self) -> int:
        column = next(iter(self.read.values()), ())
        return len(column.codes if isinstance(column, Cells) else column)

    def find(self, name: str) -> str:
        """The file's own spelling of the column `name`."""
        if self._counts[name] == 1:
            return name
        try:
            return find_column(self._names, name)
        except ValueError as error:
            if matching_columns(self._names, name):
                raise ValueError(f"{self._path}: {error}") from None
            missing = MissingColumn(f"{self._path}: {error}{self._header_advice()}")
            missing.name = name
            raise missing from None

    def position(self, name: str) -> int:
        return self._positions[self.find(name)]

    def text(self, name: str, *, exact: bool = True) -> pd.Categorical:
        """A column with its levels in code-point order. Only empty cells are missing.

        Where it must be `exact`, as ids must, a list or a rounded number is refused.
        """
        values, codes = self.read[self.position(name)]
        try:
            is_tidy = values == [*map(str.strip, values, [SPACES] * len(values))]
        except TypeError:
            is_tidy = False
            for value in filter(_is_inexact, values if exact else ()):
                raise ValueError(
                    f"{self._where(name)} holds {str(value)[:200]}, but an id or a level must be "
                    "one text or exact number, not a list or a float that large"
                ) from None
        texts = values if is_tidy else list(map(cell_text, values))
        if len(texts) < 20 and {text.lower() for text in texts} <= {"true", "false", ""}:
            texts = [text.capitalize() for text in texts]  # programs differ in that
        if not is_normalized("NFC", "\n".join(texts)):
            # An accent has two codes. A text that the column holds in both becomes one.
            composed = [normalize("NFC", text) for text in texts]
            spellings = Counter(composed)
            texts = [c if spellings[c] > 1 else t for c, t in zip(composed, texts, strict=True)]
        levels = pd.Index(texts, object)
        if not (levels.is_monotonic_increasing and levels.is_unique):  # the first spares a hash
            levels, order = np.unique(levels.to_numpy(), return_inverse=True)
            levels, codes = pd.Index(levels, object), order[codes]
        if len(levels) and not levels[0]:
            levels, codes = levels[1:], codes - 1
        return pd.Categorical.from_codes(codes, levels, validate=False)

    def members(self, name: str) -> pd.Categorical | NDArray[np.object_]:
        """As `text`, but a column with lists gives its cells as they are."""
        values, codes = self.read[self.position(name)]
        if any(isinstance(value, list | dict) for value in values):
            return np.fromiter(values, object)[codes]
        return self.text(name, exact=False)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """With NaN where a number is missing."""
        column = self.read[self.position(name)]
        if isinstance(column, Cells):
            decimal = self.decimal or decimal_mark([column])
            return read_numbers(column.values, decimal, self._where(name))[column.codes]
        if column.dtype == TIME:
            times = column[~np.isnat(column)][:1].astype(str).tolist() or [""]
            return read_numbers(times, None, self._where(name)).repeat(len(column))
        return (
            np.where(column == MARKS[INTEGER][0], np.nan, column)
            if column.dtype == INTEGER
            else column
        )

    def infer(self, name: str) -> Any:
        """As numbers if most of a column looks like them, as times if it is plainly so, or text."""
        column = self.read[self.position(name)]
        if not isinstance(column, Cells):
            return column if column.dtype == TIME else self.numbers(name)
        return self.numbers(name) if holds_numbers(*column) else self.text(name)

    def times(self, name: str) -> NDArray[Any]:
        """As datetime64 in UTC, or as numbers where a column holds only those."""
        column, time_format = self.read[self.position(name)], self._notation.time_format
        if not isinstance(column, Cells):
            if column.dtype == TIME or (
                column.dtype == INTEGER and MARKS[INTEGER][0] not in column
            ):
                return column
            numbers = self.numbers(name)
            is_whole = ((numbers == np.floor(numbers)) & (abs(numbers) < 2**63)).all()
            return numbers.astype(INTEGER) if is_whole else numbers
        values, codes = column
        if not time_format and all(
            cell_number(value, self.decimal) is not None for value in values
        ):
            if all(re.fullmatch(r"-?[0-8]?\d{1,18}", cell_text(value)) for value in values):
                return np.array([int(cell_text(value)) for value in values], INTEGER)[codes]
            return self.numbers(name)
        present = np.array([not is_missing(value) for value in values], bool)
        cells = np.fromiter((v if hasattr(v, "year") else cell_text(v) for v in values), object)
        times = np.full(len(values), "NaT", TIME)
        times[present] = read_dates(cells[present], time_format, self._where(name))
        return times[codes]

    def _where(self, name: str) -> str:
        return f"{self._path}: column {self.find(name)!r}"

    def _header_advice(self) -> str:
        if self._notation.skip:
            return f". Check {spelled('skip', self._notation.skip)}"
        if len(self._names) == 1:
            return ". If the file has more columns, give sep (--sep), or skip (--skip) its title"
        if self._notation.header and any(re.fullmatch(r"[-+]?\d[\d.]*", n) for n in self._names):
            return ". If the first row is data, give header=False (--no-header)"
        return ""


def _is_inexact(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return abs(float(value)) >= 2 ** (24 if isinstance(value, np.float32) else 53)
    return isinstance(value, list | dict)
