"""A table that another library writes, in any format, reads back the same."""

import csv
import datetime
import gzip
import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swar._common.database import Database
from swar._common.tables import read_table

TEXT = st.text("ab,;|'\"\n\\# é0語", max_size=12).map(lambda cell: f"x{cell}x")
IDS = st.sampled_from(["007", "7", "7.0", "NA", "#N/A", "1e5", "2024-01-02"]) | TEXT
NUMBERS = st.integers(-(10**9), 10**9).map(lambda whole: whole / 1000) | st.just(np.nan)
TIMES = st.integers(0, 2 * 10**9).map(
    lambda seconds: datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
)
FORMATS = {
    "t.csv": (lambda frame, path: frame.to_csv(path, index=False), {"quote": '"'}),
    "t.csv.gz": (
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", lineterminator="\r\n"),
        {"decimal": ",", "quote": '"'},
    ),
    "t.tsv": (
        lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        {"encoding": "utf-16"},
    ),
    "t.txt": (
        lambda frame, path: frame.to_csv(
            path, index=False, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"
        ),
        {"escape": "\\", "quote": '"'},
    ),
    "t.parquet": (lambda frame, path: frame.to_parquet(path), {}),
    "t.jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
        {"decimal": ","},
    ),
    "t.json": (lambda frame, path: frame.to_json(path, orient="records", date_format="iso"), {}),
    "t.xlsx": (lambda frame, path: frame.to_excel(path, index=False, startrow=2), {"decimal": ","}),
}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=12)
@given(rows=st.lists(st.tuples(IDS, NUMBERS, TIMES), min_size=1, max_size=6))
def test_a_written_table_reads_back(tmp_path, name, rows):
    frame, (write, options) = pd.DataFrame(rows, columns=["id", "x", "at"]), FORMATS[name]
    write(frame, tmp_path / name)
    kinds = {"id": "text", "x": "values", "at": "times"}
    table = read_table(tmp_path / name, kinds.items(), **options)
    assert list(table.text("id")) == list(frame["id"])
    np.testing.assert_array_equal(table.numbers("x"), frame["x"])
    np.testing.assert_array_equal(table.times("at"), frame["at"])


@pytest.mark.filterwarnings("ignore")
@given(st.text('a1.,;"\n\r -', max_size=30))
def test_any_text_gives_columns_or_a_value_error(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content.encode())
    try:
        table = read_table(tmp_path / "t.csv", rest="values")
        columns = [table.infer(name) for name in table.columns]
    except ValueError as error:
        assert "t.csv" in str(error)
    else:
        assert all(len(column) == len(table) for column in columns)


@pytest.mark.kernel
def test_texts_are_numbered_in_code_point_order():
    """More than one batch, with nulls, and texts that share their first eight bytes."""
    text = """CASE WHEN i % 97 != 0 THEN
        ['', 'é', 'customer-', 'a' || chr(0), repeat('語', 9)][1 + i % 5] || (hash(i) % 3000) END"""
    rows = "range(1100000) t(i)"
    [(values, codes)], [packed] = Database().columns([text], ["[i, -i]"], rows)
    texts = duckdb.sql(f"SELECT coalesce({text}, '') AS t FROM {rows}").fetchnumpy()["t"]
    assert values == sorted(set(texts))
    assert np.array(values, object)[np.frombuffer(codes, np.int32)].tolist() == texts.tolist()
    np.testing.assert_array_equal(packed.view(np.int64)[1::2], -np.arange(len(texts)))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz"])
def test_a_truncated_gzip_file_is_refused(tmp_path, name):
    lines = "".join(json.dumps({"a": number}) + "\n" for number in range(20_000))
    (tmp_path / name).write_bytes(gzip.compress(lines.encode())[:-2000])
    with pytest.raises(ValueError, match="not a whole gzip"):
        read_table(tmp_path / name, rest="text")
