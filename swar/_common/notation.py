"""What a cell means as text, a number or a time. Cells that have a type keep their value."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.options import spelled

SPACES = " \t\r\n\0\u00a0\u202f\u3000\ufeff"
# In a column of numbers or dates only. As ids and levels, these words are names.
MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")
GROUP_MARKS = " '’\u00a0\u202f"
NUMBER = {
    mark: re.compile(
        rf"(?i)([-+(]?)((?:[1-9]\d{{0,2}}(?:[{GROUP_MARKS}{other}]\d{{3}})+|\d+|(?=.\d))"
        rf"(?:\{mark}\d*)?(?:e[-+]?\d+)?|inf|infinity)([-)]?)"
    )
    for mark, other in (".,", ",.")
}
SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
# Digits with the marks that people put around a number: $1,200.50, (12), 7%.
NUMBER_LIKE = re.compile(
    rf"[-+−(]?[$¢-¥₠-₿]? ?[-+−]?[.,]?\d[\d.,{GROUP_MARKS}]*(e[-+]?\d+)?[%$¢-¥₠-₿]?[-)]?|-?inf", re.I
)
PADDED_QUOTES = re.compile(r'\s+"([^"]*)"\s*')  # DuckDB takes them for text after two spaces
MOST_DATE_FORMATS = 12


def cell_text(cell: Any) -> str:
    """Without outer spaces. A whole number has no fraction, so the id 17850.0 is 17850."""
    if isinstance(cell, str):
        quoted = cell[:1] == " " and PADDED_QUOTES.fullmatch(cell)
        return (quoted[1] if quoted else cell).strip(SPACES)
    if isinstance(cell, Decimal):
        return re.sub(r"\.0+$", "", f"{cell:f}")
    return "" if cell is None or cell != cell else str(cell).removesuffix(".0")


def is_missing(cell: Any) -> bool:
    return cell_text(cell).lower() in MISSING_WORDS


def cell_number(cell: Any, decimal: str | None) -> float | None:
    """NaN if missing, and None if unreadable, as 1,234 is until the decimal mark is known."""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return float(cell)
    text = cell_text(cell).translate(PLAIN_DIGITS)
    parts = NUMBER[decimal or "."].fullmatch(text)
    if not parts or parts[1] + parts[3] not in SIGNS or (decimal is None and "," in text):
        return math.nan if text.lower() in MISSING_WORDS else None
    digits = re.sub(f"[{GROUP_MARKS}{'.' if decimal == ',' else ','}]", "", parts[2])
    return SIGNS[parts[1] + parts[3]] * float(digits.replace(",", "."))


def holds_numbers(cells: Sequence[Any], codes: NDArray[Any]) -> bool:
    """Whether most rows look like numbers. `codes` give each row's cell."""
    texts = (cell_text(cell).translate(PLAIN_DIGITS) for cell in cells)
    votes = [1 if NUMBER_LIKE.fullmatch(t) else -(t.lower() not in MISSING_WORDS) for t in texts]
    return bool(np.array(votes, np.int8)[codes].sum() >= 0)


def decimal_mark(columns: Sequence[tuple[Sequence[Any], NDArray[Any]]]) -> str | None:
    """The mark that some of these numbers need, as 1,5 needs the comma, and none rules out."""
    texts = (cell for cells, _ in columns for cell in cells if isinstance(cell, str))
    if not any("," in text or text.count(".") > 1 for text in texts):
        return None
    numbers = (cell for cells, codes in columns if holds_numbers(cells, codes) for cell in cells)
    fitting = {"".join(m for m in ".," if cell_number(cell, m) is not None) for cell in numbers}
    needed = fitting & {".", ","}
    return needed.pop() if len(needed) == 1 else None


def read_numbers(cells: Sequence[Any], decimal: str | None, where: str) -> NDArray[np.float64]:
    """`where` names the column in errors."""
    numbers = [cell_number(cell, decimal) for cell in cells]
    if None not in numbers:
        return np.array(numbers, np.float64)
    text = cell_text(cells[numbers.index(None)])
    advice = "write a plain number or leave the cell empty, or remove a row of units or notes"
    if cell_number(text, ".") or cell_number(text, ","):
        advice = (
            f"give {spelled('decimal', ',')} if the file's commas mark decimals, "
            "or decimal='.' if they group thousands, and write every number that way"
        )
    raise ValueError(f"{where} holds {text[:200]!r}, which cannot be read as a number; {advice}")


def read_dates(cells: Any, time_format: str | None, where: str) -> NDArray[np.datetime64]:
    """Dates and their text as times in UTC. Text must have one reading, if no format is given."""
    cells = np.asarray(cells, object)
    times = _parse(cells, time_format or "ISO8601")
    orders = (True, False) if time_format is None and np.isnat(times).any() else ()
    readings = [_read_in_order(cells, times.copy(), dayfirst) for dayfirst in orders]
    whole = [reading for reading in readings if not np.isnat(reading[0]).any()]
    if len(whole) == 2 and (differs := whole[0][0] != whole[1][0]).any():
        raise ValueError(
            f"{where} holds {cells[differs][0]!r}, which could be day-first or month-first; give "
            f"{spelled('time_format', whole[0][1])} or {whole[1][1]!r}"
        )
    times = min([times, *(reading[0] for reading in readings)], key=lambda t: np.isnat(t).sum())
    if np.isnat(times).any():
        advice = f"give its format, such as {spelled('time_format', '%d/%m/%Y %H:%M')}"
        advice += ", or make the whole column numbers"
        raise ValueError(
            f"{where} holds {cells[np.isnat(times)][0]!r}, which cannot be read as a time; "
            + (f"it does not fit {spelled('time_format', time_format)}" if time_format else advice)
        )
    return times


def _parse(cells: NDArray[Any], time_format: str) -> NDArray[np.datetime64]:
    import pandas as pd

    times = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)
    is_clock = (cells == "now") | (cells == "today")  # pandas would ask the clock
    return times.tz_localize(None).where(~is_clock).to_numpy().astype("datetime64[us]")


def _read_in_order(cells: NDArray[Any], times: NDArray[Any], dayfirst: bool) -> tuple[Any, str]:
    """Fills in `times` by the format of each first unread cell. Also gives the last format."""
    from pandas.tseries.api import guess_datetime_format

    form = ""
    for _ in range(MOST_DATE_FORMATS):
        unread = np.isnat(times)
        if not unread.any():
            break
        # pandas makes out a 12-hour clock only in the morning.
        example = re.sub(r"(?i)\d\d?((:\d\d)*(\.\d+)? ?)[ap]m\b", r"11\1AM", str(cells[unread][0]))
        with warnings.catch_warnings(action="ignore"):
            form = guess_datetime_format(example.replace("GMT", "UTC"), dayfirst=dayfirst) or ""
        day_and_month = r"%d\1%m" if dayfirst and not form.startswith("%Y") else r"%m\1%d"
        form = re.sub(r"%[dm](\W*)%[dm]", day_and_month, form)
        form = form.replace("%H", "%I") if "%p" in form else form
        if "%Y" not in form or re.search(r"(?<!%)[A-Z]{2}", form):  # a zone such as CST is unclear
            break
        times[unread] = _parse(cells[unread], form)
    return times, form
