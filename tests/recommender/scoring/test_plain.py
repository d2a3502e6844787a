"""With plain=True, every frame that names antecedents is one that Parquet takes."""

import pandas as pd
import pyarrow as pa
import pytest

from recommender.naive import simulated_log
from swar import RuleRecommender

LOG = simulated_log(2)
TRAITS = pd.DataFrame({"user": LOG["user"].unique(), "country": "FR"})
MODELS = {
    "events": lambda: RuleRecommender().fit(LOG),
    "labels": lambda: RuleRecommender().fit(LOG.assign(label="no. " + LOG["item"].astype(str))),
    "sets": lambda: RuleRecommender(max_antecedent=2).fit(LOG[["user", "item"]]),
    "traits": lambda: RuleRecommender().fit(LOG[["user", "item"]], user_attributes=TRAITS),
}


@pytest.mark.parametrize("kind", MODELS)
def test_parquet_takes_every_frame_and_all_batches_have_one_schema(kind, tmp_path):
    model = MODELS[kind]()
    for frame in (
        model.recommend(reasons=2, plain=True),
        model.recommend_for([100, 101], reasons=2, plain=True),
        model.explain(1, 103, plain=True),
        model.explain_for([100, 101], 103, plain=True),
        model.rules(plain=True),
    ):
        frame.to_parquet(tmp_path / "out.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
    options = {"on_unknown": "popular", "batch_size": 1, "reasons": 1, "plain": True}
    with_reasons, without = map(pa.Schema.from_pandas, model.recommend_batches([4, -1], **options))
    assert with_reasons.equals(without)


def test_a_plain_reason_spells_its_pair():
    model = MODELS["events"]()
    item, event = model.recommend(4, reasons=1)["reason_1"][0]
    assert model.recommend(4, reasons=1, plain=True)["reason_1"][0] == f"{item} ({event})"
    with pytest.raises(TypeError, match="plain must be True or False"):
        model.recommend(plain="no")
