"""A private DuckDB database that stays in memory and off the network."""

import glob
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any

from swar import _core
from swar._common.interrupts import awaited, interruptibly
from swar._common.parallel import thread_count

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "arrow_large_buffer_size": True,  # these two give the layout that _core reads
    "produce_arrow_string_view": False,
}


class DatabaseError(ValueError):
    """DuckDB refused its input."""


class Database:
    """Runs SQL, and turns DuckDB's failures into the usual Python ones."""

    def __init__(self) -> None:
        import duckdb

        self.connection = duckdb.connect(config=SETTINGS | {"threads": thread_count(None)})
        self.run("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        self.run("SET streaming_buffer_size = '8MB'")

    def run(self, sql: str) -> list[Any]:
        with _usual_errors():
            return self.connection.execute(sql).fetchall()

    def columns(self, texts: list[str], lists: list[str], source: str) -> Any:
        """`_core.drain_columns` of these expressions, on a thread that Ctrl-C can interrupt."""
        selected = ", ".join([*(f"({text})::VARCHAR" for text in texts), *lists])

        stop = threading.Event()

        def check() -> None:
            if stop.is_set():
                raise KeyboardInterrupt

        def drain() -> Any:
            stream = self.connection.sql(f"SELECT {selected} FROM {source}").__arrow_c_stream__()
            try:
                return _core.drain_columns(stream, len(texts), len(lists), check)
            finally:
                del stream  # a traceback would keep its file open, which Windows cannot remove

        with ThreadPoolExecutor(1) as pool, _usual_errors():
            drained = pool.submit(copy_context().run, drain)
            try:
                numbered, packed = awaited(drained)
            finally:
                stop.set()
                while not drained.done():
                    self.connection.interrupt()
                    wait([drained], timeout=0.01)
        return [interruptibly(column.count, column.finish) for column in numbered], packed


@contextmanager
def _usual_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(_cause(error)) from error
    except duckdb.IOException as error:
        raise OSError(_cause(error, 2000)) from error  # the system's reason comes last
    except (duckdb.Error, ValueError) as error:
        raise DatabaseError(_cause(error)) from error
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise


def _cause(error: Exception, longest: int = 200) -> str:
    """DuckDB's message, without its advice on settings that our users cannot reach."""
    message = str(error).partition("Possible ")[0].partition("LINE ")[0].partition("The search")[0]
    return "; ".join(line[:longest] for line in message.splitlines() if line.strip())


def sql_text(text: object) -> str:
    """`text` as an SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def exact_file(path: Path) -> str:
    """An SQL literal that DuckDB reads as this one local file, never as a pattern or a URL."""
    return sql_text(glob.escape(str(path.resolve())))


def sql_name(name: object) -> str:
    """`name` as a quoted SQL identifier."""
    return '"' + str(name).replace('"', '""') + '"'
