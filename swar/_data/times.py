"""Event times: datetime64[us] (in UTC where a zone was given), int64 or float64."""

from numbers import Real

import numpy as np
import pandas as pd

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def time_array(column: pd.Series, time_format: str | None = None) -> np.ndarray:
    """A column of dates, ISO 8601 text or numbers as a new array with no gaps."""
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
        column = column.map(lambda value: str(value) if isinstance(value, Real) else value)
    if kind.startswith("timedelta"):
        return _number_times(pd.to_timedelta(column).dt.total_seconds(), whole=False)
    dates = pd.to_datetime(column, format=time_format or "ISO8601", utc=True, errors="coerce")
    if dates.isna().any():
        value = column[dates.isna()].iloc[0]
        advice = "give time_format, such as '%d/%m/%Y %H:%M'"
        if time_format is None and str(value).replace(".", "", 1).isdigit():
            advice += ", or make the whole column numbers with pandas.to_numeric"
        raise ValueError(
            f"time column {column.name!r} holds {value!r}, which is not "
            f"{time_format or 'an ISO 8601 date'}; {advice}"
        )
    return dates.dt.tz_localize(None).to_numpy().astype("datetime64[us]")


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
