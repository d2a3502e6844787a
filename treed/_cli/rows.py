"""Reading the rows of a file for a fitted model."""

from argparse import Namespace
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from swar._common.cli import table_options
from swar._common.tables import Kind, read_table
from swar._common.tables.folders import Part
from swar._common.tables.table import Table
from swar._common.warning import warn
from treed._data.columns import TRUTH_VALUES
from treed._data.design import Design
from treed._data.features import CategoricalFeature, NumericFeature


def read_for(
    args: Namespace,
    designs: list[Design],
    others: list[Any],
    part: Part | None = None,
    **options: Any,
) -> Table:
    """The columns that these models use, and `others` with their kinds."""
    columns = list(others)
    rest: Kind = None
    for design in designs:
        kinds = {design.names[at]: _kind(design.features.get(at)) for at in design.used}
        if design.from_frame:
            columns += kinds.items()
        else:  # a model of an array may take the columns by position
            rest = "values" if set(kinds.values()) == {"values"} and rest != "text" else "text"
    return read_table(part or args.table, columns, rest=rest, **options, **table_options(args))


def _kind(feature: object) -> Kind:
    if isinstance(feature, CategoricalFeature):
        return "text"
    return "times" if isinstance(feature, NumericFeature) and feature.is_time else "values"


def read_rows(table: Table, design: Design) -> pd.DataFrame:
    """The model's columns, each read as the kind that it was in training."""
    by_position = not design.from_frame and len(table.columns) == len(design.names)
    sources = table.columns if by_position else design.names
    columns: dict[str, Any] = {} if design.from_frame else dict.fromkeys(design.names, 0)
    for column in design.used:
        feature = design.features.get(column)
        name, source = design.names[column], sources[column]
        if isinstance(feature, CategoricalFeature):
            columns[name] = _levels(table, source, feature)
        elif _kind(feature) == "times":
            columns[name] = table.times(source)
        else:
            columns[name] = _numbers(table, source)
        if feature and not feature.has_missing and (n_gaps := pd.isna(columns[name]).sum()):
            warn(
                f"column {name!r} is missing in {n_gaps:,} of {len(table):,} rows, but never was "
                "in training"
            )
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)


def _numbers(table: Table, name: str) -> Any:
    try:
        return table.numbers(name)
    except ValueError:
        text = table.infer(name)
        if not (isinstance(text, pd.Categorical) and set(text.categories) <= set(TRUTH_VALUES)):
            raise
        return np.where(text.isna(), np.nan, text == "True")


def _levels(table: Table, name: str, feature: CategoricalFeature) -> Any:
    """A column in training's spelling of its levels."""

    def plain(level: str) -> str:  # a file's cells lose their outer spaces; accents have two codes
        return normalize("NFC", level).strip()

    known = {plain(level): level for level in feature.levels} | {x: x for x in feature.levels}
    text = table.text(name)
    levels = [known.get(level, known.get(plain(level), level)) for level in text.categories]
    column: Any = np.array([*levels, None], dtype=object)[text.codes]
    if not feature.is_text and not known.keys() >= set(levels):
        with suppress(ValueError):  # 3.0 is the level 3, and a word among the codes a new level
            column = table.numbers(name)
    return column
