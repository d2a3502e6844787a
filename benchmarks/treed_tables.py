"""The tables of treed's benchmarks. Every fourth row of a real one is its test set."""

import math
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics

from treed import TreedClassifier, TreedRegressor, TreedSumClassifier, TreedSumRegressor
from treed._data.columns import Columns
from treed._data.roles import learn_design
from treed._tree.fitting import training_data
from treed._tree.options import design_options
from treed._tree.posterior import Settings
from treed._tree.sampler import typical_pilot
from treed._tree.sampler.problem import Target, lay_out

LOSSES = {
    "binomial": metrics.log_loss,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    "gaussian": metrics.root_mean_squared_error,
}
TARGETS = {
    "online_shoppers": ("Revenue", "binomial"),
    "credit_default": ("default_payment_next_month", "binomial"),
    "bike_hour": ("cnt", "poisson"),
    "nmes1988": ("visits", "poisson"),
    "solder": ("skips", "poisson"),
    "abalone": ("Rings", "gaussian"),
    "concrete": ("compressive_strength", "gaussian"),
    "biochemists": ("art", "poisson"),
    "datacar": ("numclaims", "poisson"),
    "autoclaims": ("PAID", "gamma"),
}
POLICY_TARGETS = {
    "bemtpl97": ("nclaims", "poisson"),
    "fremtpl2": ("ClaimNb", "poisson"),
    "fremtpl2:amounts": ("ClaimAmount", "tweedie"),
}
LEAKING_COLUMNS = ["clm", "claimcst0", "amount", "ClaimNb", "ClaimAmount"]
EXPOSURE_NAMES = {"expo": "exposure", "Exposure": "exposure"}


@dataclass(frozen=True)
class Table:
    family: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @classmethod
    def read(cls, data: Path, name: str) -> "Table":
        target, family = (TARGETS | POLICY_TARGETS)[name]
        X = pd.read_csv(data / "tables" / f"{name.partition(':')[0]}.csv.gz")
        y = X.pop(target).to_numpy(dtype=float)
        X = X.drop(columns=LEAKING_COLUMNS, errors="ignore").rename(columns=EXPOSURE_NAMES)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        is_test = np.arange(len(y)) % 4 == 3
        return cls(family, X[~is_test], y[~is_test], X[is_test], y[is_test])

    @classmethod
    def simulate(cls, family: str, n_rows: int, n_columns: int = 25) -> "Table":
        """Eight regions with their own slopes, and 20,000 test rows."""
        random = np.random.default_rng(0)
        slopes = random.normal(size=n_columns) / 5 + random.normal(size=(8, n_columns)) / 8

        def draw(count: int) -> tuple[pd.DataFrame, np.ndarray]:
            X = random.normal(size=(n_columns, count))
            region = 4 * (X[0] > 0) + 2 * (X[1] > 0.5) + (X[2] > -0.5)
            predictor = sum(column * slopes[region, j] for j, column in enumerate(X))
            y = random.normal(predictor) if family == "gaussian" else random.logistic(predictor) > 0
            return pd.DataFrame(X.T, copy=False).add_prefix("x"), y.astype(float)

        test = draw(20_000)
        return cls(family, *draw(n_rows), *test)

    @classmethod
    def simulate_terms(cls, n_rows: int, n_columns: int = 25) -> "Table":
        """A binomial response to five curves, three pairs and one triple, and 50,000 test rows."""
        random = np.random.default_rng(0)

        def draw(count: int) -> tuple[pd.DataFrame, np.ndarray]:
            x = random.normal(size=(n_columns, count))
            curves = np.sin(2 * x[0]) + np.abs(x[1]) + (x[2] > 0.5) + x[3] / 2 + np.tanh(x[4])
            pairs = x[5] * x[6] / 2 + (x[0] > 0) * x[7] + (x[8] > 0) * (x[9] > 0)
            triple = (x[1] > 0) * (x[2] > 0) * x[10] / 2
            y = random.logistic((curves + pairs + triple) / 2 - 2) > 0
            return pd.DataFrame(x.T, copy=False).add_prefix("x"), y.astype(float)

        test = draw(50_000)
        return cls("binomial", *draw(n_rows), *test)

    def fit_sum(self, **options) -> TreedSumClassifier | TreedSumRegressor:
        if self.family == "binomial":
            return TreedSumClassifier(**options).fit(self.X, self.y)
        options["exposure"] = "exposure" if "exposure" in self.X else None
        return TreedSumRegressor(family=self.family, **options).fit(self.X, self.y)

    def fit(self, **options) -> TreedClassifier | TreedRegressor:
        if self.family == "binomial":
            return TreedClassifier(**options).fit(self.X, self.y)
        exposure = "exposure" if "exposure" in self.X else None
        return TreedRegressor(family=self.family, exposure=exposure, **options).fit(self.X, self.y)

    def target(self, pilot_seconds: float = math.inf, **settings) -> Target:
        """The posterior that a default fit samples, for timing chains apart from the rest."""
        model = (
            TreedClassifier() if self.family == "binomial" else TreedRegressor(family=self.family)
        )
        response = model._read_response(self.y, None, len(self.y))
        design, values, response = learn_design(
            Columns(self.X), response, design_options(model.get_params()), None
        )
        data, chosen = (
            training_data(response.family, design, values, response),
            Settings(**settings),
        )
        return typical_pilot(lay_out(data, chosen), chosen, time.time() + pilot_seconds, 1).target

    def loss(self, means: np.ndarray) -> float:
        """Log loss, mean deviance or RMSE on the test rows."""
        return float(LOSSES[self.family](self.y_test, means))

    def loss_of(self, model) -> float:
        """The loss of a model with scikit-learn's methods."""
        if self.family == "binomial":
            return self.loss(model.predict_proba(self.X_test)[:, 1])
        return self.loss(model.predict(self.X_test))
