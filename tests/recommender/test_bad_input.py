"""Whatever a public function is given, it works or raises a ValueError or TypeError of its own."""

import datetime
import traceback
from contextlib import contextmanager
from decimal import Decimal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import swar
from recommender.naive import simulated_log
from swar import Interactions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

FRAME = simulated_log(0, users=8, items=12, rows=80)
TRAIN, TEST = swar.split_random(FRAME)
MODEL = swar.RuleRecommender().fit(TRAIN)
CELLS = [None, True, -1, 0, 1, 2**70, 0.5, 1e308, np.nan, np.inf, "", "x", b"x", 1j, Decimal(2)]
CELLS += [datetime.date(2024, 1, 1), datetime.timedelta(1), (1, 2), [], {}]
ODD = [
    *CELLS,
    [None],
    ["x", 1],
    [[1]],
    np.arange(4)[::2],
    np.eye(2),
    sparse.csr_array([[1]]),
    object(),
]
ODD += [FRAME[:0], FRAME[:1], FRAME.assign(item=1), FRAME.assign(time=0), pd.DataFrame(), MODEL]


@contextmanager
def works_or_explains():
    try:
        yield
    except (ValueError, TypeError) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        if not (place.filename.startswith(swar.__path__[0]) and place.line.startswith("raise")):
            raise
    finally:
        plt.close("all")


CALLS = {
    Interactions.from_frame: (
        {"frame": FRAME, "time": "time"},
        "user item event quantity label time_format",
    ),
    Interactions.from_matrix: ({"matrix": sparse.eye(2)}, ""),
    Interactions.from_baskets: ({"baskets": [[1]]}, ""),
    swar.split_last: ({"log": FRAME}, "n event min_items ties items exclude_events"),
    swar.split_time: ({"log": FRAME, "at": 20}, "event"),
    swar.Attributes.from_frame: ({"frame": FRAME}, "id columns numeric text weight"),
    swar.split_rolling: ({"log": FRAME, "horizon": 5}, "n_folds event"),
    swar.split_random: ({"log": FRAME}, "test_fraction event random_state"),
    swar.split_nameling: ({"log": FRAME.replace("buy", "ENTER_SEARCH")}, "items"),
    swar.evaluate: ({"model": MODEL, "test": TEST}, "metrics items exclude_seen recent per_user"),
    swar.compare: (
        {"models": {"a": MODEL}, "train": TRAIN, "test": TEST},
        "baseline level recent item_attributes",
    ),
    swar.tune: (
        {"train": FRAME, "budget": 1},
        "metric validation random_state items exclude_seen target_events item_attributes",
    ),
    swar.simulate_names: ({"n_users": 3, "n_names": 3}, "random_state"),
}


@pytest.mark.parametrize(
    ("function", "name"),
    [
        pytest.param(function, name, id=f"{function.__name__}-{name}")
        for function, (usual, others) in CALLS.items()
        for name in [*usual, *others.split()]
    ],
)
def test_any_value_for_any_argument(function, name):
    for value in ODD:
        with works_or_explains():
            function(**CALLS[function][0] | {name: value})


@pytest.mark.parametrize("name", ["user", "time", "sep", "encoding", "skip", "time_format"])
def test_any_value_for_a_readers_argument(tmp_path, name):
    FRAME[:3].to_csv(tmp_path / "log.csv", index=False)
    for value in None, 1, 0.5, b"x", []:
        options = {"path": tmp_path / "log.csv", name: value}
        with works_or_explains():
            swar.read_log(**options)
        if name == "sep":
            with works_or_explains():
                swar.read_baskets(**options)


def test_any_value_for_a_plots_argument():
    tables = [pd.DataFrame({"antecedent": 1, "contribution": [cell]}) for cell in ("x", np.inf)]
    for value in None, "x", [], FRAME[:0], *tables:
        for draw in swar.plot_comparison, swar.plot_explanation:
            with works_or_explains():
                draw(value)
    for options in {"adjustments": 4}, {"adjustments": [[1]]}, {"similarity": None}:
        with works_or_explains():
            swar.plot_adjustment(TRAIN, TEST, **options)


@pytest.mark.parametrize("role", ["user", "event", "time", "quantity", "label"])
@given(cells=st.lists(st.sampled_from(CELLS), max_size=3), infer=st.booleans())
def test_any_cells_in_any_column(role, cells, infer):
    column = pd.Series(cells, dtype=object)
    frame = FRAME[: len(cells)].assign(**{role: column.infer_objects() if infer else column})
    with works_or_explains():
        log = Interactions.from_frame(frame, **{role: role})
        assert len(log.to_frame()) == len(log) <= len(cells)
        swar.RuleRecommender().fit(log).recommend(reasons=1)


@given(rows=st.lists(st.tuples(*[st.integers(0, 3)] * 3), max_size=12), seed=st.integers(0, 2))
def test_tiny_logs_from_split_to_score(rows, seed):
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    with works_or_explains():
        model = swar.tune(frame, validation=["last", "time", "random"][seed], budget=3)
        assert model.tuning_["ndcg@20"].between(0, 1).all()
    with works_or_explains():
        table = swar.compare({"a": swar.UserCF()}, *swar.split_last(frame, n=1, min_items=1))
        assert table["map@1000"].between(0, 1).all()
