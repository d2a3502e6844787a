import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import swar
from swar import Interactions

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {"user": ["b", "a", "b"], "item": [10, 9, 10], "event": ["buy", "view", "view"]}
DENSE = np.array([[1, 0, 2, 0], [0, 0, 0, 0], [3, 1, 0, 0]])
PAIRS = [(0, 0), (0, 2), (2, 0), (2, 1)]


def rows(log):
    return list(log.to_frame().itertuples(index=False, name=None))


def log_of(**columns):
    size = len(next(iter(columns.values())))
    frame = pd.DataFrame({"user": range(size), "item": ["x"] * size} | columns)
    return Interactions.from_frame(frame, **{name: name for name in columns})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames_of_any_library_keep_rows_order_and_id_types(make):
    log = Interactions.from_frame(make(COLUMNS), event="EVENT")
    assert rows(log) == [("b", 10, "buy"), ("a", 9, "view"), ("b", 10, "view")]
    assert (log.users.tolist(), log.items.tolist(), len(log)) == (["a", "b"], [9, 10], 3)
    assert repr(log) == "<Interactions: 3 rows, 2 users, 2 items, 2 event types>"


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([17850.0, 3.0], [3, 17850]),
        ([1.5, 1.0], [1.0, 1.5]),
        ([-(2**63), 2**63 - 1], [-(2**63), 2**63 - 1]),
        (np.array([2**64 - 1, 0], np.uint64), [0, 2**64 - 1]),
        (np.array([127, 1], np.int8), [1, 127]),
        (pd.array([2**60 + 1, 2**60], "Int64"), [2**60, 2**60 + 1]),
        (pd.Categorical(["z", "a"], ["z", "unused", "a"]), ["a", "z"]),
        (["é", "Z", "a", "007", "7", "NA"], ["007", "7", "NA", "Z", "a", "é"]),
    ],
)
def test_ids_are_exact_and_in_canonical_order(ids, expected):
    log = log_of(user=ids)
    assert repr(log.users.tolist()) == repr(expected)
    assert log.to_frame()["user"].tolist() == list(ids)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [1, "1"]}, "all text or all numbers"),
        ({"user": [[1], [2]]}, "user ids must be text or numbers"),
        ({"user": [2.0**60]}, "cannot be an exact id"),
        ({"item": pd.to_datetime(["2020-01-01"])}, "item ids must be"),
        ({"event": ["buy", None]}, "'event' is missing in 1 of 2 rows"),
        ({"time": [1, None]}, "'time' is missing in 1 of 2 rows"),
        ({"time": [1, np.inf]}, "must be finite"),
        ({"time": ["01/02/2020"]}, "'01/02/2020'.*time_format"),
        ({"quantity": ["1", "many"]}, "'many'"),
        ({"quantity": [1, None]}, "'quantity' is missing in 1 of 2 rows"),
    ],
)
def test_a_bad_column_is_named(columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        log_of(**columns)


def test_a_missing_column_lists_those_found():
    with pytest.raises(ValueError, match=r"'customer'.*'user', 'item', 'event'"):
        Interactions.from_frame(pd.DataFrame(COLUMNS), user="customer")


def test_a_missing_column_names_the_remedy():
    frame = pd.DataFrame({"who": [1], "item": [2]})
    with pytest.raises(ValueError, match="Name the user column with user="):
        Interactions.from_frame(frame)
    with pytest.raises(ValueError, match=r"from_frame\(frame, user="):
        swar.Popularity().fit(frame)
    with pytest.raises(ValueError, match="reset_index"):
        Interactions.from_frame(frame.set_index("who"), user="who")
    with pytest.raises(ValueError, match="Lists need the columns user, item and rank"):
        swar.evaluate(frame.assign(rank=1), frame.assign(user=1))
    with pytest.raises(ValueError, match="time_format needs a time column"):
        Interactions.from_frame(frame, user="who", time_format="%Y")


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 24), ("float64", 53)])
def test_float_ids_that_may_have_been_rounded_are_refused(dtype, bits):
    def log_of(user):
        return Interactions.from_frame(pd.DataFrame({"user": np.array([user], dtype), "item": 1}))

    assert log_of(2**bits - 1).users.tolist() == [2**bits - 1]
    with pytest.raises(ValueError, match="cannot be an exact id"):
        log_of(2**bits + 1)


