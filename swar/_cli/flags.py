"""Groups of flags that several commands share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable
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
ATTRIBUTE_KINDS = {
    "columns": "its columns of categories (default: all)",
    "numeric": "its columns of numbers, which go into bands",
    "text": "its columns of text, which are cut into words",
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


def _setting(form: str, example: str) -> dict[str, Any]:
    """A flag that takes several names, each with a number."""

    def parse(text: str) -> tuple[str, Any]:
        name, _, number = text.rpartition("=")
        if not name or isinstance(number_or_text(number), str):
            raise ArgumentTypeError(f"write {form}, such as {example}, not {text!r}")
        return name, number_or_text(number)

    return {**SEVERAL, "type": parse, "metavar": form}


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
    "crowding_sample": _count("estimates that from so many items of each, which is quicker"),
    "base_rate": _number("takes off this share of the votes expected by chance"),
    "max_neighbors": _count("only the heaviest neighbours vote"),
    "half_life": _number("a history fades by half in so many of its times"),
    "trend_half_life": _duration("votes fade by half in this time, such as '14 days'"),
    "momentum_half_life": _duration("favours items that gained takers in about this time"),
    "momentum_power": _number("the strength of momentum (default: 1)"),
    "sequence_half_life": _number("favours what neighbours took soon after the antecedent"),
    "sequence_floor": _number("what their other items still count (default: 0)"),
    "sequence_lookback": _number("what an item taken before the antecedent counts (default: 0)"),
    "vote_half_life": _number("a neighbour's items fade by half in so many of their times"),
    "attribute_weight": _number("the weight of an item's likeness to the history"),
    "attribute_lift": _number("how much that likeness multiplies the rules' score"),
    "attribute_half_life": _number("in the likeness, a history fades by half in so many times"),
    "attribute_power": _number("sharpens a history's attributes (default: 1)"),
    "attribute_length_penalty": _number("discounts items with many attributes (default: 1)"),
    "attribute_hub_penalty": _number("discounts items that are like many others"),
    "max_attributes": _count("only a history's heaviest attributes count"),
    "user_attribute_weight": _number("the weight of a user's attribute (default: 1)"),
    "repeat_weight": _number("the weight of what the user took before (default: 0)"),
    "repeat_half_life": _number("a taking fades by half in so many of the user's times"),
    "repeat_rate_power": _number("favours items that people take again (default: 0.5)"),
    "popularity_half_life": _duration("popular items are those of about this time"),
    "now": {"type": number_or_text, "metavar": "TIME", "help": "(default: the log's last time)"},
    "event_weights": {
        **_setting("TYPE=WEIGHT", "buy=3"),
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
        help="a table of events (CSV, TSV, Parquet, JSON Lines, xlsx), or a folder of them"
        + (", or a saved model or index" if or_model else ""),
    )
    parser.add_argument("more", nargs="*", default=[], metavar="LOG", help="further parts of a log")
    group = parser.add_argument_group("the log's columns")
    for role, help in COLUMNS.items():
        group.add_argument(f"--{role}-col", metavar="C", help=help)
    group.add_argument("--baskets", action="store_true", help="the file has one basket a line")
    add_table_options(parser)
    for role in ("item", "user"):
        group, name = parser.add_argument_group(f"the {role}s' attributes"), f"--{role}-attributes"
        group.add_argument(name, metavar="FILE", help=f"a table with a row or more for each {role}")
        group.add_argument(f"{name}-id", metavar="C", help="its ids (default: named as in the log)")
        for kind, help in ATTRIBUTE_KINDS.items():
            group.add_argument(f"{name}-{kind}", **SEVERAL, metavar="C", help=help)
        group.add_argument(f"{name}-weight", metavar="C", help="its column of counts")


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
        options["event_weights"] = {
            name: float(weight) for name, weight in options["event_weights"]
        }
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


def add_recent(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--recent", metavar="FILE", help="events since the fit, with the log's columns"
    )


def add_boost(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--boost", **_setting("ITEM=FACTOR", "tea=1.5"), help="multiplies scores")
    either.add_argument("--boosts", metavar="FILE", help="the same from a table of item and boost")


def add_max_per(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-per", **_setting("COLUMN=N", "brand=2"), help="items of a list that share a value"
    )


def add_on_unknown(parser: ArgumentParser, subject: str) -> None:
    choices = ("raise", "skip", "popular")
    parser.add_argument("--on-unknown", choices=choices, help=f"for {subject} that is not known")


def add_rolling(add_argument: Callable[..., object]) -> None:
    add_argument("--folds", **_count("rolling: the number of periods (default: 3)"))
    add_argument("--horizon", **_duration("rolling: the length of each (default: '30 days')"))
