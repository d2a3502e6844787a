"""The paper's three baselines, as settings of the general form."""

from __future__ import annotations

from swar._data.ids import IdsLike
from swar._data.schema import Schema
from swar._models.base import Fitted, Recommender
from swar._scoring.scorer import PopularityScorer
from swar._scoring.terms import Formula


class UserCF(Recommender):
    """User-based filtering: the sum of the cosine similarities of the users who took an item.

    The options and methods are those of `RuleRecommender`. An explanation divides each
    neighbour's similarity equally among the features that they share with the history.
    """

    def _formula(self, schema: Schema) -> Formula:
        # Each shared feature adds 1 / sqrt(|x| |x_i|), which sums to the cosine.
        return Formula(query_power=0.5, length_power=0.5)


class ItemCF(Recommender):
    """Item-based filtering: the sum of an item's cosine similarities to a history's features.

    The options and methods are those of `RuleRecommender`.
    """

    def _formula(self, schema: Schema) -> Formula:
        # The users with both a and b, over sqrt(support(a) · popularity(b)).
        return Formula(support_power=-0.5, popularity_penalty=0.5, counts_self=True)


class Popularity(Recommender):
    """The frequency baseline: an item's score is the number of users who took it.

    The options and methods are those of `RuleRecommender`. An explanation is one rule with no
    antecedent.
    """

    _scorer_type = PopularityScorer

    def __init__(self, *, target_events: IdsLike | None = None, n_jobs: int | None = None) -> None:
        super().__init__(target_events=target_events, n_jobs=n_jobs)

    def _formula(self, schema: Schema) -> Formula:
        return Formula()

    def _warn_of_surprises(self, state: Fitted) -> None:
        """A bot adds at most 1 to a score."""
