"""A folder of Parquet parts that all come from one job, which may be stopped and run again."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swar._common.paths import PathLike, check_folder, move, names_in

SUCCESS = "_SUCCESS"
KEY_DIGITS = 16
# A part, or the mark that a job leaves before its first part.
OF_A_JOB = re.compile(rf"(?:part-\d+|_job)-([0-9a-f]{{{KEY_DIGITS}}})(?:\.parquet)?")


def part_path(folder: Path, key: str, number: int) -> Path:
    return folder / f"part-{number:06}-{key}.parquet"


@contextmanager
def job_folder(path: PathLike, key: str, count: int, overwrite: bool) -> Iterator[Path]:
    """Where job `key` keeps its parts. Once the block has written all of them, they are at `path`.

    A job that replaces another works in a hidden folder beside it, and they then change places.
    """
    folder = check_folder(path)
    beside = folder.with_name(f".{folder.name}.next-{key}")
    others = _jobs_in(folder) - {key}
    if others and not overwrite:
        raise _taken(path)
    is_replacing = bool(others) or (beside.exists() and not _jobs_in(folder))
    own = beside if is_replacing else folder
    own.mkdir(exist_ok=True)
    mark = own / f"_job-{key}"
    mark.touch()
    if _jobs_in(own) != {key}:  # another began at the same moment
        mark.unlink()
        raise _taken(path)
    if not all(part_path(own, key, number).exists() for number in range(count)):
        (own / SUCCESS).unlink(missing_ok=True)
    yield own
    for partial in own.glob(".*.partial"):  # what a kill left
        partial.unlink(missing_ok=True)
    (own / SUCCESS).touch()
    old = folder.with_name(f".{folder.name}.old")
    if is_replacing:
        if folder.exists():
            _retire(old, folder)
            shutil.copymode(folder, beside)
            move(folder, old, path)
        move(beside, folder, path)
    _retire(old, folder)
    for name in names_in(folder.parent):  # of jobs that were given up
        if re.fullmatch(rf"\.{re.escape(folder.name)}\.next-[0-9a-f]{{{KEY_DIGITS}}}", name):
            shutil.rmtree(folder.parent / name, ignore_errors=True)


def _jobs_in(folder: Path) -> set[str]:
    keys = set()
    for name in names_in(folder):
        if match := OF_A_JOB.fullmatch(name):
            keys.add(match[1])
        elif not name.startswith((".", "_")):
            raise ValueError(
                f"{folder} holds {name!r}, which is no part of swar's lists; give another folder"
            )
    return keys


def _taken(path: PathLike) -> ValueError:
    return ValueError(
        f"{path} holds the lists of another model or of other options; "
        "give another folder, or overwrite=True (--overwrite)"
    )


def _retire(old: Path, folder: Path) -> None:
    """Remove replaced lists. Hidden files that are not ours go on in `folder`."""
    for entry in old.iterdir() if old.exists() else ():
        if not (OF_A_JOB.fullmatch(entry.name) or entry.name.endswith((SUCCESS, ".partial"))):
            entry.replace(folder / entry.name)
    shutil.rmtree(old, ignore_errors=True)
