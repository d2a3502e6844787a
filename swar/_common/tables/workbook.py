"""Spreadsheets."""

import io
import re
import zipfile
import zlib
from typing import Any

import numpy as np

from swar._common.extras import require
from swar._common.interrupts import interruptibly
from swar._common.notation import cell_text
from swar._common.tables.layout import TOP_ROWS, data_rows, find_header, header_and_sample
from swar._common.tables.source import Cells, Plan, Source
from swar._common.warning import warn

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
MAX_CELLS = 10**8
# calamine reads an error, such as #DIV/0!, and a formula with no saved value as an empty cell.
AS_TEXT = {
    rb'(<(?:\w+:)?c [^>]*\bt=)"e"': rb'\1"str"',
    rb"(<c [^>t]*)><f>([^<]*)</f>(<v ?/>|<v></v>)?</c>": rb'\1 t="str"><v>=\2</v></c>',
    rb'office:string-value="" calcext:value-type="error"': b"",
}


class Workbook(Source):
    options = ("skip", "header")

    def open(self, wanted: list[str]) -> None:
        calamine = require("python_calamine")
        # From 0.12 calamine warns unless this is stated, and before that it has no such argument.
        options = {"load_merged_cells": False} if hasattr(calamine, "MergedCellsNotLoaded") else {}
        try:
            book = calamine.CalamineWorkbook.from_filelike(self._with_errors_as_text())
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            size = self.path.stat().st_size
            sheets = [
                interruptibly(size, book.get_sheet_by_name, name, **options) for name in names
            ]
        except (calamine.CalamineError, *ZIP_ERRORS) as error:
            raise ValueError(f"cannot read {self.path} as a spreadsheet: {error}") from error
        skip, sheets = self.notation.skip, [sheet for sheet in sheets if sheet.height]
        if not sheets:
            raise ValueError(f"{self.path} is empty, but for any hidden sheets")
        tops = [sheet.to_python(False, skip + TOP_ROWS)[skip:] for sheet in sheets]
        tops = [[list(map(cell_text, row)) for row in top] for top in tops]
        headers = [find_header(top, wanted) for top in tops]
        fits = [header.fit for header in headers]
        at = fits.index(max(fits))
        if fits.count(fits[at]) > 1:
            warn(f"{self.path}: of several sheets like it only {sheets[at].name!r} is read")
        self.names, _ = header_and_sample(iter(tops[at]), headers[at].at, self.notation, self.path)
        rows = sheets[at].to_python(False)[skip + headers[at].at + self.notation.header :]
        texts = [list(map(cell_text, row)) for row in rows]
        kept = data_rows(texts, np.arange(len(rows)), self.names, self.keep_empty, self.path)
        self.sample = [rows[row] for row in np.flatnonzero(kept)]
        self.types = [None] * len(self.names)

    def _with_errors_as_text(self) -> io.BytesIO:
        original, copy = io.BytesIO(self.path.read_bytes()), io.BytesIO()
        if not zipfile.is_zipfile(original):
            return io.BytesIO(original.getvalue())
        with zipfile.ZipFile(original) as source, zipfile.ZipFile(copy, "w") as target:
            for name in source.namelist():
                content = source.read(name)
                _check_extent(content)
                for pattern, replacement in AS_TEXT.items():
                    content = re.sub(pattern, replacement, content)
                target.writestr(name, content)
        return io.BytesIO(copy.getvalue())

    def fetch(self, plan: Plan, decimal: str | None) -> dict[int, Any]:
        codes = np.arange(len(self.sample))
        return {at: Cells([row[at] for row in self.sample], codes) for at in plan}


def _check_extent(sheet: bytes) -> None:
    """calamine makes room for every cell up to the farthest, and aborts if it cannot."""
    if columns := set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', sheet)):
        width = max(sum((c - 64) * 26**at for at, c in enumerate(name[::-1])) for name in columns)
        height = max(map(int, re.findall(rb'<c r="[A-Z]+(\d+)"[^>/]*>', sheet)))
        if width * height > MAX_CELLS:
            raise ValueError(f"a sheet spans {width * height:,} cells; the limit is {MAX_CELLS:,}")
