"""The estimators inside scikit-learn."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from trees.simulated import estimator, features, predictor, table

SHORT = {"n_chains": 1, "n_steps": 20, "n_draws": 2}


@pytest.mark.filterwarnings("ignore:the response 'y' holds")
@parametrize_with_checks([estimator(kind, **SHORT) for kind in ("gaussian", "poisson", "binomial")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def policies():
    generator = np.random.default_rng(0)
    X = features(600).assign(years=generator.choice([0.1, 1, 5], 600))
    return X, generator.poisson(np.exp(predictor(X)) * X.years)


def test_cross_validation_carries_the_exposure(policies):
    with_it, without = (
        cross_val_score(model, *policies, cv=3, scoring="neg_mean_poisson_deviance")
        for model in (
            estimator("poisson", exposure="years"),
            estimator("poisson", split_on=["a", "color"], regress_on=["b"]),
        )
    )
    assert np.isfinite(with_it).all()
    assert with_it.mean() > without.mean()


def test_grid_search_through_a_pipeline_prefers_a_tree(policies):
    scaler = make_column_transformer(
        (StandardScaler(), ["b"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    search = GridSearchCV(
        make_pipeline(scaler, estimator("poisson", exposure="years")),
        {"treedregressor__max_depth": [0, 3]},
        scoring="neg_mean_poisson_deviance",
        cv=2,
    )
    assert search.fit(*policies).best_params_ == {"treedregressor__max_depth": 3}


def test_a_classifier_is_scored_by_its_probabilities():
    scores = cross_val_score(estimator("binomial"), *table("binomial"), cv=2, scoring="roc_auc")
    assert scores.min() > 0.85
