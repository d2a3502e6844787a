"""The leaves' coefficients in the user's units."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from treed._arrays import Floats, Indices
from treed._data.design import Design
from treed._reports.text import as_counts
from treed._tree.fitted.intervals import dirichlet_counts
from treed._tree.fitted.sampled import SampledTrees

INTERCEPT_NAME = "(intercept)"


def coefficients_table(
    sampled: SampledTrees,
    tree: int,
    *,
    level: float = 0.95,
    exponentiate: bool = False,
    per: str = "unit",
    baselines: NDArray[np.intp] | None = None,
) -> pd.DataFrame:
    """`baselines` (leaves, slopes) names a slope to subtract from each, or has −1 for none."""
    leaves = sampled.leaves_of(tree)
    estimates, covariance = _contrasts(sampled, leaves)
    if baselines is not None:
        _subtract_baselines(estimates, covariance, baselines)
    to_units = _to_user_units(sampled.design, per)
    estimates = estimates @ to_units.T
    sizes = np.abs(to_units).max(axis=1)  # taken out before squaring, which could overflow
    directions = to_units / sizes[:, None]
    variances = np.einsum("at,lota->loa", directions, covariance @ directions.T)
    errors = sizes * np.sqrt(np.maximum(variances, 0))
    margins = errors * _critical_values(sampled, leaves, level)[:, None, None]
    constant = sampled.leaves.lower[leaves] == sampled.leaves.upper[leaves]

    leaf, output, term = np.indices(estimates.shape).reshape(3, -1)
    uninformed = np.pad(constant, ((0, 0), (1, 0)))[leaf, term]
    terms = [(INTERCEPT_NAME, None), *((f.name, level) for f, level in sampled.design.terms)]
    names, levels = np.array(terms, dtype=object)[term].T
    shown = np.exp if exponentiate else np.positive
    with np.errstate(all="ignore"):
        table = pd.DataFrame(
            {
                "leaf": leaf,
                "feature": names,
                "level": levels,
                "estimate": shown(estimates).ravel(),
                "std_error": errors.ravel(),
                "t": np.where(uninformed, np.nan, (estimates / errors).ravel()),
                "lower": shown(estimates - margins).ravel(),
                "upper": shown(estimates + margins).ravel(),
                "n": as_counts(sampled.leaves.weight[leaves])[leaf],
                "uninformed": uninformed,
            }
        )
    if sampled.design.collinear:
        table["collinear"] = table.feature.map(_partners(sampled.design)).fillna("")
    if sampled.classes is not None and len(sampled.classes) > 2:
        table.insert(1, "class", sampled.classes[1:][output])
    return table


def _partners(design: Design) -> dict[str, str]:
    """For each collinear column, the others of its set."""
    return {
        design.names[column]: ", ".join(design.names[other] for other in group if other != column)
        for group in design.collinear
        for column in group
    }


def _contrasts(sampled: SampledTrees, leaves: Indices) -> tuple[Floats, Floats]:
    """Coefficients and their covariance; for softmax, of each later class against the first."""
    coefficients = sampled.leaves.coefficients[leaves]
    if not sampled.family.has_output_per_class:
        return coefficients, sampled.leaves.covariance[leaves]
    contrasts = coefficients[:, 1:] - coefficients[:, :1]
    if sampled.family.has_normal_prior:
        return contrasts, sampled.leaves.covariance[leaves, 1:]
    log_variances = special.polygamma(1, dirichlet_counts(sampled, leaves))
    return contrasts, (log_variances[:, 1:] + log_variances[:, :1])[:, :, None, None]


def _subtract_baselines(estimates: Floats, covariance: Floats, baselines: NDArray[np.intp]) -> None:
    for leaf in np.flatnonzero((baselines >= 0).any(axis=1)):
        slopes = np.flatnonzero(baselines[leaf] >= 0)
        contrast = np.eye(estimates.shape[-1])
        contrast[slopes + 1, baselines[leaf, slopes] + 1] -= 1
        estimates[leaf] = estimates[leaf] @ contrast.T
        covariance[leaf] = contrast @ covariance[leaf] @ contrast.T


def _to_user_units(design: Design, per: str) -> Floats:
    """The linear map that undoes the centring and scaling."""
    slopes = (design.spreads if per == "sd" else 1) / design.scales
    to_units = np.diag(np.concatenate([[1.0], slopes]))
    to_units[0, 1:] = -design.centers / design.scales
    return to_units


def _critical_values(sampled: SampledTrees, leaves: Indices, level: float) -> Floats:
    if not sampled.family.has_sigma:
        return np.full(len(leaves), special.ndtri((1 + level) / 2))
    df = sampled.hyperparameters.sigma_df + sampled.leaves.weight[leaves]
    return special.stdtrit(df, (1 + level) / 2)


def term_labels(table: pd.DataFrame) -> list[str]:
    """A name for each row of a coefficients table."""
    labels = [
        feature if pd.isna(level) else f"{feature} = {level}"
        for feature, level in zip(table.feature, table.level, strict=True)
    ]
    if "class" not in table:
        return labels
    return [f"{label} ({name})" for label, name in zip(labels, table["class"], strict=True)]
