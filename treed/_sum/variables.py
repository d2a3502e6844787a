"""A design's features as a sum sees them: numbered variables with dense codes.

Variables that trees split on come first. Those after them are categories with many levels, which
have only an effect for each level. A variable's codes are its bins or levels, then missing values
if training had any. Their number is its size, which is also the code of whatever training lacked.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, weighted_moments
from treed._data.design import Design, Values
from treed._data.features import ColumnFeature, NumericFeature

MOST_SPLIT_LEVELS = 128
Z_STEPS = 48  # the kernels' steps of a regressor to one unit
CLIPPED_SCORE = 3

Variables: TypeAlias = tuple[int, ...]  # of a term or a grouping, in rising order


@dataclass(frozen=True)
class Coded:
    """Rows as codes."""

    codes: NDArray[np.uint8]  # (variables that trees split on, rows)
    levels: NDArray[np.int32]  # (the others, rows)

    def __len__(self) -> int:
        return self.codes.shape[1]

    def __getitem__(self, variable: int) -> NDArray[Any]:
        n_split = len(self.codes)
        return self.codes[variable] if variable < n_split else self.levels[variable - n_split]

    def take(self, rows: NDArray[np.intp]) -> "Coded":
        return Coded(self.codes.take(rows, axis=1), self.levels.take(rows, axis=1))


class Coding:
    """Which feature each variable is."""

    def __init__(self, design: Design) -> None:
        self.columns = design.split_on + [at for at in design.features if at not in design.split_on]
        self.features = [design.features[column] for column in self.columns]
        self.n_split = len(design.split_on)
        self.sizes = np.array([f.n_codes + f.has_missing for f in self.features], dtype=np.int32)

    def label(self, variables: Variables) -> str:
        return " × ".join(self.features[variable].name for variable in variables)

    def shape(self, variables: Variables) -> tuple[int, ...]:
        return tuple(int(self.sizes[variable]) for variable in variables)

    def encode(self, values: Values, multiple: int = 1) -> Coded:
        """The rows, and rows of code 0 that fill them up to a multiple."""
        n_rows = len(values)
        width = -(-n_rows // multiple) * multiple
        n_others = len(self.columns) - self.n_split
        coded = Coded(
            np.zeros((self.n_split, width), np.uint8), np.zeros((n_others, width), np.int32)
        )
        for variable, (column, feature) in enumerate(zip(self.columns, self.features, strict=True)):
            given, codes = values.by_column[column], coded[variable][:n_rows]
            if isinstance(feature, NumericFeature):
                feature.write_codes(given, codes)
                np.minimum(codes, np.uint8(feature.n_codes), out=codes)
            else:  # the unseen code is −2 and the missing one −1
                ends = [self.sizes[variable], feature.n_codes]
                codes[:] = np.append(np.arange(feature.n_codes), ends)[given]
        return coded


def with_sum_roles(design: Design, *, is_linear: bool) -> Design:
    def is_regressor(feature: ColumnFeature) -> bool:
        return is_linear and isinstance(feature, NumericFeature) and feature.n_codes > 2

    split_on = [
        column
        for column, feature in design.features.items()
        if isinstance(feature, NumericFeature) or feature.n_codes <= MOST_SPLIT_LEVELS
    ]
    regress_on = [column for column in split_on if is_regressor(design.features[column])]
    return replace(design, split_on=split_on, regress_on=regress_on)


def regressor_steps(centers: Floats, shares: Floats) -> NDArray[np.int8]:
    """z by bin: half the standardised rank and half the clipped standard score, centred."""
    shares = shares / shares.sum()
    z = np.zeros(len(shares))
    for values in (np.cumsum(shares) - shares / 2, centers):
        mean, sd = weighted_moments(values, shares)
        z += np.clip((values - mean) / (sd or 1), -CLIPPED_SCORE, CLIPPED_SCORE) / 2
    return np.clip(np.rint((z - (z * shares).sum()) * Z_STEPS), -127, 127).astype(np.int8)
