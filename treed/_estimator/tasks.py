"""What makes an estimator a regressor or a classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from swar._common.options import check_choice
from treed._arrays import Floats
from treed._data.columns import TableLike
from treed._data.response import Response, read_classes, read_numbers
from treed._estimator.base import Estimator, Fitted
from treed._estimator.options import check_level
from treed._families.numbers import NUMBER_FAMILIES

RESPONSE_OPTIONS = """family : str
        The response's distribution: "gaussian", with the identity link; "poisson",
        "negative_binomial", "gamma" or "tweedie", with the log link; or "binomial", with the logit.
    exposure : column or None
        A column of X that the mean is proportional to, and is then no feature. It needs the log
        link.
    trials : column or None
        For "binomial": a column of X with each row's number of trials, which is then no feature.
        A response of whole numbers counts successes, and any other is their proportion.
        Predictions are in the same units.
    variance_power : float
        Tweedie's p, between 1 and 2."""


class Regressor(RegressorMixin, Estimator[Fitted]):
    family: str
    score = Estimator.score  # the mixin's does not look at indexes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = any(
            self.family == name and family.link.is_exponent
            for name, family in NUMBER_FAMILIES.items()
        )
        return tags

    def predict(self, X: TableLike) -> Floats:
        """Predict the mean response, for the row's own exposure or trials if the model has them.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows,)
        """
        return self._means(self._read(X))

    def predict_interval(
        self, X: TableLike, *, level: float = 0.9, kind: str = "observation"
    ) -> Floats:
        """Give each row's central interval, with the uncertainty of trees and coefficients.

        A single tree's is a quantile of the mixture over at most 128 evenly spaced draws. A sum
        takes the row's linear predictor as normal, with its variance over the draws. Where the
        training rows do not have a Gamma's shape, and `dispersion` is not a number, a Gamma
        interval for an observation takes its shape from those rows.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.
        level : float
            The probability inside. An interval for a count has whole numbers as its ends, so it
            covers at least this.
        kind : "observation" or "mean"
            Whether it is for a new response or for the mean.

        Returns
        -------
        array of shape (rows, 2)
        """
        kind = check_choice("kind", kind, ("observation", "mean"))
        values = self._read(X)
        bounds = self._intervals(values, check_level(level), kind)
        return self._fitted.family.in_units(bounds, values.trials, kind)

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        family = NUMBER_FAMILIES[self.family]
        family = replace(family, **{name: getattr(self, name) for name in family.chosen})
        return read_numbers(y, sample_weight, n_rows, family)


class Classifier(ClassifierMixin, Estimator[Fitted]):
    classes_: NDArray[Any]
    score = Estimator.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_free = self.offset is None and not getattr(self, "monotone", None)
        tags.classifier_tags.multi_class = is_free
        return tags

    def predict(self, X: TableLike) -> NDArray[np.generic]:
        """Predict the likeliest class.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows,)
        """
        likeliest = self._means(self._read(X)).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: TableLike) -> Floats:
        """Predict the probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows, classes)
        """
        return self._means(self._read(X))

    def predict_log_proba(self, X: TableLike) -> Floats:
        """Predict the natural logs of the probabilities, which are always finite.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows, classes)
        """
        return np.log(self.predict_proba(X))

    def predict_interval(self, X: TableLike, *, level: float = 0.9, kind: str = "mean") -> Floats:
        """Give the central interval for the probability of the second of two classes.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.
        level : float
            The probability inside.
        kind : "mean"
            A class has no interval of its own.

        Returns
        -------
        array of shape (rows, 2)
        """
        check_choice("a classifier's kind", kind, ("mean",))
        check_is_fitted(self)
        if len(self.classes_) > 2:
            raise ValueError(f"predict_interval needs two classes, not {len(self.classes_)}")
        return self._intervals(self._read(X), check_level(level), kind)

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        return read_classes(y, sample_weight, n_rows)
