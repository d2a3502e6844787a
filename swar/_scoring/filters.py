"""The options that choose what a list may hold, and in what order it is filled."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.frames import find_column, is_frame, listed, matching_columns, to_pandas
from swar._common.options import check_flag, check_float, check_int
from swar._common.warning import warn
from swar._data.ids import MISSING, Codes, id_array, id_list
from swar._index.index import Index
from swar._index.rows import Reals, Rows
from swar._scoring.queries import Audience
from swar._scoring.scorer import Queries, Scorer

MAX_BOOST = 1e9
NO_LIMIT = np.iinfo(np.int32).max


class Filters(NamedTuple):
    """Options of `recommend`, as the caller gave them."""

    items: Any = None
    exclude: Any = None
    exclude_seen: bool = True
    fill: bool = True
    boost: Any = None
    max_per: Any = None

    def applied(
        self, queries: Queries, index: Index, scorer: Scorer, audience: Audience | None = None
    ) -> Queries:
        """A visitor has no audience."""
        items, exclude, exclude_seen, fill, boost, max_per = self
        if exclude_seen is not True or fill is not True:  # a copy would slow the usual query
            queries = queries._replace(
                exclude_seen=check_flag("exclude_seen", exclude_seen), fill=check_flag("fill", fill)
            )
        if boost is not None:
            queries = boosted(queries, index, boost)
        if max_per is not None:
            queries = queries._replace(limits=_limits(index, max_per))
        if exclude is not None and is_frame(exclude):
            if audience is None:
                raise TypeError("exclude must be a list of items here, not a frame")
            pairs = _pair_rows(index, audience, queries, to_pandas(exclude))
            queries, exclude = queries._replace(excluded=pairs), None
        own = None
        if audience is not None and items is not None and is_frame(items):
            frame = to_pandas(items)
            if matching_columns(frame.columns, "user"):
                own, items = _pair_rows(index, audience, queries, frame), None
        order = scorer.fill_order(queries.boosts)
        if items is None and exclude is None and own is None:
            return queries if order is None else queries._replace(candidates=order)
        allowed = item_mask(index, items, "items")
        if exclude is not None:
            allowed &= ~item_mask(index, exclude, "exclude")
        if own is not None:
            own = _in_order(own.where(allowed[own.columns]), order)
            return queries._replace(own_candidates=own)
        candidates = np.flatnonzero(allowed) if order is None else order[allowed[order]]
        return queries._replace(
            allowed=allowed.view(np.uint8), candidates=candidates.astype(np.int32)
        )


def item_mask(index: Index, items: Any, option: str) -> np.ndarray:
    """By rank, whether an item is listed. None lists them all, and unknown ids are ignored."""
    if items is None:
        return np.ones(len(index.item_codes), bool)
    if isinstance(items, Mapping):
        raise TypeError(f"{option} must be a list of item ids, not a mapping")
    listed_ranks = np.zeros(len(index.item_ranks), bool)  # the spare last entry takes MISSING
    listed_ranks[index.item_ranks[index.schema.items.lookup(id_list(items, option, "item"))]] = 1
    return listed_ranks[:-1]


def boosted(queries: Queries, index: Index, boost: Any) -> Queries:
    if boost is None:
        return queries
    if not isinstance(boost, Mapping | pd.Series):
        raise TypeError(f"boost must map items to factors, not {type(boost).__name__}")
    items = id_array(list(boost.keys()), "item")
    ranks = index.item_ranks[index.schema.items.lookup(items)]
    if len(ranks) and (ranks == MISSING).all():
        warn(f"boost names no item that the model knows: {listed(items.tolist())}")
    boosts = np.ones(len(index.item_ranks))  # the spare last entry takes MISSING
    boosts[ranks] = [
        check_float(f"boost[{item!r}]", factor, minimum=0, maximum=MAX_BOOST)
        for item, factor in boost.items()
    ]
    factors: Reals = boosts[:-1]
    return queries._replace(boosts=factors, largest_boost=float(factors.max()))


def _limits(index: Index, max_per: Any) -> Codes | None:
    """By attribute, how many items of a list may have it."""
    if not isinstance(max_per, Mapping):
        raise TypeError(f"max_per must map columns of attributes to counts, not {max_per!r}")
    if not max_per:
        return None
    if index.catalogue is None:
        raise ValueError(
            f"max_per={max_per!r} needs the items' attributes; "
            "give fit item_attributes (--item-attributes)"
        )
    vocabulary = index.catalogue.vocabulary
    names = vocabulary.columns.values.tolist()
    by_column = np.full(len(names), NO_LIMIT, np.int32)
    for name, limit in max_per.items():
        try:
            column = names.index(find_column(names, name))
        except ValueError as error:
            raise ValueError(f"max_per, among the items' attributes: {error}") from None
        by_column[column] = min(check_int(f"max_per[{name!r}]", limit, minimum=1), NO_LIMIT)
    return by_column[vocabulary.column_codes]


def _pair_rows(index: Index, audience: Audience, queries: Queries, frame: pd.DataFrame) -> Rows:
    """The item ranks of a frame of user and item, in the rows that `queries` have."""
    pairs = frame[[find_column(frame.columns, "user"), find_column(frame.columns, "item")]].dropna()
    rows = audience.rows_by_code(queries.rows)[audience.lookup(id_array(pairs.iloc[:, 0], "user"))]
    ranks = index.item_ranks[index.schema.items.lookup(pairs.iloc[:, 1])]
    found = (rows != MISSING) & (ranks != MISSING)
    return Rows.grouped(rows[found], ranks[found], queries.rows.max(initial=0) + 1)


def _in_order(rows: Rows, order: Codes | None) -> Rows:
    """Each row's distinct ranks, in the order of filling."""
    if order is None:
        return rows.distinct()
    places = rows._replace(columns=np.argsort(order).astype(np.int32)[rows.columns]).distinct()
    return places._replace(columns=order[places.columns])
