"""The plot of the chains' traces."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from swar._common.options import check_choice
from swar._common.plotting import axes
from treed._estimator.base import Estimator
from treed._reports.history import ChainHistory, SumTraces
from treed._reports.style import BESIDE, FAINT, PALETTE, color_of, finish
from treed._reports.text import counted
from treed._review.plots import SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

QUANTITIES = ("log_marginal_likelihood", "n_leaves")


def plot_traces(
    model: Estimator, *, quantity: str = "log_marginal_likelihood", ax: Axes | None = None
) -> Axes:
    """Show each restart's fit or size by step.

    Chains that settle at different heights sit in different modes.

    Parameters
    ----------
    model : estimator
        A fitted tree or sum.
    quantity : "log_marginal_likelihood" or "n_leaves"
        What to trace. A sum's fit is its log likelihood.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            "model must be one of treed's estimators, such as a TreedRegressor or "
            f"TreedClassifier, not {type(model).__name__}"
        )
    is_size = check_choice("quantity", quantity, QUANTITIES) == "n_leaves"
    return draw_traces(model.__fitted__().history, is_size, ax)


def draw_traces(history: ChainHistory[Any], is_size: bool, ax: Axes | None) -> Axes:
    traces = history.traces
    values = traces.n_leaves if is_size else getattr(traces, traces.fit_name)
    ax = axes(ax, SIZE)
    if traces.n_warmup:  # a sum keeps none
        ax.axvspan(0, np.median(traces.steps[:, traces.n_warmup]), color=FAINT, label="warm-up")
    for chain, (steps, trace) in enumerate(zip(traces.steps, values, strict=True)):
        label = f"chain {chain}"
        if len(values) > len(PALETTE):
            label = "" if chain else counted(len(values), "chain")
        ax.plot(steps, trace, color=color_of(chain), linewidth=0.8, alpha=0.85, label=label)
    settled = values[:, traces.n_warmup // 4 :]  # the first climb would flatten all the rest
    margin = 0.15 * np.ptp(settled) + 0.5
    ax.set_ylim(settled.min() - margin, settled.max() + margin)
    ax.margins(x=0)
    ax.locator_params(integer=True, nbins=7)
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.legend(**BESIDE)
    step = "sweep" if isinstance(traces, SumTraces) else "step"
    shown = "leaves" if is_size else traces.fit_name.replace("_", " ")
    return finish(ax, "Traces by restart", step, shown)
