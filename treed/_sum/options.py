"""Checks of a sum's options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from swar._common.options import check_choice, check_float, check_int
from treed._arrays import MAX_CODES
from treed._data.features import NumericFeature
from treed._data.roles import DesignOptions
from treed._estimator.base import Training
from treed._estimator.options import (
    MAX_CHAINS,
    MAX_DRAWS,
    SCALE_RANGE,
    auto_or_number,
    check_family,
    optional,
    warn_of_other_families,
    warn_of_unused,
)
from treed._families.numbers import Tweedie
from treed._sum.variables import MOST_SPLIT_LEVELS, Coding, Variables

MAX_TREES = 10_000
MAX_SWEEPS = 10**9
MAX_PAIRS = 500
DEFAULT_PAIRS = 30
FAMILY_OPTIONS = {"dispersion": "auto", "variance_power": Tweedie.variance_power}


@dataclass(frozen=True)
class SumSettings:
    """None is chosen from the data, except that it is no bound for `max_interaction`."""

    max_interaction: int | None = 2
    max_pairs: int = DEFAULT_PAIRS
    pairs: list[Variables] | None = None
    monotone: dict[int, int] = field(default_factory=dict)  # the sign, by variable
    is_linear: bool = True
    dispersion: float | None = None
    n_trees: int | None = None
    n_chains: int | None = None
    n_sweeps: int | None = None
    n_draws: int | None = None
    max_time: float | None = None


def sum_design_options(options: dict[str, Any]) -> DesignOptions:
    return DesignOptions(
        split_on=None,
        regress_on=[],
        categorical=options["categorical"],
        exposure=options.get("exposure"),
        offset=options["offset"],
        trials=options.get("trials"),
        standardize=True,
        max_bins=check_int("max_bins", options["max_bins"], minimum=2, maximum=MAX_CODES),
        max_levels=None,
        max_regressors=0,
        has_round_cuts=True,
    )


def sum_settings(options: dict[str, Any]) -> SumSettings:
    """All but `pairs` and `monotone`, which need the table."""
    settings = SumSettings(
        max_interaction=optional(check_int, options, "max_interaction", minimum=1),
        max_pairs=check_int("max_pairs", options["max_pairs"], maximum=MAX_PAIRS),
        is_linear=check_choice("leaf", options["leaf"], ("linear", "constant")) == "linear",
        dispersion=_dispersion(options) if "family" in options else None,
        n_trees=optional(check_int, options, "n_trees", minimum=1, maximum=MAX_TREES),
        n_chains=optional(check_int, options, "n_chains", minimum=1, maximum=MAX_CHAINS),
        n_sweeps=optional(check_int, options, "n_sweeps", minimum=1, maximum=MAX_SWEEPS),
        n_draws=optional(check_int, options, "n_draws", minimum=1, maximum=MAX_DRAWS),
        max_time=optional(check_float, options, "max_time", above=0),
    )
    if options["pairs"] is not None and settings.max_interaction != 2:
        raise ValueError(f"pairs needs max_interaction=2, not {settings.max_interaction}")
    if options["pairs"] is not None or settings.max_interaction != 2:
        reason = (
            "pairs"
            if options["pairs"] is not None
            else f"max_interaction={settings.max_interaction}"
        )
        warn_of_unused(options, {"max_pairs": DEFAULT_PAIRS}, reason)
    return settings


def _dispersion(options: dict[str, Any]) -> float | None:
    family = check_family(options)
    dispersion = auto_or_number("dispersion", options["dispersion"], **SCALE_RANGE)
    warn_of_other_families(options, FAMILY_OPTIONS)
    return dispersion if family.has_dispersion else None


def with_constraints(
    settings: SumSettings, options: dict[str, Any], training: Training, coding: Coding
) -> SumSettings:
    """The settings with `pairs` and `monotone` in terms of variables."""

    def variable(option: str, reference: object) -> int:
        column = training.columns.position(reference, option)
        if column not in coding.columns:
            raise ValueError(
                f"{option} names {training.columns.names[column]!r}, which is no feature: it is "
                "the exposure, the offset or the trials, is constant, or was left out"
            )
        return coding.columns.index(column)

    given = {} if options["monotone"] is None else options["monotone"]
    if not isinstance(given, Mapping):
        raise TypeError(f"monotone must be a dict such as {{'age': -1}}, not {given!r}")
    monotone = {}
    for reference, sign in given.items():
        at = variable("monotone", reference)
        if check_int(f"monotone[{reference!r}]", sign, minimum=-1, maximum=1):
            if not isinstance(coding.features[at], NumericFeature):
                raise ValueError(
                    f"monotone names {reference!r}, a category, whose levels have no order"
                )
            monotone[at] = int(sign)
    if monotone and training.schema.n_outputs > 1:
        raise ValueError(
            f"monotone needs two classes, but the response has {training.schema.n_outputs}"
        )
    if options["pairs"] is None:
        return replace(settings, monotone=monotone)

    is_list = pd.api.types.is_list_like
    listed_pairs = list(options["pairs"]) if is_list(options["pairs"]) else [options["pairs"]]
    pairs = set()
    for pair in listed_pairs:
        variables = sorted({variable("pairs", name) for name in pair}) if is_list(pair) else []
        if len(variables) != 2:
            raise ValueError(
                f"each of pairs must be two columns, such as ('age', 'power'), not {pair!r}"
            )
        if variables[1] >= coding.n_split:
            raise ValueError(
                f"pairs names {coding.features[variables[1]].name!r}, but a category with over "
                f"{MOST_SPLIT_LEVELS} levels has only an effect for each level"
            )
        pairs.add(tuple(variables))
    check_int("the number of pairs", len(pairs), maximum=MAX_PAIRS)
    return replace(settings, monotone=monotone, pairs=sorted(pairs))
