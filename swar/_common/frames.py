"""Data frames of any library, and their column names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar
from unicodedata import normalize

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Name = TypeVar("Name", bound=Hashable)

NAMES_LISTED = 40


def is_frame(data: object) -> bool:
    """Whether `data` is a pandas, Polars or Arrow table."""
    # Asking each library would take a third of a query's time.
    if isinstance(data, (list, str, int, np.ndarray, np.generic)):
        return False
    from narwhals.dependencies import is_into_dataframe, is_polars_lazyframe

    return is_into_dataframe(data) or is_polars_lazyframe(data)


def to_pandas(frame: Any) -> pd.DataFrame:
    """`frame` as pandas, with missing values kept. A pandas frame is not copied."""
    import narwhals as nw
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return frame
    if not is_frame(frame):
        raise TypeError(f"expected a pandas, Polars or Arrow table, not {type(frame).__name__}")
    table = nw.from_native(frame)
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
    if dtype in (nw.Struct, nw.Array):  # as NumPy arrays these have two dimensions
        return pd.Series(column.to_list(), dtype=object)
    if dtype == nw.Decimal:
        return column.cast(nw.Float64).to_numpy()
    if column.null_count() and (dtype.is_integer() or dtype == nw.Boolean):
        # NumPy would make these floats, which cannot hold a 64-bit id.
        filled = pd.array(column.fill_null(0 if dtype.is_integer() else False).to_numpy())
        filled[column.is_null().to_numpy()] = pd.NA
        return filled
    return column.to_numpy()


def folded(name: object) -> str:
    """What two spellings of a name share when they differ only in case or outer spaces."""
    return normalize("NFC", str(name)).strip().casefold()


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
