"""The experiments of Letham (2013), on any log."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from swar._common.options import check_float
from swar._common.plotting import axes, literal
from swar._data.ids import IdsLike
from swar._data.interactions import LogLike
from swar._evaluation.comparison import compare
from swar._evaluation.plots import BLUE, RED
from swar._models.base import Recommender
from swar._models.baselines import ItemCF, Popularity, UserCF
from swar._models.rule_recommender import RuleRecommender

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONFIDENCES = {"Similarity-weighted adjusted confidence": "cosine", "Adjusted confidence": None}
ADJUSTMENTS = (0, 1, 2, 3, 4, 6, 8, 10, 15, 20, 25, 30)


def paper_methods(**options: Any) -> dict[str, Recommender]:
    """The seven methods of Table 1, in its order, with the `options` that all models take."""
    return {
        "Similarity-weighted adjusted confidence, K = 4": RuleRecommender(**options),
        "Adjusted confidence, K = 10": RuleRecommender(similarity=None, adjustment=10, **options),
        "Similarity-weighted confidence": RuleRecommender(adjustment=0, **options),
        "User-based filtering": UserCF(**options),
        "Confidence": RuleRecommender(similarity=None, adjustment=0, **options),
        "Frequency": Popularity(**options),
        "Item-based filtering": ItemCF(**options),
    }


def plot_adjustment(
    train: LogLike,
    test: LogLike,
    *,
    metric: str = "map@1000",
    adjustments: Iterable[float] = ADJUSTMENTS,
    items: IdsLike | None = None,
    ax: Axes | None = None,
    **options: object,
) -> Axes:
    """Draw the paper's Figure 1: a metric against K, with and without similarity weighting.

    It needs the `plot` extra.

    Parameters
    ----------
    train : Interactions, data frame or sparse matrix
        The events to fit on. A frame has the columns user and item, and optionally event, time,
        quantity and label.
    test : Interactions, data frame or sparse matrix
        The held-out events. Every pair of a user and an item in them counts.
    metric : str, default "map@1000"
        A metric of `evaluate`.
    adjustments : list of float, default twelve values from 0 to 30
        The values of K, for each of which two models are fitted and scored.
    items : id or list of ids, optional
        The candidates. Unknown ids are ignored, an empty list means none, and None means all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. None is a new figure.
    **options
        Other options of `RuleRecommender`, such as `target_events`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = list(adjustments) if isinstance(adjustments, Iterable) else []
    if not values:
        raise ValueError(f"adjustments must list the values of K to try, not {adjustments!r}")
    values = [check_float("adjustments", value, minimum=0) for value in values]
    if varied := sorted({"similarity", "adjustment"} & options.keys()):
        raise TypeError(f"the plot varies {varied[0]}, so it cannot be given")
    ax = axes(ax, (6.5, 4))
    fixed: dict[str, Any] = options
    models = {
        (name, adjustment): RuleRecommender(similarity=similarity, adjustment=adjustment, **fixed)
        for adjustment in values
        for name, similarity in CONFIDENCES.items()
    }
    scores = compare(models, train, test, metrics=[metric], items=items)[metric]
    curves = scores.set_axis(pd.MultiIndex.from_tuples(models)).unstack(0)[list(CONFIDENCES)]
    for name, colour, marker in zip(curves, (RED, BLUE), "os", strict=True):
        ax.plot(curves.index, curves[name], color=colour, marker=marker, markersize=4, label=name)
    ax.set(xlabel="Adjustment K", ylabel=literal(metric))
    ax.legend(frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
