"""What every recommender can do. A subclass gives its options and its formula."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing
from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from swar._common.options import check_choice, check_float, check_int
from swar._common.parallel import thread_count
from swar._common.paths import PathLike
from swar._common.warning import warn
from swar._data.ids import MAX_IDS, Codes, Id, Ids, IdsLike, id_list
from swar._data.interactions import Frame, LogLike, as_log
from swar._data.log import Log
from swar._data.schema import Schema
from swar._index.building import Indexer
from swar._index.index import Index, Layout
from swar._models.estimator import Estimator
from swar._models.model_file import save_model
from swar._scoring.pair_rules import MEASURES, PairRules
from swar._scoring.queries import Audience, Filters, item_mask, known_queries, visitor_query
from swar._scoring.results import explanation_frame, list_frame
from swar._scoring.scorer import Queries, Scorer
from swar._scoring.terms import Formula, Terms

if TYPE_CHECKING:
    from distributed import Client

History = Id | Iterable[Id | tuple[Id, Id]] | Frame
Model = TypeVar("Model", bound="Recommender")

MAX_REASONS = 100
MAX_RULES = 10_000_000
EXTREME_HISTORY = 500  # features; and EXTREME_RATIO times what 99% of the users have
EXTREME_RATIO = 30


class Fitted(NamedTuple):
    """A model's whole state. A query reads it once, so a refit cannot show it half of each."""

    params: dict[str, Any]
    index: Index  # type: ignore[assignment]
    formula: Formula
    scorer: Scorer
    indexer: Indexer  # the only way to the log, which updates, files and validation need


