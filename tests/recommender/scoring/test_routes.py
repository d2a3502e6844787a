"""Each internal route, on logs large enough to take it, against dense matrix algebra."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from recommender.naive import Naive, simulated_log
from recommender.scoring.test_formulas import EVERYTHING, assert_rows
from swar import Interactions, ItemCF, RuleRecommender, UserCF, _core
from swar._models.fitting import fitted_state, with_params

pytestmark = pytest.mark.kernel

LOGS = {
    "dense": {"users": 150, "items": 901, "rows": 6000},
    "sparse": {"users": 400, "items": 5000, "rows": 1500},
}


@cache
def log_of(name):
    return simulated_log(1, **LOGS[name])


def sieved(model):
    return sum(ranker.sieved for ranker in fitted_state(model).scorer._idle[_core.Ranker])


def dense_scores(x, max_neighbors=None):
    """The paper's score, with K = 4, of every item for every row of a 0/1 matrix."""
    sizes = x.sum(axis=1)
    s = x @ x.T / np.sqrt(np.outer(sizes, sizes))
    np.fill_diagonal(s, 0)
    w = s * ((x / (4 + s @ x)) @ x.T)
    if max_neighbors:
        w *= w >= np.sort(w, axis=1)[:, [-max_neighbors]] * (1 - 1e-9)
    return w @ x


@cache
def dense_lists(name, max_neighbors):
    log = Interactions.from_frame(log_of(name))
    x = log.to_matrix()[0].toarray().astype(float)
    scores = np.where(x, -1, dense_scores(x, max_neighbors))
    popularity = np.broadcast_to(x.sum(axis=0), x.shape)
    order = np.lexsort((-popularity, -scores.round(11)))[:, :300]
    return log, log.items[order], np.take_along_axis(scores, order, axis=1)


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("max_neighbors", [None, 1, 40])
@pytest.mark.parametrize("n", [1, 20, 300])
def test_lists_equal_matrix_algebra(name, max_neighbors, n, simd_level):
    log, items, scores = dense_lists(name, max_neighbors)
    model = RuleRecommender(max_neighbors=max_neighbors).fit(log)
    found = model.recommend(n=n)
    np.testing.assert_array_equal(found["item"], items[:, :n].ravel())
    np.testing.assert_allclose(found["score"], scores[:, :n].ravel(), rtol=1e-7)
    if name == "dense" and max_neighbors != 1:
        assert (sieved(model) > 100) == (n <= 20)


@pytest.mark.parametrize(
    "model",
    [
        RuleRecommender(similarity=None),
        RuleRecommender(popularity_penalty=0.9),
        RuleRecommender(popularity_penalty=-2, base_rate=0.9),
        RuleRecommender(trend_half_life=3),
        RuleRecommender(half_life=0.02, adjustment=0, similarity_power=3),
        RuleRecommender(**EVERYTHING | {"max_neighbors": 60}, max_antecedent=2),
        UserCF(),
        ItemCF(),
    ],
    ids=repr,
)
def test_sieved_lists_are_the_start_of_long_ones(model, simd_level):
    log = log_of("dense")
    model.fit(log)
    some = {"items": range(100, 1000, 3), "exclude": log[::2], "exclude_seen": False}
    for filters in ({}, some, {"items": range(100, 112), "fill": False}):
        long = model.recommend(n=130, **filters)
        wanted = long[long["rank"] <= 7].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.recommend(n=7, **filters), wanted, rtol=1e-7, atol=0)
    assert sieved(model) > 100


