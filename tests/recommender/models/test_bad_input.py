"""Any options and any input give finite results, or an error that names the cause."""

import re
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.naive import Naive, simulated_log
from recommender.placements.test_blend import CATALOGUE, TRAITS
from recommender.scoring.test_formulas import EVERYTHING
from swar import ItemCF, Popularity, RuleRecommender, UserCF

pytestmark = pytest.mark.kernel

LOG = simulated_log(7, users=12, items=10, rows=70)
TABLES = {"item_attributes": CATALOGUE, "user_attributes": TRAITS}
POWERS = "length_penalty idf_power support_power vote_penalty popularity_penalty momentum_power"
EXTREMES = {
    **dict.fromkeys(POWERS.split(), (-5, 5)),
    **dict.fromkeys(
        ["half_life", "sequence_half_life", "trend_half_life", "momentum_half_life"],
        (5e-324, 0.002, 0.05, 1e308),
    ),
    **dict.fromkeys(
        ["max_neighbors", "max_history", "max_users_per_feature", "min_support"], (1, 3, 2**63 - 1)
    ),
    "adjustment": (0, 5e-324, 1e308),
    "similarity": (None,),
    "similarity_power": (0, 10),
    "relative_similarity": (True,),
    "crowding_penalty": (1e-9, 2),
    "crowding_sample": (1, 2**63 - 1),
    "base_rate": (1, 1e6),
    "sequence_floor": (0.5, 1),
    **dict.fromkeys(
        ["attribute_half_life", "repeat_half_life", "vote_half_life", "popularity_half_life"],
        (5e-324, 0.002, 1e308),
    ),
    **dict.fromkeys(
        ["attribute_weight", "attribute_lift", "repeat_weight", "sequence_lookback"],
        (0, 5e-324, 1e6),
    ),
    **dict.fromkeys(
        ["attribute_length_penalty", "attribute_hub_penalty", "repeat_rate_power"], (-5, 5)
    ),
    "attribute_power": (0, 5),
    "max_attributes": (1, 2**63 - 1),
    "user_attribute_weight": (0, 1e9),
    "now": (5, 1e200),
    "max_antecedent": (2, 32),
    "target_events": ("buy",),
    "event_weights": ({"buy": 1e9, "view": 5e-324}, dict.fromkeys(["buy", "like", "view"], 0)),
}
NEVER_VALID = [np.nan, np.inf, -np.inf, -(10**30), "many", b"1", 1j, [[1]], object()]
ODD_VALUES = [
    *NEVER_VALID,
    *(None, True, 0, -1, 1, 101, 1.5, 2**63, 10**400, "", (), [], {}, {1: 2}, [None], [np.nan]),
    *([101, "a"], [(101,)], [(101, "buy", 1)], [(101, 5)], [(101, "new")], [2**64 - 1], range(200)),
    *(np.zeros((2, 2)), np.array(1), np.arange(200)[::-3], np.broadcast_to(101, 5), np.empty(0)),
    *(LOG, LOG[:0], LOG[:1], LOG["item"], LOG.assign(item=np.nan), LOG[:1].assign(time="noon")),
]


@contextmanager
def result_or_refusal():
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", UserWarning)
        try:
            yield
        except (ValueError, TypeError) as error:
            raised_in = error.__traceback__
            while raised_in.tb_next:
                raised_in = raised_in.tb_next
            assert raised_in.tb_frame.f_globals["__name__"].startswith("swar."), error


@pytest.mark.parametrize("name", RuleRecommender().get_params())
def test_an_option_out_of_range_is_named(name):
    for value in NEVER_VALID:
        with pytest.raises((ValueError, TypeError), match="event" if "event" in name else name):
            RuleRecommender(**{name: value}).fit(LOG)


