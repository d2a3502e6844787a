"""The options that `tune` searches, their ranges, and the settings that it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swar._common.interrupts import interruptibly
from swar._data.attribute_table import NO_TABLES, SideTables
from swar._data.log import Log
from swar._data.times import is_dated
from swar._evaluation.folds import has_clock
from swar._models.rule_recommender import MAX_POWER

MAX_WEIGHTED_EVENTS = 8  # the commonest types; the others keep the weight 1
MICROSECONDS_A_DAY = 86_400e6
MIN_BASKET_SIZE = 3  # between baskets so large, a sequence costs much and gains little
MAX_CROWD = 1000  # crowding_penalty walks each voter's items twice more, and more gain nothing
CROWDING_SAMPLE = 64  # during the search; its last trials try others


@dataclass(frozen=True)
class Axis:
    """One option's range. A `geometric` axis moves by factors of `step`."""

    low: float
    start: float
    high: float
    step: float
    geometric: bool = False
    off_at_high: bool = False  # whether the top of the range stands for None

    def coordinate(self, value: float) -> float:
        return np.log(value) / np.log(self.step) if self.geometric else value / self.step

    def value(self, coordinate: float) -> float | None:
        if self.off_at_high and coordinate >= self.coordinate(self.high):
            return None
        return (
            _rounded(self.step**coordinate) if self.geometric else round(coordinate * self.step, 2)
        )


def _fading(low: float, high: float, start: float | None = None) -> Axis:
    return Axis(low, start or high, high, 2.5, geometric=True, off_at_high=True)


# length_penalty is searched as its product with similarity_power, which is what acts.
AXES = {
    "adjustment": Axis(0.03, 6, 1000, 3, geometric=True),
    "support_power": Axis(-0.6, 0.2, 1, 0.15),
    "vote_penalty": Axis(-1.2, 0.15, 2, 0.15),
    "popularity_penalty": Axis(-0.7, 0.2, 0.8, 0.08),
    "base_rate": Axis(0, 0.3, 1.8, 0.3),
    "crowding_penalty": Axis(0, 0, 1.2, 0.2),
    "max_neighbors": Axis(50, 1000, 4000, 3, geometric=True, off_at_high=True),
}
SIMILARITY_AXES = {
    "similarity_power": Axis(0.03, 0.6, 8, 1.6, geometric=True),
    "length_penalty": Axis(-1, 0.55, 5, 0.15),
    "idf_power": Axis(0, 0.3, 1.8, 0.3),
}
SEQUENCE_AXES = {
    "sequence_half_life": _fading(0.3, 300),
    "sequence_floor": Axis(0.003, 0.05, 1, 3, geometric=True),
    "sequence_lookback": Axis(0, 0, 1.5, 0.25),
}
# The two half-lives that are durations are in spans of the log.
CLOCK_AXES = {
    "trend_half_life": _fading(0.001, 2),
    "momentum_half_life": _fading(0.001, 2),
    "momentum_power": Axis(0.1, 0.8, 1.6, 0.2),
}
LIKENESS_AXES = {
    "attribute_power": Axis(0.2, 0.7, 2, 0.25),
    "attribute_length_penalty": Axis(0, 0.8, 1.6, 0.2),
    "attribute_hub_penalty": Axis(-0.6, 0.3, 1.5, 0.25),
}
BLEND_AXES = {
    "attribute_weight": Axis(0.001, 0.1, 30, 2.5, geometric=True),
    "attribute_lift": Axis(0.03, 2, 300, 3, geometric=True),
}
REPEAT_AXES = {
    "repeat_weight": Axis(0.003, 0.5, 100, 2.5, geometric=True),
    "repeat_rate_power": Axis(-0.5, 0.5, 3, 0.4),
}
POPULARITY_SPANS = (0.1, 0.03, 0.01, 0.003)
EVENT_AXIS = Axis(0.05, 1, 20, 2.5, geometric=True)
DURATIONS = ("trend_half_life", "momentum_half_life")
SWITCHED_ON_BY = {
    "momentum_power": "momentum_half_life",
    "sequence_floor": "sequence_half_life",
    "sequence_lookback": "sequence_half_life",
}

