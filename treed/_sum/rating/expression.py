"""A rating table as one SQL expression."""

import numpy as np

from treed._arrays import LARGEST_LOG_OFFSET
from treed._data.features import CategoricalFeature, ColumnFeature
from treed._reports.bands import Band
from treed._reports.sql import Sql, any_of, bracketed, case, chain, double, finished
from treed._sum.rating.tariff import Cell, Tariff


def tariff_sql(tariff: Tariff, sql: Sql) -> str:
    link, design = tariff.link, tariff.design
    shown = np.exp if link.is_exponent else np.positive

    def test(cell: Cell) -> str:
        return " AND ".join(_test(sql, tariff.features[at], band) for at, band in cell.conditions)

    parts = [sql.constant(shown(tariff.base))]
    for cells in tariff.terms.values():
        branches = [(test(cell), double(shown(cell.effect))) for cell in cells]
        parts.append(case(branches, double(shown(0.0))))
    if design.exposure is not None:
        parts.append(sql.column(design.names[design.exposure]))
    if design.offset is not None:
        offset = sql.column(design.names[design.offset])
        parts.append(f"EXP({offset})" if link.is_exponent else offset)
    text = chain("*" if link.is_exponent else "+", parts)
    if link.name == "logit":  # the product is the odds
        text = f"1 / (1 + 1 / {bracketed(text)})"
    if tariff.classes is not None:
        text = sql.where_known(design, sql.probability(text, _reach(tariff)))
    return finished(sql.in_units(tariff, text))


def _reach(tariff: Tariff) -> float:
    """The most that a row's absolute linear predictor can be."""
    terms = sum(max(abs(cell.effect) for cell in cells) for cells in tariff.terms.values())
    return abs(tariff.base) + terms + LARGEST_LOG_OFFSET * (tariff.design.offset is not None)


def _test(sql: Sql, feature: ColumnFeature, band: Band) -> str:
    tests = [sql.is_missing(feature)] * band.has_missing
    if isinstance(feature, CategoricalFeature):
        return any_of([sql.is_among(feature, band.levels), *tests] if band.levels else tests)
    return any_of([sql.is_within(feature, *band.bounds)] if band.bounds else tests)
