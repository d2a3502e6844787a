"""The general form's options, and the arrays that they give for one index.

docs/swar-method.md has the formulas. The baselines are settings of the same form.
An optional term is a field of `Formula`, a function that fills its fields of `Terms`, and a
line in `OPTIONAL_TERMS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from swar import _core
from swar._data.ids import Codes
from swar._index.index import Index
from swar._index.rows import Reals, Rows

# m_b is smoothed as if each item also had this many takers, one of them new.
MOMENTUM_PRIOR_TAKERS = 5
MAX_SIMILARITY_DIGITS = 150
SEQUENCE_AGES = ("holder_ages", "target_ages", "taker_ages")


@dataclass(frozen=True)
class Formula:
    """Checked options. The defaults count co-occurrences: every s_i is 1 and no D_a divides."""

    adjustment: float | None = None
    similarity_power: float = 0.0
    query_power: float = 0.0
    length_power: float = 0.0
    idf_power: float = 0.0
    support_power: float = 0.0
    vote_penalty: float = 0.0
    popularity_penalty: float = 0.0
    crowding_penalty: float = 0.0
    base_rate: float = 0.0
    relative_similarity: bool = False
    counts_self: bool = False  # whether a known user is their own neighbour
    max_neighbors: int | None = None
    max_antecedent: int = 1
    min_support: int = 2
    half_life: float | None = None
    sequence_half_life: float | None = None
    sequence_floor: float = 0.0
    trend_half_life: float | None = None  # in the log's unit of time; for dates, microseconds
    momentum_half_life: float | None = None  # likewise
    momentum_power: float = 1.0
    event_weights: tuple[float, ...] = ()  # by event code

    def optional_terms(self) -> list[OptionalTerm]:
        return [term for term in OPTIONAL_TERMS if getattr(self, term.switch)]

    def extras(self) -> list[str]:
        """The extras that an index needs for this formula."""
        return [name for term in self.optional_terms() for name in term.extras]


@dataclass(frozen=True)
class Terms:
    """All that a kernel needs of a model. An array of None is a term that is switched off."""

    formula: Formula
    holders: Rows  # by feature: the users who hold it
    targets: Rows  # by user: the item ranks that they took, with t_ib
    takers: Rows  # the transpose of `targets`
    item_codes: Codes  # by rank
    item_ranks: Codes  # by code, and then MISSING
    supports: Codes  # by feature
    similarity_scales: Reals  # by user: |x_i|^−length_power
    neighbour_length: float  # the |y_i| to expect of a neighbour, for estimates of cost
    event_weights: Reals | None = None  # by feature
    overlap_weights: Reals | None = None  # by feature: support(a)^−idf_power
    vote_scales: Reals | None = None  # by user: |y_i|^−vote_penalty
    item_scales: Reals | None = None  # by rank: f_b
    scale_ceilings: Reals | None = None  # the largest item scale in each block of ranks
    user_masses: Reals | None = None  # by user: T_i
    base_rates: Reals | None = None  # by rank: base_rate · T_b / T
    sequence_curve: Reals | None = None  # by gap: 2^(−gap / sequence_half_life)
    ages: tuple[Codes, ...] = ()  # with a sequence curve: beside holders, targets and takers

    @classmethod
    def of(cls, index: Index, formula: Formula) -> Terms:
        _check_similarities(index, formula)
        history_sizes = index.histories.lengths()
        terms = cls(
            formula=formula,
            holders=index.holders,
            targets=index.targets,
            takers=index.takers,
            item_codes=index.item_codes,
            item_ranks=index.item_ranks,
            supports=index.supports,
            similarity_scales=np.power(history_sizes, -formula.length_power, dtype=np.float64),
            neighbour_length=float(np.average(index.targets.lengths(), weights=history_sizes)),
        )
        for term in formula.optional_terms():
            if term.add is not None:
                terms = term.add(terms, index, getattr(formula, term.switch))
        return terms


def _event_weights(terms: Terms, index: Index, weights: tuple[float, ...]) -> Terms:
    return replace(terms, event_weights=np.take(weights, index.feature_keys % len(weights)))


def _idf(terms: Terms, index: Index, power: float) -> Terms:
    return replace(terms, overlap_weights=_penalty(index.supports, power))


def _vote_penalty(terms: Terms, index: Index, power: float) -> Terms:
    return replace(terms, vote_scales=_penalty(index.targets.lengths(), power))


def _popularity_penalty(terms: Terms, index: Index, power: float) -> Terms:
    return _items_scaled(terms, _penalty(index.popularity, power))


def _momentum(terms: Terms, index: Index, half_life: float) -> Terms:
    """m_b is the smoothed share of b's takers who are new."""
    newness = _faded(-index.extras["first_taken"], half_life)
    new_takers = np.bincount(index.targets.columns, newness, len(index.popularity))
    momentum = (1 + new_takers) / (index.popularity + MOMENTUM_PRIOR_TAKERS)
    return _items_scaled(terms, momentum**terms.formula.momentum_power)


