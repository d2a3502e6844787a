"""The table files' formats, and the options that say how a file is written."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from swar._common.options import check_choice, check_flag, check_int, spelled
from swar._common.paths import PathLike

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t"}


@dataclass
class Notation:
    sep: str | None = None
    quote: str | None = None
    escape: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip: int = 0
    header: bool = True
    time_format: str | None = None

    def __post_init__(self) -> None:
        for name in ("sep", "quote", "escape", "encoding", "time_format"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be text, not {getattr(self, name)!r}")
        self.sep = self.sep and SEPARATOR_NAMES.get(self.sep, self.sep)
        self.quote = "" if self.quote == "none" else self.quote
        check_choice("quote", self.quote, (None, '"', "'", "", "none"))
        check_choice("escape", self.escape, (None, "\\") if self.quote != "" else (None,))
        check_choice("decimal", self.decimal, (None, ".", ","))
        self.skip = check_int("skip", self.skip, maximum=10**9)
        self.header = check_flag("header", self.header)
        if self.sep is not None and (
            not 1 <= len(self.sep.encode()) <= 4 or set(self.sep) & set(f"\r\n\0{self.quote_mark}")
        ):
            raise ValueError(f"sep must be 1 to 4 bytes, such as ';', or 'tab', not {self.sep!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(f"encoding={self.encoding!r} is not a known text encoding") from error

    @property
    def quote_mark(self) -> str:
        return '"' if self.quote is None else self.quote


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_text(path: PathLike, encoding: str | None = None) -> Iterator[IO[str]]:
    """A text file, plain or .gz, with any kind of line ending."""
    path = Path(path).expanduser()
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(
            path, "rt", encoding=Notation(encoding=encoding).encoding or "utf-8-sig"
        ) as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}); give its encoding, "
            f"such as {spelled('encoding', 'cp1252')} or 'utf-16'"
        ) from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error
