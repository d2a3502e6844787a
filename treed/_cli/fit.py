"""`treed fit`."""

import re
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from swar._common.cli import cluster_client, table_options
from swar._common.frames import listed, matching_columns
from swar._common.options import flag
from swar._common.printable import printable
from swar._common.tables import Kind, read_table
from swar._common.tables.table import Table
from treed._cli import MODEL_OPTIONS
from treed._data.columns import TRUTH_VALUES
from treed._families import FAMILIES
from treed._sum.base import SumEstimator
from treed._sum.estimators import TreedSumClassifier, TreedSumRegressor
from treed._tree.base import TreedEstimator
from treed._tree.estimators import TreedClassifier, TreedRegressor

EXAMPLE_CLASSES = 5
DATES_SAMPLED = 100
# Three parts, of which the first or the last is a year: 2024-01-31, 31 Jan 2024, 1/31/24.
DATE = re.compile(
    r"(19|20)\d\d[-/.]\d\d?[-/.]\d|(\d\d?[-/. ]+\w{1,9}|[^\W\d]{3,9} \d\d?)[-/., ]+(19|20)\d\d\b"
    r"|\d\d?/\d\d?/\d\d\b"
)
PLAIN_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")  # not 007, which is another code than 7
DIRECTION = re.compile(r"(.+)[=:]([-+]?1|0)", re.DOTALL)
ESTIMATORS: dict[str, tuple[Any, Any]] = {
    "tree": (TreedRegressor, TreedClassifier),
    "sum": (TreedSumRegressor, TreedSumClassifier),
}
COLUMN_OPTIONS = ("exposure", "offset", "trials", "split_on", "regress_on")
ROLE_FLAGS = ("target", "weight", "exposure", "offset", "trials")
LIST_FLAGS = ("features", "drop", "categorical", "split_on", "regress_on")


def run(args: Namespace) -> None:
    if args.trials and args.family != "binomial":
        raise ValueError(f"--trials needs --family binomial, not {args.family}")
    rest: Kind = None if args.features else "values"
    table = read_table(args.table, _named_columns(args), rest=rest, **table_options(args))
    if len(table) == 0:
        raise ValueError(f"{args.table} has a header but no rows")
    _respell_columns(args, table)
    roles = _given_roles(args)
    features = [name for name in args.features or table.columns if name not in roles]
    if not features:
        raise ValueError(f"{args.table}: no column is left to be a feature")
    model = _estimator(args, table, features)
    numbers = [name for name in (args.exposure, args.offset, args.trials) if name is not None]
    X = pd.DataFrame(
        {name: _feature(table, name, args) for name in table.columns if name in features}
        | {name: table.numbers(name) for name in numbers},
        copy=False,
    )
    y = _target(table, args)
    weights = None if args.weight is None else _numbers(table, args.weight)
    columns = table.columns
    del table
    with cluster_client(args) as client:
        model.fit(X, y, weights, client=client)
    model.save(args.output)

    roles |= model.__fitted__().design.roles()
    shown = {printable(name): roles.get(name, "not used") for name in columns}
    width = max(map(len, shown))
    print("Columns\n-------")
    print(*(f"{name:<{width}}  {role}" for name, role in shown.items()), sep="\n")
    print(f"\n{model.summary()}\n\nSaved to {args.output}")


def _named_columns(args: Namespace) -> list[tuple[str, Kind]]:
    named = [*filter(None, (getattr(args, role) for role in ROLE_FLAGS))]
    named += [*(args.features or []), *(args.split_on or []), *(args.regress_on or [])]
    levels = [*(args.categorical or []), *[args.target] * _has_classes(args)]
    kinds: dict[Kind, list[str]] = {"values": named, "text": levels, None: args.drop or []}
    return [(name, kind) for kind, names in kinds.items() for name in names]


def _respell_columns(args: Namespace, table: Table) -> None:
    """Give every column that a flag names the file's own spelling."""
    for option in (*ROLE_FLAGS, *LIST_FLAGS):
        if (given := getattr(args, option)) is not None:
            spelled = table.find(given) if option in ROLE_FLAGS else list(map(table.find, given))
            setattr(args, option, spelled)


def _given_roles(args: Namespace) -> dict[str, str]:
    """The columns that are not features, and what each is instead."""
    roles: dict[str, str] = {}
    named = [(getattr(args, option), option) for option in ROLE_FLAGS]
    for name, option in named + [(name, "drop") for name in args.drop or []]:
        if name is not None and roles.setdefault(name, option) != option:
            raise _conflict(name, roles[name], option)
    for option in ("split_on", "regress_on"):
        for name in roles.keys() & (getattr(args, option) or []):
            raise _conflict(name, roles[name], option)
        for name in getattr(args, option) or []:
            if args.features and name not in args.features:
                raise ValueError(f"{flag(option)} names {name!r}, which --features leaves out")
    for name in args.categorical or []:
        if roles.get(name) in ("weight", "exposure", "offset", "trials") or (
            name == args.target and not _has_classes(args)
        ):
            raise _conflict(name, roles[name], "categorical")
    if args.target in (args.features or []):
        raise _conflict(args.target, "target", "features")
    return {name: "dropped" if option == "drop" else option for name, option in roles.items()}


