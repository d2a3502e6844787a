"""A forest from a model file, with every shape, range and index checked."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.model_file import StoredModel
from swar._common.options import check_choice, check_flag, check_float, check_int
from treed._columns import LARGEST_NUMBER, SECONDS_A_DAY
from treed._design import Design
from treed._features import MAX_LEVELS, CategoricalFeature, Feature, NumericFeature
from treed._forest import LINKS, Forest, Hyperparameters, Probes, Run
from treed._posterior import MAX_CLASSES, MAX_CODES, Floats, Indices, Leaves, Traces, Trees
from treed._storage.structure import check_trees, require

Shape = tuple[int | None, ...]
CLASS_LINKS = ("logit", "softmax")


def load_forest(stored: StoredModel) -> Forest:
    header = stored.header
    family = check_choice("its family", header["family"], LINKS)
    design = _design(stored)
    classes = _classes(stored) if LINKS[family] in CLASS_LINKS else None
    n_outputs = 1 if classes is None or family == "binomial" else len(classes)
    require(classes is None or len(classes) in (2, n_outputs), "a binomial model needs two classes")
    require(family != "dirichlet" or not design.terms, "class shares cannot have regressors")
    require(design.exposure is None or LINKS[family] == "log", "exposure needs the log link")
    require(design.offset is None or n_outputs == 1, "an offset needs one linear predictor")
    leaves = _leaves(stored, n_outputs, len(design.terms))
    trees = _trees(stored)
    check_trees(trees, design.split_features, len(leaves.weight))
    draws = _indices(stored, "draws", (None, None), len(trees.log_prior))
    fitted = header["hyperparameters"]
    return Forest(
        family=family,
        response_name=str(header["response"]),
        classes=classes,
        design=design,
        trees=trees,
        leaves=leaves,
        draws=draws,
        frontier=_indices(stored, "frontier", (None,), len(trees.log_prior)),
        hyperparameters=Hyperparameters(
            *(check_float(f.name, fitted[f.name], minimum=0) for f in fields(Hyperparameters))
        ),
        run=_run(stored, len(draws)),
        probes=_probes(stored, design),
    )


def _floats(stored: StoredModel, name: str, shape: Shape, minimum: float = -np.inf) -> Floats:
    array = stored.array(name, np.float64, shape)
    require(np.isfinite(array) & (array >= minimum), f"{name!r} holds a number out of range")
    return array


def _weights(stored: StoredModel, name: str) -> Floats:
    weights = _floats(stored, name, (None,))
    require(len(weights) > 0 and weights.min() > 0, f"{name!r} must hold positive numbers")
    return weights


def _indices(stored: StoredModel, name: str, shape: Shape, length: int) -> Indices:
    array = stored.array(name, np.int32, shape)
    require(array.size > 0, f"{name!r} is empty")
    require((array >= 0) & (array < length), f"{name!r} holds an index out of range")
    return array


def _classes(stored: StoredModel) -> NDArray[Any]:
    classes = stored.arrays.get("classes")
    if classes is None:
        classes = np.array(stored.text("classes"), dtype=object)
    require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "it has a bad list of classes")
    require(len(np.unique(classes)) == len(classes), "a class is repeated")
    return classes


def _design(stored: StoredModel) -> Design:
    facts, names = stored.header["design"], stored.text("columns")
    require(len(set(names)) == len(names), "a column's name is repeated")

    def column(position: object) -> int:
        return check_int("a column's position", position, maximum=len(names) - 1)

    features = {
        column(f["column"]): _feature(stored, f, names[f["column"]]) for f in facts["features"]
    }
    split_on, regress_on = (
        [column(at) for at in facts[role]] for role in ("split_on", "regress_on")
    )
    for role in (split_on, regress_on):
        require(role == sorted(set(role) & set(features)), "a role names a column wrongly")
    exposure, offset = (
        None if facts[role] is None else column(facts[role]) for role in ("exposure", "offset")
    )
    return Design(
        names=names,
        from_frame=check_flag("from_frame", facts["from_frame"]),
        features=features,
        split_on=split_on,
        regress_on=regress_on,
        exposure=exposure,
        offset=offset,
        standardize=check_flag("standardize", facts["standardize"]),
    )


def _feature(stored: StoredModel, facts: dict[str, Any], name: str) -> Feature:
    column, has_missing = facts["column"], check_flag("has_missing", facts["has_missing"])
    if check_choice("a feature's kind", facts["kind"], ("numeric", "categorical")) == "numeric":
        cuts = _floats(stored, f"cuts_{column}", (None,))
        require(len(cuts) < MAX_CODES and (cuts[1:] > cuts[:-1]).all(), f"{name!r} has bad cuts")
        mean = check_float("a mean", facts["mean"])
        sd = check_float("an sd", facts["sd"], minimum=0, maximum=LARGEST_NUMBER)
        is_time = check_flag("is_time", facts["is_time"])
        require(not is_time or (abs(cuts) < 2**62 / SECONDS_A_DAY).all(), f"{name!r} has bad times")
        return NumericFeature(name, has_missing, cuts, mean, sd, is_time)
    levels = stored.text(f"levels_{column}")
    codes = stored.array(f"level_codes_{column}", np.uint8, (len(levels),))
    shares = _floats(stored, f"shares_{column}", (None,), minimum=0)
    require(
        1 <= len(shares) <= MAX_LEVELS and np.array_equal(np.unique(codes), range(len(shares))),
        f"{name!r} has bad level codes",
    )
    is_text = check_flag("is_text", facts["is_text"])
    return CategoricalFeature(name, has_missing, levels, codes, shares, is_text)


def _leaves(stored: StoredModel, n_outputs: int, n_regressors: int) -> Leaves:
    weight = _weights(stored, "leaf_weight")
    n_leaves, n_terms = len(weight), n_regressors + 1
    n_distinct = n_terms * (n_terms + 1) // 2
    triangle = _floats(stored, "leaf_covariance", (n_leaves, n_outputs, n_distinct))
    covariance = np.empty((n_leaves, n_outputs, n_terms, n_terms))
    rows, columns = np.triu_indices(n_terms)
    covariance[:, :, rows, columns] = covariance[:, :, columns, rows] = triangle
    lower, upper = (
        _floats(stored, f"leaf_{end}", (n_leaves, n_regressors)) for end in ("lower", "upper")
    )
    require(lower <= upper, "a leaf's range is reversed")
    return Leaves(
        coefficients=_floats(stored, "leaf_coefficients", (n_leaves, n_outputs, n_terms)),
        covariance=covariance,
        dispersion=_floats(stored, "leaf_dispersion", (n_leaves,), minimum=0),
        weight=weight,
        exposure=_floats(stored, "leaf_exposure", (n_leaves,), minimum=0),
        response_mean=_floats(stored, "leaf_response_mean", (n_leaves, n_outputs)),
        lower=lower,
        upper=upper,
    )


def _trees(stored: StoredModel) -> Trees:
    variable = stored.array("tree_variable", np.int32, (None,))
    log_prior = _floats(stored, "tree_log_prior", (None,))
    return Trees(
        starts=stored.array("tree_starts", np.int64, (len(log_prior) + 1,)),
        variable=variable,
        right=stored.array("tree_right", np.int32, variable.shape),
        leaf=stored.array("tree_leaf", np.int32, variable.shape),
        left_codes=stored.array("tree_left_codes", np.uint8, (len(variable), 32)),
        log_marginal_likelihood=_floats(stored, "tree_log_marginal_likelihood", log_prior.shape),
        log_prior=log_prior,
    )


def _run(stored: StoredModel, n_chains: int) -> Run:
    header = stored.header
    steps = stored.array("trace_steps", np.int64, (n_chains, None))
    moves = [str(move) for move in header["moves"]]
    return Run(
        traces=Traces(
            steps=steps,
            log_marginal_likelihood=_floats(stored, "trace_log_marginal_likelihood", steps.shape),
            log_prior=_floats(stored, "trace_log_prior", steps.shape),
            n_leaves=stored.array("trace_n_leaves", np.int32, steps.shape),
            n_warmup=check_int("n_warmup", header["n_warmup"], maximum=steps.shape[1] - 1),
        ),
        moves=moves,
        proposed=stored.array("proposed", np.int64, (n_chains, len(moves))),
        accepted=stored.array("accepted", np.int64, (n_chains, len(moves))),
        n_steps=check_int("n_steps", header["n_steps"]),
        timed_out=check_flag("timed_out", header["timed_out"]),
    )


def _probes(stored: StoredModel, design: Design) -> Probes:
    weights = _weights(stored, "probe_weights")
    return Probes(
        codes=stored.array("probe_codes", np.uint8, (len(design.split_on), len(weights))),
        regressors=_floats(stored, "probe_regressors", (len(weights), len(design.terms))),
        weights=weights,
    )
