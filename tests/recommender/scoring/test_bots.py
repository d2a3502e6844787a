"""Logs with bots: the short cuts give what the long way does, and skip the bots' pairs."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recommender.naive import simulated_log
from swar import RuleRecommender
from swar._scoring import bot_lists, pair_counts, pair_rules

pytestmark = pytest.mark.filterwarnings("ignore:user .* if that is a bot")


def with_bots(seed, count, *, items=60, rows=150):
    """Each bot takes most of the items, of which some have no other taker."""
    rng = np.random.default_rng(seed)
    people = simulated_log(seed, users=rows // 4, items=items * 2 // 3, rows=rows)
    bots = pd.DataFrame({"user": -1 - np.arange(count).repeat(items)})
    bots = bots.assign(item=100 + bots.index % items, time=0, event="buy")
    return pd.concat([people, bots[rng.random(len(bots)) < 0.8]])


def both_ways(monkeypatch, call):
    long_way = call()
    with monkeypatch.context() as patch:
        patch.setattr(pair_counts, "PAIRS_PER_BLOCK", 400)
        for module in (pair_rules, bot_lists):
            patch.setattr(module, "BOT_RATIO", 0)
        patch.setattr(bot_lists, "FEW_LISTS", 0)
        return call(), long_way


@pytest.mark.parametrize("seed", range(12))
def test_rules_and_similar_items_are_those_of_the_long_way(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    model = RuleRecommender(target_events=["buy", "like"], n_jobs=1)
    model.fit(with_bots(seed, (1, 2, 4, 14)[seed % 4]))
    for sort_by in pair_rules.MEASURES:
        options = {
            "n": rng.choice([1, 7, 200, 9000]),
            "items": (None, rng.integers(100, 160, 9))[rng.integers(2)],
            "min_support": rng.integers(1, 3),
            "min_confidence": rng.choice([0, 0.4]),
            "min_lift": rng.choice([0, 4]),
            "sort_by": sort_by,
        }
        assert_frame_equal(*both_ways(monkeypatch, lambda o=options: model.rules(**o)))
    for sort_by in ("confidence", "cosine"):
        options = {"n": rng.choice([1, 5, 99]), "exclude": range(100, 160, 7), "sort_by": sort_by}
        assert_frame_equal(*both_ways(monkeypatch, lambda o=options: model.similar_items(**o)))


@pytest.mark.parametrize("bots", [1, 3])
def test_the_bots_pairs_are_not_made(bots, monkeypatch):
    items, made = 10_000, []
    model = RuleRecommender(n_jobs=1).fit(with_bots(0, bots, items=items, rows=4000))

    def counted(make):
        def call(*args):
            made.append((pairs := make(*args)).shape[1])
            return pairs

        return call

    for name in ("of_people", "of_everyone"):
        make = getattr(pair_counts.PairCounts, name)
        monkeypatch.setattr(pair_counts.PairCounts, name, counted(make))
    for call in (model.rules, lambda: model.rules(min_support=1), model.similar_items):
        made.clear()
        assert len(call()) >= 1000
        assert 0 < sum(made) < 20 * items


@pytest.mark.kernel
def test_a_bot_that_repeats_a_few_items_votes_as_its_explanation_says():
    people = simulated_log(1, events=None)
    taken = np.r_[100, 101, np.full(1500, 102), 103, 104]
    log = pd.concat([people, pd.DataFrame({"user": 0, "item": taken, "time": range(len(taken))})])
    model = RuleRecommender(
        sequence_half_life=900, sequence_lookback=0.5, sequence_floor=0.1, vote_half_life=2000
    ).fit(log)
    for history in ([100], [101, 103]):
        scores = model.recommend_for(history, n=99).set_index("item")["score"]
        for item in (102, 104):
            parts = model.explain_for(history, item)["contribution"]
            assert scores[item] == pytest.approx(parts.sum(), rel=1e-6)
