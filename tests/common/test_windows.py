"""What Windows does differently, imitated. The task `wine` meets the same cases under Wine."""

import errno
import io
import os
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import swar._cli
import treed._cli
from swar._common import cli
from swar._common.generations import LOCK, new_generation
from swar._common.output import write_table


def invalid_argument(*_):
    raise OSError(errno.EINVAL, "Invalid argument")


class RefusingOnce(io.FileIO):
    def write(self, data):
        if not hasattr(self, "has_refused"):
            self.has_refused = True
            invalid_argument()
        return len(data)


def status_of(handler, descriptor, monkeypatch):
    parser = cli.Parser(prog="swar")
    parser.set_defaults(handler=handler)
    stdout = io.TextIOWrapper(io.BufferedWriter(RefusingOnce(descriptor, "w")), encoding="utf-8")
    with stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        return cli.run(parser, [])


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    yield writer
    os.close(reader)


@pytest.mark.parametrize("length", [1, 10**5], ids=["at the last flush", "at a write"])
def test_a_closed_pipe_ends_quietly(length, pipe, capsys, monkeypatch):
    assert status_of(lambda _: print("x" * length), pipe, monkeypatch) == 0
    assert capsys.readouterr().err == ""


def test_the_same_error_is_no_closed_pipe_elsewhere(pipe, tmp_path, capsys, monkeypatch):
    file = os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT)
    assert status_of(print, file, monkeypatch) == 1
    assert status_of(invalid_argument, pipe, monkeypatch) == 1
    assert capsys.readouterr().err.count("Invalid argument") == 2


def test_a_device_needs_no_folder(tmp_path, monkeypatch):
    """NUL resolves to a name that lies in none."""
    monkeypatch.setattr(Path, "resolve", lambda path: tmp_path / "nowhere" / path.name)
    table = pd.DataFrame({"a": [1]})
    write_table(table, os.devnull)
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        write_table(table, tmp_path / "out.csv")


def test_a_failed_first_build_leaves_no_folder(tmp_path, monkeypatch):
    unlink, refused = os.unlink, []

    def unlink_if_closed(path, **options):
        name = Path(path).name
        if name in [Path(file.path).name for file in psutil.Process().open_files()]:
            refused.append(name)
            raise PermissionError(errno.EACCES, "Access is denied")
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", unlink_if_closed)
    with pytest.raises(KeyboardInterrupt), new_generation(tmp_path / "shop"):
        raise KeyboardInterrupt
    assert refused == [LOCK]
    assert not (tmp_path / "shop").exists()


@pytest.mark.parametrize(
    ("package", "command"),
    [(swar, "recommend *.csv"), (treed, "fit *.csv --target y --family gaussian -o m.treed")],
)
def test_a_pattern_that_the_shell_left_is_named(package, command, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("user,item\na,b\n")
    assert package._cli.main(command.split()) == 1
    assert "a * is not expanded" in capsys.readouterr().err
