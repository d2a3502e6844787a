"""Running tasks on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from swar._common.extras import require
from swar._common.tasks import TASKS_AHEAD, Control, Result, Shared, Task

MAX_RESENDS = 3


@dataclass
class _Job:
    """What every task needs. As one object, Dask neither splits it up nor searches it."""

    work: Callable[[Any, Any, Control], Any]
    shared: Any


def _run(task: Any, job: _Job) -> Any:
    return job.work(job.shared, task, Control())


def cluster_threads(client: Any) -> int:
    if not isinstance(client, require("distributed").Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    return max(1, sum(client.nthreads().values()))


def on_cluster(
    work: Callable[[Shared, Task, Control], Result],
    shared: Shared,
    tasks: Sequence[Task],
    client: Any,
) -> Generator[list[Result], None, None]:
    """Yield [result] for each task in order.

    `shared` goes to each worker once. Dask reruns a lost worker's tasks on the others; if every
    copy of `shared` is lost, it is sent again.
    """
    cluster_threads(client)
    finished = 0
    for resends_left in range(MAX_RESENDS, -1, -1):
        try:
            for results in _send_and_run(_Job(work, shared), tasks[finished:], client):
                finished += len(results)
                yield results
            return
        except CancelledError as error:
            if not resends_left or client.status != "running":
                raise ConnectionError(f"the Dask cluster lost the job: {error}") from error


def _send_and_run(job: _Job, tasks: Sequence[Any], client: Any) -> Generator[list[Any], None, None]:
    [sent] = client.scatter([job], broadcast=True, hash=False)
    window = TASKS_AHEAD * cluster_threads(client)
    pending: deque[Any] = deque()
    submitted = 0
    try:
        while pending or submitted < len(tasks):
            while submitted < len(tasks) and len(pending) < window:
                pending.append(client.submit(partial(_run, tasks[submitted]), sent, pure=False))
                submitted += 1
            yield [pending.popleft().result()]
    finally:
        if client.status == "running":
            client.cancel([*pending, sent])
