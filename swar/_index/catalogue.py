"""Attributes as the kernels read them: numbered, with numbers in bands."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from swar._common.interrupts import interruptibly, stable_order
from swar._data.attribute_table import AttributeTable
from swar._data.ids import MISSING, Codes, Ids, paired
from swar._index.rows import Reals, Rows, tally

MAX_BANDS = 10
SORTED_ATTRIBUTES = 4


class Vocabulary(NamedTuple):
    """The attributes of a table, in order of column and then value."""

    columns: Ids
    column_codes: Codes  # by attribute
    values: np.ndarray  # by attribute, as text

    def names(self, attributes: np.ndarray) -> np.ndarray:
        """Such as "brand=Acme"."""
        return self.columns.values[self.column_codes[attributes]] + "=" + self.values[attributes]


class Catalogue(NamedTuple):
    """The items' attributes. Items with the same ones form a class, which is scored once."""

    vocabulary: Vocabulary
    classes: Codes  # by item rank; those with common attributes alike lie together
    members: Rows  # by class: its item ranks
    vectors: Rows  # by class: its attributes, with v_bk, the tf-idf weights at length 1
    holders: Rows  # the transpose of `vectors`, without weights of 0
    lengths: Reals  # by class: of the tf-idf vector; 1 where that is 0
    hubness: Reals  # by class: its mean cosine to all items, over the mean of that

    @classmethod
    def of(cls, table: AttributeTable, ranks: Codes, item_count: int) -> Catalogue:
        """`ranks` has the item of each entry."""
        vocabulary, counts = attribute_counts(table, ranks, item_count)
        size = len(vocabulary.values)
        frequencies = tally(counts.columns, size)
        order = _alike_together(counts, frequencies)
        classes = np.empty(item_count, np.int32)
        classes[order] = pd.factorize(_row_hashes(counts)[order])[0]
        members = Rows.grouped(classes, np.arange(item_count, dtype=np.int32), classes.max() + 1)
        class_sizes, idf = members.lengths(), np.log(item_count / frequencies)

        rows = counts.reordered(members.columns[members.offsets[:-1]])
        weights = np.log1p(rows.reals) * idf[rows.columns]
        lengths = np.sqrt(rows._replace(values=weights**2).sums())
        lengths[lengths == 0] = 1
        weights /= lengths.repeat(rows.lengths())
        centre = np.bincount(rows.columns, weights * class_sizes.repeat(rows.lengths()))
        hubness = rows._replace(values=weights * centre[rows.columns]).sums()
        hubness /= np.average(hubness, weights=class_sizes) or 1
        vectors = rows._replace(values=weights)
        holders = vectors.where(weights > 0).transposed(size)
        return cls(vocabulary, classes, members, vectors, holders, lengths, hubness)


def attribute_counts(table: AttributeTable, rows: Codes, count: int) -> tuple[Vocabulary, Rows]:
    """The attributes, and `count` rows of them with their summed weights."""
    codes, texts = _with_bands(table)
    given = np.flatnonzero((codes != MISSING) & (table.weight > 0))
    given = given[stable_order(table.weight[given])]  # sums ignore the rows' order
    keys = paired(table.column.codes[given], len(texts), codes[given])
    attributes, keys = pd.factorize(keys, sort=True)
    columns, values = np.divmod(keys, max(len(texts), 1))
    cells = paired(rows[given], len(keys), attributes)
    cells, pairs = interruptibly(len(cells), np.unique, cells, return_inverse=True)
    owners, attributes = np.divmod(cells, max(len(keys), 1))
    weights = np.bincount(pairs, table.weight[given], len(cells)).astype(np.float64)
    return (
        Vocabulary(table.column.ids, columns.astype(np.int32), texts[values]),
        Rows.grouped(owners.astype(np.int32), attributes.astype(np.int32), count, weights),
    )


def _with_bands(table: AttributeTable) -> tuple[Codes, np.ndarray]:
    """Each entry's value and the values' texts, where a number's value is its quantile band."""
    codes, texts = table.value.codes.copy(), table.value.ids.values.tolist()
    numeric = np.flatnonzero(~np.isnan(table.number))
    numeric = numeric[stable_order(table.column.codes[numeric])]
    by_column = np.split(numeric, np.cumsum(np.bincount(table.column.codes[numeric])))
    for entries in filter(len, by_column):
        numbers = np.sort(table.number[entries])
        # Fewer bands in a small table, where each number would otherwise be alone in its own.
        count = min(MAX_BANDS, int(np.ceil(np.sqrt(len(numbers)))))
        lows = np.unique(numbers[np.arange(count, dtype=np.int64) * len(numbers) // count])
        highs = np.append(numbers[numbers.searchsorted(lows[1:]) - 1], numbers[-1])
        codes[entries] = len(texts) + lows.searchsorted(table.number[entries], "right") - 1
        texts += [
            f"{low:.12g}" if low == high else f"{low:.12g} to {high:.12g}"
            for low, high in zip(lows, highs, strict=True)
        ]
    return codes, np.array(texts, object)


def _alike_together(counts: Rows, frequencies: np.ndarray) -> np.ndarray:
    """Items by their commonest attributes, whose holders then form runs that are quick to add."""
    places = np.argsort(np.argsort(-frequencies, kind="stable")).astype(np.int32)
    offsets, columns, _ = Rows(counts.offsets, places[counts.columns]).distinct()
    columns, starts, ends = np.append(columns, np.int32(MISSING)), offsets[:-1], offsets[1:]
    depths = reversed(range(SORTED_ATTRIBUTES))
    return np.lexsort([columns[np.where(starts + k < ends, starts + k, -1)] for k in depths])


def _row_hashes(rows: Rows) -> np.ndarray:
    """64 bits for each row, which are equal for equal rows."""
    hashes = pd.util.hash_array(pd.util.hash_array(rows.reals) + rows.columns.astype(np.uint64))
    return np.diff(np.append(np.uint64(0), np.cumsum(hashes))[rows.offsets])
