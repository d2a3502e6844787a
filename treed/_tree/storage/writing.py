"""Sampled trees as a header and plain arrays."""

from dataclasses import asdict
from typing import Any

from swar._common.paths import PathLike
from treed._storage.history import history_entries
from treed._storage.schema import named_arrays, save_model
from treed._tree.fitted.factors import covariance_arrays
from treed._tree.fitted.sampled import SampledTrees


def save_trees(path: PathLike, sampled: SampledTrees, options: dict[str, Any]) -> None:
    header, history = history_entries(sampled.history)
    header |= {"model": "tree", "hyperparameters": asdict(sampled.hyperparameters)}
    arrays = {
        **named_arrays(tree=sampled.trees, leaf=sampled.leaves, probe=sampled.probes),
        **history,
        **covariance_arrays(sampled.leaves.covariance),
        "draws": sampled.draws,
        "frontier": sampled.frontier,
    }
    save_model(path, sampled, options, header, arrays)
