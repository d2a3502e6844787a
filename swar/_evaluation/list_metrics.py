"""Metrics of the lists themselves, which need to know what came before them and not the truth."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from swar._data.attribute_table import AttributeTable
from swar._data.ids import MISSING, Ids
from swar._data.log import Log
from swar._evaluation.metrics import Metric
from swar._index.catalogue import Catalogue


class Entries(NamedTuple):
    """Entries of ranked lists, in order of user and then rank."""

    users: np.ndarray
    items: np.ndarray
    ranks: np.ndarray


class Past(NamedTuple):
    """The target events of training and of `recent`, and the items' attributes."""

    train: Log
    recent: Log | None
    attributes: AttributeTable | None

    @classmethod
    def of(
        cls, events: list[Any], train: Log, recent: Log | None, attributes: AttributeTable | None
    ) -> Past:
        """`events` has each model's `target_events`. A row counts if it does for any of them."""
        if events and all(each is not None for each in events):
            train = train.select(np.any([train.has_event(e, "target_events") for e in events], 0))
            if recent is not None and recent.event is not None:
                recent = recent.select(np.any(list(map(recent.event.is_in, events)), axis=0))
        return cls(train, recent, attributes)

    def logs(self) -> list[Log]:
        return [self.train] if self.recent is None else [self.train, self.recent]

    def has_pair(self, log: Log) -> np.ndarray:
        return np.any([log.is_pair_in(taken) for taken in self.logs()], axis=0)


def pair_matrix(log: Log, users: Ids, items: Ids) -> sparse.csr_array:
    """By the codes of other ids, whether a log has the pair."""
    rows, columns = log.user.codes_in(users), log.item.codes_in(items)
    known = (rows != MISSING) & (columns != MISSING)
    cells = (rows[known], columns[known])
    return sparse.csr_array((known[known], cells), shape=(len(users), len(items)))


def check_measurable(metrics: list[Metric], past: Past | None) -> None:
    for metric in metrics:
        if metric.is_of_lists and past is None:
            raise ValueError(f"{metric.name} needs the training log; give the lists to compare")
        if metric.kind == "diversity" and past is not None and past.attributes is None:
            raise ValueError(f"{metric.name} needs item_attributes (--item-attributes)")


class ListMeasures:
    """Measures the lists of some users, whose items are codes of a catalogue."""

    def __init__(self, past: Past, users: Ids, catalogue: Ids) -> None:
        self._past, self._users, self._catalogue = past, users, catalogue

    def measure(self, metric: Metric, entries: Entries, values_out: np.ndarray) -> None:
        """Set the values of the users who have entries."""
        users, items, _ = (column[entries.ranks <= metric.k] for column in entries)
        if not len(users):
            return
        lists = users - users[0]
        lengths, block = np.bincount(lists), slice(users[0], users[-1] + 1)
        if metric.kind == "diversity":
            values_out[block] = self._diversity(lists, items, lengths)
            return
        is_novelty = metric.kind == "novelty"
        values = self._surprisals[items] if is_novelty else np.ravel(self._taken[users, items])
        values_out[block] = np.bincount(lists, values) / np.maximum(lengths, 1)

    def _diversity(self, users: np.ndarray, items: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """1 less the mean cosine of a list's pairs, whose cosines sum to |Σv|² − Σ|v|²."""
        shape = (len(lengths), len(self._catalogue))
        sums = sparse.csr_array((np.ones(len(users)), (users, items)), shape=shape) @ self._vectors
        described = np.diff(self._vectors.indptr)[items] > 0
        cosines = np.ravel(sums.power(2).sum(axis=1)) - np.bincount(users, described, len(lengths))
        pairs = lengths * (lengths - 1)
        return np.clip((pairs - cosines) / np.maximum(pairs, 1), 0, 1)

    @cached_property
    def _surprisals(self) -> np.ndarray:
        """−log2 of the share of the training users who took each item, counted as at least one."""
        users = self._past.train.user.ids
        pairs = pair_matrix(self._past.train, users, self._catalogue)
        pairs.sum_duplicates()
        takers = np.bincount(pairs.indices, minlength=len(self._catalogue))
        return np.log2(len(users) / np.maximum(takers, 1))

    @cached_property
    def _taken(self) -> sparse.csr_array:
        first, *others = (
            pair_matrix(log, self._users, self._catalogue) for log in self._past.logs()
        )
        return sum(others, first)

    @cached_property
    def _vectors(self) -> sparse.csr_array:
        table = self._past.attributes
        assert table is not None
        # One more item, with no attributes, stands for all that the table lacks.
        described = Catalogue.of(table, table.owner.codes, len(table.owner.ids) + 1)
        classes = described.classes[table.owner.ids.lookup(self._catalogue.values)]
        offsets, columns, values = described.vectors.reordered(classes)
        shape = (len(classes), max(len(described.vocabulary.values), 1))
        return sparse.csr_array((values, columns, offsets), shape=shape)
