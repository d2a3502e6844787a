"""How well the chains mixed.

R-hat and the effective sample size are the rank-normalised, split versions of Vehtari, Gelman,
Simpson, Carpenter and Bürkner (2021).
"""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from swar._common.extras import require
from treed._forest import Run
from treed._posterior import Floats
from treed._text import WIDTH, counted

AGREEING_R_HAT = 1.1
LEAST_POINTS = 4


class Diagnostics:
    """What the chains did after warm-up. Printing it gives a report.

    Attributes
    ----------
    acceptance : DataFrame
        By move: `proposed`, `accepted` and their `rate`.
    convergence : DataFrame
        `r_hat` and `ess` of the fit (`log_marginal_likelihood`) and the size (`n_leaves`).
    chains : DataFrame
        By chain: the mean fit and size, and the `steps` made.
    chains_agree : bool
        Whether both R-hats are at most 1.1.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        traces, kept = run.traces, slice(run.traces.n_warmup, None)
        self._traces: dict[str, Any] = {
            "log_marginal_likelihood": traces.log_marginal_likelihood[:, kept],
            "n_leaves": traces.n_leaves[:, kept],
        }
        moves = pd.DataFrame(
            {"proposed": run.proposed.sum(axis=0), "accepted": run.accepted.sum(axis=0)},
            index=pd.Index(run.moves, name="move"),
        )
        self.acceptance = moves.assign(rate=moves.accepted / moves.proposed)[moves.proposed > 0]
        self.convergence = pd.DataFrame(
            [(r_hat(trace), effective_sample_size(trace)) for trace in self._traces.values()],
            index=list(self._traces),
            columns=["r_hat", "ess"],
        )
        means = {name: trace.mean(axis=1) for name, trace in self._traces.items()}
        self.chains = pd.DataFrame({**means, "steps": traces.steps[:, -1]}).rename_axis("chain")
        self.chains_agree = bool((self.convergence.r_hat <= AGREEING_R_HAT).all())

    def __repr__(self) -> str:
        tables = (self.convergence.round(2), self.acceptance.round(4), self.chains.round(1))
        opening = textwrap.fill(verdict(self), WIDTH)
        return "\n\n".join([opening, *(table.to_string() for table in tables)])

    def to_arviz(self) -> Any:
        """The fit, the size and the log prior after warm-up, as ArviZ's posterior group."""
        traces = self._run.traces
        posterior = {**self._traces, "log_prior": traces.log_prior[:, traces.n_warmup :]}
        arviz = require("arviz")
        if arviz.__version__.startswith("0."):  # 1.0 needs Python 3.12, and changed from_dict
            return arviz.from_dict(posterior=posterior)
        return arviz.from_dict({"posterior": posterior})


def verdict(diagnostics: Diagnostics) -> str:
    """Whether the average of the draws can be taken for the posterior mean."""
    fit, size = diagnostics.convergence.r_hat
    chains = counted(len(diagnostics.chains), "chain")
    r_hats = f"R-hat is {fit:.2f} for the fit and {size:.2f} for the size"
    if math.isnan(fit):
        text = "The run is too short to tell whether the chains agree."
    elif len(diagnostics.chains) == 1:
        text = f"One chain cannot show other modes; between its halves, {r_hats}."
    elif diagnostics.chains_agree:
        text = f"The {chains} agree: {r_hats}."
    else:
        text = (
            f"The {chains} disagree: {r_hats}. They sit in different modes or need more steps, so "
            "predictions average the trees found and are not the posterior mean; see groups()."
        )
    return text + (" max_time cut the run short." if diagnostics._run.timed_out else "")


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
