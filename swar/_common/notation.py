"""Reading numbers and dates from the text of cells."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from swar._common.database import sql_text
from swar._common.options import spelled

if TYPE_CHECKING:
    import pandas as pd

# In a column of numbers or dates only. As ids and levels, these words are names.
MISSING_WORDS = "('', 'na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', 'none')"
GROUP_MARKS = " '’\u00a0\u202f"
# Digits with the marks that people put around a number: $1,200.50, (12), 7%.
NUMBER_LIKE = sql_text(
    rf"[-+−(]?\p{{Sc}}? ?[-+−]?[.,]?\d[\d.,{GROUP_MARKS}]*([eE][-+]?\d+)?[%\p{{Sc}}]?[-)]?"
)
DATES_SAMPLED = 50


def missing_sql(cell: str) -> str:
    """SQL for whether `cell` stands for a missing number or date."""
    return f"lower(coalesce({cell}, '')) IN {MISSING_WORDS}"


def number_sql(cell: str, decimal: str | None) -> str:
    """SQL for the number in `cell`, or NULL.

    With no `decimal`, 1,234 could be either of two numbers, so it is neither; 1,234.5 is clear.
    """
    mark = decimal or "."
    other = "," if mark == "." else "."
    marks = GROUP_MARKS + other
    grouped = rf"[-+−]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+(\{mark}\d*)?"
    is_grouped = f"regexp_full_match({cell}, {sql_text(grouped)})"
    if decimal is None:
        is_grouped += rf" AND NOT regexp_full_match({cell}, '[^,.]*,\d*')"
    # translate deletes the characters that have no counterpart.
    ungrouped = f"translate({cell}, {sql_text(mark + '−' + marks)}, '.-')"
    plain = f"try_cast(translate({cell}, {sql_text(mark + '−' + other + '_')}, '.-??') AS DOUBLE)"
    usual = f"CASE WHEN NOT contains({cell}, '_') THEN try_cast({cell} AS DOUBLE) END"
    return f"""coalesce({usual + "," if mark == "." else ""} {plain},
        CASE WHEN {is_grouped} THEN try_cast({ungrouped} AS DOUBLE) END)"""


def number_advice(value: str, decimal: str | None) -> str:
    """What mends a cell that `number_sql` refused."""
    if decimal is None and "," in value:
        return (
            f"give {spelled('decimal', ',')} if the comma marks decimals, "
            "or decimal='.' if it groups thousands"
        )
    if decimal and ("," if decimal == "." else ".") in value:
        return f"check {spelled('decimal', decimal)}"
    return "write it as a plain number, or leave the cell empty"


def parse_dates(texts: pd.Index, time_format: str | None, where: str) -> NDArray[np.datetime64]:
    """`texts` as times in UTC. `where` names their column in errors."""
    first = _parse(texts, time_format or "ISO8601")
    if not np.isnat(first).any():
        return first
    readings = {} if time_format else {form: _parse(texts, form) for form in _guesses(texts)}
    whole = {form: times for form, times in readings.items() if not np.isnat(times).any()}
    if not whole:
        nearest = min([first, *readings.values()], key=lambda times: np.isnat(times).sum())
        value = texts[np.isnat(nearest).argmax()]
        advice = (
            f"it does not fit {spelled('time_format', time_format)}"
            if time_format
            else f"give the column's format, such as {spelled('time_format', '%d/%m/%Y %H:%M')}"
        )
        raise ValueError(f"{where} holds {value!r}, which cannot be read as a time; {advice}")
    (form, times), *others = whole.items()
    for other_form, other_times in others:
        if (differs := times != other_times).any():
            raise ValueError(
                f"{where} holds {texts[differs.argmax()]!r}, which could be day-first or "
                f"month-first; give {spelled('time_format', form)} or {other_form!r}"
            )
    return times


def _parse(texts: pd.Index, time_format: str) -> NDArray[Any]:
    import pandas as pd

    times = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    return times.tz_localize(None).to_numpy()


def _guesses(texts: pd.Index) -> list[str]:
    """The formats that pandas sees in a sample, taken both day-first and month-first."""
    from pandas.tseries.api import guess_datetime_format

    sample = texts[:: max(1, len(texts) // DATES_SAMPLED)]
    with warnings.catch_warnings(action="ignore"):
        forms = {
            guess_datetime_format(text, dayfirst=dayfirst)
            for text in sample
            for dayfirst in (True, False)
        }
    return sorted(form for form in forms if form and "%Y" in form)
