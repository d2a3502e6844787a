"""Model files: one .npz of plain arrays and a JSON header, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from swar._common.options import check_choice, check_int
from swar._common.packed import PackedTexts
from swar._common.paths import PathLike, atomic_path
from swar._common.printable import printable

# The others can make gigabytes of a few bytes.
PACKINGS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What zipfile, NumPy and json raise on bytes that they did not write.
DECODING_ERRORS = (
    zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, EOFError, OSError, RuntimeError,
)  # fmt: skip
# What building a model raises when the header or an array is not what was saved.
CONTENT_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


@dataclass(frozen=True)
class StoredModel:
    """A model file's contents. Its arrays are handed out only with their type and shape checked."""

    header: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays or f"{name}_utf8" in self.arrays

    def array(self, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> NDArray[Any]:
        """The contiguous array `name`. None in `shape` allows any length on that axis."""
        if name not in self.arrays:
            raise ValueError(f"it lacks the array {name!r}")
        found = self.arrays[name]
        if not np.can_cast(found.dtype, dtype, "equiv"):
            raise ValueError(f"{name!r} holds {found.dtype}, not {np.dtype(dtype)}")
        if found.ndim != len(shape) or any(
            wanted not in (None, length) for wanted, length in zip(shape, found.shape, strict=True)
        ):
            raise ValueError(f"{name!r} has the shape {found.shape}, not {shape}")
        return np.asarray(found, dtype=dtype, order="C")

    def text(self, name: str) -> list[str]:
        """The strings that `pack_text` stored under `name`."""
        utf8 = self.array(f"{name}_utf8", np.uint8, (None,)).tobytes()
        offsets = self.array(f"{name}_offsets", np.int64, (None,))
        if len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != len(utf8):
            raise ValueError(f"the offsets of {name!r} do not span its text")
        if (offsets[1:] < offsets[:-1]).any():
            raise ValueError(f"the offsets of {name!r} are out of order")
        return [utf8[start:end].decode() for start, end in pairwise(offsets.tolist())]


@dataclass(frozen=True)
class FileFormat:
    """One package's model files. Migration k turns the contents of version k into version k + 1."""

    package: str
    migrations: tuple[Callable[[StoredModel], StoredModel], ...] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)


def pack_text(name: str, strings: Iterable[str]) -> dict[str, NDArray[Any]]:
    """Two arrays that hold `strings` as UTF-8 bytes and offsets."""
    packed = PackedTexts.of(list(strings))
    return {f"{name}_utf8": packed.utf8, f"{name}_offsets": packed.offsets}


def write_model(
    path: PathLike,
    form: FileFormat,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    *,
    compression: int = 0,
) -> None:
    """Save a model atomically, in the newest version. `compression` is one of zlib's levels."""
    stamped = {**header, "package": form.package, "format_version": form.version}
    text = json.dumps(stamped, default=plain_value)
    members: dict[str, Any] = {**arrays, "header": np.frombuffer(text.encode(), dtype=np.uint8)}
    for name, array in members.items():
        if np.asarray(array).dtype.hasobject:
            raise TypeError(f"{name!r} holds Python objects, which a model file cannot store")
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as file,
        zipfile.ZipFile(file, "w", PACKINGS[compression > 0], compresslevel=compression) as archive,
    ):
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array))


def plain_value(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file cannot store {value!r}")


@contextmanager
def read_model(
    path: PathLike, form: FileFormat, opened: IO[bytes] | None = None
) -> Iterator[StoredModel]:
    """Open and migrate a model file. A failed check inside the block is reported as damage."""
    package, file = form.package, opened or Path(path).expanduser().open("rb")
    with file, _reporting_damage(path, DECODING_ERRORS):
        arrays = _read_arrays(file)
        header = json.loads(arrays.pop("header").tobytes())
        owner = check_choice("its package", header["package"], ("swar", "treed"))
        version = check_int("its format version", header["format_version"], minimum=1)
    if owner != package:
        raise ValueError(f"{path} holds a {owner} model; open it with {owner}, not {package}")
    if version > form.version:
        raise ValueError(
            f"{path} was saved by a newer version of {package} (format {version}; "
            f"this one reads up to {form.version}). Upgrade to open it"
        )
    with _reporting_damage(path):
        stored = StoredModel(header, arrays)
        for migrate in form.migrations[version - 1 :]:
            stored = migrate(stored)
        yield stored


@contextmanager
def _reporting_damage(path: PathLike, also: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    try:
        yield
    except CONTENT_ERRORS + also as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{path} is damaged or is not a model file: {printable(cause)}") from error


def _read_arrays(file: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Unlike np.load, verifies each checksum and never allocates on a damaged header's word."""
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if archive.getinfo(name).compress_type not in PACKINGS:
                raise ValueError(f"{name!r} is packed in a way that NumPy never writes")
            with archive.open(name) as member:
                npy.read_magic(member)
                shape, fortran_order, dtype = npy.read_array_header_1_0(member)
                values = np.frombuffer(bytearray(member.read()), dtype=dtype)
            arrays[name.removesuffix(".npy")] = values.reshape(
                shape, order="F" if fortran_order else "C"
            )
    return arrays


def is_model_file(path: PathLike) -> bool:
    """Whether `path` starts as a model file does: a zip archive whose first member is an array."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(256)
    return start.startswith(b"PK\x03\x04") and b".npy" in start
