"""Replacing a file so that a fault leaves the earlier one whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swar._common.signals import cleanup_before_exit

PathLike = str | os.PathLike[str]

LEFT_BY_WINDOWS = ("desktop.ini", "thumbs.db")


def check_writable(path: PathLike) -> Path:
    """The file that writing to `path` would replace, links followed."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder, not a file", os.fspath(path))
    if not (target.parent.is_dir() or Path(path).exists()):  # Windows' NUL lies in no folder
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    return target


def check_folder(path: PathLike) -> Path:
    """The folder that results would go to, links followed. It need not exist yet."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "is a file, not a folder", os.fspath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    return target


def names_in(folder: Path) -> list[str]:
    """In the same order on every system. A folder that does not exist is empty."""
    names = (path.name for path in folder.iterdir()) if folder.is_dir() else ()
    return sorted(name for name in names if name.lower() not in LEFT_BY_WINDOWS)


def check_not_input(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse to write a result over a file that it is made from."""
    if not output:
        return
    for source in filter(None, inputs):
        if Path(output).is_file() and Path(source).exists() and Path(output).samefile(source):
            raise ValueError(f"writing {output} would overwrite the input; give another name")
        if Path(source).resolve() in Path(output).resolve().parents:
            raise ValueError(
                f"{output} would become a part of the input {source}; put it elsewhere"
            )


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` if the block succeeds."""
    target = check_writable(path)
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a device or a pipe is written to, never replaced
        return
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    with cleanup_before_exit(), naming_faults(path, temporary):
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            move(temporary, target, path)
        finally:
            temporary.unlink(missing_ok=True)


def move(source: Path, target: Path, shown: PathLike) -> None:
    """Rename, over any file at `target`. Windows refuses while either is open, and says only
    "Access is denied"."""
    try:
        source.replace(target)
    except PermissionError as error:
        cause = "cannot be replaced: it is open in another program, or is not yours to change"
        raise PermissionError(error.errno, cause, os.fspath(shown)) from error


@contextmanager
def naming_faults(path: PathLike, temporary: PathLike = "") -> Iterator[None]:
    """An error that names no file, as a full disk's does, or only `temporary`, names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, os.fspath(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
