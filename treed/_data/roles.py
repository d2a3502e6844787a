"""Learning a design from the training table: each column's kind and role."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.frames import folded
from swar._common.parallel import Control, map_tasks
from swar._common.warning import warn
from treed._arrays import MAX_COEFFICIENTS, MAX_COLUMNS
from treed._data.columns import Columns
from treed._data.design import Design, Values, read_offset
from treed._data.features import CategoricalFeature, ColumnFeature, learn_categorical, learn_numeric
from treed._data.response import Response
from treed._data.selection import choose_regressors

MANY_LEVELS = 20  # a column with fewer is never taken for an id
SMALL_MEAN_WEIGHT = 0.05
ID_SHARE = 0.9  # of the rows that have a level of their own
ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|Unnamed: \d+)|.*[a-z]I[Dd]")


@dataclass(frozen=True)
class DesignOptions:
    """The estimators' options of these names. `regress_on` is empty for constant leaves."""

    split_on: Any
    regress_on: Any
    categorical: Any
    exposure: Any
    offset: Any
    standardize: bool
    max_bins: int
    max_levels: int | None  # None pools no level
    max_regressors: int
    has_round_cuts: bool = False


def learn_design(
    columns: Columns, response: Response, options: DesignOptions, n_jobs: int | None
) -> tuple[Design, Values]:
    """The design, and the values of the rows that have weight."""
    if not 1 <= len(columns.names) <= MAX_COLUMNS:
        raise ValueError(f"X must have 1 to {MAX_COLUMNS:,} columns, not {len(columns.names):,}")
    columns.check_unique_names()
    exposure, offset = (
        None if reference is None else columns.position(reference, option)
        for option, reference in (("exposure", options.exposure), ("offset", options.offset))
    )
    if exposure is not None and exposure == offset:
        raise ValueError(f"{columns.names[exposure]!r} cannot be both the exposure and the offset")
    free = [at for at in range(len(columns.names)) if at not in (exposure, offset)]
    automatic = isinstance(options.regress_on, str) and options.regress_on == "auto"
    split_on = _positions(columns, "split_on", options.split_on, free)
    regress_on = free if automatic else _positions(columns, "regress_on", options.regress_on, free)
    declared = options.categorical
    categorical = [] if declared is None else _positions(columns, "categorical", declared, free)

    if response.weights.mean() < SMALL_MEAN_WEIGHT:
        warn(
            f"sample_weight sums to {response.weights.sum():.3g} over {len(response.weights):,} "
            "rows, and so counts as that many rows. For relative weights, scale them to average 1"
        )
    learner = _FeatureLearner(columns, response, options, categorical)
    features, by_column = learner.learn_all(sorted({*split_on, *regress_on}), n_jobs)
    values = Values(by_column, read_offset(columns, exposure, offset)[response.rows])
    design = Design(
        names=columns.names,
        from_frame=columns.is_frame,
        features=features,
        split_on=[at for at in split_on if at in features and features[at].n_codes > 1],
        regress_on=[at for at in regress_on if at in features and len(features[at].term_means)],
        exposure=exposure,
        offset=offset,
        standardize=options.standardize,
    )
    most_terms = MAX_COEFFICIENTS // response.n_outputs - 1
    if automatic:
        budget = min(options.max_regressors, most_terms)
        design = replace(design, regress_on=choose_regressors(design, values, response, budget))
    elif len(design.terms) > most_terms:
        raise ValueError(
            f"regress_on makes {len(design.terms):,} terms, counting each level, but a leaf can "
            f"have {most_terms:,}; name fewer columns or lower max_levels"
        )
    used = sorted({*design.split_on, *design.regress_on})
    return replace(design, features={at: features[at] for at in used}), values


def _positions(columns: Columns, option: str, references: Any, free: list[int]) -> list[int]:
    """The columns that an option names, in the table's order. None means all that are free."""
    if references is None:
        return free
    listed = references if pd.api.types.is_list_like(references) else [references]
    positions = sorted({columns.position(reference, option) for reference in listed})
    for taken in set(positions) - set(free):
        raise ValueError(
            f"{option} names {columns.names[taken]!r}, which is the exposure or the offset and "
            "so no feature; copy the column to use it as both"
        )
    return positions


