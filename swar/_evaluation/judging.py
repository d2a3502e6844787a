"""Matching ranked lists, from a model or a frame, against held-out pairs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from swar._common.frames import find_column, to_pandas
from swar._common.interrupts import interruptibly, stable_order
from swar._common.warning import warn
from swar._data.ids import MISSING, Ids, id_list
from swar._data.interactions import Interactions, as_log, numbers_or_nan
from swar._data.log import Log
from swar._evaluation.list_metrics import Entries, ListMeasures, Past, pair_matrix
from swar._evaluation.metrics import Hits, Metric
from swar._models.base import Recommender
from swar._models.fitting import fitted_state
from swar._scoring.filters import Filters
from swar._scoring.scorer import Queries, Ranked


class Judge:
    """Holds the truth: each test user's items, less with `exclude_seen` the pairs of the past."""

    def __init__(
        self, test: Log, past: Past | None, items: Any, exclude_seen: bool, recent: Log | None
    ) -> None:
        if not len(test):
            raise ValueError("the test log is empty")
        if exclude_seen and past is not None:
            test = _without_seen(test, past)
        self.users = test.user.ids
        self._test, self._past, self._items = test, past, candidate_ids(items)
        self._exclude_seen, self._recent = exclude_seen, recent
        self._truth_sizes = np.diff(test.touched().indptr)
        self._truth = lru_cache(maxsize=1)(partial(pair_matrix, test, self.users))

    def count_cold(self, known_users: Ids, *, with_recent: bool = True) -> int:
        is_cold = known_users.lookup(self.users.values) == MISSING
        if with_recent and self._recent is not None:
            is_cold &= self._recent.user.ids.lookup(self.users.values) == MISSING
        return int(np.count_nonzero(is_cold))

    def queries(self, model: Recommender) -> Queries:
        """A user who is new to the model, and has no recent rows, gets the popular items."""
        state, filters = fitted_state(model), Filters(self._items, None, self._exclude_seen)
        queries = state.queries(self.users.values, "popular", self._recent)[1]
        return filters.applied(queries, state.index, state.scorer)

    def hits_of_model(self, model: Recommender, metrics: list[Metric], client: Any = None) -> Hits:
        state, n = fitted_state(model), max(metric.k for metric in metrics)
        index, scorer, queries = state.index, state.scorer, self.queries(model)
        allowed = slice(None) if self._items is None else index.item_codes[queries.candidates]
        size = scorer.block_size(n)
        blocks = scorer.rank_blocks(queries, n, block_size=size, n_jobs=model.n_jobs, client=client)
        with closing(blocks):
            return self._match(_block_entries(blocks), metrics, index.schema.items, allowed)

    def hits_of_lists(self, lists: Log, metrics: list[Metric], known_items: Ids | None) -> Hits:
        catalogue = lists.item.ids.union(known_items or self._test.item.ids)
        entries, allowed = self._closed_up(lists, catalogue)
        return self._match([entries], metrics, catalogue, allowed)

    def judged_lists(self, lists: Log) -> pd.DataFrame:
        """Another library's lists as they are scored."""
        users, items, ranks = self._closed_up(lists, lists.item.ids)[0]
        columns = {"user": self.users.take(users), "item": lists.item.ids.take(items)}
        return pd.DataFrame(columns | {"rank": ranks})

    def _closed_up(self, lists: Log, catalogue: Ids) -> tuple[Entries, np.ndarray]:
        """Ranks only give the order: lists close up over repeats and over filtered items."""
        everything = np.ones(len(catalogue), bool)
        allowed = everything if self._items is None else catalogue.mask(self._items)
        users, items = lists.user.codes_in(self.users), lists.item.codes_in(catalogue)
        repeats = interruptibly(len(lists), pd.Index(lists.pair_keys()).duplicated)
        kept = (users != MISSING) & allowed[items] & ~repeats
        if self._exclude_seen and self._past is not None:
            kept &= ~self._past.has_pair(lists)
        order = np.flatnonzero(kept)[stable_order(users[kept])]
        users, items = users[order], items[order]
        ranks = np.arange(1, len(users) + 1) - users.searchsorted(users)
        return Entries(users, items, ranks), allowed

    def _match(
        self, blocks: Iterable[Entries], metrics: list[Metric], catalogue: Ids, allowed: Any
    ) -> Hits:
        """`allowed` picks the candidates out of an array by item code."""
        truth = self._truth(catalogue)
        of_lists = {metric: np.zeros(len(self.users)) for metric in metrics if metric.is_of_lists}
        measures = None if self._past is None else ListMeasures(self._past, self.users, catalogue)
        best_ranks = np.full(len(catalogue), np.iinfo(np.int64).max)
        hit_users, hit_ranks = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for block in blocks:
            if len(block.users):
                is_hit = np.ravel(truth[block.users, block.items])
                hit_users.append(block.users[is_hit])
                hit_ranks.append(block.ranks[is_hit])
                np.minimum.at(best_ranks, block.items, block.ranks)
            for metric, values in of_lists.items():
                assert measures is not None
                measures.measure(metric, block, values)
        users, ranks = np.concatenate(hit_users), np.concatenate(hit_ranks)
        return Hits(users, ranks, self._truth_sizes, best_ranks[allowed], of_lists)


def candidate_ids(items: Any) -> np.ndarray | None:
    """`items` as an array, since an iterator would be empty for the second model."""
    return None if items is None else id_list(items, "items", "item")


def _without_seen(test: Log, past: Past) -> Log:
    repeats = past.has_pair(test)
    if repeats.all():
        raise ValueError(
            "every test pair is also in the training log, so none may be recommended; "
            "split the log first, or set exclude_seen=False (--no-exclude-seen)"
        )
    if not repeats.any():
        return test
    warn(
        f"{len(np.unique(test.pair_keys()[repeats])):,} test pairs are already seen in training "
        "and were left out; exclude_seen=False (--no-exclude-seen) counts them"
    )
    return test.select(~repeats)


def _block_entries(blocks: Iterable[Ranked]) -> Iterator[Entries]:
    first_user = 0
    for top_items, *_ in blocks:
        listed = top_items != MISSING
        users, places = np.nonzero(listed)
        yield Entries(users + first_user, top_items[listed], places + 1)
        first_user += len(top_items)


def ranked_lists(frame: Any) -> Log:
    """A frame of user, item and rank as a log in order of rank."""
    frame = to_pandas(frame)
    try:
        *_, given = (frame[find_column(frame.columns, name)] for name in ("user", "item", "rank"))
    except ValueError as error:
        raise ValueError(f"{error}. Lists need the columns user, item and rank") from None
    ranks = numbers_or_nan(given)
    if np.isnan(ranks).any():
        raise ValueError(f"rank must be a number, not {given[np.isnan(ranks)].tolist()[0]!r}")
    return as_log(Interactions.from_frame(frame.iloc[stable_order(ranks)]))