def _has_classes(args: Namespace) -> bool:
    return FAMILIES[args.family].has_classes and not args.trials


def _conflict(name: str, first: str, second: str) -> ValueError:
    return ValueError(f"column {name!r} is named in both --{first} and {flag(second)}")


def _estimator(args: Namespace, table: Table, features: list[str]) -> TreedEstimator | SumEstimator:
    given = {name: getattr(args, name) for name in MODEL_OPTIONS if name in args}
    given |= {name: value for name in COLUMN_OPTIONS if (value := getattr(args, name)) is not None}
    if args.pairs:
        given["pairs"] = [_pair(text, table) for text in args.pairs]
    if args.monotone:
        given["monotone"] = dict(_direction(text, table) for text in args.monotone)
    regressor, classifier = ESTIMATORS[args.model_kind]
    model = classifier() if _has_classes(args) else regressor(family=args.family)
    for name in sorted(given.keys() - model.get_params().keys()):
        if name in regressor().get_params():
            raise ValueError(
                f"{flag(name)} is for counts and amounts, not for --family {args.family}"
            )
        raise ValueError(f"{flag(name)} is not for --model {args.model_kind}")
    categorical = [name for name in args.categorical or [] if name in features]
    return model.set_params(
        categorical=categorical, n_jobs=args.n_jobs, random_state=args.seed, **given
    )


def _pair(text: str, table: Table) -> tuple[str, str]:
    """A column's name may itself hold a colon."""
    halves = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign in ":,"]
    if not halves:
        raise ValueError(f"--pairs takes two columns as A:B, not {text!r}")
    first, second = max(
        halves, key=lambda names: sum(bool(matching_columns(table.columns, name)) for name in names)
    )
    return table.find(first), table.find(second)


def _direction(text: str, table: Table) -> tuple[str, int]:
    if not (parts := DIRECTION.fullmatch(text)):
        raise ValueError(f"--monotone takes a column and a sign, as C=1 or C=-1, not {text!r}")
    return table.find(parts[1]), int(parts[2])


def _feature(table: Table, name: str, args: Namespace) -> Any:
    """A column as numbers, times or text, whichever it mostly holds."""
    if name in (args.categorical or []):
        text = table.text(name)
        # Codes stay numbers, so that the rules and the SQL fit the file as other programs read it.
        if all(map(PLAIN_INTEGER.fullmatch, text.categories)):
            return np.append(text.categories.astype(float), np.nan)[text.codes]
        return _with_truth_values(text)
    try:
        column = _inferred(table, name)
    except ValueError:  # 31.01.2024 looks like a number at first
        if not _holds_dates(table.text(name, exact=False)):
            raise
    else:
        if not (isinstance(column, pd.Categorical) and _holds_dates(column)):
            return _with_truth_values(column)
    try:
        return table.times(name)
    except ValueError as error:
        raise ValueError(f"{error}. Or name the column in --drop or --categorical") from None


def _inferred(table: Table, name: str) -> Any:
    try:
        return table.infer(name)
    except ValueError as error:
        raise ValueError(f"{error}. Or name the column in --drop or --categorical") from None


def _with_truth_values(column: Any) -> Any:
    """True and False as Python's own, so that the model also fits the file as pandas reads it."""
    if isinstance(column, pd.Categorical) and set(column.categories) <= set(TRUTH_VALUES):
        return column.rename_categories(lambda level: level == "True")
    return column


def _holds_dates(text: pd.Categorical) -> bool:
    levels = text.categories[:: max(1, len(text.categories) // DATES_SAMPLED)]
    return 2 * sum(DATE.match(level) is not None for level in levels) > len(levels)


def _numbers(table: Table, name: str) -> pd.Series:
    """With the column's name, for the estimator's messages."""
    return pd.Series(table.numbers(name), name=name)


def _target(table: Table, args: Namespace) -> pd.Series:
    if args.trials:
        return _numbers(table, args.target)
    if not _has_classes(args):
        try:
            return _numbers(table, args.target)
        except ValueError as error:
            advice = "For classes, give --family binomial or multinomial"
            raise ValueError(f"{error}. {advice}") from None
    read = Table.text if args.target in (args.categorical or []) else _inferred
    labels = pd.Series(_with_truth_values(read(table, args.target)), name=args.target)
    if not FAMILIES[args.family].has_output_per_class and labels.nunique() > 2:
        examples = listed(labels.dropna().unique().tolist()[:EXAMPLE_CLASSES])
        raise ValueError(
            f"--family binomial needs two classes, but {args.target!r} has {labels.nunique():,}, "
            f"such as {examples}; see --family multinomial, or --trials"
        )
    if labels.dtype == np.float64 and ((labels % 1 == 0) & (labels.abs() < 2**53)).all():
        return labels.astype(np.int64)
    return labels
