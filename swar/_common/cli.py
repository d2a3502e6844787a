"""What the two commands share: common flags, and one line for a user's mistake."""

import errno
import io
import logging
import os
import sys
import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, NoReturn

from swar._common.extras import require
from swar._common.formats import Notation
from swar._common.printable import printable
from swar._common.signals import cleanup_before_exit
from swar._common.stdout import guarded_stdout

EXIT_MISTAKE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
CONNECT_SECONDS = 10


class Parser(ArgumentParser):
    """Reports a wrong flag in one line, and takes no abbreviations, which new flags would break."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["allow_abbrev"] = False
        super().__init__(*args, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE, _line(self, "error", f"{message} (see {self.prog} --help)") + "\n")


def run(parser: ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Parse `argv`, call its `handler`, and return the exit status."""

    def report(kind: str, message: object) -> None:
        print(_line(parser, kind, message), file=sys.stderr)

    for stream in (sys.stdout, sys.stderr):  # Windows would redirect them in its own code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        args = parser.parse_args(argv)
        with cleanup_before_exit(), guarded_stdout(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            args.handler(args)
    except BrokenPipeError:
        _discard_stdout()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except (OSError, MemoryError, ValueError, TypeError, ImportError) as error:
        report("error", _described(error))
        return EXIT_MISTAKE
    return 0


def _line(parser: ArgumentParser, kind: str, message: object) -> str:
    return printable(f"{parser.prog}: {kind}: {message}".rstrip("\n").replace("\n", " "))


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        # Windows' shells leave a pattern to the command.
        is_pattern = "*" in str(error.filename) and error.errno in (errno.ENOENT, errno.EINVAL)
        advice = "; a * is not expanded, so give a file or a folder" if is_pattern else ""
        return f"{error.filename}: {error.strerror}{advice}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return str(error)


def _discard_stdout() -> None:
    """Python flushes stdout at exit, and would report the closed pipe again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("how the file is written")
    group.add_argument("--sep", metavar="CHAR", help="the separator, or 'tab' (default: found)")
    group.add_argument("--quote", metavar="CHAR", help="\" or ', or 'none' if quotes are text")
    group.add_argument("--escape", metavar="CHAR", help='\\ if a quote in a cell is written \\"')
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: utf-8)")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, '.' or ','")
    group.add_argument("--skip", type=int, default=0, metavar="N", help="lines above the header")
    group.add_argument(
        "--header",
        action=BooleanOptionalAction,
        default=True,
        help="whether the first row names the columns; otherwise they are 0, 1, ...",
    )
    group.add_argument("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'")


def table_options(args: Namespace) -> dict[str, Any]:
    """The flags of `add_table_options`, as arguments for `read_table`."""
    return {option.name: getattr(args, option.name) for option in fields(Notation)}


def add_output_options(parser: ArgumentParser, otherwise: str = "") -> None:
    kinds = f"a .csv, .tsv or .parquet file{otherwise}"
    parser.add_argument("-o", "--output", metavar="OUT", help=f"{kinds} (default: stdout)")
    parser.add_argument(
        "--raw", action="store_true", help="put no apostrophe before text that looks like a formula"
    )


def add_parallel_options(parser: ArgumentParser, *, scheduler: bool = True) -> None:
    parser.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: every core)")
    if scheduler:
        parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


@contextmanager
def cluster_client(args: Namespace) -> Iterator[Any]:
    """A client of the cluster that --scheduler names, or None."""
    if not args.scheduler:
        yield None
        return
    connect = require("distributed").Client
    logging.disable(logging.ERROR)  # Dask logs tracebacks of what the command says in one line
    try:
        with connect(args.scheduler, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            yield client
    finally:
        logging.disable(logging.NOTSET)
