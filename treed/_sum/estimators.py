"""A sum's regressor and classifier."""

from dataclasses import dataclass
from typing import Any

from swar._common.model_file import StoredModel
from treed._estimator.options import Column, with_docs
from treed._estimator.tasks import RESPONSE_OPTIONS, Classifier, Regressor
from treed._families.numbers import Tweedie
from treed._sum.base import SumEstimator
from treed._sum.fitted.model import FittedSum
from treed._sum.storage import load_sum

SUM_OPTIONS = """max_interaction : int or None
        The most columns that act together. With 1 or 2 the model is exactly its terms: a curve or
        levels for each column, and a table for each pair in use. None is no bound.
    max_pairs : int
        How many pairs the pilot run may pick, where `max_interaction` is 2.
    pairs : list of pairs of columns, or None
        The pairs to use instead, as `[("age", "power")]`. An array's columns are numbered.
    monotone : dict of column to 1 or -1, or None
        Predictions never fall (1) or never rise (-1) as that column rises, whatever the others
        hold. Missing values are exempt. It is not for more than two classes.
    leaf : "linear" or "constant"
        Whether a tree's leaves may have a slope in one numeric column.
    n_trees : int or None
        The trees in the sum, or in each class's. None suits the data.
    categorical : columns or None
        Numeric columns to treat as categories. Text and category columns always are. Each level
        gets an effect that is shrunk by its credibility. With over 128 levels, it is in no tree
        and no pair.
    offset : column or None
        A column of X that is added on the link scale, and is then no feature. It is not for more
        than two classes.
    max_bins : int
        The most bins of a number, within each of which the model is constant. With over 1,000
        columns there are fewer, down to 25.
    n_chains, n_sweeps, n_draws : int or None
        The chains, each one's passes over the trees with warm-up, and each one's kept draws, at
        most one a sweep. None suits the data. More chains lower the search's error most surely.
    max_time : float or None
        Seconds after which the chains stop. A fit that is cut short does not repeat exactly.
    n_jobs : int or None
        Threads; None is every core. Results do not depend on it, and more threads than chains gain
        little.
    random_state : int, NumPy generator or None
        The seed."""


@with_docs(response=RESPONSE_OPTIONS, shared=SUM_OPTIONS)
@dataclass(kw_only=True, eq=False, repr=False)
class TreedSumRegressor(SumEstimator, Regressor[FittedSum]):
    """A Bayesian sum of small treed regressions, which is read as curves and tables.

    Parameters
    ----------
    {response}
    dispersion : float or "auto"
        φ in the variance: φμ for Poisson, μ + φμ² for negative binomial, φμ² for Gamma, and φμ^p
        for Tweedie. For "binomial" it multiplies the variance at the mean number of trials. "auto"
        is Pearson's estimate.
    {shared}

    Attributes
    ----------
    pairs_ : list of pairs of names
        The pairs in use.
    n_trees_ : int
        The number of trees.
    dispersion_ : float
        φ as fitted, or the variance of a Gaussian response's errors.

    Examples
    --------
    >>> X = pd.DataFrame({"age": np.arange(600) % 60 + 20, "zone": ["a", "b", "c", "d"] * 150})
    >>> y = 0.1 * X.age + (X.zone == "a") + np.resize([-0.2, 0.1, 0.0, 0.2, -0.1, 0.0, 0.0], 600)
    >>> model = treed.TreedSumRegressor(monotone={"age": 1}, random_state=0).fit(X, y)
    >>> model.terms().term[:2].tolist()
    ['age', 'zone']
    >>> np.allclose(model.contributions(X).sum(axis=1), model.predict(X))
    True
    """

    family: str = "gaussian"
    exposure: Column | None = None
    trials: Column | None = None
    dispersion: float | str = "auto"
    variance_power: float = Tweedie.variance_power

    def _fitted_attributes(self, fitted: FittedSum) -> dict[str, Any]:
        return super()._fitted_attributes(fitted) | {"dispersion_": fitted.dispersion}


@with_docs(shared=SUM_OPTIONS)
class TreedSumClassifier(SumEstimator, Classifier[FittedSum]):
    """A Bayesian sum of small treed logistic regressions, which is read as curves and tables.

    With more than two classes, each has a sum of its own, whose terms add up to its logit.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    pairs_ : list of pairs of names
        The pairs in use.
    n_trees_ : int
        The number of trees in a sum.

    Examples
    --------
    >>> visits, bought = treed.simulate_clickstream(n_visits=2000, random_state=0)
    >>> model = treed.TreedSumClassifier(n_chains=2, random_state=0).fit(visits, bought)
    >>> model.term("referrer", exponentiate=True).columns.tolist()
    ['value', 'band', 'estimate', 'lower', 'upper', 'weight']
    """


def load_sum_model(stored: StoredModel) -> TreedSumRegressor | TreedSumClassifier:
    fitted, options = load_sum(stored), {**stored.header["options"]}
    if options["monotone"] is not None:
        options["monotone"] = dict(options["monotone"])
    if options["pairs"] is not None:
        options["pairs"] = list(map(tuple, options["pairs"]))
    estimator = TreedSumRegressor if fitted.classes is None else TreedSumClassifier
    return estimator(**options).__adopt__(fitted)
