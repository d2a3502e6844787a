"""Fitting under Ctrl-C, a memory cap, a fork, a time limit and a Dask cluster."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from treed import TreedClassifier

ENDLESS = 10**11  # steps
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /proc")


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 4))
    return X, random.logistic(2 * X[:, 0] * np.sign(X[:, 1])) > 0


def run_script(script: str) -> str:
    header = (
        "import os, resource, numpy as np, treed\n"
        "X = np.random.default_rng(0).normal(size=(3000, 4))\n"
        "y = X[:, 0] * X[:, 1] > X[:, 2]\n"
        "model = treed.TreedClassifier(n_chains=2, n_steps=200, n_jobs=2, random_state=0)\n"
        "before = model.fit(X, y).predict_proba(X)\n"
    )
    command = [sys.executable, "-P", "-c", header + script]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=120, check=True
    ).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_the_chains_and_leaves_the_model_as_it_was(table):
    X, y = table
    model = TreedClassifier(n_chains=2, n_steps=200, n_jobs=2, random_state=0).fit(X, y)
    before = model.predict_proba(X)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_steps=ENDLESS).fit(X, ~y)
    timer.join()
    assert not any(thread.name.startswith("swar") for thread in threading.enumerate())
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_max_time_ends_an_endless_run(table):
    model = TreedClassifier(n_chains=3, n_steps=ENDLESS, max_time=0.3, random_state=0).fit(*table)
    assert len(model.trees_) == 3 * 50
    assert "max_time" in repr(model.diagnostics())
    assert np.isfinite(model.predict_proba(table[0])).all()


@linux_only
def test_memory_cap_and_fork():
    output = run_script("""
if os.fork() == 0:
    print("fork", np.array_equal(model.fit(X, y).predict_proba(X), before), flush=True)
    os._exit(0)
os.wait()

wide = np.tile(X[:500], 250)  # the kernels need 8 MB for each of its leaves
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000, limits[1]))
try:
    model.set_params(regress_on=list(range(1000))).fit(wide, y[:500])
except MemoryError as error:
    print("refused", "allocate" in str(error))
resource.setrlimit(resource.RLIMIT_AS, limits)
print("kept", np.array_equal(model.predict_proba(X), before))
""")
    assert output.splitlines() == ["fork True", "refused True", "kept True"]


class DieOnce(WorkerPlugin):
    """The first worker to start its second task exits at once."""

    def __init__(self, marker: Path) -> None:
        self.marker, self.n_started = marker, 0

    def transition(self, key, start, finish, **_):
        self.n_started += finish == "executing"
        if self.n_started == 2 and not self.marker.exists():
            self.marker.touch()
            os._exit(1)


def test_a_cluster_gives_the_local_result_even_if_it_loses_a_worker(table, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])  # so that workers find DieOnce
    X, y = table
    model = TreedClassifier(n_chains=8, n_steps=1000, random_state=0)
    local = model.fit(X, y).predict_proba(X)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **options) as cluster,
        Client(cluster) as client,
    ):
        np.testing.assert_array_equal(model.fit(X, y, client=client).predict_proba(X), local)
        client.register_plugin(DieOnce(tmp_path / "died"))
        np.testing.assert_array_equal(model.fit(X, y, client=client).predict_proba(X), local)
        assert (tmp_path / "died").exists()
