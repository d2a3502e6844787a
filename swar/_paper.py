"""The experiments of Letham (2013), on any log."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from swar._baselines import ItemCF, Popularity, UserCF
from swar._evaluation import compare
from swar._model import Recommender
from swar._recommender import RuleRecommender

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


def adjustment_curves(
    train: Any, test: Any, metric: str, adjustments: Iterable[float], items: Any, **options: Any
) -> pd.DataFrame:
    """Figure 1's data: the metric with a row for each K and a column for each confidence."""
    models = {
        (name, adjustment): RuleRecommender(similarity=similarity, adjustment=adjustment, **options)
        for adjustment in adjustments
        for name, similarity in CONFIDENCES.items()
    }
    scores = compare(models, train, test, metrics=[metric], items=items)[metric]
    return scores.set_axis(pd.MultiIndex.from_tuples(models)).unstack(0)[list(CONFIDENCES)]
