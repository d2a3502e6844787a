"""Each dialect on its real engine, against `predict`. Text columns have lax collations."""

import sqlite3
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from treed import RatingTable, Tree
from treed._cli import main
from trees.review.simulated import tree_and_sum
from trees.simulated import estimator, fitted, means, strange_rows, table
from trees.sql.engines import ENGINES, sqlite_engine
from trees.sum import simulated as sums

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # about these strange rows

NAMES = ['say "hi"', "it's", "tick`s", "back\\slash\\", "select", "50% :x ?", "名前", "two\nlines"]
LEVELS = [
    *("paris", "Paris", "paris ", "pàris", "", " ", "NULL", "007", "7", "名前", "😀", "😁"),
    *("it's", 'say "hi"', "\\", "\\'); --", "a\\nb", "a\nb", "%_", "${x}", "{0}", "\x1b[1m\x1a"),
]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.spark] * (name == "spark")) for name in ENGINES],
)
def engine(request):
    with ENGINES[request.param]() as engine:
        yield engine


def assert_same(engine, model, rows, *, rtol=1e-10, plain=False, **loading):
    """With `plain`, also the call with no dialect, on the engines that it is for."""
    engine.load(rows, **loading)
    expected = means(model, rows)
    is_for_it = plain and engine.dialect in ("duckdb", "postgres")
    for dialect in [engine.dialect] + [None] * is_for_it:

        def select(dialect=dialect, **options):
            return engine.select(model.to_sql(dialect=dialect, **options))

        if isinstance(model, Tree):
            assert_array_equal(select(output="leaf"), model.apply(rows))
        if isinstance(model, Tree) and expected.ndim == 2:
            assert_array_equal(select(output="class"), model.predict(rows))
            labels = model._sampled.labels
            found = np.column_stack([select(of_class=label) for label in labels])
            assert_allclose(found[:, -1], expected[:, -1], rtol=rtol)
            assert_allclose(found, expected, atol=1e-12)  # predict takes 1 − p for the first
        else:
            found = select()
            assert found.dtype == np.float64  # no decimals
            assert_allclose(found, expected.reshape(len(rows), -1)[:, -1], rtol=rtol, atol=1e-300)


def extreme_rows():
    rows = strange_rows(120)
    rows.loc[:11, "b"] = [1e100, -1e100, 5e-324, -5e-324, 0, -0.0, 1e4, -1e4, 3e3, -3e3, 500, -500]
    rows.loc[12:15, "a"] = [1e100, -1e100, 5e-324, 1e-300]
    return rows.assign(known=np.geomspace(1e-40, 1e40, 120), shift=np.linspace(-100, 100, 120))


@cache
def both_models(column):
    """A tree and a rating table in which each value of the column has its own mean."""
    X, y = COLUMNS[column]()
    options = {"categorical": X.columns.tolist()} if "level" in column else {}
    tree = estimator("gaussian", **options).fit(X, y).best_tree_
    tariff = sums.estimator("gaussian", **options).fit(X, y).rating_table()
    assert tree.n_leaves > 1 and len(tariff) > 2
    return tree, tariff, X.drop_duplicates()


def stepped(values, name="x"):
    codes = np.arange(40 * len(values)) % len(values)
    noise = np.random.default_rng(0).normal(0, 1 + 30 * (codes % 2))  # so that a tree splits
    return pd.DataFrame({name: pd.Series(values).take(codes).reset_index(drop=True)}), (
        100 + 10 * codes + noise / 30
    )


COLUMNS = {
    "text levels": lambda: stepped([*LEVELS, None]),
    "whole levels": lambda: stepped([1, -2, 0, 2**60, 2**60 + 1]),
    "fractional levels": lambda: stepped([0.1, 1e-7, 2.0, -3.25, 1e30, np.nan]),
    "float32 levels": lambda: stepped(np.float32([0.1, 1e-7, 2.0, -3.25, np.nan])),
    "infinite levels": lambda: stepped([np.inf, 1, -np.inf, 2]),
    "truth levels": lambda: stepped([True, False, None]),
    "date levels": lambda: stepped(pd.date_range("2024-03-09", periods=4)),
    "truth": lambda: stepped([True, False]),
    "zero and one": lambda: stepped([0, 1]),
    "float32": lambda: stepped(np.float32(1) + np.float32([0, 1, 2, 3]) * np.float32(2**-23)),
    "whole": lambda: stepped([-(2**40), 0, 3, 2**40]),
    "tiny": lambda: stepped([1e-90, 2e-90, 3e-90, np.nan]),
    "seconds": lambda: stepped(pd.date_range("1969-12-31 23:59:58", periods=6, freq="s")),
    "days": lambda: stepped([*pd.date_range("2024-03-08", periods=5), pd.NaT]),
}


