"""Saving, loading and pickling, of sound files and damaged ones."""

import json
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import treed
from treed._storage.format import FORMAT
from trees.simulated import KINDS, estimator, fitted, means, strange_rows, table

ROWS = strange_rows(60)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A small model's file."""
    path = tmp_path_factory.mktemp("models") / "sound.treed"
    estimator("binomial", n_draws=2).fit(*table("binomial", 150, missing=0.1)).save(path)
    return path


def contents(path):
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def rewritten(path, header, arrays):
    path = path.with_name("changed.treed")
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def use_or_refuse(path):
    """Everything that a user could do with the file gives a result or a ValueError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            model = treed.load(path)
            model.summary(), model.groups(by="partition"), model.best_tree_.to_sql()
            model.predict_proba(ROWS), model.predict_interval(ROWS[:5])
        except ValueError as error:  # a file may also be sound, but for other columns than these
            assert "damaged" in str(error) or str(error).startswith("column")


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_is_the_same_model(kind, tmp_path):
    model = fitted(kind)[0]
    model.save(tmp_path / "model")
    for copy in (treed.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        assert_array_equal(means(copy, ROWS), means(model, ROWS))
        assert copy.summary() == model.summary()
        assert copy.best_tree_.to_sql() == model.best_tree_.to_sql()
        pd.testing.assert_frame_equal(*(m.best_tree_.coefficients() for m in (copy, model)))
        pd.testing.assert_frame_equal(*(m.groups().drop(columns="tree") for m in (copy, model)))


@pytest.mark.parametrize("labels", [[False, True], [3, 2**60], ["", "名\0"]])
def test_labels_and_array_options_survive(labels, tmp_path):
    X, y = table("binomial", 100)
    options = {"split_on": X.columns[:2], "regress_on": np.array([1]), "max_depth": np.int8(2)}
    model = estimator("binomial", random_state=np.random.default_rng(0), **options)
    model.fit(X, pd.Series(labels)[1 * (y == "yes")]).save(tmp_path / "model")
    assert treed.load(tmp_path / "model").classes_.tolist() == labels


def test_the_file_alone_predicts_in_a_new_process(sound, tmp_path):
    ROWS.to_pickle(tmp_path / "rows")
    code = (
        "import sys, pandas, treed\n"
        "print(treed.load(sys.argv[1]).predict_proba(pandas.read_pickle('rows')).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, sound], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), treed.load(sound).predict_proba(ROWS), 1e-12)


def test_many_threads_query_one_model(sound):
    model = treed.load(sound)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict_proba, [ROWS] * 16))
    assert_array_equal(results, [treed.load(sound).predict_proba(ROWS)] * 16)


def test_a_newer_file_says_so(sound):
    header, arrays = contents(sound)
    with pytest.raises(ValueError, match="newer version"):
        treed.load(rewritten(sound, header | {"format_version": FORMAT.version + 1}, arrays))


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("tree_right", 0, 0, "cycle"),
        ("tree_right", 0, -1, "cycle"),
        ("tree_right", 0, 10**6, "out of range"),
        ("tree_variable", 0, 99, "variable is out of range"),
        ("tree_leaf", -1, 10**6, "leaf is out of range"),
        ("tree_starts", 1, 0, "out of order"),
        ("tree_left_codes", 0, 0, "is not a split"),
        ("draws", 0, 10**6, "index out of range"),
        ("frontier", 0, -1, "index out of range"),
        ("leaf_coefficients", 0, np.nan, "out of range"),
        ("cuts_0", 0, 1e9, "bad cuts"),
        ("level_codes_2", 0, 200, "bad level codes"),
    ],
)
@pytest.mark.kernel
def test_a_well_formed_file_with_a_bad_index(sound, name, place, value, message):
    header, arrays = contents(sound)
    arrays[name][place] = value
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        treed.load(rewritten(sound, header, arrays))


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_file(sound, share):
    path, data = sound.with_name("short.treed"), sound.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(ValueError, match="damaged"):
        treed.load(path)


@given(st.integers(0, 10**6))
def test_a_flipped_bit_is_refused_or_harmless(sound, seed):
    generator, data = np.random.default_rng(seed), bytearray(sound.read_bytes())
    data[generator.integers(len(data))] ^= 1 << generator.integers(8)
    path = sound.with_name("flipped.treed")
    path.write_bytes(data)
    try:
        model = treed.load(path)
    except ValueError:
        return
    assert_array_equal(model.predict_proba(ROWS), treed.load(sound).predict_proba(ROWS))


@pytest.mark.kernel
@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_changed_array(sound, seed):
    generator, (header, arrays) = np.random.default_rng(seed), contents(sound)
    name = generator.choice([name for name in arrays if not name.startswith(("col", "levels"))])
    array, damage = arrays.pop(name), generator.integers(9)
    if damage < 4:
        arrays |= [{}, {name: array[1:]}, {name: array[None]}, {name: array.astype("f4")}][damage]
    else:
        value = generator.choice([-1, 0, 1, 2, 3, 7, 255, 2**31 - 1, -(2**31), 2**62])
        array.flat[generator.integers(array.size)] = value.astype(array.dtype)
        arrays[name] = array
    use_or_refuse(rewritten(sound, header, arrays))


def places(value):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.kernel
@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_changed_header_entry(sound, seed):
    generator, (header, arrays) = np.random.default_rng(seed), contents(sound)
    values = [None, -1, 0, 1, 2**70, 1e308, float("nan"), "gamma", [], [0, 0], {}, True]
    entries = list(places(header))
    container, key = entries[generator.integers(len(entries))]
    container[key] = values[generator.integers(len(values))]
    use_or_refuse(rewritten(sound, header, arrays))
