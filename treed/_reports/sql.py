"""Columns, levels and numbers in SQL."""

from collections.abc import Callable, Iterable

from swar._common.database import sql_name, sql_text
from treed._data.columns import SECONDS_A_DAY
from treed._data.features import CategoricalFeature, NumericFeature
from treed._reports.text import number_text

INDENT = "  "
BREAK = "\0"  # a line break of the layout; one inside a name or a level must not be indented


def is_among(feature: CategoricalFeature, levels: Iterable[str], operator: str = "IN") -> str:
    literals = map(literal if feature.is_text else _number_level, levels)
    return f"{name(feature.name)} {operator} ({', '.join(literals)})"


def _number_level(level: str) -> str:
    if level in ("True", "False") or level.removeprefix("-").isdecimal():
        return level
    return double(float(level))


def name(column: str) -> str:
    return _quoted(sql_name, column)


def literal(label: object) -> str:
    return str(label) if isinstance(label, int | float) else _quoted(sql_text, label)


def _quoted(quote: Callable[[object], str], text: object) -> str:
    if BREAK in str(text):
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return quote(text)


def value(feature: NumericFeature) -> str:
    if not feature.is_time:
        return numeric(feature.name)
    seconds = f"CEIL(EXTRACT(EPOCH FROM {name(feature.name)}))"
    return f"{seconds} / {double(SECONDS_A_DAY)}"


def numeric(column: str) -> str:
    return f"CAST({name(column)} AS DOUBLE PRECISION)"


def double(number: float) -> str:
    """With an exponent, as SQL reads other literals as decimals."""
    text = number_text(number)
    return text if "e" in text else f"{text}e0"


def signed(number: float) -> str:
    return f"{'-' if number < 0 else '+'} {double(abs(number))}"


def block(text: str) -> str:
    return (BREAK + text).replace(BREAK, BREAK + INDENT) if BREAK in text else f" {text}"
