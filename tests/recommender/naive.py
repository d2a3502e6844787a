"""The recommenders written rule by rule from their formulas, with sets and dictionaries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import ceil, frexp, sqrt

import numpy as np
import pandas as pd

TRAIT = "trait"  # stands for the event in a feature that is a user's attribute


def simulated_log(seed, *, users=30, items=25, rows=250, events=("buy", "like", "view")):
    """A long-tailed log with repeats and tied times."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "user": (users * rng.random(rows) ** 1.5).astype(int) * 3 + 1,
            "item": rng.permutation(items)[(items * rng.random(rows) ** 2).astype(int)] + 100,
            "time": rng.integers(0, 40, rows),
        }
    )
    if events:
        frame["event"] = rng.choice(events, rows)
    return frame


@dataclass
class History:
    """`rows` are (item, event, time)."""

    rows: list
    target_events: list | None
    traits: tuple = ()  # the user's attributes, which are features that do not age

    @cached_property
    def ages(self):
        times = {time for _, _, time in self.rows}
        last = {(item, event): time for item, event, time in sorted(self.rows, key=lambda r: r[2])}
        ages = {feature: sum(time > when for time in times) for feature, when in last.items()}
        return ages | {(trait, TRAIT): 0 for trait in self.traits}

    @cached_property
    def taken(self):
        """Each target item's times."""
        found = defaultdict(list)
        for item, event, time in self.rows:
            if self.target_events is None or event in self.target_events:
                found[item].append(time)
        return dict(found)

    def age_of_item(self, item):
        return len({time for _, _, time in self.rows if time > max(self.taken[item])})


@dataclass
class Rule:
    confidence: float
    support: int
    contribution: float


class Naive:
    """Takes a frame and a model, of which it reads only the class name and the options."""

    def __init__(self, frame, model, traits=None):
        self.kind, self.options = type(model).__name__, model.get_params()
        frame = frame.assign(**{name: 0 for name in ("event", "time") if name not in frame})
        self.users = {
            user: self.history(rows[["item", "event", "time"]].itertuples(index=False, name=None))
            for user, rows in frame.groupby("user")
        }
        for user, held in (traits or {}).items():
            self.users[user] = self.history(
                self.users[user].rows if user in self.users else [], held
            )
        self.items = sorted(set(frame["item"]))
        self.now = self.options.get("now") or frame["time"].max()
        self.support = Counter(a for each in self.users.values() for a in each.ages)
        self.popularity = Counter(b for each in self.users.values() for b in each.taken)

    def history(self, rows, traits=()):
        return History(list(rows), self.options["target_events"], traits)

    def since(self, time, half_life):
        return fade(max(self.now - time, 0), half_life)

    def t(self, history, item):
        if item not in history.taken:
            return 0.0
        trend = self.since(max(history.taken[item]), self.options["trend_half_life"])
        return trend * fade(history.age_of_item(item), self.options["vote_half_life"])

    def scores(self, query, user=None):
        return {
            item: sum(rule.contribution for rule in rules.values())
            for item, rules in self.rules(query, user).items()
        }

    def ranking(self, query, user=None, exclude_seen=True):
        """(item, score) in the order of score, popularity and id."""
        scores = self.scores(query, user)
        items = [b for b in self.items if not (exclude_seen and b in query.taken)]
        items.sort(key=lambda b: (-float(f"{scores[b]:.10e}"), -self.popularity[b], b))
        return [(b, scores[b]) for b in items]

    def rules(self, query, user=None):
        """For each item, its rule from each antecedent."""
        others = {name: each for name, each in self.users.items() if name != user}
        if self.kind == "RuleRecommender":
            return GeneralForm(self, query, others).rules()
        return {b: {(): Rule(0, 0, self.baseline(query, others, b))} for b in self.items}

    def baseline(self, query, others, item):
        if self.kind == "Popularity":
            return self.popularity[item]
        if self.kind == "UserCF":
            return sum(
                cosine(query.ages.keys(), other.ages.keys())
                for other in others.values()
                if item in other.taken
            )
        takers = {name for name, each in self.users.items() if item in each.taken}
        return sum(
            cosine({name for name, each in self.users.items() if a in each.ages}, takers)
            for a in query.ages
        )


def cosine(first, second):
    return len(first & second) / sqrt(len(first) * len(second)) if first and second else 0.0


def fade(elapsed, half_life):
    return 1.0 if half_life is None else 2.0 ** (-elapsed / half_life)


