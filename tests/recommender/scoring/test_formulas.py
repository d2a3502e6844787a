"""Every model and option against the rule-by-rule twin."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from recommender.naive import Naive, simulated_log
from swar import Interactions, ItemCF, Popularity, RuleRecommender, UserCF

pytestmark = pytest.mark.kernel

EVERYTHING = {
    "adjustment": 0.7,
    "target_events": ["buy", "like"],
    "length_penalty": 0.9,
    "idf_power": 0.4,
    "similarity_power": 2.5,
    "relative_similarity": True,
    "support_power": 0.3,
    "vote_penalty": 0.2,
    "popularity_penalty": 0.25,
    "crowding_penalty": 0.6,
    "base_rate": 0.5,
    "max_neighbors": 9,
    "half_life": 3,
    "trend_half_life": 20,
    "momentum_half_life": 6,
    "momentum_power": 1.5,
    "event_weights": {"buy": 3, "view": 0.5},
    "vote_half_life": 5,
}
MODELS = [
    RuleRecommender(),
    RuleRecommender(adjustment=0),
    RuleRecommender(similarity=None, adjustment=10),
    RuleRecommender(similarity=None, adjustment=0),
    RuleRecommender(similarity=None, max_neighbors=3, half_life=2),
    *(
        RuleRecommender(**{name: value})
        for name, value in EVERYTHING.items()
        if name != "momentum_power"
    ),
    RuleRecommender(idf_power=-0.5, support_power=-1, vote_penalty=-0.5, popularity_penalty=-0.4),
    RuleRecommender(event_weights={"view": 0}, adjustment=0),
    RuleRecommender(half_life=0.05, adjustment=0),
    RuleRecommender(max_antecedent=2),
    RuleRecommender(max_antecedent=3, min_support=1, target_events="buy"),
    RuleRecommender(sequence_half_life=2),
    RuleRecommender(sequence_half_life=2, sequence_lookback=0.6, max_antecedent=2),
    *(RuleRecommender(trend_half_life=9, momentum_half_life=5, now=now) for now in (30, 50)),
    RuleRecommender(**EVERYTHING),
    RuleRecommender(**EVERYTHING, max_antecedent=2, sequence_half_life=3, sequence_floor=0.3),
    *(
        kind(target_events=events)
        for kind in (UserCF, ItemCF, Popularity)
        for events in (None, ["buy"])
    ),
]
LOG = simulated_log(0, users=24, items=16, rows=170)
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@cache
def expected_rows(model):
    twin = Naive(LOG, model)
    return [
        (user, item, score)
        for user, history in twin.users.items()
        for item, score in twin.ranking(history, user)
    ]


def assert_rows(found, expected):
    assert found["item"].tolist() == [item for *_, item, _ in expected]
    np.testing.assert_allclose(found["score"], [score for *_, score in expected], rtol=1e-6)


def as_set(antecedent):
    return frozenset(antecedent if isinstance(antecedent[0], tuple) else [antecedent])


def test_the_worked_example():
    log = Interactions.from_baskets({"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]})
    model = RuleRecommender(adjustment=1).fit(log)
    assert model.recommend_for(["A", "B"])["score"].tolist() == pytest.approx(
        [0.53609, 0.15076], abs=1e-5
    )
    assert model.recommend("p")["score"][0] == pytest.approx(0.80196, abs=1e-5)
    explanation = model.explain_for(["A", "B"], "C")
    assert explanation["antecedent"].tolist() == ["B", "A"]
    assert explanation["support"].tolist() == [2, 3]
    assert explanation["confidence"].tolist() == pytest.approx([0.28990, 0.24619], abs=1e-5)


@each_model
def test_known_users(model, simd_level):
    expected = pd.DataFrame(expected_rows(model), columns=["user", "item", "score"])
    for n in (2, 100):
        wanted = expected.groupby("user").head(n)
        found = model.fit(LOG).recommend(n=n)
        assert found["user"].tolist() == wanted["user"].tolist()
        assert_rows(found, wanted.to_numpy().tolist())


@each_model
def test_a_visitor_with_repeats_and_unknown_features(model):
    rows = [(100, "view", 1), (103, "buy", 1), (999, "buy", 2), (107, "like", 4), (103, "buy", 5)]
    rows += [(item, event, 7) for item, event in LOG[["item", "event"]].to_numpy()[:5]]
    twin = Naive(LOG, model.fit(LOG))
    history = pd.DataFrame(rows, columns=["item", "event", "time"])[::-1]
    for exclude_seen in (True, False):
        found = model.recommend_for(history, n=100, exclude_seen=exclude_seen)
        assert_rows(found, twin.ranking(twin.history(rows), exclude_seen=exclude_seen))
    in_order = twin.history((item, event, step) for step, (item, event, _) in enumerate(rows))
    assert_rows(model.recommend_for([row[:2] for row in rows], n=100), twin.ranking(in_order))


@pytest.mark.parametrize("model", [m for m in MODELS if type(m) is RuleRecommender], ids=repr)
def test_each_rule_of_an_explanation(model):
    twin = Naive(LOG, model.fit(LOG))
    user = list(twin.users)[3]
    for item, rules in twin.rules(twin.users[user], user).items():
        found = {as_set(row.antecedent): row for row in model.explain(user, item).itertuples()}
        assert found.keys() == {a for a, r in rules.items() if r.confidence or r.contribution}
        for antecedent, row in found.items():
            assert row.support == rules[antecedent].support
            assert row.confidence == pytest.approx(rules[antecedent].confidence, rel=1e-9)
            assert row.contribution == pytest.approx(rules[antecedent].contribution, rel=1e-9)


@each_model
def test_contributions_sum_to_the_score_and_reasons_are_the_largest(model):
    users = LOG["user"].unique()[:2]
    for row in model.fit(LOG).recommend(users, n=11, reasons=2, exclude_seen=False).itertuples():
        explanation = model.explain(row.user, row.item)
        assert explanation["contribution"].sum() == pytest.approx(row.score, rel=1e-6)
        leading = explanation[explanation["contribution"] > 0].dropna().head(2)
        padding = 2 - len(leading)
        assert [row.reason_1, row.reason_2] == [*leading["antecedent"], *[None] * padding]
        shares = [*leading["contribution"] / row.score, *[np.nan] * padding]
        np.testing.assert_allclose([row.share_1, row.share_2], shares, rtol=1e-6)


@pytest.mark.parametrize("kind", [RuleRecommender, UserCF, ItemCF, Popularity])
@pytest.mark.parametrize("seed", range(3))
def test_logs_without_events_or_times(kind, seed, simd_level):
    log = simulated_log(seed, users=20, items=70, rows=90, events=None).drop(columns="time")
    twin = Naive(log, kind())
    expected = [row for user, x in twin.users.items() for row in twin.ranking(x, user)[:20]]
    assert_rows(kind().fit(log).recommend(n=20), expected)


def test_a_bare_item_stands_for_each_target_event():
    model = RuleRecommender(target_events=["buy", "like"]).fit(LOG)
    spelled_out = model.recommend_for([(101, "buy"), (101, "like"), (104, "view")])
    pd.testing.assert_frame_equal(model.recommend_for([101, (104, "view")]), spelled_out)
    assert 101 not in spelled_out["item"].tolist()


@pytest.mark.parametrize("duration", ["36h", pd.Timedelta(hours=36), np.timedelta64(36, "h")])
def test_durations_agree_across_kinds_of_time(duration):
    expected = RuleRecommender(trend_half_life=1.5, momentum_half_life=1.5).fit(LOG).recommend()
    model = RuleRecommender(trend_half_life=duration, momentum_half_life=duration)
    for times in (pd.to_datetime(LOG["time"], unit="D"), LOG["time"] * 86400 + 10**9):
        pd.testing.assert_frame_equal(model.fit(LOG.assign(time=times)).recommend(), expected)
    for times in (LOG["time"] + 45352.4, LOG["time"] + 10**12):  # Excel's days; milliseconds
        with pytest.raises(ValueError, match="as a number in their unit"):
            model.fit(LOG.assign(time=times))