class Recommender(Estimator, ABC):
    """The interface of `RuleRecommender` and the three baselines."""

    tuning_: pd.DataFrame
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

    def fit(self, log: LogLike) -> Self:
        """Index a log: `Interactions`, a frame with the default column names or a sparse matrix."""
        log = as_log(log)
        with self._writing:
            self._refit(log)
            vars(self).pop("tuning_", None)
        return self

    def partial_fit(self, more: LogLike) -> Self:
        """Add rows. The model equals a fresh fit on all rows; running queries finish on the old."""
        more = as_log(more)
        with self._writing:
            self._refit(more if self._state is None else self._state.indexer.log.concat(more))
        return self

    def forget(self, users: IdsLike) -> Self:
        """Remove all rows of these users, as if never logged. Unknown ids are ignored."""
        users = id_list(users, "users", "user")
        with self._writing:
            log = fitted_state(self).indexer.log
            self._state = self._build(log.select(~log.user.is_in(users)), None)
        return self

    def recommend(
        self,
        users: IdsLike | None = None,
        *,
        n: int = 10,
        items: IdsLike | None = None,
        exclude: IdsLike | Frame | None = None,
        exclude_seen: bool = True,
        fill: bool = True,
        reasons: int = 0,
        on_unknown: str = "raise",
        client: Client | None = None,
    ) -> pd.DataFrame:
        """The top `n` for one user, a list of them or everyone: user, item, score and rank.

        `items` limits the candidates, and `exclude` is a list of items or a frame of user and
        item. With `exclude_seen`, a user's own target items are left out. With `fill`, popular
        items at score 0 complete a short list. `reasons=k` adds the k largest contributors and
        their shares of the score. `on_unknown` is "raise", "skip" or "popular". `client` is a
        `distributed.Client` to run on.
        """
        # Lists without fill may be far shorter than n, so they are not allocated all at once.
        batches = self.recommend_batches(
            users,
            n=n,
            items=items,
            exclude=exclude,
            exclude_seen=exclude_seen,
            fill=fill,
            reasons=reasons,
            on_unknown=on_unknown,
            client=client,
            batch_size=MAX_IDS if fill is True else None,
        )
        frames = list(batches)
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def recommend_batches(
        self,
        users: IdsLike | None = None,
        *,
        n: int = 10,
        items: IdsLike | None = None,
        exclude: IdsLike | Frame | None = None,
        exclude_seen: bool = True,
        fill: bool = True,
        reasons: int = 0,
        on_unknown: str = "raise",
        client: Client | None = None,
        batch_size: int | None = None,
    ) -> Iterator[pd.DataFrame]:
        """The rows of `recommend` in frames of `batch_size` users, to write out as they come.

        By default a frame has about half a million rows. There is always at least one.
        """
        _, index, formula, scorer, _ = fitted_state(self)
        n, reasons = _check_list_options(n, reasons)
        audience = Audience.of(index.schema.users, users, on_unknown)
        filters = Filters(items, exclude, exclude_seen, fill)
        queries = filters.applied(known_queries(index, formula, audience.codes), index, audience)
        size = scorer.block_size(n * (1 + reasons))
        if batch_size is not None:
            size = check_int("batch_size", batch_size, minimum=1)
        blocks = scorer.rank_blocks(
            queries, n, reasons, block_size=size, n_jobs=self.n_jobs, client=client
        )

        def frames() -> Iterator[pd.DataFrame]:
            ids = audience.ids()
            with closing(blocks):
                for number, ranked in enumerate(blocks):
                    yield list_frame(index, ranked, ids[number * size :][:size], self.n_jobs)

        return frames()

    def recommend_for(
        self,
        history: History,
        *,
        n: int = 10,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        exclude_seen: bool = True,
        fill: bool = True,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """The top `n` for a history with no user id: item, score and rank.

        `history` is a list of items and (item, event) pairs, oldest first, or a frame of item
        and optionally event and time. A bare item stands for it under each target event. The
        other options are those of `recommend`.
        """
        _, index, formula, scorer, _ = fitted_state(self)
        n, reasons = _check_list_options(n, reasons)
        filters = Filters(items, exclude, exclude_seen, fill)
        query = filters.applied(visitor_query(index, formula, history), index)
        [ranked] = scorer.rank_blocks(query, n, reasons, block_size=1, n_jobs=1)
        return list_frame(index, ranked)

    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """The rules behind an item's score: antecedent, confidence, support and contribution.

        The contributions sum to the score. `support` counts the users who hold the antecedent.
        """
        state = fitted_state(self)
        codes = _one_code(state.index.schema.users, user)
        return _explain(state, known_queries(state.index, state.formula, codes), item)

    def explain_for(self, history: History, item: Id) -> pd.DataFrame:
        """As `explain`, for a history such as `recommend_for` takes."""
        state = fitted_state(self)
        return _explain(state, visitor_query(state.index, state.formula, history), item)

    def rules(
        self,
        antecedents: IdsLike | None = None,
        *,
        n: int = 1000,
        items: IdsLike | None = None,
        min_support: int = 2,
        min_confidence: float = 0.0,
        min_lift: float = 0.0,
        sort_by: str = "adjusted_confidence",
    ) -> pd.DataFrame:
        """The `n` best rules from one feature to another item, with no query and no similarity.

        `antecedents` and `items` limit the items on the left and on the right. The columns are
        antecedent, consequent, support (the users with both), confidence, adjusted_confidence
        and lift; `sort_by` is one of the last four.
        """
        _, index, formula, *_ = fitted_state(self)
        return PairRules(index, formula.adjustment or 0.0).best(
            item_mask(index, antecedents, "antecedents"),
            item_mask(index, items, "items"),
            {
                "support": check_int("min_support", min_support, minimum=1),
                "confidence": check_float("min_confidence", min_confidence, minimum=0, maximum=1),
                "lift": check_float("min_lift", min_lift, minimum=0),
            },
            check_choice("sort_by", sort_by, MEASURES),
            check_int("n", n, minimum=1, maximum=MAX_RULES),
        )

    def similar_items(self, items: IdsLike | None = None, *, n: int = 10) -> pd.DataFrame:
        """For one item, a list of them or all, the `n` others most often taken with it.

        The columns are item, similar_item, the four measures of `rules`, and rank.
        """
        _, index, formula, *_ = fitted_state(self)
        ranks = index.item_ranks[:-1]
        if items is not None:
            ranks = ranks[index.schema.items.known_codes(items)]
        pairs = PairRules(index, formula.adjustment or 0.0)
        return pairs.for_each(ranks, check_int("n", n, minimum=1), self.n_jobs)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, atomically. `swar.load` reads it.

        The file holds the options and the log, and not the trials in `tuning_`.
        """
        state = fitted_state(self)
        save_model(path, type(self).__name__, state.params, state.indexer.log)

    def __swar_state__(self) -> Fitted:
        """The protocol behind `fitted_state`."""
        if self._state is None:
            from sklearn.exceptions import NotFittedError  # takes a second to import

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def __swar_fit__(self, log: Log, indexer: Indexer | None) -> Self:
        """The protocol behind `fit_quietly`."""
        self._state = self._build(log, indexer)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __getstate__(self) -> dict[str, Any]:
        """Like a model file, a pickle holds the log and not the index."""
        attributes = vars(self).copy()
        del attributes["_writing"]
        if (state := attributes["_state"]) is not None:
            attributes["_state"] = (state.params, state.indexer.log)
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _writing=threading.RLock())
        if attributes["_state"] is not None:
            params, log = attributes["_state"]
            self._state = fitted_state(fit_quietly(type(self)(**params), log))

    @abstractmethod
    def _formula(self, schema: Schema) -> Formula:
        """The model's setting of the general form, from its checked options."""

    def _refit(self, log: Log) -> None:
        """A warning that is raised as an error leaves the model as it was."""
        state = self._build(log, None if self._state is None else self._state.indexer)
        self._warn_of_surprises(state)
        self._state = state

    def _build(self, log: Log, indexer: Indexer | None) -> Fitted:
        if not len(log):
            raise ValueError("the log has no rows to fit")
        thread_count(self.n_jobs)
        formula, layout = self._formula(log.schema), self._layout(log.schema)
        if indexer is None or indexer.log is not log or indexer.layout != layout:
            indexer = Indexer(log, layout)
        index = indexer.index(formula.extras())
        scorer = self._scorer_type(Terms.of(index, formula))
        return Fitted(self._frozen_params(), index, formula, scorer, indexer)

    def _layout(self, schema: Schema) -> Layout:
        events = None
        if self.target_events is not None:
            events = tuple(np.unique(schema.event_codes(self.target_events, "target_events")))
        return Layout(
            events,
            optional_count("max_history", self.max_history),
            optional_count("max_users_per_feature", self.max_users_per_feature),
        )

    def _frozen_params(self) -> dict[str, Any]:
        """The options as fitted, whatever the caller does to their own lists afterwards."""
        params = self.get_params()
        if self.target_events is not None:
            params["target_events"] = id_list(self.target_events, "target_events", "event").tolist()
        return deepcopy(params)

    def _warn_of_surprises(self, state: Fitted) -> None:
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


def fitted_state(model: Recommender) -> Fitted:
    """What the package's own code may read of a model. One that is not fitted raises."""
    return model.__swar_state__()


def fit_quietly(model: Model, log: Log, indexer: Indexer | None = None) -> Model:
    """Fit on a log whose warnings were given before, with `indexer` if the options allow."""
    return model.__swar_fit__(log, indexer)


def with_params(model: Model, **params: Any) -> Model:
    """A fitted copy with other options, which shares the index where they allow."""
    indexer = fitted_state(model).indexer
    return fit_quietly(type(model)(**model.get_params()).set_params(**params), indexer.log, indexer)


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else check_int(name, value, minimum=1)


def _check_list_options(n: object, reasons: object) -> tuple[int, int]:
    return check_int("n", n, minimum=1), check_int("reasons", reasons, maximum=MAX_REASONS)


def _explain(state: Fitted, query: Queries, item: Id) -> pd.DataFrame:
    [rank] = state.index.item_ranks[_one_code(state.index.schema.items, item)]
    return explanation_frame(state.index, state.scorer.explain(query, int(rank)))


def _one_code(ids: Ids, wanted: Any) -> Codes:
    codes = ids.known_codes(wanted)
    if len(codes) != 1:
        raise ValueError(f"an explanation is for one {ids.role}, not {len(codes)}")
    return codes
