"""`treed predict`."""

from argparse import Namespace
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from swar._common.cli import table_options
from swar._common.formats import PARQUET_SUFFIXES
from swar._common.frames import listed
from swar._common.output import write_table
from swar._common.tables import Table, read_table
from swar._common.warning import warn
from treed._cli.kinds import check_flags
from treed._data.columns import TRUTH_VALUES, Columns
from treed._data.design import Design
from treed._data.features import CategoricalFeature, NumericFeature, UnpooledFeature
from treed._estimator.base import Estimator
from treed._load import load
from treed._sum.base import SumEstimator
from treed._tree.base import TreedEstimator

OUTPUT_BLOCK_ROWS = 65_536


def run(args: Namespace) -> None:
    if args.kind and args.interval is None:
        raise ValueError("--kind says what an interval is for; give --interval too")
    model = load(args.model)
    check_flags(
        args, model, best_tree=TreedEstimator, contributions=SumEstimator, interval=Estimator
    )
    if isinstance(model, Estimator):
        model.set_params(
            n_jobs=args.n_jobs, **{"predict_with": "best_tree"} if args.best_tree else {}
        )
    table = read_table(args.table, **table_options(args))
    kept = {table.find(name): table.text(name) for name in args.keep}
    results = _results(model, _read_rows(table, model.__fitted__().design), args)
    for name in kept.keys() & results.keys():
        raise ValueError(f"--keep {name}: the output has its own column of that name")
    output = pd.DataFrame(kept | results, copy=False)
    starts = range(0, max(len(output), 1), OUTPUT_BLOCK_ROWS)
    blocks = (output.iloc[start : start + OUTPUT_BLOCK_ROWS] for start in starts)
    write_table(blocks, args.output, raw=args.raw)


def _results(model: Any, X: pd.DataFrame, args: Namespace) -> dict[str, Any]:
    labels = model.__fitted__().classes
    if labels is not None:
        probabilities = model.predict_proba(X)
        if labels.dtype == bool and not str(args.output).lower().endswith(PARQUET_SUFFIXES):
            labels = labels.astype(str).astype(object)  # True, as in the columns' names, not true
        results = {"prediction": labels[probabilities.argmax(axis=1)]}
        results |= {f"probability_{c}": probabilities[:, at] for at, c in enumerate(labels)}
    else:
        results = {"prediction": model.predict(X)}
    if args.interval is not None:
        kind = {"kind": args.kind} if args.kind else {}
        results["lower"], results["upper"] = model.predict_interval(
            X, level=args.interval, **kind
        ).T
    if args.best_tree:
        results["leaf"] = model.best_tree_.apply(X)
    if args.contributions:
        results |= _contributions(model.contributions(X, by=args.contributions))
    return results


def _contributions(table: pd.DataFrame) -> dict[str, Any]:
    """With more than two classes, each class has its own columns."""
    if table.index.nlevels == 1:
        return {f"contribution_{name}": column.to_numpy() for name, column in table.items()}
    return {
        f"contribution_{label}_{name}": column.to_numpy()
        for label, rows in table.groupby(level="class", sort=False)
        for name, column in rows.items()
    }


def _read_rows(table: Table, design: Design) -> pd.DataFrame:
    """The model's columns, each read as the kind that it was in training."""
    by_position = not design.from_frame and len(table.columns) == len(design.names)
    sources = table.columns if by_position else design.names
    columns: dict[str, Any] = {} if design.from_frame else dict.fromkeys(design.names, 0)
    for column in design.used:
        feature = design.features.get(column)
        name, source = design.names[column], sources[column]
        if isinstance(feature, CategoricalFeature):
            columns[name] = _levels(table, source, feature)
        elif isinstance(feature, NumericFeature) and feature.is_time:
            columns[name] = table.times(source)
        else:
            columns[name] = _numbers(table, source)
        if feature and not feature.has_missing and (n_gaps := pd.isna(columns[name]).sum()):
            warn(
                f"column {name!r} is missing in {n_gaps:,} of {len(table):,} rows, but never was "
                "in training"
            )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)


def _numbers(table: Table, name: str) -> Any:
    try:
        return table.numbers(name)
    except ValueError:
        text = table.text(name)
        if not set(text.categories) <= set(TRUTH_VALUES):
            raise
        return np.where(text.isna(), np.nan, text == "True")


def _levels(table: Table, name: str, feature: CategoricalFeature) -> Any:
    """A column in training's spelling of its levels, with a warning about new ones."""

    def plain(level: str) -> str:  # a file's cells lose their outer spaces; accents have two codes
        return normalize("NFC", level).strip()

    known = {plain(level): level for level in feature.levels} | {x: x for x in feature.levels}
    text = table.text(name)
    levels = [known.get(level, known.get(plain(level), level)) for level in text.categories]
    column: Any = np.array([*levels, None], dtype=object)[text.codes]
    if not feature.is_text and not known.keys() >= set(levels):
        with suppress(ValueError):  # 3.0 is the level 3, and a word among the codes a new level
            column = table.numbers(name)
    found = Columns(pd.DataFrame({name: column})).levels(0)
    if unseen := feature.unseen(found):
        fate = "add nothing" if isinstance(feature, UnpooledFeature) else "follow the larger branch"
        warn(
            f"column {feature.name!r} has levels that training did not have, which {fate}: "
            f"{listed(unseen)}"
        )
    return column
