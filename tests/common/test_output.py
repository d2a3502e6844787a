import csv
import gzip
import io
import os
import subprocess
import sys

import pandas as pd
import pytest

from swar._common import cli
from swar._common.output import write_table
from swar._common.tables import read_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, limits or links")

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-", "\r=1"]
PLAIN = ["-42", "+1.5e3", "a=b", "007", "a\r=1", "'quoted"]


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_formulas_stay_text(tmp_path, dtype):
    frame = pd.DataFrame({"=name": pd.Series([*FORMULAS, *PLAIN, None], dtype=dtype), "n": -1})
    with pytest.warns(UserWarning, match="apostrophe"):
        write_table(frame, tmp_path / "t.csv")
    cells = ["'" + formula for formula in FORMULAS] + PLAIN + [""]
    assert rows_of(tmp_path / "t.csv") == [["'=name", "n"]] + [[cell, "-1"] for cell in cells]
    assert frame["=name"][0] == "=1+1"


@pytest.mark.filterwarnings("error")
def test_raw_and_parquet_are_exact(tmp_path):
    frame = pd.DataFrame({"id": ["=1+1"]})
    write_table(frame, tmp_path / "t.csv", raw=True)
    write_table(frame, tmp_path / "t.parquet")
    for name in "t.csv", "t.parquet":
        assert list(read_table(tmp_path / name, rest="text").text("id")) == ["=1+1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_blocks_make_one_table(tmp_path, name):
    labels = [[], [None], ["x"]] + [["y"]] * 10
    blocks = (
        pd.DataFrame({"n": pd.Series([n] * len(label), dtype=int), "label": label}).astype(
            {"label": object}
        )
        for n, label in enumerate(labels)
    )
    write_table(blocks, tmp_path / name)
    table = read_table(tmp_path / name, rest="text")
    assert list(table.numbers("n")) == list(range(1, 13))
    assert list(table.text("label"))[1:3] == ["x", "y"]
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_the_suffix_chooses_the_format(tmp_path):
    frame = pd.DataFrame({"a": [1], "b": [2]})
    write_table(frame, tmp_path / "t.tsv.gz")
    assert gzip.decompress((tmp_path / "t.tsv.gz").read_bytes()) == b"a\tb\n1\t2\n"
    with pytest.raises(ValueError, match="output formats"):
        write_table(frame, tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, name):
    def blocks():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(blocks(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


WRITER = """
import os, resource, signal, sys
import numpy as np, pandas as pd
from swar._common.model_file import FileFormat, write_model
from swar._common.output import write_table

path, fault = sys.argv[1:]
values = np.random.default_rng(0).random(50_000)
sys.dont_write_bytecode = True
# Past the size limit the system either kills the process or fails the write, as a full disk does.
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fault == "kill" else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    if path.endswith(".npz"):
        write_model(path, FileFormat("swar"), {}, {"values": values})
    else:
        write_table(pd.DataFrame({"a": values}), path)
except OSError:
    sys.exit(7)
"""


@posix_only
@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.npz"])
def test_a_fault_in_mid_write_leaves_the_earlier_file(tmp_path, name, fault):
    (tmp_path / name).write_text("earlier")
    done = subprocess.run([sys.executable, "-c", WRITER, name, fault], cwd=tmp_path)
    assert (tmp_path / name).read_text() == "earlier"
    if fault == "kill":
        assert done.returncode < 0
    else:
        assert done.returncode == 7
        assert len(list(tmp_path.iterdir())) == 1


@posix_only
def test_a_link_and_a_files_permissions_survive(tmp_path):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_table(pd.DataFrame({"a": [1]}), link)
    assert link.is_symlink()
    assert target.read_text() == "a\n1\n"
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_file_that_is_open_elsewhere_stays_and_the_error_says_why(tmp_path, monkeypatch):
    def as_on_windows(source, target):
        raise PermissionError(13, "Access is denied", str(source), None, str(target))

    path = tmp_path / "lists.csv"
    path.write_text("old")
    monkeypatch.setattr("pathlib.Path.replace", as_on_windows)
    with pytest.raises(PermissionError, match=r"open in another program.*lists\.csv"):
        write_table(pd.DataFrame({"a": [1]}), path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("lists.csv", "old")]


def test_a_command_writes_the_same_bytes_to_streams_as_windows_opens_them(monkeypatch):
    def handler(_):
        write_table(pd.DataFrame({"item": ["東\r\nö"]}))
        raise ValueError("no 東")

    streams = [io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n") for _ in range(2)]
    monkeypatch.setattr(sys, "stdout", streams[0])
    monkeypatch.setattr(sys, "stderr", streams[1])
    parser = cli.Parser(prog="swar")
    parser.set_defaults(handler=handler)
    assert cli.run(parser, []) == cli.EXIT_MISTAKE
    streams[1].flush()
    written = [stream.buffer.getvalue().decode() for stream in streams]
    assert written == ['item\n"東\r\nö"\n', "swar: error: no 東\n"]
