"""The paper's three baselines, as settings of the general form."""

from __future__ import annotations

from swar._data.ids import IdsLike
from swar._data.schema import Schema
from swar._data.times import Duration, Moment
from swar._models.base import Recommender
from swar._models.fitting import Fitted
from swar._models.time_options import duration, time_to
from swar._scoring.scorer import PopularityScorer
from swar._scoring.terms import Formula


class UserCF(Recommender):
    """User-based filtering: the sum of the cosine similarities of the users who took an item.

    The methods are those of `Recommender`. An explanation divides each neighbour's similarity
    equally among the features that they share with the history.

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

    Examples
    --------
    >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
    >>> log = swar.Interactions.from_baskets(baskets)
    >>> swar.UserCF().fit(log).recommend("p").round(3)
      user item  score  rank
    0    p    C  0.816     1
    1    p    D  0.500     2
    """

    def _formula(self, schema: Schema) -> Formula:
        # Each shared feature adds 1 / sqrt(|x| |x_i|), which sums to the cosine.
        return Formula(query_power=0.5, length_power=0.5)


class ItemCF(Recommender):
    """Item-based filtering: the sum of an item's cosine similarities to a history's features.

    The methods are those of `Recommender`.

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

    Examples
    --------
    >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
    >>> log = swar.Interactions.from_baskets(baskets)
    >>> swar.ItemCF().fit(log).recommend("p").round(3)
      user item  score  rank
    0    p    C  1.284     1
    1    p    D  0.577     2
    """

    def _formula(self, schema: Schema) -> Formula:
        # The users with both a and b, over sqrt(support(a) · popularity(b)).
        return Formula(support_power=-0.5, popularity_penalty=0.5, counts_self=True)


class Popularity(Recommender):
    """The frequency baseline: an item's score is the number of users who took it.

    The methods are those of `Recommender`. An explanation is one rule with no antecedent, and a
    list has no reasons.

    Parameters
    ----------
    target_events : event type or list of them, optional
        The event types that count as taking an item. None is any.
    popularity_half_life : str, timedelta or float, optional
        A taker counts half as much with every such duration, such as "7 days", since they last
        took the item.
    now : date, str or number, optional
        The time from which durations count. None is the log's last. Later rows count as now.
    n_jobs : int, optional
        The number of threads. None or -1 is every core, and -2 all but one.

    Examples
    --------
    >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
    >>> log = swar.Interactions.from_baskets(baskets)
    >>> swar.Popularity().fit(log).recommend("r")
      user item  score  rank
    0    r    B    2.0     1
    1    r    C    1.0     2
    """

    _scorer_type = PopularityScorer

    def __init__(
        self,
        *,
        target_events: IdsLike | None = None,
        popularity_half_life: Duration | None = None,
        now: Moment | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(target_events=target_events, n_jobs=n_jobs)
        self.popularity_half_life = popularity_half_life
        self.now = now

    def _formula(self, schema: Schema) -> Formula:
        half_life = duration("popularity_half_life", self.popularity_half_life, schema, self.now)
        return Formula(popularity_half_life=half_life, now=time_to(self.now, schema))

    def _warn_of_bots(self, state: Fitted) -> None:
        """A bot adds at most 1 to a score."""
