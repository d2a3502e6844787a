"""The user's X, array or frame, read a column at a time as numbers, times or levels."""

import reprlib
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from narwhals.typing import IntoFrame
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from swar._common.frames import find_column, is_frame, to_pandas
from swar._common.notation import read_dates
from treed._arrays import LARGEST_NUMBER

NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
TIME_TYPES = ("date", "datetime", "datetime64")
SECONDS_A_DAY = 86_400
TRUTH_VALUES = {"True": 1.0, "False": 0.0}

TableLike: TypeAlias = "ArrayLike | IntoFrame"


@dataclass(frozen=True)
class Levels:
    """A column as categories. A level is known by its text, so 3 and 3.0 are one level."""

    codes: NDArray[np.intp]  # -1 where the value is missing
    names: list[str]
    is_text: bool


class Columns:
    """A table's columns. Those of an array are named x0, x1, and so on."""

    def __init__(self, X: Any) -> None:
        self.is_frame = is_frame(X)
        table: Any
        if self.is_frame:
            table = to_pandas(X)
            self.labels = list(table.columns)
        else:
            table = _as_array(X)
            self.labels = list(range(table.shape[1]))
        self._table, self.n_rows = table, len(table)
        self.names = [str(label) if self.is_frame else f"x{label}" for label in self.labels]

    def position(self, reference: object, option: str) -> int:
        """Where the column is that `option` refers to, by name or by number."""
        if isinstance(reference, bool) or not isinstance(reference, str | Integral):
            raise TypeError(
                f"{option} takes the name or number of a column of X, not {reprlib.repr(reference)}"
            )
        if isinstance(reference, str):
            try:
                return self.find(str(reference))
            except ValueError as error:
                raise ValueError(f"{option}: {error}") from None
        if reference in self.labels:
            return self.labels.index(reference)
        if not 0 <= int(reference) < len(self.names):
            raise ValueError(f"{option} names column {reference}, but X has {len(self.names)}")
        return int(reference)

    def find(self, name: str) -> int:
        return self.names.index(find_column(self.names, name))

    def check_unique_names(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                raise ValueError(f"X has {count} columns named {name!r}")

    def holds_categories(self, position: int) -> bool:
        values = self._values(position)
        if isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype):
            return True
        return values.dtype.kind in "OUS" and pd.api.types.infer_dtype(values) not in NUMBER_TYPES

    def holds_truth_values(self, position: int) -> bool:
        return bool(pd.api.types.infer_dtype(self._values(position)) == "boolean")

    def holds_times(self, position: int) -> bool:
        values = self._values(position)
        kind = values.dtype.kind
        return kind == "M" or (kind == "O" and pd.api.types.infer_dtype(values) in TIME_TYPES)

    def days(self, position: int) -> NDArray[np.float64]:
        """Times, or their text, as days since 1970 in UTC, rounded up to a second."""
        values, where = pd.Series(self._values(position)), f"column {self.names[position]!r}"
        if values.dtype.kind != "M":
            codes, distinct = _factorize(values, where)
            for number in (value for value in distinct if isinstance(value, Real | timedelta)):
                raise ValueError(
                    f"{where} must hold dates or times, as it did in training, but holds {number!r}"
                )
            try:
                dates = read_dates(distinct, None, where)
            except ValueError as error:  # its advice is an option that only files have
                cause = str(error).rpartition("; ")[0]
                raise ValueError(f"{cause}; convert it with pandas.to_datetime") from None
            values = np.append(dates, np.datetime64("NaT", "s"))[codes]
        times = pd.DatetimeIndex(pd.to_datetime(values, utc=True))
        seconds = times.tz_localize(None).ceil("s").as_unit("s").to_numpy().view(np.int64)
        return np.where(times.isna(), np.nan, seconds / SECONDS_A_DAY)

    def numbers(self, position: int) -> NDArray[Any]:
        """A column of any numeric type, with NaN for a missing value."""
        return as_numbers(self._values(position), f"column {self.names[position]!r}")

    def levels(self, position: int) -> Levels:
        values, where = self._values(position), f"column {self.names[position]!r}"
        codes, distinct = _factorize(values, where)
        levels = distinct.tolist()
        is_text = not all(isinstance(level, Real | np.bool_) for level in levels)
        return Levels(codes, [level_name(level, where) for level in levels], is_text)

    def _values(self, position: int) -> Any:
        return self._series[position] if self.is_frame else self._table[:, position]

    @cached_property
    def _series(self) -> list[pd.Series]:
        """Several times quicker than picking each by its position."""
        return [column for _, column in self._table.items()]


