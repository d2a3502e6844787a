"""Scoring a frame of users and items, each user's pairs as one query."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.frames import find_column, to_pandas
from swar._common.interrupts import stable_order
from swar._data.ids import MISSING, IdColumn
from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.queries import Audience
from swar._scoring.scorer import Queries, Scorer


class Pairs(NamedTuple):
    frame: pd.DataFrame
    users: IdColumn
    items: IdColumn

    @classmethod
    def of(cls, pairs: Any) -> Pairs:
        frame = to_pandas(pairs)
        users, items = (
            IdColumn.encode(frame[find_column(frame.columns, role)], role)
            for role in ("user", "item")
        )
        if count := np.count_nonzero((users.codes == MISSING) | (items.codes == MISSING)):
            raise ValueError(f"{count:,} of {len(frame):,} pairs lack a user or an item; drop them")
        return cls(frame, users, items)

    def scored(
        self,
        index: Index,
        scorer: Scorer,
        audience: Audience,
        queries: Queries,
        n_jobs: int | None,
        client: Any,
    ) -> pd.DataFrame:
        """Without the rows of users who are not in the audience, which has each user once."""
        codes = audience.lookup(self.users.ids.values)[self.users.codes]
        rows = audience.rows_by_code(queries.rows)[codes]
        ranks = index.item_ranks[self.items.codes_in(index.schema.items)]
        order = np.flatnonzero((rows != MISSING) & (ranks != MISSING))
        order = order[stable_order(rows[order])]
        own = Rows.grouped(rows[order], ranks[order], queries.rows.max(initial=0) + 1)
        queries = queries._replace(rows=np.sort(queries.rows), own_candidates=own)
        scores = np.zeros(len(self.frame))
        scores[order] = scorer.score_blocks(queries, n_jobs=n_jobs, client=client)
        return self.frame.assign(score=scores)[rows != MISSING]
