"""The public face of a table of attributes, and the checks of the frames that make one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from swar._common.frames import SAVED_INDEX, is_frame, listed, to_pandas
from swar._common.warning import warn
from swar._data.attribute_table import MAX_WEIGHT, AttributeTable, SideTables
from swar._data.ids import MISSING, IdColumn, Ids, paired
from swar._data.interactions import Frame, named_column, numbers_or_nan

Names: TypeAlias = Hashable | Iterable[Hashable]  # one column or many


class Attributes:
    """An immutable table of what is known about items, or about users.

    Make one with `read_attributes` or `from_frame`, and give it to `fit` as `item_attributes` or
    `user_attributes`.

    Parameters
    ----------
    table : AttributeTable
        The checked and numbered entries, which those two functions make.

    Examples
    --------
    >>> frame = pd.DataFrame({"item": ["tea", "mug"], "brand": ["Acme", "Acme"]})
    >>> swar.Attributes.from_frame(frame, columns=["brand"])
    <Attributes of 2 ids: 'brand'>
    """

    def __init__(self, table: AttributeTable) -> None:
        if not isinstance(table, AttributeTable):
            raise TypeError("use Attributes.from_frame or swar.read_attributes")
        self._table = table

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        id: Hashable = "item",
        columns: Names | None = None,
        numeric: Names | None = None,
        text: Names | None = None,
        weight: Hashable | None = None,
    ) -> Attributes:
        """Make attributes from a pandas, Polars or Arrow frame.

        An id may have many rows. A cell that holds a list counts each member, and an empty cell
        gives no attribute. Rows without an id are dropped with a warning.

        Parameters
        ----------
        frame : data frame
            A row, or several, for each item or user.
        id : column name, default "item"
            The column of ids, which must be of the log's type.
        columns : column name or list of them, optional
            Each value of these is an attribute, also where it is a number. If none of `columns`,
            `numeric` and `text` is given, it is every column but `id` and `weight`.
        numeric : column name or list of them, optional
            Columns of numbers, which go into ten quantile bands, or √n for n values under 100. The
            bands follow the table as `partial_fit` adds to it.
        text : column name or list of them, optional
            Columns that are cut into lower-case words of two or more letters or digits. Each
            occurrence counts.
        weight : column name, optional
            A column of counts, 0 or more, for each row's attributes. The counts of an id's rows
            add up. Without it, a cell that an id repeats counts once. A user only has an attribute
            or, at 0, does not.

        Returns
        -------
        Attributes
            The table.
        """
        if not is_frame(frame):
            raise TypeError(f"expected a data frame, got {type(frame).__name__}")
        table = to_pandas(frame)
        ids = named_column(table, id, "Name the column of ids with id=")
        table, owners = table.reset_index(drop=True), IdColumn.encode(ids, "attribute")
        if dropped := np.count_nonzero(owners.codes == MISSING):
            warn(f"dropped {dropped:,} of {len(table):,} rows of attributes without an id")
            table = table[owners.codes != MISSING]
        if not len(table):
            raise ValueError("the table of attributes has no rows")

        def column(option: str, name: Any) -> pd.Series:
            return named_column(table, name, f"Correct {option}=")

        weights = None if weight is None else column("weight", weight)
        kinds = {"columns": columns, "numeric": numeric, "text": text}
        if all(names is None for names in kinds.values()):
            unused = [ids.name, None if weights is None else weights.name]
            unused += [name for name in table.columns if SAVED_INDEX.fullmatch(str(name))]
            kinds["columns"] = [name for name in table.columns if name not in unused]
        counts = None if weights is None else _checked_weights(weights)
        named = [(kind, column(kind, name)) for kind in kinds for name in name_list(kinds[kind])]
        chosen = {(kind, cells.name): cells for kind, cells in named}  # each once
        parts = [
            _entries(cells, _READERS[kind], owners, counts) for (kind, _), cells in chosen.items()
        ]
        if not parts:
            raise ValueError("there is no column of attributes; name one in columns=")
        while parts[1:]:  # in pairs, since one by one copies the first columns again and again
            parts = [
                reduce(AttributeTable.concat, parts[at : at + 2]) for at in range(0, len(parts), 2)
            ]
        return cls(parts[0])

    def __repr__(self) -> str:
        owners, columns = self._table.owner.ids, self._table.column.ids
        return f"<Attributes of {len(owners):,} ids: {listed(columns.values)}>"

    def __swar_table__(self) -> AttributeTable:
        """The protocol behind `side_tables`."""
        return self._table


AttributesLike: TypeAlias = Attributes | Frame


def side_tables(items: AttributesLike | None, users: AttributesLike | None) -> SideTables:
    """The tables of what `fit` takes. A frame has a column named for its role, and categories."""
    return SideTables(_as_table(items, "item"), _as_table(users, "user"))


def _as_table(data: Any, role: str) -> AttributeTable | None:
    if data is None:
        return None
    if is_frame(data):
        data = Attributes.from_frame(data, id=role)
    if not isinstance(data, Attributes):
        raise TypeError(
            f"{role}_attributes must be Attributes or a data frame, not {type(data).__name__}; "
            "see swar.read_attributes for files"
        )
    table = data.__swar_table__()
    return replace(table, owner=IdColumn(Ids(table.owner.ids.values, role), table.owner.codes))


def name_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def _checked_weights(column: pd.Series) -> pd.Series:
    weights = numbers_or_nan(column)
    if bad := column[~((weights >= 0) & (weights <= MAX_WEIGHT))].tolist():
        raise ValueError(
            f"weight column {column.name!r} holds {bad[0]!r}; "
            f"a weight is a number from 0 to {MAX_WEIGHT:g}"
        )
    return pd.Series(weights, column.index)


def _entries(
    cells: pd.Series,
    read: Callable[[pd.Series], pd.DataFrame],
    owners: IdColumn,
    weights: pd.Series | None,
) -> AttributeTable:
    """One column's entries. Throughout, the index is the frame's row number."""
    try:
        if cells.dtype == object or isinstance(cells.dtype, pd.ArrowDtype):
            cells = cells.astype(object)
            if dict in set(map(type, cells)):  # explode would take its keys for members
                raise TypeError("it holds a dict")
            cells = cells.explode()
        cell_codes = pd.factorize(cells)[0]
    except TypeError as error:
        raise TypeError(
            f"column {cells.name!r} must hold text, numbers or lists of them: {error}"
        ) from None
    if weights is None:
        keys = paired(owners.codes[cells.index], len(cells) + 1, cell_codes)
        cells = cells[~pd.Index(keys).duplicated()]
    found = read(cells)
    name = Ids(np.array([str(cells.name)], object), "column")
    return AttributeTable(
        IdColumn(owners.ids, owners.codes[found.index]),
        IdColumn(name, np.zeros(len(found), np.int32)),
        IdColumn.encode(found["value"], "value"),
        found["number"].to_numpy(np.float64),
        np.ones(len(found)) if weights is None else weights.loc[found.index].to_numpy(),
    )


def _categories(cells: pd.Series) -> pd.DataFrame:
    codes, distinct = pd.factorize(cells)
    texts = np.array([*map(_as_text, distinct.tolist()), None], object)
    return pd.DataFrame({"value": texts[codes], "number": np.nan}, cells.index)


def _as_text(value: object) -> str:
    """A column with gaps holds 5 as 5.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _numbers(cells: pd.Series) -> pd.DataFrame:
    numbers = numbers_or_nan(cells)
    unreadable = cells[cells.notna().to_numpy() & ~np.isfinite(numbers)]
    if bad := [cell for cell in unreadable.unique().tolist() if str(cell).strip()]:
        raise ValueError(
            f"numeric column {cells.name!r} holds {bad[0]!r}, which is not a finite number; "
            "mend it, or name the column in columns="
        )
    return pd.DataFrame({"value": None, "number": numbers}, cells.index)


def _words(cells: pd.Series) -> pd.DataFrame:
    from sklearn.feature_extraction.text import CountVectorizer  # takes a second to import

    texts = _categories(cells)["value"].astype(object)
    words = texts.map(CountVectorizer().build_analyzer(), na_action="ignore").explode()
    return pd.DataFrame({"value": words, "number": np.nan})


_READERS = {"columns": _categories, "numeric": _numbers, "text": _words}
