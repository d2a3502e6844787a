"""Users' own ids, and their canonical numbering: numbers by value, text by code point."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.frames import is_frame, listed
from swar._common.interrupts import interruptibly, sorted_places, stable_order
from swar._common.packed import PackedTexts
from swar._common.warning import warn

Id = str | int | float | np.integer | np.floating
IdsLike = Id | Iterable[Id]  # one or many
Codes = NDArray[np.int32]

MISSING = -1
MAX_IDS = 2**31 - 2
FEW_SHARE = 4  # for more than one id in so many, it pays to unpack them all once
WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")


def id_array(values: Any, role: str) -> np.ndarray:
    """One id or many as int64, uint64, float64 or an object array of str.

    `role` ("user", "item", ...) words the errors.
    """
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    if type(values) is list and set(map(type, values)) == {int}:  # a query's usual ids, quickly
        with suppress(OverflowError):
            return np.array(values, np.int64)
    if hasattr(values, "__array__"):
        array = np.atleast_1d(np.asarray(values))
    else:
        array = np.fromiter(values, dtype=object)
    if array.ndim != 1:
        raise ValueError(f"{role} ids must be a flat list, got shape {array.shape}")
    if array.dtype.kind not in "iuf":
        array = _text_or_numbers(array, role)
    return array if array.dtype == object else _widen_numbers(array, role)


def id_list(values: Any, option: str, role: str) -> np.ndarray:
    """One id or many. A frame is refused, because iterating over it gives its column names."""
    if is_frame(values):
        raise TypeError(f"{option} must be a list of {role} ids, not a frame; pass one column")
    return id_array(values, role)


def paired(major: np.ndarray, count: int, minor: np.ndarray | int) -> NDArray[np.int64]:
    """major × count + minor. NumPy 1 would multiply int32 codes in 32 bits, even by an int64."""
    keys = np.multiply(major, count, dtype=np.int64)
    keys += minor
    return keys


def _text_or_numbers(array: np.ndarray, role: str) -> np.ndarray:
    if array.dtype.kind in "mM":
        raise TypeError(f"{role} ids must be text or numbers, got {array.dtype}")
    array = array.astype(object, copy=False)
    kind = pd.api.types.infer_dtype(array, skipna=False)
    if kind in ("string", "empty"):
        return array
    if kind == "decimal" and all(value.is_finite() and value == int(value) for value in array):
        array, kind = np.array([int(value) for value in array], object), "integer"
    if kind == "integer":
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= array.min() and array.max() <= np.iinfo(dtype).max:
                return array.astype(dtype)
    if kind == "integer" or all(isinstance(value, UUID) for value in array):
        return np.array([str(value) for value in array], object)  # NumPy has no type for them
    if kind in ("floating", "mixed-integer-float", "decimal"):
        return array.astype(np.float64)
    examples = {type(value).__name__: value for value in array}
    found = " and ".join(f"{value!r} ({name})" for name, value in examples.items())
    raise TypeError(f"{role} ids must be of one type, all text or all numbers, got {found}")


def _widen_numbers(array: np.ndarray, role: str) -> np.ndarray:
    if array.dtype.kind == "f":
        # From 2**53 on, or 2**24 in float32, neighbouring ids round to the same float.
        limit = 2.0 ** min(53, np.finfo(array.dtype).nmant + 1)
        inexact = ~(np.abs(array.astype(np.float64)) < limit)
        if inexact.any():
            raise ValueError(
                f"{role} id {array[inexact][0]} is a float that cannot be an exact id; "
                "pass the ids as text or as integers"
            )
        if (array != np.floor(array)).any():
            return array.astype(np.float64)
    elif array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        return array
    return array.astype(np.int64, copy=False)


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids in ascending order. An id's code is its position."""

    values: Any  # an array; in a mapped index, texts are PackedTexts
    role: str

    def __post_init__(self) -> None:
        if len(self.values) > MAX_IDS:
            raise ValueError(f"{len(self.values):,} {self.role} ids; the limit is {MAX_IDS:,}")
        if isinstance(self.values, np.ndarray):
            self.values.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.values, self.role)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    def lookup(self, wanted: Any) -> Codes:
        """The codes of one id or many, MISSING where unknown. An id of the wrong type raises."""
        wanted = id_array(wanted, self.role)
        if not len(self) or not len(wanted):
            return np.full(len(wanted), MISSING, np.int32)
        known, wanted = self._comparable(wanted)
        codes = sorted_places(known, wanted).astype(np.int32)
        unknown = known.take(codes, mode="clip") != wanted
        if self.is_text and self.role in ("user", "item") and unknown.any():
            self._check_spelling(wanted, unknown)
        codes[unknown] = MISSING
        return codes

    def _check_spelling(self, wanted: np.ndarray, unknown: NDArray[np.bool_]) -> None:
        """pandas writes 17850 as 17850.0 in a column with gaps. Where ids are found only in their
        other spelling, the two sides mean the same ids."""
        if any(map(WHOLE_NUMBER.fullmatch, wanted[~unknown])):
            return
        given = list(filter(WHOLE_NUMBER.fullmatch, wanted[unknown]))
        twins = np.array([id[:-2] if id.endswith(".0") else id + ".0" for id in given], object)
        found = self.values.take(sorted_places(self.values, twins), mode="clip") == twins
        if found.any():
            raise ValueError(
                f"{self.role} {given[found.argmax()]!r} is unknown, but there is "
                f"{twins[found][0]!r}; ids are text, so write them alike everywhere"
            )

    def known_codes(self, wanted: Any) -> Codes:
        """As `lookup`, but an unknown id raises."""
        wanted = id_list(wanted, f"{self.role}s", self.role)
        codes = self.lookup(wanted)
        if (codes == MISSING).any():
            raise ValueError(f"unknown {self.role}: {listed(wanted[codes == MISSING].tolist())}")
        return codes

    def mask(self, wanted: Any) -> NDArray[np.bool_]:
        """For each code, whether its id is wanted. Unknown ids are ignored."""
        return _occurs(self.lookup(wanted), len(self))

    def take(self, codes: np.ndarray) -> Any:
        """The ids of valid codes, as an array that a pandas frame takes without conversion."""
        if isinstance(self.values, PackedTexts) and len(codes) * FEW_SHARE < len(self):
            return pd.Index(np.append(self.values.take(codes), "")).values[:-1]  # text even if none
        return self._pandas_text.take(codes) if self.is_text else self.values[codes]

    def warn_of_spellings(self) -> None:
        """The marks that pandas and spreadsheets leave on ids that they took for numbers."""
        text = "\n".join(["", *self.values.tolist(), ""]) if self.is_text else ""
        if "E+" in text and (rounded := re.search(r"\n(\d\.\d+E\+\d\d)\n", text)):
            warn(f"{self.role} ids such as {rounded[1]!r} were rounded, and may stand for several")
        floats = re.findall(r"\n(-?\d+)\.0(?=\n)", text) if ".0\n" in text else []
        if twins := set(floats) and set(floats).intersection(self.values):
            id = min(twins)
            warn(f"{self.role} ids such as {id!r} and '{id}.0' count as different {self.role}s")

    def union(self, other: Ids) -> Ids:
        if not len(self) or not len(other):
            return self if len(self) else other
        added = other.values[self.lookup(other.values) == MISSING]
        if not len(added):
            return self
        known, added = self._comparable(added)
        merged = np.insert(known, sorted_places(known, added), added)
        return Ids(id_array(merged, self.role), self.role)

    @cached_property
    def _pandas_text(self) -> Any:
        return pd.Index(np.asarray(self.values)).values

    def _comparable(self, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if other.dtype == self.values.dtype:
            return self.values, other
        if self.is_text or other.dtype == object:
            here, there = ("text", "a number") if self.is_text else ("numbers", "text")
            raise TypeError(
                f"{self.role} id {other[:1].tolist()[0]!r} has the wrong type: it is {there}, "
                f"but the log's {self.role} ids are {here}, such as {self.values[:1].tolist()[0]!r}"
            )
        # NumPy would compare int64 with uint64 or float64 after rounding; Python is exact.
        return self.values.astype(object), other.astype(object)


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column of ids as codes, MISSING for an empty cell. Every id occurs in some row."""

    ids: Ids
    codes: Codes

    def __post_init__(self) -> None:
        self.codes.flags.writeable = False

    @classmethod
    def encode(cls, column: pd.Series, role: str) -> IdColumn:
        """Numbers a column canonically. Nulls and empty text are MISSING."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.cat.codes.to_numpy(), column.cat.categories
        elif _is_small_integers(column):
            return cls.from_positions(column.to_numpy(), role)
        else:
            try:
                codes, distinct = interruptibly(len(column), pd.factorize, column)
            except (TypeError, NotImplementedError) as error:
                raise TypeError(f"{role} ids must be text or numbers: {error}") from None
        used = _used_codes(codes, len(distinct))
        values = id_array(distinct[used], role)
        if values.dtype == object:
            filled = values != ""
            used, values = used[filled], values[filled]
        order = stable_order(values)
        return cls(Ids(values[order], role), _renumber(codes, used[order], len(distinct)))

    @classmethod
    def from_positions(cls, positions: np.ndarray, role: str) -> IdColumn:
        """Numbers small non-negative integer ids through a table, with no hashing or sorting."""
        size = int(positions.max(initial=0)) + 1
        used = _used_codes(positions, size)
        return cls(Ids(used.astype(np.int64), role), _renumber(positions, used, size))

    def select(self, rows: np.ndarray) -> IdColumn:
        """The given rows (a mask or positions), renumbered over the ids that remain."""
        codes = self.codes[rows]
        used = _used_codes(codes, len(self.ids))
        if len(used) == len(self.ids):
            return IdColumn(self.ids, codes)
        remaining = Ids(self.ids.values[used], self.ids.role)
        return IdColumn(remaining, _renumber(codes, used, len(self.ids)))

    def concat(self, other: IdColumn) -> IdColumn:
        ids = self.ids.union(other.ids)
        return IdColumn(ids, np.concatenate([self.codes_in(ids), other.codes_in(ids)]))

    def codes_in(self, ids: Ids) -> Codes:
        """Each row's code in another numbering, MISSING where that lacks the id."""
        if ids is self.ids:
            return self.codes
        return np.append(ids.lookup(self.ids.values), np.int32(MISSING))[self.codes]

    def is_in(self, wanted: Any) -> NDArray[np.bool_]:
        """Which rows hold one of the wanted ids. Unknown ids are ignored."""
        return self.ids.mask(wanted)[self.codes]

    def decode(self) -> Any:
        return self.ids.take(self.codes)


def _is_small_integers(column: pd.Series) -> bool:
    if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu" and len(column)):
        return False
    return bool(column.min() >= 0 and column.max() < 2 * len(column))


def _occurs(codes: np.ndarray, size: int) -> NDArray[np.bool_]:
    occurs = np.zeros(size + 1, bool)  # the spare last slot takes MISSING
    occurs[codes] = True
    return occurs[:size]


def _used_codes(codes: np.ndarray, size: int) -> np.ndarray:
    return np.flatnonzero(_occurs(codes, size))


def _renumber(codes: np.ndarray, old_codes_in_new_order: np.ndarray, size: int) -> Codes:
    if np.array_equal(old_codes_in_new_order, np.arange(size)):
        return codes.astype(np.int32)
    table = np.full(size + 1, MISSING, np.int32)
    table[old_codes_in_new_order] = np.arange(len(old_codes_in_new_order), dtype=np.int32)
    return table[codes]
