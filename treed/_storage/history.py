"""What the chains did, in a model file."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.model_file import StoredModel
from swar._common.options import check_flag, check_int
from treed._reports.history import AnyTraces, ChainHistory
from treed._storage.checks import expect, stored_floats
from treed._storage.schema import named_arrays


def history_entries(history: ChainHistory[Any]) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Its part of the header, and its arrays."""
    header = {name: getattr(history, name) for name in ("moves", "n_steps", "timed_out")}
    arrays = {"proposed": history.proposed, "accepted": history.accepted}
    return header | {"n_warmup": history.traces.n_warmup}, arrays | named_arrays(
        trace=history.traces
    )


def load_history(stored: StoredModel, kind: type[AnyTraces]) -> ChainHistory[AnyTraces]:
    header = stored.header
    steps = stored.array("trace_steps", np.int64, (None, None))
    expect(len(steps), "it has no chain")
    moves = [str(move) for move in header["moves"]]
    scores = [field.name for field in fields(kind) if field.name.startswith("log_")]
    return ChainHistory(
        traces=kind(
            steps=steps,
            n_leaves=stored.array("trace_n_leaves", np.int32, steps.shape),
            n_warmup=check_int("n_warmup", header["n_warmup"], maximum=steps.shape[1] - 1),
            **{name: stored_floats(stored, f"trace_{name}", steps.shape) for name in scores},
        ),
        moves=moves,
        proposed=stored.array("proposed", np.int64, (len(steps), len(moves))),
        accepted=stored.array("accepted", np.int64, (len(steps), len(moves))),
        n_steps=check_int("n_steps", header["n_steps"]),
        timed_out=check_flag("timed_out", header["timed_out"]),
    )
