"""The ordered map on Dask clusters that grow, shrink and fail."""

import os
import signal
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster, get_worker

from swar._common import cluster as on_dask
from swar._common.parallel import map_tasks

PATIENCE = 60  # seconds; only a failing test waits so long
# Workers in this process share these with the tests.
STARTED, STOPPED = [], []


@contextmanager
def connected(n_workers, processes=False):
    STARTED.clear()
    STOPPED.clear()
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=processes,
            silence_logs=50,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run(work, shared, tasks, client):
    return list(map_tasks(work, shared, tasks, n_jobs=1, client=client))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return bool(condition())


def scaled(factor, task, control):
    return factor * task


def needs_two_workers(_, task, control):
    STARTED.append(get_worker().address)
    return until(lambda: len(set(STARTED)) == 2)


def endless(_, task, control):
    STARTED.append(task)
    if until(lambda: control.stop[0]):
        STOPPED.append(task)


def test_an_adaptive_cluster_is_made_to_start_a_worker():
    with connected(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        assert run(scaled, 2, range(100), client) == list(range(0, 200, 2))


def test_a_long_wait_for_the_first_worker_is_announced(monkeypatch):
    with connected(0) as client:
        notices = []
        monkeypatch.setattr(on_dask, "NOTICE_SECONDS", 0)
        monkeypatch.setattr(
            on_dask, "warn", lambda text: (notices.append(text), client.cluster.scale(1))
        )
        assert run(scaled, 2, [4], client) == [8]
    assert notices == ["the Dask cluster has no workers yet; waiting for one"]


@pytest.mark.parametrize("count", [2, 20])
def test_a_worker_that_joins_later_gets_tasks(count):
    with connected(1) as client:
        threading.Thread(target=lambda: until(lambda: STARTED) and client.cluster.scale(2)).start()
        assert run(needs_two_workers, None, range(count), client) == [True] * count


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_the_running_tasks_and_leaves_nothing_on_the_cluster():
    def interrupt():
        until(lambda: len(STARTED) == 2)
        os.kill(os.getpid(), signal.SIGINT)

    with connected(2) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            run(endless, None, range(10), client)
        assert until(lambda: sorted(STOPPED) == sorted(STARTED))
        assert until(lambda: not client.cluster.scheduler.tasks)
        assert run(scaled, 2, [4], client) == [8]


def test_a_lost_client_is_one_error_and_its_tasks_stop():
    with connected(1) as client:
        threading.Thread(target=lambda: until(lambda: STARTED) and client.close()).start()
        with pytest.raises(ConnectionError, match="Dask"):
            run(endless, None, [0], client)
        assert until(lambda: STOPPED == [0])


def test_a_job_outlives_a_lost_worker_but_not_a_task_that_kills_each_one(tmp_path, monkeypatch):
    def work(marker, task, control):
        if task == "fatal" or (task == 5 and not marker.exists()):
            marker.touch()
            os._exit(1)
        return task

    with connected(1, processes=True) as client:
        assert run(work, tmp_path / "died", range(12), client) == list(range(12))
        assert (tmp_path / "died").exists()
        monkeypatch.setattr(on_dask, "MAX_RESENDS", 0)
        with pytest.raises(ConnectionError, match=r"workers died.*memory"):
            run(work, tmp_path / "died", ["fatal"], client)


def test_workers_that_die_and_are_not_replaced_are_not_awaited_for_ever(monkeypatch):
    monkeypatch.setattr(on_dask, "REPLACEMENT_SECONDS", 0)
    with connected(1) as client:
        [worker] = client.cluster.workers.values()
        threading.Thread(
            target=lambda: until(lambda: STARTED) and client.sync(worker.close)
        ).start()
        with pytest.raises(ConnectionError, match="workers died"):
            run(endless, None, [0], client)


def test_a_client_must_be_a_client():
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        run(scaled, 2, [1], "local")
