"""`treed predict`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pandas as pd

from swar._common.formats import PARQUET_SUFFIXES
from swar._common.output import write_table
from swar._common.tables.folders import parts_of
from treed._cli.kinds import check_flags
from treed._cli.rows import read_for, read_rows
from treed._estimator.base import Estimator
from treed._load import load
from treed._sum.base import SumEstimator
from treed._tree.base import TreedEstimator

BLOCK_ROWS = 2**18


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
    write_table(_blocks(model, args), args.output, raw=args.raw)


def _blocks(model: Any, args: Namespace) -> Iterator[pd.DataFrame]:
    """One file is in memory at a time, and the results of one block of its rows."""
    design, names = model.__fitted__().design, [(name, "text") for name in args.keep]
    wanted = [*args.keep, *(design.names if design.from_frame else ())]
    for part in parts_of(args.table, wanted):
        table = read_for(args, [design], names, part, keep_empty=True)
        kept = {table.find(name): table.text(name, exact=False) for name in args.keep}
        X = read_rows(table, design)
        for start in range(0, max(len(X), 1), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            results = _results(model, X.iloc[rows], args)
            for name in kept.keys() & results.keys():
                raise ValueError(f"--keep {name}: the output has its own column of that name")
            yield pd.DataFrame({name: kept[name][rows] for name in kept} | results, copy=False)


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
