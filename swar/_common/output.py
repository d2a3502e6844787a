"""Writing result tables block by block, as CSV or Parquet."""

from __future__ import annotations

import gzip
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from swar._common.database import Database, exact_file, sql_name, sql_text
from swar._common.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES
from swar._common.paths import PathLike, atomic_path
from swar._common.warning import warn

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["atomic_path", "check_table_format", "write_table"]

# What a spreadsheet would run: text that starts as a formula does and is not a plain number.
FORMULA = re.compile(r"[\t\r]|(?![-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)\s*[-+=@]", re.ASCII)


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    path: PathLike | None = None,
    *,
    raw: bool = False,
) -> None:
    """Write frames with the same columns as one table: to stdout, or atomically to `path`.

    In CSV, text that a spreadsheet would run gets a leading apostrophe, unless `raw`.
    """
    import pandas as pd

    blocks = [frames] if isinstance(frames, pd.DataFrame) else frames
    if path is None or path == "-":
        _write_csv(blocks, sys.stdout, ",", raw)
        return
    check_table_format(path)
    name = Path(path).name.lower()
    with atomic_path(path) as temporary:
        if name.endswith(PARQUET_SUFFIXES):
            if isinstance(frames, pd.DataFrame):
                _copy_block(Database(), frames, temporary, "FORMAT parquet, USE_TMP_FILE false")
            else:
                _write_parquet(blocks, temporary)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(temporary, "wt", encoding="utf-8", newline="") as file:
            _write_csv(blocks, file, "\t" if name.endswith((".tsv", ".tsv.gz")) else ",", raw)


def check_table_format(path: PathLike) -> None:
    if Path(path).name.lower().endswith(EXCEL_SUFFIXES + JSON_SUFFIXES):
        raise ValueError(f"cannot write {path}: the output formats are .csv, .tsv and .parquet")


def _write_csv(blocks: Iterable[pd.DataFrame], file: IO[str], sep: str, raw: bool) -> None:
    database, guard = Database(), _FormulaGuard()
    with TemporaryDirectory(prefix="swar-") as folder:
        part = Path(folder, "block")
        for number, block in enumerate(blocks):
            options = f"FORMAT csv, DELIMITER {sql_text(sep)}, HEADER {number == 0}"
            _copy_block(database, block if raw else guard.protect(block), part, options)
            file.write(part.read_bytes().decode())
    file.flush()
    if guard.example is not None:
        warn(
            f"text that a spreadsheet would run as a formula, such as {guard.example!r}, was "
            "given a leading apostrophe; --raw or Parquet output keeps it exact"
        )


class _FormulaGuard:
    """Puts an apostrophe before formulas, and remembers one that it met."""

    def __init__(self) -> None:
        self.example: str | None = None

    def protect(self, block: pd.DataFrame) -> pd.DataFrame:
        block = block.copy(deep=False)
        for position, dtype in enumerate(block.dtypes):
            if _is_text(dtype):
                codes, values = block.iloc[:, position].factorize()
                guarded = np.array([*map(self._as_text, values.tolist()), None], dtype=object)
                block.isetitem(position, guarded[codes])
        return block.rename(columns=self._as_text)

    def _as_text(self, value: object) -> object:
        if isinstance(value, str) and FORMULA.match(value):
            self.example = value
            return "'" + value
        return value


def _write_parquet(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    """Blocks wait on disk beside the result, so memory does not grow with the table."""
    database = Database()
    with TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as folder:
        parts = []
        for number, block in enumerate(blocks):
            part = Path(folder, f"{number}.parquet")
            _copy_block(database, block, part, "FORMAT parquet")
            parts.append(exact_file(part))
        database.run(
            f"COPY (FROM read_parquet([{', '.join(parts)}], hive_partitioning=false)) "
            f"TO {sql_text(path)} (FORMAT parquet, USE_TMP_FILE false)"
        )


def _copy_block(database: Database, block: pd.DataFrame, path: Path, options: str) -> None:
    database.connection.register("block", block.set_axis(range(block.shape[1]), axis="columns"))
    # A text column that is empty in one block must still be text.
    columns = ", ".join(
        f"#{at + 1}{'::VARCHAR' if _is_text(dtype) else ''} AS {sql_name(name)}"
        for at, (name, dtype) in enumerate(block.dtypes.items())
    )
    database.run(f"COPY (SELECT {columns} FROM block) TO {sql_text(path)} ({options})")


def _is_text(dtype: Any) -> bool:
    return dtype.kind not in "biufmM"
