from math import log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import swar
from recommender.naive import simulated_log

KINDS = ("precision", "recall", "map", "ndcg", "hit_rate", "mrr")


def list_frame(lists):
    rows = [(user, item, rank) for user in lists for rank, item in enumerate(lists[user], 1)]
    return pd.DataFrame(rows, columns=["user", "item", "rank"])


def lists_of(frame):
    return frame.groupby("user")["item"].agg(list).to_dict()


def evaluate(lists, truth, *metrics, **options):
    test = swar.Interactions.from_baskets(truth)
    return swar.evaluate(list_frame(lists), test, metrics=metrics, **options)


def naive_metrics(ranked, truth, k):
    hits = [rank for rank, item in enumerate(ranked[:k], 1) if item in truth]
    most = min(k, len(truth))
    return {
        "precision": len(hits) / k,
        "recall": len(hits) / len(truth),
        "map": sum(number / rank for number, rank in enumerate(hits, 1)) / most,
        "ndcg": sum(1 / log2(rank + 1) for rank in hits)
        / sum(1 / log2(rank + 2) for rank in range(most)),
        "hit_rate": float(bool(hits)),
        "mrr": 1 / hits[0] if hits else 0,
    }


def naive_by_user(lists, truth, k):
    return pd.DataFrame(naive_metrics(lists.get(user, []), set(truth[user]), k) for user in truth)


@pytest.fixture(scope="module")
def split():
    return swar.split_random(simulated_log(1, users=60, items=40, rows=700))


@given(
    lists=st.dictionaries(st.integers(0, 6), st.lists(st.integers(0, 12), unique=True)),
    truth=st.dictionaries(st.integers(0, 6), st.sets(st.integers(0, 14), min_size=1), min_size=1),
    k=st.integers(1, 15),
)
def test_metrics_equal_their_naive_twins(lists, truth, k):
    result = evaluate(lists, truth, *(f"{kind}@{k}" for kind in KINDS))
    for kind, mean in naive_by_user(lists, truth, k).mean().items():
        assert result[f"{kind}@{k}"] == pytest.approx(mean)
    assert result["users"] == len(truth)
    assert result["cold_users"] == sum(not lists.get(user) for user in truth)


def test_metrics_equal_trec_eval(split):
    model = swar.RuleRecommender().fit(split[0])
    truth, lists = lists_of(split[1].to_frame()), lists_of(model.recommend(n=20))
    # trec_eval divides AP by |truth|, which is the same where k is at least that.
    names = {"precision@5": "P_5", "recall@5": "recall_5", "ndcg@2": "ndcg_cut_2"}
    names |= {"map@20": "map_cut_20", "mrr@20": "recip_rank", "hit_rate@5": "success_5"}
    judgements = {str(user): {str(item): 1 for item in truth[user]} for user in truth}
    run = {str(u): {str(item): -float(at) for at, item in enumerate(lists[u])} for u in truth}
    pytrec_eval = pytest.importorskip("pytrec_eval", reason="it has no wheel for Arm Linux")
    theirs = pytrec_eval.RelevanceEvaluator(judgements, set(names.values())).evaluate(run)
    ours = swar.evaluate(model, split[1], metrics=list(names))
    for name, their_name in names.items():
        assert ours[name] == pytest.approx(np.mean([each[their_name] for each in theirs.values()]))


