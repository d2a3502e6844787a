"""Checks of the single tree's options."""

from typing import Any

import numpy as np
import pandas as pd

from swar._common.options import check_choice, check_flag, check_float, check_int
from treed._arrays import MAX_CODES, MAX_COEFFICIENTS, MAX_LEVELS
from treed._data.roles import DesignOptions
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
from treed._tree.posterior import MAX_LEAVES, MOVES, REVERSE_MOVES, Settings

FAMILY_OPTIONS = {
    "sigma_df": Settings.sigma_df,
    "sigma_scale": "auto",
    "dispersion": "auto",
    "variance_power": Tweedie.variance_power,
}
MAX_STEPS = 10**12
MAX_DEPTH_PENALTY = 1000


def design_options(options: dict[str, Any]) -> DesignOptions:
    """The options that shape the design. Column names are checked against the table later."""
    regress_on = options["regress_on"]
    if check_choice("leaf", options["leaf"], ("linear", "constant")) == "constant":
        regress_on = []
    return DesignOptions(
        split_on=options["split_on"],
        regress_on=regress_on,
        categorical=options["categorical"],
        exposure=options.get("exposure"),
        offset=options["offset"],
        trials=options.get("trials"),
        standardize=check_flag("standardize", options["standardize"]),
        max_bins=check_int("max_bins", options["max_bins"], minimum=2, maximum=MAX_CODES),
        max_levels=check_int("max_levels", options["max_levels"], minimum=2, maximum=MAX_LEVELS),
        max_regressors=check_int(
            "max_regressors", options["max_regressors"], maximum=MAX_COEFFICIENTS - 1
        ),
    )


def sampler_settings(options: dict[str, Any]) -> Settings:
    """The prior and the run."""
    return Settings(
        split_prob=check_float("split_prob", options["split_prob"], minimum=0, below=1),
        depth_penalty=check_float(
            "depth_penalty", options["depth_penalty"], minimum=0, maximum=MAX_DEPTH_PENALTY
        ),
        prior_scale=auto_or_number("prior_scale", options["prior_scale"], **SCALE_RANGE),
        prior_mean=check_choice("prior_mean", options["prior_mean"], ("global", "zero")),
        min_samples_leaf=check_float("min_samples_leaf", options["min_samples_leaf"], above=0),
        max_depth=optional(check_int, options, "max_depth", maximum=2**31 - 1),
        max_leaves=optional(check_int, options, "max_leaves", minimum=1, maximum=MAX_LEAVES),
        n_chains=optional(check_int, options, "n_chains", minimum=1, maximum=MAX_CHAINS),
        n_steps=optional(check_int, options, "n_steps", minimum=1, maximum=MAX_STEPS),
        n_draws=optional(check_int, options, "n_draws", minimum=1, maximum=MAX_DRAWS),
        max_time=optional(check_float, options, "max_time", above=0),
        moves=_moves(options["moves"]),
        **(_family_settings(options) if "family" in options else {}),
    )


def _family_settings(options: dict[str, Any]) -> dict[str, Any]:
    family = check_family(options)
    by_leaf = isinstance(options["dispersion"], str) and options["dispersion"] == "leaf"
    if by_leaf and not family.has_leaf_dispersion:
        raise ValueError(
            "dispersion='leaf' needs family 'gamma' or 'negative_binomial', "
            f"not {options['family']!r}"
        )
    settings = {
        "sigma_df": check_float("sigma_df", options["sigma_df"], **SCALE_RANGE),
        "sigma_scale": auto_or_number("sigma_scale", options["sigma_scale"], above=0),
        "dispersion": auto_or_number(
            "dispersion", "auto" if by_leaf else options["dispersion"], **SCALE_RANGE
        ),
    }
    used = {name: value for name, value in settings.items() if name in family.options}
    return used | {"dispersion_by_leaf": by_leaf}


def _moves(names: Any) -> tuple[str, ...]:
    if not pd.api.types.is_list_like(names):
        raise TypeError(f"moves must be a tuple of names from {MOVES}, not {names!r}")
    chosen = {check_choice("each of moves", name, MOVES) for name in names}
    if "grow" not in chosen:
        raise ValueError(f"moves must include 'grow' and 'prune', but is {names!r}")
    for move, reverse in REVERSE_MOVES:
        if (move in chosen) != (reverse in chosen):
            raise ValueError(
                f"moves must have both {move!r} and its reverse {reverse!r}, or neither"
            )
    return tuple(move for move in MOVES if move in chosen)


def warn_of_unused_options(options: dict[str, Any]) -> None:
    if "family" in options:
        warn_of_other_families(options, FAMILY_OPTIONS)
    if options["leaf"] == "constant":
        regress_on = options["regress_on"]
        if regress_on is not None and np.size(regress_on):
            warn_of_unused(options, {"regress_on": "auto"}, "leaf='constant'")
        if "family" not in options and options["offset"] is None:
            unused = {"prior_scale": "auto", "prior_mean": Settings.prior_mean}
            warn_of_unused(
                options, unused, "a classifier's leaf='constant', whose prior is Dirichlet(1)"
            )
