"""Sparse rows as the kernels read them, and the few operations that build the index."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.interrupts import stable_order
from swar._common.spilling import window_bytes
from swar._data.ids import Codes

Reals = NDArray[np.float64]


class Rows(NamedTuple):
    """Row i is `columns[offsets[i]:offsets[i + 1]]`, with the same slice of `values`."""

    offsets: NDArray[np.int64]
    columns: Codes
    values: Reals | None = None

    @classmethod
    def grouped(cls, rows: Codes, columns: Codes, count: int, values: Reals | None = None) -> Rows:
        """`count` rows from (row, column) pairs, which keep their order within a row."""
        offsets = _offsets(tally(rows, count))
        result = cls(offsets, np.empty_like(columns), _empty_like(values))
        cursors = offsets.copy()
        for window in result._windows():
            _core.group_entries(rows, columns, values, *window, cursors, *result[1:])
        return result

    @classmethod
    def sorted(
        cls, rows: Codes, columns: Codes, shape: tuple[int, int], values: Reals | None
    ) -> Rows:
        """As `grouped`, with each row's columns ascending. It may share the given arrays."""
        if _core.are_in_order(rows, columns):
            starts = np.arange(shape[0] + 1, dtype=np.int32)
            return cls(rows.searchsorted(starts).astype(np.int64), columns, values)
        return cls.grouped(columns, rows, shape[1], values).transposed(shape[0])

    @classmethod
    def single(cls, columns: np.ndarray, values: Reals | None = None) -> Rows:
        """One row."""
        return cls(np.array([0, len(columns)], np.int64), columns.astype(np.int32), values)

    @property
    def reals(self) -> Reals:
        """The values of rows that are known to have them."""
        assert self.values is not None
        return self.values

    def lengths(self) -> NDArray[np.int64]:
        return self.offsets[1:] - self.offsets[:-1]

    def longest(self) -> int:
        return int(self.lengths().max(initial=0))

    def sums(self) -> Reals:
        """Of each row's values, which are 1 where it has none."""
        lengths = self.lengths()
        sums = lengths.astype(np.float64)
        if self.values is not None and len(self.values):
            sums[lengths > 0] = np.add.reduceat(self.values, self.offsets[:-1][lengths > 0])
        return sums

    def transposed(self, count: int) -> Rows:
        """A row for each of `count` columns, listing in order the rows that hold it."""
        rows = np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.lengths())
        return Rows.grouped(self.columns, rows, count, self.values)

    def relabelled(self, labels: Codes) -> Rows:
        """Columns mapped to `labels`. Negative ones go; a run of equals keeps its largest value."""
        offsets = np.zeros_like(self.offsets)
        columns, values = np.empty_like(self.columns), _empty_like(self.values)
        _core.relabel_entries(self, labels, offsets, columns, values)
        size = offsets[-1]
        return Rows(offsets, columns[:size], None if values is None else values[:size])

    def alike_together(self) -> Codes:
        """An order of the rows by their two smallest columns."""
        leading = np.empty(len(self.offsets) - 1, np.int64)
        _core.leading_columns(self, leading)
        return stable_order(leading).astype(np.int32)

    def grouped_by_neighbours(self, count: int) -> Codes:
        """A dearer order than `alike_together`, and a better one. There are `count` columns."""
        rows = len(self.offsets) - 1
        sketches = np.empty((rows, _core.SKETCH_WIDTH), np.float32)
        columns, spare = np.empty((2, count, _core.SKETCH_WIDTH), np.float32)
        _core.sketch_rows(self, tally(self.columns, count), columns, spare, sketches)
        order = np.empty(rows, np.int32)
        _core.bisect_sketches(sketches, np.empty(3 * rows, np.uint64), order)
        return order

    def reordered(self, order: Codes) -> Rows:
        """Some or all of the rows, in another order. Row MISSING is empty."""
        offsets = _offsets(self.offsets[1:][order] - self.offsets[order])
        columns = np.empty(offsets[-1], np.int32)
        values = None if self.values is None else np.empty(offsets[-1])
        for window in self._windows():
            _core.take_rows(self, order, *window, offsets, columns, values)
        return Rows(offsets, columns, values)

    def joined(self, other: Rows) -> Rows:
        """Each row followed by the same row of `other`. Where one side has no values they are 0."""
        offsets = self.offsets + other.offsets
        columns = np.empty(offsets[-1], np.int32)
        values = None if self.values is None and other.values is None else np.empty(offsets[-1])
        _core.join_rows(self, other, columns, values)
        return Rows(offsets, columns, values)

    def distinct(self, *, each_age: bool = False) -> Rows:
        """Each row's columns, ascending: once at their least value (age), or once for each."""
        offsets = np.zeros_like(self.offsets)
        columns, ages = np.empty_like(self.columns), _empty_like(self.values)
        _core.sort_entries(self, self.longest(), each_age, offsets, columns, ages)
        size = offsets[-1]
        return Rows(offsets, columns[:size], None if ages is None else ages[:size])

    def where(self, kept: NDArray[np.bool_]) -> Rows:
        """The marked entries."""
        values = None if self.values is None else self.values[kept]
        return Rows(_offsets(kept)[self.offsets], self.columns[kept], values)

    def aged(self, latest: Rows) -> Rows:
        """`latest`, with each time replaced by the number of later ones in the same row here."""
        ages = np.empty_like(latest.reals)
        _core.count_later_times(self, latest, self.longest(), ages)
        return latest._replace(values=ages)

    def youngest(self, limit: int, *, same_draw: bool = False) -> NDArray[np.bool_]:
        """Marks each row's `limit` entries of least value (age). A fixed draw breaks ties."""
        kept = np.ones(len(self.columns), bool)
        _core.mark_youngest(self, limit, self.longest(), same_draw, kept.view(np.uint8))
        return kept

    def trimmed(self, limit: int, kept: NDArray[np.bool_]) -> Rows:
        """The entries that `youngest(limit)` marked."""
        values = None if self.values is None else self.values[kept]
        return Rows(_offsets(np.minimum(self.lengths(), limit)), self.columns[kept], values)

    def _windows(self) -> Iterable[tuple[int, int]]:
        """Ranges of rows that may each be touched at random: on disk, few enough to stay cached."""
        count, entries = len(self.offsets) - 1, len(self.columns)
        step = window_bytes() // (4 if self.values is None else 12)
        if entries <= step:
            return [(0, count)]
        starts = self.offsets.searchsorted(np.arange(0, entries, step))
        return pairwise(np.unique([*starts, count]).tolist())


def tally(codes: Codes, count: int) -> NDArray[np.int64]:
    """As `np.bincount`, but without its 64-bit copy of the codes."""
    counts = np.zeros(count, np.int64)
    _core.tally_codes(codes, counts)
    return counts


def _offsets(lengths: np.ndarray) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _empty_like(values: Reals | None) -> Reals | None:
    return None if values is None else np.empty_like(values)
