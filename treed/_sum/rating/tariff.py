"""A rating table's contents: a base and cells, and the arrays that price rows with them."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from swar._common.options import check_int
from treed._arrays import MAX_CODES, Floats
from treed._data.design import Values
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature, UnpooledFeature
from treed._data.schema import Schema
from treed._reports.bands import Band, band_of
from treed._reports.text import LONGEST_TERM, shortened
from treed._sum.tables import with_unseen
from treed._sum.variables import Coding, Variables

MAX_CELLS = 100_000
MOST_TERM_ENTRIES = 10**7


@dataclass(frozen=True)
class Cell:
    conditions: tuple[tuple[str, Band], ...]  # one feature's name and band, or two features'
    effect: float  # on the link scale
    weight: float

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.conditions)


@dataclass(frozen=True, eq=False)
class Tariff(Schema):
    """A row that is in no cell of a term gets nothing from that term."""

    base: float
    cells: list[Cell]
    total_weight: float
    deviance_loss: float | None

    @classmethod
    def of(
        cls,
        like: Schema,
        base: float,
        cells: list[Cell],
        total_weight: float,
        deviance_loss: float | None,
    ) -> "Tariff":
        """`like` gives the family and the columns. The features follow from the cells."""
        check_int("the number of cells", len(cells), maximum=MAX_CELLS)
        bands: dict[str, list[Band]] = {}
        for cell in cells:
            for name, band in cell.conditions:
                bands.setdefault(name, []).append(band)
        features = {
            like.design.names.index(name): _feature(name, own) for name, own in bands.items()
        }
        binned = sorted(at for at in features if isinstance(features[at], NumericFeature))
        design = replace(like.design, features=features, split_on=binned, regress_on=[])
        tariff = cls(
            like.family,
            like.response_name,
            like.classes,
            design,
            base,
            cells,
            total_weight,
            deviance_loss,
        )
        _ = tariff.tables  # which checks the cells
        return tariff

    @property
    def effects(self) -> Floats:
        """The base, and then each cell's."""
        return np.array([self.base, *(cell.effect for cell in self.cells)])

    @cached_property
    def features(self) -> dict[str, ColumnFeature]:
        return {feature.name: feature for feature in self.design.features.values()}

    @cached_property
    def terms(self) -> dict[tuple[str, ...], list[Cell]]:
        terms: dict[tuple[str, ...], list[Cell]] = {}
        for cell in self.cells:
            terms.setdefault(cell.names, []).append(cell)
        return terms

    @cached_property
    def tables(self) -> dict[Variables, Floats]:
        coding = Coding(self.design)
        variables = {feature.name: at for at, feature in enumerate(coding.features)}
        tables = {}
        for names, cells in self.terms.items():
            term = tuple(variables[name] for name in names)
            check_int(
                f"the size of {coding.label(term)!r}",
                math.prod(coding.shape(term)),
                maximum=MOST_TERM_ENTRIES,
            )
            table = np.full(coding.shape(term), np.nan)
            for cell in cells:
                inside = np.ix_(
                    *(_codes(self.features[name], band) for name, band in cell.conditions)
                )
                if not np.isnan(table[inside]).all():
                    bands = " with ".join(
                        shortened(str(band), LONGEST_TERM) for _, band in cell.conditions
                    )
                    raise ValueError(f"in {coding.label(term)!r}, {bands} overlaps an earlier row")
                table[inside] = cell.effect
            first = coding.features[term[0]]
            if len(term) == 1 and isinstance(first, NumericFeature):
                for code in np.flatnonzero(np.isnan(table[: first.n_codes])):
                    raise ValueError(
                        f"the bands of {first.name!r} leave out {band_of(first, [int(code)])}"
                    )
            tables[term] = with_unseen(np.nan_to_num(table), term)
        return tables

    def means(self, values: Values) -> Floats:
        coded, totals = Coding(self.design).encode(values), self.base + values.offset
        for term, table in self.tables.items():
            totals += table[tuple(coded[variable] for variable in term)]
        return self.predictions(self.link.inverse(totals)[:, None], values)


def _feature(name: str, bands: list[Band]) -> ColumnFeature:
    has_missing = any(band.has_missing for band in bands)
    levels = sorted({level for band in bands for level in band.levels})
    cuts = np.unique(
        [bound for band in bands for bound in band.bounds or () if math.isfinite(bound)]
    )
    if levels:
        if any(band.bounds for band in bands):
            raise ValueError(f"{name!r} has both intervals and lists of levels")
        codes, is_text = np.arange(len(levels), dtype=np.int32), any(band.is_text for band in bands)
        return UnpooledFeature(name, has_missing, levels, codes, np.zeros(len(levels)), is_text)
    is_time = any(band.is_time for band in bands)
    if is_time and any(
        band.bounds and not band.is_time and np.isfinite(band.bounds).any() for band in bands
    ):
        raise ValueError(f"{name!r} has both dates and numbers as bounds")
    check_int(f"the number of bands of {name!r}", len(cuts) + 1, maximum=MAX_CODES)
    return NumericFeature(name, has_missing, cuts.astype(np.float64), 0.0, 0.0, is_time)


def _codes(feature: ColumnFeature, band: Band) -> NDArray[np.intp]:
    if isinstance(feature, CategoricalFeature):
        codes = [bisect_left(feature.levels, level) for level in band.levels]
    else:
        edges = np.r_[-np.inf, feature.cuts, np.inf]
        codes = list(range(*np.searchsorted(edges, band.bounds))) if band.bounds else []
    return np.array(codes + [feature.n_codes] * band.has_missing, dtype=np.intp)
