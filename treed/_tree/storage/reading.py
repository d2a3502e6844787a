"""Sampled trees from a model file, with every shape, range and index checked."""

from dataclasses import fields

import numpy as np

from swar._common.model_file import StoredModel
from swar._common.options import check_float
from treed._data.design import Design
from treed._families.numbers import TREE_FAMILIES
from treed._reports.history import Traces
from treed._storage.checks import expect, stored_floats, stored_indices, stored_weights
from treed._storage.history import load_history
from treed._storage.schema import load_schema
from treed._tree.fitted.sampled import Hyperparameters, Probes, SampledTrees
from treed._tree.posterior import Leaves, Trees
from treed._tree.storage.structure import check_trees


def load_trees(stored: StoredModel) -> SampledTrees:
    schema = load_schema(stored)
    design = schema.design
    expect(
        schema.family.has_classes or schema.family.name in TREE_FAMILIES,
        "a tree cannot have its family",
    )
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
        history=load_history(stored, Traces, len(draws)),
        probes=_probes(stored, design),
    )


def _leaves(stored: StoredModel, n_outputs: int, n_regressors: int) -> Leaves:
    weight = stored_weights(stored, "leaf_weight")
    n_leaves, n_terms = len(weight), n_regressors + 1
    n_distinct = n_terms * (n_terms + 1) // 2
    triangle = stored_floats(stored, "leaf_covariance", (n_leaves, n_outputs, n_distinct))
    covariance = np.empty((n_leaves, n_outputs, n_terms, n_terms))
    rows, columns = np.triu_indices(n_terms)
    covariance[:, :, rows, columns] = covariance[:, :, columns, rows] = triangle
    lower, upper = (
        stored_floats(stored, f"leaf_{end}", (n_leaves, n_regressors)) for end in ("lower", "upper")
    )
    expect(lower <= upper, "a leaf's range is reversed")
    return Leaves(
        coefficients=stored_floats(stored, "leaf_coefficients", (n_leaves, n_outputs, n_terms)),
        covariance=covariance,
        dispersion=stored_floats(stored, "leaf_dispersion", (n_leaves,), minimum=0),
        weight=weight,
        exposure=stored_floats(stored, "leaf_exposure", (n_leaves,), minimum=0),
        response_mean=stored_floats(stored, "leaf_response_mean", (n_leaves, n_outputs)),
        lower=lower,
        upper=upper,
    )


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
