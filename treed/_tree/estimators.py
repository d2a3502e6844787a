"""The single tree's regressor and classifier."""

from dataclasses import dataclass
from typing import Any

from swar._common.model_file import StoredModel
from treed._estimator.options import Column, with_docs
from treed._estimator.tasks import Classifier, Regressor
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


@with_docs(SHARED_OPTIONS)
@dataclass(kw_only=True, eq=False, repr=False)
class TreedRegressor(TreedEstimator, Regressor[SampledTrees]):
    """A Bayesian tree with a regression in each leaf.

    Parameters
    ----------
    family : "gaussian", "poisson", "negative_binomial", "gamma", "tweedie" or "binomial"
        The response's distribution. The first has the identity link, the last the logit link, and
        the others the log link.
    exposure : column or None
        A column of X that the mean is proportional to, and is then no feature.
    trials : column or None
        For "binomial": a column of X with each row's number of trials, which is then no feature.
        A response of whole numbers counts successes, and any other is their proportion.
        Predictions are in the same units.
    sigma_df, sigma_scale : float, and float or "auto"
        A Gaussian leaf's variance has the prior InvGamma(ν/2, νλ/2) with these ν and λ.
    dispersion : float, "auto" or "leaf"
        φ in the variance: φμ for Poisson, μ + φμ² for negative binomial, φμ² for Gamma and φμ^p
        for Tweedie. For "binomial" it multiplies the variance at the mean number of trials. With
        "leaf", each negative binomial or Gamma leaf has its own.
    variance_power : float
        Tweedie's p, between 1 and 2.
    {shared}

    Attributes
    ----------
    trees_, best_tree_
        The draws, and the one tree to show.
    prior_scale_, sigma_scale_, dispersion_
        The settings as fitted. `sigma_scale_` is None unless the family is Gaussian.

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


@with_docs(SHARED_OPTIONS)
class TreedClassifier(TreedEstimator, Classifier[SampledTrees]):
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
    >>> visits, bought = treed.simulate_clickstream(n_visits=2000, random_state=0)
    >>> model = treed.TreedClassifier(n_chains=2, random_state=0).fit(visits, bought)
    >>> model.predict_proba(visits).shape
    (2000, 2)
    """


def load_tree_model(stored: StoredModel) -> TreedRegressor | TreedClassifier:
    sampled, options = load_trees(stored), stored.header["options"]
    estimator = TreedRegressor if sampled.classes is None else TreedClassifier
    return estimator(**{**options, "moves": tuple(options["moves"])}).__adopt__(sampled)
