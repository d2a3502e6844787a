"""Columns that say the same, so that a fit can only share their effect among them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from treed._arrays import MAX_COEFFICIENTS, Floats, evenly_spaced
from treed._data.design import Design, Values

SAMPLED_ROWS = 2000
RIDGE = 1e-9
COLLINEAR_INFLATION = 50  # of a slope's variance: the other terms explain 98% of its own
PARTNER_CORRELATION = 0.5  # given all other terms
MUTUAL_CORRELATION = 0.15  # the same, between two terms that are both inflated


def collinear_groups(design: Design, values: Values, weights: Floats) -> list[list[int]]:
    """The sets of regressors that are, or nearly are, linear functions of each other."""
    design = replace(design, standardize=True)
    if not 2 <= len(design.terms) <= min(MAX_COEFFICIENTS, np.maximum(weights, 1).sum() / 2):
        return []
    rows = evenly_spaced(len(values), max(SAMPLED_ROWS, 4 * len(design.terms)))
    groups = _groups(design, values[rows], weights[rows])
    if groups and len(rows) < len(values):  # rare values may only seem to go together
        suspects = replace(design, regress_on=sorted(at for group in groups for at in group))
        return _groups(suspects, values, weights)
    return groups


def _groups(design: Design, values: Values, weights: Floats) -> list[list[int]]:
    shares, size = weights / weights.sum(), len(design.terms)
    products, means = np.zeros((size, size)), np.zeros(size)
    for rows in values.blocks():
        terms = design.regressors(values[rows])
        products += (terms.T * shares[rows]) @ terms
        means += shares[rows] @ terms
    covariance = products - np.outer(means, means)
    varies = covariance.diagonal() > RIDGE * products.diagonal()
    inverse = np.linalg.inv(
        _correlation(covariance[varies][:, varies]) + RIDGE * np.eye(varies.sum())
    )
    is_inflated = inverse.diagonal() >= COLLINEAR_INFLATION
    partial = np.abs(_correlation(inverse))
    least = np.where(is_inflated, MUTUAL_CORRELATION, PARTNER_CORRELATION)
    linked = is_inflated[:, None] & (partial >= least)
    n_terms = [len(design.features[column].term_means) for column in design.regress_on]
    owners = np.repeat(np.arange(len(n_terms)), n_terms)[varies]
    by_column = np.zeros((len(n_terms),) * 2, dtype=bool)
    by_column[*owners[np.array(linked.nonzero())]] = True
    labels = connected_components(by_column, directed=False)[1]
    columns = np.array(design.regress_on)
    return [columns[labels == label].tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]


def _correlation(covariance: NDArray[Any]) -> Floats:
    sd = np.sqrt(covariance.diagonal())
    return covariance / np.outer(sd, sd)
