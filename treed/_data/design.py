"""The design: which column plays which role, and how rows become the kernels' arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from swar._common.parallel import map_tasks
from swar._common.tasks import Control, Shared
from treed._arrays import LARGEST_LOG_OFFSET, MAX_COUNT, Floats, require_all
from treed._data.columns import Columns
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature

BLOCK_ROWS = 4096

# By column, in a fit: the range that a regressor with wild values is clipped to.
Limits: TypeAlias = dict[int, tuple[float, float]]


@dataclass(frozen=True)
class Values:
    """Checked rows: each feature's numbers or level codes, by its column's position."""

    by_column: dict[int, NDArray[Any]]
    offset: Floats  # on the link scale, with the log of the exposure
    trials: Floats | None = None  # of new rows; in a fit, the response's family has them
    limits: Limits = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, rows: Any) -> "Values":
        chosen = {column: values[rows] for column, values in self.by_column.items()}
        trials = None if self.trials is None else self.trials[rows]
        return Values(chosen, self.offset[rows], trials, self.limits)

    def blocks(self, n_rows: int = BLOCK_ROWS) -> list[slice]:
        return [slice(start, start + n_rows) for start in range(0, len(self), n_rows)]

    def map_blocks(
        self,
        work: Callable[[Shared, "Values", Control], NDArray[Any]],
        model: Shared,
        n_jobs: int | None,
        block_rows: int = BLOCK_ROWS,
    ) -> NDArray[Any]:
        """Join the results of `work` on blocks of rows, done on threads."""
        if len(self) <= block_rows:  # starting a thread would take as long
            return work(model, self, Control())
        blocks = [self[rows] for rows in self.blocks(block_rows)]
        return np.concatenate(
            list(map_tasks(work, model, blocks, n_jobs=n_jobs, label="Predicting"))
        )


@dataclass(frozen=True, eq=False)
class Design:
    """Columns are known by their position in the training table."""

    names: list[str]
    from_frame: bool
    features: dict[int, ColumnFeature]
    split_on: list[int]
    regress_on: list[int]
    exposure: int | None
    offset: int | None
    standardize: bool
    is_by_name: bool = False  # it knows only some of the columns, so not their positions
    trials: int | None = None
    collinear: list[list[int]] = field(default_factory=list)  # sets of columns
    cautions: list[str] = field(default_factory=list)  # what the fit warned of

    @property
    def special(self) -> dict[str, int]:
        """The columns that are no features, by their role."""
        roles = {"exposure": self.exposure, "offset": self.offset, "trials": self.trials}
        return {role: at for role, at in roles.items() if at is not None}

    @property
    def used(self) -> list[int]:
        """The columns that prediction needs."""
        return [*self.features, *self.special.values()]

    @property
    def split_features(self) -> list[ColumnFeature]:
        return [self.features[column] for column in self.split_on]

    @cached_property
    def terms(self) -> list[tuple[ColumnFeature, str | None]]:
        """The feature and the level of each coefficient after the intercept."""
        regressors = [self.features[column] for column in self.regress_on]
        return [(feature, level) for feature in regressors for level in feature.term_levels]

    @cached_property
    def centers(self) -> Floats:
        """What is subtracted from each term."""
        if not self.standardize:
            return np.zeros(len(self.terms))
        return np.concatenate([[], *(self.features[at].term_means for at in self.regress_on)])

    @cached_property
    def spreads(self) -> Floats:
        """Each numeric term's standard deviation, and 1 for a level."""
        return np.concatenate([[], *(self.features[at].term_scales for at in self.regress_on)])

    @property
    def scales(self) -> Floats:
        """What each term is divided by."""
        return self.spreads if self.standardize else np.ones(len(self.terms))

    def roles(self) -> dict[str, str]:
        """Each column's part in the model, in words."""
        return {name: self._role(column) for column, name in enumerate(self.names)}

    def _role(self, column: int) -> str:
        if column not in self.features:
            return {at: role for role, at in self.special.items()}.get(column, "not used")
        feature = self.features[column]
        kind = "date" if isinstance(feature, NumericFeature) and feature.is_time else "numeric"
        if isinstance(feature, CategoricalFeature):
            pooled = len(feature.levels_of([feature.n_codes - 1]))
            kind = f"categorical ({len(feature.levels):,} levels"
            kind += f", {pooled:,} pooled)" if pooled > 1 else ")"
        uses = {"splits": self.split_on, "regressor": self.regress_on}
        used = " and ".join(use for use, among in uses.items() if column in among)
        text = f"{kind}: {used or 'an effect for each level'}"
        return text + ("; has missing values" if feature.has_missing else "")

    def locate(self, columns: Columns, reader: str) -> dict[int, int]:
        """Where each used column is in a new table. A frame's are found by name, in any order."""
        if self.is_by_name or (columns.is_frame and self.from_frame):
            return {column: columns.find(self.names[column]) for column in self.used}
        if len(columns.names) != len(self.names):
            raise ValueError(
                f"X has {len(columns.names)} features, but {reader} is expecting "
                f"{len(self.names)} features as input"
            )
        return {column: column for column in self.used}

    def read(self, X: Any, reader: str) -> Values:
        """Check new rows, on behalf of the class named `reader`."""
        columns = Columns(X)
        at = self.locate(columns, reader)
        values = {key: feature.read(columns, at[key]) for key, feature in self.features.items()}
        special = {role: at[column] for role, column in self.special.items()}
        return Values(values, read_offset(columns, special), read_trials(columns, special))

    def check_log_offset(self, values: Values) -> None:
        """Under a log or logit link the offset is an exponent, which must not overflow."""
        parts = [f"{r} {self.names[at]!r}" for r, at in self.special.items() if r != "trials"]
        largest = np.abs(values.offset).max(initial=0)
        if largest > LARGEST_LOG_OFFSET:
            raise ValueError(
                f"{' with '.join(parts)} reaches a size of {largest:g} on the link scale, and the "
                f"limit is {LARGEST_LOG_OFFSET}. An offset is already a log; see exposure"
            )

    def codes(self, values: Values) -> NDArray[np.uint8]:
        """(split variables, rows): each row's bin or level."""
        codes = np.empty((len(self.split_on), len(values)), dtype=np.uint8)
        for column, codes_out in zip(self.split_on, codes, strict=True):
            self.features[column].write_codes(values.by_column[column], codes_out)
        return codes

    def regressors(self, values: Values) -> Floats:
        """(rows, terms): imputed, one-hot, centred and scaled."""
        regressors = np.empty((len(values), len(self.terms)))
        for rows in values.blocks():  # in blocks, so that the transposition stays in the cache
            block = np.empty(regressors[rows].shape[::-1])
            start = 0
            for column in self.regress_on:
                feature = self.features[column]
                stop = start + len(feature.term_means)
                feature.write_terms(values.by_column[column][rows], block[start:stop])
                if column in values.limits:
                    block[start] = np.clip(block[start], *values.limits[column])
                start = stop
            regressors[rows] = (block.T - self.centers) / self.scales
        return regressors


