"""What a shop would ask of recent events, new items and users, time, and similar items."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recommender.naive import simulated_log
from recommender.placements.test_blend import BOOST, CASES, CATALOGUE, LOG, RECENT, TRAITS, pair
from swar import Attributes, Interactions, ItemCF, Popularity, RuleRecommender, UserCF

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("error")]

BASKETS = Interactions.from_baskets({"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]})
BRANDS = pd.DataFrame({"item": list("ABCDN"), "brand": list("xyzzy")})
ITEMS = Attributes.from_frame(CATALOGUE, weight="count")
each_kind = pytest.mark.parametrize("kind", [RuleRecommender, UserCF, ItemCF, Popularity])


def answers(model):
    return model.recommend(n=30, reasons=2, exclude_seen=False, max_per={"brand": 3})


def test_a_new_item_is_ranked_and_explained_by_its_attribute():
    model = RuleRecommender().fit(BASKETS, item_attributes=BRANDS)
    assert model.recommend("p", items=["N"])["score"][0] > 0
    why = model.explain("p", "N")
    assert why[["antecedent", "source"]].to_numpy().tolist() == [["B", "attribute: brand=y"]]


def test_a_new_user_with_an_attribute_gets_its_rules():
    lands = pd.DataFrame({"user": ["r", "p", "q", "new"], "land": ["FR", "DE", "DE", "FR"]})
    model = RuleRecommender().fit(BASKETS, user_attributes=lands)
    found = model.recommend("new", fill=False, reasons=1)
    assert found[["item", "reason_1"]].to_numpy().tolist() == [["A", "land=FR"], ["D", "land=FR"]]
    assert ["land=DE", "B"] in model.rules()[["antecedent", "consequent"]].to_numpy().tolist()
    assert "land=DE" not in model.rules(["A", "B"])["antecedent"].tolist()


def test_without_the_new_terms_there_is_no_column_for_them():
    model = RuleRecommender().fit(BASKETS)
    assert "source" not in model.explain("p", "C", boost={"C": 2})
    assert not model.recommend(reasons=1).columns.str.contains("source").any()


@each_kind
def test_business_rules_serve_every_model(kind):
    model = kind().fit(LOG, item_attributes=ITEMS, user_attributes=TRAITS)
    everything = model.recommend(n=30, recent=RECENT).set_index(["user", "item"])["score"]
    boosted = model.recommend(n=30, recent=RECENT, boost=BOOST)
    factors = boosted["item"].map(BOOST).fillna(1)
    plain = everything[pd.MultiIndex.from_frame(boosted[["user", "item"]])].to_numpy()
    np.testing.assert_allclose(boosted["score"], plain * factors, rtol=1e-6)
    assert (boosted.groupby("user")["score"].diff().fillna(0) <= 0).all()
    scored = model.score(boosted[["user", "item"]], recent=RECENT, boost=BOOST)
    np.testing.assert_allclose(scored["score"], boosted["score"], rtol=1e-6)
    own = boosted[::2].sample(frac=1, random_state=0)
    listed = model.recommend(n=30, recent=RECENT, boost=BOOST, items=own)
    assert listed["item"].tolist() == boosted["item"][::2].tolist()
    capped = model.recommend(n=4, max_per={"brand": 1})
    brands = capped.merge(CATALOGUE[["item", "brand"]].drop_duplicates().dropna())
    assert not brands.duplicated(["user", "brand"]).any()
    assert capped["rank"].max() == 4


def test_recent_serves_the_users_asked_for_and_leaves_the_model_alone():
    model = RuleRecommender().fit(BASKETS)
    before, visit = model.recommend(), pd.DataFrame({"user": ["p", "s"], "item": ["C", "D"]})
    found = model.recommend(["s", "r", "p", "s"], recent=visit, n=1)
    assert found[["user", "item"]].to_numpy().tolist() == [
        list(x) for x in ("sA", "rB", "pD", "sA")
    ]
    assert model.recommend(recent=visit, exclude=visit.assign(item="A"))["item"].tolist() == list(
        "DBC"
    )
    assert model.recommend(["s", "t"], recent=visit, on_unknown="skip")["user"].eq("s").all()
    with pytest.raises(ValueError, match="unknown user: 't'"):
        model.recommend(["s", "t"], recent=visit)
    assert model.recommend(recent=visit[:0]).empty
    assert_frame_equal(model.recommend(list("pqr"), recent=visit[:0]), before)
    assert_frame_equal(model.recommend(), before)


@pytest.mark.parametrize("options", [{"half_life": 1}, {"max_history": 4}])
def test_recent_rows_without_times_or_events_are_a_history_in_order(options):
    model = RuleRecommender(target_events=["buy", "like"], **options).fit(LOG)
    items = [103, 101, 999, 105, 101]
    found = model.recommend(recent=pd.DataFrame({"user": -1, "item": items}))
    assert_frame_equal(found.drop(columns="user"), model.recommend_for(items))


def test_max_history_drops_the_oldest_of_what_the_model_holds():
    log = simulated_log(0, events=None).assign(time=np.arange(250))
    model = RuleRecommender(max_history=3).fit(log)
    why = model.explain(1, 101, recent=pd.DataFrame({"user": [1], "item": [999]}))
    latest = log.loc[log["user"] == 1, "item"][::-1].unique()
    assert len(why) and set(why["antecedent"]) <= set(latest[:2])


def test_updates_give_the_model_of_a_fresh_fit():
    options = CASES["everything"][0]
    catalogue = CATALOGUE.assign(price=CATALOGUE["item"] % 7)

    def attributes(rows):
        return Attributes.from_frame(
            rows, columns=["brand", "tag"], numeric="price", weight="count"
        )

    def fresh(log, traits):
        model = RuleRecommender(**options)
        return model.fit(log, item_attributes=attributes(catalogue), user_attributes=traits)

    stale = catalogue.query("item < 112").assign(
        brand=lambda rows: rows["brand"].mask(rows["item"] > 108, "old")
    )
    model = RuleRecommender(**options)
    model.partial_fit(LOG[:60], item_attributes=attributes(stale), user_attributes=TRAITS[:4])
    model.partial_fit(item_attributes=attributes(catalogue.query("item > 108")))
    model.partial_fit(log=LOG[60:], user_attributes=TRAITS[4:])
    assert_frame_equal(answers(model), answers(fresh(LOG, TRAITS)), check_exact=True)
    others = "user not in (7, 500)"
    expected = answers(fresh(LOG.query(others), TRAITS.query(others)))
    assert_frame_equal(answers(model.forget([7, 500])), expected, check_exact=True)


def test_an_update_of_one_column_keeps_the_others():
    model = RuleRecommender().fit(BASKETS, item_attributes=BRANDS.assign(size="S"))
    model.partial_fit(item_attributes=pd.DataFrame({"item": ["N"], "size": ["XL"]}))
    assert model.explain("p", "N")["source"].tolist() == ["attribute: brand=y"]


def test_a_pickle_keeps_it_all():
    model, _ = pair("everything")
    assert_frame_equal(answers(pickle.loads(pickle.dumps(model))), answers(model))


def test_scores_of_unknown_users_and_items():
    model = RuleRecommender().fit(BASKETS)
    pairs = pd.DataFrame({"user": ["t", "p", "p"], "item": ["A", "Z", "C"], "note": [1, 2, 3]})
    assert model.score(pairs, on_unknown="skip")["note"].tolist() == [2, 3]
    assert (model.score(pairs, on_unknown="popular")["score"] > 0).tolist() == [False, False, True]
    assert model.score(pairs[:0]).columns.tolist() == ["user", "item", "note", "score"]
    with pytest.raises(ValueError, match="unknown user: 't'"):
        model.score(pairs)


def fashions():
    """Five took "old" in January, and two took "new" in March."""
    days = ["2024-01-01"] * 4 + ["2024-01-31", "2024-02-23", "2024-03-01"]
    return pd.DataFrame({"user": range(7), "item": ["old"] * 5 + ["new"] * 2, "time": days})


def test_recent_popularity_orders_the_filler_and_scores_the_baseline():
    model = RuleRecommender(popularity_half_life="7 days").fit(fashions())
    assert model.recommend(99, on_unknown="popular")["item"].tolist() == ["new", "old"]
    assert model.recommend_for([], items=["old", "new"])["item"].tolist() == ["new", "old"]
    for now, score in {None: 1.5, "2024-03-08": 0.75, "2024-02-23": 2}.items():
        popular = Popularity(popularity_half_life="7 days", now=now).fit(fashions())
        assert popular.recommend_for([], n=1)["score"].tolist() == pytest.approx([score])
        assert popular.explain(0, "new")["contribution"].tolist() == pytest.approx([score])


def test_a_row_far_in_the_future_is_named_and_now_mends_it():
    log = fashions().replace({"2024-01-31": "2099-01-31"})
    with pytest.warns(UserWarning, match=r"1 of 7 rows.*user 4, item 'old' at 2099.*now.*2024-03"):
        RuleRecommender(trend_half_life="7 days").fit(log)
    model = Popularity(popularity_half_life="7 days", now=pd.Timestamp("2024-03-01")).fit(log)
    assert model.recommend_for([])["item"][0] == "new"
    RuleRecommender().fit(log)  # it reads no dates, so there is nothing to warn of


def test_similar_items_by_cosine_equal_the_matrix():
    log = simulated_log(1, events=None)
    matrix, _, items = Interactions.from_frame(log).to_matrix()
    both = (matrix.T @ matrix).toarray().astype(float)
    cosines = pd.DataFrame(both / np.sqrt(np.outer(both.diagonal(), both.diagonal())), items, items)
    found = (
        RuleRecommender()
        .fit(log)
        .similar_items(n=3, sort_by="cosine", candidates=items[2:], exclude=items[5])
    )
    for item, rows in found.groupby("item"):
        best = cosines[item].drop([item, *items[[0, 1, 5]]], errors="ignore").nlargest(3)
        np.testing.assert_allclose(rows["cosine"], best[best > 0])
        np.testing.assert_allclose(rows["cosine"], cosines[item][rows["similar_item"]])


@each_kind
def test_similar_items_fall_back_on_attributes_and_then_on_popularity(kind):
    brands = pd.concat([BRANDS, pd.DataFrame({"item": ["N"], "brand": ["w"]})])
    model = kind().fit(BASKETS, item_attributes=brands)
    found = model.similar_items(["N", "?", "D"], n=1, sort_by="cosine", on_unknown="popular")
    assert found[["item", "similar_item", "source"]].to_numpy().tolist() == [
        ["N", "B", "attributes"],
        ["?", "A", "popularity"],
        ["D", "A", "takers"],
    ]
    assert found["cosine"].tolist() == pytest.approx(
        [np.log(2.5) / np.hypot(*np.log([2.5, 5])), 0, 3**-0.5]
    )
    assert model.similar_items(["?", "N"], on_unknown="skip")["item"].tolist() == ["N"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boost": {"A": -1}}, r"boost\['A'\] must be at least 0"),
        ({"boost": {"A": np.nan}}, "finite"),
        ({"boost": ["A"]}, "boost must map"),
        ({"boost": {1: 2}}, "wrong type"),
        ({"max_per": {"colour": 1}}, "no column is named 'colour'; the columns are 'brand'"),
        ({"max_per": {"brand": 0}}, "at least 1"),
        ({"max_per": "brand"}, "max_per must map"),
        ({"recent": pd.DataFrame({"user": [1], "item": ["A"]})}, "wrong type"),
        ({"recent": pd.DataFrame({"user": ["p"], "item": ["A"], "event": "x"})}, "no event types"),
        ({"items": pd.DataFrame({"user": ["p"], "sku": ["A"]})}, "no column is named 'item'"),
    ],
)
def test_a_bad_rule_is_named(options, message):
    model = RuleRecommender().fit(BASKETS, item_attributes=BRANDS)
    with pytest.raises((ValueError, TypeError), match=message):
        model.recommend(**options)


def test_options_that_lack_their_attributes_are_named():
    with pytest.raises(ValueError, match="needs the items' attributes"):
        RuleRecommender().fit(BASKETS).recommend(max_per={"brand": 1})
    with pytest.warns(UserWarning, match="'attribute_weight' can have no effect without item_attr"):
        RuleRecommender(attribute_weight=9).fit(BASKETS)
    with pytest.raises(TypeError, match="needs events"):
        RuleRecommender().fit(BASKETS).partial_fit()


def test_a_catalogue_that_does_not_match_the_log_is_named():
    with pytest.warns(UserWarning, match="only 0 of the log's 4 items.*has 'A'.*have 'a'"):
        RuleRecommender().fit(BASKETS, item_attributes=BRANDS.assign(item=list("abcdn")))
    with pytest.raises(TypeError, match="item id 0 has the wrong type"):
        RuleRecommender().fit(BASKETS, item_attributes=BRANDS.assign(item=range(5)))
