"""The public face of a log, and the checks of the frames and matrices that make one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from swar._common.frames import Name, find_column, is_frame, matching_columns, to_pandas
from swar._common.notation import cell_number, decimal_mark
from swar._common.warning import warn
from swar._data.ids import MISSING, Id, IdColumn, Ids
from swar._data.log import Log, warn_of_lookalikes
from swar._data.times import time_array

OPTIONAL_COLUMNS = ("event", "time", "quantity", "label")


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> object: ...


class Interactions:
    """An immutable log of events: a user, an item, and optionally an event type and a time.

    Make one with `read_log`, `read_baskets`, `from_frame`, `from_matrix` or `from_baskets`, which
    check and number the columns for the constructor. Rows keep their order and their repeats;
    `len(log)` counts them.

    Parameters
    ----------
    user : IdColumn
        Each row's user.
    item : IdColumn
        Each row's item.
    event : IdColumn, optional
        Each row's event type.
    time : numpy.ndarray, optional
        Each row's time.
    label : IdColumn, optional
        Each row's name for its item.

    Examples
    --------
    >>> swar.Interactions.from_baskets([["tea", "milk"], ["tea"]])
    <Interactions: 3 rows, 2 users, 2 items>
    """

    def __init__(
        self,
        user: IdColumn,
        item: IdColumn,
        event: IdColumn | None = None,
        time: np.ndarray | None = None,
        label: IdColumn | None = None,
    ) -> None:
        if not isinstance(user, IdColumn):
            raise TypeError("use Interactions.from_frame, from_matrix or from_baskets")
        self._log = Log(user, item, event, time, label)

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        user: Hashable = "user",
        item: Hashable = "item",
        event: Hashable | None = None,
        time: Hashable | None = None,
        quantity: Hashable | None = None,
        label: Hashable | None = None,
        time_format: str | None = None,
    ) -> Interactions:
        """Make a log from a pandas, Polars or Arrow frame.

        Ids keep their type, but whole floats become integers, and UUIDs and 128-bit integers text.
        Rows without a user or an item are dropped with a warning. A missing event, time or quantity
        in another row is an error.

        Parameters
        ----------
        frame : data frame
            A row for each event.
        user : column name, default "user"
            The column of user ids.
        item : column name, default "item"
            The column of item ids.
        event : column name, optional
            The column of event types.
        time : column name, optional
            The column of times: dates, which become UTC, numbers, or their text.
        quantity : column name, optional
            Rows with 0 or less in this column are dropped, with a warning. It is not a weight.
        label : column name, optional
            The column of display names. An item's most frequent one joins the results.
        time_format : str, optional
            The format of times that are text, such as "%d/%m/%Y".

        Returns
        -------
        Interactions
            The log.

        Examples
        --------
        >>> frame = pd.DataFrame({"who": [1, 1, 2], "item": ["tea", "milk", "tea"]})
        >>> swar.Interactions.from_frame(frame, user="who")
        <Interactions: 3 rows, 2 users, 2 items>
        """
        if not is_frame(frame):
            raise TypeError(f"expected a data frame, got {type(frame).__name__}")
        table = to_pandas(frame)

        def column(role: str, name: Any) -> pd.Series:
            return named_column(table, name, f"Name the {role} column with {role}=")

        user_ids, item_ids = column("user", user), column("item", item)
        if user_ids.name == item_ids.name:
            raise ValueError(f"user and item name the same column, {user!r}")
        if time is None and time_format is not None:
            raise ValueError("time_format needs a time column; name it with time=")
        users, items = IdColumn.encode(user_ids, "user"), IdColumn.encode(item_ids, "item")
        users.ids.warn_of_spellings()
        items.ids.warn_of_spellings()
        quantities = None if quantity is None else column("quantity", quantity)
        kept = _usable_rows(users, items, quantities)
        rows: Any = slice(None)
        if not kept.all():
            users, items, rows = users.select(kept), items.select(kept), kept
        return cls(
            users,
            items,
            None if event is None else _event_column(column("event", event).iloc[rows]),
            None if time is None else time_array(column("time", time).iloc[rows], time_format),
            None if label is None else _label_column(column("label", label).iloc[rows]),
        )

    @classmethod
    def from_matrix(cls, matrix: sparse.sparray | sparse.spmatrix) -> Interactions:
        """Make a log from a SciPy sparse matrix of users by items.

        Ids are row and column numbers; an empty row or column is not in the log.

        Parameters
        ----------
        matrix : sparse matrix
            Each positive entry is one event. Negative entries are dropped with a warning.

        Returns
        -------
        Interactions
            The log.
        """
        matrix = _canonical_csr(matrix)
        rows = np.flatnonzero(np.diff(matrix.indptr))
        # Without its empty rows, the matrix's row numbers are the users' codes.
        filled = matrix if len(rows) == matrix.shape[0] else matrix[rows]
        user_codes = filled.tocoo(copy=False).row.astype(np.int32, copy=False)
        log = Log(
            IdColumn(Ids(rows.astype(np.int64), "user"), user_codes),
            IdColumn.encode(pd.Series(matrix.indices, copy=False), "item"),
        )
        positive = matrix.data > 0
        if positive.all():
            return cls(log.user, log.item)
        if np.isnan(matrix.data).any():
            raise ValueError("the matrix holds NaN; an interaction is a positive number")
        _warn_dropped(matrix.data < 0, "with a negative value")
        return as_interactions(log.select(positive))

    @classmethod
    def from_baskets(
        cls, baskets: Iterable[Iterable[Id]] | Mapping[Name, Iterable[Id]]
    ) -> Interactions:
        """Make a log from lists of items.

        Parameters
        ----------
        baskets : list of lists of ids, or a dict of them
            A basket's user id is its position, or its key.

        Returns
        -------
        Interactions
            The log.

        Examples
        --------
        >>> swar.Interactions.from_baskets({"ann": ["tea", "milk"], "bo": ["tea"]}).to_frame()
          user  item
        0  ann   tea
        1  ann  milk
        2   bo   tea
        """
        if isinstance(baskets, str) or is_frame(baskets) or not isinstance(baskets, Iterable):
            raise TypeError(f"baskets must be lists of items, got {type(baskets).__name__}")
        keyed = baskets if isinstance(baskets, Mapping) else dict(enumerate(baskets))
        contents = list(map(_basket_items, keyed.values()))
        users = pd.Series(list(keyed)).repeat(list(map(len, contents)))
        items = pd.Series(np.fromiter(chain.from_iterable(contents), dtype=object), dtype=object)
        return cls.from_frame(pd.DataFrame({"user": users.array, "item": items}))

    @property
    def users(self) -> np.ndarray:
        """The distinct user ids, ascending."""
        return self._log.user.ids.values

    @property
    def items(self) -> np.ndarray:
        """The distinct item ids, ascending."""
        return self._log.item.ids.values

    def to_frame(self) -> pd.DataFrame:
        """Give the rows as a frame.

        Returns
        -------
        pandas.DataFrame
            The columns user and item and, where the log has them, event and time.
        """
        columns = {"user": self._log.user.decode(), "item": self._log.item.decode()}
        if self._log.event is not None:
            columns["event"] = self._log.event.decode()
        if self._log.time is not None:
            columns["time"] = self._log.time
        return pd.DataFrame(columns)

    def to_matrix(self) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
        """Give the pairs of user and item as a sparse matrix.

        Returns
        -------
        matrix : scipy.sparse.csr_matrix
            1 where a user touched an item.
        users, items : numpy.ndarray
            The ids of its rows and of its columns.
        """
        return self._log.touched().astype(np.float32), self.users, self.items

    def __len__(self) -> int:
        return len(self._log)

    def __repr__(self) -> str:
        parts = [f"{len(self):,} rows", f"{len(self.users):,} users", f"{len(self.items):,} items"]
        if self._log.event is not None:
            parts.append(f"{len(self._log.event.ids):,} event types")
        if self._log.time is not None:
            parts.append("timed")
        return f"<Interactions: {', '.join(parts)}>"

    def __swar_log__(self) -> Log:
        """The protocol behind `as_log`."""
        return self._log


LogLike: TypeAlias = Interactions | Log | Frame | sparse.sparray | sparse.spmatrix


def as_interactions(log: Log) -> Interactions:
    return Interactions(log.user, log.item, log.event, log.time, log.label)


def as_log(data: LogLike) -> Log:
    """The columns of what `fit` takes: a log, a sparse matrix or a frame with the default names."""
    if isinstance(data, Log):
        return data
    if isinstance(data, Interactions):
        return data.__swar_log__()
    if sparse.issparse(data):
        return as_log(Interactions.from_matrix(data))
    if not is_frame(data):
        raise TypeError(
            f"expected Interactions, a data frame or a sparse matrix, got {type(data).__name__}; "
            "see swar.read_log for files and Interactions.from_baskets for lists"
        )
    frame = to_pandas(data)
    for role in ("user", "item"):
        named_column(frame, role, f"Rename one, or use Interactions.from_frame(frame, {role}=...)")
    present = [name for name in OPTIONAL_COLUMNS if matching_columns(frame.columns, name)]
    return as_log(Interactions.from_frame(frame, **{name: name for name in present}))


def named_column(frame: pd.DataFrame, name: Any, advice: str) -> pd.Series:
    """`advice` ends the error for a name that the frame lacks."""
    if not isinstance(name, Hashable):
        raise TypeError(f"give a column by its name, not as a {type(name).__name__}")
    try:
        return frame[find_column(frame.columns, name)]
    except ValueError as error:
        if matching_columns(frame.columns, name):
            raise
        if matching_columns(frame.index.names, name):
            advice = "It is in the frame's index; call reset_index() first"
        raise ValueError(f"{error}. {advice}") from None


def numbers_or_nan(column: pd.Series) -> np.ndarray:
    """Text is read as in a file."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    codes, texts = pd.factorize(column.astype(str))
    decimal = decimal_mark([(texts, codes[codes >= 0])])
    return np.array([*(cell_number(text, decimal) for text in texts), None], np.float64)[codes]