def _as_array(X: Any) -> NDArray[Any]:
    if isinstance(X, str | PurePath | None) or type(X) is dict:
        raise TypeError(f"X must be an array or a data frame, not {reprlib.repr(X)}")
    array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X"
    )
    return faithful(X, array)


def faithful(given: Any, array: NDArray[Any]) -> NDArray[Any]:
    """`array`, NumPy's version of `given`, unless that lost a mask or made text of numbers."""
    if np.ma.is_masked(given):
        return np.where(np.ma.getmaskarray(given), np.array(None), array)
    if array.dtype.kind == "U" and isinstance(given, list | tuple):
        return np.array(given, dtype=object)
    return array


def as_numbers(values: Any, where: str) -> NDArray[Any]:
    """An array or a Series as numbers that are not huge, with NaN for missing values."""
    kind = values.dtype.kind
    if kind in "mMc":
        what = {"c": "complex numbers", "M": "dates", "m": "durations"}[kind]
        raise TypeError(f"{where} holds {what}; turn them into real numbers or leave them out")
    if kind not in "biuf":
        numbers = _parse_numbers(np.asarray(values, dtype=object), where)
    elif isinstance(values.dtype, np.dtype):
        numbers = np.asarray(values)
    else:
        numbers = values.to_numpy(np.float64, na_value=np.nan)
    if numbers.dtype.kind == "f":
        for extreme in (np.fmin.reduce(numbers, initial=0), np.fmax.reduce(numbers, initial=0)):
            if abs(float(extreme)) > LARGEST_NUMBER:
                raise ValueError(
                    f"{where} holds {extreme}; it must be finite and within ±{LARGEST_NUMBER:g}"
                )
    return numbers


def check_spread(spread: float, where: str) -> None:
    """A variance must not underflow, nor a slope's overflow."""
    if 0 < spread < 1 / LARGEST_NUMBER:
        raise ValueError(
            f"{where} varies by only {spread:g}, less than {1 / LARGEST_NUMBER:g}; rescale it"
        )


def _factorize(values: Any, where: str) -> tuple[NDArray[np.intp], Any]:
    try:
        is_coded = isinstance(values.dtype, pd.CategoricalDtype)  # its Series would build an index
        return pd.factorize(values.array if is_coded else values)
    except TypeError:
        raise _unusable(next(v for v in values if not pd.api.types.is_scalar(v)), where) from None


def _parse_numbers(values: NDArray[np.object_], where: str) -> NDArray[np.float64]:
    codes, distinct = _factorize(values, where)
    numbers = np.full(len(distinct) + 1, np.nan)
    for code, value in enumerate(distinct):
        try:
            numbers[code] = TRUTH_VALUES[value] if value in TRUTH_VALUES else float(value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"{where} must hold numbers, but holds {value!r}") from None
    return numbers[codes]


def level_name(level: object, where: str) -> str:
    if not pd.api.types.is_scalar(level):
        raise _unusable(level, where)
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return level.decode(errors="replace") if isinstance(level, bytes) else str(level)


def _unusable(value: object, where: str) -> TypeError:
    return TypeError(
        f"{where} holds {value!r}; a value in the X argument must be a string or a number"
    )
