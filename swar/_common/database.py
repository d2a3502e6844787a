"""A private DuckDB database that stays in memory and off the network."""

import glob
from pathlib import Path
from typing import Any

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}


class DatabaseError(ValueError):
    """DuckDB refused its input."""


class Database:
    """Runs SQL, and turns DuckDB's failures into the usual Python ones."""

    def __init__(self) -> None:
        import duckdb

        self.connection = duckdb.connect(config=SETTINGS)
        self.run("SET enable_progress_bar = false; SET TimeZone = 'UTC'")

    def run(self, sql: str, *parameters: object) -> Any:
        """Execute `sql`; the result has DuckDB's fetch methods."""
        import duckdb

        try:
            return self.connection.execute(sql, parameters)
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(_cause(error)) from error
        except duckdb.IOException as error:
            raise OSError(_cause(error)) from error
        except duckdb.Error as error:
            raise DatabaseError(_cause(error)) from error
        except RuntimeError as error:
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            raise

    def row(self, sql: str, *parameters: object) -> Any:
        """The first row of the result, or None."""
        return self.run(sql, *parameters).fetchone()


def _cause(error: Exception) -> str:
    """DuckDB's message, without its advice on settings that our users cannot reach."""
    message = str(error).partition("Possible ")[0].partition("LINE ")[0].partition("The search")[0]
    return "; ".join(line[:200] for line in message.splitlines() if line.strip())


def sql_text(text: object) -> str:
    """`text` as an SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def exact_file(path: Path) -> str:
    """An SQL literal that DuckDB reads as this one local file, never as a pattern or a URL."""
    return sql_text(glob.escape(str(path.resolve())))


def sql_name(name: object) -> str:
    """`name` as a quoted SQL identifier."""
    return '"' + str(name).replace('"', '""') + '"'
