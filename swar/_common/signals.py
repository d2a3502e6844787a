"""Letting SIGTERM clean up as Ctrl-C does."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
CLEANUP_SECONDS = 1.0  # `timeout` signals twice, and the second must not break off the cleaning


@contextmanager
def cleanup_before_exit() -> Iterator[None]:
    """A signal that would end the process first unwinds the block, and then ends it.

    A signal that the program handles or ignores stays the program's. Only the main thread can
    take one, so elsewhere this does nothing.
    """
    ending = ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else []
    taken = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    received, received_at = 0, -math.inf

    def unwind(number: int, _: object) -> None:
        nonlocal received, received_at
        if time.monotonic() > received_at + CLEANUP_SECONDS:
            received, received_at = number, time.monotonic()
            raise KeyboardInterrupt

    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received)
            raise SystemExit(128 + received)  # a container's first process survives its signal
