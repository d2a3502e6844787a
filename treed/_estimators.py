"""The regressor and the classifier."""

from dataclasses import dataclass
from typing import Any, cast

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from swar._common.model_file import read_model
from swar._common.options import check_choice
from swar._common.paths import PathLike
from treed._base import TreedEstimator
from treed._design import Design
from treed._forest import Forest
from treed._posterior import LOG_LINK_FAMILIES, Family, Floats, Settings
from treed._response import Response, read_classes, read_numbers
from treed._storage import load_forest
from treed._storage.writing import FORMAT

SHARED_OPTIONS = """leaf : "linear" or "constant"
        A GLM in each leaf, or one value (Bayesian CART).
    split_on : columns or None
        The columns that rules may use; None is all. Columns are named, or numbered for arrays.
    regress_on : columns, "auto" or None
        The leaves' regressors. None is all, and "auto" as many as `max_regressors` allows.
    categorical : columns or None
        Numeric columns to treat as categories. Text and category columns always are.
    offset : column or None
        A column of X that is added on the link scale, and is then no feature.
    split_prob, depth_penalty : float
        A node at depth d splits with prior probability split_prob · (1 + d)^-depth_penalty.
    prior_scale : float or "auto"
        The prior standard deviation c of a leaf's coefficients.
    prior_mean : "global" or "zero"
        Centre that prior on the GLM of all rows, or on zero.
    standardize : bool
        Centre and scale the regressors, and a Gaussian response, before applying the prior.
    min_samples_leaf : float
        The least summed weight of a leaf's rows.
    max_depth, max_leaves : int or None
        Limits on a tree. With `max_depth=0` the model is one GLM.
    max_bins, max_levels : int
        The most quantile bins of a number, and levels of a category; the rarest are pooled.
    max_regressors : int
        The most terms that "auto" keeps. A category has one for each level but the commonest.
    extrapolate : bool
        Do not clip a regressor to its leaf's training range when predicting.
    n_chains, n_steps, n_draws : int or None
        Restarts, each one's proposals with warm-up, and each one's kept trees. None suits the data.
    max_time : float or None
        Seconds after which the chains stop. A fit that is cut short does not repeat exactly.
    moves : tuple of str
        The kinds of proposal.
    predict_with : "draws" or "best_tree"
        Average over `trees_`, or use `best_tree_` alone.
    n_jobs : int or None
        Threads; None is every core. Results do not depend on it.
    random_state : int, NumPy generator or None
        The seed."""


def _with_shared_options(estimator: Any) -> Any:
    estimator.__doc__ = (estimator.__doc__ or "").replace("{shared}", SHARED_OPTIONS)
    return estimator


@_with_shared_options
@dataclass(kw_only=True, eq=False, repr=False)
class TreedRegressor(RegressorMixin, TreedEstimator):
    """A Bayesian tree with a regression in each leaf.

    Parameters
    ----------
    family : "gaussian", "poisson", "negative_binomial" or "gamma"
        The response's distribution. All but the first have the log link.
    exposure : column or None
        A column of X that the mean is proportional to, and is then no feature.
    sigma_df, sigma_scale : float, and float or "auto"
        A Gaussian leaf's variance has the prior InvGamma(ν/2, νλ/2) with these ν and λ.
    dispersion : float, "auto" or "leaf"
        φ in the variance: φμ for Poisson, μ + φμ² for negative binomial, φμ² for Gamma. With
        "leaf", each leaf of the last two has its own.
    {shared}

    Attributes
    ----------
    trees_, best_tree_
        The draws, and the one tree to show.
    prior_scale_, sigma_scale_, dispersion_
        The settings as fitted. `sigma_scale_` is None unless the family is Gaussian.

    Examples
    --------
    >>> model = TreedRegressor(family="poisson", exposure="years").fit(policies, claims)
    >>> model.best_tree_.coefficients(exponentiate=True)
    """

    family: str = "gaussian"
    exposure: str | int | None = None
    sigma_df: float = Settings.sigma_df
    sigma_scale: float | str = "auto"
    dispersion: float | str = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family in LOG_LINK_FAMILIES
        return tags

    def predict(self, X: Any) -> Floats:
        """Each row's mean response."""
        return self._means(X)

    def predict_interval(self, X: Any, *, level: float = 0.9, kind: str = "observation") -> Floats:
        """(rows, 2): the central interval for a new "observation", or for the "mean".

        It takes in the uncertainty of the tree and of the leaves' coefficients. An interval for
        a count has whole numbers as its ends, so it covers at least `level`.
        """
        return self._intervals(X, level, check_choice("kind", kind, ("observation", "mean")))

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        return read_numbers(y, sample_weight, n_rows, self.family)

    def _leaf_family(self, design: Design, response: Response) -> Family:
        return cast(Family, self.family)

    def _fitted_attributes(self, forest: Forest) -> dict[str, Any]:
        fitted = forest.hyperparameters
        return {
            **super()._fitted_attributes(forest),
            "sigma_scale_": fitted.sigma_scale if forest.family == "gaussian" else None,
            "dispersion_": fitted.dispersion,
        }


@_with_shared_options
class TreedClassifier(ClassifierMixin, TreedEstimator):
    """A Bayesian tree with a logistic or multinomial regression in each leaf.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    classes_
        The labels, sorted.
    trees_, best_tree_
        The draws, and the one tree to show.
    prior_scale_
        `prior_scale` as fitted.

    Examples
    --------
    >>> visits, bought = simulate_clickstream(random_state=0)
    >>> print(TreedClassifier().fit(visits, bought).summary())
    """

    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class."""
        likeliest = self._means(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes): the probabilities, in the order of `classes_`."""
        return self._means(X)

    def predict_interval(self, X: Any, *, level: float = 0.9, kind: str = "mean") -> Floats:
        """(rows, 2): the central interval for the probability of the second of two classes."""
        check_choice("a classifier's kind", kind, ("mean",))
        check_is_fitted(self)
        if len(self.classes_) > 2:
            raise ValueError(f"predict_interval needs two classes, not {len(self.classes_)}")
        return self._intervals(X, level, kind)

    def _read_response(self, y: Any, sample_weight: Any, n_rows: int) -> Response:
        return read_classes(y, sample_weight, n_rows)

    def _leaf_family(self, design: Design, response: Response) -> Family:
        if design.offset is not None and response.n_outputs > 1:
            raise ValueError(f"offset needs two classes, but the response has {response.n_outputs}")
        if self.leaf == "constant" and design.offset is None:
            return "dirichlet"
        return "binomial" if response.n_outputs == 1 else "multinomial"

    def _fitted_attributes(self, forest: Forest) -> dict[str, Any]:
        return {**super()._fitted_attributes(forest), "classes_": forest.classes}


def load(path: PathLike) -> TreedRegressor | TreedClassifier:
    """Read a model that `save` wrote. A damaged file gives a ValueError."""
    with read_model(path, FORMAT) as stored:
        forest = load_forest(stored)
        options = stored.header["options"]
        estimator = TreedRegressor if forest.classes is None else TreedClassifier
        model = estimator(**{**options, "moves": tuple(options["moves"])})
        model._check_prediction_options()
    return model._adopt(forest)
