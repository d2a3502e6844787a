"""Similar items by shared takers, on a log where the kernel would walk a bot's pairs."""

from typing import Any, NamedTuple

import numpy as np

from swar._common.parallel import Control, map_tasks
from swar._index.index import Index
from swar._scoring.pair_counts import PairCounts, crossed, find_bots
from swar._scoring.scorer import Queries
from swar._scoring.terms import falling_order

BOT_RATIO = 20  # to all others' pairs, each of which costs about so much more here
FEW_LISTS = 100  # these are quicker walked than the counts are set up


class _Job(NamedTuple):
    pairs: PairCounts
    items: np.ndarray  # ranks, by list
    allowed: np.ndarray  # by rank
    scales: np.ndarray  # by rank
    leaders: dict[int, tuple[np.ndarray, np.ndarray]]  # by mask: the bots' best ranks, and counts
    n: int


def lists_past_bots(
    index: Index, queries: Queries, penalty: float, n: int, where: dict[str, Any]
) -> list[np.ndarray] | None:
    """Each entry's list, place, item rank and score, or None where the kernel is quicker."""
    bots = find_bots(index.targets, index.targets, BOT_RATIO)
    if not len(bots) or len(queries.rows) <= FEW_LISTS:
        return None
    count = len(index.item_codes)
    pairs = PairCounts(index.targets, index.targets, (count, count), bots)
    allowed = np.ones(count, bool) if queries.allowed is None else queries.allowed.view(bool)
    scales, n = np.maximum(index.popularity, 1) ** -penalty, min(n, count)
    leaders = {}
    for mask, counts in pairs.of_bots(queries.rows):
        ranks = np.flatnonzero(allowed & (counts > 0))
        ranks = ranks[falling_order(counts[ranks] * scales[ranks])[: n + 1]]  # one may be its own
        leaders[mask] = ranks, counts[ranks]
    job = _Job(pairs, queries.rows, allowed, scales, leaders, n)
    parts = map_tasks(_block, job, pairs.blocks(queries.rows, n), label="recommending", **where)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _block(job: _Job, lists: np.ndarray, _: Control) -> tuple[np.ndarray, ...]:
    items = job.items[lists]
    masks, parts = job.pairs.feature_masks[items], [job.pairs.of_people(items)]
    for mask in np.unique(masks[masks > 0]).tolist():
        parts.append(crossed(np.flatnonzero(masks == mask), *job.leaders[mask]))
    found = np.concatenate(parts, axis=1)
    # A pair that is there twice keeps its first count, the full one.
    found = found[:, np.unique(found[0] << 32 | found[1], return_index=True)[1]]
    rows, ranks, counts = found[:, job.allowed[found[1]] & (found[1] != items[found[0]])]
    scores = counts * job.scales[ranks]
    order = falling_order(scores)
    order = order[np.argsort(rows[order], kind="stable")]
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    listed = order[places < job.n]
    return lists[rows[listed]], places[places < job.n], ranks[listed], scores[listed]
