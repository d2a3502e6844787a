"""Queries whose histories go on past the fit: what the index holds of a user, then more rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from swar._data.ids import MISSING, Codes, IdColumn, paired
from swar._index.index import Index
from swar._index.rows import Rows
from swar._scoring.queries import Audience, Features, event_codes, known_queries, refuse_events
from swar._scoring.scorer import Queries
from swar._scoring.terms import Formula


class Recent(NamedTuple):
    """The columns of a log that the model was not fitted on."""

    user: IdColumn
    item: IdColumn
    event: IdColumn | None
    time: np.ndarray | None


def audience_queries(
    index: Index, formula: Formula, audience: Audience, recent: Recent | None
) -> Queries:
    held = known_queries(index, formula, audience)
    if recent is None:
        return held
    rows, held_rows = pd.factorize(held.rows)  # a row for each distinct user
    rows = rows.astype(np.int32)
    owners = np.where(held_rows < len(index.user_codes), held_rows, MISSING).astype(np.int32)
    row_of_user = audience.rows_by_code(rows)[audience.recent_codes]
    is_aged = formula.ages_histories(index) or formula.repeat_weight or index.layout.max_history
    events, features = _new_events(index, formula, recent, row_of_user, len(owners), bool(is_aged))
    steps = _step_counts(events) if is_aged else None

    assert held.histories is not None
    histories = held.histories
    if is_aged:
        histories = histories._replace(values=index.extras.get("feature_ages"))
    histories = _aged_by(histories.reordered(owners), steps, index.first_trait)
    histories = histories.joined(events._replace(columns=features.numbers[events.columns]))
    targets = features.target_ranks[events.columns]
    taken = events._replace(columns=targets).where(targets != MISSING)
    takings = None
    if held.takings is not None:
        takings = _aged_by(held.takings.reordered(owners), steps, len(index.item_codes))
        takings = takings.joined(taken.distinct(each_age=True))
    return Queries(
        rows,
        _capped(index, histories.distinct()),
        known=False,
        seen=index.seen.reordered(owners).joined(taken._replace(values=None)),
        owners=owners,
        strays=features.strays,
        takings=takings,
    )


def _new_events(
    index: Index, formula: Formula, recent: Recent, row_of_user: Codes, count: int, is_aged: bool
) -> tuple[Rows, Features]:
    """Each row's events, as positions in the features. Without times, each is a step in order."""
    rows, kinds = row_of_user[recent.user.codes], recent.item.codes
    given = np.arange(len(rows)) if recent.time is None and is_aged else recent.time
    times = (given - given[:1]).astype(np.float64) if is_aged and given is not None else None
    items, events = np.arange(len(recent.item.ids)), None
    if index.schema.events is None:
        refuse_events("recent", [] if recent.event is None else recent.event.ids.values.tolist())
    else:
        if recent.event is None:  # a bare item stands for it under each target event
            codes = index.layout.target_codes(index.schema)
            places: np.ndarray = np.tile(np.arange(len(codes)), len(rows))
            rows, kinds = rows.repeat(len(codes)), kinds.repeat(len(codes))
            times = None if times is None else times.repeat(len(codes))
        else:
            codes = event_codes("recent", index.schema.events, recent.event.ids.values)
            places = recent.event.codes
        kinds, keys = pd.factorize(paired(kinds, len(codes), places))
        items, places = np.divmod(keys, max(len(codes), 1))
        kinds, events = kinds.astype(np.int32), codes[places]
    features = Features.of(index, formula, recent.item.ids.values, items, events)
    if (rows == MISSING).any():
        asked = rows != MISSING
        rows, kinds, times = rows[asked], kinds[asked], None if times is None else times[asked]
    grouped = Rows.grouped(rows, kinds, count, times)
    return grouped.aged(grouped) if is_aged else grouped, features


def _step_counts(events: Rows) -> np.ndarray:
    """The number of distinct times in each row."""
    steps, filled = np.zeros(len(events.offsets) - 1), events.lengths() > 0
    if filled.any():
        steps[filled] = np.maximum.reduceat(events.reals, events.offsets[:-1][filled]) + 1
    return steps


def _aged_by(rows: Rows, steps: np.ndarray | None, first_ageless: int) -> Rows:
    if steps is None:
        return rows
    ages = steps.repeat(rows.lengths()) * (rows.columns < first_ageless)
    return rows._replace(values=ages if rows.values is None else ages + rows.values)


def _capped(index: Index, histories: Rows) -> Rows:
    """`max_history` does not count a user's attributes."""
    limit = index.layout.max_history
    if limit is None or histories.longest() <= limit:
        return histories
    is_trait = (histories.columns >= index.first_trait) & (histories.columns < len(index.supports))
    events = histories.where(~is_trait)
    kept = events.youngest(limit, same_draw=True)  # a row's place in the batch must not matter
    return events.trimmed(limit, kept).joined(histories.where(is_trait))
