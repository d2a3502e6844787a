"""From frames and files to each id's attributes."""

import numpy as np
import pandas as pd
import pytest

import swar
from swar import Attributes
from swar._data.attributes import side_tables
from swar._index.catalogue import attribute_counts

pytestmark = pytest.mark.filterwarnings("error")

SHOP = pd.DataFrame(
    {
        "item": ["007", "7", "8", "9"],
        "size": [38, 40, None, 38],
        "price": [1.5, 2, 30, 45],
        "title": ["Red tea, red MUG", "a mug", None, "?"],
        "tags": [["hot", "it's, new"], [], ["hot"], None],
    }
)
KINDS = {"columns": ["size", "tags"], "numeric": ["price"], "text": ["title"]}
CHEAP, DEAR = "price=1.5 to 2", "price=30 to 45"
EXPECTED = {
    "007": {CHEAP: 1, "size=38": 1, "tags=hot": 1, "tags=it's, new": 1}
    | {"title=mug": 1, "title=red": 2, "title=tea": 1},
    "7": {CHEAP: 1, "size=40": 1, "title=mug": 1},
    "8": {DEAR: 1, "tags=hot": 1},
    "9": {DEAR: 1, "size=38": 1},
}


def counts(attributes):
    table = side_tables(attributes, None).items
    vocabulary, rows = attribute_counts(table, table.owner.codes, len(table.owner.ids))
    names, weights = (np.split(each, rows.offsets[1:-1]) for each in rows[1:])
    return {
        item: dict(zip(vocabulary.names(codes), values, strict=True))
        for item, codes, values in zip(table.owner.ids.values, names, weights, strict=True)
    }


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_categories_numbers_words_and_lists(library):
    module = pytest.importorskip(library)
    columns = SHOP.astype(object).where(SHOP.notna(), None).to_dict("list")
    frame = (module.table if library == "pyarrow" else module.DataFrame)(columns)
    assert counts(Attributes.from_frame(frame, **KINDS)) == EXPECTED


@pytest.mark.parametrize("name", ["shop.parquet", "shop.jsonl"])
def test_a_file_gives_what_its_frame_does(name, tmp_path):
    pytest.importorskip("pyarrow")
    if name.endswith("parquet"):
        SHOP.to_parquet(tmp_path / name)
    else:
        SHOP.to_json(tmp_path / name, orient="records", lines=True)
    assert counts(swar.read_attributes(tmp_path / name, **KINDS)) == EXPECTED


def test_a_text_file_in_another_notation(tmp_path):
    (tmp_path / "a.csv").write_text("SKU ;Price;n;note\n007;1,5;2;[new]\n7;1,5;1;\n")
    found = swar.read_attributes(
        tmp_path / "a.csv", id="sku", columns="note", numeric="price", weight="n", decimal=","
    )
    assert counts(found) == {"007": {"Price=1.5": 2, "note=[new]": 2}, "7": {"Price=1.5": 1}}


def test_repeated_cells_count_once_and_weights_add_up():
    frame = pd.DataFrame({"item": 1, "brand": "x", "tag": list("aab"), "n": [1, 2, 0]}, [5, 5, 5])
    assert counts(Attributes.from_frame(frame, weight="n")) == {1: {"brand=x": 3, "tag=a": 3}}
    once = Attributes.from_frame(frame.drop(columns="n"))
    assert counts(once) == {1: {"brand=x": 1, "tag=a": 1, "tag=b": 1}}


def test_numbers_go_into_ten_even_bands():
    frame = pd.DataFrame({"item": range(1000), "price": np.arange(1000.0) ** 3})
    bands = [
        name
        for each in counts(Attributes.from_frame(frame, numeric="price")).values()
        for name in each
    ]
    assert pd.Series(bands).value_counts().tolist() == [100] * 10


def test_a_table_with_only_blanks_adds_its_ids_and_no_score():
    log = swar.Interactions.from_baskets([["7", "8"], ["7"]])
    model = swar.RuleRecommender().fit(log, item_attributes=SHOP[["item"]].assign(brand=None))
    found = model.recommend(1, max_per={"brand": 1}, reasons=1)
    assert found["item"].tolist() == ["8", "007", "9"] and found["score"].tolist()[1:] == [0, 0]


def test_rows_without_an_id_are_counted():
    with pytest.warns(UserWarning, match="dropped 1 of 4 rows"):
        found = Attributes.from_frame(SHOP.replace({"item": {"7": None}}), **KINDS)
    assert list(counts(found)) == ["007", "8", "9"]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (SHOP, {"columns": ["colour"]}, "no column is named 'colour'.*columns="),
        (SHOP, {"id": "sku"}, "no column is named 'sku'.*id="),
        (SHOP, {"numeric": ["title"]}, "'title' holds 'Red tea, red MUG'"),
        (SHOP.assign(price=np.inf), {"numeric": ["price"]}, "'price' holds inf"),
        (SHOP, {"weight": "size"}, "'size' holds nan"),
        (SHOP.assign(n=-1), {"weight": "n"}, "'n' holds -1"),
        (SHOP.assign(tags=[[["a"]]] * 4), {}, "'tags' must hold"),
        (SHOP.assign(tags=[{"a": 1}] * 4), {}, "'tags' must hold"),
        (SHOP[["item"]], {}, "no column of attributes"),
        (SHOP[:0], {}, "no rows"),
        ("shop.csv", {}, "expected a data frame"),
    ],
)
def test_a_bad_table_is_named(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Attributes.from_frame(frame, **options)
