"""Arrays from a model file, with their ranges checked."""

from typing import Any

import numpy as np

from swar._common.model_file import StoredModel
from treed._arrays import Floats, Indices

Shape = tuple[int | None, ...]


def expect(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(fault)


def stored_floats(stored: StoredModel, name: str, shape: Shape, minimum: float = -np.inf) -> Floats:
    array = stored.array(name, np.float64, shape)
    expect(np.isfinite(array) & (array >= minimum), f"{name!r} holds a number out of range")
    return array


def stored_weights(stored: StoredModel, name: str) -> Floats:
    weights = stored_floats(stored, name, (None,))
    expect(len(weights) > 0 and weights.min() > 0, f"{name!r} must hold positive numbers")
    return weights


def stored_indices(stored: StoredModel, name: str, shape: Shape, length: int) -> Indices:
    array = stored.array(name, np.int32, shape)
    expect(array.size > 0, f"{name!r} is empty")
    expect((array >= 0) & (array < length), f"{name!r} holds an index out of range")
    return array
