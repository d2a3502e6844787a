"""Loading each file format into a DuckDB table `cells` of trimmed text, c0, c1, ...

An empty cell is '', and a cell that a short row lacks is NULL.
"""

import csv
import datetime
import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import dropwhile, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from swar._common.database import Database, DatabaseError, exact_file, sql_text
from swar._common.extras import require
from swar._common.options import spelled
from swar._common.paths import PathLike
from swar._common.warning import warn

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# Left to guess these, DuckDB drops rows, merges rows and rounds numbers.
CSV_DIALECT = """all_varchar=true, header=false, skip=0, comment='', quote='"', escape='"',
    null_padding=true"""
SEPARATORS = ",;\t|"
END_MARK = "\x04end of file\x04"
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
    top_rows: list[list[str]] = field(default_factory=list)  # from `skip` on; to word advice
    is_sheet: bool = False


def load_cells(
    database: Database, path: Path, notation: Notation, *, lists: bool = False
) -> Source:
    """Load `path` in the format that its suffix names; any other suffix means delimited text."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with TemporaryDirectory(prefix="swar-") as folder:
        copy = Path(folder, "table")
        try:
            if suffix in PARQUET_SUFFIXES:
                _refuse(notation, "Parquet", "sep", "encoding", "skip", "header")
                return _load_parquet(database, path, lists)
            if suffix in JSON_SUFFIXES:
                _refuse(notation, "JSON", "sep", "header")
                _copy_as_utf8(path, copy, notation)
                return _load_json(database, copy)
            if suffix in EXCEL_SUFFIXES:
                _refuse(notation, "spreadsheet", "sep", "encoding")
                source = _load_delimited(database, copy, ",", _copy_sheet(path, copy, notation))
                return replace(source, is_sheet=True)
            top_lines = _copy_as_utf8(path, copy, notation)
            sep = notation.sep or _find_separator(database, copy, top_lines)
            return _load_delimited(database, copy, sep, list(csv.reader(top_lines, delimiter=sep)))
        except (DatabaseError, csv.Error) as error:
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
    """DuckDB then meets one encoding and one line ending. Returns the top lines."""
    with (
        open_text(path, notation.encoding) as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        # Empty lines stand in for those above the header, so that DuckDB's line numbers stay true.
        target.writelines("\n" for _ in islice(source, notation.skip))
        top_lines = list(islice(source, TOP_LINES))
        if any("\0" in line for line in top_lines):
            raise UnicodeError("it holds NUL characters")
        from_header = list(dropwhile(str.isspace, top_lines))
        target.writelines(["\n" * (len(top_lines) - len(from_header)), *from_header])
        shutil.copyfileobj(source, target)
    return top_lines


def _copy_sheet(path: Path, copy: Path, notation: Notation) -> list[list[str]]:
    """Write a workbook's first sheet as CSV, and return its top rows."""
    calamine = require("python_calamine")
    try:
        with path.open("rb") as file:
            workbook = calamine.CalamineWorkbook.from_filelike(file)
            sheets = [workbook.get_sheet_by_name(name) for name in workbook.sheet_names]
    except calamine.CalamineError as error:
        raise ValueError(f"cannot read {path} as a spreadsheet: {error}") from error
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        warn(f"{path}: only the first sheet, {filled[0].name!r}, is read")
    rows = filled[0].to_python(skip_empty_area=False) if filled else []
    texts = [[_sheet_text(cell, notation) for cell in row] for row in rows[notation.skip :]]
    with copy.open("w", encoding="utf-8", newline="") as target:
        csv.writer(target, lineterminator="\n").writerows(texts)
    return texts[:TOP_LINES]


def _sheet_text(cell: object, notation: Notation) -> str:
    """A typed cell in the notation of the text cells beside it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", notation.decimal or ".")
    if isinstance(cell, datetime.date) and notation.time_format:
        return cell.strftime(notation.time_format)
    return str(cell)


def _find_separator(database: Database, copy: Path, top_lines: list[str]) -> str:
    sniffed = f"sniff_csv({exact_file(copy)}, {CSV_DIALECT})"
    sep = database.row(f"SELECT Delimiter FROM {sniffed}")[0]
    # One faulty row makes DuckDB settle for a single column. Parsed as the header asks, the
    # file gives an error that names that row.
    first_line = next((line for line in top_lines if line.strip()), "")
    return sep if sep in first_line else max(SEPARATORS, key=first_line.count)


def _load_delimited(database: Database, copy: Path, sep: str, top_rows: list[list[str]]) -> Source:
    width = max([1, *map(len, top_rows)])
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width))
    reader = f"""read_csv({exact_file(copy)}, {CSV_DIALECT}, sep={sql_text(sep)},
        auto_detect=false, columns={{{columns}}}, nullstr=chr(1),
        parallel=false, hive_partitioning=false)"""
    # An unclosed quote swallows the rest of the file without a word, and so this line too.
    with copy.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n{END_MARK}\n")
    try:
        _store(database, [_without_padded_quotes(f"c{at}") for at in range(width)], reader)
    except DatabaseError as error:
        raise DatabaseError(
            f"{error}. Look there for an unclosed quote or an unquoted {sep!r} in a cell, "
            "or give the separator as sep (--sep)"
        ) from error
    if not database.row("DELETE FROM cells WHERE c0 = ?", END_MARK)[0]:
        rows = database.row("SELECT count() FROM cells")[0]
        raise DatabaseError(f"a quote that opens near row {rows:,} is never closed")
    return Source(width, top_rows=top_rows)


def _without_padded_quotes(cell: str) -> str:
    """DuckDB takes a quote for text when it follows more than one space."""
    unquoted = rf"""regexp_replace({cell}, '^\s+"([^"]*)"\s*$', '\1')"""
    return f"CASE WHEN starts_with({cell}, ' ') THEN {unquoted} ELSE {cell} END"


def _load_parquet(database: Database, path: Path, lists: bool) -> Source:
    """With `lists`, a list is JSON, since DuckDB's own text for one cannot always be read back."""
    path.open("rb").close()  # a missing file gets Python's usual error
    reader = f"read_parquet({exact_file(path)}, hive_partitioning=false)"
    columns = database.run(f"DESCRIBE FROM {reader}").fetchall()
    cells, typed = [], set()
    for position, (_, kind, *_) in enumerate(columns):
        text = f"#{position + 1}::VARCHAR"
        if kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            text = f"nullif({_without_zero_fraction(text)}, 'nan')"
        if lists and kind.endswith("]"):
            text = f"to_json(#{position + 1})::VARCHAR"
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


def _trimmed(cell: str) -> str:
    """trim is slow, so it is kept from cells that start and end in visible ASCII."""
    is_tight = f"ascii({cell}) BETWEEN 33 AND 126 AND ascii({cell}[-1]) BETWEEN 33 AND 126"
    return f"CASE WHEN {is_tight} THEN {cell} ELSE trim({cell}, {SPACES}) END"


def _store(database: Database, cells: list[str], reader: str) -> None:
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"the file has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
    loaded = ", ".join(f"{cell} AS c{at}" for at, cell in enumerate(cells))
    trimmed = ", ".join(f"{_trimmed(f'c{at}')} AS c{at}" for at in range(len(cells)))
    filled = ", ".join(f"c{at}" for at in range(len(cells)))
    # The filter trims cells a second time, so it stops at the first where it can.
    database.run(
        f"""CREATE TABLE cells AS
            FROM (SELECT {trimmed} FROM (SELECT {loaded} FROM {reader}))
            WHERE CASE WHEN c0 != '' THEN true ELSE concat({filled}) != '' END"""
    )