def test_nested_columns_beside_the_log_do_no_harm():
    pairs = pl.Series([[1, 2]] * 3, dtype=pl.Array(pl.Int64, 2))
    frame = pl.DataFrame({**COLUMNS, "context": [{"page": 1, "place": 2}] * 3, "pairs": pairs})
    for table in frame, frame.to_arrow():
        assert Interactions.from_frame(table).items.tolist() == [9, 10]


def test_fit_takes_quantity_and_label_by_their_default_names():
    frame = pd.DataFrame({**COLUMNS, "quantity": [1, -1, 2], "label": ["ten", "nine", "ten"]})
    with pytest.warns(UserWarning, match="dropped 1 of 3 rows with a quantity"):
        model = swar.Popularity().fit(frame)
    lists = model.recommend(exclude_seen=False)
    assert lists[["user", "label"]].to_numpy().tolist() == [["b", "ten"]]


def test_a_warning_points_at_the_callers_line():
    frame = pd.DataFrame({"user": [1, 2], "item": ["a", None]})
    with pytest.warns(UserWarning, match="dropped") as caught:
        Interactions.from_frame(frame)
        Interactions.from_baskets([["a", None]])
        swar.Popularity().fit(frame)
    assert [warning.filename for warning in caught] == [__file__] * 3


def test_returns_and_rows_without_ids_are_dropped_and_counted():
    with pytest.warns(UserWarning) as caught:
        log = log_of(
            user=[1, None, 2, 3, 4, 5], item=["a", "b", "", "c", "d", "e"],
            quantity=[1, None, 1, -2, 0, 0.5], time=[1, None, 3, 4, 5, 6],
        )  # fmt: skip
    assert rows(log) == [(1, "a", 1), (5, "e", 6)]
    assert log.items.tolist() == ["a", "e"]
    assert [str(warning.message) for warning in caught] == [
        "dropped 2 of 6 rows without a user or an item",
        "dropped 2 of 6 rows with a quantity of 0 or less (returns)",
    ]


@pytest.mark.parametrize("twin", ["Add To Cart", "add_to-cart", "addtocart.", "ａddtocart"])
def test_event_types_that_look_alike_are_reported(twin):
    with pytest.warns(UserWarning, match="differ only in case") as caught:
        log_of(event=["addtocart", twin, "+1", "-1", "1"])
    assert str(sorted(["addtocart", twin])) in str(caught[0].message)


