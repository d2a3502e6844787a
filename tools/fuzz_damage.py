"""Ways to damage a file. Each writes a changed copy, and says what it changed."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

WHOLE = [-1, 0, 1, 2, 3, 7, 254, 255, 256, 10**6, 2**31 - 1, -(2**31), 2**62, -(2**63)]
REAL = [0.0, -1.0, 0.5, 1e-300, 5e-324, 1e9, 1e149, -1e149, 1e308, -1e308, np.inf, np.nan]
OTHER = [None, True, False, "", "x", "\x1b[2J", "\ud800", [], [0], [0, 0], [[]], {}, 2**70, 10**400]
DTYPES = [
    "?",
    "u1",
    "i1",
    "i4",
    ">i4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    ">f8",
    "c8",
    "U2",
    "S2",
    "M8[s]",
]


def pick(generator: Generator, choices: Sequence[Any]) -> Any:
    return choices[generator.integers(len(choices))]


def damage_bytes(source: Path, path: Path, generator: Generator) -> str:
    """For a file of any format."""
    data, what = changed_bytes(source.read_bytes(), generator)
    path.write_bytes(data)
    return what


def changed_bytes(
    data: bytes, generator: Generator, within: int | None = None
) -> tuple[bytes, str]:
    start = int(generator.integers(min(len(data), within or len(data)) or 1))
    size, other = pick(generator, [1, 1, 2, 4, 8, 64]), generator.integers(len(data) or 1)
    pieces = {
        "random": (generator.bytes(size), size),
        "zeroed": (b"\0" * size, size),
        "filled": (b"\xff" * size, size),
        "digits": (b"9" * size, size),
        "copied": (data[other : other + size], size),
        "inserted": (generator.bytes(size), 0),
        "removed": (b"", size),
        "cut off": (b"", len(data)),
    }
    new, replaced = pieces[kind := pick(generator, list(pieces))]
    return data[:start] + new + data[start + replaced :], f"{size} bytes {kind} at {start}"


def damage_model(source: Path, path: Path, generator: Generator) -> str:
    """Mostly under sound checksums, which would otherwise catch everything."""
    way = generator.random()
    if way < 0.08:
        return damage_bytes(source, path, generator)
    if way < 0.16:
        return _damage_member(source, path, generator)
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    done = [
        _damage_header(header, generator) if way < 0.5 else _damage_array(arrays, generator)
        for _ in range(pick(generator, [1, 1, 1, 2, 3]))
    ]
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return "; ".join(done)


def _damage_member(source: Path, path: Path, generator: Generator) -> str:
    """An array's own header, or the compressed bytes of an archive that was packed again."""
    packed, method = io.BytesIO(), pick(generator, [0, 0, 0, 8, 12, 14])
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(packed, "w", method) as new:
        chosen, what = pick(generator, old.namelist()), ""
        for name in old.namelist():
            data = old.read(name)
            if name == chosen and not method:
                data, what = changed_bytes(data, generator, within=128)
            new.writestr(zipfile.ZipInfo(name), data, method)
    data, what = (
        changed_bytes(packed.getvalue(), generator) if method else (packed.getvalue(), what)
    )
    path.write_bytes(data)
    return f"{what} of {f'zip method {method}' if method else chosen}"


def _places(value: Any, trail: str = "") -> Iterator[tuple[Any, Any, str]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key, f"{trail}/{key}"
            yield from _places(value[key], f"{trail}/{key}")


def _damage_header(header: dict[str, Any], generator: Generator) -> str:
    places = list(_places(header))
    container, key, trail = pick(generator, places)
    if generator.random() < 0.1:
        del container[key]
        return f"{trail} removed"
    borrowed = [json.loads(json.dumps(holder[at])) for holder, at, _ in places]
    alike = [value for value in borrowed if type(value) is type(container[key])]
    container[key] = pick(generator, pick(generator, [WHOLE, REAL, OTHER, alike]))
    return f"{trail} = {ascii(container[key])[:60]}"


def _damage_array(arrays: dict[str, np.ndarray], generator: Generator) -> str:
    name = pick(generator, list(arrays))
    array = np.array(arrays.pop(name), ndmin=1)
    value = np.array(pick(generator, REAL if array.dtype.kind == "f" else WHOLE))
    axis, dtype = generator.integers(array.ndim), pick(generator, DTYPES)

    def put(places: Any) -> np.ndarray:
        array.flat[places] = value.astype(array.dtype)
        return array

    ways = {
        f"one set to {value}": lambda: put(generator.integers(array.size)),
        f"an end set to {value}": lambda: put(pick(generator, [0, -1])),
        f"some set to {value}": lambda: put(np.flatnonzero(generator.random(array.size) < 0.3)),
        f"all set to {value}": lambda: put(slice(None)),
        "shuffled": lambda: generator.permuted(array, axis=axis),
        "rolled": lambda: np.roll(array, 1, axis),
        "shortened": lambda: np.delete(array, -1, axis),
        "doubled": lambda: array.repeat(2, axis),
        "emptied": lambda: array.take([], axis),
        "transposed": lambda: array.T,
        "given an axis": lambda: array[None],
        "made one value": lambda: np.array(array.flat[0]),
        f"cast to {dtype}": lambda: array.astype(dtype),
    }
    way = pick(generator, list(ways))
    try:
        arrays[name] = ways[way]()
    except (ValueError, IndexError, TypeError, RuntimeError):  # that way does not suit this array
        way = "removed"
    return f"{name} {way}"
