"""Scoring settings on validation folds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from swar._data.attribute_table import SideTables
from swar._data.log import Log
from swar._data.times import moment_like
from swar._evaluation.contest import standard_error
from swar._evaluation.folds import Fold
from swar._evaluation.judging import Judge
from swar._evaluation.metrics import Metric
from swar._models.base import Recommender
from swar._models.fitting import fit_quietly, fitted_state, with_params

SCREENED_SHARE = 4  # a screen has one test user in so many
SCREEN_ERRORS = 0.5  # a setting is dropped if it trails the best by so many standard errors
TIED_ERRORS = 2  # standard errors; the best of many trials owes some of its lead to luck
MAX_TIED_LAG = 0.005  # of the best score; on a small split, those errors can hide a real loss
SAME_WORK = 1.05  # the count is no finer than this
LEAST_WORK = 3000  # a query; below this, making its list takes longer than scoring it
COUNTED_QUERIES = 256


class Contender(NamedTuple):
    """A setting that met every user and came near the best."""

    by_user: np.ndarray
    work: float


class Trials:
    """The settings of one model that were tried so far, with their scores.

    With `screens`, a setting meets a part of the users first, and only goes on if it keeps up with
    the best. The score of one that does not is the best's, less its lag on that part.
    """

    def __init__(
        self,
        model: Recommender,
        folds: list[Fold],
        tables: SideTables,
        metric: Metric,
        *,
        exclude_seen: bool,
        screens: bool = False,
    ) -> None:
        self.settings: list[dict[str, Any]] = []
        self.scores: list[float] = []
        self._metric, self._screens = metric, screens
        self._trains = [fold.train for fold in folds]
        self._models = [
            fit_quietly(type(model)(**_suited(model.get_params(), train)), train, tables)
            for train in self._trains
        ]
        self._judges = [
            [Judge(each.test, None, each.items, exclude_seen, each.recent) for each in stage]
            for stage in zip(
                *(_screen_and_rest(fold) if screens else [fold] for fold in folds), strict=True
            )
        ]
        self._best_on_screen = np.empty(0)
        self._contenders: dict[int, Contender] = {}  # by trial

    @property
    def user_count(self) -> int:
        return len(self._trains[0].user.ids)

    def score(self, options: dict[str, Any], *, screened: bool = True) -> float:
        models = [
            with_params(model, **_suited(options, train))
            for model, train in zip(self._models, self._trains, strict=True)
        ]
        first, best = self._by_user(models, 0), max(self.scores, default=-np.inf)
        lags = self._best_on_screen - first if self._screens and self.scores else np.zeros(2)
        if screened and lags.mean() > SCREEN_ERRORS * standard_error(lags):
            score = best - lags.mean()
        else:
            by_user = np.append(first, self._by_user(models, 1) if self._screens else [])
            score = by_user.mean()
            self._admit(by_user, models[0], (1 - MAX_TIED_LAG) * max(score, best))
        if score > best:
            self._best_on_screen = first
        self.settings.append(options)
        self.scores.append(score)
        return score

    def best(self) -> dict[str, Any]:
        return self.settings[int(np.argmax(self.scores))]

    def cheapest(self) -> dict[str, Any]:
        """Of the settings that validation cannot tell from the best."""
        works = {trial: each.work for trial, each in self._contenders.items() if self._ties(trial)}
        limit = SAME_WORK * min(works.values())
        cheap = (trial for trial, work in works.items() if work <= limit)
        return self.settings[max(cheap, key=self.scores.__getitem__)]

    def last_ties(self) -> bool:
        return self._ties(len(self.scores) - 1)

    def _ties(self, trial: int) -> bool:
        if trial not in self._contenders:
            return False
        best = self._contenders[int(np.argmax(self.scores))]
        lags = best.by_user - self._contenders[trial].by_user
        return bool(lags.mean() <= TIED_ERRORS * np.nan_to_num(standard_error(lags)))

    def _admit(self, by_user: np.ndarray, model: Recommender, least: float) -> None:
        self._contenders = {
            trial: each for trial, each in self._contenders.items() if self.scores[trial] >= least
        }
        if by_user.mean() >= least:
            queries = self._judges[0][0].queries(model)
            some = queries.rows[:: -(-len(queries.rows) // COUNTED_QUERIES)]
            work = fitted_state(model).scorer.work(queries._replace(rows=some.copy()))
            self._contenders[len(self.scores)] = Contender(
                by_user, max(work / len(some), LEAST_WORK)
            )

    def _by_user(self, models: list[Recommender], stage: int) -> np.ndarray:
        pairs = zip(self._judges[stage], models, strict=True)
        hits = (judge.hits_of_model(model, [self._metric]) for judge, model in pairs)
        return np.concatenate([self._metric.by_user(each) for each in hits])


def _screen_and_rest(fold: Fold) -> list[Fold]:
    is_screened = fold.test.user.codes % SCREENED_SHARE == 0
    return [fold.of_users(is_screened), fold.of_users(~is_screened)]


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
