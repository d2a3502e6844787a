"""The general form's options, and the arrays that they give for one index.

docs/swar-method.md has the formulas. The baselines are settings of the same form.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from swar import _core
from swar._data.ids import Codes
from swar._index.building import Ages, Index
from swar._index.rows import Reals, Rows

# m_b is smoothed as if each item also had this many takers, one of them new.
MOMENTUM_PRIOR_TAKERS = 5
MAX_SIMILARITY_DIGITS = 150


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
    event_weights: Reals | None = None  # by event code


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
    event_weights: Reals | None  # by feature
    overlap_weights: Reals | None  # by feature: support(a)^−idf_power
    similarity_scales: Reals  # by user: |x_i|^−length_power
    vote_scales: Reals | None  # by user: |y_i|^−vote_penalty
    item_scales: Reals | None  # by rank: popularity(b)^−popularity_penalty · m_b^momentum_power
    scale_ceilings: Reals | None  # the largest item scale in each block of ranks
    user_masses: Reals | None  # by user: T_i
    base_rates: Reals | None  # by rank: base_rate · T_b / T
    sequence_curve: Reals | None  # by gap: 2^(−gap / sequence_half_life)
    ages: Ages | None  # with a sequence curve
    neighbour_length: float  # the |y_i| to expect of a neighbour, for estimates of cost

    @classmethod
    def of(cls, index: Index, formula: Formula) -> Terms:
        targets, takers = index.targets, index.takers
        if formula.trend_half_life is not None:
            targets = targets._replace(values=_faded(-index.last_taken, formula.trend_half_life))
            takers = targets.transposed(len(index.item_codes))
        event_weights = user_masses = base_rates = ages = sequence_curve = None
        if formula.event_weights is not None:
            event_weights = formula.event_weights[index.feature_keys % index.event_count]
        if formula.base_rate:
            user_masses, item_masses = _row_sums(targets), _row_sums(takers)
            base_rates = formula.base_rate * item_masses / (item_masses.sum() or 1)
        if formula.sequence_half_life is not None:
            ages = index.ages
            gaps = np.arange(index.feature_ages.max() + 2)
            sequence_curve = _faded(gaps, formula.sequence_half_life)
        item_scales, scale_ceilings = _item_scales(index, formula)
        _check_similarities(index, formula)
        history_sizes, target_sizes = index.histories.lengths(), targets.lengths()
        return cls(
            formula=formula,
            holders=index.holders,
            targets=targets,
            takers=takers,
            item_codes=index.item_codes,
            item_ranks=index.item_ranks,
            supports=index.supports,
            event_weights=event_weights,
            overlap_weights=_penalty(index.supports, formula.idf_power),
            similarity_scales=np.power(history_sizes, -formula.length_power, dtype=np.float64),
            vote_scales=_penalty(target_sizes, formula.vote_penalty),
            item_scales=item_scales,
            scale_ceilings=scale_ceilings,
            user_masses=user_masses,
            base_rates=base_rates,
            sequence_curve=sequence_curve,
            ages=ages,
            neighbour_length=float(np.average(target_sizes, weights=history_sizes)),
        )


def _item_scales(index: Index, formula: Formula) -> tuple[Reals | None, Reals | None]:
    """The scales and their ceilings. m_b is the smoothed share of b's takers who are new."""
    scales = _penalty(index.popularity, formula.popularity_penalty)
    if formula.momentum_half_life is not None:
        newness = _faded(-index.first_taken, formula.momentum_half_life)
        new_takers = np.bincount(index.targets.columns, newness, len(index.popularity))
        momentum = (1 + new_takers) / (index.popularity + MOMENTUM_PRIOR_TAKERS)
        scales = momentum**formula.momentum_power * (1 if scales is None else scales)
    if scales is None:
        return None, None
    return scales, np.maximum.reduceat(scales, np.arange(0, len(scales), _core.ITEMS_PER_CEILING))


def _check_similarities(index: Index, formula: Formula) -> None:
    """Each power is within its own limits, but together they may still overflow."""
    users, features = len(index.log.users), len(index.supports)
    weight = 1.0 if formula.event_weights is None else max(1.0, formula.event_weights.max())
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


def _penalty(counts: np.ndarray, power: float) -> Reals | None:
    """counts^−power. A count of 0 scales nothing, so it may stand as 1."""
    return np.maximum(counts, 1) ** -float(power) if power else None


def _row_sums(rows: Rows) -> Reals:
    lengths = rows.lengths()
    sums = lengths.astype(np.float64)
    if rows.values is not None and len(rows.values):
        sums[lengths > 0] = np.add.reduceat(rows.values, rows.offsets[:-1][lengths > 0])
    return sums
