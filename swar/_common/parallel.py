"""An ordered map over tasks, on threads or on a Dask cluster.

The pool is made for each call, so a forked child inherits no dead threads. The calling thread
only waits, so it sees Ctrl-C at once and tells the kernels to stop.
"""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any

from swar._common.cluster import cluster_threads, on_cluster
from swar._common.options import check_int
from swar._common.tasks import POLL_SECONDS, TASKS_AHEAD, Control, Result, Shared, Task

MAX_THREADS = 1024
PROGRESS_DELAY_SECONDS = 1.0


def thread_count(n_jobs: int | None) -> int:
    """None or -1 is every core that this process may use, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    n_jobs = check_int("n_jobs", n_jobs, minimum=-MAX_THREADS, maximum=MAX_THREADS)
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of threads, or None for every core, not 0")
    if n_jobs > 0:
        return n_jobs
    from joblib import cpu_count  # heeds affinity and a container's quota, unlike os.cpu_count

    return max(1, cpu_count() + 1 + n_jobs)


def worker_count(n_jobs: int | None, client: Any) -> int:
    """How many tasks run at once."""
    return thread_count(n_jobs) if client is None else cluster_threads(client)


def map_tasks(
    work: Callable[[Shared, Task, Control], Result],
    shared: Shared,
    tasks: Sequence[Task],
    *,
    n_jobs: int | None,
    client: Any = None,
    label: str | None = None,
    total: int | None = None,
) -> Iterator[Result]:
    """Yield `work(shared, task, control)` for each task, in order.

    With a `label`, long work shows progress: in the units that `work` gives to
    `control.advance` where there is a `total`, and otherwise in tasks.
    """
    control = Control()
    if client is None:
        results = _on_threads(work, shared, tasks, control, thread_count(n_jobs))
    else:
        results = on_cluster(work, shared, tasks, client)
        total = None  # workers cannot reach this control
    with closing(results), progress_bar(label, total or len(tasks)) as bar:
        tasks_done = 0
        for finished in results:
            tasks_done += len(finished)
            if not bar.disable:
                bar.update((control.units_done if total else tasks_done) - bar.n)
            yield from finished


def progress_bar(label: str | None, total: int) -> Any:
    """A bar on stderr that appears once work proves long, on a terminal or in a notebook."""
    from tqdm import tqdm  # tqdm.auto warns in a notebook that lacks ipywidgets

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=label,
        total=total,
        disable=not (label and is_watched),
        delay=PROGRESS_DELAY_SECONDS,
        leave=False,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
    )


def _on_threads(
    work: Callable[[Shared, Task, Control], Result],
    shared: Shared,
    tasks: Sequence[Task],
    control: Control,
    threads: int,
) -> Generator[list[Result], None, None]:
    """Yield [result] for each task in order, and [] now and then while waiting."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="swar")
    pending: deque[Future[Result]] = deque()
    submitted = 0
    try:
        while pending or submitted < len(tasks):
            while submitted < len(tasks) and len(pending) < threads * TASKS_AHEAD:
                pending.append(_start(pool, work, shared, tasks[submitted], control))
                submitted += 1
            wait([pending[0]], timeout=POLL_SECONDS)
            yield [pending.popleft().result()] if pending[0].done() else []
    finally:
        control.stop[0] = 1
        pool.shutdown(cancel_futures=True)


def _start(pool: ThreadPoolExecutor, work: Callable[..., Result], *args: Any) -> Future[Result]:
    try:
        return pool.submit(work, *args)
    except RuntimeError as error:  # Python's report that a thread's stack could not be allocated
        raise MemoryError(f"{error}; lower n_jobs or free some memory") from error
