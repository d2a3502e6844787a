"""Warnings that point at the caller's own line, however deep in the packages they arise."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from traceback import walk_stack

PACKAGES = ("swar.", "treed.")
_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """The messages that this thread warns of in the block, each once, whatever the filters are."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if (notes := _notes.get()) is not None:
        if message in notes:
            return
        notes.append(message)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    outside = (at for at, name in enumerate(modules, 1) if not name.startswith(PACKAGES))
    warnings.warn(message, category, stacklevel=next(outside, 1))
