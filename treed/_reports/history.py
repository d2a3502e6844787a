"""What a model keeps of its chains."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, Indices


@dataclass(frozen=True)
class Traces:
    """The chains' states at evenly spaced steps. A chain that ran out of time made fewer steps."""

    steps: NDArray[np.int64]  # (chains, points)
    log_marginal_likelihood: Floats  # (chains, points)
    log_prior: Floats
    n_leaves: Indices
    n_warmup: int  # how many of the points precede the draws


@dataclass(frozen=True)
class ChainHistory:
    """What the chains did."""

    traces: Traces
    moves: list[str]
    proposed: NDArray[np.int64]  # (chains, moves)
    accepted: NDArray[np.int64]
    n_steps: int
    timed_out: bool
