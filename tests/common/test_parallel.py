import os
import sys
import threading
import time

import pytest

from swar._common import parallel
from swar._common.parallel import TASKS_AHEAD, map_tasks, thread_count


def scaled(factor, task, control):
    control.advance(2)
    return factor * task


@pytest.mark.parametrize("n_jobs", [1, 3, None])
def test_results_come_in_order(n_jobs):
    assert list(map_tasks(scaled, 2, range(50), n_jobs=n_jobs)) == list(range(0, 100, 2))
    assert list(map_tasks(scaled, 2, [], n_jobs=n_jobs)) == []


def test_work_does_not_run_far_ahead_of_its_reader():
    started = []
    results = map_tasks(lambda _, task, control: started.append(task), None, range(999), n_jobs=2)
    next(results)
    results.close()
    assert len(started) <= 2 * TASKS_AHEAD


def test_a_failure_stops_the_other_tasks():
    def work(_, task, control):
        if task == 0:
            raise MemoryError
        while not control.stop[0]:
            time.sleep(0.001)

    with pytest.raises(MemoryError):
        list(map_tasks(work, None, range(4), n_jobs=2))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("swar")]


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(parallel, "PROGRESS_DELAY_SECONDS", 0)
    list(map_tasks(scaled, 2, range(5), n_jobs=1, label="scaling", total=10))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    list(map_tasks(scaled, 2, range(5), n_jobs=1, label="scaling", total=10))
    assert "scaling" in capsys.readouterr().err


def test_progress_shows_in_a_notebook(monkeypatch, capsys):
    monkeypatch.setattr(parallel, "PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    list(map_tasks(scaled, 2, range(5), n_jobs=1, label="scaling", total=10))
    assert "scaling" in capsys.readouterr().err


def in_container(monkeypatch, tmp_path, files):
    """A simulated machine of 64 cores, whose /sys/fs/cgroup holds these files."""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def moved(call):
        return lambda path, *args, **options: call(
            str(path).replace("/sys/fs/cgroup", str(tmp_path)), *args, **options
        )

    monkeypatch.setattr("builtins.open", moved(open))
    monkeypatch.setattr("os.path.exists", moved(os.path.exists))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)


@pytest.mark.skipif(sys.platform != "linux", reason="simulates cgroups")
@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_the_default_respects_a_containers_quota(monkeypatch, tmp_path, files, threads):
    in_container(monkeypatch, tmp_path, files)
    assert thread_count(None) == threads


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs processor affinity")
def test_the_default_is_the_cores_that_the_process_may_use(monkeypatch, tmp_path):
    in_container(monkeypatch, tmp_path, {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5, 9})
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, -9, 7)] == [3, 3, 2, 1, 7]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True, 10**6])
def test_a_bad_thread_count_is_named(n_jobs):
    with pytest.raises((TypeError, ValueError), match="n_jobs"):
        thread_count(n_jobs)
