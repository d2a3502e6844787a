"""The format's version: one more than the number of its migrations."""

import numpy as np

from swar._common.model_file import FileFormat, StoredModel


def _name_the_model(stored: StoredModel) -> StoredModel:
    """Version 1 held only single trees. The entries that other models need get their defaults."""
    stored.header["model"] = "tree"
    stored.header["design"]["is_by_name"] = False
    for feature in stored.header["design"]["features"]:
        feature["is_truth"] = False
    return stored


def _add_trials(stored: StoredModel) -> StoredModel:
    """Version 2 had no trials, warnings or Gamma tail, and took each effect as supported."""
    stored.header["design"] |= {"trials": None, "collinear": [], "cautions": []}
    stored.header["tail"] = []
    if stored.header["model"] == "tree":
        shape = stored.arrays["leaf_coefficients"].shape
        stored.arrays["leaf_is_supported"] = np.ones(shape, dtype=bool)
    return stored


FORMAT = FileFormat("treed", migrations=(_name_the_model, _add_trials))
