"""`treed fit`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from swar._common.cli import cluster_client, table_options
from swar._common.frames import listed
from swar._common.tables import Table, read_table
from treed._base import TreedEstimator
from treed._cli import MODEL_OPTIONS
from treed._estimators import TreedClassifier, TreedRegressor

CLASS_FAMILIES = ("binomial", "multinomial")
EXAMPLE_CLASSES = 5
ROLE_FLAGS = ("target", "weight", "exposure", "offset")
LIST_FLAGS = ("features", "drop", "categorical", "split_on", "regress_on")


def run(args: Namespace) -> None:
    table = read_table(args.table, **table_options(args))
    _respell_columns(args, table)
    roles = _given_roles(args)
    features = [name for name in args.features or table.columns if name not in roles]
    if not features:
        raise ValueError(f"{args.table}: no column is left to be a feature")
    model = _estimator(args, features)
    numbers = [name for name in (args.exposure, args.offset) if name is not None]
    X = pd.DataFrame(
        {name: _feature(table, name, args) for name in table.columns if name in features}
        | {name: table.numbers(name) for name in numbers},
        copy=False,
    )
    y, weights = _target(table, args), None if args.weight is None else table.numbers(args.weight)
    columns = table.columns
    del table  # its text is larger than the arrays
    with cluster_client(args) as client:
        model.fit(X, y, weights, client=client)
    model.save(args.output)

    roles |= model._forest.design.roles()
    width = max(map(len, columns))
    print("Columns\n-------")
    print(*(f"{name:<{width}}  {roles.get(name, 'not used')}" for name in columns), sep="\n")
    print(f"\n{model.summary()}\n\nSaved to {args.output}")


def _respell_columns(args: Namespace, table: Table) -> None:
    """Give every column that a flag names the file's own spelling."""
    for flag in (*ROLE_FLAGS, *LIST_FLAGS):
        if (given := getattr(args, flag)) is not None:
            spelled = table.find(given) if flag in ROLE_FLAGS else list(map(table.find, given))
            setattr(args, flag, spelled)


def _given_roles(args: Namespace) -> dict[str, str]:
    """The columns that are not features, and what each is instead."""
    roles: dict[str, str] = {}
    named = [(getattr(args, flag), flag) for flag in ROLE_FLAGS]
    for name, flag in named + [(name, "drop") for name in args.drop or []]:
        if name is not None and roles.setdefault(name, flag) != flag:
            raise ValueError(f"column {name!r} is named in both --{roles[name]} and --{flag}")
    if args.target in (args.features or []):
        raise ValueError(f"column {args.target!r} is named in both --target and --features")
    return {name: "dropped" if flag == "drop" else flag for name, flag in roles.items()}


def _estimator(args: Namespace, features: list[str]) -> TreedEstimator:
    options = {name: getattr(args, name) for name in MODEL_OPTIONS if name in args}
    options |= {"offset": args.offset, "n_jobs": args.n_jobs, "random_state": args.seed}
    options |= {"split_on": args.split_on, "regress_on": args.regress_on or "auto"}
    options["categorical"] = [name for name in args.categorical or [] if name in features]
    if args.family not in CLASS_FAMILIES:
        return TreedRegressor(family=args.family, exposure=args.exposure, **options)
    for flag in ("exposure", "dispersion"):
        if getattr(args, flag, None) is not None:
            raise ValueError(f"--{flag} is for counts and amounts, not for --family {args.family}")
    return TreedClassifier(**options)


def _feature(table: Table, name: str, args: Namespace) -> Any:
    return table.text(name) if name in (args.categorical or []) else table.infer(name)


def _target(table: Table, args: Namespace) -> pd.Series:
    if args.family not in CLASS_FAMILIES:
        return pd.Series(table.numbers(args.target), name=args.target)
    labels = pd.Series(_feature(table, args.target, args), name=args.target)
    if args.family == "binomial" and labels.nunique() > 2:
        examples = listed(labels.dropna().unique().tolist()[:EXAMPLE_CLASSES])
        raise ValueError(
            f"--family binomial needs two classes, but {args.target!r} has {labels.nunique():,}, "
            f"such as {examples}; see --family multinomial"
        )
    if labels.dtype == np.float64 and ((labels % 1 == 0) & (labels.abs() < 2**53)).all():
        return labels.astype(np.int64)
    return labels
