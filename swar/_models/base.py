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
    """The abstract base of `RuleRecommender` and the three baselines, which has their methods.

    Parameters
    ----------
    target_events : event type or list of them, optional
        The event types that count as taking an item. None is any.
    max_history : int, optional
        Only each user's latest so many features count. None is all of them.
    max_users_per_feature : int, optional
        Only a fixed sample of so many of a feature's holders counts. None is all of them.
    n_jobs : int, optional
        The number of threads. None or -1 is every core, and -2 all but one.
    """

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
        """Index a log, in place of any earlier one.

        Parameters
        ----------
        log : Interactions, data frame or sparse matrix
            The events. A frame has the columns user and item, and optionally event, time, quantity
            and label.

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
        log = as_log(log)
        with self._writing:
            self._refit(log)
            vars(self).pop("tuning_", None)
        return self

    def partial_fit(self, more: LogLike) -> Self:
        """Add rows, to give the model of a fresh fit on all rows.

        It takes as long as that fit. Running queries finish on the model that they started with.

        Parameters
        ----------
        more : Interactions, data frame or sparse matrix
            Further events, with the columns and the id types of the earlier ones.

        Returns
        -------
        Recommender
            This model.
        """
        more = as_log(more)
        with self._writing:
            self._refit(more if self._state is None else self._state.indexer.log.concat(more))
        return self

    def forget(self, users: IdsLike) -> Self:
        """Remove all rows of some users, as if they had never been logged.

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
        """List the best items for one user, a list of them or everyone.

        Parameters
        ----------
        users : id or list of ids, optional
            The users, in the order wanted. None is everyone.
        n : int, default 10
            The length of a list.
        items : id or list of ids, optional
            The candidates. Unknown ids are ignored, an empty list means none, and None means all.
        exclude : id, list of ids or data frame, optional
            Items to leave out for everyone, or a frame of user and item.
        exclude_seen : bool, default True
            Whether to leave out each user's own target items.
        fill : bool, default True
            Whether popular items at score 0 complete a short list.
        reasons : int, default 0
            Adds so many of the largest contributors, at most 100, as `reason_1`, `share_1` and so
            on.
        on_unknown : {"raise", "skip", "popular"}, default "raise"
            What a user who is not in the log gets: an error, no rows, or the popular items.
        client : distributed.Client, optional
            A Dask cluster to score on. None is this machine.

        Returns
        -------
        pandas.DataFrame
            The columns user, item, score and rank, with labels where the log has them.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> model.recommend("p", n=2, reasons=1).round(3)
          user item  score  rank reason_1  share_1
        0    p    C  0.802     1        B     0.56
        1    p    D  0.216     2        A     1.00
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
        """Give the rows of `recommend` in frames, to write out as they come.

        Parameters
        ----------
        users : id or list of ids, optional
            The users, in the order wanted. None is everyone.
        n : int, default 10
            The length of a list.
        items : id or list of ids, optional
            The candidates. Unknown ids are ignored, an empty list means none, and None means all.
        exclude : id, list of ids or data frame, optional
            Items to leave out for everyone, or a frame of user and item.
        exclude_seen : bool, default True
            Whether to leave out each user's own target items.
        fill : bool, default True
            Whether popular items at score 0 complete a short list.
        reasons : int, default 0
            Adds so many of the largest contributors, at most 100, as `reason_1`, `share_1` and so
            on.
        on_unknown : {"raise", "skip", "popular"}, default "raise"
            What a user who is not in the log gets: an error, no rows, or the popular items.
        client : distributed.Client, optional
            A Dask cluster to score on. None is this machine.
        batch_size : int, optional
            The number of users in a frame. None gives about half a million rows.

        Returns
        -------
        iterator of pandas.DataFrame
            The frames, in the users' order. There is always at least one.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> [len(frame) for frame in model.recommend_batches(n=1, batch_size=2)]
        [2, 1]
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
        """List the best items for a history with no user id.

        Parameters
        ----------
        history : list or data frame
            Items and (item, event) pairs, oldest first, or a frame of item and optionally event and
            time. A bare item stands for it under each target event. Unknown items are allowed.
        n : int, default 10
            The length of a list.
        items : id or list of ids, optional
            The candidates. Unknown ids are ignored, an empty list means none, and None means all.
        exclude : id or list of ids, optional
            Items to leave out.
        exclude_seen : bool, default True
            Whether to leave out the history's own target items.
        fill : bool, default True
            Whether popular items at score 0 complete a short list.
        reasons : int, default 0
            Adds so many of the largest contributors, at most 100, as `reason_1`, `share_1` and so
            on.

        Returns
        -------
        pandas.DataFrame
            The columns item, score and rank, with labels where the log has them.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> model.recommend_for(["A", "B"]).round(3)
          item  score  rank
        0    C  0.536     1
        1    D  0.151     2
        """
        _, index, formula, scorer, _ = fitted_state(self)
        n, reasons = _check_list_options(n, reasons)
        filters = Filters(items, exclude, exclude_seen, fill)
        query = filters.applied(visitor_query(index, formula, history), index)
        [ranked] = scorer.rank_blocks(query, n, reasons, block_size=1, n_jobs=1)
        return list_frame(index, ranked)

    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """List the rules behind an item's score for a user.

        Parameters
        ----------
        user : id
            A user of the log.
        item : id
            The item whose score is explained.

        Returns
        -------
        pandas.DataFrame
            A row for each rule, the largest contribution first: antecedent, confidence, support
            (the users who hold the antecedent) and contribution. The contributions sum to the
            score.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> model.explain("p", "C").round(3)
          antecedent  confidence  support  contribution
        0          B       0.449        2         0.449
        1          A       0.352        3         0.352
        """
        state = fitted_state(self)
        codes = _one_code(state.index.schema.users, user)
        return _explain(state, known_queries(state.index, state.formula, codes), item)

    def explain_for(self, history: History, item: Id) -> pd.DataFrame:
        """List the rules behind an item's score for a history with no user id.

        Parameters
        ----------
        history : list or data frame
            Items and (item, event) pairs, oldest first, or a frame of item and optionally event and
            time. A bare item stands for it under each target event. Unknown items are allowed.
        item : id
            The item whose score is explained.

        Returns
        -------
        pandas.DataFrame
            A row for each rule, the largest contribution first: antecedent, confidence, support
            (the users who hold the antecedent) and contribution. The contributions sum to the
            score.
        """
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
        """List the best rules from one feature to another item, with no query and no similarity.

        Parameters
        ----------
        antecedents : id or list of ids, optional
            The items allowed on the left. None is all.
        n : int, default 1000
            The most rules to list.
        items : id or list of ids, optional
            The items allowed on the right. None is all.
        min_support : int, default 2
            The fewest users who must have both sides.
        min_confidence : float, default 0.0
            The least confidence, from 0 to 1.
        min_lift : float, default 0.0
            The least lift.
        sort_by : str, default "adjusted_confidence"
            The measure that orders the rules: that, "confidence", "lift" or "support".

        Returns
        -------
        pandas.DataFrame
            The columns antecedent, consequent, support (the users with both), confidence,
            adjusted_confidence and lift.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> model.rules()[["antecedent", "consequent", "support", "lift"]]
          antecedent consequent  support  lift
        0          B          A        2   1.0
        1          A          B        2   1.0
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
        """List the items that are most often taken with an item.

        Parameters
        ----------
        items : id or list of ids, optional
            Items of the log, each of which gets a list. None is all.
        n : int, default 10
            The length of a list.

        Returns
        -------
        pandas.DataFrame
            The columns item, similar_item, the four measures of `rules`, and rank.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> log = swar.Interactions.from_baskets(baskets)
        >>> model = swar.RuleRecommender(adjustment=1).fit(log)
        >>> model.similar_items("B")[["item", "similar_item", "confidence"]]
          item similar_item  confidence
        0    B            A         1.0
        1    B            C         0.5
        """
        _, index, formula, *_ = fitted_state(self)
        ranks = index.item_ranks[:-1]
        if items is not None:
            ranks = ranks[index.schema.items.known_codes(items)]
        pairs = PairRules(index, formula.adjustment or 0.0)
        return pairs.for_each(ranks, check_int("n", n, minimum=1), self.n_jobs)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `swar.load` reads.

        The file holds the options and the log, and not the trials in `tuning_`.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is whole.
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
