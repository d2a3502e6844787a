"""A folder whose contents are replaced at once: each version is a folder that a pointer names.

A folder cannot be renamed over another, and Windows cannot replace a file that is mapped.
"""

import errno
import os
import re
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from swar._common.paths import PathLike, atomic_path, check_folder, names_in, naming_faults
from swar._common.signals import cleanup_before_exit

POINTER, LOCK = "CURRENT", "LOCK"
GENERATION = re.compile(r"generation-[0-9a-f]{32}")
OWN_NAME = re.compile(rf"{POINTER}|{LOCK}(-journal)?|{GENERATION.pattern}|\..*")


def has_generations(path: PathLike) -> bool:
    """Also where the first was never finished."""
    names = names_in(Path(path).expanduser())
    return POINTER in names or LOCK in names or any(map(GENERATION.fullmatch, names))


def current_generation(folder: Path) -> Path:
    if not (folder / POINTER).exists():
        raise ValueError(f"{folder} is no index, or its first build did not finish")
    name = (folder / POINTER).read_text("utf-8", "replace").strip()
    if not GENERATION.fullmatch(name):
        raise ValueError(f"{folder} is damaged: its file {POINTER} names no generation")
    return folder / name


@contextmanager
def new_generation(path: PathLike) -> Iterator[Path]:
    """An empty folder to fill. It becomes the current one if the block succeeds."""
    folder = check_folder(path)
    is_new = not folder.exists()
    folder.mkdir(exist_ok=True)
    if others := [name for name in names_in(folder) if not OWN_NAME.fullmatch(name)]:
        raise ValueError(f"{path} is no index, since it holds {others[0]!r}; give another name")
    generation = folder / f"generation-{uuid.uuid4().hex}"
    with cleanup_before_exit(), naming_faults(path), ExitStack() as afterwards, _locked(folder):
        _remove_unused(folder)  # what a kill left
        try:
            generation.mkdir()
            yield generation
            _flush(generation)
            with atomic_path(folder / POINTER) as pointer:
                pointer.write_text(f"{generation.name}\n", "utf-8")
            _flush(folder, files=False)
        finally:
            _remove_unused(folder, generation)
            if is_new and not (folder / POINTER).exists():
                shutil.rmtree(folder, ignore_errors=True)
                if (folder / LOCK).exists():  # Windows keeps a file while it is open
                    afterwards.callback(_remove_with_lock, folder)


def _remove_with_lock(folder: Path) -> None:
    with suppress(OSError):  # another build has begun there
        (folder / LOCK).unlink()
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every system, and ends with its process."""
    try:
        connection = sqlite3.connect(folder / LOCK, timeout=0)
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        is_held = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        cause = "another process is building it" if is_held else f"cannot write there ({error})"
        raise OSError(errno.EBUSY if is_held else errno.EIO, cause, os.fspath(folder)) from None
    with closing(connection):
        yield


def _remove_unused(folder: Path, own: Path | None = None) -> None:
    """Readers keep what they have mapped. Where that bars its removal, the next build tries."""
    unused = [folder / name for name in names_in(folder) if GENERATION.fullmatch(name)]
    try:
        current = current_generation(folder)
        unused = [each for each in unused if each != current]
    except ValueError:
        if (folder / POINTER).exists():  # it is damaged, and any of them may be worth having
            unused = [each for each in unused if each == own]
    for each in unused:
        shutil.rmtree(each, ignore_errors=True)
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def _flush(folder: Path, *, files: bool = True) -> None:
    """So that after a power cut the pointer names nothing that is not on the disk."""
    for path in folder.iterdir() if files else ():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
