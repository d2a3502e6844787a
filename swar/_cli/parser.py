"""The commands and their flags. Nothing heavy is imported until one of them runs."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from importlib import import_module

import swar._cli.flags as flags
from swar import __version__
from swar._cli.flags import SEVERAL, number_or_text
from swar._common.cli import Parser, add_output_options, add_parallel_options

SPLITS = ("last", "time", "random", "session", "basket", "new_items", "rolling")


def build_parser() -> ArgumentParser:
    parser = Parser(prog="swar", description="Recommendations from association rules.")
    parser.add_argument("--version", action="version", version=f"swar {__version__}")
    parser.set_defaults(handler=_run_command)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (add_flags, needs) in COMMANDS.items():
        summary, usage = add_flags.__doc__, " ".join(["%(prog)s", *needs.split(), "[options]"])
        add_flags(commands.add_parser(name, help=summary, description=summary, usage=usage))
    return parser


def _run_command(args: Namespace) -> None:
    import_module("swar._cli.inputs").check_outputs(args)
    getattr(import_module("swar._cli.commands"), args.command)(args)


def _demo(parser: ArgumentParser) -> None:
    """compare the paper's seven methods on a simulated log of names"""
    _add_seed(parser)
    add_parallel_options(parser, scheduler=False)


def _recommend(parser: ArgumentParser) -> None:
    """write the top items for everyone, for some users, or for one history"""
    flags.add_source(parser)
    whom = parser.add_mutually_exclusive_group()
    whom.add_argument("--user", **SEVERAL, metavar="ID", help="only these users")
    whom.add_argument("--users", metavar="FILE", help="only the users in this file")
    _add_history(whom.add_argument)
    parser.add_argument("-n", type=int, default=10, help="items for each user (default: 10)")
    flags.add_candidate_flags(parser)
    parser.add_argument("--exclude", metavar="FILE", help="items, or users and items, to leave out")
    parser.add_argument("--reasons", type=int, default=0, metavar="K", help="rules for each row")
    parser.add_argument(
        "--fill",
        action=BooleanOptionalAction,
        default=True,
        help="whether popular items complete a short list",
    )
    parser.add_argument("--candidates", metavar="FILE", help="a table of each user's own items")
    flags.add_recent(parser)
    flags.add_boost(parser)
    flags.add_max_per(parser)
    flags.add_on_unknown(parser, "a user")
    flags.add_model_choice(parser)
    add_output_options(parser, ", or a folder/ for Parquet parts, whose job resumes")
    parser.add_argument("--overwrite", action="store_true", help="replace another job's parts")
    add_parallel_options(parser)


def _score(parser: ArgumentParser) -> None:
    """score given pairs of a user and an item"""
    flags.add_source(parser)
    parser.add_argument("--pairs", required=True, metavar="FILE", help="a table of user and item")
    flags.add_recent(parser)
    flags.add_boost(parser)
    flags.add_on_unknown(parser, "a user")
    flags.add_model_choice(parser)
    add_output_options(parser)
    add_parallel_options(parser)


def _similar(parser: ArgumentParser) -> None:
    """write each item's most similar items, as for its page"""
    flags.add_source(parser)
    parser.add_argument("--item", **SEVERAL, metavar="ID", help="only for these items")
    parser.add_argument("-n", type=int, default=10, help="items for each (default: 10)")
    parser.add_argument(
        "--sort-by", choices=("cosine", "confidence"), default="cosine", help="(default: cosine)"
    )
    flags.add_candidate_flags(parser, seen=False)
    parser.add_argument("--exclude", metavar="FILE", help="items to leave out")
    flags.add_on_unknown(parser, "an item")
    flags.add_model_flags(parser, ["target_events", "adjustment"])
    add_output_options(parser)
    add_parallel_options(parser)


def _fit(parser: ArgumentParser) -> None:
    """fit a model and save it"""
    flags.add_source(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="where to save it")
    flags.add_model_choice(parser)


def _index(parser: ArgumentParser) -> None:
    """index a log of any size, for the other commands to map and not fit again"""
    flags.add_source(parser)
    parser.add_argument("-o", "--output", required=True, metavar="INDEX", help="its folder")
    parser.add_argument("--memory-limit", metavar="SIZE", help="(default: 2GB)")
    flags.add_model_choice(parser)


