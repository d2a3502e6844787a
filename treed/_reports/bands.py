"""Bands of a feature as text that reads well in a spreadsheet and can be read back.

A number's band is an interval such as (18, 25], or `missing`. A category's is a JSON list of
levels, such as ["north", "south"] or [1, 2], in which null is a missing value.
"""

import json
import math
import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from treed._data.columns import SECONDS_A_DAY, level_name
from treed._data.features import CategoricalFeature, ColumnFeature
from treed._reports.text import number_text, time_text

MISSING = "missing"
INTERVAL = re.compile(r"\(([^,]+),([^,]+)[\])]")
DATE = re.compile(r"\d{4}-\d\d-\d\d")
NUMBER_WORDS = {"True": "true", "False": "false", "inf": "Infinity", "-inf": "-Infinity"}  # in JSON


@dataclass(frozen=True)
class Band:
    """Numbers above one bound and up to the other, or some levels, or only missing values."""

    bounds: tuple[float, float] | None = None
    levels: tuple[str, ...] = ()
    has_missing: bool = False
    is_time: bool = False
    is_text: bool = False

    def __str__(self) -> str:
        if self.bounds is not None:
            return "({}, {}]".format(*map(self._bound_text, self.bounds))
        if not self.levels:
            return MISSING
        members = [
            json.dumps(level, ensure_ascii=False)
            if self.is_text
            else NUMBER_WORDS.get(level, level)
            for level in self.levels
        ]
        return f"[{', '.join(members + ['null'] * self.has_missing)}]"

    def _bound_text(self, bound: float) -> str:
        return (
            time_text(bound).strip("'")
            if self.is_time and math.isfinite(bound)
            else number_text(bound)
        )


def band_of(feature: ColumnFeature, codes: Iterable[int]) -> Band:
    """Of a sum's codes. A number's are neighbouring bins, or the missing values alone."""
    given = sorted(codes)
    present = [code for code in given if code < feature.n_codes]
    if isinstance(feature, CategoricalFeature):
        levels = tuple(feature.levels_of(present))
        return Band(levels=levels, has_missing=len(present) < len(given), is_text=feature.is_text)
    if not present:
        return Band(has_missing=True)
    if feature.is_truth and feature.n_codes == 2:
        return Band(levels=tuple(str(bool(code)) for code in present))
    edges = [-math.inf, *feature.cuts.tolist(), math.inf]
    return Band((edges[present[0]], edges[present[-1] + 1]), is_time=feature.is_time)


def read_band(text: str) -> Band:
    text = text.strip()
    try:
        if text.casefold() == MISSING:
            return Band(has_missing=True)
        if interval := INTERVAL.fullmatch(text):
            ends = [end.strip() for end in interval.groups()]
            is_time = any(map(DATE.match, ends))
            above, up_to = (_bound(end, is_time) for end in ends)
            if above < up_to:
                return Band((above, up_to), is_time=is_time)
        elif isinstance(members := json.loads(text), list) and members:
            present = [member for member in members if member is not None]
            levels = tuple(level_name(member, "it") for member in present)
            is_text = any(isinstance(member, str) for member in present)
            return Band(levels=levels, has_missing=None in members, is_text=is_text)
    except (ValueError, TypeError, RecursionError):
        pass
    raise ValueError(
        f"{reprlib.repr(text)} is no band. Write a rising interval such as (18, 25], "
        f'a list such as ["north", "south"], or {MISSING}'
    )


def _bound(text: str, is_time: bool) -> float:
    if not is_time or text.lstrip("+-").casefold() == "inf":
        return float(text)
    return int(np.datetime64(text, "s").astype(np.int64)) / SECONDS_A_DAY
