"""An index on disk answers as the fitted model does."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar
from recommender.naive_blend import simulated_catalogue
from recommender.placements.test_blend import CASES, pair
from recommender.scale.logs import COLUMNS, EVENTS, contents, write_folder
from swar._common import spilling
from swar._common.array_tree import fingerprint
from swar._common.packed import PackedTexts
from swar._models import index_folder
from swar._models.fitting import fitted_state

pytestmark = pytest.mark.kernel

CAPS = {"max_history": 6, "max_users_per_feature": 9}
TABLES = {
    "item_attributes": simulated_catalogue(0, range(102, 150))
    .astype({"item": str})
    .drop(columns="count"),
    "user_attributes": pd.DataFrame({"user": [*EVENTS.user.unique(), "new"], "land": "F"}),
}
MODELS = {
    "plain": (swar.RuleRecommender(), {}),
    "capped": (swar.RuleRecommender(**CAPS), {}),
    "everything": (swar.RuleRecommender(**CASES["everything"][0], **CAPS), TABLES),
    "popularity": (swar.Popularity(popularity_half_life=5), {}),
    "item filtering": (swar.ItemCF(target_events="buy"), {}),
}


def answers(model, user, item, recent):
    lists = model.recommend(n=4, reasons=2)
    yield from (lists, model.recommend(user), model.recommend([]), model.score(lists[::7]))
    yield model.recommend([user, recent.user[0]], recent=recent, reasons=1)
    yield model.recommend_for([item], exclude=[item], boost={item: 2}, reasons=1)
    yield from (model.explain(user, item), model.rules(), model.similar_items())


def assert_answers_alike(first, second, recent):
    asked = *first.recommend(n=1).loc[3, ["user", "item"]], recent
    for found, expected in zip(answers(second, *asked), answers(first, *asked), strict=True):
        assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_build_on_disk_equals_a_fit_to_the_bit(name, monkeypatch):
    like, tables = MODELS[name]
    log = swar.read_log(write_folder(), **COLUMNS)
    fitted = type(like)(**like.get_params()).fit(log, **tables)
    fitted.save_index("fitted")
    sizes, scratch = [], spilling._scratch
    monkeypatch.setattr(spilling, "_scratch", lambda *a: (sizes.append(a[1]), scratch(*a))[1])
    monkeypatch.setattr(spilling, "LEAST_LIMIT", 1)
    monkeypatch.setattr(spilling, "ARRAYS_IN_MEMORY", 1)
    swar.build_index("events", "built", model=like, memory_limit=3000, **COLUMNS, **tables)
    assert len(sizes) > 20
    assert not like.__sklearn_is_fitted__()
    saved, built = (fitted_state(swar.load(path)) for path in ("fitted", "built"))
    assert built.mapped.header["arrays"] == saved.mapped.header["arrays"]
    assert fingerprint(built.scorer.terms) == fingerprint(fitted_state(fitted).scorer.terms)
    assert_answers_alike(fitted, swar.load("built"), EVENTS[:9].assign(user="newer", time=50))


@pytest.mark.parametrize("case", CASES)
def test_ids_that_are_numbers_stay_numbers(case):
    model, _ = pair(case)
    model.save_index("shop")
    recent = pd.DataFrame({"user": 999, "item": [101, 104], "event": "buy", "time": 99})
    assert_answers_alike(model, swar.load("shop"), recent)
    assert swar.load("shop").get_params() == model.get_params()


def test_labels_dates_and_what_it_was_tuned_for_are_kept():
    events = EVENTS.assign(time=pd.to_datetime(EVENTS.time, unit="D"))
    events["label"] = ("é" + events["item"]).where(events["item"] > "110")
    model = swar.RuleRecommender(trend_half_life=pd.Timedelta(days=9)).fit(events)
    model.exclude_seen_ = True
    model.save_index("shop")
    assert swar.load("shop").exclude_seen_ is True
    assert_answers_alike(model, swar.load("shop"), events[:5])


def test_a_query_reads_neither_the_log_nor_every_id(monkeypatch):
    swar.build_index(write_folder(), "shop", model=MODELS["capped"][0], **COLUMNS)
    unpacked, take = [], PackedTexts.take
    monkeypatch.setattr(
        PackedTexts, "take", lambda *a, **k: (unpacked.append(len(a[1])), take(*a, **k))[1]
    )
    model = swar.load("shop")
    model.recommend("4", n=3, reasons=1), model.recommend_for(["101"], n=3)
    model.recommend(recent=EVENTS[:2], n=3), model.save("shop.swar")
    assert max(unpacked) < 10
    assert "data" not in vars(fitted_state(model).mapped)
    with pytest.raises(ValueError, match="unknown user"):
        model.recommend("\ud800")
    with pytest.raises(TypeError, match="wrong type"):
        model.recommend(4)


def test_what_needs_the_log_works_in_memory_and_leaves_the_index_alone():
    fitted = swar.RuleRecommender(half_life=3).fit(EVENTS[:1200])
    fitted.save_index("shop")
    before = contents("shop")
    swar.load("shop").save("shop.swar")
    for copy in (swar.load("shop.swar"), pickle.loads(pickle.dumps(swar.load("shop")))):
        assert_frame_equal(copy.recommend(), fitted.recommend())
    assert swar.evaluate(swar.load("shop"), EVENTS[1200:]) == swar.evaluate(fitted, EVENTS[1200:])
    mapped = swar.load("shop")
    for model in (mapped, fitted):
        model.set_params(vote_half_life=2).partial_fit(
            user_attributes=TABLES["user_attributes"]
        ).partial_fit(EVENTS[1200:]).forget("4")
    assert_frame_equal(mapped.recommend(), fitted.recommend())
    assert contents("shop") == before
    mapped.save_index("shop")
    assert "4" not in set(swar.load("shop").recommend().user)


def test_a_fit_on_another_log_does_not_read_the_indexs_own(monkeypatch):
    swar.RuleRecommender(adjustment=1).fit(EVENTS).save_index("shop")
    monkeypatch.delattr(index_folder, "read_model")
    expected = swar.RuleRecommender(adjustment=1).fit(EVENTS[:700]).recommend()
    assert_frame_equal(swar.load("shop").fit(EVENTS[:700]).recommend(), expected)


def test_a_reader_keeps_its_answers_when_the_index_is_replaced():
    old = swar.RuleRecommender().fit(EVENTS[:700])
    old.save_index("shop")
    reader = swar.load("shop")
    swar.build_index(write_folder(), "shop")
    assert len(list(Path("shop").glob("generation-*/header.json"))) == 1
    assert len(list(Path("shop").glob("generation-*"))) == 1 or os.name == "nt"  # still mapped
    assert_frame_equal(reader.recommend(), old.recommend())
    reader.save("old.swar")
    assert_frame_equal(swar.load("old.swar").recommend(), old.recommend())
    assert len(swar.load("shop").recommend()) > len(old.recommend())


def test_a_load_follows_a_build_that_ends_meanwhile(monkeypatch):
    swar.RuleRecommender().fit(EVENTS).save_index("shop")
    at, builds = index_folder.Generation.at, [swar.Popularity().fit(EVENTS)]

    def too_late(path):
        while builds:
            builds.pop().save_index("shop")
        return at(path)

    monkeypatch.setattr(index_folder.Generation, "at", too_late)
    assert isinstance(swar.load("shop"), swar.Popularity)


def test_another_layout_is_fitted_again_from_its_log(monkeypatch):
    model = swar.RuleRecommender(half_life=3).fit(EVENTS)
    model.save_index("shop")
    monkeypatch.setattr(index_folder, "LAYOUT", 0)
    with pytest.warns(UserWarning, match="fitted again in memory.*swar index"):
        assert_frame_equal(swar.load("shop").recommend(), model.recommend())


@pytest.mark.filterwarnings("ignore:.*another version of swar")
def test_an_index_of_each_layout_predicts_what_it_did():
    folders = sorted(Path(__file__).parent.glob("saved/layout_*[0-9]"))
    assert folders[-1].name == f"layout_{index_folder.LAYOUT}"
    for folder in folders:
        expected = pd.read_csv(folder.with_suffix(".csv"), dtype={"user": str, "item": str})
        assert_frame_equal(swar.load(folder).recommend(n=2), expected, check_dtype=False)


def test_packed_texts_act_as_an_array_does():
    texts = np.array(sorted(["", "a", "a\0", "ab", "é", "\uffff", "\U0001f600"]), object)
    packed, wanted = PackedTexts.of(texts), np.array([*texts, "b", "aa", "\U0001f601"], object)
    for places in (3, -1, slice(1, None, 2), texts > "a", np.array([6, 0, -2]), slice(0)):
        np.testing.assert_array_equal(packed[places], texts[places])
    np.testing.assert_array_equal(packed.searchsorted(wanted), texts.searchsorted(wanted))
    with pytest.raises(IndexError):
        packed[7]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory_limit": "2"}, "such as '2GB'"),
        ({"memory_limit": "1 kB"}, "16,000,000"),
        ({"model": "rules"}, "must be a recommender"),
        ({"model": swar.RuleRecommender(adjustment=-1)}, "adjustment"),
        ({"user": "who"}, "no column is named 'who'"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_refused_build_leaves_nothing(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        swar.build_index(write_folder(), "shop", **options)
    assert not Path("shop").exists()


def test_an_index_never_takes_over_other_files():
    before = contents(write_folder())
    with pytest.raises(ValueError, match="no index, since it holds 'event=buy'"):
        swar.build_index("events", "events")
    with pytest.raises(ValueError, match="is no index"):
        swar.load("events")
    assert contents("events") == before


def test_sizes_have_decimal_and_binary_units():
    sizes = [spilling.byte_count("x", size) for size in ("1GB", "1.5 gib", "500M", 2**30)]
    assert sizes == [10**9, 3 * 2**29, 5 * 10**8, 2**30]


def test_spilled_arrays_are_zeroed_can_grow_and_outlive_the_block(tmp_path):
    with spilling.spilling(tmp_path, 64_000):
        zeros, grown = np.zeros(5000), np.fromiter(range(5000), np.int64)
        grown.resize(10, refcheck=False)
    assert (zeros.sum(), grown.tolist(), list(tmp_path.iterdir())) == (0, list(range(10)), [])
