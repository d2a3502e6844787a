"""The rows that a model is judged on, with its predictions."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from swar._common.frames import listed
from treed._arrays import Floats, require_all
from treed._data.columns import Columns, TableLike, as_numbers
from treed._data.response import read_weights, read_y, warn_of_other_order
from treed._data.schema import Schema
from treed._estimator.base import Estimator
from treed._sum.rating.table import RatingTable
from treed._tree.tree import Tree

Model: TypeAlias = Estimator | Tree | RatingTable


@dataclass(frozen=True)
class Rows:
    """Those that have weight. A response is (rows, 1), or for classes (rows, classes)."""

    schema: Schema
    X: TableLike
    kept: slice | NDArray[np.bool_]  # among all of X
    weights: Floats
    sizes: Floats  # each row's exposure or trials, or 1
    unit: str  # what the sizes count
    observed: Floats
    predicted: Floats

    @property
    def mass(self) -> Floats:
        return self.weights * self.sizes

    def predicted_by(self, other: Model) -> Rows:
        """The same rows, with another model's predictions."""
        if (labels := schema_of(other).labels) != self.schema.labels:
            raise ValueError(
                f"the two models must have the same classes, but have {listed(labels) or 'none'} "
                f"and {listed(self.schema.labels) or 'none'}"
            )
        return replace(self, predicted=_predictions(other, self.X)[self.kept])

    def output(self, of_class: Hashable | None) -> int:
        """The column of the responses for a class. The default is the last."""
        if of_class is None:
            return self.observed.shape[1] - 1
        if self.schema.classes is None:
            raise ValueError("of_class is only for a classifier")
        return _position(self.schema, of_class)


def schema_of(model: object) -> Schema:
    if not isinstance(model, Model):
        raise TypeError(
            "model must be one of treed's estimators, such as a TreedRegressor or "
            f"TreedClassifier, or a Tree or a RatingTable, not {type(model).__name__}"
        )
    return model.__fitted__()


def judged_rows(model: Model, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Rows:
    schema = schema_of(model)
    predicted = _predictions(model, X)
    observed = _observed(schema, read_y(y, len(predicted))[1])
    kept, weights = read_weights(sample_weight, len(predicted))
    warn_of_other_order(X=X, y=y, sample_weight=sample_weight)
    unit = next((role for role in ("exposure", "trials") if role in schema.design.special), "rows")
    sizes = np.ones(len(predicted)) if unit == "rows" else _special(schema, X, unit)
    observed = _as_totals(schema, X, observed)
    return Rows(schema, X, kept, weights, sizes[kept], unit, observed[kept], predicted[kept])


def _special(schema: Schema, X: TableLike, role: str) -> Floats:
    columns = Columns(X)
    position = schema.design.locate(columns, "the model")[schema.design.special[role]]
    return columns.numbers(position).astype(np.float64)


def _as_totals(schema: Schema, X: TableLike, responses: Floats) -> Floats:
    """Proportions become successes."""
    if schema.family.has_trials and not schema.family.counts_successes:
        return responses * _special(schema, X, "trials")[:, None]
    return responses


def _predictions(model: Any, X: TableLike) -> Floats:
    schema = model.__fitted__()
    return (
        model.predict_proba(X)
        if schema.labels
        else _as_totals(schema, X, model.predict(X)[:, None])
    )


def _observed(schema: Schema, y: NDArray[Any]) -> Floats:
    if schema.classes is None:
        observed = as_numbers(y, "y").astype(np.float64)
        require_all(~np.isnan(observed), observed, "y must be present in every row")
        return observed[:, None]
    codes, labels = pd.factorize(y, use_na_sentinel=False)
    positions = np.array([_position(schema, label) for label in labels.tolist()])
    return np.eye(len(schema.classes))[positions[codes]]


def _position(schema: Schema, label: Any) -> int:
    if pd.isna(label) is True or label not in schema.labels:
        raise ValueError(f"{label!r} is not among the model's classes, {listed(schema.labels)}")
    return schema.labels.index(label)
