"""`to_sql` in DuckDB, and printed rules in pandas, against the tree itself."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from trees.simulated import COLORS, estimator, fitted, means, strange_rows, table

AWKWARD = [
    "select",
    'say "hi"',
    "it's",
    "a b-c/d",
    "'); DROP TABLE rows; --",
    "back\\slash",
    "$x$ @y #z",
    "名前",
    "two\nlines",
    "tick`s",
    "class",
    "1st",
    "NULL",
]


def run(sql, rows):
    with duckdb.connect() as database:
        database.register("rows", rows)
        return np.array([value for (value,) in database.sql(f"SELECT {sql} FROM rows").fetchall()])


def assert_sql_is_the_tree(tree, X):
    assert_array_equal(run(tree.to_sql(output="leaf"), X), tree.apply(X))
    expected, classes = means(tree, X), tree._sampled.classes
    if classes is None:
        assert_allclose(run(tree.to_sql(), X), expected, rtol=1e-9)
        return
    assert_array_equal(run(tree.to_sql(output="class"), X), tree.predict(X))
    for label, probabilities in zip(classes, expected.T, strict=True):
        assert_allclose(run(tree.to_sql(of_class=label), X), probabilities, atol=1e-12)


def assert_rules_are_the_tree(tree, X):
    for leaf, rule in enumerate(tree.rules(all_missing=True).rule):
        assert_array_equal(X.eval(rule, engine="python"), tree.apply(X) == leaf, rule)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("poisson", {"exposure": "known"}),
        ("gaussian", {"offset": "known", "standardize": False}),
        ("binomial", {"offset": "known", "extrapolate": True}),
        ("gamma", {"max_depth": 0, "max_levels": 3}),
    ],
)
def test_options_that_change_the_formula(kind, options):
    X, y = table(kind)
    tree = estimator(kind, **options).fit(X.assign(known=1.5 + X.a), y).best_tree_
    assert_sql_is_the_tree(tree, strange_rows().assign(known=np.linspace(0.1, 3, 300)))


@pytest.mark.parametrize("shift", range(len(AWKWARD)))
def test_awkward_names_levels_and_labels(shift):
    words = AWKWARD[shift:] + AWKWARD[:shift]

    def disguised(X):
        levels = dict(zip([*COLORS, "mauve"], words[4:], strict=False))
        return X.assign(color=X.color.map(levels)).set_axis(words[:4], axis="columns")

    X, y = table("binomial", missing=0.1)
    y = y.map({"no": words[9], "yes": words[10]})
    tree = estimator("binomial").fit(disguised(X), y).best_tree_
    assert_sql_is_the_tree(tree, disguised(strange_rows(100)))
    # pandas cannot parse a name with a line break, nor before version 3 one with quotes.
    if "two\nlines" not in words[:4] and (pd.__version__ >= "3" or shift == 10):
        assert_rules_are_the_tree(tree, disguised(strange_rows(100)))


@pytest.mark.parametrize(
    "levels",
    [
        [1, -2, 30, 2**60],
        [0.1, 1e-7, 2.0, -3.25],
        np.array([0.1, 1e-7, 2.0, -3.25], dtype=np.float32),
        [True, False, False, True],
        ["007", "7", "", " 7"],
    ],
)
def test_levels_that_are_not_words(levels):
    X, y = table("gaussian")
    X["color"] = np.array(levels)[X.color.map(COLORS.index).to_numpy(int)]
    tree = estimator("gaussian", categorical=["color"]).fit(X, y).best_tree_
    assert "color" in str(tree)
    assert_sql_is_the_tree(tree, X)
    assert_rules_are_the_tree(tree, X)


@pytest.mark.parametrize(
    "column",
    [
        lambda a: a * 1e-7,
        lambda a: a + 1e9,
        lambda a: (a * 100).astype(int),
        lambda a: (1 + a * 1e-6).astype(np.float32),
    ],
)
def test_numbers_of_any_size_and_type(column):
    X, y = table("gaussian")
    X["a"] = column(X.a)
    tree = estimator("gaussian").fit(X, y).best_tree_
    assert_array_equal(run(tree.to_sql(output="leaf"), X), tree.apply(X))
    assert_allclose(run(tree.to_sql(), X), tree.predict(X), rtol=1e-6)
    assert_rules_are_the_tree(tree, X)


def test_the_default_output():
    X = strange_rows(20)
    two, three = (fitted(kind)[0].best_tree_ for kind in ("binomial", "multinomial"))
    assert_allclose(run(two.to_sql(), X), two.predict_proba(X)[:, 1], atol=1e-12)
    assert_array_equal(run(three.to_sql(), X), three.predict(X))


def test_a_level_that_sql_cannot_hold():
    X = pd.DataFrame({"kind": ["plain"] * 20 + ["nul\0"] * 15})
    tree = estimator("gaussian", max_depth=0).fit(X, np.arange(35)).best_tree_
    with pytest.raises(ValueError, match="NUL character"):
        tree.to_sql()
