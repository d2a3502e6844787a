"""For each of some items, the others that go with it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swar._data.ids import MISSING, Codes
from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.bot_lists import lists_past_bots
from swar._scoring.filters import Filters
from swar._scoring.likeness import AttributeFormula
from swar._scoring.pair_rules import PairRules
from swar._scoring.queries import Audience
from swar._scoring.scorer import Queries, Scorer
from swar._scoring.terms import Formula, Terms

ORDERS = ("confidence", "cosine")


def similar_items(
    pairs: PairRules, asked: Audience, filters: Filters, n: int, sort_by: str, **where: Any
) -> pd.DataFrame:
    """By shared takers; for an item with none by attributes; for an unknown one, by popularity.

    `where` is `n_jobs` and `client`.
    """
    index = pairs.index
    ranks = index.item_ranks[np.minimum(asked.codes, len(index.item_codes))]
    takers = np.where(ranks == MISSING, 0, index.popularity[ranks])
    penalty = 0.5 * (sort_by == "cosine")
    routes = {"takers": (takers > 0, Formula(popularity_penalty=penalty))}
    if index.catalogue is not None:
        by_cosine = Formula(attributes=AttributeFormula())
        routes["attributes"] = ((takers == 0) & (ranks != MISSING), by_cosine)
    routes["popularity"] = (ranks == MISSING, Formula())
    parts = [
        _lists(index, formula, ranks, np.flatnonzero(chosen), filters, n, where).assign(source=name)
        for name, (chosen, formula) in routes.items()
        if chosen.any() or name == "takers"
    ]
    found = pd.concat(parts).sort_values("list", kind="stable") if parts[1:] else parts[0]
    lists, others, scores = (found[name].to_numpy() for name in ("list", "other", "score"))
    supports, popularity = takers[lists], index.popularity[others]
    counts = np.rint(scores * popularity**penalty * (supports > 0)).astype(np.int64)

    columns: dict[str, Any] = {"item": asked.ids()[lists]}
    if index.labels is not None:
        codes = np.where(ranks == MISSING, MISSING, asked.codes)
        columns["label"] = index.labels.take(codes[lists], allow_fill=True)
    columns |= pairs.item_columns("similar_item", "similar_label", others)
    with np.errstate(invalid="ignore"):  # the measures of an item with no takers are undefined
        columns |= pairs.measures(supports, others, counts)
        if sort_by == "cosine":
            cosines = counts / np.sqrt(supports * popularity)
            columns["cosine"] = np.where(supports > 0, cosines, scores)
    columns["rank"] = found["rank"].to_numpy()
    if index.catalogue is not None:
        columns["source"] = found["source"].array
    return pd.DataFrame(columns)


def _lists(
    index: Index,
    formula: Formula,
    ranks: Codes,
    lists: np.ndarray,
    filters: Filters,
    n: int,
    where: dict[str, Any],
) -> pd.DataFrame:
    """Each item is a query whose one feature is the item, held by its takers."""
    items = np.arange(len(index.item_codes) + 1)
    alone = Rows(items, items[:-1].astype(np.int32))
    terms = replace(Terms.of(index, formula), holders=index.takers)
    if terms.likeness is not None:
        terms = replace(terms, likeness=terms.likeness._replace(feature_items=alone.columns))
    scorer = Scorer(replace(terms, supports=index.popularity.astype(np.int32)))
    filters = filters._replace(fill=bool((ranks[lists] == MISSING).any()))
    queries = filters.applied(Queries(ranks[lists], alone, known=False, seen=alone), index, scorer)
    found = None
    if formula.attributes is None and not filters.fill:
        found = lists_past_bots(index, queries, formula.popularity_penalty, n, where)
    if found is None:
        [ranked] = scorer.rank_blocks(queries, n, block_size=max(len(lists), 1), **where)
        listed = ranked.items != MISSING
        found = [*np.nonzero(listed), index.item_ranks[ranked.items[listed]], ranked.scores[listed]]
    rows, places, others, scores = found
    return pd.DataFrame({"list": lists[rows], "other": others, "score": scores, "rank": places + 1})
