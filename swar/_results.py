"""The kernels' arrays as frames in the user's own ids."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from swar._antecedents import name_antecedents
from swar._ids import MISSING
from swar._index import Index
from swar._scorer import Explained, Ranked

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None


def list_frame(index: Index, ranked: Ranked, users: Any = None) -> pd.DataFrame:
    """[user,] item, [label,] score, rank and the reasons. `users` has an id for each list."""
    count, n = ranked.items.shape
    ranks = np.tile(np.arange(1, n + 1, dtype=np.int32), count)
    flat = Ranked(*(array.reshape(count * n, *array.shape[2:]) for array in ranked))
    lengths: Any = n
    if n and (ranked.items[:, -1] == MISSING).any():
        present = flat.items != MISSING
        lengths = present.reshape(count, n).sum(axis=1)
        ranks, flat = ranks[present], Ranked(*(array[present] for array in flat))

    columns = {} if users is None else {"user": users.repeat(lengths)}
    columns["item"] = index.log._item.ids.take(flat.items)
    if index.labels is not None:
        columns["label"] = index.labels.take(flat.items)
    columns |= {"score": flat.scores, "rank": ranks}
    for place in range(flat.reasons.shape[1]):
        antecedents, labels = name_antecedents(index, flat.reasons[:, place])
        columns[f"reason_{place + 1}"] = antecedents
        if labels is not None:
            columns[f"reason_label_{place + 1}"] = labels
        contributions = flat.contributions[:, place]
        columns[f"share_{place + 1}"] = np.divide(
            contributions, flat.scores, out=np.full(len(ranks), np.nan), where=contributions > 0
        )
    return _frame(columns)


def explanation_frame(index: Index, explained: Explained) -> pd.DataFrame:
    """The rules that bear on the score, the largest contribution first."""
    rows = np.flatnonzero((explained.contributions != 0) | (explained.confidences > 0))
    # Without the rounding, the order of additions would decide between equal contributions.
    mantissas, exponents = np.frexp(explained.contributions[rows])
    rows = rows[np.argsort(-np.ldexp(mantissas.round(8), exponents), kind="stable")]
    antecedents, labels = name_antecedents(index, explained.features[rows])
    columns = {"antecedent": antecedents} | ({} if labels is None else {"label": labels})
    columns["confidence"] = explained.confidences[rows]
    columns["support"] = explained.supports[rows]
    columns["contribution"] = explained.contributions[rows]
    return _frame(columns)


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    """`pd.DataFrame(columns)`, whose checks take longer than one query does."""
    if create_dataframe_from_blocks is None:
        return pd.DataFrame(columns, copy=False)
    arrays = [
        each.to_numpy(copy=True) if isinstance(each, pd.Series) else each
        for each in columns.values()
    ]
    blocks = [
        (array[None] if isinstance(array, np.ndarray) else array, np.array([place], np.intp))
        for place, array in enumerate(arrays)
    ]
    rows = pd.RangeIndex.from_range(range(len(arrays[0])))
    return create_dataframe_from_blocks(blocks, rows, _column_index(*columns).view())


@lru_cache
def _column_index(*names: str) -> pd.Index:
    return pd.Index(names)