@dataclass(frozen=True)
class _FeatureLearner:
    columns: Columns
    response: Response
    options: DesignOptions
    categorical: list[int]

    def learn_all(
        self, positions: list[int], n_jobs: int | None
    ) -> tuple[dict[int, ColumnFeature], dict[int, NDArray[Any]]]:
        """The features that can be learned from, and their values."""
        features, by_column = {}, {}
        learned = map_tasks(_FeatureLearner._learn, self, positions, n_jobs=n_jobs)
        for position, (feature, values) in zip(positions, learned, strict=True):
            if obstacle := self._obstacle(feature):
                warn(f"column {feature.name!r} is left out: {obstacle}")
                continue
            if suspicion := self._suspicion(position, feature, values):
                warn(f"column {feature.name!r} {suspicion}")
            features[position], by_column[position] = feature, values
        return features, by_column

    def _learn(self, position: int, _: Control) -> tuple[ColumnFeature, NDArray[Any]]:
        columns, rows, weights = self.columns, self.response.rows, self.response.weights
        name, declared = columns.names[position], position in self.categorical
        is_time = not declared and columns.holds_times(position)
        if declared or (not is_time and columns.holds_categories(position)):
            levels = columns.levels(position)
            levels = replace(levels, codes=levels.codes[rows])
            feature = learn_categorical(name, levels, weights, self.options.max_levels)
            return feature, feature.encode(levels)
        values = (columns.days if is_time else columns.numbers)(position)[rows]
        max_bins, is_round = self.options.max_bins, self.options.has_round_cuts
        numeric = learn_numeric(name, values, weights, max_bins, is_time=is_time, is_round=is_round)
        return replace(numeric, is_truth=columns.holds_truth_values(position)), values

    def _obstacle(self, feature: ColumnFeature) -> str | None:
        """Why a column that the user may count on cannot be learned from."""
        n_rows = self.response.n_rows
        if isinstance(feature, CategoricalFeature) and len(feature.levels) >= MANY_LEVELS:
            if feature.n_codes == 1 or len(feature.levels) > ID_SHARE * n_rows:
                return (
                    f"with {len(feature.levels):,} levels in {n_rows:,.0f} rows, such as "
                    f"{feature.levels[0]!r}, it looks like an id. Drop it, or if it holds numbers "
                    "or dates, convert it to numbers"
                )
        elif feature.has_missing and feature.n_codes <= 1:
            return (
                "apart from missing values it has at most one value. If being missing means "
                "something, fill the gaps with another value"
            )
        return None

    def _suspicion(self, position: int, feature: ColumnFeature, values: NDArray[Any]) -> str | None:
        """Why a column that is used may not be what the user meant."""
        if feature.name == self.response.name and self._repeats_response(values):
            return "is the response itself; drop it from X"
        if isinstance(feature, CategoricalFeature):
            if position in self.categorical or not feature.is_text:
                return None
            spellings: dict[str, str] = {}
            for level in feature.levels:
                if (first := spellings.setdefault(folded(level), level)) != level:
                    return (
                        f"has the levels {first!r} and {level!r}, which differ only in case or "
                        "spaces and are kept apart; name it in categorical if that is meant"
                    )
            n_numbers = pd.to_numeric(pd.Series(feature.levels), errors="coerce").count()
            if n_numbers >= max(MANY_LEVELS, len(feature.levels) / 2):
                return (
                    "is text that mostly spells numbers, and is used as categories; convert it "
                    "to numbers, or name it in categorical"
                )
        elif (
            ID_NAME.fullmatch(feature.name) and len(np.unique(values)) == len(values) > MANY_LEVELS
        ):
            return "has another value in every row and looks like an id; drop it if it is one"
        return None

    def _repeats_response(self, values: NDArray[Any]) -> bool:
        if self.response.classes is None:
            return np.array_equal(values, self.response.values)
        # Classes and levels are numbered differently.
        return np.array_equal(pd.factorize(values)[0], pd.factorize(self.response.values)[0])
