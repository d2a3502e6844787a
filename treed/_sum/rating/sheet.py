"""A rating table as a frame: a base row, which also says what is predicted, then the cells."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from swar._common.extras import require
from swar._common.frames import find_column, folded, matching_columns, to_pandas
from swar._common.options import check_choice
from swar._common.output import FORMULA, write_table
from swar._common.paths import PathLike, atomic_path
from swar._common.tables import read_table
from treed._data.columns import as_numbers, level_name
from treed._data.design import Design
from treed._data.schema import Schema
from treed._families import FAMILIES
from treed._families.family import Family
from treed._reports.bands import Band, read_band
from treed._sum.rating.tariff import Cell, Tariff

BASE = "(base)"
CONDITIONS = (("feature", "band"), ("feature_2", "band_2"))
BASE_FACTS = ("family", "exposure", "offset", "trials", "classes")
NUMBER_COLUMNS = ("factor", "effect")
EXCEL_CELL_CHARACTERS = 32_767
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")


def sheet_of(tariff: Tariff) -> pd.DataFrame:
    design, cells = tariff.design, tariff.cells
    columns: dict[str, Any] = {}
    for at, (feature, band) in enumerate(CONDITIONS):
        own = [cell.conditions[at] if at < len(cell.conditions) else (None, None) for cell in cells]
        columns[feature] = [None if at else BASE, *(name for name, _ in own)]
        columns[band] = [None, *(None if text is None else str(text) for _, text in own)]
    effects = tariff.effects
    columns |= {"factor": np.exp(effects)} if tariff.link.is_exponent else {"effect": effects}
    columns["weight"] = np.array([tariff.total_weight, *(cell.weight for cell in cells)]).round(2)
    facts = (
        tariff.family.name,
        *(
            None if at is None else design.names[at]
            for at in (design.exposure, design.offset, design.trials)
        ),
        None
        if tariff.classes is None
        else json.dumps(tariff.labels, ensure_ascii=False, default=str),
    )
    columns |= {
        name: [fact, *[None] * len(cells)]
        for name, fact in zip(BASE_FACTS, facts, strict=True)
        if fact
    }
    return pd.DataFrame(columns)


def read_sheet(given: object) -> Tariff:
    """Rows may be in any order, and columns of the user's own are ignored."""
    frame = to_pandas(given)
    features = _texts(frame, "feature", is_required=True)
    bases = [row for row, name in enumerate(features) if name and folded(name) == BASE]
    if len(bases) != 1:
        raise ValueError(
            f"a rating table needs one row whose feature is {BASE!r}, not {len(bases)}"
        )
    facts = {
        name: _texts(frame, name, is_required=name == "family")[bases[0]] for name in BASE_FACTS
    }
    families = {name: own for name, own in FAMILIES.items() if not own.has_output_per_class}
    family = families[
        check_choice("the base row's family", facts["family"] and folded(facts["family"]), families)
    ]
    number = find_column(frame.columns, "factor" if family.link.is_exponent else "effect")
    numbers = as_numbers(frame[number], f"column {number!r}").astype(np.float64)
    weights = np.full(len(frame), np.nan)
    for column in matching_columns(frame.columns, "weight"):
        weights = pd.to_numeric(frame[column], errors="coerce").to_numpy(
            np.float64, na_value=np.nan
        )

    def effect(row: int) -> float:
        if np.isnan(numbers[row]) or (family.link.is_exponent and numbers[row] <= 0):
            need = "a positive number" if family.link.is_exponent else "a number"
            raise ValueError(f"its {number} must be {need}, not {numbers[row]:g}")
        return math.log(numbers[row]) if family.link.is_exponent else float(numbers[row])

    texts = [
        list(zip(_texts(frame, name), _texts(frame, band), strict=True))
        for name, band in CONDITIONS
    ]
    cells, base = [], 0.0
    for row, conditions in enumerate(zip(*texts, strict=True)):
        try:
            if row in bases:
                base = effect(row)
            elif any(map(any, conditions)) or not np.isnan(numbers[row]):
                cells.append(Cell(_conditions(conditions), effect(row), float(weights[row])))
        except ValueError as error:
            raise ValueError(f"row {row} of the rating table (counting from 0): {error}") from None
    return Tariff.of(_schema(family, facts, cells), base, cells, float(weights[bases[0]]), None)


