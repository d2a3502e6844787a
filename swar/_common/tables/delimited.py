"""Text with a separator between its cells, such as CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from swar._common.database import DatabaseError, exact_file, sql_text
from swar._common.formats import SEPARATORS, open_text
from swar._common.notation import SPACES, cell_text
from swar._common.options import spelled
from swar._common.tables import layout
from swar._common.tables.layout import Row, shown
from swar._common.tables.source import Cells, Plan, Source, selected
from swar._common.warning import warn

NO_TEXT = "\uffff"  # not a character
END_MARK = "\x04end of file\x04"
SPARE_CELLS = 16  # for separators at the end of a row
FIRST_CELLS = 16  # which tell most rows of data from empty rows, headers and totals
# The positions of two more columns: a row that may not be plain data, and a flag that costs less.
ODD_ROW, IS_ODD = -1, -2
QUOTE_ADVICE = f"If quotes are ordinary text in this file, give {spelled('quote', 'none')}"


class Delimited(Source):
    options = ("sep", "quote", "escape", "encoding", "skip", "header")
    kept: Any = None  # which rows are data

    def open(self, wanted: list[str]) -> None:
        notation, file = self.notation, self.path
        if notation.encoding or file.suffix.lower() == ".gz" or not file.is_file():
            file = self.copied(file)
        with open_text(file) as text:
            lines = list(islice(text, notation.skip, notation.skip + layout.TOP_ROWS))
            if "\0" in "".join(lines[:1]):
                raise UnicodeError("it holds NUL characters")
        self.file, self.ends, self.quote = file, [0], notation.quote_mark
        found = [sep for sep in SEPARATORS if sep == "," or any(sep in line for line in lines)]
        separators = [notation.sep] if notation.sep else found
        fits = {sep: layout.find_header(self._split(lines, sep), wanted) for sep in separators}
        self.sep = max(fits, key=lambda sep: fits[sep].fit)
        if not (fits[self.sep].fit[1] or notation.sep):
            self.sep = self._sniffed(lines)
        rows, at = self._split(lines, self.sep), fits[self.sep].at
        self.names, self.sample = layout.header_and_sample(rows, at, notation, self.path)
        self.width = max(map(len, [self.names, *self.sample]))
        self.above = notation.skip + self.ends[at + notation.header]
        with file.open("rb") as binary:
            # DuckDB's threads miss a line break in the quotes of a last line that has no end.
            binary.seek(-1, 2)
            self._choose_rows(binary.read() == b"\n" and self.above == notation.header)

    def _split(self, lines: list[str], sep: str) -> Iterator[Row]:
        """The first rows, as far as they can be made out. `ends` gets each one's last line."""
        del self.ends[1:]
        rows = csv.reader(
            (line.replace(sep, NO_TEXT) for line in lines),
            delimiter=NO_TEXT,
            quotechar=self.quote or None,
            escapechar=self.notation.escape,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        with suppress(csv.Error):
            for row in rows:
                self.ends.append(rows.line_num)
                yield [cell.replace(NO_TEXT, sep).strip(SPACES) for cell in row]

    def _sniffed(self, lines: list[str]) -> str:
        top = self.folder / "top"
        top.write_text("".join(lines), encoding="utf-8")
        first_line = next((line for line in lines if line.strip()), "")
        sniffed = f"sniff_csv({exact_file(top)}, {self._dialect()}, header=false)"
        with suppress(DatabaseError):
            [(sep,)] = self.database.run(f"SELECT Delimiter FROM {sniffed}")
            if sep in first_line and sep in SEPARATORS:
                return str(sep)
        # One faulty row makes DuckDB settle for a single column. Parsed as its first line asks, the
        # file gives an error that names that row.
        return max(SEPARATORS, key=first_line.count)

    def _dialect(self) -> str:
        """Left to guess these, DuckDB drops rows, merges rows and rounds numbers."""
        return f"""all_varchar=true, skip=0, comment='', null_padding=true,
            quote={sql_text(self.quote)}, escape={sql_text(self.notation.escape or self.quote)}"""

    def _choose_rows(self, is_tidy: bool) -> None:
        """DuckDB's threads read a tidy file where it lies; one thread reads a copy of any other."""
        self.is_tidy, file, is_wide = is_tidy, self.file, len(self.names) > 1
        if not is_tidy:
            file = self.copied(file, self.above, "\n" * is_wide)
            self.width += SPARE_CELLS * is_wide
            with file.open("a", encoding="utf-8", newline="") as text:
                text.write(f"\n{END_MARK}\n")  # an unclosed quote swallows this without a word
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(self.width))
        self.rows = f"""read_csv({exact_file(file)}, {self._dialect()}, sep={sql_text(self.sep)},
            header={is_tidy and self.notation.header}, auto_detect=false, nullstr='{NO_TEXT}',
            columns={{{columns}}}, parallel={is_tidy}, hive_partitioning=false)"""

    def cells(self, positions: Iterable[int]) -> str:
        return ", ".join(f"c{at}" for at in positions)

    def text(self, at: int) -> str:
        if at >= 0:
            return f"c{at}"
        width, whole = len(self.names), self.cells(range(self.width))
        first_name = re.escape(self.names[0] or "".join(self.names[:FIRST_CELLS]))
        first_cells = self.cells(range(width)[:FIRST_CELLS])
        start = f"CASE WHEN c0 != '' THEN c0 ELSE concat({first_cells}) END"
        odd_start = rf"(?i)^[\s\pZ\x{{feff}}]*({first_name}|{END_MARK}|{layout.TOTAL}\PL*)?\s*$"
        signs = [f"regexp_matches({start}, {sql_text(odd_start)})", f"c{width - 1} IS NULL"]
        signs += [f"concat({self.cells(range(width, self.width))}) != ''"] * (self.width > width)
        signs += [f"contains(concat({whole}), chr(10))"] * (not self.is_tidy)
        row = f"concat_ws('{NO_TEXT}', '', {whole})" if at == ODD_ROW else "'odd'"
        return f"CASE WHEN {' OR '.join(signs)} THEN {row} END"

    def fetch(self, plan: Plan, decimal: str | None) -> dict[int, Any]:
        try:
            columns = super().fetch(plan | {IS_ODD if self.is_tidy else ODD_ROW: None}, decimal)
        except DatabaseError as error:
            if self.is_tidy:
                self._choose_rows(False)
                return self.fetch(plan, decimal)
            raise DatabaseError(
                f"{error}. Quote a cell that holds {self.sep!r}, or give the separator as sep "
                f"(--sep). {QUOTE_ADVICE}; if it writes them as \\\", give escape (--escape '\\')"
            ) from error
        odd = columns.pop(IS_ODD if self.is_tidy else ODD_ROW)
        if self.kept is None:
            if self.is_tidy and any(odd.values):
                odd = super().fetch({ODD_ROW: None}, decimal)[ODD_ROW]
            self.kept = self._data_rows(odd)
        if self.kept.all():
            return columns
        return {at: selected(column, self.kept) for at, column in columns.items()}

    def _data_rows(self, odd: Cells) -> Any:
        rows = [[*map(cell_text, text.split(NO_TEXT)[1:])] if text else None for text in odd.values]
        if not self.is_tidy:
            if [END_MARK] not in rows:
                near = f"near row {len(odd.codes):,}"
                raise DatabaseError(f"a quote that opens {near} is never closed. {QUOTE_ADVICE}")
            rows[rows.index([END_MARK])] = []
        width, short = len(self.names), None
        kept = layout.data_rows(rows, odd.codes, self.names, self.keep_empty, self.path)
        for row in filter(None, selected(Cells(rows, odd.codes), kept).values):
            if any(row[width:]):
                raise DatabaseError(
                    f"the row {shown(row)} has more cells than the {width} of the first row. Quote "
                    "any cell that holds the separator, or give the separator as sep (--sep) and "
                    "the lines above the header as skip (--skip)"
                )
            if self.notation.quote is None and width > 1 and self._hides_rows(row):
                raise DatabaseError(
                    f"the quotes in the row {shown(row)} span lines that each look like a row. "
                    f"""{QUOTE_ADVICE}; if that is one cell, give {spelled("quote", '"')}"""
                )
            short = short or (len(row) < width and row)
        if short:
            warn(
                f"{self.path}: a row with fewer than {width} cells, such as {shown(short)}, "
                "is read with its last cells empty"
            )
        return kept

    def _hides_rows(self, row: Row) -> bool:
        """Whether each line of a row is as wide as a row. In prose a space follows a comma."""
        lines = re.split(r"\n+", self.sep.join(cell.replace(", ", "") for cell in row))
        return len(lines) > 1 and {line.count(self.sep) for line in lines} == {len(self.names) - 1}
