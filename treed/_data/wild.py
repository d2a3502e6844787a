"""Values far beyond the rest of their column, such as a slip of the hand or 99999 for unknown."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.warning import warn
from treed._arrays import Floats, weighted_moments
from treed._data.design import Limits, Values
from treed._data.response import Response
from treed._wild import usual_reach

MEDIAN_ROWS = 4096
MOST_LEFT_OUT = 30  # rows for one column; more can have a leaf of their own
MOST_LEFT_OUT_SHARE = 0.1  # for all columns
TELLING_Z = 4.0
SLIP = 10  # ranges of the other responses
LEAST_SEGMENT, SEGMENT_SHARE = 5, 0.25
AS_IT_IS = "The fit takes such a value as it is"


@dataclass(frozen=True)
class Wild:
    """A column's wild values, and the range of its others."""

    rows: NDArray[np.intp]
    limits: tuple[float, float]
    words: str

    def warn(self, fate: str) -> None:
        warn(f"{self.words}. {fate}")


def find_wild(
    values: NDArray[Any], counts: Floats, where: str, *, is_time: bool = False
) -> Wild | None:
    values = np.asarray(values, dtype=np.float64)
    sample = values[:: 1 + len(values) // MEDIAN_ROWS]
    if not len(sample := sample[~np.isnan(sample)]):
        return None
    distances = np.fmax(np.abs(values - np.quantile(sample, 0.5, method="lower")), 0)
    is_wild = distances > usual_reach(distances, counts)
    if not is_wild.any():
        return None
    limits = float(np.nanmin(values[~is_wild])), float(np.nanmax(values[~is_wild]))
    value, low, high = (
        np.datetime64(math.floor(number), "D") if is_time else f"{number:.{digits}g}"
        for number, digits in zip((values[distances.argmax()], *limits), (15, 6, 6), strict=True)
    )
    rows = np.flatnonzero(is_wild)
    held = (
        f"{value} in 1 row" if len(rows) == 1 else f"values such as {value} in {len(rows):,} rows"
    )
    words = f"{where} holds {held}, far beyond its other values, which lie from {low} to {high}"
    return Wild(rows, limits, words)


def handle_wild(
    found: dict[int, Wild], values: Values, response: Response
) -> tuple[NDArray[np.bool_], Limits]:
    """Which rows to keep, and the limits to clip a regressor to. Each case gets a warning.

    `found` is by column, and may have the exposure's or the offset's.
    """
    counts = response.counts
    is_kept, is_explained = np.ones(len(counts), dtype=bool), np.zeros(len(counts), dtype=bool)
    limits = {}

    def leave_out(wild: Wild) -> bool:
        n_wild = counts[wild.rows].sum()
        room = MOST_LEFT_OUT_SHARE * counts.sum() - counts[~is_kept].sum()
        if fits := bool(n_wild <= min(MOST_LEFT_OUT, room)):
            is_kept[wild.rows] = False
            wild.warn(f"{'That row is' if len(wild.rows) == 1 else 'They are'} left out of the fit")
        return fits

    for column, wild in found.items():
        if _is_borne_out(wild, response):
            is_explained[wild.rows] = True
        elif _is_telling(wild, response) or not leave_out(wild):
            if column in values.by_column:
                limits[column] = wild.limits
                wild.warn("Splits see such a value as it is, and slopes as the nearest usual one")
            else:
                wild.warn(AS_IT_IS)
    own = _wild_response(response, values.offset)
    if (
        own
        and not is_explained[own.rows].all()
        and not (_is_slip(own, values, response) and leave_out(own))
    ):
        own.warn(AS_IT_IS)
    return is_kept, limits


def _wild_response(response: Response, offset: Floats) -> Wild | None:
    if response.classes is not None or response.family.has_trials:
        return None
    y, where = response.values, f"the response {response.name!r}"
    wild = find_wild(y, response.counts, where)
    if wild and offset.any():  # a large exposure may explain it
        net = y - response.family.expected(y, response.weights, offset)
        return wild if find_wild(net, response.counts, where) else None
    return wild


def _is_slip(wild: Wild, values: Values, response: Response) -> bool:
    """Whether wild responses are too far out to be real, and are no segment of their own.

    An amount is never taken for one, as the largest claim may be the one that matters most.
    """
    (low, high), own = wild.limits, response.values[wild.rows]
    if response.family.has_amounts or np.maximum(own - high, low - own).min() < SLIP * (high - low):
        return False
    return response.counts[wild.rows].sum() < LEAST_SEGMENT or not any(
        _share_among(column, column[wild.rows]) < SEGMENT_SHARE
        for column in values.by_column.values()
    )


def _share_among(column: NDArray[Any], own: NDArray[Any]) -> float:
    """The share of rows that a split would have to take along with these values."""
    is_between = (own.min() <= column) & (column <= own.max())
    return float(np.mean(np.isin(column, own) if len(np.unique(own)) <= 2 else is_between))


def _is_borne_out(wild: Wild, response: Response) -> bool:
    """Whether most of those rows have a response that is as far out, so that a slope fits them."""
    if response.classes is not None:
        return False
    others, own = np.delete(response.values, wild.rows), response.values[wild.rows]
    low, high = others.min(), others.max()
    return bool(np.mean((own < 2 * low - high) | (own > 2 * high - low)) > 0.5)


def _is_telling(wild: Wild, response: Response) -> bool:
    """Whether their response differs so clearly that the model should learn it."""
    weights = response.weights[wild.rows]
    for target in response.targets(slice(None)).T:
        mean, sd = weighted_moments(target, response.weights)
        if abs(weights @ (target[wild.rows] - mean)) > TELLING_Z * sd * np.sqrt(weights.sum()):
            return True
    classes = np.delete(response.values, wild.rows)
    return response.classes is not None and len(np.unique(classes)) < len(response.classes)