class GeneralForm:
    def __init__(self, log, query, others):
        self.log, self.query, self.others = log, query, others
        vars(self).update(log.options, t=log.t)
        self.s = {name: self.similarity_to(other) for name, other in others.items()}
        if self.relative_similarity and max(self.s.values(), default=0) > 0:
            self.s = {name: s / max(self.s.values()) for name, s in self.s.items()}

    def r(self, antecedent):
        weights = (self.event_weights or {}) | {TRAIT: self.user_attribute_weight}
        return np.mean(
            [weights.get(a[1], 1) * fade(self.query.ages[a], self.half_life) for a in antecedent]
        )

    def similarity_to(self, other):
        shared = self.query.ages.keys() & other.ages.keys()
        if self.similarity is None or not shared:
            return float(bool(shared))
        overlap = sum(self.r([a]) * self.log.support[a] ** -self.idf_power for a in shared)
        lengths = sqrt(len(self.query.ages)) * len(other.ages) ** self.length_penalty
        return (overlap / lengths) ** self.similarity_power

    def g(self, history, antecedent, item):
        if self.sequence_half_life is None or item not in history.taken:
            return 1.0
        gap = min(history.ages[a] for a in antecedent) - history.age_of_item(item)
        ordered = fade(abs(gap), self.sequence_half_life) * (
            self.sequence_lookback if gap < 0 else 1
        )
        return self.sequence_floor + (1 - self.sequence_floor) * ordered

    def item_factor(self, item):
        popularity = self.log.popularity[item]
        factor = max(popularity, 1) ** -self.popularity_penalty
        if self.momentum_half_life is not None:
            new = sum(
                self.log.since(min(each.taken[item]), self.momentum_half_life)
                for each in self.log.users.values()
                if item in each.taken
            )
            factor *= ((1 + new) / (popularity + 5)) ** self.momentum_power
        return factor

    def antecedents(self):
        """Each one's holders among the other users, its support, D_a and its weight."""
        known = [a for a in self.query.ages if a in self.log.support]
        for size in range(1, self.max_antecedent + 1):
            for antecedent in map(frozenset, combinations(known, size)):
                everyone = [i for i, x in self.log.users.items() if antecedent <= x.ages.keys()]
                holders = [i for i in everyone if i in self.others]
                if size == 1 or len(holders) >= self.min_support:
                    total = self.adjustment + sum(self.s[i] for i in holders)
                    weight = self.r(antecedent) * len(everyone) ** self.support_power
                    yield antecedent, holders, len(everyone), total, total and weight / total

    def votes(self, antecedents):
        """s_i |y_i|^-vote_penalty c_i^-crowding_penalty for those whom max_neighbors keeps."""
        votes = {
            i: self.s[i] * max(len(other.taken), 1) ** -self.vote_penalty
            for i, other in self.others.items()
        }
        w = Counter()
        for _, holders, _, _, weight in antecedents:
            w.update({i: votes[i] * weight for i in holders})
        if self.max_neighbors is not None and len(w) > self.max_neighbors:
            last = sorted(w.values())[-self.max_neighbors]
            w = Counter({i: w[i] for i in w if w[i] >= last * (1 - 1e-9)})
        return {i: vote * self.crowding_factor(i, w) if w[i] else 0 for i, vote in votes.items()}

    def crowding_factor(self, neighbour, w):
        if not self.crowding_penalty:
            return 1.0
        factor, counted = self.item_factor, {j: self.others[j].taken for j in w}
        if self.crowding_sample:
            unit = sum(w.values()) / 48_000
            w = {j: ceil(w[j] / unit * (1 - 1e-9)) * unit for j in w}
            counted = {j: sorted(counted[j], key=self.turn)[: self.crowding_sample] for j in w}
            factor = self.rounded_item_factor
        crowd = sum(
            factor(b) * sum(w[j] for j in w if b in counted[j])
            for b in counted[neighbour]
            if b not in self.query.taken
        )
        return crowd and (crowd / len(counted[neighbour])) ** -self.crowding_penalty

    def turn(self, item):
        popularity = self.log.popularity
        place = sum((-popularity[b], b) <= (-popularity[item], item) for b in self.log.items)
        return place * 0x9E3779B9 % 2**32 / popularity[item]

    def rounded_item_factor(self, item):
        mantissa, exponent = frexp(self.item_factor(item))
        return round(256 * mantissa) / 256 * 2.0**exponent

    def rules(self):
        antecedents = list(self.antecedents())
        votes = self.votes(antecedents)
        mass = {i: sum(self.t(x, b) for b in x.taken) for i, x in self.log.users.items()}
        found = {}
        for b in self.log.items:
            chance = sum(self.t(x, b) for x in self.log.users.values()) / sum(mass.values())
            factor, found[b] = self.item_factor(b), {}
            for antecedent, holders, support, total, weight in antecedents:
                backing = sum(self.s[i] for i in holders if b in self.others[i].taken)
                excess = sum(
                    votes[i] * self.t(self.others[i], b) * self.g(self.others[i], antecedent, b)
                    - votes[i] * self.base_rate * mass[i] * chance
                    for i in holders
                )
                confidence = total and backing / total
                found[b][antecedent] = Rule(confidence, support, factor * weight * excess)
            if sum(rule.contribution for rule in found[b].values()) <= 0:
                for rule in found[b].values():
                    rule.contribution = 0.0
        return found
