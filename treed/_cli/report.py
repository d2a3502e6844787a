"""`treed show --report`."""

import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import pandas as pd

from swar._common.extras import require
from swar._common.formats import Notation
from swar._common.options import flag
from swar._common.paths import check_writable
from swar._common.tables.table import MissingColumn, Table
from swar._common.warning import noted_warnings
from treed._cli.rows import read_for, read_rows
from treed._data.schema import Schema
from treed._estimator.base import Estimator
from treed._load import load
from treed._review.findings import Findings, find
from treed._review.page import write_review
from treed._tree.tree import Tree


def check_report_flags(args: Namespace) -> None:
    if args.table and not args.report:
        raise ValueError("--table goes with --report")
    defaults = dict.fromkeys(("target", "weight", "baseline")) | asdict(Notation())
    for name, default in defaults.items():
        if getattr(args, name) != default and not args.table:
            raise ValueError(f"{flag(name)} goes with --report and --table")


def write_report(model: Estimator | Tree, args: Namespace) -> None:
    require("matplotlib")
    check_writable(args.report)
    with noted_warnings() as notes:
        found = _findings(model, args) if args.table else None
    write_review(args.report, model, found, notes)
    advice = "" if found else "; with --table, it would also check the predictions"
    print(f"Saved the page to {args.report}{advice}", file=sys.stderr)


def _findings(model: Estimator | Tree, args: Namespace) -> Findings:
    schema, baseline = model.__fitted__(), args.baseline and load(args.baseline)
    target = args.target or schema.response_name
    others = [(target, "values" if schema.classes is None else "text")]
    others += [(args.weight, "values")] * bool(args.weight)
    designs = [each.__fitted__().design for each in (model, baseline) if each is not None]
    try:
        table = read_for(args, designs, others)
    except MissingColumn as error:
        advice = ". Name the response in --target" * (error.name == schema.response_name)
        raise ValueError(f"{error}{advice}") from None
    X = read_rows(table, schema.design)
    if baseline is not None:  # it may use other columns
        others = read_rows(table, baseline.__fitted__().design)
        X = X.join(others[others.columns.difference(X.columns)])
    y = _response(table, target, schema)
    weights = args.weight and pd.Series(table.numbers(args.weight), name=args.weight)
    return find(model, X, y, weights, baseline)


def _response(table: Table, name: str, schema: Schema) -> Any:
    """A class is found by its text, or else by its number."""
    if schema.classes is None:
        return table.numbers(name)
    labels, text = {str(label).strip(): label for label in schema.labels}, table.text(name)
    if schema.classes.dtype.kind in "biuf" and not labels.keys() >= set(text.categories):
        return table.numbers(name)
    return pd.Series(text).astype(object).map(lambda cell: labels.get(cell, cell))
