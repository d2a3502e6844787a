"""Checks of the estimators' options."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from swar._common.options import check_choice, check_flag, check_float, check_int
from swar._common.warning import warn
from treed._features import MAX_LEVELS
from treed._posterior import (
    LOG_LINK_FAMILIES,
    MAX_CODES,
    MAX_COEFFICIENTS,
    MAX_LEAVES,
    MOVES,
    REVERSE_MOVES,
    Settings,
)
from treed._roles import DesignOptions

FAMILIES = ("gaussian", *LOG_LINK_FAMILIES)
MAX_CHAINS = 1024
MAX_STEPS = 10**12
MAX_DRAWS = 10**6
MAX_DEPTH_PENALTY = 1000
SCALE_RANGE = {"minimum": 1e-8, "maximum": 1e8}  # of c, φ and ν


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
        standardize=check_flag("standardize", options["standardize"]),
        max_bins=check_int("max_bins", options["max_bins"], minimum=2, maximum=MAX_CODES),
        max_levels=check_int("max_levels", options["max_levels"], minimum=2, maximum=MAX_LEVELS),
        max_regressors=check_int(
            "max_regressors", options["max_regressors"], maximum=MAX_COEFFICIENTS - 1
        ),
    )


def sampler_settings(options: dict[str, Any]) -> Settings:
    """The prior and the run."""

    def optional(check: Callable[..., Any], name: str, **limits: float) -> Any:
        return None if options[name] is None else check(name, options[name], **limits)

    return Settings(
        split_prob=check_float("split_prob", options["split_prob"], minimum=0, below=1),
        depth_penalty=check_float(
            "depth_penalty", options["depth_penalty"], minimum=0, maximum=MAX_DEPTH_PENALTY
        ),
        prior_scale=_auto_or_number("prior_scale", options["prior_scale"], **SCALE_RANGE),
        prior_mean=check_choice("prior_mean", options["prior_mean"], ("global", "zero")),
        min_samples_leaf=check_float("min_samples_leaf", options["min_samples_leaf"], above=0),
        max_depth=optional(check_int, "max_depth", maximum=2**31 - 1),
        max_leaves=optional(check_int, "max_leaves", minimum=1, maximum=MAX_LEAVES),
        n_chains=optional(check_int, "n_chains", minimum=1, maximum=MAX_CHAINS),
        n_steps=optional(check_int, "n_steps", minimum=1, maximum=MAX_STEPS),
        n_draws=optional(check_int, "n_draws", minimum=1, maximum=MAX_DRAWS),
        max_time=optional(check_float, "max_time", above=0),
        moves=_moves(options["moves"]),
        **(_family_settings(options) if "family" in options else {}),
    )


def _family_settings(options: dict[str, Any]) -> dict[str, Any]:
    family = check_choice("family", options["family"], FAMILIES)
    if options["exposure"] is not None and family == "gaussian":
        raise ValueError("exposure needs a family with a log link, not 'gaussian'; see offset")
    by_leaf = isinstance(options["dispersion"], str) and options["dispersion"] == "leaf"
    if by_leaf and family not in ("gamma", "negative_binomial"):
        raise ValueError(
            f"dispersion='leaf' needs family 'gamma' or 'negative_binomial', not {family!r}"
        )
    settings = {
        "sigma_df": check_float("sigma_df", options["sigma_df"], **SCALE_RANGE),
        "sigma_scale": _auto_or_number("sigma_scale", options["sigma_scale"], above=0),
        "dispersion": _auto_or_number(
            "dispersion", "auto" if by_leaf else options["dispersion"], **SCALE_RANGE
        ),
    }
    for name in _unused_by(family):
        del settings[name]
    return {**settings, "dispersion_by_leaf": by_leaf}


def _auto_or_number(name: str, value: object, **limits: float) -> float | None:
    if not isinstance(value, str):
        return check_float(name, value, **limits)
    if value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number, not {value!r}")
    return None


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


def _unused_by(family: str) -> dict[str, Any]:
    """The options of the other families, with their defaults."""
    if family == "gaussian":
        return {"dispersion": "auto"}
    return {"sigma_df": Settings.sigma_df, "sigma_scale": "auto"}


def warn_of_unused(options: dict[str, Any]) -> None:
    """Report each checked option that was set, but that this model has no use for."""
    unused = {}
    if "family" in options:
        unused[f"family={options['family']!r}"] = _unused_by(options["family"])
    if options["leaf"] == "constant":
        regress_on = options["regress_on"]
        if regress_on is not None and np.size(regress_on):
            unused["leaf='constant'"] = {"regress_on": "auto"}
        if "family" not in options and options["offset"] is None:
            reason = "a classifier's leaf='constant', whose prior is Dirichlet(1)"
            unused[reason] = {"prior_scale": "auto", "prior_mean": Settings.prior_mean}
    for reason, defaults in unused.items():
        for name, default in defaults.items():
            if not np.array_equal(options[name], default):
                warn(f"{name} has no effect with {reason}")


def seed_from(random_state: Any) -> int:
    """None draws from NumPy's global generator, as scikit-learn's estimators do."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    return check_int("random_state", random_state)