def test_one_relevant_item_found():
    result = evaluate({"u": ["a"]}, {"u": ["a"]}, "precision@10", "recall@10")
    assert (result["precision@10"], result["recall@10"]) == (0.1, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_one_perfect_user_and_one_with_no_hit(kind):
    assert evaluate({1: "a", 2: "a"}, {1: ["a"], 2: ["b"]}, f"{kind}@1")[f"{kind}@1"] == 0.5


def test_coverage_is_the_share_of_the_candidates_in_some_list():
    model = swar.Popularity().fit(swar.Interactions.from_baskets([[1, 2], [1, 3], [1, 2], [4]]))
    test = pd.DataFrame({"user": [0, 3], "item": [4, 3]})
    result = swar.evaluate(model, test, metrics=["coverage@1", "coverage@2"])
    assert (result["coverage@1"], result["coverage@2"]) == (0.5, 1)
    assert swar.evaluate(model, test, metrics="coverage@1", items=[2, 3, 4])["coverage@1"] == 2 / 3


def test_cold_users_get_popular_items_and_unknown_items_are_misses():
    model = swar.RuleRecommender().fit(swar.Interactions.from_baskets([["a"], ["a", "b"]]))
    test = pd.DataFrame({"user": [0, 0, 9], "item": ["b", "new", "a"]})
    result = swar.evaluate(model, test, metrics=["recall@1"])
    assert result == {"recall@1": 0.75, "users": 2, "cold_users": 1}


def test_seen_pairs_leave_the_truth_with_a_warning():
    train = pd.DataFrame({"user": [1, 1, 2], "item": list("abc"), "event": ["buy", "view", "buy"]})
    model = swar.Popularity(target_events=["buy"]).fit(train)
    test = pd.DataFrame({"user": [1, 1], "item": ["a", "b"]})
    with pytest.warns(UserWarning, match="1 test pairs are already seen"):
        assert swar.evaluate(model, test, metrics="recall@2")["recall@2"] == 1
    assert swar.evaluate(model, test, metrics="recall@2", exclude_seen=False)["recall@2"] == 0.5
    with pytest.raises(ValueError, match="every test pair is also in the training log"):
        swar.evaluate(model, test[:1])


def test_ids_of_the_wrong_type_are_an_error_and_not_a_score_of_0(split):
    model, test = swar.Popularity().fit(split[0]), split[1].to_frame()
    for contender in model, model.recommend():
        for column in "user", "item":
            with pytest.raises(TypeError, match=f"{column} id .* has the wrong type"):
                swar.evaluate(contender, test.astype({column: str}))


def test_ranks_only_give_the_order():
    lists = pd.DataFrame({"user": 1, "item": list("bcaa"), "rank": [30, 20, 0, 10]})
    test = pd.DataFrame({"user": [1], "item": ["b"]})
    assert swar.evaluate(lists, test, metrics="mrr@5")["mrr@5"] == 1 / 3
    assert swar.evaluate(lists, test, metrics="mrr@5", items=["a", "b"])["mrr@5"] == 1 / 2


def test_compare_gives_paired_t_intervals(split):
    models = {"rules": swar.RuleRecommender(), "popular": swar.Popularity()}
    table = swar.compare(models, *split, metrics=["ndcg@5"], baseline="popular", level=0.9)
    assert not any(model.__sklearn_is_fitted__() for model in models.values())
    truth = lists_of(split[1].to_frame())
    rules, popular = (
        naive_by_user(lists_of(model.fit(split[0]).recommend()), truth, 5)["ndcg"]
        for model in models.values()
    )
    interval = stats.ttest_rel(rules, popular).confidence_interval(0.9)
    columns = ["ndcg@5", "ndcg@5 diff", "ndcg@5 low", "ndcg@5 high"]
    expected = [[rules.mean(), (rules - popular).mean(), *interval], [popular.mean(), 0, 0, 0]]
    np.testing.assert_allclose(table[columns], expected)


def test_compare_treats_another_librarys_lists_as_it_treats_a_model(split):
    model = swar.RuleRecommender().fit(split[0])
    with_seen_items = model.recommend(n=40, exclude_seen=False).sample(frac=1, random_state=0)
    metrics = ["map@10", "coverage@3"]
    table = swar.compare({"ours": model, "theirs": with_seen_items}, *split, metrics=metrics)
    assert table.loc["ours"].tolist() == table.loc["theirs"].tolist()


def test_an_iterator_of_items_serves_every_model(split):
    table = swar.compare(dict.fromkeys("ab", swar.UserCF()), *split, items=iter(range(100, 120)))
    assert table.loc["a", "recall@20"] == table.loc["b", "recall@20"] > 0


@pytest.mark.parametrize("metric", ["ndcg", "ndcg@0", "auc@5", "ndcg@1.5", []])
def test_an_unknown_metric_shows_how_to_write_one(metric):
    with pytest.raises(ValueError, match="such as 'ndcg@10'"):
        swar.evaluate(list_frame({1: "a"}), list_frame({1: "a"}), metrics=metric)
