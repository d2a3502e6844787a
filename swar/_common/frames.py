"""Data frames of any library, and their column names."""

from __future__ import annotations

import re
import sys
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar
from unicodedata import normalize

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Name = TypeVar("Name", bound=Hashable)

NAMES_LISTED = 40
SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")  # as pandas names one
UNSEEN_MARKS = re.compile(r"[\s_]|\b-\b|\.\s*$")


def is_frame(data: object) -> bool:
    """Whether `data` is a pandas, Polars or Arrow table."""
    # Asking each library would take a third of a query's time.
    if isinstance(data, (list, str, int, np.ndarray, np.generic)):
        return False
    if isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        return True  # narwhals refuses one that repeats a name, with no word of which
    import narwhals as nw

    return _is_arrow_batch(data) or isinstance(
        nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame
    )


def _is_arrow_batch(data: object) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(data, arrow.RecordBatch | arrow.RecordBatchReader)


def to_pandas(frame: Any) -> pd.DataFrame:
    """`frame` as pandas, with missing values kept. A pandas frame is not copied."""
    import narwhals as nw
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return frame
    if not is_frame(frame):
        raise TypeError(f"expected a pandas, Polars or Arrow table, not {type(frame).__name__}")
    table = nw.from_native(sys.modules["pyarrow"].table(frame) if _is_arrow_batch(frame) else frame)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    # Column by column, because Polars's own to_pandas needs pyarrow.
    return pd.DataFrame({name: _pandas_column(table[name]) for name in table.columns})


def _pandas_column(column: Any) -> Any:
    import narwhals as nw
    import pandas as pd

    dtype = column.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.cast(nw.String).to_numpy())
    if dtype == nw.Decimal and not (column.cast(nw.Float64).abs() >= 2**53).any():
        return column.cast(nw.Float64).to_numpy()
    # NumPy would give these two dimensions, or round them.
    if dtype in (nw.Struct, nw.Array, nw.Decimal, nw.Int128, nw.UInt128, nw.Unknown):
        return pd.Series(column.to_list(), dtype=object)
    if column.null_count() and (dtype.is_integer() or dtype == nw.Boolean):
        # NumPy would make these floats, which cannot hold a 64-bit id.
        filled = pd.array(column.fill_null(0 if dtype.is_integer() else False).to_numpy())
        filled[column.is_null().to_numpy()] = pd.NA
        return filled
    return column.to_numpy()


def folded(name: object) -> str:
    """What two spellings of a name share when they differ only in case or outer spaces."""
    return normalize("NFC", str(name)).strip().casefold()


def lookalikes(names: Iterable[str]) -> list[str]:
    """Those that differ from another only in case, spaces or punctuation, side by side."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(UNSEEN_MARKS.sub("", normalize("NFKC", name).casefold()), []).append(name)
    return [name for group in groups.values() if len(group) > 1 for name in group]


def matching_columns(columns: Iterable[Name], name: Hashable) -> list[Name]:
    """The columns spelled exactly as `name` or, failing that, but for case and outer spaces."""
    columns = list(columns)
    return [column for column in columns if column == name] or [
        column for column in columns if folded(column) == folded(name)
    ]


def find_column(columns: Iterable[Name], name: Hashable) -> Name:
    """The one column that `name` means."""
    columns = list(columns)
    matches = matching_columns(columns, name)
    if not matches:
        raise ValueError(f"no column is named {name!r}; the columns are {listed(columns)}")
    if len(matches) > 1:
        raise ValueError(f"more than one column is named {name!r}: {listed(matches)}")
    return matches[0]


def listed(names: Iterable[object]) -> str:
    """`names` for a message, cut short where there are many."""
    shown = [repr(name) for name in names]
    rest = len(shown) - NAMES_LISTED
    return ", ".join(shown[:NAMES_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
