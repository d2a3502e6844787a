import sys

import pandas as pd
import pytest

from swar._common.extras import require
from swar._common.frames import find_column, is_frame, to_pandas

COLUMNS = {"id": [2**62 + 1, None], "flag": [True, None], "name": ["a", None], "x": [0.5, None]}


def polars_frame():
    import polars as pl

    return pl.DataFrame(COLUMNS).with_columns(pl.col("name").cast(pl.Categorical))


def arrow_table():
    import pyarrow as pa

    return pa.table(COLUMNS)


@pytest.mark.parametrize("make", [polars_frame, lambda: polars_frame().lazy(), arrow_table])
def test_other_frames_keep_large_ids_and_missing_values(make):
    frame = to_pandas(make())
    assert [frame[name][0] for name in COLUMNS] == [values[0] for values in COLUMNS.values()]
    assert frame.iloc[1].isna().all()


def test_what_is_not_a_frame():
    assert is_frame(pd.DataFrame())
    assert not is_frame([[1]])
    with pytest.raises(TypeError, match="not list"):
        to_pandas([[1]])


def test_an_exact_name_wins_over_another_case():
    assert find_column(["age", "Age"], "Age") == "Age"
    assert find_column([" ÂGE ", 0], "a\u0302ge") == " ÂGE "
    with pytest.raises(ValueError, match="more than one"):
        find_column(["age", "Age"], "AGE")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r"pip install python-calamine.*\[excel\]"):
        require("python_calamine")