@pytest.mark.parametrize(
    ("kind", "nan"),
    [
        ("gaussian", False),
        ("poisson", True),
        ("binomial", True),
        ("multinomial", False),
        ("class_shares", True),
    ],
)
def test_each_links_tree_with_gaps_unseen_levels_and_extremes(engine, kind, nan):
    tree = fitted(kind)[0].best_tree_
    assert_same(engine, tree, extreme_rows(), nan=nan, plain=nan)


@pytest.mark.parametrize(
    ("kind", "nan"), [("gaussian", True), ("tweedie", False), ("binomial", True)]
)
def test_each_links_rating_table(engine, kind, nan):
    rows = extreme_rows().assign(postcode=np.resize(["P07", "new", None], 120))
    assert_same(engine, sums.fitted(kind)[0].rating_table(max_cells=60), rows, nan=nan, plain=nan)


@cache
def model_with(estimator, kind, **options):
    X, y = table(kind, 300)
    extra = {name: 1.5 + X.a for name in ("known", "shift") if name in options.values()}
    return estimator(kind, **options).fit(X.assign(**extra), y)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("poisson", {"exposure": "known"}),
        ("gaussian", {"offset": "shift", "standardize": False, "extrapolate": True}),
        ("binomial", {"offset": "shift"}),
    ],
)
def test_exposures_and_offsets(engine, kind, options):
    own = {name: value for name, value in options.items() if name in ("exposure", "offset")}
    tree = model_with(estimator, kind, **options).best_tree_
    for model in (tree, model_with(sums.estimator, kind, **own).rating_table(max_cells=20)):
        assert_same(engine, model, extreme_rows(), plain=True)
        for nan in (False, True):
            engine.load(extreme_rows()[:2].assign(known=np.nan, shift=np.nan), nan=nan)
            assert engine.select(model.to_sql(dialect=engine.dialect)).tolist() == [None, None]


@pytest.mark.parametrize("kind", ["tweedie", "successes", "proportions"])
def test_tweedie_and_trials(engine, kind):
    tree, total, _, _ = tree_and_sum(kind)
    for model in (tree.best_tree_, total.rating_table(max_cells=20)):
        assert_same(engine, model, extreme_rows().assign(n=np.arange(1, 121)))


@pytest.mark.parametrize("kind", ["binomial", "multinomial", "gamma"])
def test_exp_neither_overflows_nor_underflows(engine, kind):
    tree, rows = model_with(estimator, kind, extrapolate=True).best_tree_, extreme_rows()
    if kind == "gamma":
        is_infinite = np.isinf(tree.predict(rows))
        assert (tree.predict(rows) == 0).any()
        engine.load(rows[is_infinite])
        assert engine.select(tree.to_sql(dialect=engine.dialect)).min() > 1e308
        rows = rows[~is_infinite]
    assert_same(engine, tree, rows, plain=True)


@pytest.mark.parametrize("column", COLUMNS)
def test_every_kind_of_column(engine, column):
    if (column, engine.dialect) == ("infinite levels", "mysql"):
        pytest.skip("MySQL has no infinity")
    *models, rows = both_models(column)
    if column == "text levels":
        rows = pd.concat([rows, pd.DataFrame({"x": ["PARIS", "paris  ", "😂", "\\\\", "a"]})])
    if column in ("seconds", "days"):
        rows = pd.concat([rows + pd.Timedelta(shift, "ms") for shift in (-1, 0, 1)])
    if (column, engine.dialect) == ("date levels", "sqlite"):
        rows = rows.assign(x=rows.x.dt.strftime("%Y-%m-%d %H:%M:%S"))
    for model in models:
        assert_same(engine, model, rows, nan=True, plain=column != "text levels", rtol=1e-8)


@pytest.mark.parametrize(
    ("column", "stored"),
    [
        ("fractional levels", "float32"),
        ("truth", int),
        ("truth levels", "Float64"),
        ("zero and one", bool),
        ("days", "DATE"),
    ],
)
def test_a_column_that_the_database_stores_as_another_type(engine, column, stored):
    *models, rows = both_models(column)
    rows = rows[rows.x != 1e30] if stored == "float32" else rows
    types = {"x": stored} if stored == "DATE" else {}
    for model in models:
        assert_same(engine, model, rows if types else rows.astype(stored), types=types)


def test_text_that_is_padded_or_compared_without_its_spaces(engine):
    kind = {"postgres": "CHAR(3)", "sqlite": "TEXT COLLATE RTRIM"}.get(engine.dialect)
    X, y = stepped(["a  ", "ab ", "abc", None])
    rows = X[:4] if engine.dialect == "postgres" else pd.DataFrame({"x": [*X.x[:4], "a", "abc "]})
    assert_same(engine, estimator("gaussian").fit(X, y).best_tree_, rows, types={"x": kind})


