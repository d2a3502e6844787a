import numpy as np
from numpy.typing import NDArray

def bin_values(
    values: NDArray[np.float64], cuts: NDArray[np.float64], codes_out: NDArray[np.uint8]
) -> None: ...
def count_shared_pairs(
    leaves: NDArray[np.int32],
    other_leaves: NDArray[np.int32],
    weights: NDArray[np.float64],
    contingency: NDArray[np.float64],
    pairs_out: NDArray[np.float64],
) -> None: ...
def predict_pairs(
    leaves: NDArray[np.int32],
    rows: NDArray[np.int32],
    regressors: NDArray[np.float64],
    fits: object,
    extrapolate: bool,
    predictors_out: NDArray[np.float64],
    variances_out: NDArray[np.float64] | None,
) -> None: ...

class RowRouter:
    def __init__(
        self,
        codes: NDArray[np.uint8],
        rule_starts: NDArray[np.int64],
        edge_starts: NDArray[np.int64],
        edges: NDArray[np.uint8],
        paths: NDArray[np.int32],
    ) -> None: ...
    def list_members(self, regions_out: NDArray[np.int32], rows_out: NDArray[np.int32]) -> int: ...

class RegionAverager:
    def __init__(
        self,
        link: str,
        shares: NDArray[np.float64],
        coefficients: NDArray[np.float64],
        lower: NDArray[np.float64],
        upper: NDArray[np.float64],
    ) -> None: ...
    def add_means(
        self,
        router: RowRouter,
        terms: NDArray[np.float64],
        offset: NDArray[np.float64],
        means_out: NDArray[np.float64],
        stop: NDArray[np.uint8],
    ) -> None: ...
