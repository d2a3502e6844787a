"""The log of who touched what, how and when."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swar._common.frames import find_column, is_frame, matching_columns, to_pandas
from swar._common.warning import warn
from swar._data.ids import MISSING, IdColumn, Ids
from swar._data.times import is_dated, time_array

OPTIONAL_COLUMNS = ("event", "time", "quantity", "label")


class Interactions:
    """An immutable log of events: a user, an item, and optionally an event type and a time.

    Make one with `read_log`, `read_baskets`, `from_frame`, `from_matrix` or `from_baskets`.
    Rows keep their order and their repeats; `len(log)` counts them.

    >>> Interactions.from_baskets([["tea", "milk"], ["tea"]])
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
        if time is not None:
            time.flags.writeable = False
        # Only the label column may hold MISSING codes.
        self._user, self._item, self._event = user, item, event
        self._time, self._label = time, label

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        user: Hashable = "user",
        item: Hashable = "item",
        event: Hashable | None = None,
        time: Hashable | None = None,
        quantity: Hashable | None = None,
        label: Hashable | None = None,
        time_format: str | None = None,
    ) -> Interactions:
        """Make a log from a pandas, Polars or Arrow frame; the options name its columns.

        Ids keep their type, with whole floats made integers. Times are dates, numbers, or text
        in ISO 8601 or `time_format`. Rows without a user or an item, and rows whose `quantity`
        is 0 or less, are dropped with a warning. `label` is an item's display name.
        """
        if not is_frame(frame):
            raise TypeError(f"expected a data frame, got {type(frame).__name__}")
        frame = to_pandas(frame)

        def column(role: str, name: Any) -> pd.Series:
            return _named_column(frame, name, f"Name the {role} column with {role}=")

        user_ids, item_ids = column("user", user), column("item", item)
        if user_ids.name == item_ids.name:
            raise ValueError(f"user and item name the same column, {user!r}")
        if time is None and time_format is not None:
            raise ValueError("time_format needs a time column; name it with time=")
        users, items = IdColumn.encode(user_ids, "user"), IdColumn.encode(item_ids, "item")
        kept = _usable_rows(
            users, items, None if quantity is None else column("quantity", quantity)
        )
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
    def from_matrix(cls, matrix: Any) -> Interactions:
        """Make a log from a SciPy sparse matrix of users by items.

        Ids are row and column numbers; an empty row or column is not in the log. Each positive
        entry is one interaction. Negative entries are dropped with a warning.
        """
        matrix = _canonical_csr(matrix)
        rows = np.flatnonzero(np.diff(matrix.indptr))
        # Without its empty rows, the matrix's row numbers are the users' codes.
        filled = matrix if len(rows) == matrix.shape[0] else matrix[rows]
        user_codes = filled.tocoo(copy=False).row.astype(np.int32, copy=False)
        log = cls(
            IdColumn(Ids(rows.astype(np.int64), "user"), user_codes),
            IdColumn.encode(pd.Series(matrix.indices, copy=False), "item"),
        )
        positive = matrix.data > 0
        if positive.all():
            return log
        if np.isnan(matrix.data).any():
            raise ValueError("the matrix holds NaN; an interaction is a positive number")
        _warn_dropped(matrix.data < 0, "with a negative value")
        return log._select(positive)

    @classmethod
    def from_baskets(cls, baskets: Iterable[Iterable[Any]] | Mapping[Any, Any]) -> Interactions:
        """Make a log from lists of items. A basket's user id is its position, or its key."""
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
        return self._user.ids.values

    @property
    def items(self) -> np.ndarray:
        """The distinct item ids, ascending."""
        return self._item.ids.values

    def to_frame(self) -> pd.DataFrame:
        """The rows as a frame of user, item and, where the log has them, event and time."""
        columns = {"user": self._user.decode(), "item": self._item.decode()}
        if self._event is not None:
            columns["event"] = self._event.decode()
        if self._time is not None:
            columns["time"] = self._time
        return pd.DataFrame(columns)

    def to_matrix(self) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
        """A CSR matrix with 1 where a user touched an item, and its rows' and columns' ids."""
        touched = sparse.csr_matrix(
            (np.ones(len(self), bool), (self._user.codes, self._item.codes)),
            shape=(len(self.users), len(self.items)),
        )
        touched.sum_duplicates()  # SciPy 1.13.0 does not do so itself
        return touched.astype(np.float32), self.users, self.items

    def __len__(self) -> int:
        return len(self._user.codes)

    def __repr__(self) -> str:
        parts = [f"{len(self):,} rows", f"{len(self.users):,} users", f"{len(self.items):,} items"]
        if self._event is not None:
            parts.append(f"{len(self._event.ids):,} event types")
        if self._time is not None:
            parts.append("timed")
        return f"<Interactions: {', '.join(parts)}>"

    def _select(self, rows: np.ndarray) -> Interactions:
        """The given rows (a mask or positions), numbered as a fresh log of them would be."""
        return Interactions(
            self._user.select(rows),
            self._item.select(rows),
            None if self._event is None else self._event.select(rows),
            None if self._time is None else self._time[rows],
            None if self._label is None else self._label.select(rows),
        )

    def _concat(self, more: Interactions) -> Interactions:
        """This log followed by `more`, which must have the same columns and id types."""
        if not len(more):
            return self
        if self._columns() != more._columns():
            raise ValueError(
                f"the new rows have {more._columns()}, but the log has {self._columns()}"
            )
        event = time = label = None
        if self._event is not None and more._event is not None:
            event = self._event.concat(more._event)
            if len(event.ids) > len(self._event.ids):
                _warn_of_lookalikes(event.ids)
        if self._time is not None and more._time is not None:
            time = np.concatenate([self._time, more._time])
        if self._label is not None or more._label is not None:
            label = self._label_or_blanks().concat(more._label_or_blanks())
        user, item = self._user.concat(more._user), self._item.concat(more._item)
        return Interactions(user, item, event, time, label)

    def _pair_keys(self) -> np.ndarray:
        """One integer for each row's (user, item), which sorts by user and then item."""
        return self._user.codes.astype(np.int64) * len(self.items) + self._item.codes

    def _is_pair_in(self, other: Interactions) -> np.ndarray:
        """Which rows have a (user, item) that `other` has too."""
        users, items = self._user.codes_in(other._user.ids), self._item.codes_in(other._item.ids)
        found = (users != MISSING) & (items != MISSING)
        if found.any():
            found[found] = np.ravel(other.to_matrix()[0][users[found], items[found]]) > 0
        return found

    def _event_codes(self, events: Any, option: str) -> np.ndarray:
        """The codes of the event types that an option names. One that the log lacks raises."""
        if self._event is None:
            raise ValueError(
                f"{option}={events!r} needs event types, but the log has none; "
                "name their column as event (--event-col)"
            )
        codes = self._event.ids.lookup(events)
        if not len(codes) or (codes == MISSING).any():
            known = self._event.ids.values[:20].tolist()
            raise ValueError(f"{option}={events!r} must name event types of the log: {known}")
        return codes

    def _has_event(self, events: Any, option: str) -> np.ndarray:
        """Which rows have one of the event types that an option names; None names them all."""
        if events is None:
            return np.ones(len(self), bool)
        codes = self._event_codes(events, option)
        assert self._event is not None
        return np.isin(self._event.codes, codes)

    def _item_labels(self) -> np.ndarray | None:
        """Each item's most frequent label (the first in order on a tie), or None."""
        if self._label is None:
            return None
        shape = (len(self.items), len(self._label.ids) + 1)
        labelled = self._label.codes != MISSING
        # Column 0 is where argmax lands for an item that has no label.
        cells = (self._item.codes[labelled], self._label.codes[labelled] + 1)
        counts = sparse.csr_array((np.ones(len(cells[0]), np.int64), cells), shape=shape)
        labels = np.concatenate([np.array([None]), self._label.ids.values])
        return labels[np.ravel(counts.argmax(axis=1))]

    def _label_or_blanks(self) -> IdColumn:
        no_labels = Ids(np.empty(0, object), "label")
        return self._label or IdColumn(no_labels, np.full(len(self), MISSING, np.int32))

    def _columns(self) -> str:
        names = "user, item" if self._event is None else "user, item, event"
        if self._time is None:
            return names
        return f"{names}, time ({'dates' if is_dated(self._time) else 'numbers'})"


