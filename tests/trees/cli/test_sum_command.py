"""The `treed` command with sums and rating tables."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treed
from trees.cli.test_command import read, run  # noqa: F401
from trees.sum.simulated import estimator, table
from trees.tree.reports.test_sql import run as run_sql

# ruff: noqa: F811

SHORT = "--model sum --n-trees 12 --n-chains 2 --n-sweeps 40 --n-draws 8 --n-jobs 1 -o model"
FIT = f"fit rows.csv --target y --family tweedie --exposure years {SHORT}"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table("tweedie", 300, missing=0.05)
    rows = X.assign(flag=1 * X.flag, years=1 + X.index % 2, y=y).round(4)
    rows.to_csv("rows.csv", index=False)
    return rows


def test_fit_and_predict_equal_the_estimator(rows, run):
    printed = run(f"{FIT} --monotone A=1 b=-1 --pairs a:color b,flag --variance-power 1.3").out
    options = {"monotone": {"a": 1, "b": -1}, "pairs": [("a", "color"), ("b", "flag")]}
    model = estimator("tweedie", exposure="years", variance_power=1.3, **options)
    model.fit(rows.drop(columns="y"), rows.y)
    assert "postcode  categorical (130 levels): an effect for each level" in printed
    assert model.summary() in printed
    assert run("show model").out == model.summary() + "\n"
    result = read(run("predict model rows.csv --contributions term --interval 0.8"))
    assert_allclose(result.prediction, model.predict(rows))
    assert_allclose(result[["lower", "upper"]], model.predict_interval(rows, level=0.8))
    assert_allclose(result.filter(like="contribution_"), model.contributions(rows, by="term"))
    assert read(run("show model --terms")).term.tolist() == model.terms().term.tolist()
    shown = read(run("show model --term a color --exponentiate"))
    assert_allclose(shown.upper, model.term(("a", "color"), exponentiate=True).upper)


def test_each_class_has_its_contributions(rows, run):
    rows.dropna().to_csv("rows.csv", index=False)
    run(f"fit rows.csv --target color --family multinomial --max-interaction none {SHORT}")
    result, model = read(run("predict model rows.csv --contributions")), treed.load("model")
    assert model.max_interaction is None
    expected = model.contributions(rows.dropna()).xs("red", level="class")
    assert_allclose(result.filter(like="contribution_red_"), expected)


def test_a_rating_table_goes_to_a_sheet_and_back_and_to_sql(rows, run, tmp_path):
    run(FIT)
    assert (
        "more deviance" in run("show model --rating-table t.xlsx --max-cells 25 --plot p.svg").err
    )
    assert (tmp_path / "p.svg").stat().st_size > 0
    expected = treed.load("model").rating_table(max_cells=25).predict(rows)
    assert_allclose(run_sql(run("show model --sql --max-cells 25").out, rows), expected)
    sheet = pd.read_excel("t.xlsx")
    sheet.loc[0, "factor"] *= 1.1
    sheet.to_excel("t.xlsx", index=False)
    assert_allclose(read(run("predict t.xlsx rows.csv")).prediction, 1.1 * expected)
    assert_allclose(run_sql(run("show t.xlsx --sql --dialect duckdb").out, rows), 1.1 * expected)
    assert len(read(run("show t.xlsx"))) == len(sheet)


def test_unseen_levels_are_reported(rows, run):
    run(FIT)
    rows.assign(postcode="new").to_csv("new.csv", index=False)
    assert "which add nothing: 'new'" in run("predict model new.csv").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --max-leaves 3", "--max-leaves is not for --model sum"),
        (f"{FIT} --split-on a", "--split-on is not for --model sum"),
        (f"{FIT} --monotone a", "--monotone takes a column and a sign"),
        (f"{FIT} --pairs a", "--pairs takes two columns"),
        (f"{FIT} --pairs a:nope", "no column is named 'nope'"),
        ("fit rows.csv --target y --family tweedie --trials b -o tree", "needs --family binomial"),
        ("fit rows.csv --target y --family gaussian --n-trees 3 -o t", "is not for --model tree"),
        ("predict model rows.csv --best-tree", "--best-tree is not for a sum"),
        ("show model --rules", "--rules is not for a sum"),
        ("show model --max-cells 3", "--max-cells goes with"),
        ("show model --dialect sqlite", "--dialect goes with --sql"),
        ("show model -o out.csv", "-o is for a table"),
        ("show model --rating-table model", "would overwrite the input"),
        ("show rows.csv", "is no rating table"),
    ],
)
def test_a_mistake_is_one_line(rows, run, command, message):
    run(FIT)
    [line] = run(command, status=1).err.splitlines()
    assert message in line
