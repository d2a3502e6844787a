"""The logs, models and lists of ids that flags name."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

import swar
from swar._cli.flags import COLUMNS, METHODS, given, model_options, number_or_text
from swar._common.cli import table_options
from swar._common.formats import EXCEL_SUFFIXES, PARQUET_SUFFIXES, Notation
from swar._common.frames import listed, matching_columns
from swar._common.model_file import is_model_file
from swar._common.options import flag
from swar._common.output import check_table_format
from swar._common.paths import check_not_input, check_writable
from swar._common.tables import Table, read_table
from swar._common.warning import warn
from swar._data.ids import MISSING, Ids
from swar._data.interactions import as_log
from swar._data.log import Log
from swar._data.schema import Schema
from swar._models.base import Recommender
from swar._models.fitting import fitted_state

COLUMN_FLAGS = [f"{role}_col" for role in COLUMNS]
INPUT_FLAGS = (
    *("source", "like", "items", "users", "exclude", "test", "names", "recent", "candidates"),
    *("pairs", "boosts", "item_attributes", "user_attributes"),
)


def refuse(args: Namespace, names: Iterable[str], reason: str) -> None:
    """A flag that would be ignored is a mistake."""
    for name in names:
        value = getattr(args, name, None)
        if value is not None and value is not False:
            raise ValueError(f"{flag(name)} does not apply {reason}")


def check_outputs(args: Namespace) -> None:
    """Before the work, not after it. Only a saved model may be replaced, and only by a model."""
    inputs = [*given(args, INPUT_FLAGS).values(), *getattr(args, "lists", ())]
    outputs = given(args, ["output", "trials", "plot", "report", "per_user"])
    if len(set(map(check_writable, outputs.values()))) < len(outputs):
        raise ValueError(f"{' and '.join(map(flag, outputs))} name the same file")
    for name, path in outputs.items():
        saves_model = name == "output" and args.command in ("fit", "tune")
        if not saves_model and name not in ("plot", "report"):
            check_table_format(path)
        if not (saves_model and is_model_file(path)):
            check_not_input(path, *inputs)


def read_log(args: Namespace, path: str) -> Log:
    if is_model_file(path):
        raise ValueError(f"{path} is a saved model, but a log is needed here")
    if args.baskets:
        refuse(args, [*COLUMN_FLAGS, "decimal", "time_format"], "to --baskets")
        if args.skip:
            raise ValueError("--skip does not apply to --baskets")
        return as_log(swar.read_baskets(path, sep=args.sep, encoding=args.encoding))
    columns = {
        name.removesuffix("_col"): value for name, value in given(args, COLUMN_FLAGS).items()
    }
    return as_log(swar.read_log(path, **columns, **table_options(args)))


def model_and_log(args: Namespace) -> tuple[Recommender, Log]:
    """The model that the flags describe, and its log. Only a saved model comes fitted."""
    saved = is_model_file(args.source)
    if saved:
        refuse(args, ["method", "like"], "to a saved model")
        if not given(args, ["test", "recent"]):
            _refuse_log_flags(args)
        model = swar.load(args.source)
    elif getattr(args, "like", None):
        model = swar.load(args.like)
    else:
        model = getattr(swar, METHODS[getattr(args, "method", None) or "rules"])()
    model.set_params(**{"n_jobs": None, **model_options(args)})
    return model, fitted_state(model).indexer.log if saved else read_log(args, args.source)


def _refuse_log_flags(args: Namespace) -> None:
    """The user and item columns and the notation still describe the other files."""
    has_numbers = given(args, ["item_attributes", "user_attributes", "boosts"])
    plain = Notation(encoding=args.encoding, decimal=args.decimal if has_numbers else None)
    changed = [name for name, value in table_options(args).items() if value != getattr(plain, name)]
    unused = [*given(args, COLUMN_FLAGS[2:]), *changed, *["baskets"] * args.baskets]
    if unused:
        raise ValueError(f"{flag(unused[0])} describes a log, but {args.source} is a saved model")


def typed(ids: Ids, texts: Iterable[str]) -> list[Any]:
    """Ids as a model holds them: one that was fitted in Python may have numbers."""
    return list(texts if ids.is_text else map(number_or_text, texts))


def typed_items(schema: Schema, texts: Iterable[str]) -> list[Any]:
    """Items from the command line, where one that the log lacks is likely a slip."""
    items = typed(schema.items, texts)
    codes = schema.items.lookup(items)
    if unknown := [item for item, code in zip(items, codes, strict=True) if code == MISSING]:
        warn(f"no rule starts from items that are not in the log: {listed(unknown)}")
    return items


def as_ids_of(schema: Schema, frame: pd.DataFrame) -> Any:
    columns = {"user": schema.users, "item": schema.items}
    numbered = [(role, ids) for role, ids in columns.items() if not ids.is_text]
    return frame.assign(**{role: typed(ids, frame[role].astype(str)) for role, ids in numbered})


def read_candidates(args: Namespace, schema: Schema) -> list[Any] | None:
    if args.items is None:
        refuse(args, ["items_col"], "without --items")
        return None
    table = read_side_table(args, args.items)
    column = table.find(args.items_col) if args.items_col else _id_column(args, table, "item")
    items = _listed_ids(table, column, schema.items, args.items)
    if not schema.items.mask(items).any():
        warn(f"none of the items in {args.items} is in the log")
    return items


def read_users(args: Namespace, schema: Schema) -> list[Any] | None:
    if args.users is None:
        return None if args.user is None else typed(schema.users, args.user)
    table = read_side_table(args, args.users)
    return _listed_ids(table, _id_column(args, table, "user"), schema.users, args.users)


def read_exclusions(args: Namespace, schema: Schema) -> Any:
    if args.exclude is None or _is_empty_file(args.exclude):
        return None
    table = read_side_table(args, args.exclude)
    if _id_column(args, table, "user"):
        return _pairs(args, table, schema, args.exclude).dropna()
    if len(table.columns) == 1:
        return _listed_ids(table, _id_column(args, table, "item"), schema.items, args.exclude)
    items = table.text(needed_column(args, table, "item", args.exclude)).dropna()
    warn(
        f"{args.exclude} has no column of users, so its items are left out for everyone; "
        "to exclude pairs, name that column 'user' or as in the log"
    )
    return typed(schema.items, items)


def _is_empty_file(path: str) -> bool:
    return Path(path).is_file() and not Path(path).stat().st_size


def read_pairs(args: Namespace, path: str, schema: Schema) -> pd.DataFrame:
    return _pairs(args, read_side_table(args, path), schema, path)


def read_lists(args: Namespace, path: str, schema: Schema) -> pd.DataFrame:
    table = read_side_table(args, path)
    return _pairs(args, table, schema, path).assign(rank=table.numbers("rank"))


def read_side_table(args: Namespace, path: str, **options: Any) -> Table:
    is_text = Path(path).suffix.lower() not in EXCEL_SUFFIXES + PARQUET_SUFFIXES
    return read_table(path, encoding=args.encoding if is_text else None, **options)


def _id_column(args: Namespace, table: Table, role: str) -> str | None:
    """The column with the log's name for the role, or with the default name."""
    names = [getattr(args, f"{role}_col") if args.header else None, role]
    matches = [match for name in names if name for match in matching_columns(table.columns, name)]
    return matches[0] if matches else None


def needed_column(args: Namespace, table: Table, role: str, path: str) -> str:
    if (column := _id_column(args, table, role)) is None:
        raise ValueError(
            f"{path} has the columns {listed(table.columns)}; it needs a header that names its "
            f"{role} column {role!r}, or as --{role}-col does"
        )
    return column


def _pairs(args: Namespace, table: Table, schema: Schema, path: str) -> pd.DataFrame:
    columns = {
        role: table.text(needed_column(args, table, role, path)) for role in ("user", "item")
    }
    return as_ids_of(schema, pd.DataFrame(columns))


def _listed_ids(table: Table, column: str | None, ids: Ids, path: str) -> list[Any]:
    if column is not None:
        return typed(ids, table.text(column).dropna())
    if len(table.columns) != 1:
        raise ValueError(
            f"{path} has the columns {listed(table.columns)}; give one id a line, name the ids' "
            f"column {ids.role!r}, or for --items give its name as --items-col"
        )
    # A bare list has no header, so its first line is an id too, unless it cannot be one.
    first, *rest = typed(ids, [*table.columns, *table.text(table.columns[0]).dropna()])
    return [first, *rest] if ids.is_text or not isinstance(first, str) else rest
