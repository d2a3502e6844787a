"""What a model keeps of its chains."""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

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

    fit_name: ClassVar[str] = "log_marginal_likelihood"
    advice: ClassVar[str] = "see groups()"


@dataclass(frozen=True)
class SumTraces:
    """As `Traces`, for a sum. A step is a sweep, and the size is that of all trees together."""

    steps: NDArray[np.int64]
    log_likelihood: Floats
    n_leaves: Indices
    n_warmup: int

    fit_name: ClassVar[str] = "log_likelihood"
    advice: ClassVar[str] = "the bands still show how far the chains differ"


AnyTraces = TypeVar("AnyTraces", Traces, SumTraces)


@dataclass(frozen=True)
class ChainHistory(Generic[AnyTraces]):
    """What the chains did."""

    traces: AnyTraces
    moves: list[str]
    proposed: NDArray[np.int64]  # (chains, moves)
    accepted: NDArray[np.int64]
    n_steps: int
    timed_out: bool