@pytest.mark.parametrize(
    "times",
    [
        ["2020-03-01 12:00", "2020-03-02"],
        ["2020-03-01T13:00:00+01:00", "2020-03-01T19:00:00-05:00"],
        pd.Categorical(["2020-03-01 12:00", "2020-03-02"]),
        pd.to_datetime(["2020-03-01 21:00", "2020-03-02 09:00"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_dates_are_in_utc(times):
    expected = [pd.Timestamp("2020-03-01 12:00"), pd.Timestamp("2020-03-02")]
    assert log_of(time=times).to_frame()["time"].tolist() == expected


@pytest.mark.parametrize(
    "times", [["1465413032", "1465413033"], [pd.Timestamp("2024-03-01"), 1465413032]]
)
def test_numbers_as_text_or_among_dates_are_refused(times):
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "time": times})
    with pytest.raises(ValueError, match=r"holds '1465413032'.*whole column numbers"):
        Interactions.from_frame(frame, time="time")


def test_time_format_and_exact_nanoseconds():
    frame = pd.DataFrame({"user": [1], "item": [1], "day": ["01/02/2020"], "ns": [2**60 + 1]})
    by_day = Interactions.from_frame(frame, time="day", time_format="%d/%m/%Y")
    assert rows(by_day) == [(1, 1, pd.Timestamp("2020-02-01"))]
    by_number = Interactions.from_frame(
        frame.assign(day=20200201), time="day", time_format="%Y%m%d"
    )
    assert rows(by_number) == rows(by_day)
    assert rows(Interactions.from_frame(frame, time="ns")) == [(1, 1, 2**60 + 1)]


def test_an_items_commonest_label_joins_the_results():
    log = log_of(item=["x", "x", "x", "y"], label=["odd", "Mug", "Mug", None])
    labels = swar.Popularity().fit(log).recommend_for([])["label"]
    assert labels[0] == "Mug" and pd.isna(labels[1])


def test_a_log_is_independent_of_its_frame_and_pickles():
    frame = pd.DataFrame({"user": [0, 1], "item": [1, 0], "time": [5, 6]})
    log = Interactions.from_frame(frame, time="time")
    frame.iloc[:] = 7
    copy = log.to_frame()
    copy.iloc[:] = 8
    assert rows(log) == rows(pickle.loads(pickle.dumps(log))) == [(0, 1, 5), (1, 0, 6)]


@pytest.mark.parametrize("dtype", [np.int32, bool, np.float64])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_sparse_format_gives_the_same_log(form, dtype):
    for kind in sparse.csr_array, sparse.csr_matrix:
        assert rows(Interactions.from_matrix(kind(DENSE.astype(dtype)).asformat(form))) == PAIRS


def test_an_unsorted_matrix_with_zeros_and_repeats_is_cleaned_but_not_changed():
    parts = [2, 0, 1, 0, 1, 1, 2], [2, 3, 0, 1, 1, 0, 0], [0, 3, 4, 7]
    matrix = sparse.csr_array(parts, shape=DENSE.shape)
    assert rows(Interactions.from_matrix(matrix)) == PAIRS
    assert (matrix.data.tolist(), matrix.indices.tolist(), matrix.indptr.tolist()) == parts
    assert matrix.indices.flags.writeable


def test_bad_matrices():
    with pytest.warns(UserWarning, match="1 of 2 rows with a negative value"):
        assert rows(Interactions.from_matrix(sparse.csr_array([[1, -1]]))) == [(0, 0)]
    with pytest.raises(ValueError, match="NaN"):
        Interactions.from_matrix(sparse.csr_array([[np.nan]]))
    with pytest.raises(TypeError, match="sparse matrix, got ndarray"):
        Interactions.from_matrix(DENSE)
    broken = sparse.csr_array(DENSE)
    broken.indices[0] = 99
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        Interactions.from_matrix(broken)


def test_to_matrix_counts_a_repeat_once():
    matrix, users, items = log_of(user=["u"] * 300 + ["v"], item=["a"] * 300 + ["b"]).to_matrix()
    assert matrix.toarray().tolist() == [[1, 0], [0, 1]]
    assert (users.tolist(), items.tolist()) == (["u", "v"], ["a", "b"])


def test_baskets_are_numbered_or_keyed():
    assert rows(Interactions.from_baskets([["a", "b"], [], ("b",)])) == [
        (0, "a"), (0, "b"), (2, "b"),
    ]  # fmt: skip
    assert rows(Interactions.from_baskets({"ann": {3}, "bo": np.array([4])})) == [
        ("ann", 3), ("bo", 4),
    ]  # fmt: skip
    with pytest.raises(TypeError, match="each basket must be a list of items, got 'tea'"):
        Interactions.from_baskets(["tea", "milk"])


def test_fit_takes_a_frame_or_a_matrix_and_ignores_repeats():
    frame = pd.DataFrame(PAIRS + PAIRS[:1], columns=["User", "Item"])
    sources = frame, sparse.csr_array(DENSE), Interactions.from_frame(frame[:-1])
    first, *others = (swar.RuleRecommender().fit(source).recommend() for source in sources)
    for other in others:
        assert_frame_equal(first, other)


@pytest.mark.parametrize("spread", [1, 10**9])
def test_peak_memory_is_within_four_times_the_input(spread):
    generator = np.random.default_rng(0)
    columns = generator.integers(20_000, size=(3, 500_000)) * spread
    frame = pd.DataFrame(dict(zip(["user", "item", "time"], columns, strict=True)))
    tracemalloc.start()
    Interactions.from_frame(frame, time="time")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * columns.nbytes  # the input itself is the fourth
