"""What the two estimators share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from swar._common.options import check_choice, check_flag, check_float
from swar._common.parallel import thread_count
from swar._common.paths import PathLike
from treed._columns import Columns
from treed._design import Design, Values
from treed._diagnostics import Diagnostics
from treed._fitting import fit_forest, training_data
from treed._forest import Forest
from treed._groups import group_draws
from treed._intervals import INTERVAL_DRAWS, intervals
from treed._mixture import Mixture
from treed._options import design_options, sampler_settings, seed_from, warn_of_unused
from treed._posterior import Family, Floats, Settings
from treed._response import Response
from treed._roles import learn_design
from treed._storage import save_forest
from treed._summary import Summary, summarize, variable_use
from treed._tree import Tree


class _Views:
    """The trees and the averages of a forest, each made when it is first asked for."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._made: dict[tuple[Any, ...], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Views, (self.forest,)

    def tree(self, index: int, **options: Any) -> Tree:
        key = ("tree", index, *options.values())
        return self._made.setdefault(key, Tree(self.forest, index, **options))

    def average(self, most_draws: int, extrapolate: bool) -> Mixture:
        key = ("average", most_draws, extrapolate)
        if key not in self._made:
            draws = self.forest.thinned_draws(most_draws)
            self._made[key] = Mixture(self.forest, draws, extrapolate=extrapolate)
        return self._made[key]


@dataclass(kw_only=True, eq=False, repr=False)
class TreedEstimator(BaseEstimator):
    """The options and methods of both estimators."""

    leaf: str = "linear"
    split_on: Any = None
    regress_on: Any = "auto"
    categorical: Any = None
    offset: str | int | None = None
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
    random_state: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, client: Any = None) -> Self:
        """Sample trees from the posterior.

        Parameters
        ----------
        X
            An array, or a pandas, Polars or Arrow table. Text and category columns are
            categorical, dates count in days, and values may be missing.
        y
            The response.
        sample_weight
            How many times each row counts.
        client
            A `distributed.Client` to run the chains on. The result is the local one.
        """
        options = self.get_params(deep=False)
        settings, shape = sampler_settings(options), design_options(options)
        self._check_prediction_options()
        warn_of_unused(options)
        seed = seed_from(self.random_state)
        columns = Columns(X)
        response = self._read_response(y, sample_weight, columns.n_rows)
        design, values = learn_design(columns, response, shape, self.n_jobs)
        family = self._leaf_family(design, response)
        if family != "gaussian":
            design.check_log_offset(values)
        data = training_data(family, design, values, response)
        run = {"seed": seed, "n_jobs": self.n_jobs, "client": client}
        forest = fit_forest(data, design, response, settings, **run)
        if not forest.is_finite():
            raise ValueError(
                f"the fit of {response.name!r} overflowed; bring the response, sample_weight, the "
                "offset and the prior's scales nearer to 1, or use standardize=True"
            )
        return self._adopt(forest)

    @property
    def trees_(self) -> list[Tree]:
        """The kept draws, chain after chain, repeats included."""
        return [self._tree(index) for index in self._forest.draws.ravel().tolist()]

    @property
    def best_tree_(self) -> Tree:
        """The tree to show: the entry of `frontier()` at the draws' median size."""
        return self._tree(self._forest.best)

    def frontier(self) -> dict[int, Tree]:
        """For each leaf count, the visited tree with the highest marginal likelihood."""
        trees = map(self._tree, self._forest.frontier.tolist())
        return {tree.n_leaves: tree for tree in trees}

    def groups(self, *, by: str = "fit", n_groups: int | None = None) -> pd.DataFrame:
        """Cluster the draws into groups of similar trees, the largest first.

        A row has the `group`, its `share` of the draws, its share of each chain's draws
        (`chain_0`, ...), the mean `distance` of its draws from its most central `tree`, and that
        tree's `n_leaves` and `log_marginal_likelihood`. At most 1,000 draws are compared, on at
        most 1,000 training rows.

        Parameters
        ----------
        by
            "fit" for the root mean square difference between two trees' predictions, or
            "partition" for the share of row pairs that are together in exactly one of them.
        n_groups
            At most how many groups to make. None takes the number that separates them best.
        """
        table = group_draws(self._forest, by, n_groups).table()
        return table.assign(tree=[self._tree(index) for index in table["tree"].tolist()])

    def variable_use(self) -> pd.DataFrame:
        """How the draws use each feature, the most used first.

        `split_share` is the share of draws that split on it and `root_share` of those that do so
        at the root. `n_splits` is the mean number of its splits in a draw, and `row_share` the
        mean share of the rows that pass such a split. `regressor` says whether leaves have it.
        """
        return variable_use(self._forest)

    def diagnostics(self) -> Diagnostics:
        """Acceptance by move, and R-hat and effective sample size of the fit and the tree size."""
        return Diagnostics(self._forest.run)

    def summary(self) -> Summary:
        """A plain-text report: the model, `best_tree_`, its effects, and how far chains agree."""
        return summarize(self._forest)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically. `treed.load` reads it."""
        save_forest(path, self._forest, self.get_params(deep=False))

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        raise NotImplementedError

    def _leaf_family(self, design: Design, response: Response) -> Family:
        raise NotImplementedError

    def _adopt(self, forest: Forest) -> Self:
        """Set every fitted attribute in one step, so that Ctrl-C leaves all of them or none."""
        fitted = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**fitted, **self._fitted_attributes(forest), "_views": _Views(forest)}
        return self

    def _fitted_attributes(self, forest: Forest) -> dict[str, Any]:
        names = forest.design.names
        named = {"feature_names_in_": np.array(names, dtype=object)}
        return {
            "n_features_in_": len(names),
            "prior_scale_": forest.hyperparameters.prior_scale,
            **(named if forest.design.from_frame else {}),
        }

    @property
    def _forest(self) -> Forest:
        check_is_fitted(self, "n_features_in_")
        self._check_prediction_options()
        return self._views.forest

    def _check_prediction_options(self) -> None:
        """These three may be changed after fitting."""
        check_choice("predict_with", self.predict_with, ("draws", "best_tree"))
        check_flag("extrapolate", self.extrapolate)
        thread_count(self.n_jobs)

    def _tree(self, index: int) -> Tree:
        return self._views.tree(index, extrapolate=self.extrapolate, n_jobs=self.n_jobs)

    def _mixture_and_values(self, X: Any, most_draws: int | None = None) -> tuple[Mixture, Values]:
        forest = self._forest
        values = forest.read(X, type(self).__name__)
        if self.predict_with == "best_tree":
            return self.best_tree_._mixture, values
        return self._views.average(most_draws or forest.draws.size, self.extrapolate), values

    def _means(self, X: Any) -> Floats:
        mixture, values = self._mixture_and_values(X)
        return mixture.means(values, self.n_jobs)

    def _intervals(self, X: Any, level: float, kind: str) -> Floats:
        level = check_float("level", level, above=0, below=1)
        mixture, values = self._mixture_and_values(X, INTERVAL_DRAWS)
        return intervals(mixture, values, level, kind, self.n_jobs)


def fitted_forest(model: object) -> Forest:
    """The forest of what a user passed as a fitted model."""
    if not isinstance(model, TreedEstimator):
        raise TypeError(
            f"model must be a TreedRegressor or TreedClassifier, not {type(model).__name__}"
        )
    return model._forest
