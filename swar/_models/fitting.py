"""A recommender's state, and all that makes or changes it."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from swar._common.generations import new_generation
from swar._common.interrupts import started
from swar._common.options import check_int
from swar._common.parallel import thread_count
from swar._common.paths import PathLike
from swar._common.warning import warn
from swar._data.attribute_table import NO_TABLES, SideTables
from swar._data.attributes import AttributesLike, side_tables
from swar._data.ids import IdsLike, id_list
from swar._data.interactions import LogLike, as_log
from swar._data.log import Log
from swar._data.schema import Schema
from swar._index.building import Indexer
from swar._index.index import Index, Layout
from swar._models.estimator import Estimator
from swar._models.index_folder import (
    MODEL_FILE,
    QUICKEST_COMPRESSION,
    Generation,
    MappedIndexer,
    write_arrays,
    write_header,
)
from swar._models.model_file import save_model
from swar._models.time_options import check_now_is_in
from swar._scoring.queries import Audience
from swar._scoring.recent import Recent, audience_queries
from swar._scoring.scorer import Queries, Scorer
from swar._scoring.terms import Formula, Terms

Model = TypeVar("Model", bound="Fittable")
AnyIndexer = Indexer | MappedIndexer

EXTREME_HISTORY = 500  # features; and EXTREME_RATIO times what 99% of the users have
EXTREME_RATIO = 30


class Fitted(NamedTuple):
    """A model's whole state. A query reads it once, so a refit cannot show it half of each."""

    params: dict[str, Any]
    index: Index  # type: ignore[assignment]
    formula: Formula
    scorer: Scorer
    indexer: AnyIndexer  # the only way to the log, which updates, files and validation need
    mapped: Generation | None = None  # where the index and the terms are exactly those on disk

    def whole_index(self) -> Index:
        """With every extra that any query needs."""
        if not self.index.layout.max_history:
            return self.index
        # Recent rows push out the oldest features.
        return self.indexer.index([*self.index.extras, "feature_ages"])

    def queries(self, users: Any, on_unknown: str, recent: Any) -> tuple[Audience, Queries]:
        """The users asked for, and their histories."""
        index, rows = self.index, None
        if recent is not None:
            log = as_log(recent)
            index, rows = self.whole_index(), Recent(log.user, log.item, log.event, log.time)
        audience = Audience.of(
            index.schema.users, users, on_unknown, None if rows is None else rows.user.ids
        )
        return audience, audience_queries(index, self.formula, audience, rows)


