"""Checks of the options that all estimators have."""

from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from swar._common.options import check_choice, check_float, check_int
from swar._common.warning import warn
from treed._families.family import Family
from treed._families.numbers import NUMBER_FAMILIES, Tweedie

Column: TypeAlias = str | int
ColumnList: TypeAlias = Column | Sequence[Column]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Documented = TypeVar("Documented")

MAX_CHAINS = 1024
MAX_DRAWS = 10**6
SCALE_RANGE = {"minimum": 1e-8, "maximum": 1e8}  # of c, φ and ν


def check_family(options: dict[str, Any]) -> Family:
    name = check_choice("family", options["family"], NUMBER_FAMILIES)
    family = NUMBER_FAMILIES[name]
    if options["exposure"] is not None and not family.link.takes_exposure:
        other = "trials" if family.has_trials else "offset"
        raise ValueError(f"exposure needs a family with a log link, not {name!r}; see {other}")
    if options["trials"] is not None and not family.has_trials:
        raise ValueError(f"trials needs family='binomial', not {name!r}")
    if options["trials"] is None and family.has_trials:
        raise ValueError(
            "family='binomial' needs trials, the column that says out of how many. For one yes or "
            "no in each row, use a classifier"
        )
    Tweedie(options["variance_power"])  # which checks it
    return family


def optional(check: Callable[..., Any], options: dict[str, Any], name: str, **limits: float) -> Any:
    return None if options[name] is None else check(name, options[name], **limits)


def auto_or_number(name: str, value: object, **limits: float) -> float | None:
    if not isinstance(value, str):
        return check_float(name, value, **limits)
    if value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number, not {value!r}")
    return None


def warn_of_unused(options: dict[str, Any], defaults: dict[str, Any], reason: str) -> None:
    """Report each of the options in `defaults` that was set, as this model has no use for it."""
    for name, default in defaults.items():
        if not np.array_equal(options[name], default):
            warn(f"{name} has no effect with {reason}")


def warn_of_other_families(options: dict[str, Any], defaults: dict[str, Any]) -> None:
    used = NUMBER_FAMILIES[options["family"]].options
    unused = {name: default for name, default in defaults.items() if name not in used}
    warn_of_unused(options, unused, f"family={options['family']!r}")


def seed_from(random_state: Seed) -> int:
    """None draws from NumPy's global generator, as scikit-learn's estimators do."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    return check_int("random_state", random_state)


def check_level(level: object) -> float:
    return check_float("level", level, above=0, below=1)


def with_docs(**parts: str) -> Callable[[Documented], Documented]:
    """Put text that several docstrings share where one has its name in braces."""

    def decorate(documented: Documented) -> Documented:
        # Python 3.13 and later strip a docstring's indent, but not another string's.
        text = cleandoc(documented.__doc__ or "")
        for name, part in parts.items():
            text = text.replace(f"{{{name}}}", cleandoc(part))
        documented.__doc__ = text
        return documented

    return decorate
