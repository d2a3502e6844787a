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
from numpy.typing import NDArray

from swar import _core
from swar._data.ids import Codes
from swar._index.catalogue import Catalogue
from swar._index.index import Index
from swar._index.rows import Reals, Rows
from swar._scoring.likeness import AttributeFormula, Likeness

# m_b is smoothed as if each item also had this many takers, one of them new.
MOMENTUM_PRIOR_TAKERS = 5
MAX_SIMILARITY_DIGITS = 150
MAX_CROWD_SCALE = 1e25  # sums of such products stay within single precision
GOLDEN_STEP = 0x9E3779B9  # 2^32 over the golden ratio, whose multiples spread evenly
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
    crowding_sample: int | None = None
    base_rate: float = 0.0
    relative_similarity: bool = False
    counts_self: bool = False  # whether a known user is their own neighbour
    max_neighbors: int | None = None
    max_antecedent: int = 1
    min_support: int = 2
    half_life: float | None = None
    sequence_half_life: float | None = None
    sequence_floor: float = 0.0
    sequence_lookback: float = 0.0
    vote_half_life: float | None = None
    trend_half_life: float | None = None  # in the log's unit of time; for dates, microseconds
    momentum_half_life: float | None = None  # likewise
    momentum_power: float = 1.0
    popularity_half_life: float | None = None  # likewise
    now: float = 0.0  # likewise, counted from the log's last time
    event_weights: tuple[float, ...] = ()  # by event code
    trait_weight: float = 1.0
    attributes: AttributeFormula | None = None
    repeat_weight: float = 0.0
    repeat_half_life: float | None = None
    repeat_rate_power: float = 0.0

    def ages_histories(self, index: Index) -> bool:
        if self.attributes is None or index.catalogue is None:
            return self.half_life is not None
        return self.half_life is not None or self.attributes.half_life is not None

    def reads_dates(self) -> bool:
        return bool(self.trend_half_life or self.momentum_half_life or self.popularity_half_life)

    def optional_terms(self) -> list[OptionalTerm]:
        return [term for term in OPTIONAL_TERMS if getattr(self, term.switch)]

    def extras(self) -> list[str]:
        """The extras that an index needs for this formula."""
        names = [name for term in self.optional_terms() for name in term.extras]
        fades_attributes = self.attributes is not None and self.attributes.half_life
        return names + ["feature_ages"] * bool(fades_attributes)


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
    crowd: Rows | None = None  # by user: the targets that crowding counts
    crowd_scales: NDArray[np.float32] | None = None  # by rank, if those are a sample: f_b, rounded
    user_masses: Reals | None = None  # by user: T_i
    base_rates: Reals | None = None  # by rank: base_rate · T_b / T
    sequence_curve: Reals | None = None  # by gap: 2^(−gap / sequence_half_life)
    ages: tuple[Codes, ...] = ()  # with a sequence curve: beside holders, targets and takers
    catalogue: Catalogue | None = None
    likeness: Likeness | None = None
    repeat_rates: Reals | None = None  # by rank: rate_b^repeat_rate_power
    recent_popularity: Reals | None = None  # by rank
    fill_order: Codes | None = None  # ranks; None is by popularity

    @property
    def blends(self) -> bool:
        return self.likeness is not None or self.repeat_rates is not None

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
            similarity_scales=_penalty(history_sizes, formula.length_power),
            neighbour_length=float(np.average(index.targets.lengths(), weights=history_sizes)),
            event_weights=_feature_weights(index, formula),
            catalogue=index.catalogue,
        )
        for term in formula.optional_terms():
            if term.add is not None:
                terms = term.add(terms, index, getattr(formula, term.switch))
        return terms


def _feature_weights(index: Index, formula: Formula) -> Reals | None:
    if not formula.event_weights and formula.trait_weight == 1:
        return None
    by_event = formula.event_weights or (1.0,)
    weights = np.take(by_event, index.feature_keys % len(by_event))
    weights[index.first_trait :] = formula.trait_weight
    return weights


def _idf(terms: Terms, index: Index, power: float) -> Terms:
    return replace(terms, overlap_weights=_penalty(index.supports, power))


def _vote_penalty(terms: Terms, index: Index, power: float) -> Terms:
    return replace(terms, vote_scales=_penalty(index.targets.lengths(), power))


def _popularity_penalty(terms: Terms, index: Index, power: float) -> Terms:
    return _items_scaled(terms, _penalty(index.popularity, power))


def _momentum(terms: Terms, index: Index, half_life: float) -> Terms:
    """m_b is the smoothed share of b's takers who are new."""
    newness = _faded_since(terms, index.extras["first_taken"], half_life)
    new_takers = np.bincount(index.targets.columns, newness, len(index.popularity))
    momentum = (1 + new_takers) / (index.popularity + MOMENTUM_PRIOR_TAKERS)
    return _items_scaled(terms, momentum**terms.formula.momentum_power)


def _crowding(terms: Terms, index: Index, _: float) -> Terms:
    limit = terms.formula.crowding_sample
    if limit is None:
        return replace(terms, crowd=index.targets)
    scales = np.ones(len(index.popularity)) if terms.item_scales is None else terms.item_scales
    mantissas, exponents = np.frexp(scales.clip(1 / MAX_CROWD_SCALE, MAX_CROWD_SCALE))
    rounded = np.ldexp(np.round(256 * mantissas), exponents - 8).astype(np.float32)
    return replace(terms, crowd=_crowd_sample(index, limit), crowd_scales=rounded)


