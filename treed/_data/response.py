"""Checks of the response and the weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from swar._common.frames import is_frame, to_pandas
from swar._common.warning import warn
from treed._arrays import (
    MAX_CLASSES,
    MAX_ROWS,
    MAX_TOTAL_WEIGHT,
    Floats,
    require_all,
)
from treed._data.columns import as_numbers, check_spread, faithful
from treed._families.classes import Binomial, Multinomial
from treed._families.family import Family
from treed._families.proportions import Proportions, Successes

NEGLIGIBLE_WEIGHT = 1e-15
MANY_CLASSES = 20


@dataclass(frozen=True)
class Response:
    """The response and weight of the rows that have weight."""

    name: str
    family: Family
    rows: slice | NDArray[np.bool_]  # those rows, among all
    values: Floats  # a class is its position in `classes`
    weights: Floats
    classes: NDArray[Any] | None = None

    @property
    def counts(self) -> Floats:
        """How often each row would be there, if each were repeated as its weight says."""
        return np.maximum(self.weights, 1)

    @property
    def n_rows(self) -> float:
        return float(self.counts.sum())

    @property
    def n_outputs(self) -> int:
        """How many linear predictors a leaf's GLM has."""
        return 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)

    def deviance(self, predictors: Floats, dispersion: float, rows: Any = slice(None)) -> float:
        """The weighted mean over these rows, given their (rows, outputs) linear predictors."""
        means = self.family.link.inverse(predictors)
        by_row = self.family.deviance(self.targets(rows), means, dispersion)
        trials = self.family.trials[rows] if isinstance(self.family, Proportions) else 1
        return float(np.average(by_row.sum(axis=1), weights=self.weights[rows] * trials))

    def keeping(self, is_kept: NDArray[np.bool_]) -> "Response":
        """With only these of its rows."""
        rows = is_kept
        if not isinstance(self.rows, slice):
            rows = self.rows.copy()
            rows[self.rows] = is_kept
        kept = replace(self, rows=rows, values=self.values[is_kept], weights=self.weights[is_kept])
        if isinstance(self.family, Proportions):
            return replace(kept, family=replace(self.family, trials=self.family.trials[is_kept]))
        return kept

    def out_of(self, trials: Floats, column: str) -> "Response":
        """As shares of each row's trials. Whole numbers are successes."""
        y, are_counts = self.values, not (self.values % 1).any()
        is_wrong = y > (trials if are_counts else 1)
        if is_wrong.any():
            row = int(is_wrong.argmax())
            example = y[row] if are_counts else y[(y % 1).argmax()]
            raise ValueError(
                f"the response {self.name!r} must be whole numbers of successes, up to trials "
                f"{column!r}, or else proportions up to 1, but holds {y[row]:.15g} "
                + (f"out of {trials[row]:.15g}" if are_counts else f"and {example:.15g}")
            )
        mean_trials = np.clip(np.average(trials, weights=self.weights), trials.min(), trials.max())
        family = (Successes if are_counts else Proportions)(float(mean_trials), trials)
        return replace(self, family=family, values=y / trials if are_counts else y)

    def targets(self, rows: Any) -> Floats:
        """(rows, outputs): the response, or an indicator of each class."""
        values = self.values[rows, None]
        return values if self.n_outputs == 1 else 1.0 * (values == np.arange(self.n_outputs))


def read_numbers(y: Any, sample_weight: Any, n_rows: int, family: Family) -> Response:
    """The response of a regressor."""
    name, column = read_y(y, n_rows)
    where = f"the response {name!r}"
    values = as_numbers(column, where).astype(np.float64)
    require_all(~np.isnan(values), values, f"{where} must be present in every row")
    family.check(values, where)
    rows, weights = read_weights(sample_weight, n_rows)
    check_spread(np.ptp(values[rows]), where)
    return Response(name, family, rows, values[rows], weights)