def _evaluate(parser: ArgumentParser) -> None:
    """score a model on held-out events, alone or beside others"""
    flags.add_source(parser)
    parser.add_argument("--metrics", "--metric", **SEVERAL, metavar="M", help="such as ndcg@10")
    flags.add_candidate_flags(parser)
    parser.add_argument("--compare", action="store_true", help="add the paper's seven methods")
    parser.add_argument(
        "--lists", **SEVERAL, default=[], metavar="FILE", help="add tables of user, item and rank"
    )
    _add_plot(parser, "the first metric")
    parser.add_argument("--report", metavar="FILE", help="write an HTML page, with sample lists")
    parser.add_argument("--per-user", metavar="FILE", help="write each test user's metrics")
    flags.add_recent(parser)
    group = parser.add_argument_group("the test set")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--test", metavar="FILE", help="a second log with the same columns")
    either.add_argument("--split", choices=SPLITS, help="(default: last with times, else random)")
    group.add_argument("--hold-out", type=int, metavar="N", help="last: items a user (default: 2)")
    group.add_argument("--min-items", type=int, metavar="N", help="last: to qualify (default: 5)")
    group.add_argument("--ties", choices=("together", "row"), help="last: for equal times")
    group.add_argument("--at", type=number_or_text, metavar="TIME", help="time: where to cut")
    group.add_argument("--test-fraction", type=float, metavar="X", help="random: (default: 0.2)")
    group.add_argument("--seed", type=int, help="random, new_items: the seed (default: 0)")
    flags.add_rolling(group.add_argument)
    flags.add_model_choice(parser)
    add_output_options(parser)
    add_parallel_options(parser)


def _tune(parser: ArgumentParser) -> None:
    """search the model's options, and print the best; options that you give stay fixed"""
    flags.add_source(parser, or_model=False)
    parser.add_argument("--metric", metavar="M", help="to maximise (default: ndcg@20)")
    parser.add_argument(
        "--validation", choices=SPLITS, help="the split (default: last with times, else random)"
    )
    flags.add_rolling(parser.add_argument)
    parser.add_argument("--budget", type=int, metavar="N", help="trials (default: 5 an option)")
    _add_seed(parser)
    flags.add_candidate_flags(parser)
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the best model here")
    parser.add_argument("--trials", metavar="FILE", help="write the table of trials here")
    flags.add_model_flags(parser)
    add_parallel_options(parser, scheduler=False)


def _explain(parser: ArgumentParser) -> None:
    """list the rules behind one item's score"""
    flags.add_source(parser)
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument("--user", metavar="ID", help="for this user")
    _add_history(whom.add_argument)
    parser.add_argument("--item", required=True, metavar="ID", help="the item to explain")
    flags.add_recent(parser)
    flags.add_boost(parser)
    _add_plot(parser, "the contributions")
    flags.add_model_choice(parser)
    add_output_options(parser)


def _rules(parser: ArgumentParser) -> None:
    """list what is taken together, with support, confidence and lift"""
    flags.add_source(parser)
    parser.add_argument("-n", type=int, help="rules (default: 1000), or with --per-item 10 each")
    parser.add_argument("--item", **SEVERAL, metavar="ID", help="only rules from these items")
    parser.add_argument("--per-item", action="store_true", help="the best rules from each item")
    flags.add_candidate_flags(parser, seen=False)
    parser.add_argument(
        "--min-support", dest="least_support", type=int, metavar="N", help="users (default: 2)"
    )
    parser.add_argument("--min-confidence", type=float, metavar="X", help="(default: 0)")
    parser.add_argument("--min-lift", type=float, metavar="X", help="(default: 0)")
    parser.add_argument(
        "--sort-by",
        choices=("adjusted_confidence", "confidence", "lift", "support"),
        help="(default: adjusted_confidence)",
    )
    flags.add_model_flags(parser, ["target_events", "adjustment"])
    add_output_options(parser)


def _nameling(parser: ArgumentParser) -> None:
    """print the paper's Table 1, and draw its Figure 1, from your copy of the Nameling log"""
    parser.add_argument("source", metavar="LOG", help="a TSV of user, activity, name and time")
    parser.add_argument("--names", metavar="FILE", help="the known names, one a line")
    parser.add_argument("--encoding", metavar="NAME", help="of both files (default: utf-8)")
    _add_plot(parser, "Figure 1")
    add_output_options(parser)
    add_parallel_options(parser, scheduler=False)


def _add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")


def _add_history(add_argument: Callable[..., object]) -> None:
    add_argument("--history", **SEVERAL, metavar="ITEM", help="for a visitor's items, oldest first")


def _add_plot(parser: ArgumentParser, subject: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"draw {subject} as .png, .svg or .pdf")


COMMANDS = {
    "demo": (_demo, ""),
    "recommend": (_recommend, "LOG_OR_MODEL"),
    "score": (_score, "LOG_OR_MODEL --pairs FILE"),
    "similar": (_similar, "LOG_OR_MODEL"),
    "fit": (_fit, "LOG_OR_MODEL -o MODEL"),
    "index": (_index, "LOG_OR_MODEL -o INDEX"),
    "evaluate": (_evaluate, "LOG_OR_MODEL"),
    "tune": (_tune, "LOG"),
    "explain": (_explain, "LOG_OR_MODEL (--user ID | --history ITEM ...) --item ID"),
    "rules": (_rules, "LOG_OR_MODEL"),
    "nameling": (_nameling, "LOG"),
}