@settings(max_examples=120)
@given(
    st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in EXTREMES.items()}),
    st.sampled_from([LOG, LOG.assign(time=LOG["time"] * 1e298), LOG.assign(user=1)[:9], LOG[:1]]),
    st.sampled_from([{}, TABLES]),
)
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
def test_extreme_options_give_finite_ordered_scores(options, log, tables):
    try:
        model = RuleRecommender(**options, n_jobs=1).fit(log, **tables)
    except ValueError as error:
        assert re.search("overflow|event types|before the log", str(error))
        return
    found = model.recommend(n=3, reasons=1)
    assert np.isfinite(found["score"]).all()
    assert (found["score"] >= 0).all()
    assert (found["score"].diff()[found["rank"] > 1] <= 0).all()
    for row in found[found["score"] > 1e-100][:2].itertuples():
        explanation = model.explain(row.user, row.item)
        assert explanation["contribution"].sum() == pytest.approx(row.score, rel=1e-4, abs=0)


@given(
    st.lists(st.tuples(*[st.integers(0, 5)] * 3, st.sampled_from(["buy", "like", "view"]))),
    st.sets(st.sampled_from([*EVERYTHING, "sequence_half_life", "max_antecedent"])),
)
def test_any_small_log_and_mix_of_options_equal_the_twin(rows, names):
    rows += [(0, 0, 0, event) for event in ("buy", "like", "view")]
    log = pd.DataFrame(rows, columns=["user", "item", "time", "event"])
    model = RuleRecommender(**{name: EVERYTHING.get(name, 2) for name in names}).fit(log)
    twin = Naive(log, model)
    for row in model.recommend(exclude_seen=False).groupby("user"):
        user, found = row[0], row[1].set_index("item")["score"].to_dict()
        assert found == pytest.approx(twin.scores(twin.users[user], user), rel=1e-6)


LIST_OPTIONS = ["n", "items", "exclude", "exclude_seen", "fill", "reasons"]
CALLS = {
    "recommend": ({}, ["users", *LIST_OPTIONS, "on_unknown"]),
    "recommend_batches": ({}, ["batch_size", "recent", "boost", "max_per", "items"]),
    "recommend_for": ({"history": [101]}, ["history", *LIST_OPTIONS]),
    "explain": ({"user": 1, "item": 101}, ["user", "item", "recent", "boost"]),
    "score": ({"pairs": LOG}, ["pairs", "recent", "boost", "on_unknown"]),
    "explain_for": ({"history": [101], "item": 102}, ["history", "item"]),
    "rules": ({}, ["antecedents", "n", "items", "min_support", "min_lift", "sort_by"]),
    "similar_items": ({}, ["items", "n", "sort_by", "candidates", "exclude", "on_unknown"]),
    "forget": ({}, ["users"]),
    "partial_fit": ({}, ["more", "item_attributes", "user_attributes"]),
    "fit": ({}, ["log"]),
}


@pytest.mark.parametrize("method", CALLS)
@pytest.mark.parametrize(
    ("log", "tables"),
    [(LOG, {}), (LOG[["user", "item"]], {}), (LOG, TABLES)],
    ids=["events", "plain", "attributes"],
)
@pytest.mark.filterwarnings("ignore:.*describe only")
def test_odd_arguments(method, log, tables):
    valid, names = CALLS[method]
    for kind, name in zip([RuleRecommender, Popularity, UserCF, ItemCF] * 2, names, strict=False):
        model = kind(n_jobs=1).fit(log, **tables)
        for value in ODD_VALUES:
            with result_or_refusal():
                result = getattr(model, method)(**valid | {name: value})
                if method == "recommend_batches":
                    list(result)


def test_read_only_and_strided_columns():
    table = np.repeat(LOG[["user", "item", "time"]].to_numpy(), 2, axis=0)
    table.flags.writeable = False
    frame = pd.DataFrame(table[::2], columns=["user", "item", "time"], copy=False)
    model = RuleRecommender(half_life=2)
    expected = model.fit(LOG.drop(columns="event")).recommend(LOG["user"].tolist())
    pd.testing.assert_frame_equal(model.fit(frame).recommend(table[::2, 0]), expected)
