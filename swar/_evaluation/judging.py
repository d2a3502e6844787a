"""Matching ranked lists, from a model or a frame, against held-out pairs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from swar._common.frames import find_column, to_pandas
from swar._common.warning import warn
from swar._data.ids import MISSING, Ids
from swar._data.interactions import Interactions, numbers_or_nan
from swar._evaluation.metrics import Hits
from swar._scoring.queries import id_list

if TYPE_CHECKING:
    from swar._models.base import Recommender


class Entries(NamedTuple):
    """Entries of ranked lists, in order of user and then rank."""

    users: np.ndarray
    items: np.ndarray
    ranks: np.ndarray


class Judge:
    """Holds the truth: each test user's items, less the pairs of the `seen` log."""

    def __init__(
        self, test: Interactions, seen: Interactions | None, items: Any, exclude_seen: bool
    ) -> None:
        if not len(test):
            raise ValueError("the test log is empty")
        if seen is not None:
            test = _without_seen(test, seen)
        self.users = test._user.ids
        self._test, self._seen, self._items = test, seen, candidate_ids(items)
        self._exclude_seen = exclude_seen
        self._truth_sizes = np.diff(test.to_matrix()[0].indptr)

    def count_cold(self, known_users: Ids) -> int:
        return int(np.count_nonzero(known_users.lookup(self.users.values) == MISSING))

    def hits_of_model(self, model: Recommender, n: int, client: Any = None) -> Hits:
        catalogue = model._log._item.ids
        allowed = self._allowed(catalogue)
        blocks: Any = model._top_items(
            model._log._user.ids.lookup(self.users.values),
            min(n, len(catalogue)),
            None if self._items is None else allowed,
            self._exclude_seen,
            client,
        )
        with closing(blocks):
            return self._match(_block_entries(blocks), catalogue, allowed)

    def hits_of_lists(self, lists: Interactions, known_items: Ids | None) -> Hits:
        """Ranks only give the order: lists close up over repeats and over filtered items."""
        catalogue = lists._item.ids.union(known_items or self._test._item.ids)
        allowed = self._allowed(catalogue)
        users, items = lists._user.codes_in(self.users), lists._item.codes_in(catalogue)
        kept = (users != MISSING) & allowed[items] & ~pd.Index(lists._pair_keys()).duplicated()
        if self._seen is not None:
            kept &= ~lists._is_pair_in(self._seen)
        order = np.flatnonzero(kept)[np.argsort(users[kept], kind="stable")]
        users, items = users[order], items[order]
        ranks = np.arange(1, len(users) + 1) - users.searchsorted(users)
        return self._match([Entries(users, items, ranks)], catalogue, allowed)

    def _allowed(self, catalogue: Ids) -> np.ndarray:
        if self._items is None:
            return np.ones(len(catalogue), bool)
        return catalogue.mask(self._items)

    def _match(self, blocks: Iterable[Entries], catalogue: Ids, allowed: np.ndarray) -> Hits:
        items = self._test._item.codes_in(catalogue)
        known = items != MISSING
        truth = sparse.csr_array(
            (known[known], (self._test._user.codes[known], items[known])),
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


def _without_seen(test: Interactions, seen: Interactions) -> Interactions:
    repeats = test._is_pair_in(seen)
    if repeats.all():
        raise ValueError(
            "every test pair is also in the training log, so none may be recommended; "
            "split the log first, or set exclude_seen=False (--no-exclude-seen)"
        )
    if not repeats.any():
        return test
    warn(
        f"{len(np.unique(test._pair_keys()[repeats])):,} test pairs are already seen in training "
        "and were left out; exclude_seen=False (--no-exclude-seen) counts them"
    )
    return test._select(~repeats)


def _block_entries(blocks: Iterable[np.ndarray]) -> Iterator[Entries]:
    first_user = 0
    for top_items in blocks:
        listed = top_items != MISSING
        users, places = np.nonzero(listed)
        yield Entries(users + first_user, top_items[listed], places + 1)
        first_user += len(top_items)


def ranked_lists(frame: Any) -> Interactions:
    """A frame of user, item and rank as a log in order of rank."""
    frame = to_pandas(frame)
    try:
        *_, given = (frame[find_column(frame.columns, name)] for name in ("user", "item", "rank"))
    except ValueError as error:
        raise ValueError(f"{error}. Lists need the columns user, item and rank") from None
    ranks = numbers_or_nan(given)
    if np.isnan(ranks).any():
        raise ValueError(f"rank must be a number, not {given[np.isnan(ranks)].tolist()[0]!r}")
    return Interactions.from_frame(frame.iloc[np.argsort(ranks, kind="stable")])
