"""Antecedents in the user's own ids: an item, an (item, event) pair, or a tuple of those."""

import re
from typing import Any

import numpy as np
import pandas as pd

from swar._data.ids import MISSING
from swar._index.index import Index

_ANTECEDENT_COLUMN = re.compile(r"antecedent|reason_\d+")


class Feature(tuple[Any, Any]):
    """A feature in the user's own ids, for a log with event types: an (item, event) pair.

    It equals the plain tuple; the type tells it from an antecedent of two items.
    """

    __slots__ = ()


def name_antecedents(index: Index, features: np.ndarray) -> tuple[Any, Any]:
    """The antecedents and their labels (or None), from rows of features padded with MISSING."""
    if index.schema.events is None and features.shape[1] == 1:
        codes = np.where(features[:, 0] == MISSING, MISSING, index.item_codes[features[:, 0]])
        labels = None if index.labels is None else index.labels.take(codes, allow_fill=True)
        return _ids_or_missing(index, codes), labels
    places, distinct = _distinct_rows(features)
    codes, events = index.split_features(distinct)
    sizes = (distinct != MISSING).sum(axis=1).tolist()

    def joined(item_names: np.ndarray) -> list[Any]:
        members = item_names[codes].tolist()
        if index.schema.events is not None:
            event_names = index.schema.events.values[events].tolist()
            members = [
                list(map(Feature, zip(*row, strict=True)))
                for row in zip(members, event_names, strict=True)
            ]
        return [
            tuple(row[:size]) if size > 1 else row[0] if size else None
            for row, size in zip(members, sizes, strict=True)
        ]

    ids = index.schema.items.values
    antecedents = pd.Series(np.fromiter(joined(ids), object)[places], dtype=object)
    if index.labels is None:
        return antecedents, None
    label_or_id = np.where(index.labels.isna(), ids.astype(object), index.labels)
    return antecedents, pd.Index(list(map(_text, joined(label_or_id)))).array.take(places)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with compound antecedents as text, such as "Anna (VIEW) + Ben (VIEW)"."""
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
