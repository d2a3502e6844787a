"""The one reader of table files: cells stay text until a caller asks for a column as a type."""

from __future__ import annotations

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from swar._common.database import Database
from swar._common.formats import Notation, load_cells
from swar._common.frames import find_column, matching_columns
from swar._common.layout import drop_totals_row, header_advice, take_header
from swar._common.notation import NUMBER_LIKE, missing_sql, number_advice, number_sql, parse_dates
from swar._common.options import check_choice, check_flag, check_int
from swar._common.paths import PathLike

if TYPE_CHECKING:
    import pandas as pd

SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t"}


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool = True,
    time_format: str | None = None,
    lists: bool = False,
) -> Table:
    """Read CSV, TSV, JSON Lines (each plain or .gz), Parquet or a spreadsheet.

    With `header=False` the columns are named "0", "1", and so on. `Table.members` needs `lists`.
    """
    for name, value in {"sep": sep, "encoding": encoding, "time_format": time_format}.items():
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name} must be text, not {value!r}")
    if sep is not None:
        sep = SEPARATOR_NAMES.get(sep, sep)
        if len(sep) != 1 or sep in '"\r\n\0':
            raise ValueError(f"sep must be one character, such as ';', or 'tab', not {sep!r}")
    notation = Notation(
        sep=sep,
        encoding=encoding,
        decimal=check_choice("decimal", decimal, (None, ".", ",")),
        skip=check_int("skip", skip, maximum=10**9),
        header=check_flag("header", header),
        time_format=time_format,
    )
    return Table(Path(path).expanduser(), notation, lists=lists)


class Table:
    """A file's rows, without the empty ones. Column names match whatever their case."""

    def __init__(self, path: Path, notation: Notation, *, lists: bool = False) -> None:
        self._file = str(path)
        self._notation = notation
        self._database = Database()
        self._source = load_cells(self._database, path, notation, lists=lists)
        names = take_header(self._database, self._source, notation, self._file)
        self.columns = list(names.values())
        self._positions = {name: position for position, name in names.items()}
        drop_totals_row(self._database, list(names), notation.decimal, self._file)

    def __len__(self) -> int:
        return self._database.row("SELECT count() FROM cells")[0]

    def __contains__(self, name: str) -> bool:
        return bool(matching_columns(self.columns, name))

    def find(self, name: str) -> str:
        """The file's own spelling of the column `name`."""
        try:
            return find_column(self.columns, name)
        except ValueError as error:
            advice = header_advice(name, self.columns, self._source, self._notation)
            raise ValueError(f"{self._file}: {error}{'' if name in self else advice}") from None

    def text(self, name: str) -> pd.Categorical:
        """A column as text, with its levels in code-point order. Only empty cells are missing."""
        cell = self._cell(name)
        if not self._any(f"lower({cell}) NOT IN ('true', 'false', '')"):
            # Programs differ in how they capitalise truth values.
            cell = f"(upper({cell}[1]) || lower({cell}[2:]))"
        return self._categories(cell, f"{cell} != ''")

    def members(self, name: str) -> pd.Categorical | NDArray[np.object_]:
        """As `text`, but a column of lists, in Parquet or JSON, gives each cell's members."""
        cell = self._cell(name)
        members = (
            f"CASE WHEN {cell}[1] = '[' AND json_valid({cell}) "
            f"THEN json_extract_string({cell}, '$[*]') END"
        )
        if self._source.names is None or self._any(f"{cell} != '' AND {members} IS NULL"):
            return self.text(name)
        lists = self._database.run(f"SELECT {members} FROM cells").fetchall()
        return np.fromiter(map(itemgetter(0), lists), object)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, with NaN where one is missing."""
        return self._numbers(name, "")

    def infer(self, name: str) -> NDArray[np.float64] | pd.Categorical:
        """A column as numbers if most of it looks like numbers, and otherwise as text."""
        cell = self._cell(name)
        present, numeric = self._database.row(
            f"""SELECT count(), count() FILTER (regexp_full_match({cell}, {NUMBER_LIKE})
                                                OR lower({cell}) IN ('inf', '-inf'))
                FROM cells WHERE NOT {missing_sql(cell)}"""
        )
        if 2 * numeric < present:
            return self.text(name)
        return self._numbers(name, ". If the column holds categories, name it in --categorical")

    def times(self, name: str) -> NDArray[Any]:
        """A column as datetime64 in UTC, or as numbers where it holds only numbers."""
        cell = self._cell(name)
        present = f"NOT {missing_sql(cell)}"
        time_format = None if self._is_typed(name) else self._notation.time_format
        if time_format is None and not self._any(f"{present} AND {self._number(name)} IS NULL"):
            if self._any(f"NOT regexp_full_match(coalesce({cell}, ''), '-?[0-9]{{1,19}}')"):
                return self.numbers(name)
            return self._column(f"{cell}::BIGINT")  # floats would round nanoseconds
        texts = self._categories(cell, present)
        times = parse_dates(texts.categories, time_format, self._where(name))
        return np.append(times, np.array(["NaT"], dtype=times.dtype))[texts.codes]

    def _numbers(self, name: str, more_advice: str) -> NDArray[np.float64]:
        cell, number = self._cell(name), self._number(name)
        values = self._column(f"coalesce({number}, 'nan'::DOUBLE)")
        refused = f"SELECT {cell} FROM cells WHERE {number} IS NULL AND NOT {missing_sql(cell)}"
        if np.isnan(values).any() and (bad := self._database.row(f"{refused} LIMIT 1")):
            raise ValueError(
                f"{self._where(name)} holds {bad[0]!r}, which cannot be read as a number; "
                f"{number_advice(bad[0], self._notation.decimal)}{more_advice}"
            )
        return values

    def _categories(self, cell: str, present: str) -> pd.Categorical:
        import pandas as pd

        self._database.run(
            f"""CREATE OR REPLACE TABLE levels AS
                SELECT DISTINCT {cell} AS level FROM cells WHERE {present} ORDER BY level"""
        )
        levels = self._database.run("FROM levels").fetchnumpy()["level"]
        codes = self._database.run(
            f"""SELECT coalesce(levels.rowid, -1)::INTEGER AS code
                FROM cells LEFT JOIN levels ON {cell} = level ORDER BY cells.rowid"""
        ).fetchnumpy()["code"]
        return pd.Categorical.from_codes(codes, levels)

    def _column(self, expression: str) -> NDArray[Any]:
        return self._database.run(f"SELECT {expression} AS v FROM cells").fetchnumpy()["v"]

    def _any(self, condition: str) -> bool:
        return self._database.row(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1") is not None

    def _cell(self, name: str) -> str:
        return f"c{self._positions[self.find(name)]}"

    def _is_typed(self, name: str) -> bool:
        return self._positions[self.find(name)] in self._source.typed

    def _number(self, name: str) -> str:
        return number_sql(
            self._cell(name), None if self._is_typed(name) else self._notation.decimal
        )

    def _where(self, name: str) -> str:
        return f"{self._file}: column {self.find(name)!r}"
