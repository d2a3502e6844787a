"""The paper's recommender and its general form."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from swar._common.frames import listed
from swar._common.options import check_choice, check_flag, check_float, check_int, flag
from swar._common.warning import warn
from swar._data.ids import IdsLike
from swar._data.schema import Schema
from swar._data.times import Duration, Moment
from swar._models.base import Recommender
from swar._models.fitting import Fitted, optional_count
from swar._models.time_options import duration, steps, time_to, timed_steps
from swar._scoring.likeness import AttributeFormula
from swar._scoring.terms import Formula

# Within these limits no term overflows double precision.
MAX_POWER = 5
MAX_SIMILARITY_POWER = 10
MAX_CROWDING_PENALTY = 2
MAX_EVENT_WEIGHT = 1e9
MAX_BASE_RATE = 1e6
MAX_ANTECEDENT = 32
MAX_TERM_WEIGHT = 1e6

HISTORY_HALF_LIVES = ("half_life", "attribute_half_life", "repeat_half_life")


class RuleRecommender(Recommender):
    """Similarity-weighted association rules (Letham, 2013), scored exactly.

    An item's score is the sum, over the antecedents in a history, of the rule's confidence among
    users weighted by their similarity to that history. The defaults are the paper's method. A
    feature is an item or, where the log has event types, an (item, event) pair.

    Parameters
    ----------
    similarity : "cosine" or None, default "cosine"
        How users are weighted. None weighs them all alike.
    adjustment : float, default 4
        K, 0 or more, added to each confidence's denominator to shrink rare rules.
    target_events : event type or list of them, optional
        The event types that count as taking an item. None is any.
    max_antecedent : int, default 1
        The most features in one antecedent, up to 32.
    min_support : int, default 2
        How many other users must hold an antecedent of two or more features.
    length_penalty : float, default 0.5
        Similarity is divided by the neighbour's number of features to this power.
    idf_power : float, default 0
        A shared feature counts as its support to minus this power.
    similarity_power : float, default 1
        Similarity is raised to this power, from 0 to 10. Above 1 it favours the nearest users.
    relative_similarity : bool, default False
        Whether to divide the similarities by their largest.
    support_power : float, default 0
        A rule counts as its antecedent's support to this power.
    vote_penalty : float, default 0
        A neighbour's vote is divided by their number of targets to this power.
    popularity_penalty : float, default 0
        A score is divided by the item's popularity to this power.
    crowding_penalty : float, default 0
        A neighbour's vote is divided by the mean score of their items to this power, from 0 to 2.
        That discounts neighbours who all vote for the same items.
    crowding_sample : int, optional
        That mean is estimated from at most so many items of each neighbour, with rounded votes,
        which is several times quicker. None is exact.
    base_rate : float, default 0
        The share of the votes expected by chance that is taken off a score.
    max_neighbors : int, optional
        Only this many of the largest votes count, and those tied with the last.
    half_life : float, optional
        A feature's weight halves with every so many later times in its history.
    trend_half_life : str, timedelta or float, optional
        A neighbour's target fades by half in this duration, such as "14 days". For times that are
        numbers, a number is in their unit, and a duration needs Unix seconds.
    sequence_half_life : float, optional
        In a rule, a neighbour's item counts only if they took it after the antecedent, and half as
        much for every so many of their times between the two.
    sequence_floor : float, default 0
        With `sequence_half_life`, the share of a vote, 0 to 1, that counts whatever the order.
    momentum_half_life : str, timedelta or float, optional
        A score is multiplied by the share of the item's takers who are new, where newness fades by
        half in this duration.
    momentum_power : float, default 1
        That share is raised to this power.
    event_weights : dict, optional
        A weight for the features of each event type; those left out weigh 1.
    sequence_lookback : float, default 0
        With `sequence_half_life`, how much an item taken before the antecedent counts, against one
        taken as long after it.
    vote_half_life : float, optional
        A neighbour's target fades by half with every so many later times in their own history.
    attribute_weight : float, default 0.1
        With item attributes, the weight of an item's likeness to the history, against 1 for rules.
    attribute_lift : float, default 1
        The rules' score is multiplied by 1 plus this times that likeness. With both at 0 the
        likeness is off.
    attribute_half_life : float, optional
        In the likeness, a history's item fades by half with every so many later times.
    attribute_power : float, default 1
        An attribute's weight in the history is raised to this power, from 0 to 5. Below 1, sharing
        many of the history's attributes counts for more than sharing its commonest.
    attribute_length_penalty : float, default 1
        Likeness is divided by the length of the item's tf-idf vector to this power. 1 is cosine.
    attribute_hub_penalty : float, default 0
        Discounts the likeness of items that are like many others.
    max_attributes : int, optional
        Only so many of a history's heaviest attributes count, which is quicker with text.
    user_attribute_weight : float, default 1
        The weight of a user's attribute as a feature, against 1 for an event.
    repeat_weight : float, default 0
        The weight of the user's own takings of an item, against 1 for rules. Such items are listed
        with `exclude_seen=False`.
    repeat_half_life : float, optional
        A taking fades by half with every so many later times in its history.
    repeat_rate_power : float, default 0.5
        A taking counts as the item's rate of repeats among all users to this power.
    popularity_half_life : str, timedelta or float, optional
        The items that complete a list, and so the lists of unknown users, are in the order of a
        popularity that fades by half in this duration.
    now : date, str or number, optional
        The time from which durations count. None is the log's last. Later rows count as now.
    max_history : int, optional
        Only each user's latest so many features count. None is all of them.
    max_users_per_feature : int, optional
        Only a fixed sample of so many of a feature's holders counts. None is all of them.
    n_jobs : int, optional
        The number of threads. None or -1 is every core, and -2 all but one.

    Attributes
    ----------
    tuning_ : pandas.DataFrame
        The trials, on a model that `tune` returned.
    exclude_seen_ : bool or None
        The `exclude_seen` that `tune` chose the options for. Asking for the other gives a warning.

    Notes
    -----
    The methods are those of `Recommender`. Where no range is given, a power or a penalty is from
    -5 to 5, a count is at least 1, and a half-life is above 0. The weights of events and of users'
    attributes are from 0 to 1e9; other weights, `attribute_lift`, `base_rate` and
    `sequence_lookback` are from 0 to 1e6.

    The half-lives need a log with times. Without them, `half_life`, `attribute_half_life` and
    `repeat_half_life` still apply to `recent` and to histories with no user id.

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

    def __init__(
        self,
        *,
        similarity: str | None = "cosine",
        adjustment: float = 4,
        target_events: IdsLike | None = None,
        max_antecedent: int = 1,
        min_support: int = 2,
        length_penalty: float = 0.5,
        idf_power: float = 0,
        similarity_power: float = 1,
        relative_similarity: bool = False,
        support_power: float = 0,
        vote_penalty: float = 0,
        popularity_penalty: float = 0,
        crowding_penalty: float = 0,
        crowding_sample: int | None = None,
        base_rate: float = 0,
        max_neighbors: int | None = None,
        half_life: float | None = None,
        trend_half_life: Duration | None = None,
        sequence_half_life: float | None = None,
        sequence_floor: float = 0,
        momentum_half_life: Duration | None = None,
        momentum_power: float = 1,
        event_weights: Mapping[str, float] | Mapping[int, float] | None = None,
        sequence_lookback: float = 0,
        vote_half_life: float | None = None,
        attribute_weight: float = 0.1,
        attribute_lift: float = 1,
        attribute_half_life: float | None = None,
        attribute_power: float = 1,
        attribute_length_penalty: float = 1,
        attribute_hub_penalty: float = 0,
        max_attributes: int | None = None,
        user_attribute_weight: float = 1,
        repeat_weight: float = 0,
        repeat_half_life: float | None = None,
        repeat_rate_power: float = 0.5,
        popularity_half_life: Duration | None = None,
        now: Moment | None = None,
        max_history: int | None = None,
        max_users_per_feature: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            target_events=target_events,
            max_history=max_history,
            max_users_per_feature=max_users_per_feature,
            n_jobs=n_jobs,
        )
        self.similarity = similarity
        self.adjustment = adjustment
        self.max_antecedent = max_antecedent
        self.min_support = min_support
        self.length_penalty = length_penalty
        self.idf_power = idf_power
        self.similarity_power = similarity_power
        self.relative_similarity = relative_similarity
        self.support_power = support_power
        self.vote_penalty = vote_penalty
        self.popularity_penalty = popularity_penalty
        self.crowding_penalty = crowding_penalty
        self.crowding_sample = crowding_sample
        self.base_rate = base_rate
        self.max_neighbors = max_neighbors
        self.half_life = half_life
        self.trend_half_life = trend_half_life
        self.sequence_half_life = sequence_half_life
        self.sequence_floor = sequence_floor
        self.momentum_half_life = momentum_half_life
        self.momentum_power = momentum_power
        self.event_weights = event_weights
        self.sequence_lookback = sequence_lookback
        self.vote_half_life = vote_half_life
        self.attribute_weight = attribute_weight
        self.attribute_lift = attribute_lift
        self.attribute_half_life = attribute_half_life
        self.attribute_power = attribute_power
        self.attribute_length_penalty = attribute_length_penalty
        self.attribute_hub_penalty = attribute_hub_penalty
        self.max_attributes = max_attributes
        self.user_attribute_weight = user_attribute_weight
        self.repeat_weight = repeat_weight
        self.repeat_half_life = repeat_half_life
        self.repeat_rate_power = repeat_rate_power
        self.popularity_half_life = popularity_half_life
        self.now = now

    def _formula(self, schema: Schema) -> Formula:
        power = self._number("similarity_power", 0, MAX_SIMILARITY_POWER)
        if check_choice("similarity", self.similarity, ("cosine", None)) is None:
            power = 0.0
        return Formula(
            adjustment=check_float("adjustment", self.adjustment, minimum=0),
            similarity_power=power,
            query_power=power / 2,
            length_power=power * self._power("length_penalty"),
            idf_power=self._power("idf_power"),
            support_power=self._power("support_power"),
            vote_penalty=self._power("vote_penalty"),
            popularity_penalty=self._power("popularity_penalty"),
            crowding_penalty=self._number("crowding_penalty", 0, MAX_CROWDING_PENALTY),
            crowding_sample=optional_count("crowding_sample", self.crowding_sample),
            base_rate=self._number("base_rate", 0, MAX_BASE_RATE),
            relative_similarity=check_flag("relative_similarity", self.relative_similarity),
            max_neighbors=optional_count("max_neighbors", self.max_neighbors),
            max_antecedent=check_int(
                "max_antecedent", self.max_antecedent, minimum=1, maximum=MAX_ANTECEDENT
            ),
            min_support=check_int("min_support", self.min_support, minimum=1),
            half_life=steps("half_life", self.half_life),
            sequence_half_life=timed_steps("sequence_half_life", self.sequence_half_life, schema),
            sequence_floor=self._number("sequence_floor", 0, 1),
            trend_half_life=self._duration("trend_half_life", schema),
            momentum_half_life=self._duration("momentum_half_life", schema),
            momentum_power=self._power("momentum_power"),
            event_weights=_event_weights(self.event_weights, schema),
            sequence_lookback=self._number("sequence_lookback", 0, MAX_TERM_WEIGHT),
            vote_half_life=timed_steps("vote_half_life", self.vote_half_life, schema),
            attributes=self._attribute_formula(),
            trait_weight=self._number("user_attribute_weight", 0, MAX_EVENT_WEIGHT),
            repeat_weight=self._number("repeat_weight", 0, MAX_TERM_WEIGHT),
            repeat_half_life=steps("repeat_half_life", self.repeat_half_life),
            repeat_rate_power=self._power("repeat_rate_power"),
            popularity_half_life=self._duration("popularity_half_life", schema),
            now=time_to(self.now, schema),
        )

    def _attribute_formula(self) -> AttributeFormula | None:
        options = AttributeFormula(
            weight=self._number("attribute_weight", 0, MAX_TERM_WEIGHT),
            lift=self._number("attribute_lift", 0, MAX_TERM_WEIGHT),
            half_life=steps("attribute_half_life", self.attribute_half_life),
            power=self._number("attribute_power", 0, MAX_POWER),
            length_penalty=self._power("attribute_length_penalty"),
            hub_penalty=self._power("attribute_hub_penalty"),
            max_attributes=optional_count("max_attributes", self.max_attributes),
        )
        return options if options.weight or options.lift else None

    def _duration(self, name: str, schema: Schema) -> float | None:
        return duration(name, getattr(self, name), schema, self.now)

    def _number(self, name: str, minimum: float, maximum: float) -> float:
        return check_float(name, getattr(self, name), minimum=minimum, maximum=maximum)

    def _power(self, name: str) -> float:
        return self._number(name, -MAX_POWER, MAX_POWER)

    def _warn_of_surprises(self, state: Fitted) -> None:
        super()._warn_of_surprises(state)
        for name in HISTORY_HALF_LIVES if state.index.schema.last_time is None else ():
            if (value := getattr(self, name)) is not None:
                warn(
                    f"{name}={value!r} cannot age the users of a log without times; it applies "
                    "only to the histories given to recommend_for and explain_for, and to recent"
                )
        changed = self._changed_options()
        for prefix, table, option in (
            (("attribute_", "max_attributes"), state.indexer.tables.items, "item_attributes"),
            (("user_attribute_",), state.indexer.tables.users, "user_attributes"),
        ):
            if table is None and (idle := [name for name in changed if name.startswith(prefix)]):
                warn(f"{listed(idle)} can have no effect without {option} ({flag(option)})")


def _event_weights(weights: Any, schema: Schema) -> tuple[float, ...]:
    """By event code."""
    if weights is not None and not isinstance(weights, Mapping):
        raise TypeError(f"event_weights must map event types to weights, not {weights!r}")
    if not weights:
        return ()
    codes = schema.event_codes(list(weights), "event_weights")
    by_code = np.ones(schema.event_count)
    by_code[codes] = [
        check_float(f"event_weights[{event!r}]", weight, minimum=0, maximum=MAX_EVENT_WEIGHT)
        for event, weight in weights.items()
    ]
    return tuple(by_code.tolist())
