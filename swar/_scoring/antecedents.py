"""Antecedents in the user's own ids: an item, an (item, event) pair, an attribute, or several."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from swar import _core
from swar._data.ids import MISSING
from swar._index.index import Index

_ANTECEDENT_COLUMN = re.compile(r"antecedent|(antecedent_)?label|reason_(label_)?\d+")


class Feature(tuple[Any, Any]):
    """A feature in the user's own ids, for a log with event types: an (item, event) pair.

    It equals the plain tuple; the type tells it from an antecedent of two items.
    """

    __slots__ = ()


def name_antecedents(
    index: Index, features: np.ndarray, sources: np.ndarray | None = None
) -> tuple[Any, Any]:
    """The antecedents and their labels (or None), from rows of features padded with MISSING.

    A row whose source is not a rule holds one item's rank.
    """
    if index.schema.events is None and index.traits is None and features.shape[1] == 1:
        codes = np.where(features[:, 0] == MISSING, MISSING, index.item_codes[features[:, 0]])
        labels = None if index.labels is None else index.labels.take(codes, allow_fill=True)
        return _ids_or_missing(index, codes), labels
    if sources is not None:  # bare items are numbered downwards from MISSING
        features = features.copy()
        features[sources != _core.RULE, 0] = MISSING - 1 - features[sources != _core.RULE, 0]
    places, distinct = _distinct_rows(features)
    is_bare, is_trait = distinct < MISSING, distinct >= index.first_trait
    is_feature = ~(is_bare | is_trait)
    codes, events = index.split_features(np.maximum(distinct[is_feature], 0))
    sizes = (distinct != MISSING).sum(axis=1).tolist()

    def joined(item_names: np.ndarray) -> list[Any]:
        members, names = np.empty(distinct.shape, object), item_names[codes].tolist()
        if index.schema.events is not None:
            pairs = zip(names, index.schema.events.values[events].tolist(), strict=True)
            names = map(Feature, pairs)
        members[is_feature] = np.fromiter(names, object)
        members[is_bare] = item_names[index.item_codes[MISSING - 1 - distinct[is_bare]]]
        if index.traits is not None:
            members[is_trait] = index.traits.names(distinct[is_trait] - index.first_trait)
        return [
            tuple(row[:size]) if size > 1 else row[0] if size else None
            for row, size in zip(members.tolist(), sizes, strict=True)
        ]

    ids = index.schema.items.values
    antecedents = pd.Series(np.fromiter(joined(ids), object)[places], dtype=object)
    if index.labels is None:
        return antecedents, None
    label_or_id = np.where(index.labels.isna(), np.asarray(ids, object), index.labels)
    return antecedents, _text_array(map(_text, joined(label_or_id))).take(places)


def name_sources(index: Index, sources: np.ndarray, present: Any = True) -> Any:
    """Each is "rule", "repeat" or such as "attribute: brand=Acme"; missing where not `present`."""
    places, distinct = pd.factorize(sources)
    names = np.where(distinct == _core.REPEAT, "repeat", "rule").astype(object)
    if index.catalogue is not None:
        shared = distinct >= 0
        names[shared] = "attribute: " + index.catalogue.vocabulary.names(distinct[shared])
    return _text_array(names).take(np.where(present, places, MISSING), allow_fill=True)


def _text_array(texts: Iterable[str | None]) -> Any:
    """With a spare last entry, so that it has pandas' type for text even if it holds none."""
    return pd.Index([*texts, ""]).array


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with compound antecedents as text, such as "Anna (VIEW) + Ben (VIEW)".

    Their columns, and their labels', are then text also where a block has none.
    """
    texts = {}
    for name in frame.columns:
        if _ANTECEDENT_COLUMN.fullmatch(name) and frame[name].dtype == object:
            places, distinct = pd.factorize(frame[name].to_numpy())
            words = pd.array(list(map(_text, distinct)), dtype="string")
            texts[name] = words.take(places, allow_fill=True)
    return frame.assign(**texts)


def _text(antecedent: Any) -> str | None:
    if isinstance(antecedent, Feature):
        return f"{antecedent[0]} ({antecedent[1]})"
    if isinstance(antecedent, tuple):
        return " + ".join(str(_text(member)) for member in antecedent)
    return None if antecedent is None else str(antecedent)


def _ids_or_missing(index: Index, codes: np.ndarray) -> Any:
    """Numbers become nullable, so that a missing reason does not round the others to floats."""
    ids = index.schema.items
    values = ids.take(np.maximum(codes, 0))
    if not ids.is_text:
        values = pd.array(values)
    values[codes == MISSING] = None
    return values


def _distinct_rows(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(axis=0)`, but by hashing, which is many times faster."""
    places = np.zeros(len(features), np.int64)
    for column in features.T:
        places = pd.factorize(places * 2**32 + column)[0]
    distinct = np.empty((places.max(initial=-1) + 1, features.shape[1]), features.dtype)
    distinct[places] = features
    return places, distinct