def read_classes(y: Any, sample_weight: Any, n_rows: int) -> Response:
    """The response of a classifier."""
    name, column = read_y(y, n_rows)
    where = f"the response {name!r}"
    require_all(~pd.isna(column), np.full(n_rows, np.nan), f"{where} must be present in every row")
    if column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "string":
        column = pd.Series(column).infer_objects().to_numpy()
        if column.dtype.kind == "O":
            kinds = " and ".join(sorted({type(label).__name__ for label in column}))
            raise TypeError(
                f"Unknown label type: {where} must be text or numbers, not {kinds}; convert it "
                "with astype(str)"
            )
    if column.dtype.kind in "fc" and len(fractions := column[as_numbers(column, where) % 1 != 0]):
        raise ValueError(
            f"Unknown label type: {where} is continuous, with values such as {fractions[0]:g}; "
            "use TreedRegressor for it"
        )
    rows, weights = read_weights(sample_weight, n_rows)
    codes, classes = pd.factorize(column[rows], sort=True)
    example = classes[:1].tolist()[0]
    if len(classes) == 1:
        raise ValueError(f"{where} has only one class, {example!r}; a classifier needs two")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{where} has {len(classes):,} classes, such as {example!r}, and the limit is "
            f"{MAX_CLASSES}. It may be an id, or a quantity for TreedRegressor"
        )
    if len(classes) > max(MANY_CLASSES, np.maximum(weights, 1).sum() / 2):
        warn(
            f"{where} has {len(classes)} classes in {len(codes):,} rows. It may be an id, or a "
            "quantity for TreedRegressor"
        )
    family = Binomial() if len(classes) == 2 else Multinomial()
    return Response(name, family, rows, codes.astype(float), weights, classes.astype(column.dtype))


def warn_of_other_order(**arguments: Any) -> None:
    """Rows are matched by position, which is a mistake where pandas would match them otherwise."""
    indexes = [
        (name, given.index)
        for name, given in arguments.items()
        if isinstance(given, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        is_alike = len(index) == len(first) and index.nlevels == first.nlevels
        if is_alike and not index.equals(first) and index.isin(first).all():
            warn(
                f"the indexes of {first_name} and {name} differ: they have the same labels in "
                "another order, and rows are matched by position. To match them by label, give "
                f"{name}.loc[{first_name}.index]"
            )


def read_y(y: Any, n_rows: int) -> tuple[str, NDArray[Any]]:
    if not 1 <= n_rows <= MAX_ROWS:
        raise ValueError(f"X must have 1 to {MAX_ROWS:,} rows, not {n_rows:,}")
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    name = getattr(y, "name", None)
    if is_frame(y):
        y = to_pandas(y)
        name = next(iter(y.columns), None)
    column = faithful(y, np.asarray(y))
    if column.shape == (n_rows, 1):
        column = column[:, 0]
        warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
    if column.shape != (n_rows,):
        raise ValueError(f"y must have one value for each of {n_rows:,} rows, not {column.shape}")
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported: y holds complex numbers")
    return "y" if name in (None, "") else str(name), column


def read_weights(sample_weight: Any, n_rows: int) -> tuple[slice | NDArray[np.bool_], Floats]:
    """Which rows have weight, and their weights."""
    column = faithful(sample_weight, np.asarray(1.0 if sample_weight is None else sample_weight))
    if column.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of {n_rows:,} rows, not {column.shape}"
        )
    name = getattr(sample_weight, "name", None)
    where = "sample_weight" if name in (None, "") else f"sample_weight {name!r}"
    weights = as_numbers(np.broadcast_to(column, n_rows), where).astype(np.float64)
    require_all(weights >= 0, weights, f"{where} must not be negative or missing")
    weights[weights < NEGLIGIBLE_WEIGHT] = 0
    if not weights.any():
        raise ValueError(f"{where} is zero, or below {NEGLIGIBLE_WEIGHT:g}, in every row")
    if weights.sum() > MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"{where} sums to {weights.sum():g}, and the limit is {MAX_TOTAL_WEIGHT:g}; "
            "a weight counts as that many rows"
        )
    rows = slice(None) if weights.all() else weights > 0
    return rows, weights[rows]
