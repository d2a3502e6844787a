"""What every benchmark suite uses: the data, clocks, peak memory and the report."""

import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swar import _core


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any


@dataclass(frozen=True)
class Bench:
    """One run's settings. `data` holds the folders logs/ and tables/."""

    data: Path
    threads: int
    repeats: int
    only: tuple[str, ...] = ()

    def wants(self, part: str) -> bool:
        """Whether --only lets this part of a suite run."""
        return not self.only or part in self.only

    def race(self, contenders: Mapping[str, Callable[[], Any]]) -> dict[str, Timed]:
        """Each contender's best time. They take turns, so that noise falls on all alike."""
        rounds = [
            {name: timed(work) for name, work in contenders.items()} for _ in range(self.repeats)
        ]
        return {
            name: min((times[name] for times in rounds), key=lambda run: run.seconds)
            for name in contenders
        }


def timed(work: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - start, result)


def in_fresh_process(work: Callable[..., Any], *args: Any) -> Any:
    """Call a module-level function where earlier work has left no memory behind."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def with_peaks(disk: Path, work: Callable[..., Any], *args: Any) -> tuple[Any, float, float]:
    """As `in_fresh_process`, with the peak gigabytes of memory that is no file's, and of space
    added on a disk. Both are sampled, since Linux keeps no high-water mark for them."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        process, before = pool.submit(os.getpid).result(), shutil.disk_usage(disk).used
        future, memory, space = pool.submit(work, *args), 0.0, 0.0
        while not wait([future], timeout=0.02).done:
            memory = max(memory, _status_megabytes("RssAnon", process) / 1000)
            space = max(space, (shutil.disk_usage(disk).used - before) / 1e9)
        return future.result(), memory, space


@dataclass
class Memory:
    """Resident megabytes of the whole process."""

    before: float
    peak: float = 0.0

    @property
    def added(self) -> float:
        return self.peak - self.before


@contextmanager
def peak_memory() -> Iterator[Memory]:
    """The peak during the block, by Linux's own count. Use it inside `in_fresh_process`."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    memory = Memory(_status_megabytes("VmRSS"))
    yield memory
    memory.peak = _status_megabytes("VmHWM")


def _status_megabytes(field: str, process: int | str = "self") -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def each_simd_level() -> Iterator[str]:
    """Switch to each level that this machine has, lowest first."""
    before = _core.simd_level()
    try:
        for level in _core.simd_levels():
            _core.set_simd_level(level)
            yield level
    finally:
        _core.set_simd_level(before)


def report(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print rows as a Markdown table."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(column, "")) for column in columns] for row in rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
    sys.stdout.flush()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)
