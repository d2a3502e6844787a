"""Terms and contributions as frames."""

import json
import math
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.frames import find_column, listed
from swar._common.options import check_choice
from swar._common.tasks import Control
from treed._arrays import Floats, evenly_spaced
from treed._data.columns import SECONDS_A_DAY
from treed._data.design import Values
from treed._data.features import CategoricalFeature
from treed._estimator.options import Column
from treed._reports.bands import NUMBER_WORDS, band_of
from treed._sum.fitted.model import FittedSum
from treed._sum.fitted.prediction import coded_contributions, contributions
from treed._sum.tables import TILE_ROWS, Decomposition
from treed._sum.variables import Variables

BASELINE, OFFSET = "(baseline)", "(offset)"
IMPORTANCE_CELLS = 2**22  # rows × outputs × terms that are held at once
SHAPLEY_ROWS = 1024

TermName: TypeAlias = Column | tuple[Column, Column]


def find_term(fitted: FittedSum, term: object) -> tuple[int, ...]:
    """Its variables in the order asked for."""
    coding, names = fitted.coding, fitted.design.names
    own_names = [feature.name for feature in coding.features]
    for pair in fitted.pairs:
        if isinstance(term, str) and term == coding.label(pair) and term not in own_names:
            return pair

    def variable(column: object) -> int:
        if (
            isinstance(column, Integral)
            and not isinstance(column, bool)
            and 0 <= int(column) < len(names)
        ):
            column = names[int(column)]
        if not isinstance(column, str):
            raise TypeError(f"term must be a column or a pair of columns, not {term!r}")
        return own_names.index(find_column(own_names, column))

    variables = tuple(map(variable, term if isinstance(term, tuple | list) else [term]))
    if len(variables) not in (1, 2) or len(set(variables)) < len(variables):
        raise ValueError(f"term must be one column or two different ones, not {term!r}")
    if len(variables) == 2 and max(variables) >= coding.n_split:
        raise ValueError(f"{own_names[max(variables)]!r} has too many levels to be part of a pair")
    if fitted.is_tabled and tuple(sorted(variables)) not in fitted.terms:
        pairs = listed(map(coding.label, fitted.pairs)) or "none"
        raise ValueError(
            f"the model has no term {coding.label(variables)!r}; its pairs are {pairs}"
        )
    return variables


