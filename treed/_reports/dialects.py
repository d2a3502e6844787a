"""Where the databases differ.

SQLGlot quotes names and text. The templates hold what a translation would get wrong, since there
the engines differ in meaning: NaN, truth values, collations, times and the range of a float.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from swar._common.database import sql_name, sql_text
from swar._common.extras import require
from swar._common.options import check_choice
from swar._common.printable import printable

OLDEST_SQLGLOT = 26  # version 25.0 does not escape a backtick in a name


@dataclass(frozen=True)
class Dialect:
    """A template takes a quoted column, unless its comment says otherwise."""

    name: str | None  # as SQLGlot knows it
    number: str  # as a double. Where there is NaN, it is above every number
    present: str  # takes that double, and makes NaN NULL
    text: str  # compared byte for byte, whatever the column's collation
    seconds: str  # since 1970, with their fraction
    truth: str | None = None  # a number that may be stored as a truth value
    padded: str | None = None  # text that keeps the spaces which fill a CHAR(n)
    constant: str = "{}"  # takes a literal with an exponent, and makes it a double
    level: str = "{}"  # takes a literal that is not ASCII, and makes it comparable with `text`
    from_hex: str | None = None  # takes the digits of UTF-8, and gives their text
    least: str = "LEAST"
    greatest: str = "GREATEST"
    has_strict_floats: bool = False  # overflow, and perhaps underflow, is an error
    names_like: str | None = None  # the dialect whose quoted names it takes
    variable: str | None = None  # the start of what the engine replaces, even inside quotes
    takes_standard_quotes: bool = True
    glot: Any = None  # sqlglot.exp, or None for the standard's quotes

    def quoted_name(self, column: str) -> str:
        if self.variable and self.variable in column:
            raise ValueError(
                f"{self.name} reads {self.variable} in the name {column!r} as a variable; "
                "rename the column"
            )
        if self.glot is None:
            return sql_name(column)
        return self.glot.to_identifier(column, quoted=True).sql(self.names_like or self.name)

    def quoted_text(self, text: str) -> str:
        """What a backslash means depends on a server's settings, so such text goes as digits."""
        is_risky = re.search(r"[\\\n]|\$\{", text) or printable(text) != text
        if self.from_hex and is_risky:
            return self.from_hex.format(text.encode().hex())
        return self.glot.Literal.string(text).sql(self.name) if self.glot else sql_text(text)


def _truth(text: str, double: str) -> str:
    """By way of text, the only type that both a truth value and a number can be cast to."""
    words = "WHEN 'true' THEN 1 WHEN 'false' THEN 0"
    return f"CASE LOWER({text}) {words} ELSE CAST({text} AS {double}) END"


STANDARD = Dialect(
    None,
    number="CAST({0} AS DOUBLE PRECISION)",
    # An engine without NaN casts that word to 0.
    present="NULLIF({0}, NULLIF(CAST('NaN' AS DOUBLE PRECISION), 0))",
    text="{0}",
    seconds="EXTRACT(EPOCH FROM {0})",
    truth=_truth("CAST({0} AS VARCHAR)", "DOUBLE PRECISION"),
    constant="CAST({} AS DOUBLE PRECISION)",
    has_strict_floats=True,
)
DUCKDB = Dialect(
    "duckdb",
    number="CAST({0} AS DOUBLE)",
    present="NULLIF({0}, CAST('NaN' AS DOUBLE))",
    text="CAST({0} AS VARCHAR) COLLATE C",
    seconds="EXTRACT(EPOCH FROM {0})",
)
POSTGRES = replace(
    STANDARD,
    name="postgres",
    present="NULLIF({0}, 'NaN')",
    text='CAST({0} AS TEXT) COLLATE "C"',
    padded='CASE WHEN {0} IS NOT NULL THEN CONCAT({0}) END COLLATE "C"',
    from_hex="CONVERT_FROM(DECODE('{}', 'hex'), 'UTF8')",
)
SQLITE = Dialect(
    "sqlite",
    number="CAST(NULLIF({0}, '') AS REAL)",  # its shell imports an empty cell as ''
    present="{0}",
    text="CAST({0} AS TEXT) COLLATE BINARY",
    seconds="ROUND((JULIANDAY({0}) - 2440587.5) * 86400, 3)",
    truth=_truth("NULLIF({0}, '')", "REAL"),
    least="MIN",
    greatest="MAX",
    names_like="mysql",  # it takes a name in double quotes for text if no column has that name
)
MYSQL = Dialect(
    "mysql",
    number="CAST({0} AS DOUBLE)",
    present="{0}",
    text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {0}) / 1e6",
    level="CONVERT({} USING utf8mb4)",
    from_hex="CONVERT(X'{}' USING utf8mb4)",
    has_strict_floats=True,
    takes_standard_quotes=False,
)
SPARK = replace(
    DUCKDB,
    name="spark",
    text="CAST(CAST(CAST({0} AS STRING) AS BINARY) AS STRING)",
    # With the Z, the session's time zone does not shift a date.
    seconds="UNIX_MICROS(CAST(CONCAT(CAST({0} AS TIMESTAMP_NTZ), 'Z') AS TIMESTAMP)) / 1e6",
    from_hex="CAST(X'{}' AS STRING)",
    variable="${",
    takes_standard_quotes=False,
)
DIALECTS = {each.name: each for each in (STANDARD, DUCKDB, POSTGRES, SQLITE, MYSQL, SPARK)}


def find_dialect(name: object) -> Dialect:
    """Without SQLGlot, the dialects that take the standard's quotes still work."""
    dialect = DIALECTS[check_choice("dialect", name, DIALECTS)]
    try:
        return dialect if name is None else replace(dialect, glot=_sqlglot().exp)
    except ImportError:
        if dialect.takes_standard_quotes:
            return dialect
        raise


def _sqlglot() -> Any:
    """Another package may have brought an older one than the extra allows."""
    glot = require("sqlglot")
    if int(glot.__version__.partition(".")[0]) < OLDEST_SQLGLOT:
        raise ImportError(f"this needs sqlglot {OLDEST_SQLGLOT} or later, not {glot.__version__}")
    return glot
