"""Long calls into NumPy and pandas, which cannot hear Ctrl-C, made so that their caller can."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import numpy as np

from swar._common.tasks import POLL_SECONDS

Result = TypeVar("Result")

QUICK_ROWS = 2**19  # so many numbers are sorted in a tenth of a second
QUICK_TEXTS = 2**15  # and so many texts


def interruptibly(rows: int, call: Callable[..., Result], *args: Any, **options: Any) -> Result:
    """`call`, which must release the GIL and change nothing. Ctrl-C leaves it to end unheeded."""
    if rows <= QUICK_ROWS:
        return call(*args, **options)
    return started(call, *args, **options)()


def started(call: Callable[..., Result], *args: Any, **options: Any) -> Callable[[], Result]:
    """Begin `call` on a thread of its own. The function that is returned waits for its result."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*args, **options))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        # A pool's thread would delay the exit.
        threading.Thread(
            target=copy_context().run, args=[run], name="swar-sort", daemon=True
        ).start()
    except RuntimeError:  # there is no memory for its stack
        run()
    return partial(awaited, outcome)


def awaited(outcome: Future[Result]) -> Result:
    """In short waits, since on Windows Ctrl-C does not end one."""
    while not outcome.done():
        wait([outcome], timeout=POLL_SECONDS)
    return outcome.result()


def sorted_places(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`searchsorted`, in short pieces."""
    if len(wanted) <= QUICK_TEXTS:
        return ascending.searchsorted(wanted)
    pieces = np.array_split(wanted, len(wanted) // QUICK_TEXTS + 1)
    return np.concatenate([ascending.searchsorted(piece) for piece in pieces])


def stable_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort. Python's texts are compared under the GIL, so they go in short pieces."""
    if values.dtype != object or len(values) <= QUICK_TEXTS:
        return interruptibly(len(values), np.argsort, values, kind="stable")
    if (values[:-1] <= values[1:]).all():  # as a file's ids come
        return np.arange(len(values))
    bounds = np.sort(np.random.default_rng(0).choice(values, 4 * len(values) // QUICK_TEXTS))
    buckets = sorted_places(bounds, values)
    parts = np.split(stable_order(buckets), np.cumsum(np.bincount(buckets))[:-1])
    return np.concatenate([part[np.argsort(values[part], kind="stable")] for part in parts])
