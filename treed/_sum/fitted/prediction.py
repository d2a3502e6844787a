"""A sum's linear predictors, contributions and intervals, on blocks of rows."""

from functools import cache, partial

import numpy as np
from scipy import special

from swar._common.tasks import Control
from treed._arrays import Floats
from treed._data.design import Values
from treed._families.components import LEAST_VARIANCE
from treed._families.family import Predictors
from treed._reports.quantiles import QuantileSearch
from treed._sum.draws import MOST_CONDITIONS
from treed._sum.fitted.model import FittedSum
from treed._sum.tables import TILE_ROWS, Decomposition, add_table
from treed._sum.variables import Coded

TABLE_BLOCK_ROWS = 16_384
LEAF_BLOCK_ROWS = 1024
DRAWS_BLOCK_CELLS = 2**22


def predictors(fitted: FittedSum, values: Values, n_jobs: int | None) -> Floats:
    """(rows, outputs)"""
    block_rows = TABLE_BLOCK_ROWS if fitted.is_tabled else LEAF_BLOCK_ROWS
    return values.map_blocks(_block_predictors, fitted.prepared(), n_jobs, block_rows)


def _block_predictors(fitted: FittedSum, values: Values, control: Control) -> Floats:
    coded = fitted.coding.encode(values, TILE_ROWS)
    return coded_predictors(fitted, coded, control)[:, : len(values)].T + values.offset[:, None]


def coded_predictors(fitted: FittedSum, coded: Coded, control: Control) -> Floats:
    """(outputs, rows), without the offset. Unless the model is tabled, rows come in whole tiles."""
    totals = np.zeros((fitted.n_outputs, len(coded)))
    if not fitted.is_tabled:
        fitted.mean.products().add_values(coded.codes, totals, control.stop)
    for term, tables in fitted.tables.items():
        for table, totals_out in zip(tables, totals, strict=True):
            add_table(table, term, coded, totals_out)
    return totals + fitted.constant[:, None]


def contributions(fitted: FittedSum, values: Values, by_term: bool, n_jobs: int | None) -> Floats:
    """(rows, outputs, variables or terms)"""
    work = partial(_block_contributions, by_term=by_term)
    return values.map_blocks(work, fitted.prepared(), n_jobs, LEAF_BLOCK_ROWS)


def _block_contributions(
    fitted: FittedSum, values: Values, control: Control, *, by_term: bool
) -> Floats:
    coded = fitted.coding.encode(values, TILE_ROWS)
    return coded_contributions(fitted, coded, by_term, control)[: len(values)]


def coded_contributions(fitted: FittedSum, coded: Coded, by_term: bool, control: Control) -> Floats:
    """Of rows in whole tiles. By variable, a pair's two share it equally."""
    places = {term: at for at, term in enumerate(fitted.terms) if by_term or len(term) == 1}
    parts = np.zeros((fitted.n_outputs, len(places), len(coded)))
    if not fitted.is_tabled:
        fitted.mean.products().add_shapley_values(coded.codes, _gauss_rules(), parts, control.stop)
    for term, tables in fitted.tables.items():
        owners = [places[term]] if term in places else list(term)
        for table, parts_out in zip(tables, parts, strict=True):
            values = np.zeros(len(coded))
            add_table(table, term, coded, values)
            parts_out[owners] += values / len(owners)
    return parts.transpose(2, 0, 1)


@cache
def _gauss_rules() -> Floats:
    """(rules, 2, points): the points and weights on [0, 1] of the rules with 1, 2, ... points."""
    most = (MOST_CONDITIONS + 1) // 2
    rules = np.zeros((most, 2, most))
    for count in range(1, most + 1):
        rules[count - 1, :, :count] = special.roots_sh_legendre(count)
    return rules


def sum_intervals(
    fitted: FittedSum, values: Values, level: float, kind: str, n_jobs: int | None
) -> Floats:
    """(rows, 2). A row's predictor is taken as normal, with its variance over the draws."""
    work = partial(_block_intervals, level=level, kind=kind, by_draw=fitted.by_draw)
    block_rows = min(
        LEAF_BLOCK_ROWS, max(DRAWS_BLOCK_CELLS // len(fitted.draws.intercepts), TILE_ROWS)
    )
    return values.map_blocks(work, fitted.prepared(), n_jobs, block_rows)


def _block_intervals(
    fitted: FittedSum,
    values: Values,
    control: Control,
    *,
    level: float,
    kind: str,
    by_draw: Decomposition,
) -> Floats:
    draws, n_rows = fitted.draws, len(values)
    coded = fitted.coding.encode(values, TILE_ROWS)
    totals = np.repeat(draws.intercepts, len(coded), axis=1)
    by_draw.products().add_values(coded.codes, totals, control.stop)
    unseen_variance = np.zeros(len(coded))
    for grouping, effects in zip(draws.groupings, draws.effects, strict=True):
        codes, sizes = [coded[at] for at in grouping], fitted.coding.shape(grouping)
        is_seen = np.all([own < size for own, size in zip(codes, sizes, strict=True)], axis=0)
        cells = np.ravel_multi_index(codes, sizes, mode="clip")
        seen = effects.reshape(len(effects), -1)[:, cells] * is_seen
        totals += draws.unit * seen.astype(np.float64)
        if not is_seen.all():  # a new level has an effect like the others'
            unseen_variance += ~is_seen * (draws.unit * float(effects.std())) ** 2
    uncertain = Predictors(
        center=coded_predictors(fitted, coded, control)[0, :n_rows] + values.offset,
        variance=np.maximum((totals.var(axis=0) + unseen_variance)[:n_rows], LEAST_VARIANCE),
        dispersion=np.full(n_rows, fitted.dispersion),
        df=np.full(n_rows, fitted.total_weight + 1),
        trials=values.trials,
    )
    components = fitted.family.components(uncertain, kind)
    search = QuantileSearch(components, np.arange(n_rows, dtype=np.int32), np.ones(n_rows), n_rows)
    return search.interval(level, control)
