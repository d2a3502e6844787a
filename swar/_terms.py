"""The general form's options, and the arrays that they give for one index.

    r_a      = event_weights[type of a] · 2^(−age_a / half_life)
    s_i      = (Σ_{a ∈ x ∩ x_i} r_a support(a)^−idf_power)^similarity_power
               · |x|^−query_power · |x_i|^−length_power
    w_i      = s_i |y_i|^−vote_penalty Σ_a r_a support(a)^support_power / D_a
    t_ib     = 2^(−(the log's last time − when i last took b) / trend_half_life)
    score(b) = popularity(b)^−popularity_penalty · max(0, Σ_i w_i (t_ib − base_rate T_i T_b / T))

Every model but Popularity is one setting of these.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from swar._ids import Codes
from swar._index import Index
from swar._rows import Reals, Rows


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
    base_rate: float = 0.0
    relative_similarity: bool = False
    counts_self: bool = False  # whether a known user is their own neighbour
    max_neighbors: int | None = None
    max_antecedent: int = 1
    min_support: int = 2
    half_life: float | None = None
    trend_half_life: float | None = None  # in the units of `Timing.target_times`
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
    item_scales: Reals | None  # by rank: popularity(b)^−popularity_penalty
    user_masses: Reals | None  # by user: T_i
    base_rates: Reals | None  # by rank: base_rate · T_b / T
    neighbour_length: float  # the |y_i| to expect of a neighbour, for estimates of cost

    @classmethod
    def of(cls, index: Index, formula: Formula) -> Terms:
        targets, takers = index.targets, index.takers
        if formula.trend_half_life is not None:
            with np.errstate(over="ignore", under="ignore"):
                trends = np.exp2(index.timing.target_times / formula.trend_half_life)
            targets = targets._replace(values=trends)
            takers = targets.transposed(len(index.item_codes))
        event_weights = user_masses = base_rates = None
        if formula.event_weights is not None:
            event_weights = formula.event_weights[index.feature_keys % index.event_count]
        if formula.base_rate:
            user_masses, item_masses = _row_sums(targets), _row_sums(takers)
            base_rates = formula.base_rate * item_masses / (item_masses.sum() or 1)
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
            similarity_scales=history_sizes ** -float(formula.length_power),
            vote_scales=_penalty(target_sizes, formula.vote_penalty),
            item_scales=_penalty(index.popularity, formula.popularity_penalty),
            user_masses=user_masses,
            base_rates=base_rates,
            neighbour_length=float(np.average(target_sizes, weights=history_sizes)),
        )


def _penalty(counts: np.ndarray, power: float) -> Reals | None:
    """counts^−power. A count of 0 scales nothing, so it may stand as 1."""
    return np.maximum(counts, 1) ** -float(power) if power else None


def _row_sums(rows: Rows) -> Reals:
    lengths = rows.lengths()
    sums = lengths.astype(np.float64)
    if rows.values is not None and len(rows.values):
        sums[lengths > 0] = np.add.reduceat(rows.values, rows.offsets[:-1][lengths > 0])
    return sums
