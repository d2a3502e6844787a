"""Logs and attributes from files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from swar._common.formats import Notation
from swar._common.paths import PathLike
from swar._common.tables import Kind, read_table
from swar._common.tables.folders import JoinedColumn, Part, Paths, merged, parts_of
from swar._common.tables.table import MissingColumn, Table
from swar._data.attributes import Attributes, Names, name_list
from swar._data.interactions import Interactions

KINDS: dict[str, Kind] = {"time": "times", "quantity": "values"}


def read_log(
    path: Paths,
    *,
    user: str | int = "user",
    item: str | int = "item",
    event: str | int | None = None,
    time: str | int | None = None,
    quantity: str | int | None = None,
    label: str | int | None = None,
    sep: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool = True,
    time_format: str | None = None,
) -> Interactions:
    """Read a log from CSV, TSV, JSON Lines (each plain or .gz), Parquet or a spreadsheet.

    Ids are text, so `007` is not `7`. Rows without a user or an item are dropped with a warning.
    A missing event, time or quantity in another row is an error.

    Parameters
    ----------
    path : str, path or list of them
        A file with a row for each event, a folder of such files, or several of either. Folders
        below a given one that are named as `event=buy` give columns.
    user : str or int, default "user"
        The column of user ids.
    item : str or int, default "item"
        The column of item ids.
    event : str or int, optional
        The column of event types.
    time : str or int, optional
        The column of times: dates, which become UTC, numbers, or their text.
    quantity : str or int, optional
        Rows with 0 or less in this column are dropped, with a warning. It is not a weight.
    label : str or int, optional
        The column of display names. An item's most frequent one joins the results.
    sep : str, optional
        The separator, such as ";", "::" or "tab". None finds it.
    quote : str, optional
        The quote mark, or "none" if quotes are ordinary text. None is the double quote.
    escape : str, optional
        A backslash, if that comes before a quote inside a cell. None is a doubled quote.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.
    decimal : str, optional
        The decimal mark, "." or ","; the other may group thousands. None is the one that fits.
    skip : int, default 0
        The number of lines to pass over. Titles above the named columns need none.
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
    roles = {
        "user": user,
        "item": item,
        "event": event,
        "time": time,
        "quantity": quantity,
        "label": label,
    }
    given = {role: str(name) for role, name in roles.items() if name is not None}
    read = partial(
        read_table,
        columns=[(name, KINDS.get(role, "text")) for role, name in given.items()],
        sep=sep,
        quote=quote,
        escape=escape,
        encoding=encoding,
        decimal=decimal,
        skip=skip,
        header=header,
        time_format=time_format,
    )
    parts = merged(parts_of(path, list(given.values())))
    try:
        table, given = (read(parts[0]), given) if len(parts) == 1 else _joined(parts, read, given)
    except MissingColumn as error:
        role = next(role for role, name in given.items() if name == error.name)
        raise ValueError(f"{error}. Name the {role} column with {role}= (--{role}-col)") from None
    frame, names = _typed_columns(table, given)
    del table
    return Interactions.from_frame(frame, **names)


def _joined(
    parts: list[Part], read: Callable[[Part], Table], given: dict[str, str]
) -> tuple[Table, dict[str, str]]:
    """Each part is read by its own header and types, and the whole takes the first one's names."""
    columns = {role: JoinedColumn() for role in given}
    names: dict[str, str] = {}
    for part in parts:
        frame, own = _typed_columns(read(part), given)
        for role in own if len(frame) else ():
            names.setdefault(role, own[role])
            columns[role].add(frame[own[role]], f"{part.files[0]}: column {own[role]!r}")
    if not names:
        return read(parts[0]), given
    table = Table("the files", Notation(), list(dict.fromkeys(names.values())))
    table.read = {table.position(names[role]): columns.pop(role).finish() for role in names}
    return table, names


def _typed_columns(table: Table, given: dict[str, str]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The columns that are given for each role, and their names in the frame."""
    names = {role: table.find(name) for role, name in given.items()}
    label = partial(table.text, exact=False)
    readers: dict[str, Any] = {"time": table.times, "quantity": table.numbers, "label": label}
    columns: dict[str, Any] = {}
    for role, name in names.items():
        if name in columns and role != "item":  # one column in two roles, maybe as two types
            names[role] = f"{name}, as the {role}"
        columns[names[role]] = readers.get(role, table.text)(name)
    return pd.DataFrame(columns, copy=False), names


def read_attributes(
    path: PathLike,
    *,
    id: str | int = "item",
    columns: Names | None = None,
    numeric: Names | None = None,
    text: Names | None = None,
    weight: str | int | None = None,
    sep: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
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
    columns, numeric, text : column name or list of them, optional
        The columns of categories, of numbers and of words, as in `Attributes.from_frame`. If none
        is given, every column but `id` and `weight` holds categories.
    weight : str or int, optional
        A column of counts, 0 or more, for each row's attributes.
    sep, quote, escape, encoding, decimal, skip, header : optional
        How the file is written, as in `read_log`.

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
    kinds = {"columns": columns, "numeric": numeric, "text": text}
    used, rest = attribute_columns(weight, kinds)
    table = read_table(
        path,
        [(str(id), "text"), *used],
        rest=rest,
        sep=sep,
        quote=quote,
        escape=escape,
        encoding=encoding,
        decimal=decimal,
        skip=skip,
        header=header,
    )
    return table_attributes(table, id, weight, kinds)


def attribute_columns(weight: object, kinds: dict[str, Any]) -> tuple[list[tuple[str, Kind]], Kind]:
    """The columns to read beside the ids, and how to read the rest."""
    used: list[tuple[str, Kind]] = [(str(name), "values") for name in name_list(weight)]
    for kind, names in kinds.items():
        used += [
            (str(name), "values" if kind == "numeric" else "text") for name in name_list(names)
        ]
    return used, "text" if all(names is None for names in kinds.values()) else None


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
