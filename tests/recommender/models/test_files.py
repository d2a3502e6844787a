"""Saved models: round trips, files of earlier versions, and damage."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar
from recommender.naive import simulated_log
from recommender.placements.test_blend import CATALOGUE, LIKENESS, REPEATS, TRAITS
from recommender.scoring.test_formulas import EVERYTHING

SAVED = Path(__file__).parents[1] / "saved"
FRAME = simulated_log(8, users=8, items=8, rows=50)


def full_model():
    frame = FRAME.assign(
        user="ü" + FRAME["user"].astype(str),
        time=pd.to_datetime(FRAME["time"], unit="D"),
        name=("Item " + FRAME["item"].astype(str)).where(FRAME["item"] != 103),
    )
    durations = {"trend_half_life": pd.Timedelta(days=9), "momentum_half_life": "6 days"}
    durations |= {"popularity_half_life": "3 days", "now": np.datetime64("1970-02-05")}
    options = EVERYTHING | LIKENESS | REPEATS | durations
    return swar.RuleRecommender(**options, max_antecedent=np.int64(2)).fit(
        swar.Interactions.from_frame(frame, event="event", time="time", label="name"),
        item_attributes=swar.Attributes.from_frame(
            CATALOGUE[:16], columns=["brand", "tag"], numeric="item", weight="count"
        ),
        user_attributes=TRAITS.assign(user="ü" + TRAITS["user"].astype(str)),
    )


@pytest.fixture
def path(tmp_path):
    full_model().save(tmp_path / "model")
    return tmp_path / "model"


def test_a_model_comes_back_whole(path):
    assert_frame_equal(swar.load(path).recommend(reasons=2), full_model().recommend(reasons=2))


def test_a_new_process_needs_only_the_file(path):
    code = "import swar; print(swar.load('model').recommend('\\xfc1')['item'].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=path.parent, text=True)
    assert json.loads(printed) == full_model().recommend("ü1")["item"].tolist()


def test_the_options_saved_are_those_of_the_fit(tmp_path):
    weights = {"buy": 2}
    model = swar.RuleRecommender(event_weights=weights, target_events={"buy"}).fit(FRAME)
    weights["buy"] = 9
    model.set_params(adjustment=99).save(tmp_path / "model")
    assert_frame_equal(swar.load(tmp_path / "model").recommend(), model.recommend())


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["RuleRecommender", "UserCF", "ItemCF", "Popularity"])
def test_files_of_format_1_give_the_lists_that_they_gave(kind):
    model = swar.load(SAVED / f"{kind}.npz")
    expected, found = pd.read_csv(SAVED / f"{kind}.csv"), model.recommend(n=3)
    assert type(model).__name__ == kind
    assert_frame_equal(found[expected.columns], expected, check_dtype=False)


@pytest.mark.kernel
def test_a_file_of_format_2_gives_the_lists_that_it_gave():
    model = swar.load(SAVED / "attributes.npz")
    found = model.recommend(n=3, exclude_seen=False, max_per={"brand": 1}, reasons=1)
    expected = pd.read_csv(SAVED / "attributes.csv")
    assert model.exclude_seen_ is False
    assert_frame_equal(found[expected.columns], expected, check_dtype=False)


def test_a_cut_file_is_refused(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 197):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged"):
            swar.load(path)


def test_a_flipped_byte_is_refused_or_harmless(path):
    whole, expected = path.read_bytes(), swar.load(path).recommend()
    for place in range(0, len(whole), 59):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x14]) + whole[place + 1 :])
        try:
            model = swar.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_frame_equal(model.recommend(), expected)


def rewritten(path, arrays):
    np.savez(path.with_name("changed.npz"), **arrays)
    return path.with_name("changed.npz")


@pytest.mark.kernel
def test_well_formed_files_with_bad_arrays_are_refused(path):
    with np.load(path) as file:
        arrays = dict(file)
    for name, array in arrays.items():
        changes = [array[:-1], array[:0], array[None], array.astype(np.float32)]
        if name.endswith(("codes", "offsets")):
            changes += [np.r_[array[:-1], bad].astype(array.dtype) for bad in (-2, 2**31 - 1)]
        if name.endswith(("number", "weight")):
            changes += [np.r_[array[:-1], -np.inf]]
        if name.endswith("ids"):
            changes += [array[::-1], 0 * array]
        damaged = [arrays | {name: change} for change in changes if name != "header"]
        for each in [*damaged, {key: arrays[key] for key in arrays if key != name}]:
            with pytest.raises(ValueError, match="damaged"):
                swar.load(rewritten(path, each))


@pytest.mark.parametrize(
    "change",
    [
        {"model": "Recommender"},
        {"options": []},
        {"exclude_seen": "no"},
        {"options": {"max_antecedent": -1}},
        {"options": {"unheard_of": 1}},
        {"options": {"event_weights": [1]}},
        {"columns": {"user": "object", "item": "int64"}},
        {"columns": {"user": "text"}},
    ],
)
def test_well_formed_files_with_a_bad_header_are_refused(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.dumps(json.loads(arrays["header"].tobytes()) | change).encode()
    with pytest.raises(ValueError, match="damaged"):
        swar.load(rewritten(path, arrays | {"header": np.frombuffer(header, np.uint8)}))
