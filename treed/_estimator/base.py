"""The steps of a fit, and the fitted state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from swar._common.parallel import thread_count
from swar._common.warning import noted_warnings
from treed._arrays import Floats
from treed._data.columns import Columns, TableLike
from treed._data.design import Values
from treed._data.response import Response, warn_of_other_order
from treed._data.roles import DesignOptions, learn_design
from treed._data.schema import Schema
from treed._estimator.options import Seed, seed_from

if TYPE_CHECKING:
    from distributed import Client

Fitted = TypeVar("Fitted", bound=Schema)

MOST_CAUTIONS = 100


@dataclass(frozen=True)
class Training:
    """The checked rows that have weight, and where and from what seed to sample."""

    columns: Columns
    schema: Schema
    values: Values
    response: Response
    seed: int
    n_jobs: int | None
    client: Client | None


class Estimator(BaseEstimator, Generic[Fitted]):
    """An estimator whose fit is one immutable `Fitted`.

    The rest of treed gets it from `__fitted__` and gives it to `__adopt__`, a protocol that adds
    no name to the public classes.
    """

    max_time: float | None
    n_jobs: int | None
    random_state: Seed
    _fitted: Fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.non_deterministic = self.max_time is not None
        return tags

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        client: Client | None = None,
    ) -> Self:
        """Sample the model's posterior.

        Parameters
        ----------
        X : array, or pandas, Polars or Arrow table
            Text and category columns are categorical, dates count in days, and values may be
            missing. Options name a frame's columns, or number an array's, which reports call
            `x0`, `x1` and so on.
        y : array-like
            The response. Rows are matched by position, whatever their index.
        sample_weight : array-like, optional
            How many times each row counts, so scale relative weights to average 1.
        client : distributed.Client, optional
            The cluster to run the chains on. The result is the local one.

        Returns
        -------
        self
        """
        shape, sample = self._plan(self.get_params(deep=False))
        self._check_prediction_options()
        seed = seed_from(self.random_state)
        columns = Columns(X)
        response = self._read_response(y, sample_weight, columns.n_rows)
        with noted_warnings() as cautions:
            warn_of_other_order(X=X, y=y, sample_weight=sample_weight)
            design, values, response = learn_design(columns, response, shape, self.n_jobs)
        design = replace(design, cautions=cautions[:MOST_CAUTIONS])
        if design.offset is not None and response.n_outputs > 1:
            raise ValueError(f"offset needs two classes, but the response has {response.n_outputs}")
        schema = Schema(response.family.without_rows(), response.name, response.classes, design)
        training = Training(
            columns, schema, schema.checked(values), response, seed, self.n_jobs, client
        )
        return self.__adopt__(sample(training))

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Judge the predictions: by R² for a regressor, and by accuracy for a classifier.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.
        y : array-like
            Their response.
        sample_weight : array-like, optional
            How many times each row counts.

        Returns
        -------
        float
        """
        warn_of_other_order(X=X, y=y, sample_weight=sample_weight)
        metric = r2_score if self.__fitted__().classes is None else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __fitted__(self) -> Fitted:
        check_is_fitted(self, "n_features_in_")
        self._check_prediction_options()
        return self._fitted

    def __adopt__(self, fitted: Fitted) -> Self:
        """Set every fitted attribute in one step, so that Ctrl-C leaves all of them or none."""
        self._check_prediction_options()
        options = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**options, **self._fitted_attributes(fitted), "_fitted": fitted}
        return self

    def _fitted_attributes(self, fitted: Fitted) -> dict[str, Any]:
        names = fitted.design.names
        attributes: dict[str, Any] = {"n_features_in_": len(names)}
        if fitted.design.from_frame:
            attributes["feature_names_in_"] = np.array(names, dtype=object)
        return attributes | ({} if fitted.classes is None else {"classes_": fitted.classes})

    def _check_prediction_options(self) -> None:
        """Those that may be changed after fitting."""
        thread_count(self.n_jobs)

    def _read(self, X: TableLike) -> Values:
        return self.__fitted__().read(X, type(self).__name__)

    def _plan(self, options: dict[str, Any]) -> tuple[DesignOptions, Callable[[Training], Fitted]]:
        """Check the options, and give the function that samples the posterior."""
        raise NotImplementedError

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        raise NotImplementedError

    def _means(self, values: Values) -> Floats:
        raise NotImplementedError

    def _intervals(self, values: Values, level: float, kind: str) -> Floats:
        raise NotImplementedError
