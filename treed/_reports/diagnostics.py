"""How well the chains mixed."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from swar._common.extras import require
from treed._reports.convergence import effective_sample_size, r_hat
from treed._reports.history import ChainHistory
from treed._reports.text import WIDTH, counted

if TYPE_CHECKING:
    from arviz import InferenceData

AGREEING_R_HAT = 1.1


class Diagnostics:
    """What the chains did after warm-up. Printing it gives a report.

    Attributes
    ----------
    acceptance : DataFrame
        By move: `proposed`, `accepted` and their `rate`.
    convergence : DataFrame
        `r_hat` and `ess` of the fit and the size (`n_leaves`). A tree's fit is its
        `log_marginal_likelihood`, and a sum's its `log_likelihood`, but for a constant.
    chains : DataFrame
        By chain: the mean fit and size, and the `steps` made, which for a sum are sweeps.
    chains_agree : bool
        Whether both R-hats are at most 1.1. If not, predictions average the modes that the chains
        found, and are not the posterior mean. It cannot show a mode that no chain found.
    """

    def __init__(self, history: ChainHistory) -> None:
        self._history = history
        traces, kept = history.traces, slice(history.traces.n_warmup, None)
        self._posterior: dict[str, Any] = {
            name: trace[:, kept]
            for name, trace in vars(traces).items()
            if name not in ("steps", "n_warmup")
        }
        self._traces = {name: self._posterior[name] for name in (traces.fit_name, "n_leaves")}
        moves = pd.DataFrame(
            {"proposed": history.proposed.sum(axis=0), "accepted": history.accepted.sum(axis=0)},
            index=pd.Index(history.moves, name="move"),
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
        opening = textwrap.fill(verdict(self._history), WIDTH)
        return "\n\n".join([opening, *(table.to_string() for table in tables)])

    def to_arviz(self) -> InferenceData:
        """The fit, the size and a tree's log prior after warm-up, as ArviZ's posterior group.

        It needs the `diagnostics` extra.

        Returns
        -------
        arviz.InferenceData, or xarray.DataTree from ArviZ 1
        """
        arviz = require("arviz")
        if arviz.__version__.startswith("0."):  # 1.0 needs Python 3.12, and changed from_dict
            return arviz.from_dict(posterior=self._posterior)
        return arviz.from_dict({"posterior": self._posterior})


def verdict(history: ChainHistory) -> str:
    """Whether the average of the draws can be taken for the posterior mean."""
    diagnostics = Diagnostics(history)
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
            "predictions average the trees found and are not the posterior mean; "
            f"{history.traces.advice}."
        )
    return text + (" max_time cut the run short." if history.timed_out else "")
