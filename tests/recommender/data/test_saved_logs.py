"""Logs as other programs save them."""

import datetime
import decimal
import uuid
import zipfile

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import swar
from swar._cli import main

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


def rows(log):
    return log.to_frame().to_numpy().tolist()


@pytest.mark.parametrize("sep", "\t,|")
@pytest.mark.parametrize("end", ["", "\n", "\nu4,C,c", "\nu4,C,c\n"])
@pytest.mark.parametrize("column", ["item", "title"])
def test_quotes_that_would_swallow_rows(saved, sep, end, column):
    other = {"item": "title", "title": "item"}[column]
    text = f'user,{column},{other}\nu1,"Live at,a\nu2,B,b\nu3,12",z{end}'
    path = saved(text.replace(",", sep))
    with pytest.raises(ValueError, match=r"Live at.*quote='none'"):
        swar.read_log(path)
    assert len(swar.read_log(path, quote="none")) == 3 + ("u4" in end)
    assert len(swar.read_log(path, quote='"')) == 1 + ("u4" in end)


def test_an_address_over_two_lines_is_one_cell(saved):
    log = swar.read_log(saved('user,item\nu1,"1 High St\nLeeds, UK"\n'))
    assert rows(log) == [["u1", "1 High St\nLeeds, UK"]]


@pytest.mark.parametrize("sep", ["::", " ", "\x01", "¦"])
def test_other_separators_with_no_header(saved, sep):
    path = saved("1,10,5\n2,a:b,3\n".replace(",", sep))
    log = swar.read_log(path, sep=sep, header=False, user=0, item=1)
    assert rows(log) == [["1", "10"], ["2", "a:b"]]


def test_backslashes_before_quotes(saved):
    path = saved('"user";"item"\n"1";"The \\"Big\\" One"\n')
    with pytest.raises(ValueError, match="--escape"):
        swar.read_log(path)
    assert rows(swar.read_log(path, escape="\\")) == [["1", 'The "Big" One']]


@pytest.mark.parametrize("rows_above", [0, 2000])
def test_a_long_cell_and_a_late_separator(saved, rows_above):
    text = "user,item\n" + "u,a\n" * rows_above + f"v,{'x' * 200_000}\nw,b,\n"
    assert list(map(len, swar.read_log(saved(text)).items))[-2:] == [1, 200_000]
    with pytest.raises(ValueError, match="2000000 bytes"):
        swar.read_log(saved(f"{text}w,{'x' * 2_100_000}\n"))


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2024-03-01 10:00:00 UTC", "2024-03-01 10:00"),
        ("2024-03-01 10:00:00.25 UTC", "2024-03-01 10:00:00.25"),
        ("2024-03-01 10:00:00 PM", "2024-03-01 22:00"),
        ("2024/03/01 12:30 am", "2024-03-01 00:30"),
        ("2024-03-01 10:00:00 +0100", "2024-03-01 09:00"),
        ("2024.03.01", "2024-03-01"),
        ("March 1, 2024 1:05 PM", "2024-03-01 13:05"),
        ("Fri, 01 Mar 2024 10:00:00 GMT", "2024-03-01 10:00"),
        ("01-Mar-2024", "2024-03-01"),
        ("3/13/2024 9:00:00 PM", "2024-03-13 21:00"),
    ],
)
def test_a_file_and_its_frame_read_times_alike(tmp_path, text, time):
    frame = pd.DataFrame({"user": "u", "item": ["a", "b"], "time": ["2024-02-05", text]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    for log in (
        swar.read_log(tmp_path / "log.csv", time="time"),
        swar.Interactions.from_frame(frame, time="time"),
    ):
        assert log.to_frame()["time"].tolist() == [pd.Timestamp("2024-02-05"), pd.Timestamp(time)]


def test_a_file_and_its_frame_read_decimal_commas_alike(saved):
    path = saved("user;item;q\n1;a;1,5\n2;b;-0,25\n")
    with pytest.warns(match="1 of 2 rows"):
        assert rows(swar.read_log(path, quantity="q")) == [["1", "a"]]
    with pytest.warns(match="1 of 2 rows"):
        assert len(swar.Interactions.from_frame(pd.read_csv(path, sep=";"), quantity="q")) == 1


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_is_the_first_visible_one_with_the_columns(tmp_path):
    old, new = [["user", "item"], ["old", "a"]], [["Export"], [], ["user", "item"], ["new", "b"]]
    path = workbook(tmp_path / "log.xlsx", notes=[["Read me"]], hidden=old, data=new)
    assert rows(swar.read_log(path)) == [["new", "b"]]
    with pytest.warns(match="only 'first' is read"):
        swar.read_log(workbook(path, first=new, second=old))


def test_typed_times_keep_their_hours_beside_text(tmp_path):
    typed = datetime.datetime(2024, 3, 1, 10, 30)
    cells = [["user", "item", "time"], ["u", "a", typed], ["u", "b", "02/03/2024"]]
    path = workbook(tmp_path / "log.xlsx", data=cells)
    times = swar.read_log(path, time="time", time_format="%d/%m/%Y").to_frame()["time"]
    assert times.tolist() == [typed, datetime.datetime(2024, 3, 2)]


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "=1/0"])
def test_an_error_or_a_formula_with_no_value_is_not_a_gap(tmp_path, cell):
    cells = [["item", "price"], ["a", 1], ["b", cell], ["c", "#N/A"]]
    with pytest.raises(ValueError, match=f"holds '{cell}'"):
        swar.read_attributes(workbook(tmp_path / "items.xlsx", data=cells), numeric="price")


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "user"
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(ValueError, match="17,179,869,184 cells; the limit is"):
        swar.read_log(tmp_path / "log.xlsx")