# Each start departs from the axes' own in a few options.
_UNCROWDED = {"crowding_penalty": 0.6, "vote_penalty": 0.3, "popularity_penalty": 0.25}
STARTS: tuple[dict[str, float], ...] = (
    {},
    _UNCROWDED | {"similarity_power": 0.4, "length_penalty": 0.35, "base_rate": 0.8},
    _UNCROWDED | {"adjustment": 0.5, "length_penalty": 0.7, "idf_power": 0.8},
    {"similarity_power": 0.25, "length_penalty": 0.3, "idf_power": 0, "base_rate": 0.1},
    {"similarity_power": 1.5, "length_penalty": 1.2, "popularity_penalty": 0.1},
    {"popularity_penalty": 0, "base_rate": 0, "support_power": 0, "max_neighbors": 4000},
)
_NEXT_ITEM = {"popularity_penalty": 0.1, "base_rate": 0, "support_power": 0, "vote_penalty": 0}
_NEXT_CLICK = _NEXT_ITEM | {"similarity_power": 0.4, "length_penalty": 0.5}
_IN_SEQUENCE = {"half_life": 1, "sequence_half_life": 2.5, "sequence_floor": 0.005}
_IN_SEQUENCE |= {"sequence_lookback": 0.3, "support_power": 0.2, "attribute_weight": 0.04}
_NEXT_PERIOD = {"similarity_power": 1, "length_penalty": 0.8, "vote_penalty": 0.7}
_NEXT_PERIOD |= {"adjustment": 25, "popularity_penalty": 0.1, "max_neighbors": 4000}
TIME_STARTS: tuple[dict[str, float], ...] = (
    _NEXT_ITEM | {"half_life": 3},
    _NEXT_ITEM | {"half_life": 4, "sequence_half_life": 15},
    _NEXT_ITEM | {"half_life": 1, "sequence_half_life": 2},
    _NEXT_CLICK | {"half_life": 2.5, "idf_power": 0.7, "popularity_penalty": 0.15},
    _NEXT_CLICK | _IN_SEQUENCE | {"vote_penalty": -0.3, "popularity_penalty": -0.1},
    _NEXT_CLICK | {"half_life": 1.5, "repeat_weight": 1.5, "vote_half_life": 2, "adjustment": 2},
    _NEXT_PERIOD | {"trend_half_life": 0.05},
    _NEXT_PERIOD | {"momentum_half_life": 0.02},
    _NEXT_PERIOD | {"momentum_half_life": 0.004},
    _NEXT_PERIOD | {"momentum_half_life": 0.08, "half_life": 4, "sequence_half_life": 3},
)


class Task(NamedTuple):
    """What the model is tuned for."""

    validation: str | None = None  # "own" for the caller's own folds
    exclude_seen: bool = True
    tables: SideTables = NO_TABLES
    now: float = 0.0  # from the log's last time


PLAIN_TASK = Task()