@dataclass(frozen=True)
class LazyRegressors:
    """`Design.regressors` for the rows asked for, so that the sampler's copy is the only one."""

    design: Design
    values: Values

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.values), len(self.design.terms)

    def __getitem__(self, rows: Any) -> Floats:
        return self.design.regressors(self.values[rows])


def read_offset(columns: Columns, special: dict[str, int]) -> Floats:
    """log(exposure) + offset, of the columns that have these roles."""
    total, exposure, offset = np.zeros(columns.n_rows), *map(special.get, ("exposure", "offset"))
    if exposure is not None:
        values = columns.numbers(exposure).astype(np.float64)
        require_all(values > 0, values, f"exposure {columns.names[exposure]!r} must be positive")
        total += np.log(values)
    if offset is not None:
        values = columns.numbers(offset).astype(np.float64)
        require_all(~np.isnan(values), values, f"offset {columns.names[offset]!r} must be present")
        total += values
    return total


def read_trials(columns: Columns, special: dict[str, int]) -> Floats | None:
    if "trials" not in special:
        return None
    trials = columns.numbers(special["trials"]).astype(np.float64)
    where = f"trials {columns.names[special['trials']]!r}"
    is_sound = (trials >= 1) & (trials <= MAX_COUNT) & (trials % 1 == 0)
    require_all(is_sound, trials, f"{where} must be a whole number from 1 to {MAX_COUNT:g}")
    return trials