def _usable_rows(users: IdColumn, items: IdColumn, quantity: pd.Series | None) -> np.ndarray:
    kept = (users.codes != MISSING) & (items.codes != MISSING)
    _warn_dropped(~kept, "without a user or an item")
    if quantity is None:
        return kept
    amounts = numbers_or_nan(quantity)
    unreadable = kept & np.isnan(amounts)
    if unreadable.any():
        texts = quantity[unreadable].dropna().tolist()
        fault = f"is not a number ({texts[0]!r})" if texts else "is missing"
        raise ValueError(
            f"quantity column {quantity.name!r} {fault} in {unreadable.sum():,} of "
            f"{len(kept):,} rows; mend or drop those rows, or leave the quantity column out"
        )
    _warn_dropped(kept & (amounts <= 0), "with a quantity of 0 or less (returns)")
    return kept & (amounts > 0)


def _warn_dropped(dropped: np.ndarray, reason: str) -> None:
    if count := np.count_nonzero(dropped):
        warn(f"dropped {count:,} of {len(dropped):,} rows {reason}")


def _label_column(column: pd.Series) -> IdColumn:
    """Categories of text stay codes, since a string for each row takes ten times the memory."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    if not (is_coded and column.cat.categories.inferred_type == "string"):
        column = column.astype("string")
    return IdColumn.encode(column, "label")


def _event_column(column: pd.Series) -> IdColumn:
    events = IdColumn.encode(column, "event")
    if count := np.count_nonzero(events.codes == MISSING):
        raise ValueError(
            f"event column {column.name!r} is missing in {count:,} of {len(column):,} rows; "
            "fill or drop those rows, or leave the event column out"
        )
    warn_of_lookalikes(events.ids)
    return events


def _canonical_csr(matrix: Any) -> sparse.csr_array:
    """Sorted CSR without repeats. It may share the caller's arrays, so it is never written to."""
    if not sparse.issparse(matrix):
        raise TypeError(f"expected a SciPy sparse matrix, got {type(matrix).__name__}")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"expected a real matrix of users by items, got {matrix.dtype} of shape {matrix.shape}"
        )
    matrix = type(matrix)(matrix)
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format(full_check=True)  # SciPy's own loops trust the indices
    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _basket_items(basket: Any) -> list[Any]:
    if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
        raise TypeError(f"each basket must be a list of items, got {basket!r}")
    return list(basket)
