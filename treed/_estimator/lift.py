"""The lift chart."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from swar._common.frames import listed
from swar._common.options import check_int
from swar._common.plotting import axes
from treed._arrays import Floats, require_all
from treed._data.columns import Columns, TableLike, as_numbers
from treed._data.response import read_weights, read_y
from treed._data.schema import Schema
from treed._estimator.base import Estimator
from treed._reports.style import INK, MUTED, color_of, finish
from treed._reports.text import response_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BINS = 1000


def plot_lift(
    model: Estimator,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_bins: int = 10,
    of_class: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show the observed against the predicted response, in bins from the lowest prediction up.

    With an exposure, rows are ranked by their predicted rate, bins hold equal exposure, and both
    responses are per unit of it. Equal predictions stay in one bin.

    Parameters
    ----------
    model : estimator
        A fitted model.
    X : array or data frame
        The rows to judge it on.
    y : array-like
        Their response.
    sample_weight : array-like, optional
        How many times each row counts.
    n_bins : int
        The most bins.
    of_class : label, optional
        The class that a classifier ranks by. The default is the last.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"model must be one of treed's estimators, "
            f"such as a TreedRegressor or TreedClassifier, not {type(model).__name__}"
        )
    schema = model.__fitted__()
    n_bins = check_int("n_bins", n_bins, minimum=1, maximum=MAX_BINS)
    means = model.predict(X) if schema.classes is None else model.predict_proba(X)
    observed, predicted, what = _responses(schema, read_y(y, len(means))[1], means, of_class)
    exposure = np.ones(len(means))
    if schema.design.exposure is not None:
        columns = Columns(X)
        exposure = columns.numbers(
            schema.design.locate(columns, "the model")[schema.design.exposure]
        )
    rows, weights = read_weights(sample_weight, len(means))
    mass = weights * exposure[rows]
    bins = _bins((predicted / exposure)[rows], mass, n_bins)
    size = np.bincount(bins, mass)
    observed_rate, predicted_rate = (
        np.bincount(bins, weights * response[rows]) / size for response in (observed, predicted)
    )

    widths = 100 * size / size.sum()
    middles = np.cumsum(widths) - widths / 2
    ax = axes(ax, (7.5, 4.2))
    ax.bar(middles, observed_rate, widths, color=MUTED, edgecolor="white", label="observed")
    ax.plot(middles, predicted_rate, "o-", color=color_of(1), label="predicted")
    ax.axhline(np.average(observed_rate, weights=size), color=INK, lw=0.8, ls="--", label="overall")
    ax.set_xlim(0, 100)
    ax.legend(frameon=False)
    ranked = "rows" if schema.design.exposure is None else "exposure"
    return finish(ax, "Lift", f"% of {ranked}, from the lowest prediction to the highest", what)


def _responses(
    schema: Schema, y: NDArray[Any], means: Floats, of_class: Any
) -> tuple[Floats, Floats, str]:
    """The observed and the predicted response as numbers, and their name."""
    if schema.classes is None:
        if of_class is not None:
            raise ValueError("of_class is only for a classifier")
        observed = as_numbers(y, "y").astype(np.float64)
        require_all(~np.isnan(observed), observed, "y must be present in every row")
        return observed, means, response_name(schema)
    labels = schema.labels
    of_class = labels[-1] if of_class is None else of_class
    for label in (of_class, *pd.unique(y).tolist()):
        if label not in labels:
            raise ValueError(f"{label!r} is not among the model's classes, {listed(labels)}")
    position = labels.index(of_class)
    return 1.0 * (y == of_class), means[:, position], response_name(schema, position)


def _bins(rates: Floats, mass: Floats, n_bins: int) -> NDArray[np.intp]:
    """Each row's bin, counted from 0 with none empty."""
    # Dividing by the exposure leaves rounding noise on rates that are equal.
    _, tied = np.unique(rates.astype(np.float32), return_inverse=True)
    tied_mass = np.bincount(tied, mass)
    bins = ((np.cumsum(tied_mass) - tied_mass / 2) / tied_mass.sum() * n_bins).astype(np.intp)
    return np.unique(bins, return_inverse=True)[1][tied]
