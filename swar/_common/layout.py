"""Finding a table's header among its cells, and the rows that are not data."""

import math
import re

from swar._common.database import Database, sql_text
from swar._common.formats import SEPARATORS, Notation, Source
from swar._common.frames import folded
from swar._common.notation import number_sql
from swar._common.options import spelled
from swar._common.warning import warn

TOTAL_LABEL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計)\W*"
)
MIN_TERMS_IN_TOTAL = 3


def take_header(
    database: Database, source: Source, notation: Notation, file: str
) -> dict[int, str]:
    """The name of each usable column, by position. Header rows leave the cells."""
    first_row = database.row("FROM cells LIMIT 1")
    if first_row is None and not source.names:
        raise ValueError(f"{file} is empty" + (" below the skipped lines" if notation.skip else ""))
    if source.names is not None:
        return dict(enumerate(name.strip() for name in source.names))
    _check_row_lengths(database, first_row, source, notation, file)
    if not notation.header:
        return {at: str(at) for at, cell in enumerate(first_row) if cell is not None}
    names = {at: name for at, name in enumerate(first_row) if name}
    # Files joined end to end repeat their header.
    repeats = " AND ".join(f"c{at} = {sql_text(name)}" for at, name in names.items())
    database.run(f"DELETE FROM cells WHERE {repeats if len(names) > 1 else 'rowid = 0'}")
    unnamed = [at + 1 for at in range(source.width) if at not in names and _filled(database, at)]
    if unnamed and list(names) == [0]:
        raise _title_error(file, first_row, source, notation)
    if unnamed:
        numbers = ", ".join(map(str, unnamed))
        warn(f"{file}: a column with no name is left out (number {numbers})")
    return names


def _filled(database: Database, position: int) -> tuple[str | None, ...] | None:
    """The first row that has something in this column."""
    return database.row(f"FROM cells WHERE c{position} != '' LIMIT 1")


def _shown(row: tuple[str | None, ...]) -> str:
    return repr([cell for cell in row if cell is not None])[:200]


def _check_row_lengths(
    database: Database,
    first_row: tuple[str | None, ...],
    source: Source,
    notation: Notation,
    file: str,
) -> None:
    width = sum(cell is not None for cell in first_row)
    for position in range(width, source.width):
        if long_row := _filled(database, position):
            if width == 1:
                raise _title_error(file, first_row, source, notation)
            raise ValueError(
                f"{file}: the row {_shown(long_row)} has more cells than the {width} of the first "
                "row. Quote any cell that holds the separator, or give the separator as sep "
                "(--sep) and the lines above the header as skip (--skip)"
            )
    if short_row := database.row(f"FROM cells WHERE c{width - 1} IS NULL LIMIT 1"):
        warn(
            f"{file}: a row with fewer than {width} cells, such as {_shown(short_row)}, "
            "is read with its last cells empty"
        )


def _title_error(
    file: str, first_row: tuple[str | None, ...], source: Source, notation: Notation
) -> ValueError:
    widths = [sum(bool(cell.strip()) for cell in row) for row in source.top_rows]
    skip = notation.skip + max(1, widths.index(max(widths)))
    other_remedy = "" if source.is_sheet else ", or sep (--sep) if that row is the header"
    return ValueError(
        f"{file} starts with {_shown(first_row)}, which looks like a title rather than a header; "
        f"give {spelled('skip', skip)}{other_remedy}"
    )


def header_advice(name: str, names: list[str], source: Source, notation: Notation) -> str:
    """Why a file may lack the column `name`, as a sentence to end an error with, or ''."""
    for skip, row in enumerate(source.top_rows[1:], start=notation.skip + 1):
        if folded(name) in map(folded, re.split(f"[{SEPARATORS}]", ",".join(row))):
            return f". Line {skip + 1} looks like the header; give {spelled('skip', skip)}"
    if notation.skip:
        return f". Check {spelled('skip', notation.skip)}"
    if len(names) == 1 and source.is_sheet:
        return ". Only a workbook's first sheet is read; move the table there"
    if len(names) == 1 and source.top_rows:
        return ". If the file has more columns than that, give its separator as sep (--sep)"
    if notation.header and any(re.fullmatch(r"[-+]?\d[\d.]*", found) for found in names):
        return ". If the first row is data, give header=False (--no-header)"
    return ""


def drop_totals_row(
    database: Database, positions: list[int], decimal: str | None, file: str
) -> None:
    """Leave out a last row that is labelled as a total, or whose numbers add up their columns."""
    last = database.row("SELECT *, rowid FROM cells ORDER BY rowid DESC LIMIT 1")
    if last is None:
        return
    filled = [at for at in positions if last[at]]
    words = [last[at] for at in filled if not re.match(r"[-+−]?[.,]?\d", last[at])]
    if len(words) > 1 or not filled:
        return
    numbers = [at for at in filled if last[at] not in words]
    sums = (_is_sum(database, at, last[-1], decimal) for at in numbers)
    if words and TOTAL_LABEL.fullmatch(folded(words[0])):
        is_total = len(filled) < len(positions) or any(sums)
    else:
        is_total = len(numbers) > 1 and all(sums)
    if is_total:
        database.run("DELETE FROM cells WHERE rowid = ?", last[-1])
        warn(f"{file}: the totals row {_shown(last[:-1])} is left out")


def _is_sum(database: Database, position: int, last_row: int, decimal: str | None) -> bool:
    last, above, terms = database.row(
        f"""SELECT max(number) FILTER (is_last), sum(number) FILTER (NOT is_last),
                   count() FILTER (NOT is_last AND number != 0)
            FROM (SELECT {number_sql(f"c{position}", decimal)} AS number, rowid = ? AS is_last
                  FROM cells)""",
        last_row,
    )
    return bool(last) and terms >= MIN_TERMS_IN_TOTAL and math.isclose(last, above, rel_tol=1e-4)
