import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import swar
from recommender.naive import simulated_log


def rows(log):
    return list(log.to_frame().itertuples(index=False, name=None))


def pairs(log):
    return {row[:2] for row in rows(log)}


def naive_split_last(frame, n, event, min_items, ties, items, exclude_events):
    train, test = [], []
    for _, group in frame.groupby("user"):
        history = sorted(group.itertuples(), key=lambda row: row.time)
        counted, blocked, eligible = set(), set(), []
        for row in history:
            if (event is None or row.event in event) and row.item not in counted:
                counted.add(row.item)
                if row.item not in blocked and (items is None or row.item in items):
                    eligible.append(row)
            if row.event in (exclude_events or ()):
                blocked.add(row.item)
        cut = len(history)
        if len(counted) >= min_items and eligible:
            first = eligible[-n:][0]
            cut = history.index(first)
            if ties == "together":
                cut = [row.time for row in history].index(first.time)
        train += [row.Index for row in history[:cut]]
        test += [row.Index for row in history[cut:] if row in eligible]
    return [list(frame.loc[sorted(part)].itertuples(False, None)) for part in (train, test)]


@given(
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "n": st.integers(1, 4),
            "event": st.sampled_from([None, ["buy"], ["buy", "like"]]),
            "min_items": st.integers(1, 6),
            "ties": st.sampled_from(["together", "row"]),
            "items": st.none() | st.sets(st.integers(95, 125), min_size=10),
            "exclude_events": st.sampled_from([None, [], ["like"], ["view", "like"]]),
        }
    ),
)
def test_split_last_equals_its_naive_twin(seed, options):
    frame = simulated_log(seed, users=12, rows=150)[["user", "item", "event", "time"]]
    assert list(map(rows, swar.split_last(frame, **options))) == naive_split_last(frame, **options)


def test_an_invoice_is_not_cut_unless_asked():
    frame = pd.DataFrame({"user": 1, "item": list("abcdef"), "time": [1, 1, 2, 2, 2, 3]})
    assert swar.split_last(frame)[1].items.tolist() == list("cdef")
    assert swar.split_last(frame, ties="row")[1].items.tolist() == list("ef")
    assert swar.split_last(frame[["user", "item"]][::-1])[1].items.tolist() == list("ab")


@pytest.mark.parametrize(
    "at",
    [
        "2024-01-02",
        "2024-01-02T01:00+01:00",
        datetime.date(2024, 1, 2),
        np.datetime64("2024-01-02"),
    ],
)
def test_split_time_gives_the_moment_itself_to_the_test_set(at):
    times = ["2024-01-01 23:59", "2024-01-02", "2024-01-03"]
    frame = pd.DataFrame({"user": 1, "item": list("abc"), "event": list("xxy"), "time": times})
    assert [part.items.tolist() for part in swar.split_time(frame, at=at)] == [["a"], ["b", "c"]]
    assert swar.split_time(frame, at=at, event="y")[1].items.tolist() == ["c"]


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (0, "leaves one side empty: the log runs from 0 to 39"),
        ("2024-01-01", "the log's times are numbers"),
        ("01/02/2024", "at must be a number, a date or ISO 8601 text"),
        (None, "at must be a number"),
    ],
)
def test_split_time_refuses_a_useless_moment(at, message):
    with pytest.raises((ValueError, TypeError), match=message):
        swar.split_time(simulated_log(0), at=at)


@given(seed=st.integers(0, 1000), fraction=st.floats(0.01, 0.99))
def test_split_random_keeps_each_pair_on_one_side_and_each_user_in_training(seed, fraction):
    frame = simulated_log(seed)
    train, test = swar.split_random(frame, test_fraction=fraction, random_state=seed)
    assert not pairs(train) & pairs(test)
    assert len(train) + len(test) == len(frame)
    assert set(train.users) == set(frame["user"])


def test_split_random_depends_on_the_seed_and_not_on_the_row_order():
    frame = simulated_log(0, users=500, items=400, rows=5000)
    train, test = map(pairs, swar.split_random(frame))
    assert len(test) / len(train | test) == pytest.approx(0.2, abs=0.01)
    assert pairs(swar.split_random(frame[::-1])[1]) == test
    assert pairs(swar.split_random(frame, random_state=1)[1]) != test


def test_split_random_by_event_leaks_no_view_of_a_held_out_item():
    train, test = swar.split_random(simulated_log(0), event="buy", test_fraction=0.5)
    assert set(test.to_frame()["event"]) == {"buy"}
    assert not pairs(train) & pairs(test)


def test_an_event_type_that_the_log_lacks_is_reported():
    with pytest.raises(ValueError, match=r"'Buy'.*'buy', 'like', 'view'"):
        swar.split_last(simulated_log(0), event="Buy")
