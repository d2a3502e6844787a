"""Warnings that point at the caller's own line, however deep in the packages they arise."""

import warnings
from inspect import currentframe
from traceback import walk_stack

PACKAGES = ("swar.", "treed.")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    outside = (at for at, name in enumerate(modules, 1) if not name.startswith(PACKAGES))
    warnings.warn(message, category, stacklevel=next(outside, 1))
