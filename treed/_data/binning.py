"""Learning a feature from a training column: a number's cuts, and a category's pooled levels."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, weighted_moments
from treed._data.columns import SECONDS_A_DAY, Levels, check_spread
from treed._data.features import CategoricalFeature, NumericFeature, UnpooledFeature

RARE_WEIGHT = 10  # a level is rare below both this weight and this share of the total
RARE_SHARE = 0.01
CUT_PRECISION = 1e-6  # how far a cut may be rounded, as a share of the column's range


def learn_numeric(
    name: str,
    values: NDArray[Any],
    weights: Floats,
    max_bins: int,
    *,
    is_time: bool,
    is_round: bool = False,
) -> NumericFeature:
    """Bins and moments. They come from the distinct values, so weights equal repeated rows."""
    values = np.ascontiguousarray(values, dtype=np.float64)
    present = ~np.isnan(values)
    has_missing = not present.all()
    if has_missing:
        values, weights = values[present], weights[present]
    if len(values) == 0:
        return NumericFeature(name, True, np.empty(0), 0.0, 0.0, is_time)
    if weights.min() == weights.max():  # a plain sort is several times quicker
        distinct, counts = np.unique(values, return_counts=True)
        mass = counts * weights[0]
    else:
        distinct, inverse = np.unique(values, return_inverse=True)
        mass = np.bincount(inverse, weights)
    span = distinct[-1] - distinct[0]
    check_spread(span, f"column {name!r}")
    ends = _bin_ends(mass, max_bins)
    lows, highs = distinct[ends], distinct[ends + 1]
    cuts: Any = (
        list(map(_time_between, lows, highs)) if is_time else _cuts_between(lows, highs, span)
    )
    if is_round and not is_time:
        cuts = _round_cuts(distinct, ends, np.array(cuts))
    mean, sd = weighted_moments(distinct, mass)
    return NumericFeature(name, has_missing, np.array(cuts), mean, sd, is_time)


def with_limits(
    feature: NumericFeature, values: NDArray[Any], weights: Floats, limits: tuple[float, float]
) -> NumericFeature:
    """With the moments of the clipped values, and a cut moved to each gap beyond the limits."""
    present = ~np.isnan(values)
    values, (low, high), cuts = values[present].astype(np.float64), limits, feature.cuts.copy()
    mean, sd = weighted_moments(np.clip(values, low, high), weights[present])
    before = values.max(where=values < low, initial=-np.inf)
    after = values.min(where=values > high, initial=np.inf)
    for start, end, inwards in ((before, low, 0), (high, after, 1)):
        at = np.searchsorted(cuts, start)
        if np.isfinite(end - start) and at == np.searchsorted(cuts, end) and len(cuts) > 2:
            cuts[np.clip(at - inwards, 0, len(cuts) - 1)] = (
                _time_between(start, end)
                if feature.is_time
                else shortest_decimal((start + end) / 2, (end - start) / 4)
            )
    return replace(feature, cuts=cuts, mean=mean, sd=sd)


def _bin_ends(mass: Floats, max_bins: int) -> NDArray[np.intp]:
    """The last distinct value of each quantile bin but the highest.

    A value heavier than a bin counts as one bin, so that a column that is mostly zeros keeps
    its other bins for the rest.
    """
    if len(mass) <= max_bins:
        return np.arange(len(mass) - 1)
    ordered = np.sort(np.partition(mass, -max_bins)[-max_bins:])
    lighter = mass.sum() - ordered.sum() + np.cumsum(ordered)
    capped = np.minimum(mass, (lighter / np.arange(1, max_bins + 1)).min())
    middles = np.cumsum(capped) - capped / 2
    bins = np.minimum(middles / capped.sum() * max_bins, max_bins - 1).astype(np.intp)
    return np.flatnonzero(np.diff(bins))


def _cuts_between(lows: Floats, highs: Floats, span: float) -> Floats:
    """Midpoints, with as few digits as will do; printed in full, they route as the tree does."""
    middles, tolerances = (lows + highs) / 2, np.minimum((highs - lows) / 4, span * CUT_PRECISION)
    cuts = np.array(list(map(shortest_decimal, middles.tolist(), tolerances.tolist())))
    with np.errstate(over="ignore"):  # a float32 column is compared with the cut as a float32
        separates = (lows <= cuts) & (cuts < highs) & (cuts.astype(np.float32) != highs)
    return np.where(separates, cuts, lows)


def _round_cuts(distinct: Floats, ends: NDArray[np.intp], cuts: Floats) -> Floats:
    """The roundest number near each cut. It may pass a third of the values in either bin."""
    slack = np.diff(ends, prepend=-1, append=len(distinct) - 1) // 3
    lows, highs = distinct[ends - slack[:-1]], distinct[ends + 1 + slack[1:]]
    # Between two neighbouring values a cut stays off both, unless all are whole numbers.
    is_whole = (distinct[np.append(ends, -1)] % 1 == 0).all() and (lows % 1 == 0).all()
    widest = np.where(is_whole, np.maximum((highs - lows) / 2, 1), (highs - lows) / 2.001)
    powers, rounded = np.floor(np.log10(widest)), cuts
    for multiple, power in ((1, powers), (5, powers), (1, powers + 1), (1, powers + 2)):
        step = multiple * 10.0 ** np.maximum(power, 0)
        scale = 10.0 ** np.maximum(-power, 0)  # dividing by it gives the nearest double
        near = np.ceil(cuts * scale / step - 0.5) * step / scale + 0.0
        is_inside = (lows < near) | ((lows == near) & ((highs - lows == 1) & is_whole))
        with np.errstate(over="ignore"):
            is_inside &= (near < highs) & (near.astype(np.float32) != highs)
        rounded = np.where(is_inside, near, rounded)
    return rounded


def _time_between(low: float, high: float) -> float:
    """The midnight before the midpoint if that will do, and otherwise a whole second."""
    midnight = math.floor((low + high) / 2)
    seconds = (round(low * SECONDS_A_DAY) + round(high * SECONDS_A_DAY)) // 2
    return float(midnight) if midnight >= low else seconds / SECONDS_A_DAY


def shortest_decimal(value: float, tolerance: float) -> float:
    """The number with the fewest digits within `tolerance` of `value`."""
    # Numbers of `fewest` digits lie over two tolerances apart, so a shorter one is found too.
    fewest = int(math.log10(abs(value)) - math.log10(2 * tolerance)) if value and tolerance else 1
    for digits in range(max(fewest, 1), 17):
        if abs((short := float(f"{value:.{digits}g}")) - value) <= tolerance:
            return short
    return float(value)


def learn_categorical(
    name: str, column: Levels, weights: Floats, max_levels: int | None
) -> CategoricalFeature:
    """Rank the levels by weight, and pool those that are rare or beyond `max_levels`, if given."""
    levels, position = np.unique(np.array(column.names, dtype=object), return_inverse=True)
    weight_of_name = np.bincount(column.codes + 1, weights, minlength=len(column.names) + 1)
    mass = np.bincount(position, weight_of_name[1:], minlength=len(levels))
    levels, mass = levels[mass > 0], mass[mass > 0]
    n_common = int(np.sum(mass >= min(RARE_WEIGHT, RARE_SHARE * mass.sum())))
    rank = np.argsort(np.argsort(-mass, kind="stable"))
    codes: NDArray[Any] = rank.astype(np.int32)
    if max_levels is not None:
        codes = np.minimum(rank, min(n_common, max_levels - 1)).astype(np.uint8)
    return (UnpooledFeature if max_levels is None else CategoricalFeature)(
        name=name,
        has_missing=bool(weight_of_name[0] > 0),
        levels=levels.tolist(),
        level_codes=codes,
        shares=np.bincount(codes, mass) / weights.sum(),
        is_text=column.is_text,
    )
