"""Groups of flags that several commands share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any

from swar._common.cli import add_table_options
from swar._common.options import flag

COLUMNS = {
    "user": "who acted (default: user)",
    "item": "what they acted on (default: item)",
    "event": "the type of event",
    "time": "a date or a number",
    "quantity": "rows with 0 or less, such as returns, are dropped",
    "label": "an item's display name",
}
METHODS = {
    "rules": "RuleRecommender",
    "user-cf": "UserCF",
    "item-cf": "ItemCF",
    "popularity": "Popularity",
}
# A flag that takes a list adds to it when repeated.
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def number_or_text(text: str) -> int | float | str:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _event_weight(text: str) -> tuple[str, float]:
    event, _, weight = text.rpartition("=")
    if not event or isinstance(number_or_text(weight), str):
        raise ArgumentTypeError(f"write TYPE=WEIGHT, such as buy=3, not {text!r}")
    return event, float(weight)


def _number(help: str) -> dict[str, Any]:
    return {"type": float, "metavar": "X", "help": help}


def _count(help: str) -> dict[str, Any]:
    return {"type": int, "metavar": "N", "help": help}


def _duration(help: str) -> dict[str, Any]:
    return {"type": number_or_text, "metavar": "DURATION", "help": help}


MODEL_FLAGS: dict[str, dict[str, Any]] = {
    "target_events": {**SEVERAL, "metavar": "TYPE", "help": "what counts as taking an item"},
    "similarity": {"choices": ("cosine", "none"), "help": "how neighbours are weighted"},
    "adjustment": _number("K, which shrinks rare rules (default: 4)"),
    "max_antecedent": _count("the most features on a rule's left (default: 1)"),
    "min_support": _count("the users who must hold a larger antecedent (default: 2)"),
    "length_penalty": _number("discounts neighbours with long histories (default: 0.5)"),
    "idf_power": _number("discounts common features in the similarity"),
    "similarity_power": _number("sharpens the similarity (default: 1)"),
    "relative_similarity": {"action": BooleanOptionalAction, "help": "the nearest counts as 1"},
    "support_power": _number("favours rules with common antecedents"),
    "vote_penalty": _number("discounts neighbours with many items"),
    "popularity_penalty": _number("discounts popular items"),
    "crowding_penalty": _number("discounts neighbours who all vote for the same items"),
    "base_rate": _number("takes off this share of the votes expected by chance"),
    "max_neighbors": _count("only the heaviest neighbours vote"),
    "half_life": _number("a history fades by half in so many of its times"),
    "trend_half_life": _duration("votes fade by half in this time, such as '14 days'"),
    "momentum_half_life": _duration("favours items that gained takers in about this time"),
    "momentum_power": _number("the strength of momentum (default: 1)"),
    "sequence_half_life": _number("favours what neighbours took soon after the antecedent"),
    "sequence_floor": _number("what their other items still count (default: 0)"),
    "event_weights": {
        **SEVERAL,
        "type": _event_weight,
        "metavar": "TYPE=WEIGHT",
        "help": "weighs the features of each event type",
    },
    "max_history": _count("keeps only each user's latest features"),
    "max_users_per_feature": _count("samples the holders of very common features"),
}


def given(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named flags that the user gave; their default must be None or SUPPRESS."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def add_source(parser: ArgumentParser, *, or_model: bool = True) -> None:
    parser.add_argument(
        "source",
        metavar="LOG_OR_MODEL" if or_model else "LOG",
        help="a table of events (CSV, TSV, Parquet, JSON Lines, xlsx)"
        + (", or a model that fit or tune saved" if or_model else ""),
    )
    group = parser.add_argument_group("the log's columns")
    for role, help in COLUMNS.items():
        group.add_argument(f"--{role}-col", metavar="C", help=help)
    group.add_argument("--baskets", action="store_true", help="the file has one basket a line")
    add_table_options(parser)


def add_model_flags(parser: ArgumentParser, names: Iterable[str] = MODEL_FLAGS) -> None:
    group = parser.add_argument_group("the model (by default the paper's method)")
    for name in names:
        group.add_argument(flag(name), default=SUPPRESS, **MODEL_FLAGS[name])


def add_model_choice(parser: ArgumentParser) -> None:
    add_model_flags(parser)
    either = parser.add_argument_group("the model to start from").add_mutually_exclusive_group()
    either.add_argument("--method", choices=METHODS, help="the rules (default), or a baseline")
    either.add_argument("--like", metavar="MODEL", help="take the options of this saved model")


def model_options(args: Namespace) -> dict[str, Any]:
    options = given(args, [*MODEL_FLAGS, "n_jobs"])
    if options.get("similarity") == "none":
        options["similarity"] = None
    if "event_weights" in options:
        options["event_weights"] = dict(options["event_weights"])
    return options


def add_candidate_flags(parser: ArgumentParser, *, seen: bool = True) -> None:
    parser.add_argument(
        "--items", metavar="FILE", help="offer only these items, such as those in stock"
    )
    parser.add_argument("--items-col", metavar="C", help="their column, if the file has several")
    if seen:
        parser.add_argument(
            "--exclude-seen",
            action=BooleanOptionalAction,
            default=True,
            help="whether to leave out the items that a user has taken",
        )
