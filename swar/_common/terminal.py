"""Users' text on a terminal, where an escape character in a name would be a command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from swar._common.printable import printable


@contextmanager
def printable_on_terminal() -> Iterator[None]:
    """Make all that goes to a terminal `printable`. A pipe or a file gets the exact text."""
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    stream: Any = _PrintableStream(sys.stdout) if is_terminal else sys.stdout
    with redirect_stdout(stream):
        yield


class _PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
