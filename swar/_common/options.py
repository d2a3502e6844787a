"""Checks of single options. Each returns the value as a plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

Choice = TypeVar("Choice")

INT64_MAX = 2**63 - 1


def check_int(name: str, value: object, *, minimum: int = 0, maximum: int = INT64_MAX) -> int:
    """A whole number from `minimum` to `maximum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum:,}, not {number}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, not {number}")
    return number


def check_float(
    name: str,
    value: object,
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    above: float = -math.inf,
    below: float = math.inf,
) -> float:
    """A finite number. It may equal `minimum` or `maximum`, but not `above` or `below`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    for holds, requirement in (
        (math.isfinite(number), "finite"),
        (number >= minimum, f"at least {minimum:g}"),
        (number <= maximum, f"at most {maximum:g}"),
        (number > above, f"above {above:g}"),
        (number < below, f"below {below:g}"),
    ):
        if not holds:
            raise ValueError(f"{name} must be {requirement}, not {number!r}")
    return number


def check_choice(name: str, value: object, choices: Collection[Choice]) -> Choice:
    """One of `choices`, which are words or None."""
    if value is None or isinstance(value, str):
        for choice in choices:
            if choice == value:
                return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(name: str, value: object) -> bool:
    """True or False; text such as "no" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


def spelled(name: str, value: object) -> str:
    """An option as both a programmer and a command-line user would give it, for a message."""
    return f"{name}={value!r} ({flag(name)} {value!r})"
