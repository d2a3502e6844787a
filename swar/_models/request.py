"""A checked call for lists, whose rows can be made for any stretch of its users."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import pandas as pd

from swar._common.options import check_flag, check_int
from swar._models.fitting import Fitted
from swar._scoring.antecedents import as_text
from swar._scoring.filters import Filters
from swar._scoring.queries import Audience
from swar._scoring.results import list_frame
from swar._scoring.scorer import Queries

MAX_REASONS = 100


class Asked(NamedTuple):
    """Options of `recommend`, as the caller gave them."""

    users: Any
    n: int
    recent: Any
    filters: Filters
    reasons: int
    plain: bool
    on_unknown: str


class Request(NamedTuple):
    state: Fitted
    audience: Audience
    queries: Queries
    n: int
    reasons: int
    plain: bool

    @classmethod
    def of(cls, state: Fitted, asked: Asked) -> Request:
        n, reasons = check_list_options(asked.n, asked.reasons)
        plain = check_flag("plain", asked.plain)
        audience, queries = state.queries(asked.users, asked.on_unknown, asked.recent)
        queries = asked.filters.applied(queries, state.index, state.scorer, audience)
        return cls(state, audience, queries, n, reasons, plain)

    def block_size(self) -> int:
        return self.state.scorer.block_size(self.n * (1 + self.reasons))

    def for_users(self, places: slice) -> Request:
        return self._replace(
            audience=self.audience._replace(codes=self.audience.codes[places]),
            queries=self.queries._replace(rows=self.queries.rows[places]),
        )

    def frames(self, size: int, n_jobs: int | None, client: Any = None) -> Iterator[pd.DataFrame]:
        """With `size` users in each. There is always one."""
        index, scorer = self.state.index, self.state.scorer
        blocks = scorer.rank_blocks(
            self.queries, self.n, self.reasons, block_size=size, n_jobs=n_jobs, client=client
        )
        with closing(blocks):
            for number, ranked in enumerate(blocks):
                ids = self.audience.ids(slice(number * size, (number + 1) * size))
                frame = list_frame(index, ranked, scorer.terms.blends, ids, n_jobs)
                yield as_text(frame) if self.plain else frame


def check_list_options(n: object, reasons: object) -> tuple[int, int]:
    return check_int("n", n, minimum=1), check_int("reasons", reasons, maximum=MAX_REASONS)
