"""The attribute term's options, and the arrays that they give for one index."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from swar._data.ids import Codes
from swar._index.catalogue import Catalogue
from swar._index.index import Index
from swar._index.rows import Reals, Rows


class AttributeFormula(NamedTuple):
    """Checked options. With the defaults an item scores the sum of its cosines to a history."""

    weight: float = 1.0  # λ
    lift: float = 0.0  # m
    half_life: float | None = None
    power: float = 1.0
    idf_power: float = 1.0
    length_penalty: float = 1.0
    hub_penalty: float = 0.0
    popularity_power: float = 0.0
    max_attributes: int | None = None


class Likeness(NamedTuple):
    vectors: Rows  # by class: its attributes, with v_bk
    holders: Rows  # by attribute: its classes, with g_b v_bk
    members: Rows  # by class: its item ranks, by falling prior
    feature_items: Codes  # by feature: its item's rank; a user's attribute is past the last
    class_scales: Reals  # g_b
    priors: Reals  # by rank: λ · prior_b
    class_ceilings: Reals  # the largest of `priors` in this class and all later ones

    @classmethod
    def of(
        cls, index: Index, catalogue: Catalogue, options: AttributeFormula, masses: Reals
    ) -> Likeness:
        """`masses` is T_b, by rank."""
        classes, holders = catalogue.classes, catalogue.holders
        idf = catalogue.rarities**options.idf_power
        vectors, lengths = catalogue.unit_vectors(idf)
        scales = lengths ** (1 - options.length_penalty)
        if options.hub_penalty:
            scales *= _typicality(vectors, classes) ** -options.hub_penalty
        weights = holders.reals * idf.repeat(holders.lengths())
        weights *= (scales / lengths)[holders.columns]

        priors = options.weight * ((1 + masses) / (1 + masses.mean())) ** options.popularity_power
        order = np.argsort(-priors, kind="stable").astype(np.int32)
        members = Rows.grouped(classes[order], order, len(scales))
        leading_priors = priors[members.columns[members.offsets[:-1]]]
        return cls(
            vectors=vectors,
            holders=holders._replace(values=weights),
            members=members,
            feature_items=(index.feature_keys // index.schema.event_count).astype(np.int32),
            class_scales=scales,
            priors=priors,
            class_ceilings=np.maximum.accumulate(leading_priors[::-1])[::-1].copy(),
        )


def _typicality(vectors: Rows, classes: Codes) -> Reals:
    """By class: its mean cosine to all items plus a tenth of the usual one, which bounds it."""
    sizes = np.bincount(classes)
    centre = np.bincount(vectors.columns, vectors.reals * sizes.repeat(vectors.lengths()))
    cosines = vectors._replace(values=vectors.reals * centre[vectors.columns]).sums()
    return cosines / (np.average(cosines, weights=sizes) or 1) + 0.1
