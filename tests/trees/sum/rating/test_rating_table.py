"""The rating table: its fit, its sheet, its file and its SQL."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_poisson_deviance

import treed
from treed import RatingTable
from trees.sum.simulated import KINDS, estimator, fitted, means, strange_rows, table
from trees.tree.reports.test_sql import AWKWARD, run

ROWS = strange_rows()


@pytest.fixture(scope="module")
def policies():
    X, y = table("poisson", 2000, missing=0.05)
    X["years"] = np.resize([0.5, 1, 2], len(X))
    return estimator("poisson", exposure="years", n_sweeps=80).fit(X, y), X, y


def in_sqlite(expression, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("rows", database)
        return pd.read_sql(f"SELECT {expression} FROM rows", database).iloc[:, 0]


def assert_sql_is_the_table(tariff, rows):
    expected = means(tariff, rows).reshape(len(rows), -1)[:, -1]
    assert_allclose(run(tariff.to_sql(), rows), expected, rtol=1e-12)
    assert_allclose(in_sqlite(tariff.to_sql(dialect="sqlite"), rows), expected, rtol=1e-12)


def test_more_cells_lose_less_and_each_size_keeps_the_total(policies):
    model, X, y = policies
    losses = []
    for size in (1, 2, 10, 40, 300):
        tariff = model.rating_table(max_cells=size)
        assert 0.8 * size - 1 <= len(tariff.to_frame()) == len(tariff) <= size
        assert tariff.predict(X).sum() == pytest.approx(y.sum(), rel=1e-7)
        lost = mean_poisson_deviance(model.predict(X), tariff.predict(X))
        assert tariff.deviance_loss == pytest.approx(
            lost / mean_poisson_deviance(y, model.predict(X)), rel=1e-5
        )
        losses.append(tariff.deviance_loss)
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < 0.02


def test_a_sample_of_the_rows_nearly_keeps_the_total(policies, monkeypatch):
    monkeypatch.setattr("treed._sum.fitting.SAMPLE_BYTES", 16_000)
    _, X, y = policies
    model = estimator("poisson", exposure="years").fit(X, y)
    assert len(model.__fitted__().sample.weights) == 1000
    assert model.rating_table().predict(X).sum() == pytest.approx(y.sum(), rel=0.005)


def test_a_prediction_is_the_product_of_the_sheets_factors():
    sheet = pd.DataFrame(
        [
            ("(base)", None, None, None, 0.1, "poisson", "years"),
            ("age", "(-inf, 25]", None, None, 2, None, None),
            ("age", "(25, inf]", None, None, 0.9, None, None),
            ("age", "missing", None, None, 3, None, None),
            ("zone", '["a", "b"]', "age", "(-inf, 21]", 1.5, None, None),
            ("zone", '["c", null]', "age", "(-inf, 21]", 0.5, None, None),
        ],
        columns=["feature", "band", "feature_2", "band_2", "factor", "family", "exposure"],
    )
    rows = pd.DataFrame(
        {"age": [21, 25, 26, np.nan, 20, 20], "zone": [*"aaaa", None, "d"], "years": 2}
    )
    tariff = RatingTable.from_frame(sheet)
    assert_allclose(tariff.predict(rows), [0.6, 0.4, 0.18, 0.6, 0.2, 0.4])
    assert_sql_is_the_table(tariff, rows)
    assert tariff.deviance_loss is None
    with pytest.raises(ValueError, match="no column is named 'age'"):
        tariff.predict(np.ones((2, 3)))


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_each_family_in_sql_and_through_each_file(kind, tmp_path):
    tariff = fitted(kind)[0].rating_table(max_cells=80)
    assert_sql_is_the_table(tariff, ROWS)
    sheet = tariff.to_frame()
    copies = [RatingTable.from_frame(sheet[::-1]), pickle.loads(pickle.dumps(tariff))]
    for name in ("tariff", "tariff.csv", "tariff.tsv", "tariff.xlsx"):
        tariff.save(tmp_path / name)
        copies.append(treed.load(tmp_path / name))
    for read in (pd.read_csv, pl.read_csv):
        copies.append(RatingTable.from_frame(read(tmp_path / "tariff.csv")))
    copies.append(RatingTable.from_frame(pd.read_excel(tmp_path / "tariff.xlsx")))
    for copy in copies:
        assert_allclose(means(copy, ROWS), means(tariff, ROWS), rtol=1e-12)
        assert_array_equal(copy.predict(ROWS) == "yes", tariff.predict(ROWS) == "yes")
    assert_array_equal(means(copies[2], ROWS), means(tariff, ROWS))
    assert copies[2].deviance_loss == tariff.deviance_loss


def test_nan_is_missing_in_sql_and_an_offset_counts():
    X, y = table("binomial", missing=0.2)
    tariff = estimator("binomial", offset="known").fit(X.assign(known=X.b / 50), y).rating_table()
    rows = ROWS.assign(known=0.5)
    assert_sql_is_the_table(tariff, rows)
    with_nan = pl.from_pandas(rows).with_columns(pl.col("a", "b").fill_null(np.nan))
    assert_allclose(
        run(tariff.to_sql(dialect="duckdb"), with_nan), tariff.predict_proba(rows)[:, 1]
    )


@pytest.mark.filterwarnings("ignore:text that a spreadsheet")
@pytest.mark.parametrize("name", [*AWKWARD, "=1+1", "weight"])
def test_names_and_levels_stay_text(name, tmp_path):
    levels = np.resize([*AWKWARD, "=2+2", "007"], 300)
    X = pd.DataFrame({name: levels})
    tariff = estimator("gamma").fit(X, 1.0 + np.arange(300) % 15).rating_table()
    assert len(tariff) > 10
    assert_sql_is_the_table(tariff, X)
    for suffix in ("csv", "xlsx"):
        tariff.save(tmp_path / f"tariff.{suffix}")
        assert_allclose(treed.load(tmp_path / f"tariff.{suffix}").predict(X), tariff.predict(X))
    assert "\n=" not in (tmp_path / "tariff.csv").read_text(encoding="utf-8")


def test_dates_codes_truth_values_and_arrays():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=600, freq="7h")})
    X["code"], X["flag"] = np.resize([1, 2.5, 30], 600), np.arange(600) % 2 == 0
    y = 3 * (X.day > "2024-03-01") + (X.code == 2.5) + 2 * X.flag
    tariff = estimator("gaussian", categorical="code").fit(X, y).rating_table(max_cells=12)
    bands = tariff.to_frame().band.tolist()
    assert {"[2.5]", "[true]"} <= set(bands)
    assert any(str(band).startswith("(2024-0") for band in bands)
    assert_sql_is_the_table(tariff, X)
    assert_allclose(RatingTable.from_frame(tariff.to_frame()).predict(X), tariff.predict(X))
    array = X[["code", "flag"]].to_numpy(float)
    tariff = estimator("gaussian").fit(array, y).rating_table()
    assert_allclose(RatingTable.from_frame(tariff.to_frame()).predict(array), tariff.predict(array))


def test_a_sheet_as_a_spreadsheet_saves_it(policies, tmp_path):
    tariff, X = policies[0].rating_table(max_cells=30), policies[1]
    sheet = tariff.to_frame().assign(Notes="agreed").rename(columns=str.upper)
    sheet = pd.concat([sheet[:5], sheet[:1].map(lambda _: None), sheet[5:]])
    assert_allclose(RatingTable.from_frame(sheet).predict(X), tariff.predict(X))
    sheet = sheet.astype({"FACTOR": float})
    sheet.to_csv(tmp_path / "t.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    assert_allclose(treed.load(tmp_path / "t.csv").predict(X), tariff.predict(X))


@pytest.mark.parametrize(
    ("row", "column", "value", "message"),
    [
        (1, "factor", 0, "row 1 .* must be a positive number, not 0"),
        (1, "factor", None, "row 1 .* must be a positive number, not nan"),
        (1, "factor", "1,2", "'factor' must hold numbers, but holds '1,2'"),
        (1, "band", "18-25", "row 1 .* '18-25' is no band"),
        (1, "band", "(3, 2]", "is no band"),
        (1, "band", "[[1]]", "is no band"),
        (1, "band", "(-inf, inf]", "in 'a', .* overlaps an earlier row"),
        (1, "band", "(-inf, -5]", r"the bands of 'a' leave out \(-5, "),
        (1, "band", '["x"]', "'a' has both intervals and lists"),
        (1, "band", "(-inf, 2024-01-01]", "'a' has both dates and numbers"),
        (1, "band", None, "needs both a feature and its band"),
        (0, "feature", "base", "needs one row whose feature is"),
        (0, "family", "binomial", "exposure needs a family with a log link"),
        (0, "family", None, "family must be one of"),
    ],
)
def test_a_bad_edit_is_named(policies, row, column, value, message):
    sheet = policies[0].rating_table(max_cells=30).to_frame().astype(object)
    sheet.loc[row, column] = value
    with pytest.raises(ValueError, match=message):
        RatingTable.from_frame(sheet)


def test_models_and_options_that_give_no_table():
    with pytest.raises(ValueError, match="max_interaction of 1 or 2"):
        fitted("gaussian", None)[0].rating_table()
    with pytest.raises(ValueError, match="two classes, not 3"):
        fitted("multinomial")[0].rating_table()
    with pytest.raises(ValueError, match="max_cells must be at least 1"):
        fitted("gaussian")[0].rating_table(max_cells=0)
    with pytest.raises(ValueError, match="dialect must be one of"):
        fitted("gaussian")[0].rating_table().to_sql(dialect="oracle")
