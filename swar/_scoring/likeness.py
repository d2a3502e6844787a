"""The attribute term's options, and the arrays that they give for one index."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from swar._data.ids import Codes
from swar._index.catalogue import Catalogue
from swar._index.index import Index
from swar._index.rows import Reals, Rows

HUB_SMOOTHING = 0.1  # bounds the factor of an item that is like no other


class AttributeFormula(NamedTuple):
    """Checked options. With the defaults an item scores the sum of its cosines to a history."""

    weight: float = 1.0  # λ
    lift: float = 0.0  # m
    half_life: float | None = None
    power: float = 1.0
    length_penalty: float = 1.0
    hub_penalty: float = 0.0
    max_attributes: int | None = None


class Likeness(NamedTuple):
    holders: Rows  # by attribute: its classes, with g_b v_bk
    class_scales: Reals  # g_b
    feature_items: Codes  # by feature: its item's rank; a user's attribute is past the last
    shortfalls: np.ndarray  # beside the catalogue's vectors: 1 − v_bk in 16 bits, rounded down

    @classmethod
    def of(cls, index: Index, catalogue: Catalogue, options: AttributeFormula) -> Likeness:
        scales = catalogue.lengths ** (1 - options.length_penalty)
        scales *= (catalogue.hubness + HUB_SMOOTHING) ** -options.hub_penalty
        holders = catalogue.holders
        if (scales != 1).any():
            holders = holders._replace(values=holders.reals * scales[holders.columns])
        items = index.feature_keys // index.schema.event_count
        shortfalls = np.iinfo(np.uint16).max * np.maximum(1 - catalogue.vectors.reals, 0)
        return cls(holders, scales, items.astype(np.int32), shortfalls.astype(np.uint16))
