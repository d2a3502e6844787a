"""Attributes, repeats, recent events and business rules against their naive twin."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recommender.naive import simulated_log
from recommender.naive_blend import NaiveBlend, simulated_catalogue
from recommender.scoring.test_formulas import EVERYTHING, assert_rows
from recommender.scoring.test_routes import log_of, sieved
from swar import Attributes, RuleRecommender, _core
from swar._models.fitting import fitted_state

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("error")]

LOG = simulated_log(3, users=14, items=14, rows=90)
CATALOGUE = simulated_catalogue(0, range(102, 120))  # lacks two items, and has six new ones
TRAITS = pd.DataFrame({"user": [1, 4, 7, 7, 10, 13, 500], "land": list("FFFDDFF")})
# Known and new users; known, new and unknown items; and later than all of the log.
RECENT = simulated_log(4, users=18, items=22, rows=40).eval("time = time // 8 + 100")
LIKENESS = {
    "attribute_weight": 0.7,
    "attribute_lift": 3,
    "attribute_half_life": 2,
    "attribute_power": 0.6,
    "attribute_length_penalty": 0.4,
    "attribute_hub_penalty": 0.5,
    "max_attributes": 4,
}
REPEATS = {"repeat_weight": 0.8, "repeat_half_life": 2.5, "repeat_rate_power": 1.3}
ORDER = {"sequence_half_life": 3, "sequence_floor": 0.1, "sequence_lookback": 0.4}
CASES = {
    "rules alone": ({"half_life": 2}, False, False),
    "attributes": ({}, True, False),
    "only the product": ({"attribute_weight": 0}, True, False),
    "attributes off": ({"attribute_weight": 0, "attribute_lift": 0}, True, False),
    "likeness": (LIKENESS, True, False),
    "repeats": (REPEATS | {"target_events": ["buy"]}, False, False),
    "traits": ({"max_antecedent": 2, "half_life": 4}, False, True),
    "everything": (
        EVERYTHING | LIKENESS | REPEATS | ORDER | {"user_attribute_weight": 0.3, "now": 33},
        True,
        True,
    ),
}
BOOST = {101: 2.5, 103: 0, 104: 0.25, 117: 40, 999: 3}
each_case = pytest.mark.parametrize("case", CASES)


def fitted(options, has_items, has_users, log=LOG):
    catalogue = Attributes.from_frame(CATALOGUE, weight="count") if has_items else None
    model = RuleRecommender(**options)
    model.fit(log, item_attributes=catalogue, user_attributes=TRAITS if has_users else None)
    traits = {user: list("land=" + rows["land"]) for user, rows in TRAITS.groupby("user")}
    twin = NaiveBlend(log, model, CATALOGUE if has_items else None, traits if has_users else None)
    return model, twin


@cache
def pair(case):
    return fitted(*CASES[case])


def continued(twin, recent):
    """Each user's history with their recent rows after it."""
    for user, rows in recent.groupby("user"):
        held = twin.log.users.get(user, twin.log.history([]))
        later = rows.assign(event=rows.get("event", 0))[["item", "event", "time"]]
        yield user, twin.log.history([*held.rows, *later.itertuples(index=False)], held.traits)


def expected(twin, histories, n, **options):
    return [
        (user, *row)
        for user, query in histories
        for row in twin.ranking(query, user, **options)[:n]
    ]


@each_case
@pytest.mark.parametrize(("n", "exclude_seen"), [(3, True), (30, False)])
def test_lists_equal_the_twins(case, n, exclude_seen):
    model, twin = pair(case)
    rows = expected(twin, sorted(twin.log.users.items()), n, exclude_seen=exclude_seen)
    assert_rows(model.recommend(n=n, exclude_seen=exclude_seen), rows)


@each_case
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_recent_rows_continue_the_histories(case, exclude_seen):
    model, twin = pair(case)
    found = model.recommend(recent=RECENT, n=8, exclude_seen=exclude_seen)
    rows = expected(twin, continued(twin, RECENT), 8, exclude_seen=exclude_seen)
    assert found["user"].tolist() == [user for user, *_ in rows]
    assert_rows(found, rows)


