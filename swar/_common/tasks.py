"""What a task and the code that runs it agree on."""

import threading
from typing import TypeVar

import numpy as np

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

TASKS_AHEAD = 4  # for each thread; bounds the results that wait in memory
POLL_SECONDS = 0.1


class Control:
    """A running task's line to its caller. Kernels poll `stop[0]` and return when it is set."""

    def __init__(self) -> None:
        self.stop = np.zeros(1, dtype=np.uint8)
        self.units_done = 0
        self._lock = threading.Lock()

    def advance(self, units: int) -> None:
        """Count finished work, in the units of `map_tasks`'s `total`."""
        with self._lock:
            self.units_done += units
