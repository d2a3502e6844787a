"""A rating table as one SQL expression."""

import math

import numpy as np

from treed._arrays import LARGEST_NUMBER
from treed._data.columns import SECONDS_A_DAY
from treed._data.features import CategoricalFeature, ColumnFeature
from treed._reports import sql
from treed._reports.bands import Band
from treed._sum.rating.tariff import Tariff

DIALECTS = (None, "duckdb", "postgres", "sqlite")


def tariff_sql(tariff: Tariff, dialect: str | None) -> str:
    link, design = tariff.link, tariff.design
    shown = np.exp if link.is_exponent else np.positive
    parts = [sql.double(shown(tariff.base))]
    for cells in tariff.terms.values():
        lines = []
        for cell in cells:
            tests = (_test(tariff.features[name], band, dialect) for name, band in cell.conditions)
            lines.append(f"WHEN {' AND '.join(tests)} THEN {sql.double(shown(cell.effect))}")
        lines.append(f"ELSE {sql.double(shown(0.0))}")
        parts.append(f"CASE{sql.block(sql.BREAK.join(lines))}{sql.BREAK}END")
    if design.exposure is not None:
        parts.append(sql.numeric(design.names[design.exposure]))
    if design.offset is not None:
        offset = sql.numeric(design.names[design.offset])
        parts.append(f"EXP({offset})" if link.is_exponent else offset)
    text = f"{sql.BREAK}{'*' if link.is_exponent else '+'} ".join(parts)
    if tariff.classes is not None:  # the product is the odds
        text = f"1 / (1 + 1 / ({sql.block(text)}))"
    return text.replace(sql.BREAK, "\n")


def _test(feature: ColumnFeature, band: Band, dialect: str | None) -> str:
    is_null = f"{sql.name(feature.name)} IS NULL"
    if isinstance(feature, CategoricalFeature):
        tests = [sql.is_among(feature, band.levels)] * bool(band.levels) + [
            is_null
        ] * band.has_missing
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"
    value = sql.value(feature)
    if feature.is_time and dialect == "sqlite":  # which holds times as text
        seconds = f"CEIL(ROUND((JULIANDAY({sql.name(feature.name)}) - 2440587.5) * 86400, 3))"
        value = f"{seconds} / {sql.double(SECONDS_A_DAY)}"
    # A database that has NaN puts it above every number.
    if band.bounds is None:
        return f"({is_null} OR {value} > {sql.double(LARGEST_NUMBER)})"
    above, up_to = band.bounds
    test = f"{value} <= {sql.double(min(up_to, LARGEST_NUMBER))}"
    return test if above == -math.inf else f"{value} > {sql.double(above)} AND {test}"
