"""What a sum's two estimators share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from swar._common.frames import is_frame
from swar._common.options import check_int
from swar._common.paths import PathLike
from treed._arrays import Floats
from treed._data.columns import TableLike
from treed._data.design import Values
from treed._data.roles import DesignOptions
from treed._estimator.base import Estimator, Training
from treed._estimator.options import Column, ColumnList, Seed, check_level
from treed._reports.diagnostics import Diagnostics
from treed._reports.text import Summary
from treed._sum.fitted.model import FittedSum
from treed._sum.fitted.prediction import predictors, sum_intervals
from treed._sum.fitting import fit_sum
from treed._sum.options import SumSettings, sum_design_options, sum_settings
from treed._sum.rating.factors import fit_tariff
from treed._sum.rating.table import RatingTable
from treed._sum.rating.tariff import MAX_CELLS
from treed._sum.reports.plots import draw_contributions, draw_term, draw_terms, output_of
from treed._sum.reports.summary import summarize_sum
from treed._sum.reports.terms import (
    TermName,
    contributions_table,
    find_term,
    term_table,
    terms_table,
)
from treed._sum.storage import save_sum

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(kw_only=True, eq=False, repr=False)
class SumEstimator(Estimator[FittedSum]):
    """The options and methods of both estimators."""

    max_interaction: int | None = SumSettings.max_interaction
    max_pairs: int = SumSettings.max_pairs
    pairs: Sequence[tuple[Column, Column]] | None = None
    monotone: Mapping[Column, int] | None = None
    leaf: str = "linear"
    n_trees: int | None = None
    categorical: ColumnList | None = None
    offset: Column | None = None
    max_bins: int = 255
    n_chains: int | None = None
    n_sweeps: int | None = None
    n_draws: int | None = None
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: Seed = None

    def terms(self) -> pd.DataFrame:
        """The terms, ranked by their mean absolute contribution on the training rows.

        A row has the `term`'s label, its `features` and its `importance`, and with more than two
        classes the `class`. If `max_interaction` is above 2, the terms are the features.

        Returns
        -------
        DataFrame
        """
        return terms_table(self.__fitted__())

    def term(
        self, term: TermName, *, exponentiate: bool = False, level: float = 0.9
    ) -> pd.DataFrame:
        """One term: a row for each bin or level, or for each two of a pair.

        The columns are a `value` in the bin and its `band`, for a pair also `value_2` and
        `band_2`, then the `estimate`, the `lower` and `upper` ends of its posterior band, and the
        training `weight`. More than two classes add `class`. A term is centred on the training
        rows, and a pair holds only what its two columns' own terms cannot.

        If `max_interaction` is above 2 the model is no sum of terms. This is then the partial
        dependence, with the columns taken as independent, and `attrs["kind"]` says so.

        Parameters
        ----------
        term : column, or tuple of two columns
            A label from `terms()` will also do.
        exponentiate : bool
            Give relativities or odds ratios, in place of effects on the link scale.
        level : float
            The probability between `lower` and `upper`.

        Returns
        -------
        DataFrame
        """
        fitted = self.__fitted__()
        return term_table(
            fitted,
            find_term(fitted, term),
            check_level(level),
            fitted.check_exponentiate(exponentiate),
        )

    def contributions(self, X: TableLike, *, by: str = "feature") -> pd.DataFrame:
        """Split each row's prediction, on the link scale, into parts that add up to it.

        The columns are `(baseline)`, `(offset)` if there is an offset or exposure, and one for each
        feature or term. With more than two classes, each row of X has a row for each class.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.
        by : "feature" or "term"
            By feature, the two of a pair share it equally. If `max_interaction` is above 2, both
            give the features' Shapley values against independent training marginals.

        Returns
        -------
        DataFrame
        """
        values = self._read(X)
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        return contributions_table(self._fitted, values, by, index, self.n_jobs)

    def rating_table(self, *, max_cells: int = 300) -> RatingTable:
        """Fit step functions to the predictions, keeping their total and the monotone columns.

        It needs `max_interaction` of 1 or 2, and at most two classes.

        Parameters
        ----------
        max_cells : int
            The most rows that the table may have, the base included.

        Returns
        -------
        RatingTable
        """
        max_cells = check_int("max_cells", max_cells, minimum=1, maximum=MAX_CELLS)
        return RatingTable(fit_tariff(self.__fitted__(), max_cells))

    def plot_term(
        self,
        term: TermName,
        *,
        exponentiate: bool = False,
        of_class: Hashable | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a curve or levels with a 90% band and the training weight, or a pair as a map.

        Parameters
        ----------
        term : column, or tuple of two columns
            A label from `terms()` will also do.
        exponentiate : bool
            Give relativities or odds ratios, in place of effects on the link scale.
        of_class : label, optional
            With more than two classes, the one to show. The default is the last.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib Axes
        """
        fitted = self.__fitted__()
        return draw_term(
            fitted,
            find_term(fitted, term),
            fitted.check_exponentiate(exponentiate),
            output_of(fitted, of_class),
            ax,
        )

    def plot_terms(
        self, *, max_terms: int = 9, exponentiate: bool = False, of_class: Hashable | None = None
    ) -> Figure:
        """Draw the most important terms side by side.

        Parameters
        ----------
        max_terms : int
            How many to draw, up to 100.
        exponentiate : bool
            Give relativities or odds ratios, in place of effects on the link scale.
        of_class : label, optional
            With more than two classes, the one to show. The default is the last.

        Returns
        -------
        matplotlib Figure
        """
        fitted = self.__fitted__()
        max_terms = check_int("max_terms", max_terms, minimum=1, maximum=100)
        return draw_terms(
            fitted, max_terms, fitted.check_exponentiate(exponentiate), output_of(fitted, of_class)
        )

    def plot_contributions(
        self,
        row: TableLike | Mapping[str, object],
        *,
        by: str = "feature",
        max_terms: int = 12,
        of_class: Hashable | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw how one row's contributions lead from the baseline to its prediction.

        Parameters
        ----------
        row : data frame or array of one row, Series or dict
            The row to explain.
        by : "feature" or "term"
            As in `contributions`.
        max_terms : int
            How many to name. The others share one bar.
        of_class : label, optional
            With more than two classes, the one to show. The default is the last.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib Axes
        """
        fitted, max_terms = self.__fitted__(), check_int("max_terms", max_terms, minimum=1)
        rows: Any = row
        if isinstance(row, Mapping | pd.Series):
            rows = pd.DataFrame([dict(row)])
        elif not is_frame(row) and np.ndim(rows) == 1:
            rows = [rows]
        table, output = self.contributions(rows, by=by), output_of(fitted, of_class)
        if len(table) != fitted.n_outputs:
            raise ValueError(f"row must be one row, not {len(table) // fitted.n_outputs:,}")
        return draw_contributions(fitted, table.iloc[output], max_terms, output, ax)

    def diagnostics(self) -> Diagnostics:
        """Acceptance by move, and R-hat and effective sample size of the fit and the trees' size.

        Returns
        -------
        Diagnostics
        """
        return Diagnostics(self.__fitted__().history)

    def summary(self) -> Summary:
        """A plain-text report: the model, its strongest terms, and how far the chains agree.

        Returns
        -------
        str
        """
        return summarize_sum(self.__fitted__())

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically. `treed.load` reads it.

        Parameters
        ----------
        path : path
            The file, which gets exactly this name.
        """
        save_sum(path, self.__fitted__(), self.get_params(deep=False))

    def _plan(
        self, options: dict[str, Any]
    ) -> tuple[DesignOptions, Callable[[Training], FittedSum]]:
        return sum_design_options(options), partial(fit_sum, sum_settings(options), options)

    def _fitted_attributes(self, fitted: FittedSum) -> dict[str, Any]:
        pairs = [tuple(fitted.coding.features[at].name for at in pair) for pair in fitted.pairs]
        return super()._fitted_attributes(fitted) | {"pairs_": pairs, "n_trees_": fitted.n_trees}

    def _means(self, values: Values) -> Floats:
        fitted = self._fitted
        means = fitted.link.inverse(predictors(fitted, values, self.n_jobs))
        return fitted.predictions(means, values)

    def _intervals(self, values: Values, level: float, kind: str) -> Floats:
        return sum_intervals(self._fitted, values, level, kind, self.n_jobs)
