"""A log in many files."""

import os
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar
from recommender.scale.logs import COLUMNS, EVENTS, write_folder

pytestmark = pytest.mark.filterwarnings("error")


def rows(source, **options):
    return swar.read_log(source, **options).to_frame().astype(object).to_numpy().tolist()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def test_keys_below_the_folder_are_columns_and_those_above_are_not():
    folder = write_folder("time=7/[a]" + "*" * (os.name != "nt"))
    found = swar.read_log(folder, **COLUMNS).to_frame()
    ordered = [f[sorted(f)].sort_values(sorted(f), ignore_index=True) for f in (found, EVENTS)]
    assert_frame_equal(*ordered, check_dtype=False)
    with pytest.raises(ValueError, match="no column is named 'event'"):
        swar.read_log(f"{folder}/event=buy", **COLUMNS)


def test_a_key_is_unquoted_may_be_a_date_and_yields_to_the_files_own_column():
    write(
        {
            "log/day=2024-03-01/item=a%2Fb/0.csv": "user\n1\n",
            "log/day=2024-03-02/item=c/0.csv": "user,item\n2,d\n",
            "log/day=2024-03-03/item=__HIVE_DEFAULT_PARTITION__/0.csv": "user\n3\n",
        }
    )
    with pytest.warns(UserWarning, match="dropped 1 of 3 rows"):
        found = rows("log", time="DAY")
    days = pd.to_datetime(["2024-03-01", "2024-03-02"])
    assert found == [["1", "a/b", days[0]], ["2", "d", days[1]]]


def test_each_file_has_its_own_format_header_and_types():
    write({"a.csv": "Item;User;time\ncaf\u00e9;007;1.5\n", "empty.csv": "user,item,time\n"})
    pd.DataFrame({"user": [7.0], "item": ["cafe\u0301"], "time": 2}).to_parquet("b.parquet")
    pd.DataFrame({"time": 3, "item": [5], "user": 7}).to_parquet("c.parquet")
    found = rows(["empty.csv", "c.parquet", "b.parquet", "a.csv"], time="time")
    assert found == [["7", "5", 3], ["7", "caf\u00e9", 2], ["007", "caf\u00e9", 1.5]]
    assert rows(["empty.csv", Path("a.csv")], time="user") == [["007", "caf\u00e9", 7]]


def test_what_windows_a_mac_and_excel_leave_in_a_folder_is_passed_over():
    litter = ["desktop.ini", "Thumbs.db", ".DS_Store", "._a.csv", "~$a.xlsx", "__MACOSX/a.csv"]
    write({f"log/{name}": "x" for name in litter})
    write({"log/a.csv": "user,item\n1,a\n", "log/B.csv": "user,item\n2,b\n"})
    assert rows("log") == [["2", "b"], ["1", "a"]]


def test_marks_of_a_job_are_passed_over_and_other_files_are_named():
    write({"log/0.csv": "user,item\n1,a\n", "log/_SUCCESS": "", "log/_temporary/0.csv": "x"})
    assert rows("log") == [["1", "a"]]
    write({"log/README.md": "words", "log/1.csv": ""})
    with pytest.warns(UserWarning, match=r"left out: .*1\.csv.*README\.md"):
        assert rows("log") == [["1", "a"]]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ([], "list of files is empty"),
        (["a.csv", "./a.csv"], "twice"),
        (["a.csv", "dated.csv"], r"dated\.csv: column 'time' holds dates in some files"),
        (["a.csv", "other.csv"], r"other\.csv: no column is named 'item'"),
        (["a.csv", "broken.parquet"], r"broken\.parquet"),
        (["a.csv", "absent.parquet"], r"absent\.parquet"),
        ("nothing", "holds no table files"),
    ],
)
def test_a_refusal_names_the_file(source, words):
    files = {"a.csv": "user,item,time\n1,a,5\n", "dated.csv": "user,item,time\n1,a,2024-01-01\n"}
    write(files | {"other.csv": "user,sku,time\n1,a,5\n", "broken.parquet": "PAR1"})
    Path("nothing").mkdir()
    with pytest.raises((ValueError, OSError), match=words):
        swar.read_log(source, time="time")
