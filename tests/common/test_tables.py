import datetime
import errno
import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest

from swar._common.output import write_table
from swar._common.tables import read_table as read_columns

CLEAN = (
    "id,name,price,day\n007,O'Brien,1.5,2024-01-02\nNA,Żółć,1200,2024-01-13\n7,#N/A,,2024-02-01\n"
)
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "NA", "7"],
        "name": ["O'Brien", "Żółć", "#N/A"],
        "price": [1.5, 1200, np.nan],
        "day": pd.to_datetime(["2024-01-02", "2024-01-13", "2024-02-01"]),
    }
)


def read_table(path, **options):
    return read_columns(path, rest="values", optional=["id", "name", "a", "k"], **options)


def read_clean(path, **options):
    kinds = {"id": "text", "name": "values", "price": "values", "day": "times"}
    return read_columns(path, kinds.items(), **options)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def assert_is_clean(table):
    assert len(table) == 3
    assert len(table.columns) == 4
    assert list(table.text("id")) == list(EXPECTED["id"])
    assert list(table.infer("name")) == list(EXPECTED["name"])
    np.testing.assert_array_equal(table.infer("price"), EXPECTED["price"])
    np.testing.assert_array_equal(table.times("day"), EXPECTED["day"])


def with_days(*days):
    replacements = iter(days)
    return re.sub(r"2024-\d\d-\d\d", lambda _: next(replacements), CLEAN)


