"""`treed show`."""

from argparse import Namespace

from swar._common.extras import require
from swar._common.frames import listed
from swar._common.output import write_table
from swar._common.plotting import save_figure
from treed._load import load
from treed._tree.base import TreedEstimator
from treed._tree.tree import Tree


def run(args: Namespace) -> None:
    if args.exponentiate and not args.coefficients:
        raise ValueError("--exponentiate goes with --coefficients")
    if (args.output or args.raw) and not (args.rules or args.coefficients):
        flag = "-o" if args.output else "--raw"
        raise ValueError(f"{flag} is for a table; give --rules or --coefficients too")
    model = load(args.model)
    tree = _chosen_tree(model, args.leaves)
    if args.plot:
        require("matplotlib").use("Agg")  # no window, so no display is needed
        save_figure(tree.plot().figure, args.plot)  # type: ignore[arg-type]
    if args.rules:
        write_table(tree.rules(), args.output, raw=args.raw)
    elif args.coefficients:
        write_table(tree.coefficients(exponentiate=args.exponentiate), args.output, raw=args.raw)
    elif args.sql:
        print(tree.to_sql())
    else:
        print(model.summary() if args.leaves is None else tree)


def _chosen_tree(model: TreedEstimator, n_leaves: int | None) -> Tree:
    if n_leaves is None:
        return model.best_tree_
    frontier = model.frontier()
    if n_leaves not in frontier:
        raise ValueError(f"--leaves {n_leaves}: the sizes that were visited are {listed(frontier)}")
    return frontier[n_leaves]
