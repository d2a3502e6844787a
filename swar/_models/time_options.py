"""Checks of the options that need a log's times."""

from typing import Any

import numpy as np

from swar._common.options import check_float
from swar._data.schema import Schema
from swar._data.times import duration_like, moment_like


def steps(name: str, value: object) -> float | None:
    """A half-life in the times of one history."""
    return None if value is None else check_float(name, value, above=0)


def timed_steps(name: str, value: object, schema: Schema) -> float | None:
    """Likewise, in the histories of the log's users."""
    if value is not None:
        _last_time_for(name, value, schema)
    return steps(name, value)


def duration(name: str, value: object, schema: Schema, now: object) -> float | None:
    """In the unit of the log's times, which for dates is the microsecond."""
    if value is None:
        return None
    last_time = _last_time_for(name, value, schema)
    present = last_time if now is None else moment_like(last_time, "now", now)
    return duration_like(present, name, value)


def time_to(now: object, schema: Schema) -> float:
    """From the log's last time, in its unit."""
    if now is None:
        return 0.0
    last_time = _last_time_for("now", now, schema)
    return float((moment_like(last_time, "now", now) - last_time).astype(np.float64))


def check_now_is_in(times: np.ndarray, time_to_now: float, now: object) -> None:
    if time_to_now < (times.min() - times.max()).astype(np.float64):
        raise ValueError(f"now={now!r} is before the log's first time, {times.min()}")


def _last_time_for(name: str, value: object, schema: Schema) -> Any:
    if schema.last_time is None:
        raise ValueError(f"{name}={value!r} needs times, but the log has none; name a time column")
    return schema.last_time
