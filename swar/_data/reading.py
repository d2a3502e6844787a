"""Logs and attributes from files."""

from __future__ import annotations

import csv
from typing import Any

import pandas as pd

from swar._common.formats import SEPARATORS, open_text
from swar._common.paths import PathLike
from swar._common.tables import SEPARATOR_NAMES, Table, read_table
from swar._data.attributes import Attributes, Names, name_list
from swar._data.interactions import Interactions


def read_log(
    path: PathLike,
    *,
    user: str | int = "user",
    item: str | int = "item",
    event: str | int | None = None,
    time: str | int | None = None,
    quantity: str | int | None = None,
    label: str | int | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool = True,
    time_format: str | None = None,
) -> Interactions:
    """Read a log from CSV, TSV, JSON Lines (each plain or .gz), Parquet or a spreadsheet.

    Ids are text, so `007` is not `7`. Rows without a user or an item, and rows whose `quantity` is
    0 or less, are dropped with a warning.

    Parameters
    ----------
    path : str or path
        The file, with a row for each event.
    user : str or int, default "user"
        The column of user ids.
    item : str or int, default "item"
        The column of item ids.
    event : str or int, optional
        The column of event types.
    time : str or int, optional
        The column of times: dates, numbers, or text in ISO 8601 or `time_format`.
    quantity : str or int, optional
        A column of numbers. Rows with 0 or less are dropped; the amount is not a weight.
    label : str or int, optional
        The column of display names. An item's most frequent one joins the results.
    sep : str, optional
        The separator: one character, or "tab". None finds it.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.
    decimal : str, optional
        The decimal mark, "." or ",". With either given, the other may group thousands.
    skip : int, default 0
        The number of lines above the header.
    header : bool, default True
        Whether the file has a header. Without one, the columns are 0, 1 and so on.
    time_format : str, optional
        The format of times that are text, such as "%d/%m/%Y".

    Returns
    -------
    Interactions
        The log.

    Examples
    --------
    >>> pd.DataFrame({"user": ["007", "7"], "sku": ["tea", "tea"]}).to_csv("log.csv", index=False)
    >>> swar.read_log("log.csv", item="sku")
    <Interactions: 2 rows, 2 users, 1 items>
    """
    if time is None and time_format is not None:
        raise ValueError(
            "time_format (--time-format) needs a time column; name it with time= (--time-col)"
        )
    optional = {"event": event, "time": time, "quantity": quantity, "label": label}
    named = {role: name for role, name in optional.items() if name is not None}
    table = read_table(
        path,
        sep=sep,
        encoding=encoding,
        decimal=decimal,
        skip=skip,
        header=header,
        time_format=time_format,
    )
    frame, names = _typed_columns(table, {"user": user, "item": item, **named})
    del table  # its cells take several times the memory of the log
    return Interactions.from_frame(frame, **names)


