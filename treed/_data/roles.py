"""Learning a design from the training table: each column's kind and role."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.frames import SAVED_INDEX, lookalikes
from swar._common.parallel import Control, map_tasks
from swar._common.warning import warn
from treed._arrays import MAX_COEFFICIENTS, MAX_COLUMNS
from treed._data.binning import learn_categorical, learn_numeric, with_limits
from treed._data.collinearity import collinear_groups
from treed._data.columns import Columns
from treed._data.design import Design, Limits, Values, read_offset, read_trials
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature
from treed._data.missed import warn_of_missed
from treed._data.response import Response
from treed._data.selection import choose_regressors
from treed._data.wild import Wild, find_wild, handle_wild

MANY_LEVELS = 20  # a column with fewer is never taken for an id
SMALL_MEAN_WEIGHT = 0.05
MOST_BINS_IN_ALL, LEAST_BINS = 255_000, 24  # they bound the model file of a wide table
SHOWN_LEVELS = 10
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
    trials: Any = None


def learn_design(
    columns: Columns, response: Response, options: DesignOptions, n_jobs: int | None
) -> tuple[Design, Values, Response]:
    """The design, and the values and the response of the rows to fit."""
    if not 1 <= len(columns.names) <= MAX_COLUMNS:
        raise ValueError(f"X must have 1 to {MAX_COLUMNS:,} columns, not {len(columns.names):,}")
    columns.check_unique_names()
    special = _special_columns(columns, options)
    free = [at for at in range(len(columns.names)) if at not in special.values()]
    automatic = isinstance(options.regress_on, str) and options.regress_on == "auto"
    split_on = _positions(columns, "split_on", options.split_on, free)
    regress_on = _positions(columns, "regress_on", None if automatic else options.regress_on, free)
    declared = options.categorical
    categorical = [] if declared is None else _positions(columns, "categorical", declared, free)

    if response.weights.mean() < SMALL_MEAN_WEIGHT:
        warn(
            f"sample_weight sums to {response.weights.sum():.3g} over {len(response.weights):,} "
            "rows, and so counts as that many rows. For relative weights, scale them to average 1"
        )
    if (trials := read_trials(columns, special)) is not None:
        response = response.out_of(trials[response.rows], columns.names[special["trials"]])
    learner = _FeatureLearner(columns, response, options, categorical)
    features, values, response = _learn_features(
        learner, sorted({*split_on, *regress_on}), special, n_jobs
    )
    design = Design(
        names=columns.names,
        from_frame=columns.is_frame,
        features=features,
        split_on=[at for at in split_on if at in features and features[at].n_codes > 1],
        regress_on=[at for at in regress_on if at in features and len(features[at].term_means)],
        exposure=special.get("exposure"),
        offset=special.get("offset"),
        trials=special.get("trials"),
        standardize=options.standardize,
    )
    most_terms = MAX_COEFFICIENTS // response.n_outputs - 1
    if automatic:
        budget, offered = min(options.max_regressors, most_terms), design.regress_on
        design = replace(design, regress_on=choose_regressors(design, values, response, budget))
        if missed := sorted(set(offered) - set(design.regress_on)):
            warn_of_missed(design, missed, values, response, most_terms)
    elif len(design.terms) > most_terms:
        raise ValueError(
            f"regress_on makes {len(design.terms):,} terms, counting each level, but a leaf can "
            f"have {most_terms:,}; name fewer columns or lower max_levels"
        )
    used = sorted({*design.split_on, *design.regress_on})
    collinear = collinear_groups(design, values, response.weights)
    design = replace(design, features={at: features[at] for at in used}, collinear=collinear)
    return design, values, response


def _learn_features(
    learner: "_FeatureLearner", positions: list[int], special: dict[str, int], n_jobs: int | None
) -> tuple[dict[int, ColumnFeature], Values, Response]:
    """If wild values cost some rows their place, all is learned again without them."""
    affordable = max(MOST_BINS_IN_ALL // max(len(positions), 1), LEAST_BINS)
    options = replace(learner.options, max_bins=min(learner.options.max_bins, affordable))
    learner = replace(learner, options=options)
    columns, response = learner.columns, learner.response
    offset, learned = read_offset(columns, special), learner.learn_all(positions, n_jobs)
    found = {position: own.wild for position, own in learned.items()}
    for role in ("exposure", "offset"):
        if (at := special.get(role)) is not None:
            where = f"{role} {columns.names[at]!r}"
            found[at] = find_wild(columns.numbers(at)[response.rows], response.counts, where)
    is_kept, limits = handle_wild(
        {position: wild for position, wild in found.items() if wild},
        Values({position: own.values for position, own in learned.items()}, offset[response.rows]),
        response,
    )
    if not is_kept.all():
        response = response.keeping(is_kept)
        learner = replace(learner, response=response)
        learned = learner.learn_all(positions, n_jobs)
    features = learner.usable(learned, limits)
    by_column = {position: learned[position].values for position in features}
    return features, Values(by_column, offset[response.rows], limits=limits), response


def _special_columns(columns: Columns, options: DesignOptions) -> dict[str, int]:
    """The columns that are no features, by their role."""
    roles: dict[int, str] = {}
    for role in ("exposure", "offset", "trials"):
        if (reference := getattr(options, role)) is not None:
            at = columns.position(reference, role)
            if roles.setdefault(at, role) != role:
                raise ValueError(
                    f"{columns.names[at]!r} cannot be both the {roles[at]} and the {role}"
                )
    return {role: at for at, role in roles.items()}


def _positions(columns: Columns, option: str, references: Any, free: list[int]) -> list[int]:
    """The columns that an option names, in the table's order. None means all that are free."""
    if references is None:
        return [at for at in free if not SAVED_INDEX.fullmatch(columns.names[at])]
    listed = references if pd.api.types.is_list_like(references) else [references]
    positions = sorted({columns.position(reference, option) for reference in listed})
    for taken in set(positions) - set(free):
        raise ValueError(
            f"{option} names {columns.names[taken]!r}, which is the exposure or the offset or "
            "the trials, and so no feature; copy the column to use it as both"
        )
    return positions


