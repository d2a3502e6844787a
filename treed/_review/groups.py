"""Rows in groups, and each group's actual and expected response."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treed._arrays import Floats
from treed._data.columns import Columns
from treed._data.features import POOLED_NAME, CategoricalFeature, NumericFeature
from treed._reports.bands import MISSING
from treed._reports.text import time_text
from treed._review.rows import Rows
from treed._tree.tree import Tree

NORMAL_95 = 1.96
RARE_SHARE = 0.003  # of the weight: a rarer level says little, and its wide range flattens a plot


@dataclass(frozen=True)
class Groups:
    name: str
    codes: NDArray[np.intp]  # of each row
    labels: list[str]
    n_ordered: int = 0  # how many of the first groups follow one another


@dataclass(frozen=True)
class Comparison:
    """By group, and per unit of exposure. A group without rows has NaN."""

    mass: Floats
    actual: Floats
    expected: Floats
    error: Floats  # the standard deviation of `actual`, if the model is right

    @property
    def z(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num((self.actual - self.expected) / self.error)

    @property
    def misfit(self) -> float:
        """Pearson's χ² over the groups, in standard deviations above its mean."""
        n_groups = np.count_nonzero(self.mass)
        return float(((self.z**2).sum() - n_groups) / np.sqrt(2 * n_groups))


def compare(rows: Rows, output: int, groups: Groups) -> Comparison:
    def total(by_row: Floats) -> Any:
        return np.bincount(groups.codes, rows.weights * by_row, len(groups.labels))

    observed, predicted = rows.observed[:, output], rows.predicted[:, output]
    variance = total((observed - predicted) ** 2)
    if rows.schema.classes is not None:
        variance = total(predicted * (1 - predicted))
    elif rows.schema.family.has_trials:
        variance = np.maximum(variance, total(predicted * (1 - predicted / rows.sizes)))
    elif rows.schema.link.name == "log" and observed.min() == 0 < observed.max():
        # A group with no event has small residuals, but no less spread than a Poisson count.
        variance = np.maximum(variance, total(predicted) * observed[observed > 0].min())
    mass = total(rows.sizes)
    with np.errstate(invalid="ignore"):
        totals = total(observed), total(predicted), np.sqrt(variance)
        return Comparison(mass, *(each / mass for each in totals))


def all_rows(rows: Rows) -> Groups:
    return Groups("all rows", np.zeros(len(rows.weights), dtype=np.intp), [""])


def by_prediction(rows: Rows, output: int, n_bins: int) -> Groups:
    # Dividing by the exposure leaves rounding noise on rates that are equal.
    rates = rows.predicted[:, output] / rows.sizes
    codes = _bins(rates.astype(np.float32) if rows.unit != "rows" else rates, rows.mass, n_bins)
    return Groups("prediction", codes, [""] * (codes.max() + 1))


def by_leaf(rows: Rows, tree: Tree) -> Groups:
    return Groups("leaf", tree.apply(rows.X)[rows.kept], list(map(str, range(tree.n_leaves))))


def by_column(rows: Rows, columns: Columns, position: int, n_bins: int) -> Groups:
    """The model need not use the column. If it does, it says of what kind the column is."""
    design, name = rows.schema.design, columns.names[position]
    used = {at: column for column, at in design.locate(columns, "the model").items()}
    feature = design.features.get(used.get(position, -1))
    is_time = (
        feature.is_time if isinstance(feature, NumericFeature) else columns.holds_times(position)
    )
    if (
        isinstance(feature, CategoricalFeature)
        or columns.holds_truth_values(position)
        or (feature is None and not is_time and columns.holds_categories(position))
    ):
        levels = columns.levels(position)
        return _by_level(name, levels.codes[rows.kept], levels.names, rows.mass, n_bins)
    values = (columns.days if is_time else columns.numbers)(position)[rows.kept].astype(np.float64)
    present, codes = ~np.isnan(values), np.full(len(values), -1)
    codes[present] = _bins(values[present], rows.mass[present], n_bins)
    ends = pd.Series(values[present]).groupby(codes[present]).agg(["min", "max"]).to_numpy()
    labels = _range_labels(ends, is_time)
    return _with_missing(Groups(name, codes, labels, len(labels)))


def _by_level(name: str, codes: Any, names: list[str], mass: Floats, most: int) -> Groups:
    """From the commonest down. The rarest share a group."""
    by_level = np.bincount(codes + 1, mass, len(names) + 1)[1:]
    order = np.argsort(-by_level, kind="stable")
    labels = [names[at] for at in order[: np.count_nonzero(by_level)]]
    n_common = int(np.sum(by_level >= RARE_SHARE * mass.sum()))
    if len(labels) > min(most, n_common + 1):
        labels[min(most - 1, n_common) :] = [POOLED_NAME]
    ranks = np.append(np.minimum(np.argsort(order), len(labels) - 1), -1)
    return _with_missing(Groups(name, ranks[codes], labels))


def _with_missing(groups: Groups) -> Groups:
    """Rows of code −1 become the last group."""
    if groups.codes.min() >= 0:
        return groups
    labels = [*groups.labels, MISSING]
    return Groups(groups.name, groups.codes % len(labels), labels, groups.n_ordered)


def _range_labels(ends: Floats, is_time: bool) -> list[str]:
    """With the fewest digits that tell the ends of all bins apart."""
    for digits in range(3, 18):

        def text(end: float, digits: int = digits) -> str:
            if is_time:
                return time_text(end if digits > 3 else end // 1).strip("'")
            return f"{end:,.0f}" if 10**digits <= abs(end) < 1e15 else f"{end:,.{digits}g}"

        if len(set(map(text, ends[:, 0]))) == len(ends):
            break
    return [" to ".join(dict.fromkeys(map(text, pair))) for pair in ends]


def _bins(values: Floats, mass: Floats, n_bins: int) -> NDArray[np.intp]:
    """Each row's bin, counted from 0 with none empty. Equal values share one."""
    distinct, tied = np.unique(values, return_inverse=True)
    if len(distinct) <= n_bins:
        return tied
    tied_mass = np.bincount(tied, mass)
    bins = ((np.cumsum(tied_mass) - tied_mass / 2) / tied_mass.sum() * n_bins).astype(np.intp)
    return np.unique(np.minimum(bins, n_bins - 1), return_inverse=True)[1][tied]
