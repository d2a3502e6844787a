"""A forest as a header and plain arrays."""

from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.model_file import FileFormat, pack_text, write_model
from swar._common.paths import PathLike
from treed._design import Design
from treed._features import NumericFeature
from treed._forest import Forest

FORMAT = FileFormat("treed", migrations=())
TREE_ARRAYS = (
    "starts",
    "variable",
    "right",
    "leaf",
    "left_codes",
    "log_marginal_likelihood",
    "log_prior",
)
LEAF_ARRAYS = (
    "coefficients",
    "dispersion",
    "weight",
    "exposure",
    "response_mean",
    "lower",
    "upper",
)
TRACE_ARRAYS = ("steps", "log_marginal_likelihood", "log_prior", "n_leaves")
PROBE_ARRAYS = ("codes", "regressors", "weights")


def save_forest(path: PathLike, forest: Forest, options: dict[str, Any]) -> None:
    run = forest.run
    design, design_arrays = _design_parts(forest.design)
    header = {
        "options": {name: _plain_option(name, value) for name, value in options.items()},
        "family": forest.family,
        "response": forest.response_name,
        "design": design,
        "hyperparameters": asdict(forest.hyperparameters),
        "moves": run.moves,
        "n_steps": run.n_steps,
        "n_warmup": run.traces.n_warmup,
        "timed_out": run.timed_out,
    }
    upper_triangle = np.triu_indices(forest.leaves.covariance.shape[-1])
    arrays = {
        **design_arrays,
        **_class_arrays(forest.classes),
        **{f"tree_{name}": getattr(forest.trees, name) for name in TREE_ARRAYS},
        **{f"leaf_{name}": getattr(forest.leaves, name) for name in LEAF_ARRAYS},
        **{f"trace_{name}": getattr(run.traces, name) for name in TRACE_ARRAYS},
        **{f"probe_{name}": getattr(forest.probes, name) for name in PROBE_ARRAYS},
        "leaf_covariance": forest.leaves.covariance[:, :, *upper_triangle],
        "draws": forest.draws,
        "frontier": forest.frontier,
        "proposed": run.proposed,
        "accepted": run.accepted,
    }
    write_model(path, FORMAT, header, arrays)


def _plain_option(name: str, value: Any) -> Any:
    if name == "random_state" and not isinstance(value, Integral):
        return None  # a generator has moved on since the fit
    return list(value) if pd.api.types.is_list_like(value) else value


def _class_arrays(classes: NDArray[Any] | None) -> dict[str, NDArray[Any]]:
    if classes is None:
        return {}
    return pack_text("classes", classes) if classes.dtype.kind in "OUT" else {"classes": classes}


def _design_parts(design: Design) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    features, arrays = [], pack_text("columns", design.names)
    for column, feature in design.features.items():
        facts: dict[str, Any] = {"column": column, "has_missing": feature.has_missing}
        if isinstance(feature, NumericFeature):
            facts |= {"kind": "numeric", "mean": feature.mean, "sd": feature.sd}
            facts["is_time"] = feature.is_time
            arrays[f"cuts_{column}"] = feature.cuts
        else:
            facts |= {"kind": "categorical", "is_text": feature.is_text}
            arrays |= pack_text(f"levels_{column}", feature.levels)
            arrays[f"level_codes_{column}"] = feature.level_codes
            arrays[f"shares_{column}"] = feature.shares
        features.append(facts)
    roles = ("from_frame", "split_on", "regress_on", "exposure", "offset", "standardize")
    return {"features": features, **{name: getattr(design, name) for name in roles}}, arrays
