"""R-hat and the effective sample size.

They are the rank-normalised, split versions of Vehtari, Gelman, Simpson, Carpenter and Bürkner
(2021).
"""

import math

import numpy as np
from scipy import special, stats

from treed._arrays import Floats

LEAST_POINTS = 4


def r_hat(trace: Floats) -> float:
    """The larger of the bulk's and the tails' R-hat, for a (chains, points) trace."""
    if trace.shape[1] < LEAST_POINTS:
        return math.nan
    halves = _halves(trace)
    return max(_plain_r_hat(_normal_scores(x)) for x in (halves, abs(halves - np.median(halves))))


def effective_sample_size(trace: Floats) -> float:
    """The bulk's, with autocorrelations summed by Geyer's initial monotone sequence."""
    if trace.shape[1] < LEAST_POINTS:
        return math.nan
    scores = _normal_scores(_halves(trace))
    within, pooled = _variances(scores)
    if pooled == 0:
        return float(scores.size)
    n_points = scores.shape[1]
    spectrum = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * n_points)
    autocovariance = np.fft.irfft(abs(spectrum) ** 2)[:, :n_points].mean(axis=0) / n_points
    correlation = 1 - (within - autocovariance) / pooled
    correlation[0] = 1
    pairs = correlation[: n_points // 2 * 2].reshape(-1, 2).sum(axis=1)
    correlation_time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(scores.size / max(correlation_time, 1 / math.log10(scores.size)))


def _halves(trace: Floats) -> Floats:
    half = trace.shape[1] // 2
    return np.vstack([trace[:, :half], trace[:, -half:]])


def _normal_scores(trace: Floats) -> Floats:
    # One tree's score varies in its last digits with the order of summation; that is a tie.
    ranks = stats.rankdata(np.round(trace, 6)).reshape(trace.shape)
    return special.ndtri((ranks - 3 / 8) / (trace.size + 1 / 4))


def _variances(trace: Floats) -> tuple[float, float]:
    """The variance within chains, and the pooled estimate of the posterior's."""
    n_points = trace.shape[1]
    within = (trace - trace[:, :1]).var(axis=1, ddof=1).mean()
    return within, within * (n_points - 1) / n_points + trace.mean(axis=1).var(ddof=1)


def _plain_r_hat(trace: Floats) -> float:
    within, pooled = _variances(trace)
    if within == 0:
        return 1.0 if np.ptp(trace) == 0 else math.inf
    return math.sqrt(pooled / within)
