"""Attributes as the kernels read them: numbered, with numbers in bands."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from swar._data.attribute_table import AttributeTable
from swar._data.ids import MISSING, Codes, Ids
from swar._index.rows import Reals, Rows, tally

MAX_BANDS = 10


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
    classes: Codes  # by item rank; classes are in the order of their first items
    vectors: Rows  # by class: its attributes, each with log(1 + count)
    holders: Rows  # the transpose of `vectors`
    rarities: Reals  # by attribute: log((1 + items with attributes) / items with this one)

    @classmethod
    def of(cls, table: AttributeTable, ranks: Codes, item_count: int) -> Catalogue:
        """`ranks` has the item of each entry."""
        vocabulary, counts = attribute_counts(table, ranks, item_count)
        classes = pd.factorize(_row_hashes(counts))[0].astype(np.int32)
        vectors = counts.reordered(np.unique(classes, return_index=True)[1].astype(np.int32))
        vectors = vectors._replace(values=np.log1p(vectors.reals))
        size = len(vocabulary.values)
        rarities = np.log((1 + np.count_nonzero(counts.lengths())) / tally(counts.columns, size))
        return cls(vocabulary, classes, vectors, vectors.transposed(size), rarities)

    def unit_vectors(self, idf: Reals) -> tuple[Rows, Reals]:
        """By class, its tf-idf vector over its length, and that length; 1 for an empty one."""
        weights = self.vectors.reals * idf[self.vectors.columns]
        lengths = np.sqrt(self.vectors._replace(values=weights**2).sums())
        lengths[lengths == 0] = 1
        weights /= lengths.repeat(self.vectors.lengths())
        return self.vectors._replace(values=weights), lengths


def attribute_counts(table: AttributeTable, rows: Codes, count: int) -> tuple[Vocabulary, Rows]:
    """The attributes, and `count` rows of them with their summed weights."""
    codes, texts = _with_bands(table)
    given = np.flatnonzero((codes != MISSING) & (table.weight > 0))
    given = given[np.argsort(table.weight[given], kind="stable")]  # sums ignore the rows' order
    keys = table.column.codes[given] * np.int64(len(texts)) + codes[given]
    attributes, keys = pd.factorize(keys, sort=True)
    columns, values = np.divmod(keys, max(len(texts), 1))
    pairs, cells = pd.factorize(rows[given] * np.int64(len(keys)) + attributes, sort=True)
    owners, attributes = np.divmod(cells, max(len(keys), 1))
    weights = np.bincount(pairs, table.weight[given], len(cells)).astype(np.float64)
    return (
        Vocabulary(table.column.ids, columns.astype(np.int32), texts[values]),
        Rows.grouped(owners.astype(np.int32), attributes.astype(np.int32), count, weights),
    )


def _with_bands(table: AttributeTable) -> tuple[Codes, np.ndarray]:
    """Each entry's value and the values' texts, where a number's value is its quantile band."""
    codes, texts = table.value.codes.copy(), table.value.ids.values.tolist()
    is_number = ~np.isnan(table.number)
    for column in np.unique(table.column.codes[is_number]):
        entries = np.flatnonzero(is_number & (table.column.codes == column))
        numbers = np.sort(table.number[entries])
        # Fewer bands in a small table, where each number would otherwise be alone in its own.
        count = min(MAX_BANDS, int(np.ceil(np.sqrt(len(numbers)))))
        lows = np.unique(numbers[np.arange(count) * len(numbers) // count])
        highs = np.append(numbers[numbers.searchsorted(lows[1:]) - 1], numbers[-1])
        codes[entries] = len(texts) + lows.searchsorted(table.number[entries], "right") - 1
        texts += [
            f"{low:.12g}" if low == high else f"{low:.12g} to {high:.12g}"
            for low, high in zip(lows, highs, strict=True)
        ]
    return codes, np.array(texts, object)


def _row_hashes(rows: Rows) -> np.ndarray:
    """64 bits for each row, which are equal for equal rows."""
    hashes = pd.util.hash_array(pd.util.hash_array(rows.reals) + rows.columns.astype(np.uint64))
    return np.diff(np.append(np.uint64(0), np.cumsum(hashes))[rows.offsets])
