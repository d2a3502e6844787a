"""Writing every list to a folder of parts, here or on workers that map the index for themselves."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swar._common.array_tree import fingerprint
from swar._common.options import check_flag
from swar._common.output import write_table
from swar._common.parallel import Control, map_tasks, progress_bar
from swar._common.part_folder import KEY_DIGITS, job_folder, part_path
from swar._common.paths import PathLike
from swar._index.rows import Rows
from swar._models.fitting import Fittable, Fitted, fit_quietly, fitted_state, mapped_model
from swar._models.index_folder import HEADER, Generation
from swar._models.request import Asked, Request
from swar._scoring.filters import Filters

_preparing = threading.Lock()  # so that a worker's threads share one copy of a job's request


class Job:
    """What a worker is sent. For a mapped model that is a path, and for any other its log."""

    def __init__(self, model: Fittable, state: Fitted, asked: Asked) -> None:
        self._kind, self._params, self._asked = type(model), state.params, asked
        mapped, indexer = state.mapped, state.indexer
        self._source = (indexer.log, indexer.tables) if mapped is None else mapped.path
        self._request: Request | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_request": None}

    def request(self) -> Request:
        with _preparing:
            if self._request is None:
                self._request = Request.of(fitted_state(self._model()), self._asked)
            return self._request

    def _model(self) -> Fittable:
        model, source = self._kind(**self._params), self._source
        if not isinstance(source, Path):
            return fit_quietly(model, *source)
        if not (source / HEADER).is_file():  # on Windows, mapped files keep an old folder there
            raise ValueError(
                f"a worker cannot find {source}. Each needs the index at that path; if it has "
                "been built again since it was loaded, load it again"
            )
        if not (generation := Generation.at(source)).arrays:
            raise ValueError(f"a worker has another version of swar than that which built {source}")
        return mapped_model(model, generation)


def write_lists(
    model: Fittable, asked: Asked, path: PathLike, overwrite: bool, client: Any
) -> None:
    state, overwrite = fitted_state(model), check_flag("overwrite", overwrite)
    asked = _repeatable(asked)
    request = Request.of(state, asked)
    users = len(request.audience.codes)
    count = max(-(-users // request.block_size()), 1)
    key = _key(request, count)
    with job_folder(path, key, count, overwrite) as folder:
        parts = [
            (slice(users * at // count, users * (at + 1) // count), file)
            for at in range(count)
            if not (file := part_path(folder, key, at)).exists()
        ]
        if client is not None:
            job = Job(model, state, asked)
            list(map_tasks(_write_on_worker, job, parts, n_jobs=1, client=client, label="writing"))
            if not all(file.exists() for _, file in parts):
                raise ValueError(
                    f"the workers wrote to another {folder}; it must be shared storage"
                )
            return
        with progress_bar("writing", len(parts)) as bar:
            for places, file in parts:
                _write_part(request.for_users(places), file, model.n_jobs)
                bar.update()


def _write_on_worker(job: Job, part: tuple[slice, Path], control: Control) -> None:
    places, file = part
    _write_part(job.request().for_users(places), file, 1)


def _write_part(request: Request, file: Path, n_jobs: int | None) -> None:
    [frame] = request.frames(max(len(request.audience.codes), 1), n_jobs)
    write_table(frame, file)


def _repeatable(asked: Asked) -> Asked:
    """Workers read the options again, so an iterator must become a list."""

    def lasting(option: Any) -> Any:
        is_passing = isinstance(option, Iterator | type({}.keys()) | type({}.values()))
        return list(option) if is_passing else option

    filters = Filters(*map(lasting, asked.filters))
    return asked._replace(users=lasting(asked.users), filters=filters)


def _key(request: Request, count: int) -> str:
    """Equal where the parts are. A mapped index is known by the checksums that it has."""
    state, audience = request.state, request.audience
    model: Any = (state.index, state.scorer.terms)
    queries: list[Any] = list(request.queries)
    if state.mapped is not None:
        model = state.mapped.header["records"], state.mapped.header["arrays"]
        own = {id(array) for array in state.mapped.arrays}
        queries = [
            "mapped" if isinstance(part, Rows) and id(part.columns) in own else part
            for part in queries
        ]
    asked = audience.codes, audience.new, queries, request.n, request.reasons, count
    return fingerprint((type(state.scorer).__name__, model, asked))[:KEY_DIGITS]
