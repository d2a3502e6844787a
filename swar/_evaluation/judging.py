"""Matching ranked lists, from a model or a frame, against held-out pairs."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from swar._common.frames import find_column, to_pandas
from swar._common.warning import warn
from swar._data.ids import MISSING, Ids, id_list
from swar._data.interactions import Interactions, as_log, numbers_or_nan
from swar._data.log import Log
from swar._evaluation.metrics import Hits
from swar._models.base import Recommender, fitted_state
from swar._scoring.queries import Filters, known_queries
from swar._scoring.scorer import Ranked


class Entries(NamedTuple):
    """Entries of ranked lists, in order of user and then rank."""

    users: np.ndarray
    items: np.ndarray
    ranks: np.ndarray


class Judge:
    """Holds the truth: each test user's items, less the pairs of the `seen` log."""

    def __init__(self, test: Log, seen: Log | None, items: Any, exclude_seen: bool) -> None:
        if not len(test):
            raise ValueError("the test log is empty")
        if seen is not None:
            test = _without_seen(test, seen)
        self.users = test.user.ids
        self._test, self._seen, self._items = test, seen, candidate_ids(items)
        self._exclude_seen = exclude_seen
        self._truth_sizes = np.diff(test.touched().indptr)

    def count_cold(self, known_users: Ids) -> int:
        return int(np.count_nonzero(known_users.lookup(self.users.values) == MISSING))

    def hits_of_model(self, model: Recommender, n: int, client: Any = None) -> Hits:
        """A user who is new to the model gets the popular items."""
        _, index, formula, scorer, _ = fitted_state(model)
        queries = known_queries(index, formula, index.schema.users.lookup(self.users.values))
        queries = Filters(self._items, None, self._exclude_seen, fill=True).applied(queries, index)
        allowed = slice(None) if self._items is None else index.item_codes[queries.candidates]
        size = scorer.block_size(n)
        blocks = scorer.rank_blocks(queries, n, block_size=size, n_jobs=model.n_jobs, client=client)
        with closing(blocks):
            return self._match(_block_entries(blocks), index.schema.items, allowed)

    def hits_of_lists(self, lists: Log, known_items: Ids | None) -> Hits:
        """Ranks only give the order: lists close up over repeats and over filtered items."""
        catalogue = lists.item.ids.union(known_items or self._test.item.ids)
        everything = np.ones(len(catalogue), bool)
        allowed = everything if self._items is None else catalogue.mask(self._items)
        users, items = lists.user.codes_in(self.users), lists.item.codes_in(catalogue)
        kept = (users != MISSING) & allowed[items] & ~pd.Index(lists.pair_keys()).duplicated()
        if self._seen is not None:
            kept &= ~lists.is_pair_in(self._seen)
        order = np.flatnonzero(kept)[np.argsort(users[kept], kind="stable")]
        users, items = users[order], items[order]
        ranks = np.arange(1, len(users) + 1) - users.searchsorted(users)
        return self._match([Entries(users, items, ranks)], catalogue, allowed)

    def _match(self, blocks: Iterable[Entries], catalogue: Ids, allowed: Any) -> Hits:
        """`allowed` picks the candidates out of an array by item code."""
        items = self._test.item.codes_in(catalogue)
        known = items != MISSING
        truth = sparse.csr_array(
            (known[known], (self._test.user.codes[known], items[known])),
            shape=(len(self.users), len(catalogue)),
        )
        best_ranks = np.full(len(catalogue), np.iinfo(np.int64).max)
        hit_users, hit_ranks = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for block in blocks:
            if len(block.users):
                is_hit = np.ravel(truth[block.users, block.items])
                hit_users.append(block.users[is_hit])
                hit_ranks.append(block.ranks[is_hit])
                np.minimum.at(best_ranks, block.items, block.ranks)
        users, ranks = np.concatenate(hit_users), np.concatenate(hit_ranks)
        return Hits(users, ranks, self._truth_sizes, best_ranks[allowed])


def candidate_ids(items: Any) -> np.ndarray | None:
    """`items` as an array, since an iterator would be empty for the second model."""
    return None if items is None else id_list(items, "items", "item")


def _without_seen(test: Log, seen: Log) -> Log:
    repeats = test.is_pair_in(seen)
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
    return as_log(Interactions.from_frame(frame.iloc[np.argsort(ranks, kind="stable")]))