def _crowd_sample(index: Index, limit: int) -> Rows:
    """Every user favours the same items, and popular ones most, so that the samples overlap."""
    if index.targets.longest() <= limit:
        return index.targets
    draws = np.arange(1, len(index.popularity) + 1, dtype=np.uint32) * np.uint32(GOLDEN_STEP)
    turns = np.floor(draws / np.maximum(index.popularity, 1))
    waiting = index.targets._replace(values=turns[index.targets.columns])
    return index.targets.trimmed(limit, waiting.youngest(limit, same_draw=True))


def _trend(terms: Terms, index: Index, half_life: float) -> Terms:
    trends = _faded_since(terms, index.extras["last_taken"], half_life)
    targets = index.targets._replace(values=trends)
    return replace(terms, targets=targets, takers=targets.transposed(len(index.item_codes)))


def _vote_fading(terms: Terms, index: Index, half_life: float) -> Terms:
    curve = _age_curve(index, half_life)

    def faded(rows: Rows, ages: Codes) -> Rows:
        return rows._replace(values=curve[ages] * (1 if rows.values is None else rows.values))

    return replace(
        terms,
        targets=faded(terms.targets, index.extras["target_ages"]),
        takers=faded(terms.takers, index.extras["taker_ages"]),
    )


def _recent_popularity(terms: Terms, index: Index, half_life: float) -> Terms:
    freshness = _faded_since(terms, index.extras["last_taken"], half_life)
    popularity = np.bincount(index.targets.columns, freshness, len(index.popularity)).astype(float)
    return replace(terms, recent_popularity=popularity, fill_order=falling_order(popularity))


def _repeats(terms: Terms, index: Index, _: float) -> Terms:
    rates = index.extras["repeat_rates"] ** terms.formula.repeat_rate_power
    return replace(terms, repeat_rates=rates)


def _attributes(terms: Terms, index: Index, options: AttributeFormula) -> Terms:
    if index.catalogue is None:
        return terms
    return replace(terms, likeness=Likeness.of(index, index.catalogue, options))


def _base_rate(terms: Terms, index: Index, rate: float) -> Terms:
    item_masses = terms.takers.sums()
    base_rates = rate * item_masses / (item_masses.sum() or 1)
    return replace(terms, user_masses=terms.targets.sums(), base_rates=base_rates)


def _sequence(terms: Terms, index: Index, half_life: float) -> Terms:
    ages = tuple(index.extras[name] for name in SEQUENCE_AGES)
    return replace(terms, sequence_curve=_age_curve(index, half_life), ages=ages)


class OptionalTerm(NamedTuple):
    switch: str  # the field of `Formula` whose value `add` gets; None, 0 and () are off
    add: Callable[[Terms, Index, Any], Terms] | None  # None where only the queries change
    extras: tuple[str, ...] = ()  # those of the index that it reads


OPTIONAL_TERMS = (
    OptionalTerm("half_life", None, ("feature_ages",)),
    OptionalTerm("idf_power", _idf),
    OptionalTerm("vote_penalty", _vote_penalty),
    OptionalTerm("popularity_penalty", _popularity_penalty),
    OptionalTerm("momentum_half_life", _momentum, ("first_taken",)),
    OptionalTerm("crowding_penalty", _crowding),  # after the two that make f_b, which it rounds
    OptionalTerm("trend_half_life", _trend, ("last_taken",)),
    OptionalTerm("vote_half_life", _vote_fading, ("feature_ages", *SEQUENCE_AGES[1:])),
    OptionalTerm("base_rate", _base_rate),  # after the two that make t_ib, which it sums
    OptionalTerm("attributes", _attributes),
    OptionalTerm("repeat_weight", _repeats, ("takings", "repeat_rates")),
    OptionalTerm("popularity_half_life", _recent_popularity, ("last_taken",)),
    OptionalTerm("sequence_half_life", _sequence, ("feature_ages", *SEQUENCE_AGES)),
)


def _items_scaled(terms: Terms, factors: Reals) -> Terms:
    scales = factors if terms.item_scales is None else factors * terms.item_scales
    ceilings = np.maximum.reduceat(scales, np.arange(0, len(scales), _core.ITEMS_PER_CEILING))
    return replace(terms, item_scales=scales, scale_ceilings=ceilings)


def _check_similarities(index: Index, formula: Formula) -> None:
    """Each power is within its own limits, but together they may still overflow."""
    users, features = len(index.user_codes), len(index.supports)
    weight = max([1.0, formula.trait_weight, *formula.event_weights])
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


def _faded_since(terms: Terms, times: Reals, half_life: float) -> Reals:
    """A time after `now` counts as now."""
    return _faded(np.maximum(terms.formula.now - times, 0), half_life)


def _age_curve(index: Index, half_life: float) -> Reals:
    return _faded(np.arange(index.extras["feature_ages"].max() + 2), half_life)


def falling_order(scores: np.ndarray) -> Codes:
    """Positions by falling score. Rounding lets sums tie that differ only by their order."""
    mantissas, exponents = np.frexp(scores)
    return np.argsort(-np.ldexp(mantissas.round(8), exponents), kind="stable").astype(np.int32)


def _penalty(counts: np.ndarray, power: float) -> Reals:
    """counts^−power. A count of 0 scales nothing, so it may stand as 1."""
    return np.maximum(counts, 1) ** -float(power)
