"""The validation folds on which `tune` scores a setting."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from swar._common.options import check_choice
from swar._data.interactions import as_log
from swar._data.log import Log
from swar._evaluation.splitting import split_last, split_random, split_time

Fold = tuple[Log, Log]  # train and test

MAX_USERS = 6_000  # more would cost time and hardly change the choice
ENOUGH_USERS = 2_000  # short of this, a log gives further folds
MAX_FOLDS = 4
LATE_SHARE = 0.1  # of the events, in a fold by time
MIN_ITEMS = 3  # in a fold by last items, two to hold out and one to ask with


def validation_folds(
    log: Log, validation: Any, events: Any, exclude_seen: bool, generator: np.random.Generator
) -> list[Fold]:
    """(train, test) pairs whose test sets hold only what a setting could make a difference to."""
    if validation is None:
        validation = "random" if log.time is None else "last"
    if isinstance(validation, tuple | list) and len(validation) == 2:
        splits = iter([(as_log(validation[0]), as_log(validation[1]))])
    elif isinstance(validation, str):
        make = SPLITS[check_choice("validation", validation, SPLITS)]
        splits = islice(make(log, events, generator), MAX_FOLDS)
    else:
        raise TypeError(
            f"validation must be 'last', 'time', 'random' or a pair of logs, not {validation!r}"
        )
    folds, users = [], 0
    for train, test in splits:
        if not _holds(train, events):
            break
        test = test.select(test.user.is_in(train.user.ids.values))
        if exclude_seen and len(test):
            targets = train.select(train.has_event(events, "target_events"))
            test = test.select(~test.is_pair_in(targets))
        if not len(test):
            break
        folds.append((train, test.select(_sampled_rows(test, generator))))
        users += len(test.user.ids)
        if users >= ENOUGH_USERS:
            break
    if not folds:
        raise ValueError(
            "the validation split holds out no new item of a user who is in its training part, "
            "so there is nothing to tune on; try another validation (--validation), such as "
            "'random', or a larger log"
        )
    return folds


def _by_last(log: Log, events: Any, _: np.random.Generator) -> Iterator[Fold]:
    """Each fold's test set comes from the previous fold's training set."""
    while True:
        log, test = map(as_log, split_last(log, event=events, min_items=MIN_ITEMS))
        yield log, test


def _by_time(log: Log, events: Any, _: np.random.Generator) -> Iterator[Fold]:
    if log.time is None:
        raise ValueError("validation='time' needs times, but the log has none")
    while log.time is not None and len(log):
        later = np.sort(log.time[log.time > log.time.min()])
        if not len(later):
            return
        at = later[max(0, len(later) - 1 - int(LATE_SHARE * len(log)))]
        log, test = map(as_log, split_time(log, at=at, event=events))
        yield log, test


def _at_random(log: Log, events: Any, generator: np.random.Generator) -> Iterator[Fold]:
    """Users outside the sample lose nothing, so the log stays as dense as the final fit's."""
    sampled = _sampled_rows(log, generator)
    for seed in count(int(generator.integers(2**32))):
        train, test = split_random(log.select(sampled), event=events, random_state=seed)
        yield as_log(train).concat(log.select(~sampled)), as_log(test)


SPLITS = {"last": _by_last, "time": _by_time, "random": _at_random}


def _sampled_rows(log: Log, generator: np.random.Generator) -> np.ndarray:
    return (generator.permutation(len(log.user.ids)) < MAX_USERS)[log.user.codes]


def _holds(log: Log, events: Any) -> bool:
    """Whether a model can be fitted: early parts of a log may lack an event type."""
    if events is None or log.event is None:
        return len(log) > 0
    return bool((log.event.ids.lookup(events) >= 0).all())