class SearchSpace:
    """A box with one coordinate for each option that applies to the task and is not fixed."""

    def __init__(self, log: Log, fixed: Mapping[str, Any], task: Task = PLAIN_TASK) -> None:
        self._fixed = dict(fixed)
        self._span, self._dated = 0.0, False
        if log.time is not None:
            self._dated = is_dated(log.time)
            span = float((log.time.max() - log.time.min()).astype(np.float64)) + min(task.now, 0)
            self._span = max(span, 0) / (MICROSECONDS_A_DAY if self._dated else 1)
        self._has_clock = bool(self._span) and has_clock(log)
        self._is_forecast = task.validation in ("time", "session", "own")
        self._starts = STARTS[:1] + TIME_STARTS + STARTS[1:] if self._span else STARTS
        # A new item has no rules and no repeats, so only its likeness counts.
        self._is_of_rules = task.validation != "new_items"
        axes = self._rule_axes(log, task) if self._is_of_rules else {}
        if task.tables.items is not None:
            axes |= LIKENESS_AXES | (BLEND_AXES if self._is_of_rules else {})
            axes |= {"attribute_half_life": _fading(0.3, 60, 4)} if self._span else {}
        self._events = [] if "event_weights" in fixed else _weighted_events(log)
        self._axes: dict[Any, Axis] = {name: axes[name] for name in axes if name not in fixed}
        self._axes |= {("event", event): EVENT_AXIS for event in self._events}
        self.low = np.array([axis.coordinate(axis.low) for axis in self._axes.values()])
        self.high = np.array([axis.coordinate(axis.high) for axis in self._axes.values()])

    def _rule_axes(self, log: Log, task: Task) -> dict[str, Axis]:
        axes = dict(AXES)
        if self._fixed.get("similarity", "cosine") is not None:
            axes |= SIMILARITY_AXES
        if self._span:
            axes["half_life"] = _fading(0.3, 200)
            # Without a clock, what a neighbour took last is the best sign of what is current.
            axes |= CLOCK_AXES if self._has_clock else {"vote_half_life": _fading(0.3, 30)}
            if task.validation != "basket" or _mean_order_size(log) < MIN_BASKET_SIZE:
                axes |= SEQUENCE_AXES
        if task.tables.users is not None and task.validation != "session":
            axes["user_attribute_weight"] = Axis(0.003, 0.3, 20, 3, geometric=True)
        if not task.exclude_seen:
            axes |= REPEAT_AXES | ({"repeat_half_life": _fading(0.3, 60)} if self._span else {})
        return axes

    def has_economies(self) -> bool:
        """Whether `max_neighbors` or `crowding_sample` is free to trade accuracy for work."""
        may_crowd = "crowding_penalty" in self._axes or bool(self._fixed.get("crowding_penalty"))
        return "max_neighbors" in self._axes or (may_crowd and "crowding_sample" not in self._fixed)

    def popularity_half_lives(self) -> list[str | float | None]:
        """Those to try for the filler, which the search for the other options hardly feels."""
        if "popularity_half_life" in self._fixed or not (self._has_clock and self._is_forecast):
            return []
        return [None, *map(self._duration, POPULARITY_SPANS)]

    def starts(self) -> list[np.ndarray]:
        points = (
            tuple(axis.coordinate(start.get(name, axis.start)) for name, axis in self._axes.items())
            for start in self._starts
        )
        return [np.array(point) for point in dict.fromkeys(points)]

    def options(self, point: np.ndarray) -> dict[str, Any]:
        """The searched options of `RuleRecommender` at a point, rounded to be easy to read."""
        options: dict[Any, Any] = {
            name: axis.value(coordinate)
            for (name, axis), coordinate in zip(self._axes.items(), point.tolist(), strict=True)
        }
        known = options | self._fixed
        if "length_penalty" in options:
            penalty = options["length_penalty"] / (known["similarity_power"] or 1)
            options["length_penalty"] = min(max(round(penalty, 2), -MAX_POWER), MAX_POWER)
        has_similarity = self._is_of_rules and known.get("similarity", "cosine") is not None
        if has_similarity and "relative_similarity" not in known:
            options["relative_similarity"] = True
        if options.get("max_neighbors"):
            options["max_neighbors"] = round(options["max_neighbors"])
        if "max_neighbors" in options and known["crowding_penalty"]:
            options["max_neighbors"] = min(options["max_neighbors"] or MAX_CROWD, MAX_CROWD)
        if known.get("crowding_penalty") and "crowding_sample" not in known:
            options["crowding_sample"] = CROWDING_SAMPLE
        for name in DURATIONS:
            if options.get(name):
                options[name] = self._duration(options[name])
        for name, switch in SWITCHED_ON_BY.items():
            if known.get(switch) is None:
                options.pop(name, None)
        if self._events:
            options["event_weights"] = {
                event: options.pop(("event", event)) for event in self._events
            }
        return options

    def _duration(self, spans: float) -> str | float:
        length = _rounded(spans * self._span)
        return f"{np.format_float_positional(length, trim='-')} days" if self._dated else length


def _mean_order_size(log: Log) -> float:
    def orders() -> int:
        return len(pd.MultiIndex.from_arrays([log.user.codes, log.time]).unique())

    return len(log) / interruptibly(len(log), orders)


def _weighted_events(log: Log) -> list[Any]:
    """All but the commonest type, against which the others are weighed."""
    if log.event is None:
        return []
    by_count = np.argsort(-np.bincount(log.event.codes), kind="stable")
    return log.event.ids.values[by_count[1 : MAX_WEIGHTED_EVENTS + 1]].tolist()


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
