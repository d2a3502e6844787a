"""Loading each file format into a DuckDB table `cells` of trimmed text, c0, c1, ...

An empty cell is '', and a cell that a short row lacks is NULL.
"""

import csv
import datetime
import gzip
import shutil
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from swar._common.database import Database, DatabaseError, exact_file, sql_text
from swar._common.extras import require
from swar._common.options import spelled
from swar._common.paths import PathLike

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ",;\t|"
SPACES = sql_text(" \t\r\n\u00a0\u202f\u3000\ufeff")
TOP_LINES = 30
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Notation:
    """How the user says that a file is written."""

    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip: int = 0
    header: bool = True
    time_format: str | None = None


@dataclass
class Source:
    """What loading found besides the cells."""

    width: int
    names: list[str] | None = None  # where the format holds them apart from the cells
    typed: set[int] = field(default_factory=set)  # columns that were not text in the file
    top_lines: list[str] = field(default_factory=list)  # skipped ones too; for error messages


def load_cells(database: Database, path: Path, notation: Notation) -> Source:
    """Load `path` in the format that its suffix names; any other suffix means delimited text."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with TemporaryDirectory(prefix="swar-") as folder:
        copy = Path(folder, "table")
        try:
            if suffix in PARQUET_SUFFIXES:
                _refuse(notation, "Parquet", "sep", "encoding", "skip", "header")
                return _load_parquet(database, path)
            if suffix in JSON_SUFFIXES:
                _refuse(notation, "JSON", "sep", "header")
                _copy_as_utf8(path, copy, notation)
                return _load_json(database, copy)
            if suffix in EXCEL_SUFFIXES:
                _refuse(notation, "spreadsheet", "sep", "encoding")
                top_lines, sep = _copy_sheet(path, copy, notation), ","
                return _load_delimited(database, copy, sep, top_lines, notation.skip)
            top_lines = _copy_as_utf8(path, copy, notation)
            return _load_delimited(database, copy, notation.sep, top_lines, notation.skip)
        except DatabaseError as error:
            cause = str(error).replace(str(copy.resolve()), path.name)
            raise ValueError(f"cannot read {path}: {cause}") from error


@contextmanager
def open_text(path: PathLike, encoding: str | None = None) -> Iterator[IO[str]]:
    """A text file, plain or .gz, with any kind of line ending."""
    path = Path(path).expanduser()
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        "".encode(encoding or "utf-8")
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is not a known text encoding") from error
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}); give its encoding, "
            f"such as {spelled('encoding', 'cp1252')} or 'utf-16'"
        ) from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error


def _refuse(notation: Notation, kind: str, *options: str) -> None:
    for option in options:
        if getattr(notation, option) != getattr(Notation(), option):
            raise ValueError(f"the {option} option does not apply to a {kind} file")


def _copy_as_utf8(path: Path, copy: Path, notation: Notation) -> list[str]:
    """DuckDB then meets one encoding and one line ending, and a pipe is read only once."""
    with open_text(path, notation.encoding) as source, copy.open("w", encoding="utf-8") as target:
        top_lines = list(islice(source, notation.skip + TOP_LINES))
        if any("\0" in line for line in top_lines):
            raise UnicodeError("it holds NUL characters")
        # A blank line stands in for a skipped one, so that DuckDB's line numbers stay true.
        target.writelines(
            line if number >= notation.skip and line.strip() else "\n"
            for number, line in enumerate(top_lines)
        )
        shutil.copyfileobj(source, target)
    return top_lines


def _copy_sheet(path: Path, copy: Path, notation: Notation) -> list[str]:
    """Write a workbook's first sheet as CSV."""
    calamine = require("python_calamine")
    try:
        with path.open("rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
            sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    except calamine.CalamineError as error:
        raise ValueError(f"cannot read {path} as a spreadsheet: {error}") from error
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        warnings.warn(f"{path}: only the first sheet, {filled[0].name!r}, is read", stacklevel=2)
    rows = filled[0].to_python(skip_empty_area=False) if filled else []
    texts = [[_sheet_text(cell, notation) for cell in row] for row in rows]
    with copy.open("w", encoding="utf-8", newline="") as target:
        csv.writer(target).writerows(texts[notation.skip :])
    return [",".join(row) for row in texts[: notation.skip + TOP_LINES]]


def _sheet_text(cell: object, notation: Notation) -> str:
    """A typed cell in the notation of the text cells beside it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", notation.decimal or ".")
    if isinstance(cell, datetime.date) and notation.time_format:
        return cell.strftime(notation.time_format)
    return str(cell)


def _load_delimited(
    database: Database, copy: Path, sep: str | None, top_lines: list[str], skip: int
) -> Source:
    first_line = next((line for line in top_lines[skip:] if line.strip()), "")
    reader = _csv_reader(copy, sep)
    try:
        columns = database.run(f"DESCRIBE FROM {reader}").fetchall()
        marks = [mark for mark in SEPARATORS if mark in first_line]
        if len(columns) == 1 and sep is None and marks:
            # One faulty row makes DuckDB give up on separators. Told which, it names the row.
            return _load_delimited(
                database, copy, max(marks, key=first_line.count), top_lines, skip
            )
        _store(database, [f'"{column[0]}"' for column in columns], reader)
    except DatabaseError as error:
        raise DatabaseError(
            f"{error}. Look for an unclosed quote or a row with too many cells, or give "
            "the separator as sep (--sep) and the lines above the header as skip (--skip)"
        ) from error
    return Source(len(columns), top_lines=top_lines)


def _csv_reader(copy: Path, sep: str | None) -> str:
    """Everything but the separator is fixed: left to guess, DuckDB drops and merges rows."""
    return f"""read_csv({exact_file(copy)}, {f"sep={sql_text(sep)}," if sep else ""}
        all_varchar=true, header=false, skip=0, comment='', quote='"', escape='"',
        nullstr=chr(1), null_padding=true, parallel=false, hive_partitioning=false)"""


def _load_parquet(database: Database, path: Path) -> Source:
    path.open("rb").close()  # a missing file gets Python's usual error
    reader = f"read_parquet({exact_file(path)}, hive_partitioning=false)"
    columns = database.run(f"DESCRIBE FROM {reader}").fetchall()
    cells, typed = [], set()
    for position, (_, kind, *_) in enumerate(columns):
        text = f"#{position + 1}::VARCHAR"
        if kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            text = f"nullif({_without_zero_fraction(text)}, 'nan')"
        cells.append(f"coalesce({text}, '')")
        if kind != "VARCHAR":
            typed.add(position)
    _store(database, cells, reader)
    return Source(len(cells), [column[0] for column in columns], typed)


def _load_json(database: Database, copy: Path) -> Source:
    """Values are taken as written, since DuckDB's own typing guesses at dates."""
    reader = f"read_json_objects({exact_file(copy)}, format='auto', hive_partitioning=false)"
    database.run(f"CREATE TABLE objects AS FROM {reader}")
    if stray := database.row("SELECT json FROM objects WHERE json_type(json) != 'OBJECT'"):
        raise DatabaseError(f"each line must be a JSON object, not {stray[0][:80]}")
    layouts = database.run("SELECT json_keys(json) FROM objects GROUP BY 1 ORDER BY min(rowid)")
    names = list(dict.fromkeys(name for (keys,) in layouts.fetchall() for name in keys))
    cells = []
    for name in names:
        pointer = sql_text("/" + name.replace("~", "~0").replace("/", "~1"))
        text = f"json_extract_string(json, {pointer})"
        cells.append(
            f"CASE json_type(json, {pointer}) WHEN 'DOUBLE' "
            f"THEN nullif({_without_zero_fraction(text)}, 'NaN') ELSE {text} END"
        )
    _store(database, [f"coalesce({cell}, '')" for cell in cells or ["NULL"]], "objects")
    database.run("DROP TABLE objects")
    return Source(len(names), names)


def _without_zero_fraction(text: str) -> str:
    """An id stored as the float 17850.0 is 17850."""
    return rf"regexp_replace({text}, '\.0+$', '')"


def _store(database: Database, cells: list[str], reader: str) -> None:
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"the file has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
    trimmed = ", ".join(f"trim({cell}, {SPACES}) AS c{at}" for at, cell in enumerate(cells))
    filled = ", ".join(f"c{at}" for at in range(len(cells)))
    database.run(
        f"CREATE TABLE cells AS FROM (SELECT {trimmed} FROM {reader}) WHERE concat({filled}) != ''"
    )
