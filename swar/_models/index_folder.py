"""A fitted model as a folder of arrays, which are mapped and not rebuilt.

docs/swar-scale.md has the format. A generation also holds a model file, so it outlives its layout.
"""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from swar._common.array_tree import checksums, flatten, rebuild
from swar._common.generations import current_generation
from swar._common.model_file import StoredModel, plain_value, read_model
from swar._common.packed import PackedTexts
from swar._common.paths import PathLike, atomic_path
from swar._data.attribute_table import SideTables
from swar._data.ids import Ids
from swar._data.log import Log
from swar._data.schema import Schema
from swar._index.building import Indexer
from swar._index.catalogue import Catalogue, Vocabulary
from swar._index.index import Index, Layout
from swar._index.rows import Rows
from swar._models.model_file import FORMAT, plain_options, stored_log, stored_tables
from swar._scoring.likeness import AttributeFormula, Likeness
from swar._scoring.terms import Formula, Terms

LAYOUT = 1  # raise it when any of these records, or the meaning of one of their arrays, changes
RECORDS = (
    Index, Layout, Schema, Ids, Rows, Catalogue, Vocabulary, Terms, Formula, AttributeFormula,
    Likeness,
)  # fmt: skip
HEADER, DIGEST, MODEL_FILE = "header.json", "header.sha256", "model.swar"
QUICKEST_COMPRESSION = 1


def write_arrays(generation: Path, index: Index, terms: Terms) -> dict[str, Any]:
    """Returns their part of the header."""
    schema = index.schema._replace(
        users=_packed(index.schema.users), items=_packed(index.schema.items)
    )
    skeleton, arrays = flatten((replace(index, schema=schema), terms))
    for place, array in enumerate(arrays):
        with (generation / f"{place}.bin").open("wb") as file:
            file.write(array.reshape(-1).view(np.uint8).data)  # tofile would hide the cause
    described = [
        {"dtype": array.dtype.str, "shape": array.shape, "checksums": sums}
        for array, sums in zip(arrays, checksums(arrays), strict=True)
    ]
    return {"layout": LAYOUT, "records": skeleton, "arrays": described}


def write_header(generation: Path, header: Mapping[str, Any], params: Mapping[str, Any]) -> None:
    """After the model file."""
    model = np.asarray(np.memmap(generation / MODEL_FILE, np.uint8, "r"))
    [sums] = checksums([model])
    described = {"dtype": model.dtype.str, "shape": model.shape, "checksums": sums}
    whole = {**header, "options": plain_options(params), "model_file": described}
    text = json.dumps(whole, default=plain_value).encode()
    (generation / HEADER).write_bytes(text)
    (generation / DIGEST).write_text(hashlib.sha256(text).hexdigest(), "ascii")


def _packed(ids: Ids) -> Ids:
    is_unpacked = ids.is_text and isinstance(ids.values, np.ndarray)
    return Ids(PackedTexts.of(ids.values), ids.role) if is_unpacked else ids


@dataclass(frozen=True, eq=False)
class Generation:
    """One version of an index. Its files are all mapped, so it outlives their removal."""

    path: Path
    header: dict[str, Any]
    arrays: list[np.ndarray]  # none for another layout
    model_file: np.ndarray

    @classmethod
    def current(cls, folder: Path) -> Generation:
        while True:
            path = current_generation(folder)
            try:
                return cls.at(path)
            except (ValueError, PermissionError):  # Windows bars a file that is being removed
                if current_generation(folder) == path:  # otherwise a build has just replaced it
                    raise

    @classmethod
    def at(cls, path: Path) -> Generation:
        try:
            text = (path / HEADER).read_bytes()
            if hashlib.sha256(text).hexdigest().encode() != (path / DIGEST).read_bytes():
                raise _damage(path / HEADER, "does not match its checksum")
            header = json.loads(text)
            own = header["arrays"] if header["layout"] == LAYOUT else []
            arrays = [_mapped(path / f"{place}.bin", each) for place, each in enumerate(own)]
            return cls(path, header, arrays, _mapped(path / MODEL_FILE, header["model_file"]))
        except FileNotFoundError as error:
            raise _damage(Path(error.filename), "is missing") from None

    def records(self) -> tuple[Index, Terms]:
        """Every byte is checked before any kernel sees it."""
        described = self.header["arrays"]
        for place, sums in enumerate(checksums(self.arrays)):
            if sums != described[place]["checksums"]:
                raise _damage(self.path / f"{place}.bin", "does not match its checksum")
        index, terms = rebuild(self.header["records"], self.arrays, RECORDS)
        return index, terms

    def options(self) -> StoredModel:
        """The header of the model file, without reading that."""
        return StoredModel(self.header, {})

    @cached_property
    def data(self) -> tuple[Log, SideTables]:
        with read_model(self.path / MODEL_FILE, FORMAT, io.BytesIO(self.model_file.data)) as stored:
            return stored_log(stored), stored_tables(stored)

    def copy_model_file(self, path: PathLike) -> None:
        if checksums([self.model_file]) != [self.header["model_file"]["checksums"]]:
            raise _damage(self.path / MODEL_FILE, "does not match its checksum")
        with atomic_path(path) as temporary:
            temporary.write_bytes(self.model_file.data)


class MappedIndexer:
    """As an `Indexer`, but it reads the log only for what the mapped index lacks."""

    def __init__(self, generation: Generation, index: Index) -> None:
        self._generation, self._index, self.layout = generation, index, index.layout

    @property
    def log(self) -> Log:
        return self._generation.data[0]

    @property
    def tables(self) -> SideTables:
        return self._generation.data[1]

    def is_of(self, log: Log, layout: Layout, tables: SideTables) -> bool:
        """Logs compare by identity, so one that is yet to be read is not read for this."""
        is_read = "data" in vars(self._generation)
        return is_read and (self.log, self.layout, self.tables) == (log, layout, tables)

    def index(self, extras: Iterable[str]) -> Index:
        names, held = Indexer.possible(extras, self._index.schema), self._index.extras
        if not held.keys() >= set(names):
            return self._indexer.index(names)
        return replace(self._index, extras={name: held[name] for name in names})

    @cached_property
    def _indexer(self) -> Indexer:
        return Indexer(self.log, self.layout, self.tables)


def _mapped(path: Path, described: Mapping[str, Any]) -> np.ndarray:
    dtype, shape = np.dtype(described["dtype"]), tuple(described["shape"])
    size, expected = path.stat().st_size, dtype.itemsize * int(np.prod(shape, dtype=np.int64))
    if size != expected:
        raise _damage(path, f"has {size:,} bytes, not {expected:,}")
    return np.asarray(np.memmap(path, dtype, "r", shape=shape)) if size else np.empty(shape, dtype)


def _damage(file: Path, fault: str) -> ValueError:
    generation = file.parent
    return ValueError(
        f"{generation.parent} is damaged: {generation.name}/{file.name} {fault}; build it again"
    )
