"""Keys made of two codes pass 32 bits. NumPy 1 keeps a product in the array's own type."""

import numpy as np
import pandas as pd
import pytest

import swar
from recommender.naive import simulated_log
from swar._common.array_tree import fingerprint
from swar._models.fitting import fitted_state

pytestmark = pytest.mark.kernel

COUNT = 2**16 + 100  # its square passes 2**32
IDS = np.arange(COUNT)
LAST = COUNT - 1


def test_many_items_keep_their_many_attributes():
    # With 2**17 for each item, the keys of two items 2**15 apart are equal in 32 bits.
    items = np.arange(2**17 - 1)
    table = pd.DataFrame({"item": items, "shelf": items % 2**15})
    log = pd.DataFrame({"user": [1], "item": [items[-1]]})
    model = swar.RuleRecommender().fit(log, item_attributes=table)
    assert model.recommend(1, fill=False)["item"].tolist() == [32766, 65534, 98302]


def test_many_items_keep_their_many_event_types():
    log = pd.DataFrame({"user": IDS // 2, "item": IDS, "event": IDS})
    lists = swar.RuleRecommender().fit(log).recommend_for([(LAST, LAST)], fill=False, reasons=1)
    assert lists[["item", "reason_1"]].to_numpy().tolist() == [[LAST - 1, (LAST, LAST)]]


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "event", "time"]])
def test_the_index_is_the_same_where_whole_numbers_have_32_bits(columns, monkeypatch):
    """As on Windows with NumPy 1."""
    log = simulated_log(5, users=30, items=25, rows=400)[columns]
    tables = {
        "item_attributes": log[["item"]].assign(kind=log["item"] % 3),
        "user_attributes": log[["user"]].assign(kind=log["user"] % 3),
    }

    def fitted():
        state = fitted_state(swar.RuleRecommender(repeat_weight=1).fit(log, **tables))
        return fingerprint((state.index, state.scorer.terms))

    def narrow_range(*bounds, dtype=np.int32, usual=np.arange):
        return usual(*bounds, dtype=dtype)

    expected = fitted()
    monkeypatch.setattr(np, "arange", narrow_range)
    assert fitted() == expected
