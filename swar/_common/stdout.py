"""A command's standard output, on a terminal and in a pipe."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from swar._common.printable import printable


@contextmanager
def guarded_stdout() -> Iterator[None]:
    """All that goes to a terminal is made `printable`, since an escape character in a name would
    be a command there. A pipe or a file gets the exact text, and a closed pipe raises
    BrokenPipeError on every system."""
    stream: Any = sys.stdout and _GuardedStream(sys.stdout)
    with redirect_stdout(stream):
        yield
        sys.stdout.flush()


class _GuardedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_terminal = stream, stream.isatty()

    def write(self, text: str) -> int:
        with self._naming_closed_pipe():
            self._stream.write(printable(text) if self._is_terminal else text)
        return len(text)

    def flush(self) -> None:
        with self._naming_closed_pipe():
            self._stream.flush()

    @contextmanager
    def _naming_closed_pipe(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # Windows says "Invalid argument"
            if error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(self.fileno()).st_mode):
                raise BrokenPipeError from error
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
