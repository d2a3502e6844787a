"""The `treed` command: its flags. Each subcommand's work is in the module of its name."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from swar._common import cli
from swar._common.options import flag
from swar._common.paths import check_not_input, check_writable
from treed import __version__

# Named here so that --help need not import the families, which load SciPy.
FAMILY_NAMES = (
    "gaussian",
    "poisson",
    "negative_binomial",
    "gamma",
    "tweedie",
    "binomial",
    "multinomial",
)


def number_or_word(text: str) -> float | str:
    return text if text.isalpha() else float(text)


def whole_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


# The estimator options that `fit` passes on unchanged: their type, placeholder and help.
MODEL_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "leaf": (str, "KIND", "linear (default) or constant"),
    "max_leaves": (int, "N", "the most leaves in a tree"),
    "max_depth": (int, "N", "the most splits above a leaf; 0 fits one GLM"),
    "min_samples_leaf": (float, "N", "the fewest rows in a leaf"),
    "max_bins": (int, "N", "the most bins of a numeric column"),
    "max_levels": (int, "N", "the most levels of a category; the rarest are pooled"),
    "max_regressors": (int, "N", "the most terms in a leaf, without --regress-on"),
    "split_prob": (float, "P", "the prior probability that the root splits"),
    "depth_penalty": (float, "X", "how fast that probability falls with depth"),
    "prior_scale": (number_or_word, "X", "the prior spread of a leaf's coefficients, or auto"),
    "prior_mean": (str, "KIND", "global (default) or zero"),
    "dispersion": (number_or_word, "X", "of the variance: a number, auto or leaf"),
    "n_chains": (int, "N", "restarts of the search"),
    "n_steps": (int, "N", "proposals in each chain"),
    "n_draws": (int, "N", "draws kept from each chain"),
    "max_interaction": (
        whole_or_none,
        "N",
        "of a sum: the most columns that act together, or none",
    ),
    "max_pairs": (int, "N", "of a sum: the most pairs of columns"),
    "n_trees": (int, "N", "of a sum: its trees"),
    "n_sweeps": (int, "N", "of a sum: each chain's passes over the trees"),
    "variance_power": (float, "P", "of the Tweedie family, between 1 and 2"),
    "max_time": (float, "SECONDS", "stop the chains after this long"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = cli.Parser(
        prog="treed", description="Bayesian trees with a GLM in each leaf, alone or summed."
    )
    parser.add_argument("--version", action="version", version=f"treed {__version__}")
    parser.set_defaults(handler=_run_command)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_flags, purpose in (
        ("demo", _demo_flags, "find the tree behind a simulated clickstream"),
        ("fit", _fit_flags, "fit a model to a table file, save it and summarise it"),
        ("predict", _predict_flags, "predict each row of a table file"),
        ("show", _show_flags, "print or draw a saved model"),
    ):
        add_flags(commands.add_parser(name, help=purpose, description=purpose))
    return cli.run(parser, argv)


def _run_command(args: Namespace) -> None:
    given = vars(args)
    if given.get("output"):
        check_writable(args.output)  # before the work, not after it
    for output in ("output", "plot", "rating_table", "report"):
        check_not_input(given.get(output), *map(given.get, ("table", "model", "baseline")))
    import_module(f"treed._cli.{args.command}").run(args)


def _add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")


def _demo_flags(parser: ArgumentParser) -> None:
    _add_seed(parser)
    cli.add_parallel_options(parser, scheduler=False)


def _fit_flags(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="CSV, TSV, Parquet, JSON Lines or xlsx")
    parser.add_argument("--target", required=True, metavar="C", help="the response's column")
    parser.add_argument(
        "--family",
        required=True,
        choices=FAMILY_NAMES,
        metavar="NAME",
        help=", ".join(FAMILY_NAMES),
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to save")
    columns = parser.add_argument_group("the columns' roles")
    for name, meaning in {
        "--features": "use only these (default: all that have no other role)",
        "--drop": "leave these out",
        "--categorical": "treat these as categories even if they hold numbers",
        "--split-on": "split only on these",
        "--regress-on": "give the leaves exactly these regressors",
    }.items():
        columns.add_argument(name, nargs="+", action="extend", metavar="C", help=meaning)
    columns.add_argument("--exposure", metavar="C", help="what the mean is proportional to")
    columns.add_argument("--trials", metavar="C", help="of --family binomial: out of how many")
    columns.add_argument("--offset", metavar="C", help="what is added on the link scale")
    columns.add_argument("--weight", metavar="C", help="how many times each row counts")
    model = parser.add_argument_group("the model and the search")
    model.add_argument(
        "--model",
        dest="model_kind",
        choices=("tree", "sum"),
        default="tree",
        help="one tree to show (default), or a sum of trees that is read as terms",
    )
    for name, (placeholder, meaning) in {
        "--pairs": ("A:B", "of a sum: use exactly these pairs of columns"),
        "--monotone": ("C=SIGN", "of a sum: 1 if predictions rise with a column, -1 if they fall"),
    }.items():
        model.add_argument(name, nargs="+", action="extend", metavar=placeholder, help=meaning)
    for name, (kind, placeholder, meaning) in MODEL_OPTIONS.items():
        model.add_argument(
            flag(name), type=kind, metavar=placeholder, help=meaning, default=SUPPRESS
        )
    _add_seed(parser)
    cli.add_parallel_options(parser)
    cli.add_table_options(parser)


def _predict_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a file that `treed fit` saved, or a rating table"
    )
    parser.add_argument("table", metavar="TABLE", help="a file or a folder of the model's columns")
    parser.add_argument(
        "--keep", nargs="+", action="extend", default=[], metavar="C", help="copy these columns"
    )
    parser.add_argument(
        "--best-tree",
        action="store_true",
        help="predict with the best tree alone, and add its leaf",
    )
    parser.add_argument(
        "--contributions",
        nargs="?",
        const="feature",
        choices=("feature", "term"),
        help="add the parts of a sum's prediction, by feature (default) or by term",
    )
    parser.add_argument(
        "--interval", type=float, metavar="LEVEL", help="add an interval, such as 0.9"
    )
    parser.add_argument(
        "--kind",
        choices=("observation", "mean"),
        help="what the interval is for (default: an observation, or a class's probability)",
    )
    cli.add_output_options(parser)
    cli.add_parallel_options(parser, scheduler=False)
    cli.add_table_options(parser)


def _show_flags(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `treed fit` saved")
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the tree, or a sum's terms, as .png, .svg or .pdf"
    )
    parser.add_argument(
        "--leaves", type=int, metavar="N", help="show the best tree of this size instead"
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--sql", action="store_true", help="print the tree, or a sum's rating table, as SQL"
    )
    instead.add_argument("--rules", action="store_true", help="write the table of leaves")
    instead.add_argument("--coefficients", action="store_true", help="write their coefficients")
    instead.add_argument("--terms", action="store_true", help="write a sum's terms, ranked")
    instead.add_argument(
        "--term", nargs="+", metavar="C", help="write the term of one column or two"
    )
    parser.add_argument(
        "--rating-table", metavar="FILE", help="save a sum's rating table as .csv, .tsv or .xlsx"
    )
    parser.add_argument("--max-cells", type=int, metavar="N", help="of that table (default: 300)")
    parser.add_argument(
        "--dialect", metavar="NAME", help="of the SQL: duckdb, postgres, sqlite, mysql or spark"
    )
    parser.add_argument(
        "--exponentiate",
        action="store_true",
        help="give coefficients or a term as odds ratios or relativities",
    )
    cli.add_output_options(parser)
    page = parser.add_argument_group("a page for a reviewer")
    page.add_argument("--report", metavar="FILE", help="write it as one HTML file")
    page.add_argument("--table", metavar="TABLE", help="the rows to judge the model on")
    page.add_argument("--target", metavar="C", help="their response (default: as in training)")
    page.add_argument("--weight", metavar="C", help="how many times each row counts")
    page.add_argument("--baseline", metavar="MODEL", help="to compare with (default: one GLM)")
    cli.add_table_options(parser)
