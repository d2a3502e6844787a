import gzip

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import swar

TEXT = "user,item,event,time\n007,NA,buy,2024-03-01 10:00\n7,Zoë,view,2024-03-13 09:30\n"
CLEAN = pd.DataFrame(
    {
        "user": ["007", "7"],
        "item": ["NA", "Zoë"],
        "event": ["buy", "view"],
        "time": pd.to_datetime(["2024-03-01 10:00", "2024-03-13 09:30"]).as_unit("us"),
    }
)
DAY_FIRST = TEXT.replace("2024-03-01", "01/03/2024").replace("2024-03-13", "13/03/2024")


def read(path, **options):
    return swar.read_log(path, event="event", time="time", **options).to_frame()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TEXT, {}),
        ("\ufeff" + TEXT.replace("\n", "\r\n\r\n"), {}),
        (TEXT.replace(",", " ; ").replace("user", "USER"), {}),
        ("Export of March\n\n" + TEXT, {"skip": 2}),
        (TEXT.replace(",", "\t"), {"encoding": "cp1252"}),
        (DAY_FIRST, {}),
        (DAY_FIRST, {"time_format": "%d/%m/%Y %H:%M"}),
    ],
)
def test_messy_text_gives_the_clean_log(tmp_path, text, options):
    (tmp_path / "log.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
    assert_frame_equal(read(tmp_path / "log.csv", **options), CLEAN)


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "jsonl", "xlsx"])
def test_every_format_gives_the_clean_log(tmp_path, suffix):
    path = tmp_path / f"log.{suffix}"
    {
        "csv.gz": lambda: path.write_bytes(gzip.compress(TEXT.encode())),
        "parquet": lambda: CLEAN.to_parquet(path),
        "jsonl": lambda: CLEAN.to_json(path, orient="records", lines=True, date_format="iso"),
        "xlsx": lambda: CLEAN.to_excel(path, index=False),
    }[suffix]()
    assert_frame_equal(read(path), CLEAN)


def test_columns_without_a_header_are_numbers(tmp_path):
    (tmp_path / "log.csv").write_text("a;1,5;u\nb;-0,5;v\n")
    with pytest.warns(UserWarning, match="returns"):
        log = swar.read_log(
            tmp_path / "log.csv", user=2, item=0, quantity=1, header=False, sep=";", decimal=","
        )
    assert log.to_frame().to_numpy().tolist() == [["u", "a"]]


def test_one_column_may_be_both_user_and_time(tmp_path):
    (tmp_path / "log.csv").write_text("order,item\n2020,a\n536365,b\n")
    frame = swar.read_log(tmp_path / "log.csv", user="order", time="order").to_frame()
    assert frame["user"].tolist() == ["2020", "536365"]
    assert frame["time"].tolist() == [2020, 536365]


def test_one_column_may_be_both_item_and_label(tmp_path):
    (tmp_path / "log.csv").write_text(TEXT, encoding="utf-8")
    model = swar.Popularity().fit(swar.read_log(tmp_path / "log.csv", label="item"))
    assert model.recommend_for([])["label"].tolist() == ["NA", "Zoë"]
    with pytest.raises(ValueError, match="the same column"):
        swar.read_log(tmp_path / "log.csv", user="item")


@pytest.mark.parametrize(
    ("text", "sep"),
    [
        ("green tea,milk\n\n007\n", None),
        ('\ufeffgreen tea ; "milk";\r\n;;\r\n007', None),
        ('"green tea"  milk \n007\n', None),
        ("green tea\tmilk\n007\n", "tab"),
    ],
)
def test_baskets(tmp_path, text, sep):
    (tmp_path / "baskets.txt").write_bytes(text.encode())
    rows = swar.read_baskets(tmp_path / "baskets.txt", sep=sep).to_frame().to_numpy().tolist()
    assert rows == [[0, "green tea"], [0, "milk"], [1, "007"]]


def test_bad_baskets(tmp_path):
    (tmp_path / "baskets.txt").write_text('a,b\n"c,d\n')
    with pytest.raises(ValueError, match=r"baskets\.txt, line"):
        swar.read_baskets(tmp_path / "baskets.txt")
    with pytest.raises(ValueError, match="sep must be 1 to 4 bytes"):
        swar.read_baskets(tmp_path / "baskets.txt", sep="")
