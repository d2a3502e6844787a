"""The base of every recommender, and its methods that give lists and scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from swar._common.options import check_flag, check_int
from swar._common.paths import PathLike
from swar._data.ids import MAX_IDS, IdsLike
from swar._data.interactions import Frame, LogLike
from swar._models.explaining import Boost, Explaining, History
from swar._models.fitting import fitted_state, warn_if_tuned_otherwise
from swar._models.list_job import write_lists
from swar._models.request import Asked, Request, check_list_options
from swar._scoring.antecedents import as_text
from swar._scoring.filters import Filters, boosted
from swar._scoring.pairs import Pairs
from swar._scoring.queries import visitor_query
from swar._scoring.results import list_frame

if TYPE_CHECKING:
    from distributed import Client


class Recommender(Explaining):
    """The abstract base of `RuleRecommender` and the three baselines, which has their methods.

    Options are checked by `fit`. scikit-learn's `clone` works, and a model that is not fitted
    raises its `NotFittedError`. Results are pandas frames in the log's own ids.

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

    def recommend(
        self,
        users: IdsLike | None = None,
        *,
        n: int = 10,
        recent: LogLike | None = None,
        items: IdsLike | Frame | None = None,
        exclude: IdsLike | Frame | None = None,
        exclude_seen: bool = True,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        fill: bool = True,
        reasons: int = 0,
        plain: bool = False,
        on_unknown: str = "raise",
        client: Client | None = None,
    ) -> pd.DataFrame:
        """List the best items for one user, a list of them or everyone.

        Parameters
        ----------
        users : id or list of ids, optional
            The users, in the order wanted. None is everyone, or with `recent` everyone in that.
        n : int, default 10
            The length of a list.
        recent : Interactions, data frame or sparse matrix, optional
            Events that the model was not fitted on. They follow what it holds of each user, and
            the model does not change. Its times only order its own rows; without them the rows are
            in order, oldest first. Without event types, an item stands for each target event.
        items : id, list of ids or data frame, optional
            The candidates, or a frame of user and item with each user's own. Unknown ids are
            ignored, an empty list means none, and None means all.
        exclude : id, list of ids or data frame, optional
            Items to leave out for everyone, or a frame of user and item.
        exclude_seen : bool, default True
            Whether to leave out each user's own target items. One that was only viewed stays in
            where views are no target.
        boost : dict, optional
            A factor, 0 or more, for the scores of some items. Unknown ids are ignored. An item at 0
            can still fill a list; `exclude` removes one.
        max_per : dict, optional
            For a column of the items' attributes, the most items of a list that may share a value,
            such as `{"brand": 2}`. Items are taken in order unless one of their values is used up,
            and one with no value is free.
        fill : bool, default True
            Whether popular items at score 0 complete a short list.
        reasons : int, default 0
            Adds so many of the largest contributors, at most 100, as `reason_1`, `share_1` and so
            on.
        plain : bool, default False
            Whether reasons that would be tuples are text, such as "Anna (VIEW) + Ben (VIEW)", so
            that Parquet and databases take the frame. The commands write this.
        on_unknown : {"raise", "skip", "popular"}, default "raise"
            What a user who is neither in the model nor in `recent` gets: an error, no rows, or the
            popular items.
        client : distributed.Client, optional
            A Dask cluster to score on. None is this machine.

        Returns
        -------
        pandas.DataFrame
            The columns user, item, score and rank. Where the log has labels, the item and each
            reason get one. With item attributes or repeats, `reason_source_1` and so on are the
            source of `explain`.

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
            recent=recent,
            items=items,
            exclude=exclude,
            exclude_seen=exclude_seen,
            boost=boost,
            max_per=max_per,
            fill=fill,
            reasons=reasons,
            plain=plain,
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
        recent: LogLike | None = None,
        items: IdsLike | Frame | None = None,
        exclude: IdsLike | Frame | None = None,
        exclude_seen: bool = True,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        fill: bool = True,
        reasons: int = 0,
        plain: bool = False,
        on_unknown: str = "raise",
        client: Client | None = None,
        batch_size: int | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Give the rows of `recommend` in frames, to write out as they come.

        Parameters
        ----------
        users, n, recent, items, exclude, exclude_seen, boost, max_per, fill, reasons, plain
            As in `recommend`.
        on_unknown, client
            Likewise.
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
        filters = Filters(items, exclude, exclude_seen, fill, boost, max_per)
        asked = Asked(users, n, recent, filters, reasons, plain, on_unknown)
        request = Request.of(fitted_state(self), asked)
        warn_if_tuned_otherwise(self, exclude_seen)
        size = request.block_size() if batch_size is None else batch_size
        return request.frames(check_int("batch_size", size, minimum=1), self.n_jobs, client)

    def write_recommendations(
        self,
        path: PathLike,
        users: IdsLike | None = None,
        *,
        n: int = 10,
        recent: LogLike | None = None,
        items: IdsLike | Frame | None = None,
        exclude: IdsLike | Frame | None = None,
        exclude_seen: bool = True,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        fill: bool = True,
        reasons: int = 0,
        on_unknown: str = "raise",
        overwrite: bool = False,
        client: Client | None = None,
    ) -> None:
        """Write the rows of `recommend` to a folder of Parquet parts, and then a `_SUCCESS` file.

        Called again after a fault, it writes only the parts that are missing.

        Parameters
        ----------
        path : str or path
            The folder, which is made if need be.
        users, n, recent, items, exclude, exclude_seen, boost, max_per, fill, reasons, on_unknown
            As in `recommend`. Reasons that would be tuples are text.
        overwrite : bool, default False
            Whether to replace the lists of another model or of other options, once the new ones
            are whole. Otherwise such a folder is refused.
        client : distributed.Client, optional
            A Dask cluster, whose workers write the parts and map a loaded index for themselves.
            They need both folders at the same paths. None is this machine.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> model = swar.RuleRecommender().fit(swar.Interactions.from_baskets(baskets))
        >>> model.write_recommendations("lists", n=1)
        >>> pd.read_parquet("lists")["item"].tolist()
        ['C', 'D', 'B']
        """
        filters = Filters(items, exclude, exclude_seen, fill, boost, max_per)
        warn_if_tuned_otherwise(self, exclude_seen)
        asked = Asked(users, n, recent, filters, reasons, True, on_unknown)
        write_lists(self, asked, path, overwrite, client)

    def recommend_for(
        self,
        history: History,
        *,
        n: int = 10,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        exclude_seen: bool = True,
        boost: Boost | None = None,
        max_per: Mapping[str, int] | None = None,
        fill: bool = True,
        reasons: int = 0,
        plain: bool = False,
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
        boost, max_per, fill, reasons, plain
            As in `recommend`.

        Returns
        -------
        pandas.DataFrame
            The columns of `recommend`, without user.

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
        _, index, formula, scorer, *_ = fitted_state(self)
        n, reasons = check_list_options(n, reasons)
        filters = Filters(items, exclude, exclude_seen, fill, boost, max_per)
        query = filters.applied(visitor_query(index, formula, history), index, scorer)
        warn_if_tuned_otherwise(self, exclude_seen)
        [ranked] = scorer.rank_blocks(query, n, reasons, block_size=1, n_jobs=1)
        frame = list_frame(index, ranked, scorer.terms.blends)
        return as_text(frame) if check_flag("plain", plain) else frame

    def score(
        self,
        pairs: Frame,
        *,
        recent: LogLike | None = None,
        boost: Boost | None = None,
        on_unknown: str = "raise",
        client: Client | None = None,
    ) -> pd.DataFrame:
        """Score given pairs of a user and an item, seen or not, as `recommend` would.

        Parameters
        ----------
        pairs : data frame
            The columns user and item, and any others. An unknown item scores 0.
        recent, boost
            As in `recommend`.
        on_unknown : {"raise", "skip", "popular"}, default "raise"
            What a user who is not known gets: an error, no rows, or an empty history's scores.
        client : distributed.Client, optional
            A Dask cluster to score on. None is this machine.

        Returns
        -------
        pandas.DataFrame
            The frame, in its own order, with the column score added.

        Examples
        --------
        >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
        >>> model = swar.RuleRecommender(adjustment=1).fit(swar.Interactions.from_baskets(baskets))
        >>> model.score(pd.DataFrame({"user": "p", "item": ["D", "C"]})).round(3)
          user item  score
        0    p    D  0.216
        1    p    C  0.802
        """
        state, asked = fitted_state(self), Pairs.of(pairs)
        audience, queries = state.queries(asked.users.ids.values, on_unknown, recent)
        queries = boosted(queries, state.index, boost)
        return asked.scored(state.index, state.scorer, audience, queries, self.n_jobs, client)