def _texts(frame: pd.DataFrame, name: str, *, is_required: bool = False) -> list[str | None]:
    """A column's cells, without the apostrophe that a CSV file puts before a formula's sign."""
    if not is_required and not matching_columns(frame.columns, name):
        return [None] * len(frame)
    cells = frame[find_column(frame.columns, name)].tolist()
    texts = [
        "" if pd.isna(cell) is True else level_name(cell, f"column {name!r}") for cell in cells
    ]
    return [
        (text[1:] if text.startswith("'") and FORMULA.match(text[1:]) else text)
        if text.strip()
        else None
        for text in texts
    ]


def _conditions(texts: tuple[tuple[str | None, str | None], ...]) -> tuple[tuple[str, Band], ...]:
    conditions = []
    for name, band in texts if any(texts[1]) else texts[:1]:
        if not (name and band):
            raise ValueError("it needs both a feature and its band")
        conditions.append((name, read_band(band)))
    if len({name for name, _ in conditions}) < len(conditions):
        raise ValueError("a pair needs two different features")
    return tuple(conditions)


def _schema(family: Family, facts: dict[str, str | None], cells: list[Cell]) -> Schema:
    exposure, _, trials = special = facts["exposure"], facts["offset"], facts["trials"]
    if bool(trials) != family.has_trials:
        raise ValueError("the base row must name trials if, and only if, its family has them")
    if exposure and not family.link.takes_exposure:
        raise ValueError(f"exposure needs a family with a log link, not {family.name!r}")
    names = list(
        dict.fromkeys([*(name for cell in cells for name in cell.names), *filter(None, special)])
    )
    classes = None
    if family.has_classes:
        try:
            classes = pd.Series(json.loads(facts["classes"] or "")).to_numpy()
        except (ValueError, RecursionError):
            classes = np.empty(0)
        if classes.shape != (2,):
            raise ValueError(
                f'the base row must list two classes, such as ["no", "yes"], '
                f"not {facts['classes']!r}"
            )
    places = [None if name is None else names.index(name) for name in special]
    design = Design(
        names,
        True,
        {},
        [],
        [],
        exposure=places[0],
        offset=places[1],
        trials=places[2],
        standardize=True,
        is_by_name=True,
    )
    return Schema(family, "y", classes, design)


def is_sheet(path: PathLike) -> bool:
    return str(path).lower().endswith(SHEET_SUFFIXES)


def write_sheet(frame: pd.DataFrame, path: PathLike) -> None:
    if not str(path).lower().endswith(".xlsx"):
        write_table(frame, path)
        return
    require("xlsxwriter")
    longest = frame.filter(like="band").map(lambda text: len(str(text))).to_numpy().max()
    if longest > EXCEL_CELL_CHARACTERS:
        raise ValueError(
            f"a band has {longest:,} characters, and a workbook's cell holds "
            f"{EXCEL_CELL_CHARACTERS:,}; save it as .csv"
        )
    as_text = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as file,
        pd.ExcelWriter(file, engine="xlsxwriter", engine_kwargs=as_text) as workbook,
    ):
        frame.to_excel(workbook, sheet_name="rating table", index=False, freeze_panes=(1, 0))
        workbook.sheets["rating table"].set_column(0, 3, 24)


def read_sheet_file(path: PathLike) -> Tariff:
    table = read_table(path, rest="text", optional=CONDITIONS[0])
    if not matching_columns(table.columns, "band"):
        raise ValueError(
            f"{path} is no rating table, as it has no column 'band', and is not a model file"
        )
    columns = {
        name: table.numbers(name)
        if folded(name) in NUMBER_COLUMNS
        else np.asarray(table.text(name, exact=False), dtype=object)
        for name in table.columns
    }
    return read_sheet(pd.DataFrame(columns))
