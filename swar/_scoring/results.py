"""The kernels' arrays as frames in the user's own ids."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from swar import _core
from swar._common.parallel import map_tasks
from swar._data.ids import MISSING
from swar._index.index import Index
from swar._scoring.antecedents import name_antecedents, name_sources
from swar._scoring.scorer import Explained, Ranked
from swar._scoring.terms import falling_order

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

THREADED_ROWS = 2**19


def list_frame(
    index: Index, ranked: Ranked, blends: bool, users: Any = None, n_jobs: int | None = 1
) -> pd.DataFrame:
    """[user,] item, [label,] score, rank and the reasons. `users` has an id for each list."""
    count, n = ranked.items.shape
    lengths: Any = n
    present: Any = slice(None)
    if n and np.count_nonzero(ranked.items[:, -1] == MISSING):
        lengths = np.count_nonzero(ranked.items != MISSING, axis=1)
        present = ranked.items.ravel() != MISSING
    items, scores = ranked.items.ravel()[present], ranked.scores.ravel()[present]
    ranks = np.arange(1, n + 1, dtype=np.int32)

    makers = {} if users is None else {"user": lambda: users.repeat(lengths)}
    makers["item"] = lambda: index.schema.items.take(items)
    if index.labels is not None:
        makers["label"] = lambda: index.labels.take(items)
    makers |= {
        "score": lambda: scores,
        "rank": lambda: ranks[None].repeat(count, 0).ravel()[present],
    }
    columns = _made(makers, n_jobs if len(items) > THREADED_ROWS else 1)
    for place in range(ranked.reasons.shape[2]):
        features = ranked.reasons[:, :, place].reshape(count * n, ranked.reasons.shape[3])
        sources = ranked.sources[:, :, place].ravel()[present] if blends else None
        antecedents, labels = name_antecedents(index, features[present], sources)
        columns[f"reason_{place + 1}"] = antecedents
        if labels is not None:
            columns[f"reason_label_{place + 1}"] = labels
        contributions = ranked.contributions[:, :, place].ravel()[present]
        if sources is not None:
            columns[f"reason_source_{place + 1}"] = name_sources(index, sources, contributions > 0)
        columns[f"share_{place + 1}"] = np.divide(
            contributions, scores, out=np.full(len(scores), np.nan), where=contributions > 0
        )
    return _frame(columns)


def _made(makers: dict[str, Callable[[], Any]], n_jobs: int | None) -> dict[str, Any]:
    """Filling long columns, mostly a wait for new memory, can take as long as ranking does."""
    if n_jobs == 1:
        return {name: make() for name, make in makers.items()}
    columns = map_tasks(lambda _, make, __: make(), None, list(makers.values()), n_jobs=n_jobs)
    return dict(zip(makers, columns, strict=True))


def explanation_frame(index: Index, explained: Explained, blends: bool) -> pd.DataFrame:
    """The parts that bear on the score, the largest contribution first."""
    rows = np.flatnonzero((explained.contributions != 0) | (explained.confidences > 0))
    rows = rows[falling_order(explained.contributions[rows])]
    sources = explained.sources[rows]
    antecedents, labels = name_antecedents(index, explained.features[rows], sources)
    columns = {"antecedent": antecedents} | ({} if labels is None else {"label": labels})
    columns["confidence"] = explained.confidences[rows]
    columns["support"] = explained.supports[rows]
    columns["contribution"] = explained.contributions[rows]
    if blends:
        columns["confidence"][sources != _core.RULE] = np.nan
        columns["source"] = name_sources(index, sources)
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
