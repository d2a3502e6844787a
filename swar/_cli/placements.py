"""The attributes, recent events, business rules and folds that flags name."""

from argparse import Namespace
from typing import Any

import numpy as np

import swar
from swar._cli import inputs
from swar._cli.flags import ATTRIBUTE_KINDS, MODEL_FLAGS, given, number_or_text
from swar._common.generations import has_generations
from swar._data.attribute_table import NO_TABLES, SideTables
from swar._data.attributes import side_tables
from swar._data.interactions import as_interactions, as_log
from swar._data.log import Log
from swar._data.reading import attribute_columns, table_attributes
from swar._data.schema import Schema
from swar._evaluation.folds import Fold, by_basket, by_new_items, by_session, given_folds
from swar._evaluation.splitting import seeded_generator
from swar._models.base import Recommender
from swar._models.fitting import fit_tables, fitted_state

ROLLING_FLAGS = {"folds": "n_folds", "horizon": "horizon"}
SPLIT_FLAGS = {
    "last": {"hold_out": "n", "min_items": "min_items", "ties": "ties"},
    "time": {"at": "at"},
    "random": {"test_fraction": "test_fraction", "seed": "random_state"},
    "rolling": ROLLING_FLAGS,
    "new_items": {"seed": "random_state"},
}


def fitted_model(args: Namespace) -> tuple[Recommender, Schema]:
    model = inputs.described_model(args)
    is_changed = any(
        name in MODEL_FLAGS or "_attributes" in name for name in given(args, vars(args))
    )
    if is_changed or not has_generations(args.source):
        fit_tables(model, *log_and_tables(args, model))
    return model, fitted_state(model).index.schema


def log_and_tables(args: Namespace, model: Recommender) -> tuple[Log, SideTables]:
    """A saved model keeps its own attributes unless a flag names others."""
    log = inputs.source_log(args, model)
    own = fitted_state(model).indexer.tables if inputs.is_saved(args.source) else NO_TABLES
    return log, side_tables(**read_attributes(args, log)).or_else(own)


def read_attributes(args: Namespace, log: Log) -> dict[str, Any]:
    """By role, in the plural."""
    found: dict[str, Any] = {}
    for role, ids in {"item": log.item.ids, "user": log.user.ids}.items():
        names = {part: f"{role}_attributes_{part}" for part in ("id", "weight", *ATTRIBUTE_KINDS)}
        path, found[f"{role}s"] = getattr(args, f"{role}_attributes"), None
        if path is None:
            inputs.refuse(args, names.values(), f"without --{role}-attributes")
            continue
        id, weight = getattr(args, names["id"]), getattr(args, names["weight"])
        kinds = {kind: getattr(args, names[kind]) for kind in ATTRIBUTE_KINDS}
        used, rest = attribute_columns(weight, kinds)
        used += [(id, "text")] * bool(id)
        table = inputs.read_side_table(args, path, used, rest=rest, decimal=args.decimal)
        id = id or inputs.needed_column(args, table, role, path)
        typed = None if ids.is_text else number_or_text
        found[f"{role}s"] = table_attributes(table, id, weight, kinds, typed)
    return found


def read_later_log(args: Namespace, path: str | None, schema: Schema) -> Log | None:
    """A file with the log's columns, in the ids of the model."""
    if path is None:
        return None
    log = inputs.read_log(args, path)
    if schema.users.is_text and schema.items.is_text:
        return log
    return as_log(inputs.as_ids_of(schema, as_interactions(log).to_frame()))


def read_boost(args: Namespace, schema: Schema) -> dict[Any, float] | None:
    if args.boosts is not None:
        table = inputs.read_side_table(
            args, args.boosts, [("boost", "values")], decimal=args.decimal
        )
        items = table.text(inputs.needed_column(args, table, "item", args.boosts))
        pairs = list(zip(items.dropna(), table.numbers("boost")[items.notna()], strict=True))
    elif (pairs := args.boost) is None:
        return None
    return {inputs.typed(schema.items, [item])[0]: float(factor) for item, factor in pairs}


def rolling_folds(args: Namespace, log: Log, events: Any) -> list[Any]:
    options = {ROLLING_FLAGS[name]: value for name, value in given(args, ROLLING_FLAGS).items()}
    return swar.split_rolling(log, event=events, **options)


def test_folds(
    args: Namespace, log: Log, events: Any, items: Any, tables: SideTables
) -> list[Fold]:
    """`events` are the model's target events."""
    split_flags = dict.fromkeys(name for names in SPLIT_FLAGS.values() for name in names)
    if args.test:
        inputs.refuse(args, split_flags, "with --test")
        test, recent = (read_later_log(args, path, log.schema) for path in (args.test, args.recent))
        assert test is not None
        return [Fold(log, test.select(_target_rows(test, events)), recent)]
    inputs.refuse(args, ["recent"], "without --test")
    implied = [kind for kind, names in SPLIT_FLAGS.items() if given(args, names)]
    kind = args.split or [*implied, "random" if log.time is None else "last"][0]
    own = SPLIT_FLAGS.get(kind, {})
    inputs.refuse(args, [name for name in split_flags if name not in own], f"to --split {kind}")
    if kind == "rolling":
        return given_folds(rolling_folds(args, log, events))
    options = {own[name]: value for name, value in given(args, own).items()}
    fold = _one_fold(kind, log, events, items, tables, options)
    if not len(fold.test) or not len(fold.train):
        raise ValueError(
            f"--split {kind} leaves {len(fold.train):,} training and {len(fold.test):,} test rows; "
            "try another split, or with --split last change --min-items or --ties"
        )
    return [fold]


def _one_fold(
    kind: str, log: Log, events: Any, items: Any, tables: SideTables, options: dict[str, Any]
) -> Fold:
    generator = seeded_generator(options.get("random_state", 0))
    placements = {
        "session": by_session(log, events),
        "basket": by_basket(log, events),
        "new_items": by_new_items(log, events, tables.items, generator),
    }
    if kind in placements:
        return next(placements[kind], None) or Fold(log, log.select(np.empty(0, np.int64)))
    if kind == "time" and not options:
        raise ValueError("--split time needs --at, the first time of the test set")
    if kind == "last":
        options["items"] = items
    return given_folds([getattr(swar, f"split_{kind}")(log, event=events, **options)])[0]


def _target_rows(test: Log, target_events: Any) -> np.ndarray:
    """A short test file may lack a rare target event, though not all of them."""
    rows = test.is_target(target_events)
    return rows if rows.any() else test.has_event(target_events, "target_events")
