import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, Indices
from treed._tree.posterior import Leaves
from treed._tree.sampler.problem import Problem

_Stop = NDArray[np.uint8]

class LeafModel:
    def log_constant(self) -> float: ...

class DirichletLeaf(LeafModel):
    def __init__(self, problem: Problem, targets: Floats, stop: _Stop) -> None: ...

class GaussianLeaf(LeafModel):
    def __init__(
        self,
        problem: Problem,
        targets: Floats,
        stop: _Stop,
        precision: Floats,
        sigma_df: float,
        sigma_scale: float,
    ) -> None: ...

class GlmLeaf(LeafModel):
    def __init__(
        self, problem: Problem, targets: Floats, stop: _Stop, precision: Floats, dispersion: float
    ) -> None: ...

class DispersedLeaf(GlmLeaf): ...

class ProportionLeaf(GlmLeaf):
    def __init__(
        self,
        problem: Problem,
        targets: Floats,
        stop: _Stop,
        precision: Floats,
        dispersion: float,
        worth: Floats,
    ) -> None: ...

class MultinomialLeaf(LeafModel):
    def __init__(
        self, problem: Problem, targets: Floats, stop: _Stop, precision: Floats
    ) -> None: ...

class RuleGuide:
    def __init__(self, problem: Problem, trees: list[bytes]) -> None: ...

class TreeChain:
    n_leaves: int
    log_marginal_likelihood: float
    log_prior: float
    def __init__(
        self,
        problem: Problem,
        model: LeafModel,
        seed: int,
        move_counts: NDArray[np.int64],
        informed_share: float,
        guide: RuleGuide | None,
    ) -> None: ...
    def packed(self) -> bytes: ...
    def frontier(self) -> dict[int, tuple[float, bytes]]: ...
    def move_to(self, packed: bytes, share: float = 1) -> None: ...
    def refresh(self, share: float) -> None: ...
    def end_warmup(self) -> None: ...
    def advance(self, n_steps: int, deadline: float) -> int: ...

class GreedyGrowth:
    def __init__(self, chain: TreeChain, variable_share: float, noise: float) -> None: ...
    def grow(self, deadline: float) -> None: ...

class TreeSearch:
    def __init__(self, chain: TreeChain, deadline: float) -> None: ...
    def grow(self, size: int) -> None: ...
    def climb(self, hopeless: float = ...) -> None: ...
    def kick(self) -> None: ...

class TreeSpeller:
    def __init__(self, problem: Problem) -> None: ...
    def spell(self, packed: bytes) -> tuple[bytes, float]: ...

class LeafFitter:
    def __init__(
        self,
        problem: Problem,
        model: LeafModel,
        leaves: Leaves,
        scores: Floats,
        predictors: Floats | None = None,
    ) -> None: ...
    def fit(self, nodes: NDArray[np.uint8], places: Indices) -> None: ...
