import numpy as np
from numpy.typing import NDArray

from treed._arrays import Floats, Indices
from treed._sum.draws import Regions, SumLeaves
from treed._sum.sampler.target import SumState, SumTarget

_Bytes = NDArray[np.uint8]
_CodeSets = NDArray[np.uint64]

def new_sum_tree(regressor: int) -> bytes: ...
def average_conditions(
    variables: Indices, codes: _CodeSets, shares: Floats, z: Floats, means_out: Floats
) -> None: ...
def add_cell_values(first: _Bytes, second: _Bytes, table: Floats, totals_out: Floats) -> None: ...

class SumChain:
    dispersion: float
    def __init__(
        self,
        target: SumTarget,
        state: SumState,
        predictors: NDArray[np.float32],
        seed: int,
        counts: NDArray[np.int64],
        stop: _Bytes,
        is_settling: bool,
    ) -> None: ...
    def advance(self, n_sweeps: int, deadline: float) -> int: ...
    def log_likelihood(self) -> float: ...
    def sum_levels(self, sums_out: Floats) -> None: ...
    def count_leaves(self) -> int: ...
    def write_leaves(
        self, places_out: Indices, values_out: Floats, variables_out: Indices, codes_out: _CodeSets
    ) -> int: ...

class LeafProducts:
    def __init__(
        self, regions: Regions, means: Floats, leaves: SumLeaves, sizes: Indices, z: Floats
    ) -> None: ...
    def add_values(self, codes: _Bytes, totals_out: Floats, stop: _Bytes) -> None: ...
    def add_shapley_values(
        self, codes: _Bytes, quadrature: Floats, values_out: Floats, stop: _Bytes
    ) -> None: ...
    def add_tables(
        self, leaves: NDArray[np.int64], along: int, across: int, tables_out: Floats
    ) -> None: ...
