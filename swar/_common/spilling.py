"""Working on arrays that outgrow memory, by putting NumPy's large ones in mapped files.

The code that runs meanwhile is the usual code, so its results are the same to the bit. The system
keeps what it can of the files in memory, and writes out the rest.
"""

import mmap
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from swar import _core
from swar._common.options import check_int

LEAST_LIMIT = 16 * 10**6
ARRAYS_IN_MEMORY = 64  # an array stays there if so many like it fit the limit
SIZE = re.compile(r"(?i)\s*(\d+\.?\d*)\s*([kmgt])(i?)b?\s*")
ZEROS = bytes(2**20)

_limit: ContextVar[int] = ContextVar("memory_limit", default=sys.maxsize)


def byte_count(name: str, size: object) -> int:
    """From a number of bytes, or text such as "2GB" or "512MiB"."""
    if isinstance(size, str):
        if not (parts := SIZE.fullmatch(size)):
            raise ValueError(f"{name} must be a size with its unit, such as '2GB', not {size!r}")
        unit = (1024 if parts[3] else 1000) ** (1 + "kmgt".index(parts[2].lower()))
        size = int(float(parts[1]) * unit)
    return check_int(f"{name}, in bytes,", size, minimum=LEAST_LIMIT)


def window_bytes() -> int:
    """How much of an array may be touched at random in one pass."""
    return _limit.get() // 2


@contextmanager
def spilling(folder: Path, limit: int) -> Iterator[None]:
    """Other threads take part only if they run in a copy of this context."""
    faults: list[BaseException] = []

    def provide(size: int) -> mmap.mmap | None:
        try:
            return _scratch(folder, size)
        except BaseException as fault:  # NumPy can only report a lack of memory
            faults.append(fault)
            return None

    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    functions = vars(import_module(f"{core}._multiarray_umath"))["_ARRAY_API"]  # as C code gets it
    handler = _core.spilling_handler(limit // ARRAYS_IN_MEMORY, provide)
    usual, token = _core.set_numpy_handler(functions, handler), _limit.set(limit)
    try:
        yield
    finally:
        _limit.reset(token)
        _core.set_numpy_handler(functions, usual)
        if faults:
            raise faults[0] from None


def _scratch(folder: Path, size: int) -> mmap.mmap:
    """The system removes the file, even after a kill; only Windows lists it meanwhile. Its space
    is taken at once, since a write to a mapped hole on a full disk would end the process."""
    try:
        with TemporaryFile(dir=folder, prefix=".", buffering=0) as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            while os.fstat(file.fileno()).st_size < size:
                file.write(ZEROS)
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        cause = f"{error.strerror}, for {size:,} more bytes of working space"
        raise OSError(error.errno, cause, os.fspath(folder)) from None