@cache
def wide_log():
    """The dense log's users, each with rare items too, in a catalogue whose totals are folded."""
    random = np.random.default_rng(0)
    dense = log_of("dense")[["user", "item", "time"]]
    rare = dense.assign(item=10_001 + 100 * random.integers(5000, size=len(dense)))
    others = 10_000 + 2 * np.arange(270_000)
    items = np.r_[others, np.tile(others[:9000], 8)]  # the repeated ones take the unfolded ranks
    strangers = pd.DataFrame({"user": 10_000 + np.arange(len(items)) // 200, "item": items})
    return pd.concat([dense, rare, strangers.assign(time=dense["time"].max())])


@pytest.mark.parametrize("n", [1, 20, 3000])
@pytest.mark.parametrize(
    "options", [{}, {"popularity_penalty": 0.9}, {"popularity_penalty": -1, "trend_half_life": 3}]
)
def test_items_that_no_neighbour_took_change_no_list(options, n, simd_level):
    wide = wide_log()
    narrow = wide[wide["user"] < 10_000]
    users = narrow["user"].unique()[:30]
    models = [RuleRecommender(**options).fit(log) for log in (wide, narrow)]
    some = {"items": narrow["item"].unique()[::3], "exclude": narrow[::2], "exclude_seen": False}
    for filters in ({}, some):
        found, expected = (model.recommend(users, n=n, fill=False, **filters) for model in models)
        pd.testing.assert_frame_equal(found, expected, rtol=1e-7, atol=0)


def test_ties_too_many_for_the_sieve_keep_their_order(simd_level):
    baskets = [[0, *range(1, 400)]] * 40 + [[0]] * 40
    model = RuleRecommender().fit(Interactions.from_baskets(baskets))
    assert model.recommend(range(40, 80), n=3)["item"].tolist() == [1, 2, 3] * 40


def test_more_neighbours_than_16_bits_count(simd_level):
    users = np.arange(70_000)
    cells = np.r_[users, users], np.r_[0 * users, 1 + users % 7]
    matrix = sparse.csr_array((np.ones(2 * len(users)), cells))
    model = RuleRecommender(max_neighbors=10_001).fit(matrix)
    found = model.recommend(range(8), n=1)
    total = 4 + 9999 + 60_000 / 2
    assert found["score"].tolist() == pytest.approx([10_000 / 2 / total] * 8, rel=1e-7)
    assert found["item"].tolist() == [2, 1, 1, 1, 1, 1, 1, 2]


def test_results_depend_on_neither_threads_nor_batches_nor_row_order():
    log = log_of("dense")
    expected = RuleRecommender(**EVERYTHING, n_jobs=1).fit(log).recommend(reasons=1)
    model = RuleRecommender(**EVERYTHING, n_jobs=3).fit(log.sample(frac=1, random_state=0))
    batches = pd.concat(model.recommend_batches(reasons=1, batch_size=11), ignore_index=True)
    for found in (model.recommend(reasons=1), batches):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_long_frames_are_the_same_when_threads_fill_them():
    log = simulated_log(2, users=900, items=700, rows=9000, events=None)
    one, two = (RuleRecommender(n_jobs=jobs).fit(log).recommend(n=700) for jobs in (1, 2))
    assert len(one) > 2**19
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_the_reasons_for_a_popular_item_by_a_rare_feature():
    baskets = [["common", f"other {k}"] for k in range(200)] + [["common", "rare"]]
    model = RuleRecommender().fit(Interactions.from_baskets(baskets))
    [rule] = model.explain_for(["rare"], "common").itertuples()
    assert rule.contribution == pytest.approx(0.5**0.5 / (4 + 0.5**0.5))


@pytest.mark.parametrize("options", [{}, EVERYTHING, {"sequence_half_life": 2}], ids=len)
def test_max_history_is_a_fit_on_the_latest_features(options):
    log = simulated_log(3, users=20, items=16, rows=200).drop_duplicates(["user", "item", "event"])
    log = log.assign(time=np.arange(len(log)))
    latest = log.groupby("user").tail(5)
    model = RuleRecommender(**options, max_history=5).fit(log)
    expected = RuleRecommender(**options).fit(latest)
    # Items that the cap drops still count as seen.
    seen = log[log["event"].isin(options.get("target_events", log["event"]))]
    if "crowding_penalty" in options:
        model, expected = (with_params(each, crowding_penalty=0) for each in (model, expected))
    pd.testing.assert_frame_equal(
        model.recommend(fill=False), expected.recommend(fill=False, exclude=seen)
    )
    history = list(log[["item", "event"]].drop_duplicates()[:9].itertuples(False, None))
    pd.testing.assert_frame_equal(
        model.recommend_for(history, exclude_seen=False, fill=False),
        expected.recommend_for(history[-5:], exclude_seen=False, fill=False),
    )


def test_max_users_per_feature_walks_a_sample_of_that_size():
    baskets = [["shared", f"own {k}"] for k in range(50)]
    model = RuleRecommender(similarity=None, max_users_per_feature=6)
    found = model.fit(Interactions.from_baskets(baskets)).recommend_for(["shared"], fill=False)
    assert found["score"].tolist() == pytest.approx([1 / (6 + 4)] * 6)
    assert model.explain_for(["shared"], found["item"][0])["support"].tolist() == [50]


def test_caps_that_nothing_reaches_change_nothing():
    log = simulated_log(4)
    model = RuleRecommender(max_history=99, max_users_per_feature=99, max_neighbors=99).fit(log)
    twin = Naive(log, RuleRecommender())
    expected = [row for user, x in twin.users.items() for row in twin.ranking(x, user)[:3]]
    assert_rows(model.recommend(n=3), expected)


def test_a_long_basket_gives_exact_triples_or_a_refusal_that_names_the_limit():
    log = Interactions.from_baskets([[*range(40), 99]] * 4 + [range(40)])
    found = RuleRecommender(similarity=None, max_antecedent=3).fit(log).recommend(4)
    assert found["score"].tolist() == pytest.approx([(40 + 780 + 9880) * 4 / (4 + 4)])
    with pytest.raises(ValueError, match=r"limit of 2,000,000 antecedents.*max_antecedent"):
        RuleRecommender(max_antecedent=8).fit(log).recommend(4)


@pytest.mark.parametrize("ids", [int, str])
def test_a_plain_list_gives_what_any_other_history_does(ids):
    log = simulated_log(6, events=None).astype({"item": ids})
    model = RuleRecommender(idf_power=0.3, crowding_penalty=0.5).fit(log)
    for history in ([103, 110, 103, 101], [104], [103, 999], []):
        history = list(map(ids, history))
        quick, general = (model.recommend_for(kind(history), reasons=1) for kind in (list, tuple))
        pd.testing.assert_frame_equal(quick, general, check_exact=True)


def test_users_with_the_same_neighbours_come_to_share_lanes():
    random = np.random.default_rng(0)
    towns = random.permutation(np.arange(1024) % 8)
    baskets = [[*(100 * town + random.choice(60, 8)), 999] for town in towns]
    order = fitted_state(RuleRecommender().fit(Interactions.from_baskets(baskets))).index.user_codes
    assert sorted(order) == list(range(1024))
    commonest = [np.bincount(group).max() for group in towns[order].reshape(-1, 32)]
    assert np.mean(commonest) > 24  # of 32, where chance gives 7
