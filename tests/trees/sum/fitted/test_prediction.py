"""Predictions, terms and contributions against the draws, evaluated leaf by leaf."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from trees.sum.simulated import KINDS, estimator, fitted, linear_predictor, strange_rows, table

pytestmark = pytest.mark.kernel


def naive_draws(model, codes):
    """(draws, outputs, rows). A code that training lacked is averaged over those that it had."""
    contents = model.__fitted__()
    draws, marginals = contents.draws, contents.marginals
    regions, leaves = draws.regions, draws.leaves
    passing = np.unpackbits(regions.codes.view(np.uint8), axis=1, bitorder="little")

    def at_rows(by_code, variable):
        own = by_code[: len(marginals.shares[variable])]
        return np.append(own, own @ marginals.shares[variable])[codes[variable]]

    totals = np.repeat(draws.intercepts.reshape(-1, 1), len(codes[0]), axis=1)
    for region, slot, level, slope in zip(*vars(leaves).values(), strict=True):
        value = 1
        for place, at in enumerate(regions.conditions[slice(*regions.starts[region : region + 2])]):
            variable = regions.variables[at]
            factor = 1 if place else level + slope * marginals.z[variable]
            value = value * at_rows(passing[at] * factor, variable)
        totals[slot] += value
    totals = totals.reshape(*draws.intercepts.shape, -1)
    for grouping, effects in zip(draws.groupings, draws.effects, strict=True):
        effects = effects.astype(float) * draws.unit
        for axis, variable in enumerate(grouping, 2):
            mean = np.average(effects, axis, marginals.shares[variable], keepdims=True)
            effects = np.concatenate([effects, mean], axis)
        totals += effects[:, :, *(codes[variable] for variable in grouping)]
    return totals + contents.shift


def codes_of(model, X):
    contents = model.__fitted__()
    coded = contents.coding.encode(contents.read(X, "test"))
    return [coded[variable].astype(int) for variable in range(len(contents.coding.sizes))]


@pytest.mark.parametrize("max_interaction", [1, 2, None])
@pytest.mark.parametrize("kind", ["gaussian", "tweedie", "binomial"])
def test_a_prediction_is_the_mean_of_the_draws(kind, max_interaction, simd_level):
    model, X, _ = fitted(kind, max_interaction)
    rows = strange_rows() if max_interaction is None else X
    expected = naive_draws(model, codes_of(model, rows)).mean(axis=0)[0]
    assert_allclose(linear_predictor(model, rows), expected, atol=1e-9)
    assert np.diff(model.__fitted__().draws.regions.starts).max() <= (max_interaction or 4)


@pytest.mark.parametrize("max_interaction", [2, None])
def test_three_classes_add_up_to_their_logits(max_interaction):
    model, X, _ = fitted("multinomial", max_interaction)
    logits = naive_draws(model, codes_of(model, X)).mean(axis=0).T
    assert_allclose(model.predict_proba(X), softmax(logits, axis=1), atol=1e-9)
    assert_allclose(model.contributions(X).sum(axis=1).unstack("class"), logits, atol=1e-9)


@pytest.mark.parametrize("by", ["feature", "term"])
@pytest.mark.parametrize("max_interaction", [2, None])
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_contributions_add_up_to_the_prediction(kind, max_interaction, by):
    model, rows = fitted(kind, max_interaction)[0], strange_rows().set_axis(range(5, 305))
    parts = model.contributions(rows, by=by)
    assert parts.columns[:6].tolist() == ["(baseline)", *rows.columns]
    assert parts.index.equals(rows.index)
    assert_allclose(parts.sum(axis=1), linear_predictor(model, rows), atol=1e-9)


def test_unbounded_contributions_are_shapley_values():
    model = fitted("gamma", None)[0]
    rows, sizes = strange_rows(20), model.__fitted__().coding.sizes
    codes, count = codes_of(model, rows), len(sizes)
    subsets = list(itertools.product([False, True], repeat=count))
    hidden = [
        np.where(np.array(subsets)[:, [at]], codes[at], sizes[at]).ravel() for at in range(count)
    ]
    values = naive_draws(model, hidden).mean(axis=0).reshape(len(subsets), -1)
    worth = dict(zip(subsets, values, strict=True))
    parts = model.contributions(rows)
    for at, name in enumerate(rows):
        expected = sum(
            (worth[*known[:at], True, *known[at + 1 :]] - worth[known])
            / (count * math.comb(count - 1, sum(known)))
            for known in subsets
            if not known[at]
        )
        assert_allclose(parts[name], expected, atol=1e-9)


def test_a_pair_is_shared_equally_and_the_offset_has_its_column():
    X, y = table("poisson")
    X["years"] = np.linspace(0.5, 2, len(X))
    model = estimator("poisson", exposure="years", pairs=[("color", "a")]).fit(X, y)
    features, terms = model.contributions(X), model.contributions(X, by="term")
    assert model.pairs_ == [("a", "color")]
    assert_allclose(features["(offset)"], np.log(X.years))
    for name in ("a", "color"):
        assert_allclose(features[name], terms[name] + terms["a × color"] / 2, atol=1e-12)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-10)
    assert_allclose(model.predict(X.assign(years=2 * X.years)), 2 * model.predict(X))


def test_what_is_shown_is_what_predicts():
    """Looking each term up by its values gives the prediction there."""
    model = fitted("gaussian")[0]
    random, names = np.random.default_rng(0), model.feature_names_in_
    own = {name: model.term(name) for name in names}
    picks = {name: random.integers(len(own[name]), size=200) for name in names}
    rows = pd.DataFrame({name: own[name].value.to_numpy()[picks[name]] for name in names})
    total = sum(own[name].estimate.to_numpy()[picks[name]] for name in names)
    for first, second in model.pairs_:
        cells = model.term((first, second)).estimate.to_numpy().reshape(len(own[first]), -1)
        total += cells[picks[first], picks[second]]
    baseline = model.contributions(rows)["(baseline)"]
    assert_allclose(baseline + total, model.predict(rows), atol=1e-9)


def test_terms_are_centred_and_pairs_hold_only_what_curves_cannot():
    X, y = table("gaussian")
    X["c"], weights = X.a + X.b / 20, np.resize([1, 2, 0.5], len(X))
    model = estimator("gaussian").fit(X, y, weights)
    parts = model.contributions(X, by="term").drop(columns="(baseline)")
    assert_allclose(weights @ parts, 0, atol=1e-9)
    ranked = model.terms()
    assert ranked.importance.is_monotonic_decreasing
    assert_allclose(
        ranked.importance, weights @ parts[ranked.term].abs() / weights.sum(), rtol=1e-6
    )
    for first, second in model.pairs_:
        shares = [model.term(name).weight.to_numpy() / weights.sum() for name in (first, second)]
        pair = model.term((first, second))
        cells = pair.estimate.to_numpy().reshape(len(shares[0]), -1)
        assert np.ptp(shares[0] @ cells) < 1e-9
        assert np.ptp(cells @ shares[1]) < 1e-9
        assert_allclose(
            pair.weight.to_numpy().reshape(cells.shape).sum(axis=1), shares[0] * weights.sum()
        )
        assert_allclose(model.term((second, first)).estimate, cells.T.ravel())


@pytest.mark.parametrize("max_interaction", [2, None])
def test_a_band_is_the_quantiles_of_the_draws_partial_dependence(max_interaction):
    model = fitted("poisson", max_interaction)[0]
    sizes, term = model.__fitted__().coding.sizes, model.term("a", level=0.8)
    codes = [np.arange(sizes[0])] + [np.full(sizes[0], size) for size in sizes[1:]]
    curves = naive_draws(model, codes)[:, 0]
    curves -= np.average(curves, axis=1, weights=term.weight)[:, None]
    lower, upper = np.quantile(curves, [0.1, 0.9], axis=0)
    assert_allclose(term.estimate, curves.mean(axis=0), atol=1e-9)
    assert_allclose(term.lower, np.minimum(lower, term.estimate), atol=1e-9)
    assert_allclose(term.upper, np.maximum(upper, term.estimate), atol=1e-9)
    assert term.attrs["kind"] == ("term" if max_interaction else "partial dependence")
    assert_allclose(model.term("a", level=0.8, exponentiate=True).upper, np.exp(term.upper))


def test_an_interval_for_the_mean_has_the_draws_spread():
    model, X, _ = fitted("gamma")
    spread = naive_draws(model, codes_of(model, X))[:, 0].std(axis=0)
    ends = np.log(model.predict_interval(X, kind="mean", level=0.6826894921))
    assert_allclose(
        ends, linear_predictor(model, X)[:, None] + np.outer(spread, [-1, 1]), atol=1e-6
    )


def test_an_unseen_level_gets_nothing_and_a_wider_interval():
    model, X, _ = fitted("gamma")
    new = X.assign(postcode="new", color="mauve")
    assert (model.contributions(new)[["postcode", "color"]] == 0).all(axis=None)
    known, unknown = (
        np.diff(np.log(model.predict_interval(rows, kind="mean"))).mean()
        for rows in (X, X.assign(postcode="new"))
    )
    assert unknown > known
