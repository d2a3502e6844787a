"""One sampled tree, to read and to predict with."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.options import check_choice, check_flag
from treed._arrays import Floats
from treed._data.columns import TableLike
from treed._data.design import Values
from treed._estimator.options import check_level
from treed._reports.grids import for_notebook
from treed._reports.sql import Sql
from treed._tree.fitted.mixture import Mixture
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.reports.coefficients import coefficients_table
from treed._tree.reports.outline import outline
from treed._tree.reports.picture import draw_tree
from treed._tree.reports.rules import rules_table
from treed._tree.reports.sql import SqlWriter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOTEBOOK_ENDS = 40


class Tree:
    """A tree with a fitted GLM in each leaf. Estimators make these; `print(tree)` outlines one.

    Leaves are numbered from 0, left to right, and have the same ids in every method.

    Examples
    --------
    >>> X = pd.DataFrame({"age": np.arange(20, 80)})
    >>> y = np.where(X.age > 50, 9.0, 1.0) + np.resize([-0.1, 0.1], 60)
    >>> tree = treed.TreedRegressor(leaf="constant", random_state=0).fit(X, y).best_tree_
    >>> tree.rules().rule.tolist()
    ['age <= 50.5', 'age > 50.5']
    """

    def __init__(
        self, sampled: SampledTrees, index: int, *, extrapolate: bool, n_jobs: int | None
    ) -> None:
        self._sampled = sampled
        self._index = index
        self._extrapolate = extrapolate
        self._n_jobs = n_jobs

    def __repr__(self) -> str:
        fit = self.log_marginal_likelihood
        return f"Tree(n_leaves={self.n_leaves}, log_marginal_likelihood={fit:.2f})"

    def __str__(self) -> str:
        return str(outline(self._sampled, self._index))

    def _repr_html_(self) -> str:
        return for_notebook(outline(self._sampled, self._index, NOTEBOOK_ENDS).element)

    def __fitted__(self) -> SampledTrees:
        return self._sampled

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(self._sampled.sizes[self._index])

    @property
    def log_marginal_likelihood(self) -> float:
        """log p(y | X, tree), with every constant, in the response's own units."""
        return float(self._sampled.trees.log_marginal_likelihood[self._index])

    @property
    def log_prior(self) -> float:
        """The log of the tree's prior probability, before limits on size rule out other trees."""
        return float(self._sampled.trees.log_prior[self._index])

    def apply(self, X: TableLike) -> NDArray[np.intp]:
        """The id of each row's leaf.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows,)
        """
        return self._mixture.leaf_ids(self._read(X), self._n_jobs)

    def predict(self, X: TableLike) -> NDArray[np.generic]:
        """Each row's mean response, or its likeliest class.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows,)
        """
        means = self._mixture.means(self._read(X), self._n_jobs)
        classes = self._sampled.classes
        return means if classes is None else classes[means.argmax(axis=1)]

    def predict_proba(self, X: TableLike) -> Floats:
        """Each row's class probabilities, in the order of the estimator's `classes_`.

        Parameters
        ----------
        X : array or data frame
            Rows with the training columns. A frame's are found by name, in any order.

        Returns
        -------
        array of shape (rows, classes)
        """
        if self._sampled.classes is None:
            raise TypeError("predict_proba needs a classifier's tree; use predict")
        return self._mixture.means(self._read(X), self._n_jobs)

    def rules(self, *, all_missing: bool = False) -> pd.DataFrame:
        """A row for each leaf: `leaf`, `rule`, `n`, `share` and the training rows' `mean`.

        With an exposure there are also `exposure` and `rate`; with more than two classes, a
        `mean_<class>` for each. With trials, `mean` is that of the rows' proportions.

        A rule is an expression for `DataFrame.query` that selects exactly the leaf's rows, or for
        a lone leaf the words `all rows`. For `query`, dates must be `datetime64` in UTC with no
        zone attached, and names with quotes in them need pandas 3. Levels that are not all text or
        all numbers, such as the intervals of `pd.cut`, are written as text: first convert that
        column with `astype("string")`.

        Parameters
        ----------
        all_missing : bool
            Say where missing values go for every column, not only those that had some in training.

        Returns
        -------
        DataFrame
        """
        return rules_table(
            self._sampled, self._index, all_missing=check_flag("all_missing", all_missing)
        )

    def coefficients(
        self, *, exponentiate: bool = False, per: str = "unit", level: float = 0.95
    ) -> pd.DataFrame:
        """A row for each leaf and term, in the columns' own units.

        The columns are `leaf`, `feature`, `level`, `estimate`, `std_error`, `t`, `lower`,
        `upper`, `n` and `uninformed`. A term that is constant in a leaf is uninformed and has no
        t: its estimate is only the prior. Intervals are given the tree, and ignore its selection.
        More than two classes add `class`, each compared with the first. If some columns are
        collinear, `collinear` names each one's partners.

        A level is compared with the table's commonest, even in a leaf whose rule shuts that one
        out. There, read only the differences between levels, as `plot` and `summary` do.

        Parameters
        ----------
        exponentiate : bool
            Give `estimate`, `lower` and `upper` as odds ratios or relativities. `std_error` and
            `t` stay on the link scale.
        per : "unit" or "sd"
            The step in a numeric column that a slope is for.
        level : float
            The probability between `lower` and `upper`.

        Returns
        -------
        DataFrame
        """
        return coefficients_table(
            self._sampled,
            self._index,
            level=check_level(level),
            exponentiate=self._sampled.check_exponentiate(exponentiate),
            per=check_choice("per", per, ("unit", "sd")),
        )

    def to_sql(
        self, *, output: str = "auto", of_class: Hashable | None = None, dialect: str | None = None
    ) -> str:
        """An SQL expression for use as `SELECT <expression> FROM table`. NULL and NaN are missing.

        Parameters
        ----------
        output : "auto", "mean", "class" or "leaf"
            "mean" for the mean response or a class's probability, "class" for the likeliest
            class, or "leaf" for the leaf's id. "auto" is "mean", or "class" where there are more
            than two classes and no `of_class`.
        of_class : label, optional
            The class whose probability is the mean. Of two classes, the default is the second.
        dialect : "duckdb", "postgres", "sqlite", "mysql", "spark" or None
            The database. None is for the first two, and compares text by the column's collation.
            The last two need the `sql` extra.

        Returns
        -------
        str
        """
        output = check_choice("output", output, ("auto", "mean", "class", "leaf"))
        classes = self._sampled.classes
        if of_class is not None and (classes is None or output in ("class", "leaf")):
            raise ValueError("of_class is only for a classifier's tree, with output='mean'")
        writer = SqlWriter(self._sampled, self._index, self._extrapolate, Sql(dialect))
        if output == "leaf":
            return writer.leaf_id()
        if classes is None:
            check_choice("a regressor's output", output, ("auto", "mean"))
            return writer.mean()
        labels = classes.tolist()
        if output == "class" or (output == "auto" and of_class is None and len(labels) > 2):
            return writer.likeliest_class()
        if of_class is None and len(labels) == 2:
            return writer.mean(of_class=1)
        return writer.mean(of_class=self._sampled.class_position(of_class))

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the tree, with each leaf's size, response and strongest effects.

        A small leaf's coefficients are mostly those of the GLM of all rows. So here and in
        `summary`, an effect is shown only if the leaf has at least 10 rows, and its t is still 2
        or more with that coefficient's prior taken out.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return draw_tree(self._sampled, self._index, ax)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self._sampled, [self._index], extrapolate=self._extrapolate)

    def _read(self, X: TableLike) -> Values:
        return self._sampled.read(X, "Tree")
