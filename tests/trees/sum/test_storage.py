"""A sum's and a rating table's model files, sound and damaged."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import treed
from trees.sum.simulated import KINDS, estimator, fitted, means, strange_rows, table
from trees.tree.storage.test_model_files import contents, places, rewritten

pytestmark = pytest.mark.kernel

ROWS = strange_rows(60)
SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module", params=["pairs", "unbounded", "rating table"])
def sound(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "sound.treed"
    options = {"max_interaction": None if request.param == "unbounded" else 2, "monotone": {"a": 1}}
    model = estimator("tweedie", n_draws=2, max_bins=20, **options)
    model.fit(*table("tweedie", 200, missing=0.1))
    (model.rating_table(max_cells=20) if request.param == "rating table" else model).save(path)
    return path


def use_or_refuse(path):
    """Everything that a user could do with the file gives a result or a ValueError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            model = treed.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            return
        try:
            model.predict(ROWS)
            if not isinstance(model, treed.RatingTable):
                model.summary(), model.contributions(ROWS), model.predict_interval(ROWS[:5])
                model = model.term("a") is None or model.rating_table(max_cells=20)
            model.to_sql(), model.to_frame()
        except ValueError:  # a file may be sound, but for other columns or another kind of use
            pass


@pytest.mark.parametrize("max_interaction", [2, None])
@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_is_the_same_model(kind, max_interaction, tmp_path):
    model = fitted(kind, max_interaction)[0]
    model.save(tmp_path / "model")
    copy = treed.load(tmp_path / "model")
    assert type(copy) is type(model)
    assert copy.get_params() == model.get_params()
    assert_array_equal(means(copy, ROWS), means(model, ROWS))
    assert copy.summary() == model.summary()
    pd.testing.assert_frame_equal(copy.term("postcode"), model.term("postcode"))


def test_options_that_name_columns_survive(tmp_path):
    X, y = table("tweedie")
    options = {"monotone": {1: -1, "a": 1}, "pairs": [("a", 2)], "variance_power": 1.3}
    model = estimator("tweedie", **options).fit(X, y)
    model.save(tmp_path / "model")
    copy = treed.load(tmp_path / "model")
    assert copy.get_params() == model.get_params()
    assert_array_equal(copy.predict(X), model.predict(X))
    assert_array_equal(copy.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("name", ["pairs", "unbounded", "classes", "rating_table"])
def test_files_of_format_2_predict_what_they_did(name):
    """They were fitted on simulated data, and are never written again."""
    expected = json.loads((SAVED / "expected.json").read_text(encoding="utf-8"))[name]
    rows = pd.read_csv(SAVED / "rows.csv")
    assert_allclose(means(treed.load(SAVED / f"{name}.npz"), rows), expected, rtol=1e-9)


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_changed_array(sound, seed):
    generator, (header, arrays) = np.random.default_rng(seed), contents(sound)
    name = generator.choice([name for name in arrays if arrays[name].size])
    array, damage = arrays.pop(name), generator.integers(12)
    if damage < 4:
        arrays |= [{}, {name: array[1:]}, {name: array[None]}, {name: array.astype("c8")}][damage]
    else:
        value = generator.choice([-1, 0, 1, 2, 3, 7, 255, 2**31 - 1, -(2**31), 2**62])
        array.flat[generator.integers(array.size)] = value.astype(array.dtype)
        arrays[name] = array
    use_or_refuse(rewritten(sound, header, arrays))


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_changed_header_entry(sound, seed):
    generator, (header, arrays) = np.random.default_rng(seed), contents(sound)
    values = [None, -1, 0, 1, 4, 2**70, 1e308, float("nan"), "gamma", [], [0, 0], {}, True]
    entries = list(places(header))
    container, key = entries[generator.integers(len(entries))]
    container[key] = values[generator.integers(len(values))]
    use_or_refuse(rewritten(sound, header, arrays))