def _trend(terms: Terms, index: Index, half_life: float) -> Terms:
    targets = index.targets._replace(values=_faded(-index.extras["last_taken"], half_life))
    return replace(terms, targets=targets, takers=targets.transposed(len(index.item_codes)))


def _base_rate(terms: Terms, index: Index, rate: float) -> Terms:
    item_masses = _row_sums(terms.takers)
    base_rates = rate * item_masses / (item_masses.sum() or 1)
    return replace(terms, user_masses=_row_sums(terms.targets), base_rates=base_rates)


def _sequence(terms: Terms, index: Index, half_life: float) -> Terms:
    gaps = np.arange(index.extras["feature_ages"].max() + 2)
    ages = tuple(index.extras[name] for name in SEQUENCE_AGES)
    return replace(terms, sequence_curve=_faded(gaps, half_life), ages=ages)


class OptionalTerm(NamedTuple):
    switch: str  # the field of `Formula` whose value `add` gets; None, 0 and () are off
    add: Callable[[Terms, Index, Any], Terms] | None  # None where only the queries change
    extras: tuple[str, ...] = ()  # those of the index that it reads


OPTIONAL_TERMS = (
    OptionalTerm("half_life", None, ("feature_ages",)),
    OptionalTerm("event_weights", _event_weights),
    OptionalTerm("idf_power", _idf),
    OptionalTerm("vote_penalty", _vote_penalty),
    OptionalTerm("popularity_penalty", _popularity_penalty),
    OptionalTerm("momentum_half_life", _momentum, ("first_taken",)),
    OptionalTerm("trend_half_life", _trend, ("last_taken",)),
    OptionalTerm("base_rate", _base_rate),  # after the trend, whose t_ib it sums
    OptionalTerm("sequence_half_life", _sequence, ("feature_ages", *SEQUENCE_AGES)),
)


def _items_scaled(terms: Terms, factors: Reals) -> Terms:
    scales = factors if terms.item_scales is None else factors * terms.item_scales
    ceilings = np.maximum.reduceat(scales, np.arange(0, len(scales), _core.ITEMS_PER_CEILING))
    return replace(terms, item_scales=scales, scale_ceilings=ceilings)


def _check_similarities(index: Index, formula: Formula) -> None:
    """Each power is within its own limits, but together they may still overflow."""
    users, features = len(index.user_codes), len(index.supports)
    weight = max([1.0, *formula.event_weights])
    overlap_digits = np.log10(features * weight) + max(0, -formula.idf_power) * np.log10(users)
    scale_digits = max(0, -formula.length_power) * np.log10(features)
    if formula.similarity_power * overlap_digits + scale_digits > MAX_SIMILARITY_DIGITS:
        raise ValueError(
            f"similarity_power={formula.similarity_power:g} could overflow on this log; lower it, "
            "or bring idf_power, length_penalty and event_weights nearer their defaults"
        )


def _faded(elapsed: np.ndarray, half_life: float) -> Reals:
    with np.errstate(over="ignore", under="ignore"):
        return np.exp2(-elapsed / half_life)


def _penalty(counts: np.ndarray, power: float) -> Reals:
    """counts^−power. A count of 0 scales nothing, so it may stand as 1."""
    return np.maximum(counts, 1) ** -float(power)


def _row_sums(rows: Rows) -> Reals:
    lengths = rows.lengths()
    sums = lengths.astype(np.float64)
    if rows.values is not None and len(rows.values):
        sums[lengths > 0] = np.add.reduceat(rows.values, rows.offsets[:-1][lengths > 0])
    return sums
