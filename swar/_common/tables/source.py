"""What every file format gives the reader, and how DuckDB brings its columns."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swar._common.database import Database
from swar._common.formats import Notation, open_text
from swar._common.notation import MISSING_WORDS

# A plain column comes as an array of one of these types. Its marks are for an empty cell, and
# for one that is not plain after all.
NUMBER, INTEGER, TIME = "float64", "int64", "datetime64[us]"
MARKS = {NUMBER: ("nan", "inf"), INTEGER: (-(2**63), 2**63 - 1), TIME: (-(2**63), 2**63 - 1)}
# The value of a text x, and a guard against what DuckDB would round or guess at.
PLAIN = {
    NUMBER: ("NOT contains(x, '_')", "x"),
    INTEGER: (r"regexp_full_match(x, '-?\d+')", "x"),
    TIME: (
        r"""x LIKE '____-__-_____:__:__'
        OR regexp_full_match(x, '\d{4}-\d\d-\d\d([ T][\d:.]+(Z| UTC|\+00:00)?)?')""",
        "epoch_us(try_cast(x AS TIMESTAMP))",
    ),
}
Plan = dict[int, str | None]  # by position, a column's plain type, or None for its cells


class Cells(NamedTuple):
    values: list[Any]  # each occurs
    codes: NDArray[Any]  # each row's place among them


@dataclass
class Source:
    """An open file, as SQL for DuckDB."""

    path: Path
    notation: Notation
    folder: Path  # for temporary files
    keep_empty: bool
    more: Sequence[Path] = ()  # Parquet files like it, whose rows follow
    database: Database = field(default_factory=Database)
    names: list[str] = field(default_factory=list)
    sample: Sequence[Sequence[Any]] = ()  # the first rows of data
    types: Sequence[str | None] = ()  # plain ones, where the file states them
    rows: str = ""
    options: ClassVar[tuple[str, ...]] = ()  # of Notation, beside decimal and time_format

    def open(self, wanted: list[str]) -> None:
        """Find the names, which should include those that are wanted."""
        raise NotImplementedError

    def text(self, at: int) -> str:
        """SQL for a column whose texts `decoded` makes its cells."""
        raise NotImplementedError

    def cells(self, positions: Iterable[int]) -> str:
        """SQL for columns as they are written, for `plain` to convert."""
        raise NotImplementedError

    def decoded(self, at: int, texts: list[str]) -> list[Any]:
        return texts

    def plain(self, positions: list[int], kind: str, decimal: str | None) -> str:
        """One list for many columns, since DuckDB is slow to plan an expression for each."""
        guard, value = PLAIN[kind]
        if kind == NUMBER and decimal == ",":
            guard, value = f"{guard} AND NOT contains(x, '.')", "replace(x, ',', '.')"
        missing = f"lower(coalesce(x, '')) IN {MISSING_WORDS}"
        converted = marked(f"CASE WHEN {guard} THEN {value} END", missing, kind)
        return f"[{converted} FOR x IN list_value({self.cells(positions)})]"

    def fetch(self, plan: Plan, decimal: str | None) -> dict[int, Any]:
        """The columns as arrays or Cells, in one pass over the file."""
        groups = {
            kind: [at for at in sorted(plan) if plan[at] == kind] for kind in set(plan.values())
        }
        texts = groups.pop(None, [])
        lists = [self.plain(positions, str(kind), decimal) for kind, positions in groups.items()]
        coded, packed = self.database.columns(list(map(self.text, texts)), lists, self.rows)
        columns: dict[int, Any] = {
            at: Cells(self.decoded(at, values), codes)
            for at, (values, codes) in zip(texts, coded, strict=True)
        }
        for (kind, positions), data in zip(groups.items(), packed, strict=True):
            by_row = data.view(kind).reshape(-1, len(positions))
            columns.update(zip(positions, np.ascontiguousarray(by_row.T), strict=True))
        return columns

    def copied(self, original: Path, skip: int = 0, stand_in: str = "\n") -> Path:
        """As UTF-8 with one kind of line end. Stand-ins keep DuckDB's line numbers true."""
        is_given = original == self.path
        copy = self.folder / ("first.copy" if is_given else "second.copy")
        with (
            open_text(original, self.notation.encoding if is_given else None) as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            target.writelines(stand_in for _ in islice(source, skip))
            shutil.copyfileobj(source, target)
        return copy


def marked(value: str, missing: str, kind: str) -> str:
    (empty, unread), sql = MARKS[kind], "DOUBLE" if kind == NUMBER else "BIGINT"
    mark = f"CASE WHEN {missing} THEN '{empty}'::{sql} ELSE '{unread}'::{sql} END"
    return f"coalesce(try_cast({value} AS {sql}), {mark})"


def selected(column: Any, rows: NDArray[np.bool_]) -> Any:
    if not isinstance(column, Cells):
        return column[rows]
    used = np.bincount(column.codes[rows], minlength=len(column.values)) > 0
    values = [column.values[code] for code in np.flatnonzero(used)]
    return Cells(values, (used.cumsum(dtype=np.int32) - 1)[column.codes[rows]])
