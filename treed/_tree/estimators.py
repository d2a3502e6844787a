"""The single tree's regressor and classifier."""

from dataclasses import dataclass
from typing import Any

from swar._common.model_file import StoredModel
from treed._estimator.options import Column, with_docs
from treed._estimator.tasks import RESPONSE_OPTIONS, Classifier, Regressor
from treed._families.numbers import Tweedie
from treed._tree.base import TreedEstimator
from treed._tree.fitted.sampled import SampledTrees
from treed._tree.posterior import Settings
from treed._tree.storage.reading import load_trees

SHARED_OPTIONS = """leaf : "linear" or "constant"
        A GLM in each leaf, or one value (Bayesian CART).
    split_on : columns or None
        The columns that rules may use; None is all. Columns are named, or numbered for arrays.
    regress_on : columns, "auto" or None
        The leaves' regressors. None is all. "auto" keeps as many as `max_regressors` allows:
        numbers before categories, each in order of how much of the response it explains alone.
    categorical : columns or None
        Numeric columns to treat as categories. Text and category columns always are.
    offset : column or None
        A column of X that is added on the link scale, and is then no feature. It is not for more
        than two classes.
    split_prob, depth_penalty : float
        A node at depth d splits with prior probability split_prob · (1 + d)^−depth_penalty.
    prior_scale : float or "auto"
        The prior standard deviation c of a leaf's coefficients.
    prior_mean : "global" or "zero"
        Centre that prior on the GLM of all rows, or on zero.
    standardize : bool
        Centre and scale the regressors, and a Gaussian response, before applying the prior.
    min_samples_leaf : float
        The least summed weight of a leaf's rows.
    max_depth, max_leaves : int or None
        Limits on a tree. With `max_depth=0` the model is one GLM: the ordinary one, given a wide
        prior such as `prior_scale=1e4`, `regress_on=None` and `extrapolate=True`.
    max_bins : int
        The most quantile bins of a number. With over 1,000 columns there are fewer, down to 25.
    max_levels : int
        The most levels of a category, with the one that pools the rarest.
    max_regressors : int
        The most terms that "auto" keeps. A category has one for each level but the commonest. A
        warning says if the columns left out explain much.
    extrapolate : bool
        Do not clip a regressor to its leaf's training range when predicting.
    n_chains, n_steps, n_draws : int or None
        Restarts, each one's proposals with warm-up, and each one's kept trees. None suits the data.
    max_time : float or None
        Seconds after which the chains stop. A fit that is cut short does not repeat exactly.
    moves : tuple of str
        The kinds of proposal. They must include "grow" and "prune".
    predict_with : "draws" or "best_tree"
        Average over `trees_`, or use `best_tree_` alone.
    n_jobs : int or None
        Threads; None is every core. Results do not depend on it.
    random_state : int, NumPy generator or None
        The seed."""


@with_docs(response=RESPONSE_OPTIONS, shared=SHARED_OPTIONS)
@dataclass(kw_only=True, eq=False, repr=False)
class TreedRegressor(TreedEstimator, Regressor[SampledTrees]):
    """A Bayesian tree with a regression in each leaf.

    `predict_with`, `extrapolate` and `n_jobs` may be changed after fitting.

    Parameters
    ----------
    {response}
    dispersion : float, "auto" or "leaf"
        φ in the variance: φμ for Poisson, μ + φμ² for negative binomial, φμ² for Gamma and φμ^p
        for Tweedie. For "binomial" it multiplies the variance at the mean number of trials. "auto"
        is Pearson's estimate. With "leaf", each negative binomial or Gamma leaf has its own.
    sigma_df : float
        ν in the prior of a Gaussian leaf's variance, InvGamma(ν/2, νλ/2).
    sigma_scale : float or "auto"
        λ in that prior, in the units of y².
    {shared}

    Attributes
    ----------
    prior_scale_ : float
        `prior_scale` as fitted.
    sigma_scale_ : float or None
        λ as fitted, or None unless the family is Gaussian.
    dispersion_ : float
        φ as fitted. It is 1 for the Gaussian family, not σ². With `dispersion="leaf"` it is the
        centre of the leaves' prior.

    Examples
    --------
    >>> policies = pd.DataFrame({"young": [0, 1] * 200, "years": 0.5})
    >>> claims = np.resize([0, 2, 1, 4], 400)
    >>> model = treed.TreedRegressor(family="poisson", exposure="years", random_state=0)
    >>> model.fit(policies, claims).predict(policies[:2]).round(1)
    array([0.5, 3. ])
    """

    family: str = "gaussian"
    exposure: Column | None = None
    trials: Column | None = None
    sigma_df: float = Settings.sigma_df
    sigma_scale: float | str = "auto"
    dispersion: float | str = "auto"
    variance_power: float = Tweedie.variance_power

    def _fitted_attributes(self, fitted: SampledTrees) -> dict[str, Any]:
        chosen = fitted.hyperparameters
        return super()._fitted_attributes(fitted) | {
            "sigma_scale_": chosen.sigma_scale if fitted.family.has_sigma else None,
            "dispersion_": chosen.dispersion,
        }


@with_docs(shared=SHARED_OPTIONS)
class TreedClassifier(TreedEstimator, Classifier[SampledTrees]):
    """A Bayesian tree with a logistic or multinomial regression in each leaf.

    With constant leaves and no offset, a leaf's class shares have a Dirichlet(1) prior, so
    `prior_scale` and `prior_mean` have no effect. `predict_with`, `extrapolate` and `n_jobs` may be
    changed after fitting.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    prior_scale_ : float
        `prior_scale` as fitted.

    Examples
    --------
    >>> visits, bought = treed.simulate_clickstream(n_visits=2000, random_state=0)
    >>> model = treed.TreedClassifier(n_chains=2, random_state=0).fit(visits, bought)
    >>> model.predict_proba(visits).shape
    (2000, 2)
    """


def load_tree_model(stored: StoredModel) -> TreedRegressor | TreedClassifier:
    sampled, options = load_trees(stored), stored.header["options"]
    estimator = TreedRegressor if sampled.classes is None else TreedClassifier
    return estimator(**{**options, "moves": tuple(options["moves"])}).__adopt__(sampled)
