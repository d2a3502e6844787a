"""The distributions that a row's posterior is a mixture of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from treed._arrays import Floats

LEAST_VARIANCE = 1e-300
LEAST_EXCESS = 1e-7  # of a count's variance over its mean: Poisson, as a negative binomial's limit
LEAST_SERIES_DF = 8
COMPOUND_TERMS = 32
LARGEST_LOG = 300.0
BINOMIAL_INFLATION = 1.1  # of the variance; below it, successes are taken as binomial
TAIL_PROBITS = np.linspace(-2.5, 2.5, 21)


@dataclass(frozen=True)
class Components:
    """One distribution for each row and each of the fits that are averaged there."""

    center: Floats  # a rough mean and variance on the working scale
    variance: Floats
    cdf: Callable[..., Floats]  # of a point on the working scale, and the parameters
    parameters: tuple[Floats, ...]
    to_response: Callable[[Floats], Floats]


def normal_components(
    center: Floats, variance: Floats, to_response: Callable[[Floats], Floats]
) -> Components:
    return Components(center, variance, _normal_cdf, (center, np.sqrt(variance)), to_response)


def gamma_components(log_mean: Floats, squared_cv: Floats) -> Components:
    return Components(log_mean, squared_cv, _gamma_cdf, (log_mean, 1 / squared_cv), np.exp)


def compound_components(log_mean: Floats, rate: Floats, shape: float) -> Components:
    """The total of a Poisson number, at that rate, of Gamma amounts of that shape."""
    chance = -np.expm1(-rate)  # of a total above 0
    spread = np.maximum(chance * (1 + (1 + 1 / shape) / rate) - 1, 1e-12)
    parameters = (log_mean - np.log(rate * shape), rate)
    cdf = partial(_compound_cdf, shape=shape)
    return Components(log_mean - np.log(chance), spread, cdf, parameters, _amount_or_zero)


def beta_components(successes: Floats, failures: Floats) -> Components:
    """On the logit scale."""
    center, variance = np.log(successes / failures), 1 / failures + 1 / successes
    return Components(center, variance, _beta_cdf, (successes, failures), special.expit)


def success_components(chance: Floats, trials: Floats, inflation: Floats) -> Components:
    """On the logit scale of (successes + 1) / (trials + 1), continued between the counts.

    With extra spread, that is taken as Beta, with the moments that the successes have when each
    count is spread evenly up to the next.
    """
    mean = (trials * chance + 0.5) / (trials + 1)
    variance = (trials * chance * (1 - chance) * inflation + 1 / 12) / (trials + 1) ** 2
    size = np.maximum(mean * (1 - mean) / variance - 1, 0.1)
    is_binomial = 1.0 * (np.abs(inflation - 1) < BINOMIAL_INFLATION - 1)
    beta = beta_components(mean * size, (1 - mean) * size)
    parameters: tuple[Any, ...] = (*beta.parameters, chance, trials, is_binomial)
    return replace(beta, cdf=_success_cdf, parameters=parameters)


def recalibrated(components: Components, tail: Floats) -> Components:
    """Where their probit is `tail`, it becomes TAIL_PROBITS. Beyond those, it is only shifted."""
    given, wanted = (np.r_[z[0] - 50, z, z[-1] + 50] for z in (tail, TAIL_PROBITS))

    def cdf(point: Floats, *parameters: Floats) -> Floats:
        own = np.clip(special.ndtri(components.cdf(point, *parameters)), -40, 40)
        return special.ndtr(np.interp(own, given, wanted))

    return replace(components, cdf=cdf)


def student_components(center: Floats, squared_scale: Floats, df: Floats) -> Components:
    parameters = (center, np.sqrt(squared_scale), df)
    return Components(center, squared_scale, _student_cdf, parameters, np.positive)


def count_components(mean: Floats, excess: Floats) -> Components:
    """Negative binomial with variance mean · (1 + excess), on the scale log(count + 1)."""
    excess = np.maximum(excess, LEAST_EXCESS)
    variance = (mean + 1 + mean * excess) / (mean + 1) / (mean + 1)
    parameters = (mean / excess, 1 / (1 + excess))
    return Components(np.log1p(mean), np.log1p(variance), _count_cdf, parameters, _least_count)


def _normal_cdf(point: Floats, center: Floats, scale: Floats) -> Floats:
    return special.ndtr((point - center) / scale)


def _student_cdf(point: Floats, center: Floats, scale: Floats, df: Floats) -> Floats:
    """By Hill's (1970) normalising series, many times quicker than SciPy, unless df is small."""
    t, a = np.clip((point - center) / scale, -1e100, 1e100), np.maximum(df, 1) - 0.5
    y, b = a * np.log1p(t * t / df), 48 * a * a
    series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    cdf = special.ndtr(np.copysign(((series + y + 3) / b + 1) * np.sqrt(y), t))
    return special.stdtr(df, t, out=cdf, where=df < LEAST_SERIES_DF)


def _gamma_cdf(point: Floats, log_mean: Floats, shape: Floats) -> Floats:
    return special.gammainc(shape, shape * np.exp(point - log_mean))


def _compound_cdf(point: Floats, log_scale: Floats, rate: Floats, shape: float) -> Floats:
    """Summed over evenly spaced numbers of amounts, which span all that are likely.

    The chance of 0 is spread far below any amount, so that a search for it ends.
    """
    reach = 6 * np.sqrt(rate) + 3
    least, stride = np.maximum(np.floor(rate - reach), 1), np.ceil(2 * reach / COMPOUND_TERMS)
    counts = least + stride * np.arange(COMPOUND_TERMS)[:, None]
    shares = special.softmax(counts * np.log(rate) - special.gammaln(counts + 1), axis=0)
    above = (shares * special.gammainc(counts * shape, np.exp(point - log_scale))).sum(axis=0)
    return np.exp(-rate) * special.expit(point + 2 * LARGEST_LOG) - np.expm1(-rate) * above


def _amount_or_zero(point: Floats) -> Floats:
    return np.where(point < -LARGEST_LOG, 0, np.exp(point))


def _beta_cdf(point: Floats, successes: Floats, failures: Floats) -> Floats:
    return special.betainc(successes, failures, special.expit(point))


def _success_cdf(
    point: Floats,
    first: Floats,
    second: Floats,
    chance: Floats,
    trials: Floats,
    is_binomial: Floats,
) -> Floats:
    above, below = (trials + 1) * special.expit([-point, point])
    binomial = above, below, 1 - chance
    return special.betainc(*np.where(is_binomial, binomial, (first, second, special.expit(point))))


def _count_cdf(point: Floats, size: Floats, probability: Floats) -> Floats:
    """Continued smoothly between the counts, and down to 0 below the count 0."""
    count_plus_one = np.exp(np.clip(point, 0, LARGEST_LOG))
    return special.betainc(size, count_plus_one, probability) * np.exp(np.minimum(point, 0))


def _least_count(point: Floats) -> Floats:
    return np.ceil(np.expm1(np.maximum(point, 0)))
