"""Sampled trees from a model file, with every shape, range and index checked."""

from dataclasses import fields

import numpy as np

from swar._common.model_file import StoredModel
from swar._common.options import check_float
from treed._arrays import Floats
from treed._data.design import Design
from treed._reports.history import Traces
from treed._storage.checks import expect, stored_floats, stored_indices, stored_weights
from treed._storage.history import load_history
from treed._storage.schema import load_schema
from treed._tree.fitted.factors import from_factors
from treed._tree.fitted.sampled import Hyperparameters, Probes, SampledTrees
from treed._tree.posterior import Leaves, Trees
from treed._tree.storage.structure import check_trees

LARGEST_POWER = 490  # of two; a factor's square must be finite
LARGEST_PART = 1e150  # of a linear predictor, so that sums and squares of them stay finite


def load_trees(stored: StoredModel) -> SampledTrees:
    schema = load_schema(stored)
    design = schema.design
    expect(
        schema.family.has_normal_prior or not design.terms, "class shares cannot have regressors"
    )
    leaves = _leaves(stored, schema.n_outputs, len(design.terms))
    trees = _trees(stored)
    check_trees(trees, design.split_features, len(leaves.weight))
    draws = stored_indices(stored, "draws", (None, None), len(trees.log_prior))
    fitted = stored.header["hyperparameters"]
    return SampledTrees(
        **schema.schema_fields,
        trees=trees,
        leaves=leaves,
        draws=draws,
        frontier=stored_indices(stored, "frontier", (None,), len(trees.log_prior)),
        hyperparameters=Hyperparameters(
            *(check_float(f.name, fitted[f.name], minimum=0) for f in fields(Hyperparameters))
        ),
        history=load_history(stored, Traces),
        probes=_probes(stored, design),
    )


def _leaves(stored: StoredModel, n_outputs: int, n_regressors: int) -> Leaves:
    weight = stored_weights(stored, "leaf_weight")
    n_leaves, n_terms = len(weight), n_regressors + 1
    lower, upper = (
        stored_floats(stored, f"leaf_{end}", (n_leaves, n_regressors)) for end in ("lower", "upper")
    )
    expect(lower <= upper, "a leaf's range is reversed")
    coefficients = stored_floats(stored, "leaf_coefficients", (n_leaves, n_outputs, n_terms))
    reach = np.c_[np.ones(n_leaves), np.maximum(-lower, upper).clip(min=1e-100)]
    expect(reach <= LARGEST_PART, "a leaf's range is too wide")
    expect(abs(coefficients) <= LARGEST_PART / reach[:, None], "a coefficient is too large")
    return Leaves(
        coefficients=coefficients,
        covariance=_covariance(stored, n_leaves, n_outputs, n_terms),
        dispersion=stored_floats(stored, "leaf_dispersion", (n_leaves,), minimum=0),
        weight=weight,
        exposure=stored_floats(stored, "leaf_exposure", (n_leaves,), minimum=0),
        response_mean=stored_floats(stored, "leaf_response_mean", (n_leaves, n_outputs)),
        is_supported=stored.array("leaf_is_supported", bool, (n_leaves, n_outputs, n_terms)),
        lower=lower,
        upper=upper,
    )


def _covariance(stored: StoredModel, n_leaves: int, n_outputs: int, n_terms: int) -> Floats:
    shape = n_outputs, n_terms * (n_terms + 1) // 2
    is_factored = np.zeros(n_leaves, dtype=bool)
    if "leaf_is_factored" in stored:
        is_factored = stored.array("leaf_is_factored", bool, (n_leaves,))
    plain, count = np.flatnonzero(~is_factored), int(is_factored.sum())
    triangles = stored_floats(stored, "leaf_covariance", (len(plain), *shape))
    places = np.zeros((n_terms, n_terms), dtype=np.intp)
    places[np.triu_indices(n_terms)] = range(shape[1])
    covariance = np.empty((n_leaves, n_outputs, n_terms, n_terms))
    covariance[plain] = triangles[:, :, np.maximum(places, places.T)]
    if count:
        steps = stored.array("leaf_factors", np.int16, (count, *shape))
        powers = stored.array("leaf_factor_powers", np.int16, (count, n_outputs, n_terms))
        expect(powers < LARGEST_POWER, "a covariance is out of range")
        covariance[is_factored] = from_factors(steps, powers)
    return covariance


def _trees(stored: StoredModel) -> Trees:
    variable = stored.array("tree_variable", np.int32, (None,))
    log_prior = stored_floats(stored, "tree_log_prior", (None,))
    return Trees(
        starts=stored.array("tree_starts", np.int64, (len(log_prior) + 1,)),
        variable=variable,
        right=stored.array("tree_right", np.int32, variable.shape),
        leaf=stored.array("tree_leaf", np.int32, variable.shape),
        left_codes=stored.array("tree_left_codes", np.uint8, (len(variable), 32)),
        log_marginal_likelihood=stored_floats(
            stored, "tree_log_marginal_likelihood", log_prior.shape
        ),
        log_prior=log_prior,
    )


def _probes(stored: StoredModel, design: Design) -> Probes:
    weights = stored_weights(stored, "probe_weights")
    return Probes(
        codes=stored.array("probe_codes", np.uint8, (len(design.split_on), len(weights))),
        regressors=stored_floats(stored, "probe_regressors", (len(weights), len(design.terms))),
        weights=weights,
    )
