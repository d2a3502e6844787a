"""A model's options, columns and response in a model file."""

from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swar._common.model_file import StoredModel, pack_text, write_model
from swar._common.options import check_choice, check_flag, check_float, check_int
from swar._common.paths import PathLike
from treed._arrays import LARGEST_NUMBER, MAX_CLASSES, MAX_CODES, MAX_LEVELS
from treed._data.columns import SECONDS_A_DAY
from treed._data.design import Design
from treed._data.features import CategoricalFeature, ColumnFeature, NumericFeature, UnpooledFeature
from treed._data.schema import Schema
from treed._families import FAMILIES
from treed._storage.checks import expect, stored_floats
from treed._storage.format import FORMAT

PLAIN_BYTES = 8e6  # a larger file is compressed
ARRAY_BYTES = 450  # of the archive's own and the header's, for each array


def save_model(
    path: PathLike,
    schema: Schema,
    options: dict[str, Any],
    header: dict[str, Any],
    arrays: dict[str, NDArray[Any]],
) -> None:
    """Write what all kinds of model have, with one kind's own `header` and `arrays`."""
    design, design_arrays = _design_parts(schema.design)
    shared = {
        "options": {name: _plain_option(name, value) for name, value in options.items()},
        "family": schema.family.name,
        **schema.family.parameters,
        "response": schema.response_name,
        "design": design,
    }
    arrays = design_arrays | _class_arrays(schema.classes) | arrays
    size = sum(array.nbytes + ARRAY_BYTES for array in arrays.values())
    write_model(path, FORMAT, shared | header, arrays, compression=6 * (size > PLAIN_BYTES))


def load_schema(stored: StoredModel) -> Schema:
    family = FAMILIES[check_choice("its family", stored.header["family"], FAMILIES)]
    family = replace(family, **{name: stored.header[name] for name in family.parameters})
    design = _design(stored)
    classes = _classes(stored) if family.has_classes else None
    schema = Schema(family, str(stored.header["response"]), classes, design)
    expect(len(schema.labels) in (0, 2, schema.n_outputs), "a binomial model needs two classes")
    expect(design.exposure is None or family.link.takes_exposure, "exposure needs the log link")
    expect(design.offset is None or schema.n_outputs == 1, "an offset needs one linear predictor")
    expect((design.trials is not None) == family.has_trials, "only proportions have trials")
    return schema


def _plain_option(name: str, value: Any) -> Any:
    if name == "random_state" and not isinstance(value, Integral):
        return None  # a generator has moved on since the fit
    if isinstance(value, Mapping):
        value = value.items()  # the keys of a JSON object can only be text
    return (
        [_plain_option("", each) for each in value] if pd.api.types.is_list_like(value) else value
    )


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
            facts |= {"is_time": feature.is_time, "is_truth": feature.is_truth}
            arrays[f"cuts_{column}"] = feature.cuts
        else:
            kind = "unpooled" if isinstance(feature, UnpooledFeature) else "categorical"
            facts |= {"kind": kind, "is_text": feature.is_text}
            arrays |= pack_text(f"levels_{column}", feature.levels)
            arrays[f"level_codes_{column}"] = feature.level_codes
            arrays[f"shares_{column}"] = feature.shares
        features.append(facts)
    roles = (
        "from_frame",
        "is_by_name",
        "split_on",
        "regress_on",
        "exposure",
        "offset",
        "trials",
        "collinear",
        "cautions",
        "standardize",
    )
    return {"features": features, **{name: getattr(design, name) for name in roles}}, arrays


def _classes(stored: StoredModel) -> NDArray[Any]:
    classes = stored.arrays.get("classes")
    if classes is None:
        classes = np.array(stored.text("classes"), dtype=object)
    expect(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "it has a bad list of classes")
    expect(len(np.unique(classes)) == len(classes), "a class is repeated")
    return classes


def _design(stored: StoredModel) -> Design:
    facts, names = stored.header["design"], stored.text("columns")
    expect(len(set(names)) == len(names), "a column's name is repeated")

    def column(position: object) -> int:
        return check_int("a column's position", position, maximum=len(names) - 1)

    features = {
        column(f["column"]): _feature(stored, f, names[f["column"]]) for f in facts["features"]
    }
    split_on, regress_on = (
        [column(at) for at in facts[role]] for role in ("split_on", "regress_on")
    )
    for role in (split_on, regress_on):
        expect(role == sorted(set(role) & set(features)), "a role names a column wrongly")
    exposure, offset, trials = (
        None if facts[role] is None else column(facts[role])
        for role in ("exposure", "offset", "trials")
    )
    return Design(
        names=names,
        from_frame=check_flag("from_frame", facts["from_frame"]),
        features=features,
        split_on=split_on,
        regress_on=regress_on,
        exposure=exposure,
        offset=offset,
        trials=trials,
        collinear=[list(map(column, group)) for group in facts["collinear"]],
        cautions=list(map(str, facts["cautions"])),
        standardize=check_flag("standardize", facts["standardize"]),
        is_by_name=check_flag("is_by_name", facts["is_by_name"]),
    )


def _feature(stored: StoredModel, facts: dict[str, Any], name: str) -> ColumnFeature:
    column, has_missing = facts["column"], check_flag("has_missing", facts["has_missing"])
    # Each kind of model has its own codes for levels, and its kernels can take no others.
    is_pooled = stored.header["model"] == "tree"
    kinds = ("numeric", "categorical" if is_pooled else "unpooled")
    if check_choice("a feature's kind", facts["kind"], kinds) == "numeric":
        cuts = stored_floats(stored, f"cuts_{column}", (None,))
        expect(len(cuts) < MAX_CODES and (cuts[1:] > cuts[:-1]).all(), f"{name!r} has bad cuts")
        mean = check_float("a mean", facts["mean"])
        sd = check_float("an sd", facts["sd"], minimum=0, maximum=LARGEST_NUMBER)
        is_time = check_flag("is_time", facts["is_time"])
        expect(not is_time or (abs(cuts) < 2**62 / SECONDS_A_DAY).all(), f"{name!r} has bad times")
        is_truth = check_flag("is_truth", facts["is_truth"])
        return NumericFeature(name, has_missing, cuts, mean, sd, is_time, is_truth)
    levels = stored.text(f"levels_{column}")
    codes = stored.array(
        f"level_codes_{column}", np.uint8 if is_pooled else np.int32, (len(levels),)
    )
    shares = stored_floats(stored, f"shares_{column}", (None,), minimum=0)
    expect(
        1 <= len(shares) <= (MAX_LEVELS if is_pooled else len(levels))
        and np.array_equal(np.unique(codes), range(len(shares))),
        f"{name!r} has bad level codes",
    )
    is_text = check_flag("is_text", facts["is_text"])
    kind = CategoricalFeature if is_pooled else UnpooledFeature
    return kind(name, has_missing, levels, codes, shares, is_text)


def named_arrays(**records: Any) -> dict[str, NDArray[Any]]:
    """The array fields of dataclasses, each named keyword_field."""
    return {
        f"{prefix}_{field.name}": value
        for prefix, record in records.items()
        for field in fields(record)
        if isinstance(value := getattr(record, field.name), np.ndarray)
    }
