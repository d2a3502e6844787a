"""What the single tree's two estimators share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import pandas as pd

from swar._common.options import check_choice, check_flag
from swar._common.paths import PathLike
from treed._arrays import Floats
from treed._data.design import Values
from treed._data.roles import DesignOptions
from treed._estimator.base import Estimator
from treed._estimator.options import Column, ColumnList, Seed
from treed._reports.diagnostics import Diagnostics
from treed._reports.text import Summary
from treed._tree.fitted.groups import group_draws
from treed._tree.fitted.intervals import INTERVAL_DRAWS, intervals
from treed._tree.fitted.mixture import Mixture
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.fitting import fit_trees
from treed._tree.options import design_options, sampler_settings, warn_of_unused_options
from treed._tree.posterior import Settings
from treed._tree.reports.summary import summarize, variable_use
from treed._tree.storage.writing import save_trees
from treed._tree.tree import Tree


class _Views:
    """The trees and the averages of a fit, each made when it is first asked for."""

    def __init__(self, sampled: SampledTrees) -> None:
        @cache
        def tree(index: int, extrapolate: bool, n_jobs: int | None) -> Tree:
            return Tree(sampled, index, extrapolate=extrapolate, n_jobs=n_jobs)

        @cache
        def draws(extrapolate: bool, n_jobs: int | None) -> list[Tree]:
            return [tree(int(index), extrapolate, n_jobs) for index in sampled.draws.flat]

        @cache
        def average(most_draws: int, is_best: bool, extrapolate: bool) -> Mixture:
            trees = [sampled.best] if is_best else sampled.thinned_draws(most_draws)
            return Mixture(sampled, trees, extrapolate=extrapolate)

        self.sampled, self.tree, self.draws, self.average = sampled, tree, draws, average

    def __reduce__(self) -> tuple[Any, ...]:
        return _Views, (self.sampled,)


@dataclass(kw_only=True, eq=False, repr=False)
class TreedEstimator(Estimator[SampledTrees]):
    """The options and methods of both estimators."""

    leaf: str = "linear"
    split_on: ColumnList | None = None
    regress_on: ColumnList | None = "auto"
    categorical: ColumnList | None = None
    offset: Column | None = None
    split_prob: float = Settings.split_prob
    depth_penalty: float = Settings.depth_penalty
    prior_scale: float | str = "auto"
    prior_mean: str = Settings.prior_mean
    standardize: bool = True
    min_samples_leaf: float = Settings.min_samples_leaf
    max_depth: int | None = Settings.max_depth
    max_leaves: int | None = Settings.max_leaves
    max_bins: int = 255
    max_levels: int = 32
    max_regressors: int = 23
    extrapolate: bool = False
    n_chains: int | None = Settings.n_chains
    n_steps: int | None = Settings.n_steps
    n_draws: int | None = Settings.n_draws
    max_time: float | None = Settings.max_time
    moves: tuple[str, ...] = Settings.moves
    predict_with: str = "draws"
    n_jobs: int | None = None
    random_state: Seed = None

    @property
    def trees_(self) -> list[Tree]:
        """The kept draws, chain after chain, repeats included. They count equally in `predict`."""
        self.__fitted__()
        return self._views.draws(self.extrapolate, self.n_jobs)

    @property
    def best_tree_(self) -> Tree:
        """The tree to show, which is the entry of `frontier()` at the draws' median size."""
        return self._tree(self.__fitted__().best)

    def frontier(self) -> dict[int, Tree]:
        """For each leaf count, the visited tree with the highest marginal likelihood.

        Returns
        -------
        dict of int to Tree
        """
        trees = map(self._tree, self.__fitted__().frontier.tolist())
        return {tree.n_leaves: tree for tree in trees}

    def groups(self, *, by: str = "fit", n_groups: int | None = None) -> pd.DataFrame:
        """Cluster the draws into groups of similar trees, the largest first.

        A row has the `group`, its `share` of the draws, its share of each chain's draws
        (`chain_0`, ...), the mean `distance` of its draws from its most central `tree`, and that
        tree's `n_leaves` and `log_marginal_likelihood`. At most 1,000 draws are compared, on at
        most 1,000 training rows.

        Parameters
        ----------
        by : "fit" or "partition"
            "fit" for the root mean square difference between two trees' predictions, or
            "partition" for the share of row pairs that are together in exactly one of them.
        n_groups : int, optional
            At most how many groups to make. None takes the number that separates them best.

        Returns
        -------
        DataFrame
        """
        table = group_draws(self.__fitted__(), by, n_groups).table()
        return table.assign(tree=[self._tree(index) for index in table["tree"].tolist()])

    def variable_use(self) -> pd.DataFrame:
        """How the draws use each feature, the most used first.

        `split_share` is the share of draws that split on it and `root_share` of those that do so
        at the root. `n_splits` is the mean number of its splits in a draw, and `row_share` the
        mean share of the rows that pass such a split. `regressor` says whether leaves have it.

        Returns
        -------
        DataFrame
        """
        return variable_use(self.__fitted__())

    def diagnostics(self) -> Diagnostics:
        """Acceptance by move, and R-hat and effective sample size of the fit and the tree size.

        Returns
        -------
        Diagnostics
        """
        return Diagnostics(self.__fitted__().history)

    def summary(self) -> Summary:
        """A plain-text report: the model, `best_tree_`, its effects, and how far chains agree.

        Returns
        -------
        str
        """
        return summarize(self.__fitted__())

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically. `treed.load` reads it.

        Parameters
        ----------
        path : path
            The file, which gets exactly this name.
        """
        save_trees(path, self.__fitted__(), self.get_params(deep=False))

    def _plan(self, options: dict[str, Any]) -> tuple[DesignOptions, Callable[..., SampledTrees]]:
        settings, shape = sampler_settings(options), design_options(options)
        warn_of_unused_options(options)
        return shape, partial(fit_trees, settings, self.leaf == "constant")

    def _fitted_attributes(self, fitted: SampledTrees) -> dict[str, Any]:
        own = {"prior_scale_": fitted.hyperparameters.prior_scale, "_views": _Views(fitted)}
        return super()._fitted_attributes(fitted) | own

    def _check_prediction_options(self) -> None:
        check_choice("predict_with", self.predict_with, ("draws", "best_tree"))
        check_flag("extrapolate", self.extrapolate)
        super()._check_prediction_options()

    def _tree(self, index: int) -> Tree:
        return self._views.tree(index, self.extrapolate, self.n_jobs)

    def _mixture(self, most_draws: int) -> Mixture:
        return self._views.average(most_draws, self.predict_with == "best_tree", self.extrapolate)

    def _means(self, values: Values) -> Floats:
        return self._mixture(self._fitted.draws.size).means(values, self.n_jobs)

    def _intervals(self, values: Values, level: float, kind: str) -> Floats:
        return intervals(self._mixture(INTERVAL_DRAWS), values, level, kind, self.n_jobs)


def sampled_trees(model: object) -> SampledTrees:
    """The contents of what a user passed as a fitted single-tree model."""
    if not isinstance(model, TreedEstimator):
        raise TypeError(
            f"model must be a TreedRegressor or TreedClassifier, not {type(model).__name__}"
        )
    return model.__fitted__()
