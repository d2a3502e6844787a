"""`treed show`."""

import sys
from argparse import Namespace
from typing import Any

from swar._common.extras import require
from swar._common.frames import listed
from swar._common.output import write_table
from swar._common.plotting import save_figure
from treed._cli.kinds import check_flags
from treed._cli.report import check_report_flags, write_report
from treed._estimator.base import Estimator
from treed._load import load
from treed._reports.text import counted
from treed._sum.base import SumEstimator
from treed._sum.rating.table import RatingTable
from treed._tree.base import TreedEstimator
from treed._tree.tree import Tree


def run(args: Namespace) -> None:
    _check_combination(args)
    check_report_flags(args)
    model = load(args.model)
    check_flags(args, model, **dict.fromkeys(("rules", "coefficients", "leaves"), TreedEstimator))
    check_flags(args, model, **dict.fromkeys(("terms", "term", "max_cells"), SumEstimator))
    check_flags(
        args, model, plot=Estimator, report=Estimator, rating_table=SumEstimator | RatingTable
    )
    if args.exponentiate and not (args.coefficients or args.term):
        check_flags(args, model, exponentiate=SumEstimator)  # for its plot
    if args.plot:
        require("matplotlib").use("Agg")  # no window, so no display is needed
    if isinstance(model, TreedEstimator):
        _show_tree(model, args)
    elif isinstance(model, SumEstimator):
        _show_sum(model, args)
    else:
        _show_rating_table(model, args)
        if not (args.sql or args.rating_table):
            write_table(model.to_frame())


def _check_combination(args: Namespace) -> None:
    if args.exponentiate and not (args.coefficients or args.term or args.plot):
        raise ValueError("--exponentiate goes with --coefficients, --term or a sum's --plot")
    if (args.output or args.raw) and not (
        args.rules or args.coefficients or args.terms or args.term
    ):
        flag = "-o" if args.output else "--raw"
        raise ValueError(
            f"{flag} is for a table; give --rules, --coefficients, --terms or --term too"
        )
    if args.dialect and not args.sql:
        raise ValueError("--dialect goes with --sql")
    if args.max_cells is not None and not (args.sql or args.rating_table):
        raise ValueError("--max-cells goes with --rating-table or --sql")


def _show_tree(model: TreedEstimator, args: Namespace) -> None:
    tree = _chosen_tree(model, args.leaves)
    if args.report:
        write_report(model if args.leaves is None else tree, args)
    if args.plot:
        save_figure(tree.plot().figure, args.plot)  # type: ignore[arg-type]
    if args.rules:
        write_table(tree.rules(), args.output, raw=args.raw)
    elif args.coefficients:
        write_table(tree.coefficients(exponentiate=args.exponentiate), args.output, raw=args.raw)
    elif args.sql:
        print(tree.to_sql(dialect=args.dialect))
    else:
        print(model.summary() if args.leaves is None else tree)


def _show_sum(model: SumEstimator, args: Namespace) -> None:
    shown = {"exponentiate": args.exponentiate}
    if args.report:
        write_report(model, args)
    if args.plot:
        figure: Any = (
            model.plot_term(args.term, **shown).figure if args.term else model.plot_terms(**shown)
        )
        save_figure(figure, args.plot)
    if args.sql or args.rating_table:
        size = {} if args.max_cells is None else {"max_cells": args.max_cells}
        _show_rating_table(model.rating_table(**size), args)
    if args.terms:
        write_table(model.terms().drop(columns="features"), args.output, raw=args.raw)
    elif args.term:
        write_table(model.term(args.term, **shown), args.output, raw=args.raw)
    elif not (args.sql or args.rating_table):
        print(model.summary())


def _show_rating_table(table: RatingTable, args: Namespace) -> None:
    expression = table.to_sql(dialect=args.dialect) if args.sql else None
    if args.rating_table:
        table.save(args.rating_table)
        loss = (
            ""
            if table.deviance_loss is None
            else f", with {table.deviance_loss:.2%} more deviance than the model"
        )
        print(f"Saved {counted(len(table), 'cell')} to {args.rating_table}{loss}", file=sys.stderr)
    if expression:
        print(expression)


def _chosen_tree(model: TreedEstimator, n_leaves: int | None) -> Tree:
    if n_leaves is None:
        return model.best_tree_
    frontier = model.frontier()
    if n_leaves not in frontier:
        raise ValueError(f"--leaves {n_leaves}: the sizes that were visited are {listed(frontier)}")
    return frontier[n_leaves]