class Fittable(Estimator, ABC):
    """A subclass gives its options and its formula."""

    exclude_seen_: bool | None = None
    _scorer_type: ClassVar[type[Scorer]] = Scorer

    def __init__(
        self,
        *,
        target_events: IdsLike | None = None,
        max_history: int | None = None,
        max_users_per_feature: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.target_events = target_events
        self.max_history = max_history
        self.max_users_per_feature = max_users_per_feature
        self.n_jobs = n_jobs
        self._state: Fitted | None = None
        self._writing = threading.RLock()

    def fit(
        self,
        log: LogLike,
        *,
        item_attributes: AttributesLike | None = None,
        user_attributes: AttributesLike | None = None,
    ) -> Self:
        """Index a log, in place of any earlier one.

        It warns of attributes that match few of the log's ids, of a user who looks like a bot
        unless `max_history` is set, and of a few rows far in the future if an option is a duration
        and `now` is not set.

        Parameters
        ----------
        log : Interactions, data frame or sparse matrix
            The events. A frame has the columns user and item, and optionally event, time, quantity
            and label.
        item_attributes : Attributes or data frame, optional
            What is known of the items, of which those without events become candidates too. A
            frame has the column item, and each of its other columns holds categories. The baselines
            use them only for `max_per` and `similar_items`.
        user_attributes : Attributes or data frame, optional
            Further features of the users' histories. A user who has only these is known. A frame
            has the column user.

        Returns
        -------
        Recommender
            This model.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> swar.RuleRecommender(adjustment=1).fit(log)
        RuleRecommender(adjustment=1)
        """
        return fit_tables(self, as_log(log), side_tables(item_attributes, user_attributes))

    def partial_fit(
        self,
        more: LogLike | None = None,
        *,
        log: LogLike | None = None,
        item_attributes: AttributesLike | None = None,
        user_attributes: AttributesLike | None = None,
    ) -> Self:
        """Add rows or attributes, to give the model of a fresh fit on them all.

        It takes as long as that fit. Running queries finish on the model that they started with.

        Parameters
        ----------
        more, log : Interactions, data frame or sparse matrix, optional
            Further events, with the columns and the id types of the earlier ones. Give them under
            either name.
        item_attributes, user_attributes : Attributes or data frame, optional
            Attributes of new or of known ids. A known id takes the new values in the columns that
            are given, and keeps its others.

        Returns
        -------
        Recommender
            This model.
        """
        if more is not None and log is not None:
            raise TypeError("more and log are two names for the further events; give one")
        given, tables = log if more is None else more, side_tables(item_attributes, user_attributes)
        if given is None and tables == NO_TABLES:
            raise TypeError("partial_fit needs events, item_attributes or user_attributes")
        added = None if given is None else as_log(given)
        with self._writing:
            if self._state is None and added is not None:
                self._refit(added, NO_TABLES, tables)
            else:
                held = fitted_state(self).indexer
                self._refit(held.log.concat(added) if added else held.log, held.tables, tables)
        return self

    def forget(self, users: IdsLike) -> Self:
        """Remove all rows and attributes of some users, as if they had never been logged.

        Parameters
        ----------
        users : id or list of ids
            The users. Unknown ids are ignored.

        Returns
        -------
        Recommender
            This model.
        """
        users = id_list(users, "users", "user")
        with self._writing:
            held = fitted_state(self).indexer
            log = held.log.select(~held.log.user.is_in(users))
            self._state = self._build(log, held.tables.without_users(users), None)
        return self

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `swar.load` reads.

        The file holds the options, the log and the attributes, and not the trials in `tuning_`.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is whole.
        """
        state, header = fitted_state(self), _header(self)
        if state.mapped is not None and state.mapped.header.items() >= header.items():
            state.mapped.copy_model_file(path)
        else:
            save_model(path, header, state.params, state.indexer.log, state.indexer.tables)

    def save_index(self, path: PathLike) -> None:
        """Write the fitted model as an index, which `swar.load` maps without fitting it again.

        Parameters
        ----------
        path : str or path
            The folder. An earlier index there is replaced only once the new one is whole.
        """
        state = fitted_state(self)
        log, tables = state.indexer.log, state.indexer.tables
        with new_generation(path) as generation:
            write_generation(generation, self, state.params, log, tables, lambda: state)

    def __swar_state__(self) -> Fitted:
        """The protocol behind `fitted_state`."""
        if self._state is None:
            from sklearn.exceptions import NotFittedError  # takes a second to import

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def __swar_refit__(self, log: Log, tables: SideTables) -> Self:
        """The protocol behind `fit_tables`."""
        with self._writing:
            self._refit(log, NO_TABLES, tables)
            vars(self).pop("tuning_", None)
        return self

    def __swar_fit__(self, log: Log, tables: SideTables, indexer: AnyIndexer | None) -> Self:
        """The protocol behind `fit_quietly`."""
        self._state = self._build(log, tables, indexer)
        return self

    def __swar_map__(self, generation: Generation) -> Self:
        """The protocol behind `mapped_model`."""
        whole, terms = generation.records()
        indexer = MappedIndexer(generation, whole)
        index, scorer = indexer.index(terms.formula.extras()), self._scorer_type(terms)
        params = frozen_params(self)
        self._state = Fitted(params, index, terms.formula, scorer, indexer, generation)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __getstate__(self) -> dict[str, Any]:
        """Like a model file, a pickle holds the log and not the index."""
        attributes = vars(self).copy()
        del attributes["_writing"]
        if (state := attributes["_state"]) is not None:
            attributes["_state"] = (state.params, state.indexer.log, state.indexer.tables)
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _writing=threading.RLock())
        if attributes["_state"] is not None:
            params, *data = attributes["_state"]
            self._state = fitted_state(fit_quietly(type(self)(**params), *data))

    @abstractmethod
    def _formula(self, schema: Schema) -> Formula:
        """The model's setting of the general form, from its checked options."""

    def _refit(self, log: Log, held: SideTables, given: SideTables) -> None:
        """A warning that is raised as an error leaves the model as it was."""
        tables = held.updated(given)
        state = self._build(log, tables, None if self._state is None else self._state.indexer)
        for table, is_new, column in zip(tables, given, (log.item, log.user), strict=True):
            if table and is_new:
                table.warn_of_mismatch(column.ids)
        self._warn_of_surprises(state)
        self._state = state

    def _build(self, log: Log, tables: SideTables, indexer: AnyIndexer | None) -> Fitted:
        if not len(log):
            raise ValueError("the log has no rows to fit")
        thread_count(self.n_jobs)
        formula, layout = self._formula(log.schema), self._layout(log.schema)
        if formula.now < 0 and log.time is not None:
            check_now_is_in(log.time, formula.now, self.get_params()["now"])
        if indexer is None or not indexer.is_of(log, layout, tables):
            indexer = Indexer(log, layout, tables)
        index = indexer.index(formula.extras())
        scorer = self._scorer_type(Terms.of(index, formula))
        return Fitted(frozen_params(self), index, formula, scorer, indexer)

    def _layout(self, schema: Schema) -> Layout:
        events = None
        if self.target_events is not None:
            events = tuple(np.unique(schema.event_codes(self.target_events, "target_events")))
        return Layout(
            events,
            optional_count("max_history", self.max_history),
            optional_count("max_users_per_feature", self.max_users_per_feature),
        )

    def _warn_of_surprises(self, state: Fitted) -> None:
        if state.formula.reads_dates() and state.params["now"] is None:
            state.indexer.log.warn_of_far_future()
        self._warn_of_bots(state)

    def _warn_of_bots(self, state: Fitted) -> None:
        sizes = state.index.histories.lengths()
        if self.max_history is not None or sizes.max() < EXTREME_HISTORY:
            return
        usual = np.quantile(sizes, 0.99, method="lower")
        if sizes.max() > EXTREME_RATIO * usual:
            user = state.index.schema.users.values.item(state.index.user_codes[sizes.argmax()])
            warn(
                f"user {user!r} has {sizes.max():,} features, where 99% of users have at most "
                f"{usual:,}; if that is a bot, set max_history (--max-history) to limit its effect"
            )


def fitted_state(model: Fittable) -> Fitted:
    """What the package's own code may read of a model. One that is not fitted raises."""
    return model.__swar_state__()


def fit_tables(model: Model, log: Log, tables: SideTables) -> Model:
    """`fit`, for a log and attributes that are already checked."""
    return model.__swar_refit__(log, tables)


def fit_quietly(
    model: Model, log: Log, tables: SideTables = NO_TABLES, indexer: AnyIndexer | None = None
) -> Model:
    """Fit on a log whose warnings were given before, with `indexer` if the options allow."""
    return model.__swar_fit__(log, tables, indexer)


def mapped_model(model: Model, generation: Generation) -> Model:
    """Give a model that has a generation's options that generation's index."""
    return model.__swar_map__(generation)


def write_generation(
    generation: Path,
    model: Fittable,
    params: dict[str, Any],
    log: Log,
    tables: SideTables,
    fit: Callable[[], Fitted],
) -> None:
    """Another thread compresses the log while this one indexes it."""
    header, file = _header(model), generation / MODEL_FILE
    saved = started(save_model, file, header, params, log, tables, QUICKEST_COMPRESSION)
    state = fit()
    header = header | write_arrays(generation, state.whole_index(), state.scorer.terms)
    saved()
    write_header(generation, header, params)


def frozen_params(model: Fittable) -> dict[str, Any]:
    """The options as fitted, whatever the caller does to their own lists afterwards."""
    params = model.get_params()
    if model.target_events is not None:
        params["target_events"] = id_list(model.target_events, "target_events", "event").tolist()
    return deepcopy(params)


def _header(model: Fittable) -> dict[str, Any]:
    return {"model": type(model).__name__, "exclude_seen": model.exclude_seen_}


def with_params(model: Model, **params: Any) -> Model:
    """A fitted copy with other options, which shares the index where they allow."""
    indexer = fitted_state(model).indexer
    copy = type(model)(**model.get_params()).set_params(**params)
    return fit_quietly(copy, indexer.log, indexer.tables, indexer)


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else check_int(name, value, minimum=1)


def warn_if_tuned_otherwise(model: Fittable, exclude_seen: object) -> None:
    tuned = model.exclude_seen_
    if tuned is not None and exclude_seen == (not tuned):
        flag = "--exclude-seen" if tuned else "--no-exclude-seen"
        warn(
            f"this model was tuned for exclude_seen={tuned} ({flag}), but is asked for "
            f"exclude_seen={exclude_seen}; pass the same value, or tune it for this one"
        )
