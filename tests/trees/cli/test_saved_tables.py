"""Tables as other programs save them, through the `treed` command and as frames."""

import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import treed
from treed._cli import main

ONE_GLM = "--family gaussian --max-depth 0 --n-chains 1 --n-steps 10 --n-draws 2 -o model"
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    return frame.assign(y=frame.a - 3 * frame.b).round(3)


def one_glm(X, y):
    return treed.TreedRegressor(max_depth=0, n_chains=1, n_steps=10, n_draws=2).fit(X, y)


@pytest.mark.parametrize("name", WRITERS)
def test_a_last_row_that_sums_the_others_is_data(run, name):
    WRITERS[name](pd.DataFrame({"x": [1, 2, 3, 4, 10], "y": [5, 1, 2, 2, 10]}), name)
    run(f"fit {name} --target y {ONE_GLM}")
    assert treed.load("model").__fitted__().node_weight[0] == 5


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("columns", [["a", "b"], ["a"]])
def test_predictions_stay_in_step_with_empty_rows(run, rows, name, columns):
    model = one_glm(rows[columns], rows.y)
    model.save("model")
    new = rows[columns][:5].mask(pd.Series([True, False, True, True, False]), axis=0)
    WRITERS[name](new, name)
    predicted = pd.read_csv(io.StringIO(run(f"predict model {name}"))).prediction
    assert_allclose(predicted, model.predict(new))


@pytest.mark.parametrize("name", WRITERS)
def test_empty_rows_are_no_training_rows(run, rows, name):
    WRITERS[name](rows.reindex([0, -1, *range(1, 40)]).reset_index(drop=True), name)
    run(f"fit {name} --target y {ONE_GLM}")
    assert treed.load("model").__fitted__().node_weight[0] == 40


def test_a_saved_index_is_no_feature(run, rows):
    filtered = rows[rows.a > -1]
    filtered.to_parquet("t.parquet")
    pd.read_csv(io.StringIO(filtered.to_csv())).to_csv("t.csv")
    for name in ("t.parquet", "t.csv"):
        run(f"fit {name} --target y {ONE_GLM}")
        assert treed.load("model").feature_names_in_.tolist() == ["a", "b"]
    for frame in (pl.read_parquet("t.parquet"), pa.Table.from_pandas(filtered)):
        X = frame.drop(["y"])
        assert one_glm(X, filtered.y).variable_use().feature.tolist() == ["a", "b"]


def test_a_late_decimal_comma_settles_every_column(run, rows, tmp_path):
    lines = [
        "y;a;b",
        *(f"{row % 7};1.{200 + row % 500};{row % 3}" for row in range(600)),
        "1;900;0,5",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
    run(f"fit t.csv --target y {ONE_GLM}")
    clean = pd.read_csv("t.csv", sep=";", decimal=",", thousands=".")
    assert_allclose(
        treed.load("model").predict(clean), one_glm(clean[["a", "b"]], clean.y).predict(clean)
    )


@pytest.mark.parametrize(
    "convert",
    [
        pa.RecordBatch.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_reader(),
        lambda frame: duckdb.from_df(frame),
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
def test_every_kind_of_frame_is_read_by_name(rows, convert):
    model = one_glm(rows[["a", "b"]], rows.y)
    assert_allclose(model.predict(convert(rows[["b", "a"]])), model.predict(rows))
