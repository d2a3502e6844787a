"""Links: how a linear predictor becomes a mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from treed._arrays import Floats


@dataclass(frozen=True)
class Link:
    name: str  # as the kernels know it
    inverse: Callable[[Floats], Floats]
    effect: str  # what a coefficient is called, exponentiated where it is an exponent
    is_exponent: bool = True
    takes_exposure: bool = False


IDENTITY = Link("identity", np.positive, "effect", is_exponent=False)
LOG = Link("log", np.exp, "relativity", takes_exposure=True)
LOGIT = Link("logit", special.expit, "odds ratio")
SOFTMAX = Link("softmax", partial(special.softmax, axis=-1), "odds ratio")
