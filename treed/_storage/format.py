"""The format's version: one more than the number of its migrations."""

from swar._common.model_file import FileFormat, StoredModel


def _name_the_model(stored: StoredModel) -> StoredModel:
    """Version 1 held only single trees. The entries that other models need get their defaults."""
    stored.header["model"] = "tree"
    stored.header["design"]["is_by_name"] = False
    for feature in stored.header["design"]["features"]:
        feature["is_truth"] = False
    return stored


FORMAT = FileFormat("treed", migrations=(_name_the_model,))