def as_interactions(data: Any) -> Interactions:
    """A log from what `fit` takes: a log, a sparse matrix, or a frame with the default names."""
    if isinstance(data, Interactions):
        return data
    if sparse.issparse(data):
        return Interactions.from_matrix(data)
    if not is_frame(data):
        raise TypeError(
            f"expected Interactions, a data frame or a sparse matrix, got {type(data).__name__}; "
            "see swar.read_log for files and Interactions.from_baskets for lists"
        )
    frame = to_pandas(data)
    for role in ("user", "item"):
        _named_column(frame, role, f"Rename one, or use Interactions.from_frame(frame, {role}=...)")
    present = [name for name in OPTIONAL_COLUMNS if matching_columns(frame.columns, name)]
    return Interactions.from_frame(frame, **{name: name for name in present})


def _named_column(frame: pd.DataFrame, name: Any, advice: str) -> pd.Series:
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
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(str), errors="coerce")
    return column.to_numpy(np.float64, na_value=np.nan)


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
    _warn_of_lookalikes(events.ids)
    return events


def _warn_of_lookalikes(events: Ids) -> None:
    if not events.is_text or not len(events):
        return
    folded = pd.Series(events.values).str.normalize("NFKC").str.casefold()
    folded = folded.str.replace(r"[\s_]|\b-\b|\.$", "", regex=True)
    lookalikes = events.values[folded.duplicated(keep=False).to_numpy()]
    if len(lookalikes):
        warn(
            f"event types {lookalikes[:10].tolist()} differ only in case, spaces or punctuation, "
            "and count as different types"
        )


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
