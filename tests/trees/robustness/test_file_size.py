"""A default model's file is bounded. The bounds are scaled down here, so that fits are quick."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treed
from treed._tree.fitted.factors import covariance_arrays, from_factors, to_factors
from trees.robustness.tables import each_model, normal, regressor
from trees.simulated import means

SAVED = Path(__file__).parent / "saved"


def test_a_factor_is_close_and_is_its_own_factor():
    random = np.random.default_rng(0)
    roots = random.normal(size=(200, 3, 6, 9)) * 10.0 ** random.integers(-40, 40, (200, 3, 6, 1))
    roots[:, 0] = 0  # as the first of several classes has
    covariance = roots @ roots.swapaxes(2, 3)
    rounded = from_factors(*to_factors(covariance))
    sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
    assert (np.abs(rounded - covariance) <= 2e-4 * sd[..., None] * sd[..., None, :]).all()
    assert covariance_arrays(rounded)["leaf_is_factored"].all()
    assert list(covariance_arrays(covariance)) == ["leaf_covariance"]


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_large_tree_is_cut_down_before_it_predicts(n_classes, monkeypatch, tmp_path):
    X, random = normal(500, "abcdef")
    y = np.sin(3 * X.a) + X.b * X.c + random.normal(0, 0.2, 500)
    y = pd.qcut(y, 3, labels=False) if n_classes else y
    kind = treed.TreedClassifier if n_classes else treed.TreedRegressor
    whole = kind(n_steps=300, random_state=0).fit(X, y)
    monkeypatch.setattr("treed._tree.fitted.budget.MOST_BYTES", 450_000)
    for module in ("treed._tree.fitted.budget", "treed._storage.schema"):
        monkeypatch.setattr(f"{module}.PLAIN_BYTES", 200_000)
    model = kind(n_steps=300, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 470_000
    assert 1 < len(model.trees_) < len(whole.trees_)
    assert np.std(means(model, X) - means(whole, X)) < 0.15 * np.std(means(whole, X))
    copy = treed.load(tmp_path / "model")
    assert_array_equal(means(copy, X), means(model, X))
    assert copy.summary() == model.summary()
    pd.testing.assert_frame_equal(*(m.trees_[0].coefficients() for m in (copy, model)), rtol=1e-12)


def test_the_last_resort_is_one_draw_and_the_small_trees(monkeypatch, tmp_path):
    X, random = normal(600)
    for name in ("MOST_BYTES", "PLAIN_BYTES"):
        monkeypatch.setattr(f"treed._tree.fitted.budget.{name}", 1)
    y = np.sin(4 * X.a) * X.b + random.normal(0, 0.05, 600)
    treed.TreedRegressor(n_steps=100, random_state=0).fit(X, y).save(tmp_path / "model")
    model = treed.load(tmp_path / "model")
    assert len(model.trees_) == len(model.groups()) == 1
    assert [size for size in model.frontier() if size > 10] == [model.best_tree_.n_leaves]
    assert model.score(X, y) > 0.9
    assert "Best tree" in model.summary()


@each_model
def test_a_wide_table_has_fewer_bins(model, monkeypatch):
    monkeypatch.setattr("treed._data.roles.MOST_BINS_IN_ALL", 200)
    X = normal(300, "abcde")[0]
    features = regressor(model).fit(X, X.a).__fitted__().design.features
    assert {feature.n_codes for feature in features.values()} == {40}


@pytest.mark.parametrize("name", ["tree_2", "successes_3", "factored_gamma_3"])
def test_a_saved_model_gives_what_it_gave(name):
    """Each was saved in the format version that ends its name. Never write these files again."""
    model, rows = treed.load(SAVED / f"{name}.npz"), pd.read_csv(SAVED / f"{name}.csv")
    assert_allclose(model.predict(rows), rows.prediction, rtol=1e-9)
    assert_allclose(model.predict_interval(rows), rows[["lower", "upper"]], rtol=1e-6)
    assert "Effects within leaves" in model.summary()