def test_recent_rows_of_a_log_without_event_types():
    log, recent = LOG.drop(columns="event"), RECENT.drop(columns="event")
    model, twin = fitted(LIKENESS | REPEATS | {"half_life": 2}, True, True, log)
    found = model.recommend(recent=recent, n=8, exclude_seen=False)
    assert_rows(found, expected(twin, continued(twin, recent), 8, exclude_seen=False))


@each_case
def test_a_visitor_gets_what_a_new_user_with_recent_rows_does(case):
    model, _ = pair(case)
    visit = RECENT[:12].assign(user=-1)
    options = {"n": 30, "exclude_seen": False, "boost": BOOST, "reasons": 2}
    as_user = model.recommend(recent=visit, **options).drop(columns="user")
    assert_frame_equal(model.recommend_for(visit, **options), as_user)


@each_case
def test_the_parts_of_a_score_are_the_twins(case):
    model, twin = pair(case)
    for user, query in list(continued(twin, RECENT))[::5]:
        for item, parts in twin.parts(query, user).items():
            rows = model.explain(user, item, recent=RECENT, boost=BOOST)
            sums = rows.groupby(rows.get("source", np.full(len(rows), "rule")))[
                "contribution"
            ].sum()
            wanted = {source: part * BOOST.get(item, 1) for source, part in parts.items()}
            assert set(sums.index) <= set(wanted)
            assert {source: sums.get(source, 0) for source in wanted} == pytest.approx(wanted)


@each_case
def test_reasons_are_the_largest_rows_of_the_explanation(case):
    model, _ = pair(case)
    options = {"recent": RECENT, "boost": BOOST}
    lists = model.recommend(n=12, exclude_seen=False, fill=False, reasons=2, **options)
    for row in lists[::7].to_dict("records"):
        why = model.explain(row["user"], row["item"], **options)
        assert why["contribution"].sum() == pytest.approx(row["score"])
        assert row["share_1"] * row["score"] == pytest.approx(why["contribution"][0])
        largest = why[np.isclose(why["contribution"], why["contribution"][0])]
        named = zip(largest["antecedent"], largest.get("source", ["rule"] * len(why)), strict=False)
        assert (row["reason_1"], row.get("reason_source_1", "rule")) in list(named)


@pytest.mark.parametrize("case", ["attributes", "attributes off", "everything"])
@pytest.mark.parametrize("max_per", [{"brand": 1}, {"brand": 2, "tag": 2}])
@pytest.mark.parametrize("n", [1, 6])
def test_quotas_and_boosts_act_in_the_selection(case, max_per, n):
    model, twin = pair(case)
    rules = {"boost": BOOST, "max_per": max_per, "items": range(101, 119)}
    users = sorted(twin.log.users.items())
    assert_rows(model.recommend(n=n, **rules), expected(twin, users, n, **rules))


@each_case
def test_own_candidates_and_scores_of_pairs(case):
    model, twin = pair(case)
    pairs = simulated_log(5, users=18, items=22, rows=120)[["user", "item"]]
    own = pairs.groupby("user")["item"].agg(set)
    rows, scores = [], {}
    for user, query in continued(twin, RECENT):
        ranked = twin.ranking(query, user, items=own.get(user, ()), boost=BOOST)
        rows += [(user, *row) for row in ranked[:4]]
        scores[user] = dict(twin.ranking(query, user, exclude_seen=False, boost=BOOST))
    assert_rows(model.recommend(recent=RECENT, items=pairs, boost=BOOST, n=4), rows)

    pairs = pairs[pairs["user"].isin(scores)]
    scored = model.score(pairs, recent=RECENT, boost=BOOST)
    assert_frame_equal(scored.drop(columns="score"), pairs)
    wanted = [scores[user].get(item, 0) for user, item in pairs.itertuples(index=False)]
    np.testing.assert_allclose(scored["score"], wanted, rtol=1e-6)


