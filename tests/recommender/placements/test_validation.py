"""Folds by session, basket, new item and period; the metrics of lists; and tuning for each."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import swar
from recommender.naive import simulated_log
from recommender.placements.test_blend import LOG, RECENT, TRAITS, pair
from recommender.placements.test_options import ITEMS
from swar import Popularity, RuleRecommender
from swar._data.attribute_table import NO_TABLES
from swar._data.attributes import side_tables
from swar._data.interactions import as_interactions, as_log
from swar._evaluation.folds import by_basket, by_new_items, by_session
from swar._evaluation.metrics import Metric
from swar._tuning.trials import Trials

pytestmark = pytest.mark.filterwarnings("error")


def items_by_user(log):
    return as_interactions(log).to_frame().groupby("user")["item"].agg("".join).tolist()


def sessions(starts):
    """The user "a" comes last in the rows."""
    rows = [
        (user, item, start + step)
        for user, start in zip("cba", starts, strict=True)
        for item, step in zip((user + "xyx").upper(), (0, 1, 1, 2 + 9 * (user == "c")), strict=True)
    ]
    return as_log(pd.DataFrame(rows, columns=["user", "item", "time"]))


@pytest.mark.parametrize(("starts", "last"), [((0, 0, 0), "A"), ((0, 1, 0), "A"), ((5, 9, 7), "B")])
def test_each_prefix_of_the_last_session_predicts_its_next_step(starts, last):
    train, test, recent, _ = next(by_session(sessions(starts), None))
    assert last not in train.item.ids.values and len(train) == 8
    assert items_by_user(recent) == [last, last + "XY"]
    assert items_by_user(test) == ["XY", "X"]


def test_the_last_basket_is_held_out_with_its_repeats():
    frame = pd.DataFrame(
        {"user": [1, 1, 1, 1, 2, 2], "item": list("abacde"), "time": [0, 1, 2, 2, 5, 5]}
    )
    train, test, *_ = next(by_basket(as_log(frame), None))
    assert (items_by_user(train), items_by_user(test)) == (["ab", "de"], ["ac"])


def test_new_items_leave_training_and_are_the_only_candidates():
    table = side_tables(ITEMS, None).items
    folds = list(by_new_items(as_log(LOG), None, table, np.random.default_rng(0)))
    assert sorted(np.concatenate([fold.items for fold in folds])) == sorted(
        set(LOG["item"]) - {100, 101}
    )
    for train, test, _, items in folds:
        assert set(test.item.ids.values) <= set(items)
        assert not set(train.item.ids.values) & set(items)


def test_rolling_folds_train_on_all_that_came_before():
    days = pd.date_range("2024-01-01", periods=100)
    log = pd.DataFrame({"user": 1, "item": range(100), "time": days})
    folds = swar.split_rolling(log)
    assert [(len(train), test.items[0], len(test)) for train, test in folds] == [
        (start, start, 30) for start in (10, 40, 70)
    ]
    with pytest.raises(ValueError, match="n_folds=4 and horizon='30 days' leave one side"):
        swar.split_rolling(log, n_folds=4)
    with pytest.raises(ValueError, match="needs times"):
        swar.split_rolling(log[["user", "item"]])


def test_compare_pools_folds_and_counts_a_user_once_in_its_interval():
    folds = swar.split_rolling(simulated_log(0), n_folds=2, horizon=5)
    models = {"popular": Popularity(), "rules": RuleRecommender()}
    options = {"metrics": "ndcg@5", "exclude_seen": False}
    values = [
        swar.evaluate(RuleRecommender().fit(train), test, per_user=True, **options)
        for train, test in folds
    ]
    pooled = swar.compare(models, folds, **options)
    assert pooled.loc["rules", "ndcg@5"] == pytest.approx(pd.concat(values)["ndcg@5"].mean())
    assert pooled.loc["rules", "users"] == sum(map(len, values))
    once, twice = (swar.compare(models, folds[:1] * k, **options) for k in (1, 2))
    assert_frame_equal(once.filter(like="@"), twice.filter(like="@"))
    base = swar.evaluate(Popularity().fit(folds[0][0]), folds[0][1], per_user=True, **options)
    interval = stats.ttest_rel(values[0]["ndcg@5"], base["ndcg@5"]).confidence_interval()
    assert once.loc["rules", ["ndcg@5 low", "ndcg@5 high"]].tolist() == pytest.approx(interval)
    with pytest.raises(TypeError, match="train and test, or a list of folds"):
        swar.compare(models, folds[0][0])


def test_metrics_of_lists_equal_their_definitions():
    model, twin = pair("attributes")
    test = RECENT[["user"]].assign(item=100)
    names = ["novelty@4", "diversity@4", "repeat_share@4", "hit_rate@9"]
    query = {"recent": RECENT, "exclude_seen": False}
    found = swar.evaluate(model, test, metrics=names, per_user=True, **query).set_index("user")

    def cosine(*items):
        a, b = (pd.Series(twin.tf_idf(item, 19), dtype=float) for item in items)
        return (a * b).sum() and (a * b).sum() / np.sqrt((a @ a) * (b @ b))

    for user, items in model.recommend(n=4, **query).groupby("user")["item"]:
        takers = np.array([max(twin.log.popularity[item], 1) for item in items])
        taken = pd.concat([LOG, RECENT]).query("user == @user")["item"]
        assert found.loc[user, names[:3]].tolist() == pytest.approx(
            [
                -np.log2(takers / LOG["user"].nunique()).mean(),
                1 - np.mean([cosine(*two) for two in combinations(items, 2)]),
                items.isin(taken).mean(),
            ]
        )
    means = swar.evaluate(model, test, metrics=names, **query)
    assert means == pytest.approx(found.mean().to_dict() | {"users": len(found), "cold_users": 0})
    lists = model.recommend(n=9, **query)
    table = swar.compare({"model": model, "lists": lists}, LOG, test, metrics=names, **query)
    assert table[names].to_numpy() == pytest.approx(np.tile(found.mean(), (2, 1)))


def test_what_a_user_took_in_recent_leaves_the_truth():
    model = RuleRecommender().fit(LOG)
    recent, test = (pd.DataFrame({"user": -1, "item": items}) for items in ([101], [101, 102]))
    with pytest.warns(UserWarning, match="1 test pairs are already seen"):
        assert swar.evaluate(model, test, recent=recent, metrics="recall@99")["recall@99"] == 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RuleRecommender().fit(LOG), {"metrics": "diversity@3"}, "needs item_attributes"),
        (RuleRecommender().fit(LOG), {"metrics": "coverage@3", "per_user": True}, "all lists"),
        (LOG.assign(rank=1), {"metrics": "novelty@3"}, "needs the training log"),
        (LOG.assign(rank=1), {"recent": RECENT}, "cannot change a frame"),
    ],
)
def test_what_cannot_be_measured_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        swar.evaluate(model, RECENT, **options)


def habits(users=150):
    """Each user buys their own three items again and again, and now and then a best seller."""
    rng = np.random.default_rng(0)
    rows = [
        (user, item, week)
        for user in range(users)
        for own in [rng.choice(60, 3, replace=False) + 5]
        for week in range(5)
        for item in [*own[rng.random(3) < 0.8], rng.integers(5)]
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def test_tuning_by_basket_finds_repeats_and_remembers_what_it_was_for(tmp_path):
    model = swar.tune(
        habits(), validation="basket", exclude_seen=False, metric="recall@3", budget=8
    )
    assert model.repeat_weight > 0
    assert model.tuning_["recall@3"].max() > model.tuning_["recall@3"][0]
    model.save(tmp_path / "model")
    for each in (model, swar.load(tmp_path / "model").partial_fit(habits(2))):
        each.recommend(0, exclude_seen=False)
        with pytest.warns(UserWarning, match="tuned for exclude_seen=False"):
            each.recommend(0)


@pytest.mark.parametrize("validation", ["session", "basket", "new_items", "rolling"])
def test_tuning_searches_the_terms_that_its_validation_can_judge(validation):
    log = simulated_log(0, items=20)
    folds = swar.split_rolling(log, horizon=5) if validation == "rolling" else validation
    tables = {"item_attributes": ITEMS, "user_attributes": TRAITS}
    model = swar.tune(log, validation=folds, budget=4, **tables)
    searched = set(model.tuning_)
    assert "attribute_power" in searched and "repeat_weight" not in searched
    assert ("attribute_weight" in searched) == (validation != "new_items")
    assert ("user_attribute_weight" in searched) == (validation in ("basket", "rolling"))
    refitted = RuleRecommender(**model.get_params()).fit(log, **tables)
    assert_frame_equal(model.recommend(), refitted.recommend())


def test_a_screen_drops_only_a_setting_that_trails_and_never_picks_it():
    folds = [next(by_basket(as_log(habits()), None))]
    settings = [{"repeat_weight": 1}, {"popularity_penalty": -3}, {"repeat_weight": 1.01}]

    def scores(screens):
        terms = (RuleRecommender(), folds, NO_TABLES, Metric.parse("recall@3"))
        trials = Trials(*terms, exclude_seen=False, screens=screens)
        return [trials.score(options) for options in settings]

    (first, dropped, last), whole = scores(True), scores(False)
    assert [first, last] == pytest.approx(whole[::2])
    assert dropped != pytest.approx(whole[1]) and dropped == pytest.approx(whole[1], abs=0.15)


def test_tuning_by_time_orders_the_filler_by_what_is_popular_lately():
    rng = np.random.default_rng(0)
    days = rng.integers(100, size=2000)
    log = pd.DataFrame({"user": rng.integers(300, size=2000), "item": days // 25, "time": days})
    model = swar.tune(log, validation="time", metric="hit_rate@1", exclude_seen=False, budget=7)
    assert model.recommend(-1, on_unknown="popular", exclude_seen=False)["item"].tolist() == [
        3,
        2,
        1,
        0,
    ]


def test_a_validation_that_lacks_its_data_is_refused():
    with pytest.raises(ValueError, match="needs item_attributes"):
        swar.tune(LOG, validation="new_items")
    with pytest.raises(ValueError, match="by basket needs times"):
        swar.tune(LOG[["user", "item"]], validation="basket")
    with pytest.raises(ValueError, match="at least one"):
        swar.tune(LOG, validation=[])
