"""A recommender in a model file: its class, options, log and attributes. Loading fits it again."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from swar._common.model_file import FileFormat, StoredModel, pack_text, write_model
from swar._common.options import check_choice
from swar._common.paths import PathLike
from swar._data.attribute_table import MAX_WEIGHT, AttributeTable, SideTables
from swar._data.ids import MISSING, IdColumn, Ids, id_array
from swar._data.log import Log
from swar._data.times import time_array
from swar._index.rows import tally

ID_TYPES = ("text", "int64", "uint64", "float64")
TIME_TYPES = ("datetime64[us]", "int64", "float64")
TABLES = ("item_attributes", "user_attributes")


def _add_placements(stored: StoredModel) -> StoredModel:
    """Version 1 has no attributes, and does not say what a model was tuned for."""
    return StoredModel(stored.header | {"exclude_seen": None}, stored.arrays)


FORMAT = FileFormat("swar", migrations=(_add_placements,))


def save_model(
    path: PathLike,
    header: dict[str, Any],
    params: Mapping[str, Any],
    log: Log,
    tables: SideTables,
    compression: int = 0,
) -> None:
    columns = {"user": log.user, "item": log.item, "event": log.event, "label": log.label}
    types: dict[str, str] = {}
    arrays: dict[str, np.ndarray] = {}
    for name, table in zip(TABLES, tables, strict=True):
        if table is not None:
            parts = {"owner": table.owner, "column": table.column, "value": table.value}
            columns |= {f"{name}_{part}": column for part, column in parts.items()}
            arrays |= {f"{name}_number": table.number, f"{name}_weight": table.weight}
    for role, column in columns.items():
        if column is not None:
            ids, name = column.ids, f"{role}_ids"
            types[role] = "text" if ids.is_text else ids.values.dtype.name
            arrays |= pack_text(name, ids.values) if ids.is_text else {name: ids.values}
            arrays[f"{role}_codes"] = column.codes
    if log.time is not None:
        types["time"], arrays["time"] = log.time.dtype.name, log.time
    header = header | {"options": plain_options(params), "columns": types}
    write_model(path, FORMAT, header, arrays, compression=compression)


def plain_options(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in params.items()}


def stored_options(stored: StoredModel) -> dict[str, Any]:
    options = {**stored.header["options"]}
    if options.get("event_weights") is not None:
        options["event_weights"] = dict(options["event_weights"])
    return options


def stored_log(stored: StoredModel) -> Log:
    """The log, with everything checked that a kernel relies on."""
    types = stored.header["columns"]
    user = _stored_column(stored, "user", None)
    rows = len(user.codes)
    time = None
    if "time" in types:
        dtype = check_choice("the type of time", types["time"], TIME_TYPES)
        time = time_array(pd.Series(stored.array("time", dtype, (rows,)), name="time"))
    return Log(
        user,
        _stored_column(stored, "item", rows),
        _stored_column(stored, "event", rows) if "event" in types else None,
        time,
        _stored_column(stored, "label", rows) if "label" in types else None,
    )


def stored_tables(stored: StoredModel) -> SideTables:
    return SideTables(*(_stored_table(stored, name) for name in TABLES))


def _stored_table(stored: StoredModel, name: str) -> AttributeTable | None:
    if f"{name}_owner" not in stored.header["columns"]:
        return None
    owner = _stored_column(stored, f"{name}_owner", None, name.removesuffix("_attributes"))
    rows = len(owner.codes)
    column = _stored_column(stored, f"{name}_column", rows, "column")
    value = _stored_column(stored, f"{name}_value", rows, "value")
    number, weight = (
        stored.array(f"{name}_{part}", float, (rows,)) for part in ("number", "weight")
    )
    if not (rows and column.ids.is_text and value.ids.is_text):
        raise ValueError(f"its {name} have no entries, or names that are not text")
    if np.isinf(number).any() or not ((weight >= 0) & (weight <= MAX_WEIGHT)).all():
        raise ValueError(f"its {name} have a number or a weight out of range")
    return AttributeTable(owner, column, value, number, weight)


def _stored_column(stored: StoredModel, name: str, rows: int | None, role: str = "") -> IdColumn:
    role = role or name
    dtype = check_choice(f"the type of {name}", stored.header["columns"][name], ID_TYPES)
    if dtype == "text":
        values = np.array(stored.text(f"{name}_ids"), dtype=object)
    else:
        values = id_array(stored.array(f"{name}_ids", dtype, (None,)), role)
    if not (values[:-1] < values[1:]).all():
        raise ValueError(f"its {name} ids are not distinct and ascending")
    codes = stored.array(f"{name}_codes", np.int32, (rows,))
    given = codes[codes != MISSING] if role in ("label", "value") else codes
    if len(given) and not 0 <= given.min() <= given.max() < len(values):
        raise ValueError(f"its {name} codes run past its {len(values):,} {name} ids")
    if not tally(given, len(values)).all():
        raise ValueError(f"one of its {name} ids occurs in no row")
    return IdColumn(Ids(values, role), codes)


def _plain(option: Any) -> Any:
    """JSON has no dates or durations, and its objects' keys can only be text."""
    if isinstance(option, date | np.datetime64):
        return pd.Timestamp(option).isoformat()
    if isinstance(option, timedelta | np.timedelta64):
        return str(pd.Timedelta(option))
    return list(option.items()) if isinstance(option, Mapping) else option
