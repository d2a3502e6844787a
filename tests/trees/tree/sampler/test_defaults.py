"""What the automatic settings give on simulated data, and one leaf against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from treed import TreedClassifier, TreedRegressor
from treed._tree.posterior import Settings
from treed._tree.sampler import sample_posterior
from trees.tree.sampler.naive_posterior import simulate_training_data

GLM_FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]


def fit_both(family: str, **settings):
    """One leaf and statsmodels' fit, with frequency weights and an offset."""
    codes = np.zeros((1, 1500), dtype=np.uint8)
    data = simulate_training_data(family, codes, n_regressors=3)
    data.weights[::3] = 2
    settings = Settings(max_depth=0, n_chains=1, n_steps=1, **settings)
    posterior = sample_posterior(data, settings, seed=0, n_jobs=1)
    reference = {
        "gaussian": sm.families.Gaussian(),
        "binomial": sm.families.Binomial(),
        "poisson": sm.families.Poisson(),
        "negative_binomial": sm.families.NegativeBinomial(alpha=posterior.prior.dispersion),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }[family]
    terms = sm.add_constant(data.regressors)
    glm = sm.GLM(data.response, terms, reference, offset=data.offset, freq_weights=data.weights)
    fit = glm.fit(tol=1e-12)
    if family == "poisson":
        fit = glm.fit(tol=1e-12, scale=float(max(1, fit.pearson_chi2 / fit.df_resid)))
    leaves = posterior.leaves
    return leaves.coefficients[0, 0], np.sqrt(leaves.covariance[0, 0].diagonal()), fit


@pytest.mark.parametrize("prior_mean", ["zero", "global"])
@pytest.mark.parametrize("family", GLM_FAMILIES)
def test_one_leaf_with_a_wide_prior_is_the_glm(family, prior_mean):
    estimates, errors, fit = fit_both(family, prior_scale=1e4, prior_mean=prior_mean)
    np.testing.assert_allclose(estimates, fit.params, atol=1e-6)
    np.testing.assert_allclose(errors, fit.bse, rtol=2e-3 if family == "gaussian" else 1e-4)


@pytest.mark.parametrize("prior_scale", [None, 0.01])
@pytest.mark.parametrize("family", GLM_FAMILIES)
def test_a_narrow_prior_on_the_global_fit_does_not_narrow_the_errors(family, prior_scale):
    estimates, errors, fit = fit_both(family, prior_scale=prior_scale)
    assert (abs(estimates - fit.params) < 0.05 * fit.bse).all()
    np.testing.assert_allclose(errors, fit.bse, rtol=0.01)


def test_one_multinomial_leaf_is_the_multinomial_logit():
    data = simulate_training_data("multinomial", np.zeros((1, 600), np.uint8), n_regressors=2)
    settings = Settings(max_depth=0, prior_scale=1e3, n_chains=1, n_steps=1)
    leaves = sample_posterior(data, settings, seed=0, n_jobs=1).leaves
    fit = sm.MNLogit(data.response, sm.add_constant(data.regressors)).fit(disp=False)
    contrasts = leaves.coefficients[0, 1:] - leaves.coefficients[0, 0]
    np.testing.assert_allclose(contrasts.T, fit.params, atol=1e-5)
    errors = np.sqrt(leaves.covariance[0, 1:].diagonal(axis1=1, axis2=2))
    np.testing.assert_allclose(errors.T, fit.bse, rtol=1e-4)


def test_a_rare_level_keeps_a_wide_interval():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"body": np.repeat(["car", "bus"], [4000, 40]), "x": random.normal(size=4040)})
    y = random.poisson(np.where(X.body == "bus", 0.5, 0.1) * np.exp(X.x))
    model = TreedRegressor(family="poisson", split_on=["x"], n_chains=2, random_state=0).fit(X, y)
    errors = model.best_tree_.coefficients().query("level == 'bus'").std_error
    assert (errors > 0.7 / np.sqrt(y[X.body == "bus"].sum())).all()


def test_simulation_of_the_2002_paper():
    errors = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.random((200, 2))
        mean = np.where(X[:, 1] >= 0.5, 1 + 2 * X[:, 0], 0)
        model = TreedRegressor(n_jobs=1, random_state=seed).fit(X, random.normal(mean, 0.1))
        assert model.best_tree_.n_leaves == 2
        errors.append(np.sqrt(np.mean((model.predict(X) - mean) ** 2)))
    assert np.mean(errors) < 0.02


@pytest.mark.parametrize("family", GLM_FAMILIES)
def test_noise_usually_gives_one_leaf(family):
    sizes = []
    for seed in range(7):
        random = np.random.default_rng(seed)
        X, overdispersed = random.normal(size=(500, 3)), random.negative_binomial(1, 1 / 6, 500)
        y = {
            "gaussian": random.normal(size=500),
            "binomial": random.random(500) < 0.3,
            "gamma": random.gamma(2, size=500),
        }.get(family, overdispersed)
        model = TreedClassifier() if family == "binomial" else TreedRegressor(family=family)
        model.set_params(n_chains=4, n_jobs=1, random_state=seed)
        sizes.append(model.fit(X, y).best_tree_.n_leaves)
    assert sizes.count(1) >= 5
