"""The pilot run, which fixes every automatic setting for all chains (empirical Bayes)."""

import time
from dataclasses import dataclass, replace

import numpy as np

from swar import _core
from swar._common.parallel import Control
from treed._arrays import Floats
from treed._families.dispersion import pearson_dispersion
from treed._families.family import LeafPrior
from treed._tree.posterior import Leaves, Settings
from treed._tree.sampler.chain import new_chain
from treed._tree.sampler.problem import HEAVY_COST, Problem, Target
from treed._tree.sampler.report import FittedTree, fit_tree

ROOT_ONLY = np.array([-1, 0, 0, 0, 0], dtype=np.int64).tobytes()  # a single leaf, packed
GLOBAL_FITS = 3
STEPS_PER_LEAF = 15
INTERCEPT_WIDENING = 3.0
MAX_PRIOR_SHARE = 0.1  # of the data's information about the global GLM
START_SCALE = 0.3
FULL_EXPOSURE = 0.5  # of the mean exposure
MIN_MEDIAN_DISPERSION = 1e-4  # below it, log Γ(1/φ) is too large to differentiate accurately


@dataclass(frozen=True)
class Pilot:
    target: Target
    n_leaves: int
    log_constant: float
    fit_seconds: float  # of one GLM on all rows, the least step that a time limit can count in
    mean_covariance: Floats | None  # (outputs, terms, terms), where the prior's mean is a fit


def run_pilot(task: tuple[Problem, Settings, float], seed: int, control: Control) -> Pilot:
    """Alternate between growing a tree and fitting the prior to its leaves."""
    problem, settings, seconds = task
    deadline = time.time() + seconds
    target, mean_covariance, fit_seconds = _starting_target(problem, settings, deadline, control)
    packed, n_leaves = ROOT_ONLY, 1
    # The pilot is serial, and a large table's estimates settle sooner.
    n_rounds = n_updates = 3 if problem.cost < HEAVY_COST else 2
    for round_number in range(n_rounds):
        if control.stop[0] or time.time() + fit_seconds > deadline:
            break
        chain, _ = new_chain(target, seed + round_number, control)
        chain.move_to(packed)
        _core.GreedyGrowth(chain, variable_share=1, noise=0).grow(deadline)
        chain.advance(STEPS_PER_LEAF * (chain.n_leaves + 5), deadline)
        packed, n_leaves = chain.packed(), chain.n_leaves
        for _ in range(n_updates):
            target = _refit_prior(target, settings, packed, control)
            if control.stop[0] or time.time() > deadline:
                break
    if settings.dispersion_by_leaf:
        median = max(target.prior.dispersion, MIN_MEDIAN_DISPERSION)
        prior = replace(target.prior, dispersion=median, dispersion_by_leaf=True)
        target = replace(target, prior=prior)
    log_constant = target.leaf_model(control.stop).log_constant() + problem.family.log_constant(
        problem.response, problem.weights, target.prior.dispersion
    )
    return Pilot(target, n_leaves, log_constant, fit_seconds, mean_covariance)


def _starting_target(
    problem: Problem, settings: Settings, deadline: float, control: Control
) -> tuple[Target, Floats | None, float]:
    """Fit the GLM of all rows, and take the prior's mean and first dispersion from it."""
    prior = LeafPrior(
        mean=_intercept_only(problem),
        scale=1.0,
        intercept_scale=10.0,
        sigma_df=settings.sigma_df,
        sigma_scale=_least_variance(problem),
        dispersion=settings.dispersion or 1.0,
        dispersion_by_leaf=False,
    )
    target = Target.of(problem, prior)
    if not problem.family.has_normal_prior:
        return target, None, 0
    for _ in range(GLOBAL_FITS):
        began = time.time()
        fitted = fit_tree(target, ROOT_ONLY, control, predict=_needs_pearson(problem, settings))
        # Where a single leaf is asked for, the ridge only keeps the ordinary GLM finite.
        least = 1.0 if problem.max_leaves == 1 else _least_scale(target)
        scale = max(least, _evidence_scale(target, fitted.leaves, slice(1, None)))
        prior = replace(
            _refit_spread(target, settings, fitted), scale=scale, intercept_scale=10 * max(scale, 1)
        )
        target, fit_seconds = replace(target, prior=prior), time.time() - began
        if time.time() + fit_seconds > deadline:
            break
    if settings.prior_mean == "zero":
        mean, covariance, start = np.zeros_like(prior.mean), None, 1.0
    else:
        mean = prior.mean + fitted.leaves.coefficients[0]
        covariance, start = fitted.leaves.covariance[0], START_SCALE
    target = Target.of(problem, replace(prior, mean=mean))
    prior = _with_scales(target, settings, start, start * INTERCEPT_WIDENING)
    return replace(target, prior=prior), covariance, fit_seconds


def _intercept_only(problem: Problem) -> Floats:
    """Coefficients that predict about the mean response."""
    mean = np.zeros((problem.n_outputs, problem.n_terms))
    mean[0, 0] = problem.family.intercept(problem.response, problem.weights, problem.offset)
    return mean


