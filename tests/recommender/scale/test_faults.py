"""Kills, a full disk and damage: the old results stay whole, and a rerun equals a clean run."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import swar
from recommender.scale.logs import COLUMNS, EVENTS, assert_lists, contents, write_folder
from swar._common.generations import new_generation

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and limits on files")

# Each child works on a copy of `start`, and dies one kind of step later than the one before.
KILLED_AT_EACH_STEP = """
import itertools, os, re, shutil, sys
import duckdb, joblib, narwhals, swar, swar._models.indexing, swar._scoring.scorer, tqdm

swar._scoring.scorer.ROWS_PER_BLOCK = 200
for last in itertools.count():
    shutil.copytree("start", f"killed-{last}")
    if child := os.fork():
        if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            break
        assert status == -9
        continue
    kinds = set()

    def watch(event, args):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.utime"):
            name = os.path.basename(str(args[event == "os.rename"]))
            kinds.add((event, re.sub(r"[0-9a-f]{16,}|^\\d+|swar-.*|^\\w{8}$", "", name)))
            if len(kinds) > last:
                os.kill(os.getpid(), 9)

    os.chdir(f"killed-{last}")
    sys.addaudithook(watch)
    exec(sys.argv[1])
    os._exit(0)
"""
ON_A_FULL_DISK = """
import resource, signal, sys, swar, swar._common.spilling as spilling

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
try:
    exec(sys.argv[1])
except OSError as error:
    print(error)
"""
BUILD = "swar.build_index('../events', 'shop', event='event', time='time')"
WRITE = "swar.load('shop').write_recommendations('lists', n=5, overwrite=True)"


@pytest.fixture
def old(small_parts):
    write_folder()
    Path("start").mkdir()
    model = swar.RuleRecommender().fit(EVENTS[:700])
    model.save_index("start/shop")
    model.write_recommendations("start/lists")
    return model


def killed_folders(statement, monkeypatch):
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, statement], check=True)
    folders = list(Path.cwd().glob("killed-*"))
    assert len(folders) > 8
    for folder in folders:
        monkeypatch.chdir(folder)
        yield folder


@on_linux
def test_a_build_killed_at_any_step(old, monkeypatch):
    lists = [old.recommend(), swar.RuleRecommender().fit(EVENTS).recommend()]
    found = set()
    for _ in killed_folders(BUILD, monkeypatch):
        found.add([each.equals(swar.load("shop").recommend()) for each in lists].index(True))
        swar.build_index("../events", "shop", **COLUMNS)
        assert_frame_equal(swar.load("shop").recommend(), lists[1])
        assert len(list(Path("shop").iterdir())) == 3
    assert found == {0, 1}


@on_linux
def test_a_job_killed_at_any_step(old, monkeypatch):
    before, expected = contents("start/lists"), old.recommend(n=5)
    for folder in killed_folders(WRITE, monkeypatch):
        if not Path("lists").exists():  # between the two renamings
            assert contents(".lists.old") == before
        elif contents("lists") != before:
            assert_lists("lists", expected)
        swar.load("shop").write_recommendations("lists", n=5, overwrite=True)
        assert_lists("lists", expected)
        assert sorted(path.name for path in folder.iterdir()) == ["lists", "shop"]
        assert not list(Path("lists").glob(".*"))


@on_linux
@pytest.mark.parametrize(
    "statement",
    [BUILD, f"spilling.ARRAYS_IN_MEMORY = 10**6; {BUILD}", WRITE.replace("n=5", "n=40, reasons=2")],
)
def test_a_full_disk(old, statement):
    before = contents("start/shop"), contents("start/lists")
    command = [sys.executable, "-B", "-c", ON_A_FULL_DISK, statement]
    assert "File too large" in subprocess.check_output(command, cwd="start", text=True)
    assert (contents("start/shop"), contents("start/lists")) == before


@on_linux
def test_a_worker_killed_in_mid_job(old, monkeypatch):
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        Client(cluster) as client,
    ):
        victims, submit = [min(client.run(os.getpid).values())], client.submit

        def submitted(*args, **options):
            future = submit(*args, **options)
            if options.get("key", [0, 0])[1] == 2 and victims:
                future.result()
                os.kill(victims.pop(), signal.SIGKILL)
            return future

        monkeypatch.setattr(client, "submit", submitted)
        swar.load("start/shop").write_recommendations("lists", client=client)
    assert not victims
    assert_lists("lists", old.recommend())


@pytest.mark.parametrize("fault", ["flipped", "truncated", "emptied", "missing"])
def test_damage_to_any_file_is_named(old, fault):
    random = np.random.default_rng(0)
    for name, content in contents("start/shop").items():
        if not content:
            continue
        shutil.rmtree("shop", ignore_errors=True)
        shutil.copytree("start/shop", "shop")
        flipped = bytearray(content)
        flipped[random.integers(len(content) - 1)] ^= 1
        faulty = {"flipped": flipped, "truncated": content[:-2], "emptied": b""}
        Path("shop", name).unlink()
        if fault in faulty:
            Path("shop", name).write_bytes(faulty[fault])
        with pytest.raises(ValueError, match=r"shop is (damaged|no index)"):
            swar.load("shop").save("copy.swar")
    swar.build_index("events", "shop")
    assert len(swar.load("shop").recommend("4")) == 10


def test_one_build_at_a_time(old):
    with pytest.raises(KeyboardInterrupt), new_generation("start/shop"):
        with pytest.raises(OSError, match="another process is building it"):
            swar.build_index("events", "start/shop")
        raise KeyboardInterrupt
    assert_frame_equal(swar.load("start/shop").recommend(), old.recommend())
