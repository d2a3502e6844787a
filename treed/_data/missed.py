"""The warning that `max_regressors` leaves out columns that matter."""

from dataclasses import replace

import numpy as np

from swar._common.frames import listed
from swar._common.warning import warn
from treed._arrays import Floats, evenly_spaced
from treed._data.design import Design, Values
from treed._data.response import Response

SAMPLED_ROWS = 2000
ROUNDING = 1e-9
MISSED_SHARE = 0.1  # of the variance that the regressors leave
MISSED_Z = 5.0
NAMED_COLUMNS = 5


def warn_of_missed(
    design: Design, missed: list[int], values: Values, response: Response, most_terms: int
) -> None:
    """Say so if columns that `max_regressors` left out explain much of what the others leave."""
    rows = evenly_spaced(len(values), SAMPLED_ROWS)
    sample, roots = values[rows], np.sqrt(response.weights[rows, None])
    targets = response.targets(rows)
    if response.n_outputs == 1:
        expected = response.family.expected(targets[:, 0], response.weights[rows], sample.offset)
        targets = targets - expected[:, None]
    kept = replace(design, standardize=True).regressors(sample)
    basis = np.linalg.qr(roots * np.column_stack([np.ones(len(rows)), kept]))[0]
    degrees = len(rows) - basis.shape[1]

    def remainder(columns: Floats) -> Floats:
        return roots * columns - basis @ (basis.T @ (roots * columns))

    residuals = remainder(targets)
    left = (residuals**2).sum()
    if degrees < 2 or not left > ROUNDING * ((roots * targets) ** 2).sum():
        return
    gains, n_terms = {}, 0
    for column in missed:
        terms = remainder(replace(design, regress_on=[column], standardize=True).regressors(sample))
        sizes = (terms**2).sum(axis=0)
        terms = terms[:, sizes > ROUNDING * (roots**2).sum()]
        explained = ((terms.T @ residuals) ** 2).sum(axis=1) / (terms**2).sum(axis=0) / left
        gains[column] = float((explained - 1 / degrees).sum())  # less what noise would explain
        n_terms += terms.shape[1]
    if sum(gains.values()) > max(MISSED_SHARE, MISSED_Z * np.sqrt(2 * n_terms) / degrees):
        strongest = sorted(gains, key=lambda column: -gains[column])[:NAMED_COLUMNS]
        every = len(replace(design, regress_on=design.regress_on + missed).terms)
        advice = f"Raise max_regressors, to {every:,} for all"
        if every > most_terms:
            advice = f"A leaf of this model can have {most_terms:,} terms. Try a sum of trees"
        warn(
            f"max_regressors leaves {len(missed):,} of {len(missed) + len(design.regress_on):,} "
            "columns out of the leaves' regressions, though they explain much that the others do "
            f"not, above all {listed(design.names[column] for column in strongest)}. "
            f"{advice}, or name the columns in regress_on"
        )
