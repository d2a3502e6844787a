"""Columns of dates and times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treed
from trees.simulated import estimator
from trees.tree.reports.test_sql import assert_rules_are_the_tree, assert_sql_is_the_tree

DAYS = np.arange(60).repeat(4)
DATES = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")).mask(DAYS == 3)
Y = np.where(DAYS < 31, 0, 20 + 0.5 * DAYS) + np.random.default_rng(0).normal(0, 0.1, 240)


def fit(column):
    return estimator("gaussian", max_leaves=2).fit(pd.DataFrame({"day": column}), Y)


def test_rules_name_a_date_and_slopes_are_per_day(tmp_path):
    fit(DATES).save(tmp_path / "model")
    model = treed.load(tmp_path / "model")
    tree = model.best_tree_
    assert tree.rules().rule.tolist() == [
        "(day <= '2024-01-31' or day.isna())",
        "day > '2024-01-31'",
    ]
    assert tree.coefficients().estimate.iloc[-1] == pytest.approx(0.5, abs=0.01)
    assert "day +10 days" in model.summary()


@pytest.mark.parametrize("step", ["D", "h", "s", "700ms"])
def test_sql_and_rules_route_times_exactly(step):
    times = pd.Series(pd.date_range("1969-12-31 23:59:30", periods=240, freq=step))
    tree = fit(times).best_tree_
    X = pd.DataFrame({"day": pd.concat([times, times + pd.Timedelta("1ms"), DATES[10:20]])})
    assert tree.n_leaves == 2
    assert_sql_is_the_tree(tree, X)
    assert_rules_are_the_tree(tree, X)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.as_unit("s"),
        lambda dates: dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda dates: dates.astype("timestamp[ms][pyarrow]").astype("date32[pyarrow]"),
    ],
)
def test_every_type_of_date_gives_the_same_model(convert):
    X, column = pd.DataFrame({"day": DATES}), convert(DATES)
    assert_array_equal(fit(column).predict(X), fit(DATES).predict(X.assign(day=column)))


def test_polars_dates():
    import polars as pl

    X = pd.DataFrame({"day": DATES})
    assert_array_equal(fit(DATES).predict(pl.from_pandas(X).cast(pl.Date)), fit(DATES).predict(X))


def test_new_rows_may_hold_text_that_has_one_reading():
    model = fit(DATES)
    assert_allclose(model.predict(pd.DataFrame({"day": ["2024-02-10", None]})), [40, 0], atol=0.1)
    for value in ("10/02/2024", 20240210):
        with pytest.raises(ValueError, match=f"'day'.* holds '?{value}"):
            model.predict(pd.DataFrame({"day": [value]}))
