"""Which columns `regress_on="auto"` keeps."""

from dataclasses import replace

import numpy as np

from treed._data.design import Design, Values
from treed._data.features import NumericFeature
from treed._data.response import Response

BLOCK_CELLS = 2**17


def choose_regressors(design: Design, values: Values, response: Response, budget: int) -> list[int]:
    """The columns of `design.regress_on` to keep, with at most `budget` terms among them."""
    if len(design.terms) <= budget:
        return design.regress_on
    if values.offset.any() and response.n_outputs == 1:
        expected = response.family.expected(response.values, response.weights, values.offset)
        response = replace(response, values=response.values - expected)

    def rank(column: int) -> tuple[bool, float]:
        numeric = isinstance(design.features[column], NumericFeature)
        return not numeric, -_explained_by_term(design, column, values, response)

    chosen = []
    for column in sorted(design.regress_on, key=rank):
        n_terms = len(design.features[column].term_means)
        if n_terms <= budget:
            chosen.append(column)
            budget -= n_terms
    return sorted(chosen)


def _explained_by_term(design: Design, column: int, values: Values, response: Response) -> float:
    """The mean, over a column's terms, of the response's variance that a term explains alone."""
    alone = replace(design, regress_on=[column], standardize=True)
    shares = response.weights / response.weights.sum()
    covariance = np.zeros((len(alone.terms), response.n_outputs))
    variance = np.zeros(len(alone.terms))
    for rows in values.blocks(BLOCK_CELLS // len(alone.terms)):
        terms = alone.regressors(values[rows])
        weighted = terms.T * shares[rows]
        covariance += weighted @ response.targets(rows)
        variance += np.einsum("tr,rt->t", weighted, terms)
    return float(np.mean((covariance**2).sum(axis=1) / np.where(variance > 0, variance, 1)))