def test_a_workbook_that_lost_some_bytes_is_named(tmp_path):
    path = workbook(tmp_path / "log.xlsx", data=[["user", "item"]])
    path.write_bytes(path.read_bytes()[40:])
    with pytest.raises(ValueError, match=r"log\.xlsx as a spreadsheet"):
        swar.read_log(path)


def test_an_error_in_an_open_document_sheet(tmp_path):
    def cell(text, kind='office:value-type="string"'):
        return f"<table:table-cell {kind}><text:p>{text}</text:p></table:table-cell>"

    error = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
    lines = [cell("item") + cell("price"), cell("a") + cell("#DIV/0!", error)]
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile(tmp_path / "items.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="data">{table}</table:table>')
    with pytest.raises(ValueError, match="holds '#DIV/0!'"):
        swar.read_attributes(tmp_path / "items.ods", numeric="price")


@pytest.mark.parametrize(
    "text",
    [
        "milk,bread,eggs\n1,0,1\n0,1,1\n",
        ",milk,bread,eggs\n0,True,False,True\n1,False,True,True\n",
        "milk;bread;eggs\n1.0;;1.0\n;1.0;1.0\n",
        "milk,bread,eggs\nt,?,t\n?,t,t\n",
        "Item(s),Item 1,Item 2,Item 3\n2,milk,eggs,\n2,bread,eggs\n",
        "id,product_1,product_2\nA7,milk,eggs\nA8,bread,eggs\n",
        "milk,eggs\nbread,eggs\n",
    ],
)
def test_layouts_of_baskets(saved, text):
    expected = [[0, "milk"], [0, "eggs"], [1, "bread"], [1, "eggs"]]
    assert rows(swar.read_baskets(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,milk,eggs\n7,1,0\n8,1,1\n", "a column for each item"),
        ("milk,eggs\n2,0\n1,3\n", "a column for each item"),
        ("order,item\n7,milk\n7,eggs\n", "read_log"),
        ('milk,"12 inch\neggs,pizza"\n', "stray quote"),
    ],
)
def test_other_layouts_of_baskets_are_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        swar.read_baskets(saved(text))


@pytest.mark.parametrize("items", [[["a", "b"], ["c"]], [{"a": 1}, {"a": 2}], [2.0**60, 1.0]])
@pytest.mark.parametrize("name", ["log.parquet", "log.jsonl"])
def test_what_is_no_id_in_a_frame_is_none_in_a_file(tmp_path, items, name):
    frame = pl.DataFrame({"user": ["u", "v"], "item": items})
    (frame.write_parquet if "parquet" in name else frame.write_ndjson)(tmp_path / name)
    with pytest.raises((TypeError, ValueError), match="item"):
        swar.Interactions.from_frame(frame)
    with pytest.raises(ValueError, match="column 'item' holds"):
        swar.read_log(tmp_path / name)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_json_that_is_not_records(tmp_path, orient):
    pd.DataFrame({"user": [1, 2], "item": ["a", "b"]}).to_json(tmp_path / "l.json", orient=orient)
    with pytest.raises(ValueError, match='orient="records"'):
        swar.read_log(tmp_path / "l.json")


@pytest.mark.parametrize("name", ["log.parquet", "log.jsonl", "log.csv"])
def test_columns_that_differ_only_in_case(tmp_path, name):
    frame = pl.DataFrame({"Item": ["upper"], "user": ["u"], "item": ["lower"]})
    if name != "log.csv":
        frame = frame.insert_column(0, pl.Series("nested", [{"item": [1], "user": 2}]))
    getattr(frame, f"write_{name[4:].replace('jsonl', 'ndjson')}")(tmp_path / name)
    assert rows(swar.read_log(tmp_path / name)) == [["u", "lower"]]
    assert rows(swar.read_log(tmp_path / name, item="Item")) == [["u", "upper"]]


LARGE = [10**30 + 1, 10**30 + 2]
UUIDS = [uuid.UUID(int=number) for number in LARGE]


def test_large_ids_in_files_stay_exact(tmp_path, saved):
    path = tmp_path / "log.parquet"
    values = ", ".join(
        f"({n}::DECIMAL(38), '{u}'::UUID)" for n, u in zip(LARGE, UUIDS, strict=True)
    )
    duckdb.sql(f"COPY (FROM (VALUES {values}) t(user, item)) TO '{path}'")
    expected = [[str(number), str(id)] for number, id in zip(LARGE, UUIDS, strict=True)]
    assert rows(swar.read_log(path)) == expected
    assert (
        rows(swar.Interactions.from_frame(pd.DataFrame({"user": LARGE, "item": UUIDS}))) == expected
    )
    lines = "".join(f'{{"user": {user}, "item": "{item}"}}\n' for user, item in expected)
    assert rows(swar.read_log(saved(lines, "log.jsonl"))) == expected


@pytest.mark.parametrize("ids", [LARGE, [2**62 + 1, 2**62 + 2]])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_large_decimal_ids_in_frames_stay_exact(ids, make):
    log = swar.Interactions.from_frame(make({"user": [*map(decimal.Decimal, ids)], "item": [1, 2]}))
    assert list(map(int, log.users)) == ids


def test_128_bit_integers_stay_exact():
    frame = pl.DataFrame({"user": pl.Series(LARGE, dtype=pl.Int128), "item": [1, 2]})
    assert swar.Interactions.from_frame(frame).users.tolist() == list(map(str, LARGE))


@pytest.mark.parametrize(("stored", "asked"), [("17850.0", "17850"), ("17850", "17850.0")])
def test_an_id_in_its_other_spelling_is_named(saved, stored, asked):
    model = swar.RuleRecommender().fit(swar.read_log(saved(f"user,item\n{stored},a\nguest,b\n")))
    pairs = pd.DataFrame({"user": [asked, "guest"], "item": "b"})
    for call in (
        lambda: model.forget([asked, "guest"]),
        lambda: model.recommend([asked]),
        lambda: model.recommend(exclude=pairs),
        lambda: model.partial_fit(pairs),
        lambda: model.score(pairs),
    ):
        with pytest.raises(ValueError, match=f"'{asked}' is unknown, but there is '{stored}'"):
            call()
    assert model.recommend([stored])["item"].tolist() == ["b"]


@pytest.mark.parametrize(
    ("ids", "message"), [("7,7.0", "count as different"), ("1.2E+11,8", "rounded")]
)
def test_ids_that_a_program_took_for_numbers(saved, ids, message):
    with pytest.warns(match=message):
        swar.read_log(saved("user,item\n" + "".join(f"{id},a\n" for id in ids.split(","))))


@pytest.mark.parametrize("flag", ["--items", "--users", "--candidates"])
@pytest.mark.parametrize("content", ["", "\n", "user,item\n", "user,item\nu,unheard of\n"])
def test_a_list_that_is_empty_or_matches_nothing_leaves_the_old_result(saved, flag, content):
    log, side = saved("user,item\nu,a\nv,a\nv,b\n"), saved(content, "side.csv")
    output = saved("last night", "lists.csv")
    fails = flag != "--users" or "unheard" not in content
    assert main(["recommend", str(log), flag, str(side), "-o", str(output)]) == fails
    assert (output.read_text() == "last night") == fails


def test_an_empty_log_leaves_the_old_result(saved):
    output = saved("last night", "lists.csv")
    assert main(["recommend", str(saved("user,item\n")), "-o", str(output)]) == 1
    assert output.read_text() == "last night"
