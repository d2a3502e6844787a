"""The validation folds on which `tune` scores a setting."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from swar._common.frames import listed
from swar._common.options import check_choice
from swar._data.attribute_table import AttributeTable
from swar._data.interactions import as_log
from swar._data.log import Log
from swar._evaluation.folds import (
    Fold,
    by_basket,
    by_new_items,
    by_session,
    given_folds,
    is_fold_list,
    is_pair,
)
from swar._evaluation.list_metrics import Past
from swar._evaluation.splitting import split_last, split_random, split_time

KINDS = ("last", "time", "random", "session", "basket", "new_items")
MAX_USERS = 6_000  # more would cost time and change the choice little
LARGE_LOG_SHARE, LARGE_LOG_USERS = 8, 24_000  # one user in so many is cheap beside a run for all
ENOUGH_USERS = 2_000  # short of this, a log gives further folds
MAX_FOLDS = 4
LATE_SHARE = 0.1  # of the events, in a fold by time
MIN_ITEMS = 3  # in a fold by last items, two to hold out and one to ask with


def validation_folds(
    log: Log,
    validation: Any,
    events: Any,
    exclude_seen: bool,
    generator: np.random.Generator,
    attributes: AttributeTable | None = None,
) -> list[Fold]:
    """Folds whose test sets hold only what a setting could make a difference to."""
    sample = min(max(MAX_USERS, len(log.user.ids) // LARGE_LOG_SHARE), LARGE_LOG_USERS)
    if validation is None:
        validation = "random" if log.time is None else "last"
    if is_pair(validation) or is_fold_list(validation):
        given = given_folds([validation] if is_pair(validation) else validation)
        useful = (_useful_part(fold, events, exclude_seen) for fold in given)
        folds = [_sampled(fold, max(sample // len(given), 1), generator) for fold in useful if fold]
    elif isinstance(validation, str):
        splits = {
            "last": _by_last(log, events),
            "time": _by_time(log, events),
            "random": _at_random(log, events, sample, generator),
            "session": by_session(log, events),
            "basket": by_basket(log, events),
            "new_items": by_new_items(log, events, attributes, generator),
        }[check_choice("validation", validation, KINDS)]
        folds = []
        for split in islice(splits, MAX_FOLDS):
            if (fold := _useful_part(split, events, exclude_seen)) is None:
                break
            folds.append(_sampled(fold, sample, generator))
            if sum(len(fold.test.user.ids) for fold in folds) >= ENOUGH_USERS:
                break
    else:
        raise TypeError(
            f"validation must be one of {listed(KINDS)}, a pair of logs or a list of pairs, "
            f"not {validation!r}"
        )
    if not folds:
        raise ValueError(
            "the validation split holds out no new item of a user who is in its training part, "
            "so there is nothing to tune on; try another validation (--validation), such as "
            "'random', or a larger log"
        )
    return folds


def _useful_part(fold: Fold, events: Any, exclude_seen: bool) -> Fold | None:
    """Without the users who have no history, and the pairs that may not be recommended."""
    train, test, recent, _ = fold
    if not _holds(train, events):
        return None
    if recent is None:
        test = test.select(test.user.is_in(train.user.ids.values))
    if exclude_seen and len(test):
        test = test.select(~Past.of([events], train, recent, None).has_pair(test))
    return fold._replace(test=test) if len(test) else None


def _sampled(fold: Fold, users: int, generator: np.random.Generator) -> Fold:
    return fold.of_users(_sampled_rows(fold.test, generator, users))


def _by_last(log: Log, events: Any) -> Iterator[Fold]:
    """Each fold's test set comes from the previous fold's training set."""
    while True:
        log, test = map(as_log, split_last(log, event=events, min_items=MIN_ITEMS))
        yield Fold(log, test)


def _by_time(log: Log, events: Any) -> Iterator[Fold]:
    if log.time is None:
        raise ValueError("validation='time' needs times, but the log has none")
    while log.time is not None and len(log):
        later = np.sort(log.time[log.time > log.time.min()])
        if not len(later):
            return
        at = later[max(0, len(later) - 1 - int(LATE_SHARE * len(log)))]
        log, test = map(as_log, split_time(log, at=at, event=events))
        yield Fold(log, test)


def _at_random(log: Log, events: Any, users: int, generator: np.random.Generator) -> Iterator[Fold]:
    """Users outside the sample lose nothing, so the log stays as dense as the final fit's."""
    sampled = _sampled_rows(log, generator, users)
    for seed in count(int(generator.integers(2**32))):
        train, test = split_random(log.select(sampled), event=events, random_state=seed)
        yield Fold(as_log(train).concat(log.select(~sampled)), as_log(test))


def _sampled_rows(log: Log, generator: np.random.Generator, users: int) -> np.ndarray:
    return (generator.permutation(len(log.user.ids)) < users)[log.user.codes]


def _holds(log: Log, events: Any) -> bool:
    """Whether a model can be fitted: early parts of a log may lack an event type."""
    if events is None or log.event is None:
        return len(log) > 0
    return bool((log.event.ids.lookup(events) >= 0).all())