@cache
def awkward_classifier(shift):
    X, y = table("multinomial", 200)
    labels = dict(zip(["low", "mid", "top"], LEVELS[10 + shift :: 2], strict=False))
    names = NAMES[shift : shift + 4]
    tree = estimator("multinomial").fit(X.set_axis(names, axis=1), y.map(labels)).best_tree_
    return tree, strange_rows(40).set_axis(names, axis=1)


@pytest.mark.parametrize("shift", [0, 4])
def test_names_and_labels_stay_text(engine, shift):
    assert_same(engine, *awkward_classifier(shift))


def test_what_a_server_makes_of_a_backslash_does_not_matter(engine):
    settings = {
        "postgres": ("SET standard_conforming_strings = {}", "off", "on"),
        "mysql": ("SET sql_mode = {}", "'ANSI,NO_BACKSLASH_ESCAPES'", "DEFAULT"),
        "spark": ("SET spark.sql.ansi.enabled = {}", "false", "true"),
    }
    if engine.dialect not in settings:
        pytest.skip("it has no such setting")
    statement, unusual, usual = settings[engine.dialect]
    _, tariff, rows = both_models("text levels")
    engine.load(rows)
    engine.run(statement.format(unusual))
    try:
        assert_allclose(engine.select(tariff.to_sql(dialect=engine.dialect)), tariff.predict(rows))
    finally:
        engine.run(statement.format(usual))


@cache
def large_models():
    """A tree that is one long chain of splits, and a table of many terms."""
    X = pd.DataFrame({"x": np.arange(40.0).repeat(20)})
    y = 1.7 ** (40 - X.x) * np.random.default_rng(0).gamma(1e4, 1e-4, len(X))
    options = {"leaf": "constant", "depth_penalty": 0, "dispersion": 1e-4, "n_steps": 2000}
    tree = estimator("gamma", **options).fit(X, y).best_tree_
    names = [f"x{at}" for at in range(50)]
    pairs = [(first, second) for first in names for second in names if first < second]
    cells = [
        {"feature": first, "band": "(0, inf]", "feature_2": second, "band_2": "(-inf, 1]"}
        for first, second in pairs[:1100]
    ]
    sheet = pd.DataFrame([{"feature": "(base)", "family": "gaussian"}, *cells])
    tariff = RatingTable.from_frame(sheet.assign(effect=np.arange(1.0, len(sheet) + 1)))
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 50)), columns=names)
    return (tree, X[::20]), (tariff, rows)


def test_large_models_keep_within_the_limits_on_depth(engine):
    assert large_models()[0][0].n_leaves > 30
    for model, rows in large_models():
        assert_same(engine, model, rows)


def test_sqlite_names_an_absent_column_and_reads_what_its_shell_imports():
    tree = fitted("gaussian")[0].best_tree_
    rows = strange_rows(60)
    with sqlite_engine() as engine:
        engine.load(rows.drop(columns="a"))
        with pytest.raises(sqlite3.OperationalError, match="no such column: a"):
            engine.select(tree.to_sql(dialect="sqlite"))
        texts = {name: ["" if pd.isna(x) else str(x) for x in rows[name]] for name in ("b", "flag")}
        engine.load(rows.assign(**texts))
        assert_allclose(engine.select(tree.to_sql(dialect="sqlite")), tree.predict(rows))


def test_without_sqlglot_only_two_dialects_are_refused(engine, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    *models, rows = both_models("text levels")
    for model in models:
        assert "CASE" in model.to_sql()
        if engine.dialect in ("mysql", "spark"):
            with pytest.raises(ImportError, match=r"pip install sqlglot.*\[sql\]"):
                model.to_sql(dialect=engine.dialect)
        else:
            assert_same(engine, model, rows)


def test_what_cannot_be_written(monkeypatch):
    tree = estimator("gaussian").fit(*stepped([1, 2], "${x}")).best_tree_
    with pytest.raises(ValueError, match=r"spark reads \$\{ in the name '\$\{x\}' as a variable"):
        tree.to_sql(dialect="spark")
    with pytest.raises(ValueError, match=r"dialect must be one of .*'spark', not 'oracle'"):
        tree.to_sql(dialect="oracle")
    monkeypatch.setattr("sqlglot.__version__", "25.0.0")
    with pytest.raises(ImportError, match="needs sqlglot 26 or later"):
        tree.to_sql(dialect="mysql")


def test_the_command_takes_a_dialect_for_a_tree(tmp_path, capsys):
    model = fitted("binomial")[0]
    model.save(tmp_path / "model")
    assert main(["show", str(tmp_path / "model"), "--sql", "--dialect", "mysql"]) == 0
    assert capsys.readouterr().out == model.best_tree_.to_sql(dialect="mysql") + "\n"
