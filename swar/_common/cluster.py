"""Running tasks on a Dask cluster, whose workers may come and go."""

import math
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from swar._common.extras import require
from swar._common.tasks import POLL_SECONDS, TASKS_AHEAD, Control, Result, Shared, Task
from swar._common.warning import warn

MAX_RESENDS = 3  # in a row, with no task finished between them
MIN_TASKS_AHEAD = 64  # an adaptive cluster grows only for the work that it can see
RECOUNT_SECONDS = 1.0
NOTICE_SECONDS = 20.0
REPLACEMENT_SECONDS = 60.0
RESULT_POLL_SECONDS = 0.005


@dataclass
class _Job:
    """What every task needs. As one object, Dask neither splits it up nor searches it."""

    work: Callable[[Any, Any, Control], Any]
    shared: Any


def cluster_threads(client: Any) -> int:
    if not isinstance(client, require("distributed").Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise TypeError("client must be a distributed.Client without asynchronous=True")
    if client.status != "running":
        raise ConnectionError(f"the Dask client is {client.status}, and has no scheduler")
    return max(1, sum(client.nthreads().values()))


def on_cluster(
    work: Callable[[Shared, Task, Control], Result],
    shared: Shared,
    tasks: Sequence[Task],
    client: Any,
) -> Generator[list[Result], None, None]:
    """Yield [result] for each task in order. A task may run twice, and must allow that.

    `shared` is sent once, and workers that join later fetch it from the others. Dask reruns a lost
    worker's tasks; if every copy of `shared` is lost, it is sent again.
    """
    cluster_threads(client)
    finished, losses = 0, 0
    while finished < len(tasks):
        try:
            _await_worker(client, REPLACEMENT_SECONDS if losses else math.inf)
            for results in _send_and_run(_Job(work, shared), tasks[finished:], client):
                finished, losses = finished + 1, 0
                yield results
        except require("distributed").KilledWorker:
            raise _workers_died() from None
        except CancelledError:
            if client.status != "running":
                raise ConnectionError("the connection to the Dask scheduler was lost") from None
            if (losses := losses + 1) > MAX_RESENDS:
                raise _workers_died() from None


def _workers_died() -> ConnectionError:
    return ConnectionError(
        "the Dask workers died while they ran this job, most often for lack of memory; "
        "see their logs, and give each one more memory or fewer threads"
    )


def _await_worker(client: Any, seconds: float) -> None:
    """Data can only be sent to a worker, and an adaptive cluster only starts one for a task."""
    probe, has_warned = client.submit(int, pure=False), False
    try:
        start = time.monotonic()
        while not _is_done_within(probe, RECOUNT_SECONDS):
            if client.nthreads():  # they are busy
                start = time.monotonic()
            elif time.monotonic() - start > seconds:
                raise _workers_died()
            elif time.monotonic() - start > NOTICE_SECONDS and not has_warned:
                has_warned = True
                warn("the Dask cluster has no workers yet; waiting for one")
        probe.result()
    finally:
        probe.release()


def _send_and_run(job: _Job, tasks: Sequence[Any], client: Any) -> Generator[list[Any], None, None]:
    [sent] = client.scatter([job], broadcast=True, hash=False)
    # Dask learns how long tasks take by their name, and queues a large group for any free worker.
    group = f"{getattr(job.work, '__name__', 'task').strip('_<>')}-{uuid.uuid4().hex}"
    pending: deque[Any] = deque()
    submitted, window, recount_at = 0, 0, 0.0
    try:
        while pending or submitted < len(tasks):
            if time.monotonic() >= recount_at:
                window = max(MIN_TASKS_AHEAD, TASKS_AHEAD * cluster_threads(client))
                recount_at = time.monotonic() + RECOUNT_SECONDS
            while submitted < len(tasks) and len(pending) < window:
                run = partial(_run, tasks[submitted])
                pending.append(client.submit(run, sent, key=(group, submitted)))
                submitted += 1
            if _is_done_within(pending[0], RECOUNT_SECONDS):
                yield [pending.popleft().result()]
    finally:
        if client.status == "running":
            client.cancel([*pending, sent])


def _is_done_within(future: Any, seconds: float) -> bool:
    """`distributed.wait` needs a default client, and a timeout of `result` also ends a download."""
    deadline = time.monotonic() + seconds
    while not future.done() and time.monotonic() < deadline:
        time.sleep(RESULT_POLL_SECONDS)
    return future.done()


def _run(task: Any, job: _Job) -> Any:
    """Dask only marks a running task as cancelled, also if its client dies. This stops it."""
    distributed = require("distributed")
    worker, control, ended = distributed.get_worker(), Control(), threading.Event()
    record = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            if record.state == "cancelled" or worker.status.name in ("closing", "closed"):
                control.stop[0] = 1

    threading.Thread(target=watch, name="swar-watch", daemon=True).start()
    try:
        return job.work(job.shared, task, control)
    finally:
        ended.set()
        if control.stop[0]:  # Dask may want the task after all, and must not take half a result
            raise distributed.Reschedule
