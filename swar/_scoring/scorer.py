"""Running the kernels on queries: one inline, or blocks of them on threads or a cluster."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.parallel import Control, map_tasks, thread_count
from swar._data.ids import MISSING, Codes
from swar._index.rows import Reals, Rows
from swar._scoring.terms import Terms, falling_order

Workspace = TypeVar("Workspace", _core.Ranker, _core.Explainer)

LANES = 32  # queries that the kernel sieves together
ROWS_PER_BLOCK = 2**19
MAX_TASK_QUERIES = 1024
MAX_TASK_ROWS = 2**18
TASKS_PER_THREAD = 4
CLUSTER_THREADS = 16  # a guess, which only sizes the tasks
# What one entry costs, where a voter's item costs 1.
HOLDER_COST, SAMPLED_CROWD_COST, EXACT_CROWD_COST, SEQUENCE_COST = 8, 2, 5, 5

_UNSTOPPED = Control()


class Queries(NamedTuple):
    """Query k is row `rows[k]` of each table of rows; a row that a table lacks is empty."""

    rows: Codes
    histories: Rows | None  # features, with ages if they count; an unknown one is past the last
    known: bool  # whether the rows are the log's users
    seen: Rows  # the ranks of its own target items
    exclude_seen: bool = True
    excluded: Rows | None = None  # item ranks
    allowed: NDArray[np.uint8] | None = None  # by item rank
    candidates: Codes | None = None  # the allowed ranks, in the order of filling
    fill: bool = True
    owners: Codes | None = None  # if not `known`: each row's user in the index, or MISSING
    strays: Rows | None = None  # one row: each unknown feature's item rank and event weight
    takings: Rows | None = None  # item ranks with their ages, once for each time
    own_candidates: Rows | None = None  # in place of `allowed` and `candidates`
    boosts: Reals | None = None  # by item rank
    largest_boost: float = 1.0
    limits: Codes | None = None  # by attribute: how many items of a list may have it


class Ranked(NamedTuple):
    """A row for each query and a column for each rank."""

    items: Codes  # the log's item codes, MISSING after a short list
    scores: Reals
    reasons: Codes  # then by reason and member: features, padded with MISSING
    sources: Codes  # then by reason: see `Explained`
    contributions: Reals  # then by reason


class Explained(NamedTuple):
    """A row for each part of a score."""

    features: Codes  # by member, padded with MISSING; outside a rule, one item's rank
    sources: Codes  # _core.RULE, _core.REPEAT or an attribute
    confidences: Reals
    supports: NDArray[np.int64]
    contributions: Reals


class Scorer:
    """A formula over an index. Any number of threads may use it at once."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._formula = _core.FormulaView(terms)
        self._idle: dict[type, list[Any]] = {_core.Ranker: [], _core.Explainer: []}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.terms,)

    def block_size(self, rows_per_query: int) -> int:
        """The number of queries whose lists make a block of a handy size."""
        return max(1, ROWS_PER_BLOCK // min(rows_per_query, len(self.terms.item_codes)))

    def fill_order(self, boosts: Reals | None) -> Codes | None:
        """The ranks in the order in which they complete a list. None is ascending."""
        return self.terms.fill_order

    def rank_blocks(
        self,
        queries: Queries,
        n: int,
        reasons: int = 0,
        *,
        block_size: int,
        n_jobs: int | None,
        client: Any = None,
    ) -> Generator[Ranked, None, None]:
        """Yield the lists of `block_size` queries at a time, in order. There is always a block."""
        count = len(queries.rows)
        candidates = self.terms.item_codes if queries.candidates is None else queries.candidates
        own = queries.own_candidates
        n = min(n, len(candidates) if own is None else own.longest())
        if count <= 1 and client is None:
            yield self.rank(queries, range(count), n, reasons, _UNSTOPPED)
            return
        starts = range(0, max(count, 1), block_size)
        blocks = [range(start, min(start + block_size, count)) for start in starts]
        order = _alike_together(queries, block_size)
        threads = thread_count(n_jobs) if client is None else CLUSTER_THREADS
        tasks = [list(_split(block, count, n * (1 + reasons), threads)) for block in blocks]
        results = map_tasks(
            _rank_task,
            (self, queries._replace(rows=queries.rows[order]), n, reasons),
            [task for block_tasks in tasks for task in block_tasks],
            n_jobs=n_jobs,
            client=client,
            label="recommending",
        )
        with closing(results):  # type: ignore[type-var]
            for block, block_tasks in zip(blocks, tasks, strict=True):
                ranked = self._allocate(len(block), n, reasons)
                for task, part in zip(block_tasks, islice(results, len(block_tasks)), strict=True):
                    places = order[task.start : task.stop] - block.start
                    for field in range(len(ranked)):
                        ranked[field][places] = part[field]
                yield ranked

    def rank(self, queries: Queries, task: range, n: int, reasons: int, control: Control) -> Ranked:
        """The lists of a range of queries, on this thread. `n` is at most the candidates."""
        ranked = self._allocate(len(task), n, reasons)
        if not ranked.items.size:
            return ranked
        view = _core.QueriesView(queries)
        with self._workspace(_core.Ranker) as ranker:
            ranker.rank(view, task.start, control.stop, ranked.items, ranked.scores)
        if reasons and not control.stop[0]:
            ranked.reasons.fill(MISSING)
            ranked.sources.fill(_core.RULE)
            ranks = self.terms.item_ranks[np.where(ranked.scores > 0, ranked.items, MISSING)]
            with self._workspace(_core.Explainer) as explainer:
                explainer.find_reasons(view, task.start, control.stop, ranks, *ranked[2:])
        return ranked

    def score_blocks(self, queries: Queries, *, n_jobs: int | None, client: Any = None) -> Reals:
        """The scores of each query's own candidates, one query after another."""
        count = len(queries.rows)
        if count <= 1 and client is None:
            return self.score(queries, range(count), _UNSTOPPED)
        threads = thread_count(n_jobs) if client is None else CLUSTER_THREADS
        tasks = list(_split(range(count), count, 1, threads))
        parts = map_tasks(
            _score_task, (self, queries), tasks, n_jobs=n_jobs, client=client, label="scoring"
        )
        return np.concatenate([np.empty(0), *parts])

    def score(self, queries: Queries, task: range, control: Control) -> Reals:
        scores = np.empty(len(_own_candidates(queries, task)))
        with self._workspace(_core.Ranker) as ranker:
            ranker.score(_core.QueriesView(queries), task.start, task.stop, control.stop, scores)
        return scores

    def work(self, queries: Queries) -> float:
        """The entries that the rules walk, each weighted by its rough cost. No clock is read."""
        view, formula = _core.QueriesView(queries), self.terms.formula
        with self._workspace(_core.Ranker) as ranker:
            counts = [ranker.count_entries(view, query) for query in range(len(queries.rows))]
        per_crowded = EXACT_CROWD_COST if formula.crowding_sample is None else SAMPLED_CROWD_COST
        per_vote = 1 if formula.sequence_half_life is None else SEQUENCE_COST
        return float(np.sum(counts, axis=0) @ [HOLDER_COST, per_crowded, per_vote])

    def explain(self, queries: Queries, item_rank: int) -> Explained:
        """The first query's parts of an item's score."""
        with self._workspace(_core.Explainer) as explainer:
            count = explainer.prepare(_core.QueriesView(queries), 0, item_rank)
            explained = Explained(
                np.full((count, self.terms.formula.max_antecedent), MISSING, np.int32),
                np.empty(count, np.int32),
                np.zeros(count),
                np.zeros(count, np.int64),
                np.empty(count),
            )
            explainer.explain(item_rank, *explained)
        return explained

    def _allocate(self, count: int, n: int, reasons: int) -> Ranked:
        return Ranked(
            np.empty((count, n), np.int32),
            np.empty((count, n)),
            np.empty((count, n, reasons, self.terms.formula.max_antecedent), np.int32),
            np.empty((count, n, reasons), np.int32),
            np.zeros((count, n, reasons)),
        )

    @contextmanager
    def _workspace(self, kind: type[Workspace]) -> Iterator[Workspace]:
        """Reuse saves each query a pass over the catalogue. One that failed is not put back."""
        try:
            workspace = self._idle[kind].pop()
        except IndexError:
            workspace = kind(self._formula)
        yield workspace
        self._idle[kind].append(workspace)


class PopularityScorer(Scorer):
    """No rule fires: the lists are all fill, and an item's score is its popularity."""

    def fill_order(self, boosts: Reals | None) -> Codes | None:
        if boosts is None:
            return self.terms.fill_order
        return falling_order(self._scores(np.arange(len(boosts)), boosts))

    def score(self, queries: Queries, task: range, control: Control) -> Reals:
        return self._scores(_own_candidates(queries, task), queries.boosts)

    def rank(self, queries: Queries, task: range, n: int, reasons: int, control: Control) -> Ranked:
        all_fill = queries._replace(histories=None, fill=True)
        ranked = super().rank(all_fill, task, n, reasons, control)
        if not control.stop[0]:
            ranked.scores[:] = self._scores(self.terms.item_ranks[ranked.items], queries.boosts)
            if not queries.fill:
                ranked.items[ranked.scores == 0] = MISSING
        return ranked

    def explain(self, queries: Queries, item_rank: int) -> Explained:
        """One rule, whose antecedent is empty."""
        ranks, users = np.array([item_rank]), np.array([len(self.terms.similarity_scales)])
        nothing, rule = np.full((1, 1), MISSING, np.int32), np.array([_core.RULE], np.int32)
        score = self._scores(ranks, queries.boosts)
        return Explained(nothing, rule, self._takers(ranks) / users, users, score)

    def _scores(self, ranks: np.ndarray, boosts: Reals | None) -> Reals:
        recent = self.terms.recent_popularity
        scores = self._takers(ranks).astype(np.float64) if recent is None else recent[ranks]
        return scores if boosts is None else scores * boosts[ranks]

    def _takers(self, ranks: np.ndarray) -> np.ndarray:
        return self.terms.takers.offsets[ranks + 1] - self.terms.takers.offsets[ranks]


def _own_candidates(queries: Queries, task: range) -> Codes:
    assert queries.own_candidates is not None
    return queries.own_candidates.reordered(queries.rows[task.start : task.stop]).columns


def _score_task(shared: tuple[Scorer, Queries], task: range, control: Control) -> Reals:
    scorer, queries = shared
    return scorer.score(queries, task, control)


def _rank_task(shared: tuple[Scorer, Queries, int, int], task: range, control: Control) -> Ranked:
    scorer, queries, n, reasons = shared
    return scorer.rank(queries, task, n, reasons, control)


def _alike_together(queries: Queries, block_size: int) -> np.ndarray:
    """Each block's queries in the order of their rows, in which the index has alike users near."""
    blocks = np.arange(len(queries.rows)) // block_size
    rows: np.ndarray = queries.rows
    if queries.owners is not None and queries.histories is not None:  # not the index's own rows
        by_features = np.argsort(queries.histories.alike_together())[rows]
        owners = queries.owners[rows]
        rows = np.where(owners == MISSING, owners.max(initial=0) + 1 + by_features, owners)
    return np.argsort(blocks << 32 | rows + 1)


def _split(block: range, count: int, row_size: int, threads: int) -> Iterator[range]:
    """Tasks shrink towards the last of `count` queries, so that the threads finish together."""
    largest = max(1, min(MAX_TASK_QUERIES, MAX_TASK_ROWS // max(row_size, 1)))
    while block:
        groups = (count - block.start) // (LANES * TASKS_PER_THREAD * threads) + 1
        size = min(LANES * groups, largest)
        yield block[:size]
        block = block[size:]
