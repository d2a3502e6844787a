"""Texts as two plain arrays, which become Python objects only when they are asked for."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar import _core


@dataclass(frozen=True, eq=False)
class PackedTexts:
    """Stands in for a read-only array of str. `searchsorted` needs the texts to ascend."""

    utf8: NDArray[np.uint8]
    offsets: NDArray[np.int64]  # where each starts, and then the end

    dtype = np.dtype(object)

    @classmethod
    def of(cls, texts: Collection[str]) -> PackedTexts:
        joined = "".join(texts)
        sizes = map(len, texts if joined.isascii() else map(str.encode, texts))
        offsets = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(sizes, np.int64, len(texts)), out=offsets[1:])
        return cls(np.frombuffer(joined.encode(), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, places: Any) -> Any:
        """By a slice, a mask, a position or a flat array of them."""
        if isinstance(places, slice):
            return self.take(np.arange(*places.indices(len(self))))
        places = np.asarray(places)
        texts = self.take(np.flatnonzero(places) if places.dtype == bool else places.ravel())
        return texts if places.ndim else texts[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[:]

    def take(self, places: np.ndarray, mode: str = "raise") -> np.ndarray:
        if mode == "clip":
            places = np.minimum(np.maximum(places, 0), len(self) - 1)
        self.offsets[1:][places]  # raises for a place past either end
        places = (places % max(len(self), 1)).astype(np.int64)
        texts = _core.unpack_texts(self.utf8, self.offsets, places)
        return np.fromiter(texts, object, len(texts))

    def searchsorted(self, wanted: np.ndarray) -> NDArray[np.int64]:
        places = np.empty(len(wanted), np.int64)
        _core.search_texts(self.utf8, self.offsets, wanted, places)
        return places

    def item(self, place: int) -> str:
        return str(self[place])

    def tolist(self) -> list[str]:
        return list(self[:])
