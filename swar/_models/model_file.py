"""A recommender in a model file: its class, its options and its log. Loading fits it again."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from swar._common.model_file import FileFormat, StoredModel, pack_text, write_model
from swar._common.options import check_choice
from swar._common.paths import PathLike
from swar._data.ids import MISSING, IdColumn, Ids, id_array
from swar._data.log import Log
from swar._data.times import time_array
from swar._index.rows import tally

FORMAT = FileFormat("swar", migrations=())
ID_TYPES = ("text", "int64", "uint64", "float64")
TIME_TYPES = ("datetime64[us]", "int64", "float64")


def save_model(path: PathLike, model: str, params: Mapping[str, Any], log: Log) -> None:
    columns = {"user": log.user, "item": log.item, "event": log.event, "label": log.label}
    types: dict[str, str] = {}
    arrays: dict[str, np.ndarray] = {}
    for role, column in columns.items():
        if column is not None:
            ids, name = column.ids, f"{role}_ids"
            types[role] = "text" if ids.is_text else ids.values.dtype.name
            arrays |= pack_text(name, ids.values) if ids.is_text else {name: ids.values}
            arrays[f"{role}_codes"] = column.codes
    if log.time is not None:
        types["time"], arrays["time"] = log.time.dtype.name, log.time
    options = {name: _plain(value) for name, value in params.items()}
    write_model(path, FORMAT, {"model": model, "options": options, "columns": types}, arrays)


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


def _stored_column(stored: StoredModel, role: str, rows: int | None) -> IdColumn:
    dtype = check_choice(f"the type of {role}", stored.header["columns"][role], ID_TYPES)
    name = f"{role}_ids"
    if dtype == "text":
        values = np.array(stored.text(name), dtype=object)
    else:
        values = id_array(stored.array(name, dtype, (None,)), role)
    if not (values[:-1] < values[1:]).all():
        raise ValueError(f"its {role} ids are not distinct and ascending")
    codes = stored.array(f"{role}_codes", np.int32, (rows,))
    given = codes[codes != MISSING] if role == "label" else codes
    if len(given) and not 0 <= given.min() <= given.max() < len(values):
        raise ValueError(f"its {role} codes run past its {len(values):,} {role} ids")
    if not tally(given, len(values)).all():
        raise ValueError(f"one of its {role} ids occurs in no row")
    return IdColumn(Ids(values, role), codes)


def _plain(option: Any) -> Any:
    """JSON has no durations, and its objects' keys can only be text."""
    if isinstance(option, timedelta | np.timedelta64):
        return str(pd.Timedelta(option))
    return list(option.items()) if isinstance(option, Mapping) else option
