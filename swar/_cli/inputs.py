"""The logs, models and lists of ids that flags name."""

import os
from argparse import Namespace
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import Any

import pandas as pd

import swar
from swar._cli.flags import COLUMNS, METHODS, given, model_options, number_or_text
from swar._common.cli import table_options
from swar._common.formats import EXCEL_SUFFIXES, PARQUET_SUFFIXES, Notation
from swar._common.frames import listed, matching_columns
from swar._common.generations import has_generations
from swar._common.model_file import is_model_file
from swar._common.options import flag
from swar._common.output import check_table_format
from swar._common.paths import check_folder, check_not_input, check_writable
from swar._common.tables import read_table
from swar._common.tables.table import Table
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
    inputs += getattr(args, "more", ())
    outputs = given(args, ["output", "trials", "plot", "report", "per_user"])
    if writes_folder(args):
        check_folder(args.output)
        check_not_input(outputs.pop("output"), *inputs)
    if len(set(map(check_writable, outputs.values()))) < len(outputs):
        raise ValueError(f"{' and '.join(map(flag, outputs))} name the same file")
    for name, path in outputs.items():
        saves_model = name == "output" and args.command in ("fit", "tune")
        if not saves_model and name not in ("plot", "report"):
            check_table_format(path)
        if not (saves_model and is_model_file(path)):
            check_not_input(path, *inputs)


def writes_folder(args: Namespace) -> bool:
    if args.command != "recommend" or not args.output:
        return args.command == "index"
    return args.output.endswith(("/", os.sep)) or Path(args.output).expanduser().is_dir()


def is_saved(path: str) -> bool:
    return is_model_file(path) or has_generations(path)


def read_log(args: Namespace, path: str, *more: str) -> Log:
    for saved in filter(is_saved, (path, *more)):
        raise ValueError(f"{saved} is a saved model, but a log is needed here")
    if args.baskets:
        refuse(args, [*COLUMN_FLAGS, "decimal", "time_format", "quote", "escape"], "to --baskets")
        if args.skip:
            raise ValueError("--skip does not apply to --baskets")
        if more:
            raise ValueError("--baskets reads one file")
        return as_log(swar.read_baskets(path, sep=args.sep, encoding=args.encoding))
    columns = {
        name.removesuffix("_col"): value for name, value in given(args, COLUMN_FLAGS).items()
    }
    return as_log(swar.read_log([path, *more], **columns, **table_options(args)))


def described_model(args: Namespace) -> Recommender:
    """The model that the flags describe. One that is the source comes fitted as it was saved."""
    if is_saved(args.source):
        refuse(args, ["method", "like"], "to a saved model")
        if args.more:
            raise ValueError(f"{args.source} is a saved model, so {args.more[0]} cannot join it")
        if not given(args, ["test", "recent"]):
            _refuse_log_flags(args)
        model = swar.load(args.source)
    elif getattr(args, "like", None):
        model = swar.load(args.like)
    else:
        model = getattr(swar, METHODS[getattr(args, "method", None) or "rules"])()
    return model.set_params(**{"n_jobs": None, **model_options(args)})


def source_log(args: Namespace, model: Recommender) -> Log:
    if is_saved(args.source):
        return fitted_state(model).indexer.log
    return read_log(args, args.source, *args.more)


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
    table = read_side_table(args, args.items, [(args.items_col, "text")] * bool(args.items_col))
    column = table.find(args.items_col) if args.items_col else _id_column(args, table, "item")
    items = _listed_ids(table, column, schema.items, args.items)
    check_matches(items, schema, args.items)
    return items


def check_matches(items: list[Any], schema: Schema, path: str) -> None:
    _check_filled(items, path)
    if not schema.items.mask(items).any():
        raise ValueError(
            f"none of the items in {path} is in the log: it has {listed(items[:3])}, and the "
            f"log has {listed(schema.items.values[:3].tolist())}"
        )


def read_users(args: Namespace, schema: Schema) -> list[Any] | None:
    if args.users is None:
        return None if args.user is None else typed(schema.users, args.user)
    table = read_side_table(args, args.users)
    users = _listed_ids(table, _id_column(args, table, "user"), schema.users, args.users)
    _check_filled(users, args.users)
    return users


def _check_filled(rows: Sized, path: str) -> None:
    """An export that failed must not empty the result of the run before."""
    if not len(rows):
        raise ValueError(f"{path} has no rows")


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
    pairs = _pairs(args, read_side_table(args, path), schema, path)
    _check_filled(pairs, path)
    return pairs


def read_lists(args: Namespace, path: str, schema: Schema) -> pd.DataFrame:
    table = read_side_table(args, path, [("rank", "values")])
    return _pairs(args, table, schema, path).assign(rank=table.numbers("rank"))


def read_side_table(args: Namespace, path: str, columns: Any = (), **options: Any) -> Table:
    """With these columns, and those of users and items that it has."""
    is_text = Path(path).suffix.lower() not in EXCEL_SUFFIXES + PARQUET_SUFFIXES
    ids = [name for role in ("user", "item") for name in _id_names(args, role)]
    encoding = args.encoding if is_text else None
    return read_table(path, columns, optional=ids, encoding=encoding, **options)


def _id_names(args: Namespace, role: str) -> list[str]:
    """The log's name for the role, and the default name."""
    return list(filter(None, [getattr(args, f"{role}_col") if args.header else None, role]))


def _id_column(args: Namespace, table: Table, role: str) -> str | None:
    names = _id_names(args, role)
    matches = [match for name in names for match in matching_columns(table.columns, name)]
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
