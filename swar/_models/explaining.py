"""A recommender's methods that say why: explanations, rules and similar items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from swar._common.options import check_choice, check_flag, check_float, check_int
from swar._data.ids import Id, IdsLike, id_list
from swar._data.interactions import Frame, LogLike
from swar._models.fitting import Fittable, Fitted, fitted_state
from swar._scoring.antecedents import as_text
from swar._scoring.filters import Filters, boosted, item_mask
from swar._scoring.pair_rules import MEASURES, PairRules
from swar._scoring.queries import Audience, visitor_query
from swar._scoring.results import explanation_frame
from swar._scoring.scorer import Queries
from swar._scoring.similar import ORDERS, similar_items

if TYPE_CHECKING:
    from distributed import Client

History: TypeAlias = Id | Iterable[Id | tuple[Id, Id]] | Frame
Boost: TypeAlias = Mapping[str, float] | Mapping[int, float]

MAX_RULES = 10_000_000


class Explaining(Fittable):
    def explain(
        self,
        user: Id,
        item: Id,
        *,
        recent: LogLike | None = None,
        boost: Boost | None = None,
        plain: bool = False,
    ) -> pd.DataFrame:
        """List the rules behind an item's score for a user.

        Parameters
        ----------
        user : id
            A user of the log, or of `recent`.
        item : id
            The item whose score is explained.
        recent, boost, plain
            As in `recommend`.

        Returns
        -------
        pandas.DataFrame
            A row for each rule, shared attribute or repeat, the largest contribution first.

            - `antecedent`: an item, an (item, event) pair, a user's attribute such as `country=FR`,
              or a tuple of those. For a shared attribute it is the history's item that has most of
              it, and for a repeat the item itself.
            - `confidence`: the paper's conf(a→b), with this history's similarities. It is missing
              outside a rule.
            - `support`: the number of users who hold the antecedent, or 0 outside a rule.
            - `contribution`: the row's part of the score, to which these sum. At the default
              options it is the confidence. With `base_rate` some may be negative, and a reason's
              share may then pass 1.
            - `source`, only with item attributes or repeats: `rule`, `repeat`, or such as
              `attribute: brand=Acme`.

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
        users = _one_id(user, "user")
        audience, query = state.queries(users, "skip", recent)
        if not len(audience.codes):
            raise ValueError(f"unknown user: {users.item()!r}")
        return _explain(state, query, item, boost, plain)

    def explain_for(
        self, history: History, item: Id, *, boost: Boost | None = None, plain: bool = False
    ) -> pd.DataFrame:
        """List the rules behind an item's score for a history with no user id.

        Parameters
        ----------
        history : list or data frame
            Items and (item, event) pairs, oldest first, or a frame of item and optionally event and
            time. A bare item stands for it under each target event. Unknown items are allowed.
        item : id
            The item whose score is explained.
        boost, plain
            As in `recommend`.

        Returns
        -------
        pandas.DataFrame
            The columns of `explain`.
        """
        state = fitted_state(self)
        return _explain(
            state, visitor_query(state.index, state.formula, history), item, boost, plain
        )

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
        plain: bool = False,
    ) -> pd.DataFrame:
        """List the best rules from one feature to another item, with no query and no similarity.

        The measures count users, and no option of the general form changes them.

        Parameters
        ----------
        antecedents : id or list of ids, optional
            The items allowed on the left. None is all, and the users' attributes too.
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
        plain : bool, default False
            Whether antecedents that would be tuples are text, as the command writes them, so
            that Parquet and databases take the frame.

        Returns
        -------
        pandas.DataFrame
            The columns antecedent and consequent, and four measures.

            - `support`: the number of users with both sides.
            - `confidence`: that number over the users with the left side.
            - `adjusted_confidence`: the same, with `adjustment` added to the divisor.
            - `lift`: the confidence over the share of all users who took the right side.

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
        plain = check_flag("plain", plain)
        frame = PairRules(index, formula.adjustment or 0.0).best(
            None if antecedents is None else item_mask(index, antecedents, "antecedents"),
            item_mask(index, items, "items"),
            {
                "support": check_int("min_support", min_support, minimum=1),
                "confidence": check_float("min_confidence", min_confidence, minimum=0, maximum=1),
                "lift": check_float("min_lift", min_lift, minimum=0),
            },
            check_choice("sort_by", sort_by, MEASURES),
            check_int("n", n, minimum=1, maximum=MAX_RULES),
        )
        return as_text(frame) if plain else frame

    def similar_items(
        self,
        items: IdsLike | None = None,
        *,
        n: int = 10,
        sort_by: str = "confidence",
        candidates: IdsLike | None = None,
        exclude: IdsLike | None = None,
        on_unknown: str = "raise",
        client: Client | None = None,
    ) -> pd.DataFrame:
        """List the items that are taken with an item.

        An item that no one has taken gets those with the most similar attributes.

        Parameters
        ----------
        items : id or list of ids, optional
            The items, each of which gets a list. None is all.
        n : int, default 10
            The length of a list.
        sort_by : {"confidence", "cosine"}, default "confidence"
            The share of the item's takers who took the other, which favours best sellers, or the
            cosine between the two items' takers, which does not.
        candidates : id or list of ids, optional
            The items that a list may hold. Unknown ids are ignored, and None means all.
        exclude : id or list of ids, optional
            Items to leave out of every list.
        on_unknown : {"raise", "skip", "popular"}, default "raise"
            What an item that the model does not know gets: an error, no rows, or the popular items.
        client : distributed.Client, optional
            A Dask cluster to score on. None is this machine.

        Returns
        -------
        pandas.DataFrame
            The columns item, similar_item, the four measures of `rules`, cosine if that is the
            order, and rank. For an item with no takers the cosine is between attributes. With item
            attributes, source says what a list comes from: `takers`, `attributes` or `popularity`.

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
        return similar_items(
            PairRules(index, formula.adjustment or 0.0),
            Audience.of(index.schema.items, items, on_unknown),
            Filters(
                None if candidates is None else id_list(candidates, "candidates", "item"), exclude
            ),
            check_int("n", n, minimum=1),
            check_choice("sort_by", sort_by, ORDERS),
            n_jobs=self.n_jobs,
            client=client,
        )


def _explain(state: Fitted, query: Queries, item: Id, boost: Any, plain: bool) -> pd.DataFrame:
    index, scorer = state.index, state.scorer
    [rank] = index.item_ranks[index.schema.items.known_codes(_one_id(item, "item"))]
    explained = scorer.explain(boosted(query, index, boost), int(rank))
    frame = explanation_frame(index, explained, scorer.terms.blends)
    return as_text(frame) if check_flag("plain", plain) else frame


def _one_id(wanted: Any, role: str) -> Any:
    ids = id_list(wanted, f"{role}s", role)
    if len(ids) != 1:
        raise ValueError(f"an explanation is for one {role}, not {len(ids)}")
    return ids
