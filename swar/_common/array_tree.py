"""Nested records of arrays as a JSON skeleton and a flat list, to store or to fingerprint."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from swar import _core
from swar._common.packed import PackedTexts
from swar._common.parallel import map_tasks

BLOCK_BYTES = 2**24


def flatten(record: object) -> tuple[Any, list[np.ndarray]]:
    """An array that the record holds twice is listed once."""
    arrays: list[np.ndarray] = []
    seen: dict[int, tuple[Any, Any]] = {}  # keeps each object, so that its id is not reused

    def skeleton(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, new_skeleton(value)
        return seen[id(value)][1]

    def new_skeleton(value: Any) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": value.tobytes().hex(), "dtype": value.dtype.str}
        if isinstance(value, np.ndarray) and value.dtype != object:
            arrays.append(np.ascontiguousarray(value))
            return {"array": len(arrays) - 1}
        if isinstance(value, np.ndarray):
            return {"texts": skeleton(PackedTexts.of(value))}
        if isinstance(value, pd.api.extensions.ExtensionArray):
            gaps = np.asarray(value.isna())
            return {"labels": skeleton((np.where(gaps, "", np.asarray(value, object)), gaps))}
        if is_dataclass(value) or hasattr(value, "_fields"):
            names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
            parts = {name: skeleton(getattr(value, name)) for name in names}
            return {"class": type(value).__name__, "fields": parts}
        if isinstance(value, Mapping):
            return {"mapping": {name: skeleton(value[name]) for name in sorted(value)}}
        return list(map(skeleton, value)) if isinstance(value, tuple | list) else value

    return skeleton(record), arrays


def rebuild(skeleton: Any, arrays: Sequence[np.ndarray], classes: Iterable[type]) -> Any:
    """The record that `flatten` was given, on these arrays. It may hold only these classes."""
    by_name = {each.__name__: each for each in (*classes, PackedTexts)}

    def value(part: Any) -> Any:
        match part:
            case {"scalar": digits, "dtype": dtype}:
                return np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case {"array": place}:
                return arrays[place]
            case {"texts": packed}:
                return value(packed)[:]
            case {"labels": [texts, gaps]}:
                return pd.Index(np.where(value(gaps), np.array(None), value(texts))).array
            case {"class": name, "fields": parts}:
                return by_name[name](**{field: value(each) for field, each in parts.items()})
            case {"mapping": parts}:
                return {name: value(each) for name, each in parts.items()}
        return tuple(map(value, part)) if isinstance(part, list) else part

    return value(skeleton)


def checksums(arrays: Sequence[np.ndarray], n_jobs: int | None = None) -> list[list[int]]:
    """For each array, the checksum of each block of its bytes."""
    data = [array.reshape(-1).view(np.uint8) for array in arrays]
    starts = [range(0, len(each), BLOCK_BYTES) for each in data]
    blocks = [each[at:][:BLOCK_BYTES] for each, own in zip(data, starts, strict=True) for at in own]
    found = map_tasks(lambda _, block, __: _core.checksum(block), None, blocks, n_jobs=n_jobs)
    sums = iter(list(found))
    return [[next(sums) for _ in own] for own in starts]


def fingerprint(record: object) -> str:
    """Equal for equal records."""
    skeleton, arrays = flatten(record)
    described = [skeleton, [(each.dtype.str, each.shape) for each in arrays], checksums(arrays)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()