def terms_table(fitted: FittedSum) -> pd.DataFrame:
    sample, coding, terms = fitted.sample, fitted.coding, fitted.terms
    rows = evenly_spaced(
        len(sample.weights), len(sample.weights) if fitted.is_tabled else SHAPLEY_ROWS
    )
    sizes = np.zeros((fitted.n_outputs, len(terms)))
    for block in np.array_split(rows, math.ceil(len(rows) * (sizes.size + 1) / IMPORTANCE_CELLS)):
        coded = sample.coded.take(np.resize(block, -(-len(block) // TILE_ROWS) * TILE_ROWS))
        parts = coded_contributions(fitted, coded, True, Control())[: len(block)]
        sizes += np.einsum("r,rot->ot", sample.weights[block], np.abs(parts))
    table = pd.DataFrame(
        {
            "term": [coding.label(term) for term in terms] * len(sizes),
            "features": [tuple(coding.features[at].name for at in term) for term in terms]
            * len(sizes),
            "importance": sizes.ravel() / sample.weights[rows].sum(dtype=np.float64),
        }
    )
    return _with_classes(fitted, table).sort_values(
        "importance", ascending=False, kind="stable", ignore_index=True
    )


def _with_classes(fitted: FittedSum, table: pd.DataFrame) -> pd.DataFrame:
    """`table` has each output's rows in turn."""
    if fitted.classes is not None and fitted.n_outputs > 1:
        table.insert(0, "class", np.repeat(fitted.classes, len(table) // fitted.n_outputs))
    return table


def term_bands(fitted: FittedSum, term: Variables, level: float) -> Floats:
    """(2, outputs, codes...): the central interval of each entry over the draws."""
    estimate, weights = fitted.table(term), fitted.term_weights(term)
    n_draws = len(fitted.draws.intercepts)
    bands = np.empty((2, *estimate.shape))
    for output, own in enumerate(estimate):
        tables = (
            Decomposition(fitted.marginals, fitted.draws.of_output(output))
            .table(term)
            .reshape(n_draws, -1)
        )
        tables -= np.einsum("dc,c->d", tables, weights.ravel() / weights.sum())[:, None]
        tables += own.ravel() - tables.mean(axis=0)
        ends = np.quantile(tables, [(1 - level) / 2, (1 + level) / 2], axis=0, overwrite_input=True)
        bands[:, output] = ends.reshape(2, *own.shape)
    # A step that only a few draws have moves their mean, but not their quantiles.
    return np.array([np.minimum(bands[0], estimate), np.maximum(bands[1], estimate)])


def term_table(
    fitted: FittedSum, variables: tuple[int, ...], level: float, exponentiate: bool
) -> pd.DataFrame:
    term = tuple(sorted(variables))
    estimate = fitted.table(term)
    weights = np.broadcast_to(fitted.term_weights(term), estimate.shape)
    parts = np.array([estimate, *term_bands(fitted, term, level), weights])
    if variables != term:
        parts = parts.swapaxes(2, 3)
    if exponentiate:
        parts[:3] = np.exp(parts[:3])
    columns: dict[str, Any] = {}
    for variable, codes, suffix in zip(
        variables, np.indices(parts.shape[1:])[1:], ("", "_2"), strict=False
    ):
        feature, size = fitted.coding.features[variable], fitted.coding.sizes[variable]
        bands = np.array([str(band_of(feature, [code])) for code in range(size)], dtype=object)
        columns[f"value{suffix}"] = code_values(fitted, variable)[codes.ravel()]
        columns[f"band{suffix}"] = bands[codes.ravel()]
    columns |= zip(("estimate", "lower", "upper", "weight"), parts.reshape(4, -1), strict=True)
    table = _with_classes(fitted, pd.DataFrame(columns))
    table.attrs["kind"] = "term" if fitted.is_tabled else "partial dependence"
    return table


def code_values(fitted: FittedSum, variable: int) -> NDArray[Any]:
    """For each code a value that has it: a bin's mean, or a level."""
    feature, size = fitted.coding.features[variable], fitted.coding.sizes[variable]
    if isinstance(feature, CategoricalFeature):
        levels = [feature.levels_of([code])[0] for code in range(feature.n_codes)]
        if not feature.is_text:
            levels = [json.loads(NUMBER_WORDS.get(level, level)) for level in levels]
        return np.array([*levels, None][:size], dtype=object)
    values = np.append(fitted.marginals.centers[variable, : feature.n_codes], np.nan)[:size]
    return np.rint(values * SECONDS_A_DAY).astype("datetime64[s]") if feature.is_time else values


def contributions_table(
    fitted: FittedSum, values: Values, by: str, index: pd.Index, n_jobs: int | None
) -> pd.DataFrame:
    by_term = check_choice("by", by, ("feature", "term")) == "term"
    coding, design = fitted.coding, fitted.design
    parts = contributions(fitted, values, by_term, n_jobs)
    order = [*np.argsort(coding.columns), *range(len(coding.columns), parts.shape[2])]
    leading = {BASELINE: np.broadcast_to(fitted.baseline, parts.shape[:2])}
    if design.exposure is not None or design.offset is not None:
        leading[OFFSET] = values.offset[:, None]
    cells = np.dstack([*leading.values(), parts[:, :, order]])
    if fitted.n_outputs > 1:
        index = pd.MultiIndex.from_product(
            [index.to_flat_index(), fitted.classes], names=[index.name, "class"]
        )
    names = [*leading, *(coding.label(fitted.terms[at]) for at in order)]
    return pd.DataFrame(cells.reshape(-1, len(names)), index, names, copy=False)
