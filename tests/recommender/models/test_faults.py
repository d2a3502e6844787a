"""Ctrl-C, a memory cap, a fork, and a Dask cluster that loses a worker."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from recommender.naive import simulated_log
from recommender.placements.test_blend import BOOST, RECENT, pair
from recommender.scoring.test_formulas import EVERYTHING
from swar import Popularity, RuleRecommender

LOG = simulated_log(9, users=300, items=60, rows=3000)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")

MEMORY_CAP_AND_FORK = """
import os, resource
import numpy as np, scipy.sparse, swar

def log(users):
    cells = np.arange(2 * users) // 2, np.arange(2 * users) % 5000
    return scipy.sparse.csr_array((np.ones(2 * users), cells))

large = log(3_000_000)
model = swar.RuleRecommender(n_jobs=2).fit(log(20_000))
roomy = swar.RuleRecommender().fit(large)
itemsets = swar.RuleRecommender(max_antecedent=5).fit(
    swar.Interactions.from_baskets([range(45)] * 60)
)
expected = model.recommend(range(100))

if not (child := os.fork()):
    os._exit(not model.recommend(range(100)).equals(expected))
assert os.waitpid(child, 0)[1] == 0

limits = resource.getrlimit(resource.RLIMIT_AS)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**22, limits[1]))
for work in (
    lambda: model.fit(large),
    lambda: model.recommend(n=5000),
    lambda: roomy.explain(0, 2),
    lambda: itemsets.recommend(0),
):
    try:
        work()
    except MemoryError:
        print("refused")
resource.setrlimit(resource.RLIMIT_AS, limits)
assert model.recommend(range(100)).equals(expected)
assert roomy.explain(0, 2).empty
"""


@on_linux
def test_a_fork_works_and_a_memory_cap_raises_memory_error(tmp_path):
    # Large blocks must come from the system each time, and not from memory that malloc kept.
    variables = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", MEMORY_CAP_AND_FORK]
    printed = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True, timeout=120)
    assert printed.split() == ["refused"] * 4


def interrupt_soon():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()


@on_linux
def test_ctrl_c_stops_long_work_and_leaves_the_model_usable():
    model = RuleRecommender(n_jobs=2).fit(sparse.csr_array(np.ones((100_000, 20))))
    expected = model.recommend([5, 6], exclude_seen=False)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        model.recommend(np.tile(np.arange(100_000), 3), n=1, exclude_seen=False, reasons=1)
    assert threading.active_count() <= threads + 1  # the timer may linger
    assert_frame_equal(model.recommend([5, 6], exclude_seen=False), expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "forget"])
def test_ctrl_c_at_the_end_of_an_update_leaves_the_model_as_it_was(method, monkeypatch):
    model = RuleRecommender().fit(LOG[:1000])
    expected = model.recommend()
    monkeypatch.setattr(
        "swar._models.fitting.Terms.of", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(1 if method == "forget" else LOG[1000:])
    assert_frame_equal(model.recommend(), expected)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("model", [RuleRecommender(**EVERYTHING), Popularity()], ids=type)
def test_a_cluster_gives_the_local_result(client, model):
    options = {"reasons": 2, "items": range(110, 150), "exclude": LOG[:50]}
    expected = model.fit(LOG).recommend(**options)
    assert_frame_equal(model.recommend(client=client, **options), expected, check_exact=True)
    assert_frame_equal(model.similar_items(client=client), model.similar_items(), check_exact=True)


@on_linux
def test_a_worker_lost_in_mid_run_changes_nothing(client):
    model = RuleRecommender().fit(LOG)
    batches = model.recommend_batches(batch_size=10, client=client)
    frames = [next(batches)]
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
    found = pd.concat([*frames, *batches], ignore_index=True)
    assert_frame_equal(found, model.recommend(), check_exact=True)


def test_a_cluster_serves_attributes_recent_rows_and_business_rules(client):
    model, _ = pair("everything")
    query = {"recent": RECENT, "boost": BOOST}
    lists = query | {"reasons": 1, "max_per": {"brand": 1}, "items": RECENT}
    assert_frame_equal(model.recommend(**lists, client=client), model.recommend(**lists))
    assert_frame_equal(model.score(RECENT, **query, client=client), model.score(RECENT, **query))