def _least_variance(problem: Problem) -> float:
    """A floor for λ, which a perfect fit would take to 0."""
    residual = problem.response - problem.offset
    residual = residual - np.average(residual, weights=problem.weights)
    return 1e-10 * float(np.average(residual**2, weights=problem.weights) or 1.0)


def _needs_pearson(problem: Problem, settings: Settings) -> bool:
    return problem.family.has_dispersion and settings.dispersion is None


def _refit_prior(target: Target, settings: Settings, packed: bytes, control: Control) -> Target:
    if not target.problem.family.has_normal_prior:
        return target
    fitted = fit_tree(target, packed, control, predict=_needs_pearson(target.problem, settings))
    slopes = slice(None) if settings.prior_mean == "zero" else slice(1, None)
    scale = _evidence_scale(target, fitted.leaves, slopes)
    intercept_scale = _evidence_scale(target, fitted.leaves, slice(1))
    target = replace(target, prior=_refit_spread(target, settings, fitted))
    return replace(target, prior=_with_scales(target, settings, scale, intercept_scale))


def _with_scales(
    target: Target, settings: Settings, scale: float, intercept_scale: float
) -> LeafPrior:
    """The prior with these scales, as far as the settings leave them open."""
    if settings.prior_scale is not None:
        scale, intercept_scale = settings.prior_scale, settings.prior_scale * INTERCEPT_WIDENING
    else:
        scale = max(scale, _least_scale(target))
        intercept_scale = max(intercept_scale, 1.5 * scale)
    if settings.prior_mean == "zero":
        intercept_scale = scale
    elif target.problem.n_terms == 1:
        scale = intercept_scale / INTERCEPT_WIDENING
    return replace(target.prior, scale=scale, intercept_scale=intercept_scale)


def _least_scale(target: Target) -> float:
    """A single leaf sits at the global GLM, where the evidence would take c, and errors, to 0."""
    problem, dispersion = target.problem, target.prior.dispersion
    weight = problem.weights.sum()
    mean = np.average(problem.response, weights=problem.weights)
    information = problem.family.information(mean, dispersion, problem.n_outputs)
    return float(max(MAX_PRIOR_SHARE * weight * information, 0.25) ** -0.5)


def _determined(target: Target, leaves: Leaves) -> Floats:
    """By leaf, free output and term: the share of the prior variance that the data remove."""
    variances = np.diagonal(leaves.covariance, axis1=2, axis2=3)
    if target.problem.family.has_sigma:
        variances = variances / leaves.dispersion[:, None, None]
    if target.problem.family.has_output_per_class:
        variances = variances[:, 1:]
    return np.clip(1 - variances / target.scales() ** 2, 0, 1)


def _evidence_scale(target: Target, leaves: Leaves, terms: slice) -> float:
    """MacKay's update towards the scale that maximises the marginal likelihood."""
    squares = leaves.coefficients[:, :, terms] ** 2
    if target.problem.family.has_sigma:
        squares = squares / leaves.dispersion[:, None, None]
    if target.problem.family.has_output_per_class:
        squares = 2 * squares
    determined = _determined(target, leaves)[:, :, terms].sum()
    # A perfect fit would take the prior precision below the rounding of the leaves' sums.
    widest = max(1, 1e5 / np.sqrt(target.problem.weights.sum()))
    return float(np.clip(np.sqrt(squares.sum() / (determined + 1e-9)), 1e-6, widest))


def _refit_spread(target: Target, settings: Settings, fitted: FittedTree) -> LeafPrior:
    """The prior with λ or φ estimated from a fitted tree."""
    problem, leaves = target.problem, fitted.leaves
    if problem.family.has_sigma:
        typical = np.exp(np.average(np.log(leaves.dispersion), weights=leaves.weight))
        sigma_scale = settings.sigma_scale or max(float(typical), _least_variance(problem))
        return replace(target.prior, sigma_scale=sigma_scale)
    if fitted.predictors is None:
        return target.prior
    degrees = problem.weights.sum() - _determined(target, leaves).sum()
    if degrees < 0.1 * problem.weights.sum():
        return target.prior
    mean = problem.family.link.inverse(fitted.predictors)
    credit = _exposure_credit(problem, mean, target.prior.dispersion)
    dispersion = pearson_dispersion(
        problem.family, problem.response, mean, problem.weights, credit, degrees
    )
    return replace(target.prior, dispersion=dispersion)


def _exposure_credit(problem: Problem, mean: Floats, dispersion: float) -> Floats | float:
    """A row that has little information for want of exposure counts for that much less in φ."""
    if not (problem.family.link.takes_exposure and problem.offset.any()):
        return 1.0
    full = FULL_EXPOSURE * np.average(np.exp(problem.offset), weights=problem.weights)
    own, usual = (
        problem.family.information(np.maximum(at, 1e-150), dispersion, 1)
        for at in (mean, mean * (full / np.exp(problem.offset)))
    )
    return np.minimum(own / usual, 1)
