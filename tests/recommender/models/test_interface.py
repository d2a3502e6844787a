"""What every model does for a caller: filters, ids, rules and live updates."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from recommender.naive import simulated_log
from recommender.scoring.test_formulas import EVERYTHING
from swar import Interactions, ItemCF, Popularity, RuleRecommender, UserCF

KINDS = (RuleRecommender, UserCF, ItemCF, Popularity)
LOG = simulated_log(5)
SHOP = Interactions.from_baskets(
    {"ann": ["a"], "bob": ["a", "b"], "cy": ["c", "d"], "di": ["c"], "all": list("bcdefghij")}
)
each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_filters_shorten_a_list_only_when_candidates_run_out(kind):
    model = kind().fit(SHOP)
    everything = model.recommend("ann", n=99)["item"].tolist()
    assert sorted(everything) == list("bcdefghij")
    assert model.recommend("ann", n=2, exclude=everything[:3])["item"].tolist() == everything[3:5]
    assert model.recommend("ann", items=["j", "e", "a", "new"])["item"].tolist() == ["e", "j"]
    assert model.recommend_for(["a"], items=["j", "e"], exclude="e")["item"].tolist() == ["j"]
    assert "a" in model.recommend("ann", exclude_seen=False)["item"].tolist()
    nothing = model.recommend(items=[], reasons=1)
    assert nothing.empty
    assert nothing.columns.tolist() == ["user", "item", "score", "rank", "reason_1", "share_1"]


def test_popular_items_at_score_0_follow_the_neighbours_items():
    model = RuleRecommender().fit(SHOP)
    found = model.recommend("ann", n=5)
    assert found["item"].tolist() == ["b", "c", "d", "e", "f"]
    assert (found["score"] > 0).tolist() == [True, False, False, False, False]
    assert found["rank"].tolist() == [1, 2, 3, 4, 5]
    assert model.recommend("ann", fill=False)["item"].tolist() == ["b"]


@each_kind
def test_a_user_who_has_seen_everything_gets_no_rows(kind):
    model = kind().fit(Interactions.from_baskets([[1, 2, 3], [1], [2]]))
    found = model.recommend([2, 0, 1, 2], n=2)
    assert found["user"].tolist() == [2, 2, 1, 1, 2, 2]
    assert_frame_equal(found[:2], model.recommend(2))


@each_kind
def test_pairs_are_excluded_for_their_own_user_only(kind):
    model = kind().fit(SHOP)
    pairs = pd.DataFrame({"user": ["di", "new", "nobody"], "item": ["d", "c", "b"]})
    options = {"users": ["new", "di", "ann"], "n": 99, "on_unknown": "popular"}
    full, found = model.recommend(**options), model.recommend(exclude=pairs, **options)
    kept = full.merge(pairs, how="left", indicator=True).query("_merge == 'left_only'")
    assert len(found) == len(full) - 2
    assert found[["user", "item"]].to_numpy().tolist() == kept[["user", "item"]].to_numpy().tolist()


def test_unknown_users():
    model = RuleRecommender().fit(SHOP)
    with pytest.raises(ValueError, match="unknown user: 'eve'"):
        model.recommend(["ann", "eve"])
    assert_frame_equal(model.recommend(["eve", "ann"], on_unknown="skip"), model.recommend("ann"))
    found = model.recommend("eve", n=2, on_unknown="popular")
    assert found.to_numpy().tolist() == [["eve", "c", 0, 1], ["eve", "a", 0, 2]]


@each_kind
def test_a_number_for_a_text_id_is_an_error_everywhere(kind):
    model = kind().fit(pd.DataFrame({"user": ["17850", "2"], "item": ["7", "8"]}))
    calls = [
        *(lambda mode=m: model.recommend(17850, on_unknown=mode) for m in ("skip", "popular")),
        lambda: model.recommend(items=[7]),
        lambda: model.recommend(exclude=pd.DataFrame({"user": [17850], "item": ["7"]})),
        lambda: model.recommend_for([7]),
        lambda: model.explain(17850, "7"),
        lambda: model.explain_for(["7"], 8),
        lambda: model.similar_items(7),
        lambda: model.rules(7),
        lambda: model.forget(17850),
        lambda: model.partial_fit(pd.DataFrame({"user": [17850], "item": ["7"]})),
    ]
    for call in calls:
        with pytest.raises(TypeError, match="wrong type"):
            call()


@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.int32, bool, np.float64])
def test_any_sparse_form_gives_the_clean_result(form, dtype):
    clean = Interactions.from_frame(LOG).to_matrix()[0]
    cells = clean.tocoo()
    empty = np.argwhere(clean.toarray() == 0)[:9].T
    values = np.r_[3 * cells.data, np.zeros(9)].astype(dtype)[::-1]
    places = np.r_[cells.row, empty[0]][::-1], np.r_[cells.col, empty[1]][::-1]
    matrix = form(sparse.coo_array((values, places)))
    before = pickle.dumps(matrix.data)
    expected = RuleRecommender().fit(clean).recommend()
    assert_frame_equal(RuleRecommender().fit(matrix).recommend(), expected, check_exact=True)
    assert pickle.dumps(matrix.data) == before


def test_labels_join_the_results():
    frame = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": [7, 8, 7, 8, 7]})
    frame["name"] = ["Tea", "Milk", "tea", None, "Tea"]
    model = RuleRecommender().fit(Interactions.from_frame(frame, label="name"))
    [row] = model.recommend(3, reasons=1).itertuples()
    assert (row.item, row.label, row.reason_1, row.reason_label_1) == (8, "Milk", 7, "Tea")
    assert model.explain(3, 8)["label"].tolist() == ["Tea"]
    assert model.similar_items(7)["similar_label"].tolist() == ["Milk"]


def test_changing_a_result_changes_no_later_one():
    model = RuleRecommender().fit(LOG)
    expected = model.recommend(1, reasons=1).copy()
    changed = model.recommend(1, reasons=1)
    changed.columns.name = "changed"
    changed.iloc[0] = changed.iloc[1]
    assert_frame_equal(model.recommend(1, reasons=1), expected)


@pytest.fixture(scope="module")
def mined():
    from mlxtend.frequent_patterns import apriori, association_rules

    table = pd.crosstab(LOG["user"], LOG["item"].astype(str)) > 0
    sets = apriori(table, min_support=1e-9, max_len=2, use_colnames=True)
    with np.errstate(all="ignore"):
        rules = association_rules(sets, min_threshold=0)
    sides = {
        side: [int(*each) for each in rules[f"{side}s"]] for side in ("antecedent", "consequent")
    }
    rules = rules.assign(**sides, support=(rules["support"] * len(table)).round().astype(int))
    return rules.set_index(list(sides))[["support", "confidence", "lift"]].sort_index()


def test_rules_and_similar_items_equal_mlxtend(mined):
    model = RuleRecommender().fit(LOG[["user", "item"]])
    for found in (model.rules(n=10_000, min_support=1), model.similar_items(n=99)):
        pairs = found.set_index(found.columns[:2].tolist()).sort_index()
        assert_frame_equal(pairs[mined.columns], mined, check_names=False, check_index_type=False)
        holders = pairs["support"] / pairs["confidence"]
        np.testing.assert_allclose(pairs["adjusted_confidence"], pairs["support"] / (holders + 4))
    best = model.similar_items([107, 101], n=2)
    assert best["support"].tolist() == [
        count for item in (107, 101) for count in mined.loc[item, "support"].nlargest(2)
    ]


@pytest.mark.parametrize("sort_by", ["support", "confidence", "lift"])
def test_rules_are_filtered_and_the_best_are_kept(mined, sort_by, monkeypatch):
    monkeypatch.setattr("swar._scoring.pair_counts.PAIRS_PER_BLOCK", 50)
    minimums = {"min_support": 3, "min_confidence": 0.31, "min_lift": 1.01}
    model = RuleRecommender().fit(LOG[["user", "item"]])
    found = model.rules(range(100, 120), items=range(105, 125), n=4, sort_by=sort_by, **minimums)
    wanted = mined.query(
        "antecedent < 120 and consequent >= 105 and support >= 3 and confidence >= 0.31 "
        "and lift >= 1.01"
    )
    np.testing.assert_allclose(found[sort_by], wanted[sort_by].nlargest(4))


def test_rules_lead_from_an_event_to_a_target():
    rows = [(1, "a", "view"), (1, "b", "buy"), (2, "a", "view"), (2, "a", "buy"), (2, "c", "view")]
    model = RuleRecommender(target_events="buy")
    found = model.fit(pd.DataFrame(rows, columns=["user", "item", "event"])).rules(min_support=1)
    rules = found[["antecedent", "consequent", "confidence"]].to_numpy().tolist()
    assert rules == [[("c", "view"), "a", 1], [("a", "view"), "b", 0.5]]


LIVE_MODELS = [
    *(kind() for kind in KINDS),
    RuleRecommender(**EVERYTHING, sequence_half_life=2, max_history=6, max_users_per_feature=4),
]


@pytest.mark.parametrize("model", LIVE_MODELS, ids=lambda model: type(model).__name__)
def test_partial_fit_and_forget_equal_a_fresh_fit(model):
    new = pd.DataFrame({"user": [0, 1], "item": [5, 5], "time": 77, "event": ["buy", "add"]})
    rows = pd.concat([LOG, new])
    fresh = type(model)(**model.get_params())
    model.fit(LOG[:150]).partial_fit(LOG[150:]).partial_fit(new).partial_fit(new[:0])
    assert_frame_equal(model.recommend(), fresh.fit(rows).recommend(), check_exact=True)
    model.forget([1, 4, 12345])
    fresh.fit(rows[~rows["user"].isin([1, 4])])
    assert_frame_equal(model.recommend(), fresh.recommend(), check_exact=True)


def test_a_failed_update_leaves_the_model_as_it_was():
    model = RuleRecommender().fit(LOG)
    expected = model.recommend()
    with pytest.raises(ValueError, match="no rows"):
        model.forget(LOG["user"])
    with pytest.raises(ValueError, match="the new rows have"):
        model.partial_fit(LOG[["user", "item"]])
    assert_frame_equal(model.recommend(), expected)


@pytest.mark.kernel
def test_queries_during_updates_see_the_old_model_or_the_new():
    extra = simulated_log(6, items=40).assign(user=lambda rows: rows["user"] + 1)
    model, users = RuleRecommender(n_jobs=2).fit(LOG), LOG["user"].unique()
    larger = RuleRecommender().fit(pd.concat([LOG, extra]))
    valid = [each.recommend(users, reasons=1) for each in (model, larger)]

    def update():
        for _ in range(15):
            model.partial_fit(extra).forget(extra["user"])

    def query():
        results = [model.recommend(users, reasons=1) for _ in range(15)]
        return all(any(map(result.equals, valid)) for result in results)

    with ThreadPoolExecutor(4) as pool:
        updating, *queries = [pool.submit(work) for work in (update, query, query, query)]
    updating.result()
    assert all(each.result() for each in queries)


def test_updates_from_many_threads_all_count():
    model = RuleRecommender()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.partial_fit, [LOG[start::8] for start in range(8)]))
    assert_frame_equal(model.recommend(), RuleRecommender().fit(LOG).recommend())


@each_kind
def test_the_estimator_protocol(kind):
    from sklearn.base import clone
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    model = kind(target_events=["buy"]).fit(LOG)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).recommend(), model.recommend())
    copy = clone(model)
    check_is_fitted(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)
    assert repr(copy) == f"{kind.__name__}(target_events=['buy'])"
    for call in (copy.recommend, copy.rules, lambda: copy.forget(1), lambda: copy.save("x")):
        with pytest.raises(NotFittedError):
            call()
    with pytest.raises(ValueError, match="no option 'k'"):
        copy.set_params(k=1)


def test_a_bot_is_named():
    log = Interactions.from_baskets({f"u{k}": [k] for k in range(200)} | {"bot": range(100, 700)})
    with pytest.warns(UserWarning, match="user 'bot' has 600 features"):
        RuleRecommender().fit(log)
