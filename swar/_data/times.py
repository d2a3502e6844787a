"""Event times: datetime64[us] (in UTC where a zone was given), int64 or float64."""

from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from swar._common.notation import read_dates
from swar._common.options import check_float

Moment = str | float | date | np.datetime64
Duration = str | float | timedelta | np.timedelta64

UNIX_SECONDS = (1e8, 1e10)  # the years 1973 to 2286
FEW_ROWS = 10  # or a hundredth of a large log
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def time_array(column: pd.Series, time_format: str | None = None) -> np.ndarray:
    """A column of dates, their text or numbers as a new array with no gaps."""
    if time_format is not None and not isinstance(time_format, str):
        raise TypeError(f"time_format must be text such as '%d/%m/%Y', not {time_format!r}")
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column), name=column.name)
    if column.isna().any():
        raise ValueError(
            f"time column {column.name!r} is missing in {column.isna().sum():,} of "
            f"{len(column):,} rows; fill or drop those rows, or leave the time column out"
        )
    kind = pd.api.types.infer_dtype(column)
    if kind in _NUMBER_KINDS:
        if time_format is None:
            return _number_times(column, whole=kind == "integer")
        column = column.astype(str).str.removesuffix(".0")  # such as 20240331
    elif kind in ("mixed", "mixed-integer", "boolean"):
        # pandas may take a stray number among dates for nanoseconds since 1970.
        column = column.map(lambda value: value if isinstance(value, date) else str(value))
    if kind.startswith("timedelta"):
        return _number_times(pd.to_timedelta(column).dt.total_seconds(), whole=False)
    if kind == "datetime64":
        dates = pd.DatetimeIndex(column)
        return np.array(dates if dates.tz is None else dates.tz_convert(None), "datetime64[us]")
    codes, distinct = pd.factorize(column)
    return read_dates(distinct, time_format, f"time column {column.name!r}")[codes]


def _number_times(column: pd.Series, *, whole: bool) -> np.ndarray:
    # Integers stay exact (nanosecond stamps pass 2**53) while their differences fit 64 bits.
    if whole and column.between(-(2**62), 2**62 - 1).all():
        return column.to_numpy(np.int64, copy=True)
    times = column.to_numpy(np.float64, copy=True)
    out_of_range = ~(np.abs(times) < 1e300)
    if out_of_range.any():
        raise ValueError(
            f"time column {column.name!r} holds {times[out_of_range][0]}; times must be finite"
        )
    return times


def is_dated(times: np.ndarray | np.generic) -> bool:
    return times.dtype.kind == "M"


def moment_like(times: Any, name: str, value: object) -> Any:
    """An option that is one time, of the same kind as a log's `times`."""
    try:
        [moment] = time_array(pd.Series([value]))
    except (ValueError, TypeError):
        raise ValueError(
            f"{name} must be a number, a date or ISO 8601 text such as '2024-03-31', not {value!r}"
        ) from None
    if is_dated(moment) != is_dated(times):
        kind = "dates" if is_dated(times) else "numbers"
        example = f", such as {times.flat[0]}" if times.size else ""
        raise TypeError(f"{name}={value!r} has the wrong type: the log's times are {kind}{example}")
    return moment


def duration_like(time: Any, name: str, value: object) -> float:
    """An option that is a duration, in the unit of a log's `time`: for dates, the microsecond."""
    dated = is_dated(time)
    if isinstance(value, str | timedelta | np.timedelta64):
        seconds = _seconds(value)
        if seconds > 0 and not dated and not UNIX_SECONDS[0] <= time <= UNIX_SECONDS[1]:
            raise ValueError(
                f"{name}={value!r} needs dates or Unix seconds, but the log's times are numbers "
                f"such as {time}; give {name} as a number in their unit"
            )
        if seconds > 0:
            return seconds * 1e6 if dated else seconds
    elif not dated:
        return check_float(name, value, above=0)
    raise ValueError(
        f"{name} must be a positive duration with its unit, such as '14 days', not {value!r}"
    )


def _seconds(duration: str | timedelta | np.timedelta64) -> float:
    """NaN for what is no duration."""
    if isinstance(duration, str) and not duration.strip("0123456789.+ "):
        return np.nan  # pandas would read a bare number as nanoseconds
    try:
        return float(pd.Timedelta(duration) / pd.Timedelta(seconds=1))
    except (ValueError, OverflowError):
        return np.nan


def far_future(times: np.ndarray) -> np.ndarray:
    """The last few rows, if the gap before them is longer than all the others span."""
    few = min(max(FEW_ROWS, len(times) // 100), (len(times) - 1) // 4)
    if few < 1:
        return np.empty(0, np.int64)
    latest = np.sort(np.partition(times, -few - 1)[-few - 1 :])
    spans = latest[:-1] - times.min()
    leaps = np.flatnonzero((np.diff(latest) > spans) & (latest[:-1] > times.min()))
    return np.flatnonzero(times > latest[leaps[0]]) if len(leaps) else leaps
