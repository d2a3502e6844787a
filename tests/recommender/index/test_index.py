"""An index answers every query from read-only files, with its log gone."""

import gc
import weakref
from dataclasses import fields, replace
from itertools import count

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from recommender.naive import simulated_log
from recommender.scoring.test_formulas import EVERYTHING
from swar import Interactions, ItemCF, Popularity, RuleRecommender, UserCF
from swar._index.rows import Rows
from swar._models.fitting import fitted_state, with_params
from swar._scoring.terms import Terms

pytestmark = pytest.mark.kernel

FRAME = simulated_log(5, users=30, items=25, rows=400)
TIMED = {"half_life": 3, "sequence_half_life": 2, "trend_half_life": 9, "momentum_half_life": 6}
CAPS = {"max_history": 6, "max_users_per_feature": 4}


def labelled_log():
    frame = FRAME.assign(name="Item " + FRAME["item"].astype(str))
    return Interactions.from_frame(frame, event="event", time="time", label="name")


def answers(model):
    user, item, event = FRAME[["user", "item", "event"]].iloc[0]
    history = [(item, event), FRAME["item"].iloc[1], 999]
    best = model.recommend(user)["item"][0]
    return [
        model.recommend(reasons=2),
        model.recommend([user, 999], items=FRAME["item"], exclude=FRAME[:9], on_unknown="popular"),
        model.recommend_for(history, reasons=1),
        model.explain(user, best),
        model.explain_for(history, best),
        model.rules(min_support=1),
        model.similar_items(),
    ]


def mapped_from(folder, index):
    numbers = count()

    def mapped(part):
        if isinstance(part, Rows):
            return Rows(*map(mapped, part))
        if isinstance(part, dict):
            return {name: mapped(array) for name, array in part.items()}
        if not isinstance(part, np.ndarray):
            return part
        path = folder / f"{next(numbers)}.npy"
        np.save(path, part, allow_pickle=False)
        return np.asarray(np.load(path, mmap_mode="r"))

    return replace(
        index, **{each.name: mapped(getattr(index, each.name)) for each in fields(index)}
    )


def watch_rows(log):
    columns = [log.time, *(each.codes for each in (log.user, log.item, log.event, log.label))]
    return [weakref.ref(each) for each in (log, *columns)]


@pytest.mark.parametrize(
    "model",
    [
        RuleRecommender(),
        RuleRecommender(**EVERYTHING | TIMED | CAPS, max_antecedent=2),
        UserCF(),
        ItemCF(),
        Popularity(),
    ],
    ids=["plain", "every option", "UserCF", "ItemCF", "Popularity"],
)
def test_a_mapped_index_answers_without_its_log(model, tmp_path):
    expected = answers(model.fit(labelled_log()))
    state = fitted_state(model)
    rows = watch_rows(state.indexer.log)
    model._state = state = state._replace(indexer=None)
    gc.collect()
    assert [each() for each in rows] == [None] * len(rows)

    index = mapped_from(tmp_path, state.index)
    scorer = type(state.scorer)(Terms.of(index, state.formula))
    model._state = state._replace(index=index, scorer=scorer)
    for found, wanted in zip(answers(model), expected, strict=True):
        assert len(wanted)
        assert_frame_equal(found, wanted, check_exact=True)


def test_extras_are_built_only_for_a_term_that_reads_them_and_only_once():
    plain = RuleRecommender().fit(FRAME)
    assert fitted_state(plain).index.extras == {}
    first, second = (fitted_state(with_params(plain, trend_half_life=k)).index for k in (2, 3))
    assert list(first.extras) == ["last_taken"]
    assert first.extras["last_taken"] is second.extras["last_taken"]
    assert first.holders is fitted_state(plain).index.holders
