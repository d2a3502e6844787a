"""One column as the trees see it: a byte to split on, and terms to regress on."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from swar import _core
from swar._common.frames import listed
from swar._common.warning import warn
from treed._arrays import MISSING_CODE, UNSEEN_CODE, Floats
from treed._data.columns import Columns, Levels

POOLED_NAME = "(other)"
SAME_NUMBER = {"True": "1", "1": "True", "False": "0", "0": "False"}


@dataclass(frozen=True, eq=False)
class NumericFeature:
    """Bin k holds the values above cut k − 1 and at most cut k."""

    name: str
    has_missing: bool
    cuts: Floats
    mean: float
    sd: float
    is_time: bool  # in days since 1970
    is_truth: bool = False  # False and True, as 0 and 1

    @property
    def n_codes(self) -> int:
        return len(self.cuts) + 1

    @property
    def term_levels(self) -> list[str | None]:
        return [None]

    @property
    def term_means(self) -> Floats:
        return np.array([self.mean])

    @property
    def term_scales(self) -> Floats:
        return np.array([self.sd or 1.0])

    def round_step(self, span: float) -> float:
        """A power of ten near the standard deviation and within `span`; whole for whole numbers."""
        step = 10.0 ** math.floor(math.log10(min(2 * self.sd, 1.001 * span) or 1))
        return max(step, 1) if (2 * self.cuts % 1 == 0).all() and len(self.cuts) else step

    def read(self, columns: Columns, position: int) -> NDArray[Any]:
        return columns.days(position) if self.is_time else columns.numbers(position)

    def write_codes(self, values: NDArray[Any], codes_out: NDArray[np.uint8]) -> None:
        _core.bin_values(np.ascontiguousarray(values, dtype=np.float64), self.cuts, codes_out)

    def write_terms(self, values: NDArray[Any], terms_out: Floats) -> None:
        terms_out[0] = values
        terms_out[np.isnan(terms_out)] = self.mean


@dataclass(frozen=True, eq=False)
class CategoricalFeature:
    """Code 0 is the most frequent level, the reference. Pooled levels share the last code."""

    name: str
    has_missing: bool
    levels: list[str]
    level_codes: NDArray[Any]
    shares: Floats  # of the training weight, by code
    is_text: bool

    unseen_code: ClassVar[int] = UNSEEN_CODE
    missing_code: ClassVar[int] = MISSING_CODE
    unseen_fate: ClassVar[str] = "follow the larger branch"

    @property
    def n_codes(self) -> int:
        return len(self.shares)

    @property
    def term_levels(self) -> list[str | None]:
        members = [self.levels_of([code]) for code in range(1, self.n_codes)]
        return [levels[0] if len(levels) == 1 else POOLED_NAME for levels in members]

    @property
    def term_means(self) -> Floats:
        return self.shares[1:]

    @property
    def term_scales(self) -> Floats:
        return np.ones(self.n_codes - 1)

    def levels_of(self, codes: Any) -> list[str]:
        return [self.levels[at] for at in np.flatnonzero(np.isin(self.level_codes, codes))]

    def read(self, columns: Columns, position: int) -> NDArray[Any]:
        found = columns.levels(position)
        codes = self.encode(found)
        if n_rows := np.count_nonzero(codes == self.unseen_code):
            unseen = [name for name in found.names if self._code(name) == self.unseen_code]
            warn(
                f"column {self.name!r} has {len(unseen):,} unseen level{'s' * (len(unseen) > 1)} "
                f"in {n_rows:,} of {len(codes):,} rows. These are the levels that training did "
                f"not have, which {self.unseen_fate}: {listed(unseen)}"
            )
        return codes

    def encode(self, found: Levels) -> NDArray[Any]:
        codes = list(map(self._code, found.names))
        if found.is_text != self.is_text and set(codes) == {self.unseen_code}:
            raise ValueError(
                f"column {self.name!r} holds {'text' if found.is_text else 'numbers'} such as "
                f"{found.names[0]!r}, but in training it held levels such as {self.levels[0]!r}"
            )
        return np.array([*codes, self.missing_code], dtype=self.level_codes.dtype)[found.codes]

    def write_codes(self, values: NDArray[np.uint8], codes_out: NDArray[np.uint8]) -> None:
        codes_out[:] = values

    def write_terms(self, values: NDArray[np.uint8], terms_out: Floats) -> None:
        terms_out[:] = values == np.arange(1, self.n_codes)[:, None]

    def _code(self, name: str) -> int:
        code = self._code_of_level.get(name)
        if code is None and not self.is_text:
            code = self._code_of_level.get(in_other_precision(name))
        return self.unseen_code if code is None else code

    @cached_property
    def _code_of_level(self) -> dict[str, int]:
        codes = dict(zip(self.levels, self.level_codes.tolist(), strict=True))
        if self.is_text:
            return codes
        synonyms = {SAME_NUMBER[level]: codes[level] for level in SAME_NUMBER if level in codes}
        return synonyms | codes


class UnpooledFeature(CategoricalFeature):
    """Each level has a code of its own, an int32, however many there are."""

    unseen_code, missing_code, unseen_fate = -2, -1, "add nothing"

    def levels_of(self, codes: Any) -> list[str]:
        return [self.levels[at] for at in sorted(self._place_of_code[codes])]

    @cached_property
    def _place_of_code(self) -> NDArray[np.intp]:
        return np.argsort(self.level_codes)


ColumnFeature = NumericFeature | CategoricalFeature


def in_other_precision(level: str) -> str:
    """0.10000000149011612, which is the float32 0.1, for 0.1, and the reverse."""
    try:
        number = float(level)
    except ValueError:
        return level
    if not abs(number) < 2**23:  # beyond this a float32 has no fraction, and merges whole numbers
        return level
    single = np.float32(number)
    return str(float(str(single)) if float(single) == number else float(single))
