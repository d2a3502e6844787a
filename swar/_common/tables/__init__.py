"""The one reader of table files. It reads the columns in use, in one pass where it can."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from swar._common.database import DatabaseError
from swar._common.formats import (
    EXCEL_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    Notation,
    format_suffix,
)
from swar._common.frames import SAVED_INDEX, matching_columns
from swar._common.notation import NUMBER_LIKE, cell_text, decimal_mark, is_missing
from swar._common.paths import PathLike
from swar._common.signals import cleanup_before_exit
from swar._common.tables.delimited import Delimited
from swar._common.tables.folders import Part
from swar._common.tables.source import INTEGER, MARKS, NUMBER, TIME, Cells, Plan, Source, selected
from swar._common.tables.table import Table
from swar._common.tables.typed import Json, Parquet
from swar._common.tables.workbook import Workbook
from swar._common.warning import warn

# Only "text" keeps a column's spelling. None names a column that is not read.
Kind = Literal["text", "values", "times"] | None

FORMATS = {PARQUET_SUFFIXES: Parquet, JSON_SUFFIXES: Json, EXCEL_SUFFIXES: Workbook}
MAX_COLUMNS = 10_000


def read_table(
    file: PathLike | Part,
    columns: Iterable[tuple[str, Kind]] = (),
    *,
    rest: Kind = None,
    optional: Sequence[str] = (),
    keep_empty: bool = False,
    **options: Any,
) -> Table:
    """Read these columns, and all others as `rest`. `optional` ones, and a lone one, are text.

    The `options` are a Notation's. With `header=False` the columns are named "0", "1", and so on.
    """
    (path, *more), keys = file if isinstance(file, Part) else ([Path(file).expanduser()], {})
    notation, columns, suffix = Notation(**options), list(columns), format_suffix(path)
    name = f"{path}, or one of the {len(more):,} files after it" if more else str(path)
    reader = next((FORMATS[suffixes] for suffixes in FORMATS if suffix in suffixes), Delimited)
    for option in Delimited.options:
        if option not in reader.options and getattr(notation, option) != getattr(Notation, option):
            raise ValueError(f"the {option} option does not apply to a {suffix} file")
    # After Ctrl-C DuckDB may still hold a copy open, and Windows then refuses to remove it.
    scratch = partial(TemporaryDirectory, prefix="swar-", ignore_cleanup_errors=True)
    with cleanup_before_exit(), scratch() as temporary:
        folder = Path(temporary).resolve()  # as DuckDB's messages spell it
        source = reader(path, notation, folder, keep_empty, more)
        try:
            source.open([*(name for name, _ in columns), *optional] if notation.header else [])
            if not 0 < (width := len(source.names)) <= MAX_COLUMNS:
                limit = f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}"
                raise DatabaseError(limit if width else "it is empty")
            keys = {key: keys[key] for key in keys if not matching_columns(source.names, key)}
            names = [*source.names, *keys]
            table = Table(name, notation, names)
            columns += [(own, "text") for each in optional for own in matching_columns(names, each)]
            kinds = _kinds(table, source, names, columns, rest)
            _load(table, source, {at: kind for at, kind in kinds.items() if at < width})
            for at, value in enumerate(keys.values(), width):
                table.read[at] = Cells([value][: len(table)], np.zeros(len(table), np.int32))
        except DatabaseError as error:
            cause = re.sub(rf"{re.escape(str(folder))}.\w+\.copy", "the file", str(error))
            raise ValueError(f"cannot read {name}: {cause}") from error
    return table


def _kinds(
    table: Table, source: Source, names: list[str], columns: list[tuple[str, Kind]], rest: Kind
) -> dict[int, Kind]:
    kinds: dict[int, Kind] = {}
    for name, kind in columns:
        at = table.position(name)
        kinds[at] = "text" if kinds.get(at) == "text" else kind or kinds.get(at)
    for at, name in enumerate(names):
        if at in kinds or (name and not SAVED_INDEX.fullmatch(name)):
            table.columns.append(name)
            kinds.setdefault(at, rest or ("text" if len(source.names) == 1 else None))
        elif rest and any(row[at : at + 1] not in ([], [""]) for row in source.sample):
            warn(f"{source.path}: a column with no name is left out (number {at + 1})")
    return {at: kind for at, kind in kinds.items() if kind}


def _load(table: Table, source: Source, kinds: dict[int, Kind]) -> None:
    """Columns that look plain at the top come converted; those that are not come again as cells."""
    kinds = kinds or {0: "text"}  # to count the rows
    sample = {at: [row[at] for row in source.sample if at < len(row)] for at in kinds}
    numeric = [at for at in kinds if kinds[at] == "values"]
    seen = [(sample[at], np.arange(len(sample[at]))) for at in numeric]
    table.decimal = decimal = source.notation.decimal or decimal_mark(seen)
    plan: Plan = {at: _plain_type(source, at, kinds[at], sample[at]) for at in kinds}
    table.read = source.fetch(plan, decimal)
    if again := [at for at in plan if plan[at] and _is_unread(table.read[at])]:
        table.read |= source.fetch(dict.fromkeys(again), decimal)
    if decimal is None:
        spelled = [table.read[at] for at in numeric if isinstance(table.read[at], Cells)]
        table.decimal = decimal_mark(seen + spelled)
        if table.decimal == "," and len(spelled) < len(numeric):  # 1.200 was taken for 1.2
            table.read |= source.fetch(dict.fromkeys(numeric), decimal)
    if isinstance(source, Parquet | Json) and not source.keep_empty:
        _drop_empty_rows(table)


def _plain_type(source: Source, at: int, kind: Kind, sample: list[Any]) -> str | None:
    time_format, stated = source.notation.time_format, source.types and source.types[at]
    if kind == "text" or (kind == "times" and time_format and stated != TIME):
        return None
    if source.types:
        return source.types[at]
    first = next((cell_text(cell) for cell in sample if not is_missing(cell)), "")
    if re.fullmatch(r"\d{16,19}", first):  # a float would round nanoseconds
        return INTEGER
    if not first or NUMBER_LIKE.fullmatch(first):
        return NUMBER
    return TIME if re.match(r"\d{4}-", first) and not time_format else None


def _is_unread(column: Any) -> Any:
    return np.inf in column if column.dtype == NUMBER else MARKS[INTEGER][1] in column.view(INTEGER)


def _drop_empty_rows(table: Table) -> None:
    empty = np.ones(len(table), bool)
    for column in table.read.values():
        if isinstance(column, Cells):
            gaps = [at for at, value in enumerate(column.values[:2]) if value in ("", None)]
            empty &= np.isin(column.codes, gaps)
        else:
            empty &= column == MARKS[INTEGER][0] if column.dtype == INTEGER else np.isnan(column)
        if not empty.any():
            return
    table.read = {at: selected(column, ~empty) for at, column in table.read.items()}
