"""Damage to a tree's file that once gave NaN or a library's own error."""

from pathlib import Path

import numpy as np
import pytest

import treed


@pytest.mark.parametrize(
    ("name", "value"), [("leaf_coefficients", 1e308), ("leaf_lower", -1e308), ("leaf_upper", 1e308)]
)
def test_finite_numbers_that_overflow_a_prediction_are_refused(name, value, tmp_path):
    with np.load(Path(__file__).parent / "saved/multinomial.npz") as archive:
        arrays = dict(archive)
    np.savez(tmp_path / "model.npz", **arrays | {name: np.full_like(arrays[name], value)})
    with pytest.raises(ValueError, match=r"damaged.* too (wide|large)"):
        treed.load(tmp_path / "model.npz")