SAME_AS_CLEAN = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "pipes": (CLEAN.replace(",", "|"), {}),
    "given separator": (CLEAN.replace(",", "~"), {"sep": "~"}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), {}),
    "no last line end": (CLEAN.rstrip(), {}),
    "header case": (CLEAN.replace("id,name", " ID,Name "), {}),
    "spaces": (CLEAN.replace(",", " ,\u00a0 "), {}),
    "aligned quotes": (CLEAN.replace(",Żółć", ',   "Żółć" '), {}),
    "empty rows": ("\n  \n" + CLEAN.replace("\n", "\n\n   \n,,,\n"), {}),
    "trailing separators": (CLEAN.replace("\n", ",\n"), {}),
    "two files joined": (CLEAN.replace("\nNA", "\nid,name,price,day\nNA"), {}),
    "skipped title": ("Prices, by day\n\n" + CLEAN, {"skip": 2}),
    "title": ("Prices\n\n" + CLEAN, {}),
    "padded title": ("Prices,,,\n" + CLEAN, {}),
    "title with a comma": ("Prices, May\n" + CLEAN.replace(",", ";"), {}),
    "title with quotes": ('"Prices" of 12" discs\n' + CLEAN, {}),
    "metadata": ("name,Prices\nday,2024-02-02\nrows,3\n" + CLEAN, {}),
    "two header rows": ("Key,Key,Facts,Facts\n" + CLEAN, {}),
    "Excel's separator line": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "two colons": (CLEAN.replace(",", "::"), {"sep": "::"}),
    "a space": (CLEAN.replace(",", " "), {"sep": " "}),
    "a control character": (CLEAN.replace(",", "\x01"), {"sep": "\x01"}),
    "late trailing separators": (CLEAN.replace("02-01\n", "02-01,,,\n"), {}),
    "found decimal comma": (
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        {},
    ),
    "found thousands": (CLEAN.replace("1200", '"1,200"'), {}),
    "full-width digits": (CLEAN.replace("1200", "１２００．０"), {}),
    "UTC": (with_days("2024-01-02 00:00:00 UTC", "2024-01-13 00:00 GMT", "2024-02-01"), {}),
    "12 hours": (with_days("2024-01-02 12:00:00 AM", "2024-01-13", "2024/02/01 12:00 am"), {}),
    "with and without a clock": (with_days("02/01/2024 00:00", "13/01/2024", "1 Feb 2024"), {}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "cp1250": (CLEAN.encode("cp1250"), {"encoding": "cp1250"}),
    "decimal comma": (
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        {"decimal": ","},
    ),
    "clear thousands": (CLEAN.replace("1200", '"1,200.0"'), {}),
    "spaced thousands": (CLEAN.replace("1200", "1\u202f200"), {}),
    "declared thousands": (CLEAN.replace("1200", '"1,200"'), {"decimal": "."}),
    "NA for a number": (CLEAN.replace(",,", ",NA,"), {}),
    "day first": (with_days("02/01/2024", "13/01/2024", "01/02/2024"), {}),
    "month first": (with_days("1/2/2024", "1/13/2024", "2/1/2024"), {}),
    "month names": (with_days("2 Jan 2024", "13 Jan 2024", "1 Feb 2024"), {}),
    "offsets": (with_days("2024-01-02T01:00+01:00", "2024-01-13T00:00Z", "2024-02-01T00:00Z"), {}),
    "given dates": (with_days("020124", "130124", "010224"), {"time_format": "%d%m%y"}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_forms_of_a_file_give_the_clean_result(saved, form):
    content, options = SAME_AS_CLEAN[form]
    assert_is_clean(read_clean(saved(content), **options))


REFUSED = {
    "cp1250": (CLEAN.encode("cp1250"), "not UTF-8.*--encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8.*--encoding"),
    "two decimal marks": (CLEAN.replace("1200", '"12,25"'), r"'price' holds '12,25'.*--decimal"),
    "unclear thousands": (
        CLEAN.replace("1200", '"1,200"').replace("1.5", "2"),
        "'1,200'.*--decimal",
    ),
    "a zone's name": (with_days(*["2024-01-02 10:00:00 CST"] * 3), "'day' holds"),
    "the word now": (with_days("2024-01-02", "now", "2024-02-01"), "'day' holds 'now'"),
    "both orders": (with_days("13/01/2024", "01/13/2024", "01/02/2024"), "'day' holds"),
    "backslashes": (CLEAN.replace("Żółć", r'"a \"b\" c"'), "escape"),
    "quotes around rows": (CLEAN.replace("O'B", '"B').replace("#N/A", '12"'), "quote='none'"),
    "currency": (CLEAN.replace("1.5", "$1.5").replace("1200", "$1200"), r"'price' holds '\$1.5'"),
    "a word among numbers": (CLEAN.replace(",,", ",free,"), "'price' holds 'free'"),
    "an underscore": (CLEAN.replace("1200", "12_00"), "'12_00'"),
    "unclear dates": (
        with_days("02/01/2024", "03/01/2024", "01/02/2024"),
        "'day'.*day-first or month-first.*--time-format",
    ),
    "short years": (with_days("02/01/24", "13/01/24", "01/02/24"), "--time-format"),
    "not a date": (with_days("2024-01-02", "soon", "2024-02-01"), "'day' holds 'soon'"),
    "a long row": (CLEAN.replace("Żółć", "a,b"), r"'a', 'b'.*more cells"),
    "an unclosed quote": (CLEAN.replace("Żółć", '"a'), "quote"),
    "another column": (CLEAN.replace("price", "cost"), "'price'.*'id', 'name', 'cost', 'day'"),
    "a repeated column": (CLEAN.replace("name", "id"), "more than one column is named 'id'"),
    "another separator": (CLEAN.replace(",", "~"), "--sep"),
    "no header": (CLEAN.partition("\n")[2], "--no-header"),
    "nothing": ("\n", "is empty"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_names_its_cause(saved, form):
    content, message = REFUSED[form]
    with pytest.raises(ValueError, match=message):
        table = read_clean(saved(content))
        table.text("id"), table.infer("price"), table.times("day")


@pytest.mark.parametrize(
    ("last_rows", "message"),
    [('1,"a\n2,b\n', "never closed"), ("1,a,b\n", "more cells"), ("x,a\n", "holds 'x'")],
)
def test_a_fault_far_down_is_found(saved, last_rows, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved("n,s\n" + "1,a\n" * 30_000 + last_rows)).infer("n")


def test_a_late_fraction_is_not_rounded(saved):
    assert read_table(saved("n\n" + "1\n" * 30_000 + "1.5\n")).numbers("n")[-1] == 1.5


def test_decimal_commas_in_every_column_do_not_pass_for_separators(saved):
    table = read_table(saved("a;b\n1,1;2,2\n1,2;2,3\n1,3;2,4\n"), decimal=",")
    assert list(table.numbers("b")) == [2.2, 2.3, 2.4]


@pytest.mark.parametrize("row", ["Total,,", "TOTAL:,10,100", "Grand total,,99", ",Summe,100"])
def test_a_totals_row_is_left_out(saved, row):
    with pytest.warns(UserWarning, match="totals row"):
        table = read_table(saved(f"k,a,b\nw,1,10\nx,2,20\ny,3,30\nz,4,40\n{row}\n"))
    assert list(table.text("k")) == list("wxyz")


@pytest.mark.parametrize("row", ["v,10,100", ",10,100", "v,Total,5", "7,Total,5"])
def test_a_last_row_of_data_stays(saved, row):
    assert len(read_table(saved(f"k,a,b\nw,1,10\nx,2,20\ny,3,30\nz,4,40\n{row}\n"))) == 5


def test_a_short_row_and_an_index_column_are_reported(saved):
    with pytest.warns(UserWarning, match="fewer than 2 cells"):
        assert np.isnan(read_table(saved("a,b\n1,2\n3\n")).numbers("b")[1])
    with pytest.warns(UserWarning, match="no name"):
        assert read_table(saved(",a\n0,5\n1,6\n")).columns == ["a"]


def test_without_a_header_columns_are_numbered(saved):
    table = read_table(saved("a\t1700000000000000001\nb\t2\n"), header=False)
    assert table.columns == ["0", "1"]
    assert table.times("1").tolist() == [1700000000000000001, 2]


def test_an_accent_in_two_codes_is_one_text(saved):
    assert list(read_table(saved("a\né\ne\u0301\no\u0301\n")).text("a")) == ["é", "é", "o\u0301"]


def test_accountants_negatives(saved):
    table = read_table(saved("n\n(1.5)\n2-\n\u22123\n"))
    assert table.numbers("n").tolist() == [-1.5, -2, -3]


def test_a_label_that_comes_earlier_too_is_data(saved):
    assert len(read_table(saved("k,a\nTotal,1\nShell,2\nTotal,3\n"))) == 3


def test_truth_values_have_one_spelling(saved):
    assert list(read_table(saved("a\nTRUE\nfalse\nTrue\n")).text("a")) == ["True", "False", "True"]


def test_gzip_and_json_lines(saved):
    assert_is_clean(read_clean(saved(gzip.compress(CLEAN.encode()), "t.CSV.GZ")))
    rows = json.loads(EXPECTED.astype({"day": str}).to_json(orient="records"))
    del rows[2]["price"]
    assert_is_clean(read_clean(saved("\n\n".join(map(json.dumps, rows)), "t.jsonl")))


@pytest.mark.parametrize("options", [{}, {"decimal": ",", "time_format": "%d.%m.%Y"}])
def test_typed_formats_are_not_reread_in_the_notation_of_text(tmp_path, options):
    write_table(EXPECTED, tmp_path / "t.parquet")
    assert_is_clean(read_clean(tmp_path / "t.parquet", **options))


@pytest.mark.parametrize("options", [{}, {"decimal": ",", "time_format": "%d.%m.%Y"}])
def test_a_spreadsheet(tmp_path, options):
    import openpyxl

    workbook = openpyxl.Workbook()
    for row in (
        ["Prices"],
        [],
        list(EXPECTED),
        ["007", "O'Brien", 1.5, datetime.date(2024, 1, 2)],
        ["NA", "Żółć", 1200, datetime.datetime(2024, 1, 13)],
        [7, "#N/A", None, datetime.date(2024, 2, 1)],
    ):
        workbook.active.append(row)
    workbook.active["B6"].data_type = "s"
    workbook.save(tmp_path / "t.xlsx")
    assert_is_clean(read_clean(tmp_path / "t.xlsx", skip=2, **options))
    assert_is_clean(read_clean(tmp_path / "t.xlsx", **options))


def test_ids_stored_as_whole_floats_are_the_same_text(tmp_path, saved):
    write_table(pd.DataFrame({"id": [17850.0, np.nan], "n": [1, 2]}), tmp_path / "t.parquet")
    for path in tmp_path / "t.parquet", saved('{"id":17850.0}\n{"id":null,"n":2}', "t.jsonl"):
        ids = read_table(path).text("id")
        assert ids[0] == "17850" and pd.isna(ids[1])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("name", ["t[1]", "it's", "id=x/t"])
def test_a_files_name_is_only_a_name(tmp_path, name, suffix):
    (tmp_path / "id=x").mkdir()
    write_table(EXPECTED.head(1), tmp_path / f"t1{suffix}")
    write_table(EXPECTED, tmp_path / f"{name}{suffix}")
    assert_is_clean(read_clean(tmp_path / f"{name}{suffix}"))
    with pytest.raises(OSError):
        read_table(tmp_path / f"t*{suffix}")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.jsonl", "t.xlsx"])
def test_a_file_in_the_wrong_format_is_named(saved, name):
    with pytest.raises(ValueError, match=name):
        read_table(saved(CLEAN, name))


@pytest.mark.parametrize(
    "options",
    [{"sep": ""}, {"sep": 1}, {"encoding": "hex"}, {"decimal": ";"}, {"skip": -1}, {"header": 0}],
)
def test_bad_options_are_named(saved, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        read_table(saved(CLEAN), **options)


def test_an_option_that_cannot_apply_is_refused(tmp_path):
    write_table(EXPECTED, tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="skip option does not apply"):
        read_table(tmp_path / "t.parquet", skip=1)


def test_too_many_columns_are_refused(saved):
    with pytest.raises(ValueError, match="limit is 10,000"):
        read_table(saved(",".join(f"c{n}" for n in range(10_001))))


def test_an_error_names_no_temporary_copy(saved, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    monkeypatch.setattr("tempfile.tempdir", "real")  # not its full name, as with a Mac's /var
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match='in file "the file"'):
        read_table(saved('{"a": 1}\n{x', "my rows.json"))


def test_a_copy_that_cannot_be_removed_does_not_hide_the_interrupt(saved, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def refuse(*_, **__):
        raise OSError(errno.EBUSY, "in use")

    path = saved("title\na,b\n1,2\n")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tempfile.tempdir", str(tmp_path))
        patch.setattr("swar._core.drain_columns", interrupt)
        patch.setattr("os.unlink", refuse)
        read_table(path)
