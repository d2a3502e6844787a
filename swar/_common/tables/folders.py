"""A table that lies in many files: a list of them, or a folder with Hive's `key=value` names."""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from swar import _core
from swar._common.database import Database, DatabaseError, exact_file
from swar._common.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES, format_suffix
from swar._common.frames import listed, matching_columns
from swar._common.packed import PackedTexts
from swar._common.paths import PathLike, names_in
from swar._common.tables.source import Cells
from swar._common.warning import warn

Paths = PathLike | Sequence[PathLike]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
TABLE_SUFFIXES = TEXT_SUFFIXES + PARQUET_SUFFIXES + JSON_SUFFIXES + EXCEL_SUFFIXES
HIDDEN = (".", "_", "~$")  # such as _SUCCESS, Spark's _temporary, and Excel's mark of an open file
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """One file, or Parquet files that are alike and can be read in one pass."""

    files: list[Path]
    keys: dict[str, str]  # further columns, with the one value that each has here


def parts_of(source: Paths, wanted: Sequence[str] | None = None) -> list[Part]:
    """In the order given, and in a folder by name. Only the keys that are `wanted` are kept."""
    if isinstance(source, bytes) or not isinstance(source, str | os.PathLike | Iterable):
        raise TypeError(f"expected a path or a list of paths, not {type(source).__name__}")
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    parts = [part for path in paths for part in _parts_at(Path(path).expanduser())]
    if not parts:
        raise ValueError("the list of files is empty")
    seen: set[Path] = set()
    for [file], keys in parts:
        if file.resolve() in seen:
            raise ValueError(f"{file} is among the files twice, so its rows would count twice")
        seen.add(file.resolve())
        used = [key for name in wanted or () for key in matching_columns(keys, name)]
        for key in [key for key in keys if wanted is not None and key not in used]:
            del keys[key]
    return parts


def _parts_at(path: Path) -> list[Part]:
    if not path.is_dir():
        return [Part([path], {})]
    files = list(_files_in(path, [path.resolve()]))
    # Spark leaves an empty file for a partition with no rows. No Parquet file is ever empty.
    kept = [
        file
        for file in files
        if (suffix := format_suffix(file)) in TABLE_SUFFIXES
        and (file.stat().st_size or suffix in PARQUET_SUFFIXES)
    ]
    if others := [str(file.relative_to(path)) for file in sorted({*files} - {*kept})]:
        warn(f"{path}: files that are empty or not named as tables are left out: {listed(others)}")
    if not kept:
        raise FileNotFoundError(errno.ENOENT, "holds no table files", os.fspath(path))
    return [Part([file], _keys(file.relative_to(path).parts[:-1])) for file in kept]


def _files_in(folder: Path, above: list[Path]) -> Iterator[Path]:
    for path in map(folder.joinpath, names_in(folder)):
        if path.name.startswith(HIDDEN) and not (path.is_dir() and "=" in path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _files_in(path, [*above, path.resolve()])


def _keys(names: Iterable[str]) -> dict[str, str]:
    pairs = (name.split("=", 1) for name in names if "=" in name[1:])
    return {unquote(key): "" if value == NO_VALUE else unquote(value) for key, value in pairs}


def merged(parts: list[Part]) -> list[Part]:
    """Neighbours that one pass can read, which spares listing each one's distinct texts."""
    if len(parts) == 1:
        return parts
    database = Database()

    def kind(part: Part) -> object:
        [file] = part.files
        if format_suffix(file) not in PARQUET_SUFFIXES:
            return file
        try:
            return part.keys, database.run(
                f"SELECT * EXCLUDE (file_name) FROM parquet_schema({exact_file(file)}) OFFSET 1"
            )
        except (DatabaseError, OSError):  # reading it will say why
            return file

    runs = (list(run) for _, run in groupby(parts, kind))
    return [Part([file for part in run for file in part.files], run[0].keys) for run in runs]


class JoinedColumn:
    """One column of many parts, which may each be dropped once it is added."""

    def __init__(self) -> None:
        self._texts, self._values = _core.TextColumn(), _core.GrowingBytes()
        self._runs: list[tuple[np.dtype, int]] = []

    def add(self, column: pd.Series, where: str) -> None:
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels, codes = column.cat.categories.tolist(), column.cat.codes.to_numpy(np.int32)
            if (codes < 0).any():
                levels, codes = ["", *levels], codes + 1
            packed = PackedTexts.of(levels)
            self._texts.extend_coded(packed.utf8.tobytes(), packed.offsets, codes)
            return
        values = np.ascontiguousarray(column.to_numpy())
        if self._runs and (values.dtype.kind == "M") != (self._runs[0][0].kind == "M"):
            raise ValueError(f"{where} holds dates in some files and numbers in others")
        self._runs.append((values.dtype, len(values)))
        self._values.extend(values.view(np.uint8))

    def finish(self) -> Any:
        if not self._runs:
            return Cells(*self._texts.finish())
        dtypes, sizes = zip(*self._runs, strict=True)
        values = self._values.view(np.result_type(*dtypes))
        for dtype, run in zip(dtypes, np.split(values, [*accumulate(sizes)]), strict=False):
            if dtype != values.dtype:  # whole numbers among fractions
                run[:] = run.view(dtype)
        return values