def _typed_columns(table: Table, given: dict[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The columns that are given for each role, and their names in the frame."""
    names = {role: _find(table, role, name) for role, name in given.items()}
    readers: dict[str, Any] = {"time": table.times, "quantity": table.numbers}
    columns: dict[str, Any] = {}
    for role, name in names.items():
        if name in columns and role != "item":  # one column in two roles, maybe as two types
            names[role] = f"{name}, as the {role}"
        columns[names[role]] = readers.get(role, table.text)(name)
    return pd.DataFrame(columns, copy=False), names


def _find(table: Table, role: str, name: object) -> str:
    try:
        return table.find(str(name))
    except ValueError as error:
        if str(name) in table:
            raise
        raise ValueError(f"{error}. Name the {role} column with {role}= (--{role}-col)") from None


def read_baskets(
    path: PathLike, *, sep: str | None = None, encoding: str | None = None
) -> Interactions:
    """Read a text file with one basket a line.

    Items are text, and baskets are numbered from 0. Empty lines are skipped.

    Parameters
    ----------
    path : str or path
        The file.
    sep : str, optional
        What separates the items. None is the commonest of comma, semicolon, tab and bar in the
        file, or a space where there is none.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.

    Returns
    -------
    Interactions
        The log.
    """
    if sep is not None:
        sep = SEPARATOR_NAMES.get(str(sep), str(sep))
        if len(sep) != 1 or sep in '"\r\n':
            raise ValueError(f"sep must be one character, such as ';', or 'tab', not {sep!r}")
    with open_text(path, encoding) as file:
        text = file.read()
    if sep is None:
        sep = max(filter(text.__contains__, SEPARATORS), key=text.count, default=" ")
    reader = csv.reader(text.split("\n"), delimiter=sep, skipinitialspace=True, strict=True)
    try:
        cells = pd.Series(list(reader), dtype=object).explode().dropna().astype(str).str.strip()
    except csv.Error as error:
        raise ValueError(
            f"cannot read {path}, line {reader.line_num}: {error}; look for a stray quote"
        ) from error
    cells = cells[cells != ""]
    baskets = cells.index.factorize()[0]
    return Interactions.from_frame(pd.DataFrame({"user": baskets, "item": cells.array}))


def read_attributes(
    path: PathLike,
    *,
    id: str | int = "item",
    columns: Names | None = None,
    numeric: Names | None = None,
    text: Names | None = None,
    weight: str | int | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool = True,
) -> Attributes:
    """Read the attributes of items or users from any file that `read_log` reads.

    Ids are text. An id may have many rows, and a list in Parquet or JSON counts each member.

    Parameters
    ----------
    path : str or path
        The file, with a row, or several, for each item or user.
    id : str or int, default "item"
        The column of ids.
    columns : column name or list of them, optional
        Each value of these is an attribute, also where it is a number. If none of `columns`,
        `numeric` and `text` is given, it is every column but `id` and `weight`.
    numeric : column name or list of them, optional
        Columns of numbers, which go into at most ten bands of equally many values.
    text : column name or list of them, optional
        Columns that are cut into lower-case words of two or more letters or digits.
    weight : str or int, optional
        A column of counts, 0 or more, for each row's attributes.
    sep : str, optional
        The separator: one character, or "tab". None finds it.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.
    decimal : str, optional
        The decimal mark, "." or ",". With either given, the other may group thousands.
    skip : int, default 0
        The number of lines above the header.
    header : bool, default True
        Whether the file has a header. Without one, the columns are 0, 1 and so on.

    Returns
    -------
    Attributes
        The table.

    Examples
    --------
    >>> pd.DataFrame({"sku": ["tea", "mug"], "price": [3, 8]}).to_csv("items.csv", index=False)
    >>> swar.read_attributes("items.csv", id="sku", numeric=["price"])
    <Attributes of 2 ids: 'price'>
    """
    table = read_table(
        path, sep=sep, encoding=encoding, decimal=decimal, skip=skip, header=header, lists=True
    )
    kinds = {"columns": columns, "numeric": numeric, "text": text}
    return table_attributes(table, id, weight, kinds)


def table_attributes(
    table: Table, id: object, weight: object, kinds: dict[str, Any], typed: Any = None
) -> Attributes:
    """`kinds` has the names for columns, numeric and text. `typed` converts the ids."""
    id = table.find(str(id))
    weight = None if weight is None else table.find(str(weight))
    names = {kind: [table.find(str(name)) for name in name_list(kinds[kind])] for kind in kinds}
    if all(given is None for given in kinds.values()):
        names["columns"] = [name for name in table.columns if name not in (id, weight)]
    cells: dict[Any, Any] = {name: table.numbers(name) for name in names["numeric"]}
    cells |= {name: table.members(name) for name in names["columns"] + names["text"]}
    if weight is not None:
        cells[weight] = table.numbers(weight)
    cells[id] = table.text(id) if typed is None else table.text(id).map(typed, na_action="ignore")
    return Attributes.from_frame(pd.DataFrame(cells), id=id, weight=weight, **names)