@pytest.mark.parametrize(("attributes", "factor"), [(12, 1), (12, 3), (3000, 1)])
@pytest.mark.parametrize(
    "options", [{}, ORDER | REPEATS | {"popularity_penalty": 0.4, "base_rate": 0.3}]
)
def test_a_short_list_of_a_large_catalogue_starts_the_whole_ranking(
    attributes, factor, options, simd_level
):
    """Few attributes make long lists of classes, and many make the kernel revisit short ones."""
    rng = np.random.default_rng(0)
    catalogue = pd.DataFrame(
        {"item": np.arange(9000) // 3, "tag": rng.integers(attributes, size=9000)}
    )
    catalogue["shop"] = catalogue["item"] % 700
    log = simulated_log(1, users=300, items=2500, rows=2500, events=None)
    model = RuleRecommender(**options).fit(log, item_attributes=catalogue)
    users, boost = log["user"].unique()[:25], dict.fromkeys(range(0, 3000, 7), factor)
    pairs = pd.merge(pd.DataFrame({"user": users}), catalogue[["item"]][::3], how="cross")
    scored = model.score(pairs, boost=boost)
    best = scored.groupby("user", sort=False)["score"].nlargest(5).to_numpy()
    found = model.recommend(users, n=5, boost=boost, exclude_seen=False)
    np.testing.assert_array_equal(found["score"], best)
    assert_frame_equal(
        model.score(found[["user", "item"]], boost=boost), found.drop(columns="rank")
    )


SIEVED = {
    "boosts alone": ({"popularity_penalty": 0.3}, False),
    "repeats": (REPEATS | {"trend_half_life": 9}, False),
    "attributes": ({}, True),
    "a large lift": ({"attribute_weight": 0, "attribute_lift": 40}, True),
    "mostly likeness": ({"attribute_weight": 50, "attribute_power": 3}, True),
    "wide scales": ({"popularity_penalty": -3, "attribute_hub_penalty": 3, "base_rate": 0.5}, True),
    "everything": (EVERYTHING | LIKENESS | REPEATS | {"max_neighbors": 60}, True),
}


@pytest.mark.parametrize("case", SIEVED)
def test_sieved_blends_are_the_start_of_long_lists(case, simd_level):
    (options, has_items), log, rng = SIEVED[case], log_of("dense"), np.random.default_rng(0)
    tags = pd.DataFrame({"item": 150 + rng.integers(950, size=3000)})
    tags["tag"] = (40 * rng.random(3000) ** 2).astype(int)
    model = RuleRecommender(**options).fit(log, item_attributes=tags if has_items else None)
    boost = dict(zip(range(100, 1000, 3), rng.integers(4, size=300), strict=True))
    some = {"items": range(100, 1100, 3), "exclude": log[::2], "exclude_seen": False}
    few = {"items": range(100, 112), "fill": False}
    for filters in ({}, {"boost": boost}, some, some | {"boost": boost}, few):
        long = model.recommend(n=130, **filters)
        wanted = long[long["rank"] <= 7].reset_index(drop=True)
        fitted_state(model).scorer._idle[_core.Ranker].clear()
        assert_frame_equal(model.recommend(n=7, **filters), wanted, rtol=1e-7, atol=0)
        assert sieved(model) > 75 or filters is few


def test_neither_threads_nor_the_order_of_rows_change_a_bit():
    options, query = CASES["everything"][0], {"reasons": 2, "max_per": {"brand": 2}}

    def lists(order, n_jobs):
        model = RuleRecommender(**options, n_jobs=n_jobs).fit(
            order(LOG),
            item_attributes=Attributes.from_frame(order(CATALOGUE), weight="count"),
            user_attributes=order(TRAITS),
        )
        return model.recommend(recent=order(RECENT), **query)

    shuffled = lists(lambda frame: frame.sample(frac=1, random_state=0), 3)
    assert_frame_equal(shuffled, lists(lambda frame: frame, 1), check_exact=True)