class _Learned(NamedTuple):
    feature: ColumnFeature
    values: NDArray[Any]
    wild: Wild | None


@dataclass(frozen=True)
class _FeatureLearner:
    columns: Columns
    response: Response
    options: DesignOptions
    categorical: list[int]

    def learn_all(self, positions: list[int], n_jobs: int | None) -> dict[int, _Learned]:
        learned = map_tasks(_FeatureLearner._examine, self, positions, n_jobs=n_jobs)
        return dict(zip(positions, learned, strict=True))

    def usable(self, learned: dict[int, _Learned], limits: Limits) -> dict[int, ColumnFeature]:
        """The features that can be learned from."""
        features = {}
        for position, (feature, values, _) in learned.items():
            if obstacle := self._obstacle(feature):
                warn(f"column {feature.name!r} is left out: {obstacle}")
                continue
            if suspicion := self._suspicion(position, feature, values):
                warn(f"column {feature.name!r} {suspicion}")
            if position in limits and isinstance(feature, NumericFeature):
                feature = with_limits(feature, values, self.response.weights, limits[position])
            features[position] = feature
        return features

    def _examine(self, position: int, _: Control) -> _Learned:
        feature, values = self._learn(position)
        if not isinstance(feature, NumericFeature):
            return _Learned(feature, values, None)
        where, counts = f"column {feature.name!r}", self.response.counts
        return _Learned(feature, values, find_wild(values, counts, where, is_time=feature.is_time))

    def _learn(self, position: int) -> tuple[ColumnFeature, NDArray[Any]]:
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
            if alike := lookalikes(feature.levels):
                return (
                    f"has the levels {' and '.join(map(repr, alike[:SHOWN_LEVELS]))}, which differ "
                    "only in case, spaces or punctuation and are kept apart; name it in "
                    "categorical if that is meant"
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
