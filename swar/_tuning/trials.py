"""Scoring settings on validation folds."""

from __future__ import annotations

from typing import Any

import numpy as np

from swar._data.attribute_table import SideTables
from swar._data.log import Log
from swar._data.times import moment_like
from swar._evaluation.folds import Fold
from swar._evaluation.judging import Judge
from swar._evaluation.metrics import Metric
from swar._models.fitting import fit_quietly, with_params
from swar._models.rule_recommender import RuleRecommender


class Trials:
    """The settings tried so far, with their scores."""

    def __init__(
        self,
        folds: list[Fold],
        tables: SideTables,
        fixed: dict[str, Any],
        metric: Metric,
        exclude_seen: bool,
    ) -> None:
        self.settings: list[dict[str, Any]] = []
        self.scores: list[float] = []
        self._metric = metric
        self._folds = [_FoldModel(fold, tables, fixed, exclude_seen) for fold in folds]

    def score(self, options: dict[str, Any]) -> float:
        values = [fold.by_user(options, self._metric) for fold in self._folds]
        self.settings.append(options)
        self.scores.append(np.concatenate(values).mean())
        return self.scores[-1]


class _FoldModel:
    """A model fitted on one split, whose index serves every trial."""

    def __init__(
        self, fold: Fold, tables: SideTables, fixed: dict[str, Any], exclude_seen: bool
    ) -> None:
        self._train = fold.train
        self._model = fit_quietly(RuleRecommender(**_suited(fixed, fold.train)), fold.train, tables)
        self._judge = Judge(fold.test, None, fold.items, exclude_seen, fold.recent)

    def by_user(self, options: dict[str, Any], metric: Metric) -> np.ndarray:
        model = with_params(self._model, **_suited(options, self._train))
        return metric.by_user(self._judge.hits_of_model(model, [metric]))


def _suited(options: dict[str, Any], log: Log) -> dict[str, Any]:
    """For a fold, which may lack a rare event type and may end long before `now`."""
    if options.get("event_weights") and log.event is not None:
        weights, present = options["event_weights"], set(log.event.ids.values.tolist())
        kept = {event: weight for event, weight in weights.items() if event in present}
        options = options | {"event_weights": kept}
    if options.get("now") is not None and log.time is not None:
        passed = log.time[log.time <= moment_like(log.time, "now", options["now"])]
        options = options | {"now": passed.max() if len(passed) else None}
    return options
