"""Several models on the same folds: how each fared, and the intervals between them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from swar._data.attribute_table import NO_TABLES, SideTables
from swar._data.ids import Ids
from swar._evaluation.folds import Fold
from swar._evaluation.judging import Judge, ranked_lists
from swar._evaluation.list_metrics import Past, check_measurable
from swar._evaluation.metrics import Hits, Metric
from swar._models.base import Recommender
from swar._models.fitting import fit_tables, fitted_state, warn_if_tuned_otherwise

SAMPLE_LENGTH, SAMPLE_REASONS = 10, 2


class Verdict(NamedTuple):
    """How one model, or one frame of lists, fared on one fold."""

    users: Ids
    cold_users: int
    hits: Hits
    sample: pd.DataFrame | None = None  # a few users' lists

    @classmethod
    def of(
        cls, judge: Judge, model: Any, metrics: list[Metric], known_items: Ids | None, client: Any
    ) -> Verdict:
        if isinstance(model, Recommender):
            cold = judge.count_cold(fitted_state(model).index.schema.users)
            return cls(judge.users, cold, judge.hits_of_model(model, metrics, client))
        lists = ranked_lists(model)
        cold = judge.count_cold(lists.user.ids, with_recent=False)
        return cls(judge.users, cold, judge.hits_of_lists(lists, metrics, known_items))

    def sampled_users(self, count: int) -> np.ndarray:
        places = np.linspace(0, len(self.users) - 1, count).astype(np.int64)
        return self.users.values[np.unique(places)]

    def by_user(self, metrics: list[Metric]) -> pd.DataFrame:
        values = {metric.name: metric.by_user(self.hits) for metric in metrics}
        return pd.DataFrame({"user": self.users.values} | values)


class Contest(NamedTuple):
    """Models, or frames of lists, and the terms on which they are judged."""

    models: Mapping[Any, Any]
    metrics: list[Metric]
    exclude_seen: bool
    tables: SideTables = NO_TABLES
    client: Any = None

    def run(self, folds: list[Fold], sample_size: int = 0) -> list[dict[Any, Verdict]]:
        """With a `sample_size`, the last fold's verdicts have the lists of so many users."""
        if folds[1:] and not all(isinstance(each, Recommender) for each in self.models.values()):
            raise ValueError("a frame of lists was made for one split, and cannot serve many folds")
        for model in self.models.values():
            if isinstance(model, Recommender):
                warn_if_tuned_otherwise(model, self.exclude_seen)
        return [self._round(fold, sample_size * (fold is folds[-1])) for fold in folds]

    def table(self, rounds: list[dict[Any, Verdict]], baseline: Any, level: float) -> pd.DataFrame:
        """A row for each model, over the test users of all the rounds."""
        rows = []
        for name in self.models:
            own, others = ([verdicts[each] for verdicts in rounds] for each in (name, baseline))
            row = summary(own, self.metrics)
            for metric in filter(lambda metric: metric.is_per_user, self.metrics):
                gains = by_user(own, metric) - by_user(others, metric)
                mean, spread = gains.mean(), margin(gains, own, level)
                parts = {"diff": mean, "low": mean - spread, "high": mean + spread}
                row |= {f"{metric.name} {part}": value for part, value in parts.items()}
            rows.append(row)
        names = pd.Index(list(self.models), name="model", tupleize_cols=False)
        return pd.DataFrame(rows, index=names)

    def user_table(self, rounds: list[dict[Any, Verdict]]) -> pd.DataFrame:
        """A row for each fold, model and test user."""
        metrics = [metric for metric in self.metrics if metric.is_per_user]
        frames = {
            (fold, name): verdict.by_user(metrics)
            for fold, verdicts in enumerate(rounds, 1)
            for name, verdict in verdicts.items()
        }
        return pd.concat(frames, names=["fold", "model"]).reset_index(["fold", "model"])

    def _round(self, fold: Fold, sample_size: int) -> dict[Any, Verdict]:
        ours = [model for model in self.models.values() if isinstance(model, Recommender)]
        described = [self.tables.items, *(self._tables_for(model).items for model in ours)]
        events = [model.target_events for model in ours]
        past = Past.of(events, fold.train, fold.recent, next(filter(None, described), None))
        check_measurable(self.metrics, past)
        judge = Judge(fold.test, past, fold.items, self.exclude_seen, fold.recent)
        verdicts = {}
        for name, model in self.models.items():
            if isinstance(model, Recommender):
                clone = type(model)(**model.get_params())
                model = fit_tables(clone, fold.train, self._tables_for(model))
            verdict = Verdict.of(judge, model, self.metrics, fold.train.item.ids, self.client)
            if sample_size:
                users = verdict.sampled_users(sample_size)
                verdict = verdict._replace(sample=self._lists(model, users, fold, judge))
            verdicts[name] = verdict
        return verdicts

    def _tables_for(self, model: Recommender) -> SideTables:
        """A fitted model keeps its own attributes where the contest gives none."""
        own = fitted_state(model).indexer.tables if model.__sklearn_is_fitted__() else NO_TABLES
        return self.tables.or_else(own)

    def _lists(self, model: Any, users: np.ndarray, fold: Fold, judge: Judge) -> pd.DataFrame:
        if not isinstance(model, Recommender):
            lists = judge.judged_lists(ranked_lists(model))
            return lists[lists["user"].isin(users) & (lists["rank"] <= SAMPLE_LENGTH)]
        return model.recommend(
            users,
            n=SAMPLE_LENGTH,
            recent=fold.recent,
            items=fold.items,
            exclude_seen=self.exclude_seen,
            reasons=SAMPLE_REASONS,
            on_unknown="popular",
        )


def by_user(verdicts: list[Verdict], metric: Metric) -> np.ndarray:
    return np.concatenate([metric.by_user(verdict.hits) for verdict in verdicts])


def summary(verdicts: list[Verdict], metrics: list[Metric]) -> dict[str, float]:
    def mean(metric: Metric) -> float:
        if metric.is_per_user:
            return float(by_user(verdicts, metric).mean())
        return float(np.mean([metric.coverage(verdict.hits) for verdict in verdicts]))

    return {metric.name: mean(metric) for metric in metrics} | {
        "users": sum(len(verdict.users) for verdict in verdicts),
        "cold_users": sum(verdict.cold_users for verdict in verdicts),
    }


def margin(values: np.ndarray, verdicts: list[Verdict], level: float) -> float:
    """Half of the t interval of a mean. A user who is in several folds is one observation."""
    if verdicts[1:]:
        users = pd.factorize(np.concatenate([verdict.users.values for verdict in verdicts]))[0]
        values = np.bincount(users, values - values.mean()) * (users.max() + 1) / len(values)
    return float(stdtrit(len(values) - 1, (1 + level) / 2) * standard_error(values))


def standard_error(values: np.ndarray) -> float:
    """Of the mean; NaN for a single value."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
