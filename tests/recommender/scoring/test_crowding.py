"""Crowding from a sample: against its formula, and in the sieve's lanes against one query alone."""

import numpy as np
import pandas as pd
import pytest

from recommender.naive import Naive, simulated_log
from recommender.scoring.test_formulas import EVERYTHING, LOG
from recommender.scoring.test_routes import log_of, sieved
from swar import Interactions, RuleRecommender, load

pytestmark = pytest.mark.kernel

SETTINGS = [
    {"crowding_penalty": 0.7, "crowding_sample": 1},
    {"crowding_penalty": 2, "crowding_sample": 3, "popularity_penalty": 0.4},
    {"crowding_penalty": 0.5, "crowding_sample": 99, "similarity": None, "max_neighbors": 5},
    {"crowding_penalty": 0.5, "crowding_sample": 4, "event_weights": {"view": 0}},
    EVERYTHING | {"crowding_sample": 3},
    EVERYTHING | {"crowding_sample": 3, "sequence_half_life": 3},
]


@pytest.mark.parametrize("options", SETTINGS, ids=len)
def test_scores_and_explanations_follow_the_formula(options, simd_level):
    model = RuleRecommender(**options).fit(LOG)
    twin, lists = Naive(LOG, model), model.recommend(n=99, exclude_seen=False)
    for user, history in list(twin.users.items())[::3]:
        found = lists[lists["user"] == user].set_index("item")["score"]
        assert found.to_dict() == pytest.approx(twin.scores(history, user), rel=1e-5, abs=1e-12)
        parts = model.explain(user, found.index[0])["contribution"]
        assert parts.sum() == pytest.approx(found.iloc[0], rel=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"popularity_penalty": 0.4, "base_rate": 0.7, "max_neighbors": 70},
        {"repeat_weight": 1, "max_history": 30, "target_events": ["buy", "like"]},
        EVERYTHING | {"max_neighbors": 60},
    ],
    ids=len,
)
@pytest.mark.parametrize("sample", [1, 12, 9999])
def test_lanes_give_what_each_query_gives_alone(options, sample, simd_level):
    model = RuleRecommender(**{"crowding_penalty": 0.7} | options, crowding_sample=sample)
    batch = model.fit(log_of("dense")).recommend(n=7)
    assert sieved(model) > 100
    alone = pd.concat([model.recommend(user, n=7) for user in batch["user"].unique()])
    pd.testing.assert_frame_equal(batch, alone.reset_index(drop=True), rtol=1e-7, atol=0)


def test_a_sample_of_every_item_is_near_the_exact_penalty():
    log = simulated_log(5, users=80, items=60, rows=900, events=None)
    pairs = log[["user", "item"]].drop_duplicates()
    exact, rough = (
        RuleRecommender(crowding_penalty=0.7, popularity_penalty=0.3, crowding_sample=sample)
        .fit(log)
        .score(pairs)["score"]
        for sample in (None, 60)
    )
    np.testing.assert_allclose(rough, exact, rtol=0.01)
    assert not rough.equals(exact)


def test_voters_with_nothing_new_leave_only_the_filler(simd_level):
    log = Interactions.from_baskets([range(200)] * 64)
    model = RuleRecommender(crowding_penalty=1, crowding_sample=8).fit(log)
    assert not model.recommend(n=3, exclude_seen=False)["score"].any()


def test_the_sample_is_the_same_from_a_file_and_from_an_index(tmp_path):
    model = RuleRecommender(**EVERYTHING, crowding_sample=2).fit(LOG)
    model.save(tmp_path / "file"), model.save_index(tmp_path / "index")
    for name in ("file", "index"):
        assert load(tmp_path / name).recommend().equals(model.recommend())


@pytest.mark.parametrize("power", [1e-6, 0.03, 0.5, 1.9, 10])
@pytest.mark.parametrize("age", [0, 1, 17, 1060])
def test_a_similarity_of_any_size_is_raised_as_python_does(power, age, simd_level):
    """The older feature gives a neighbour whose overlap is 2^−age, which may be subnormal."""
    log = Interactions.from_baskets([["old", "goal"], ["new", "other"]])
    options = {"half_life": 1 / age if age else None, "adjustment": 1}
    model = RuleRecommender(similarity_power=power, **options)
    with pytest.warns(UserWarning, match="without times") if age else np.errstate():
        model.fit(log)
    rules = model.explain_for(["old", "new"], "goal")
    similarity = (2.0**-age / 2) ** power
    assert rules["confidence"].sum() == pytest.approx(similarity / (1 + similarity), 1e-12, 1e-300)
