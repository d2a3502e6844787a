"""Files of format version 1, fitted on simulated data. Every later version must reproduce them.

Never write these files again: a change of format adds files beside them.
"""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treed
from trees.simulated import means

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_gives_what_it_gave(name):
    model, expected = treed.load(SAVED / f"{name}.npz"), EXPECTED[name]
    rows, tree = pd.read_csv(SAVED / "rows.csv", parse_dates=["day"]), model.best_tree_
    assert_allclose(means(model, rows), expected["means"], rtol=1e-9)
    assert tree.apply(rows).tolist() == expected["leaves"]
    assert tree.rules().rule.tolist() == expected["rules"]
    assert_allclose(tree.coefficients().std_error[:4], expected["first_errors"], rtol=1e-9)
    assert model.groups().share.sum() == pytest.approx(1)
    assert str(tree) in model.summary()
