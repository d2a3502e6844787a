"""Attributes, repeats and business rules, written from their formulas over the naive rules."""

from collections import Counter, defaultdict
from math import log, log1p, sqrt

import numpy as np
import pandas as pd

from recommender.naive import Naive, fade


def simulated_catalogue(seed, items):
    """Brands and tags, with gaps. An item has one or more rows, each with a count."""
    rng = np.random.default_rng(seed)
    brands = {item: rng.choice(["a", "b", "c", "d", None]) for item in items}
    rows = [
        (item, brands[item], f"t{tag}" if tag else None, rng.integers(1, 3))
        for item in items
        for tag in rng.choice(6, rng.integers(1, 4), replace=False)
    ]
    return pd.DataFrame(rows, columns=["item", "brand", "tag", "count"])


def over_largest(values):
    largest = max(values.values(), default=0)
    return defaultdict(float, {key: largest and value / largest for key, value in values.items()})


class NaiveBlend:
    """`catalogue` is as `simulated_catalogue` gives it, and `traits` maps users to attributes."""

    def __init__(self, frame, model, catalogue=None, traits=None):
        self.counts = defaultdict(Counter)
        for row in [] if catalogue is None else catalogue.to_dict("records"):
            named = [f"{name}={row[name]}" for name in ("brand", "tag") if pd.notna(row[name])]
            self.counts[row["item"]].update(dict.fromkeys(named, row["count"]))
        self.log = Naive(frame, model, traits)
        self.log.items = sorted({*self.log.items, *self.counts})
        self.has_attributes = catalogue is not None
        vars(self).update(model.get_params())

    def tf_idf(self, item, item_count=None):
        holders = Counter(name for counts in self.counts.values() for name in counts)
        return {
            name: log1p(count) * log((item_count or len(self.log.items)) / holders[name])
            for name, count in self.counts[item].items()
        }

    def likeness(self, query):
        """For each item, what each of its attributes adds."""
        weights = {item: self.tf_idf(item) for item in self.log.items}
        lengths = {item: sqrt(sum(w * w for w in weights[item].values())) for item in weights}
        units = {b: {k: w / lengths[b] for k, w in weights[b].items()} for b in weights}
        profile = Counter()
        for (item, event), age in query.ages.items():
            recency = (self.event_weights or {}).get(event, 1) * fade(age, self.attribute_half_life)
            profile.update({k: recency * v for k, v in units.get(item, {}).items()})
        heaviest = sorted(profile, key=lambda k: (-round(profile[k], 10), k))[: self.max_attributes]
        hubs = {
            b: sum(v * other.get(k, 0) for k, v in units[b].items() for other in units.values())
            for b in units
        }
        return {
            b: {
                k: profile[k] ** self.attribute_power
                * v
                * lengths[b] ** (1 - self.attribute_length_penalty)
                * (hubs[b] / np.mean(list(hubs.values())) + 0.1) ** -self.attribute_hub_penalty
                for k, v in units[b].items()
                if k in heaviest and profile[k]
            }
            for b in units
        }

    def repeats(self, query):
        takings, takers = Counter(), self.log.popularity
        for history in self.log.users.values():
            takings.update({item: len(set(times)) for item, times in history.taken.items()})
        overall = (takings.total() - takers.total() + 1) / (takings.total() + 2)
        times = {time for _, _, time in query.rows}
        return {
            b: ((takings[b] - takers[b] + 10 * overall) / (takings[b] + 10))
            ** self.repeat_rate_power
            * sum(fade(sum(t > when for t in times), self.repeat_half_life) for when in set(whens))
            for b, whens in query.taken.items()
            if b in self.log.items
        }

    def parts(self, query, user=None):
        """For each item, its score by source."""
        rules = self.log.scores(query, user)
        likes = self.has_attributes and (self.attribute_weight or self.attribute_lift)
        if not likes and not self.repeat_weight:
            return {b: {"rule": score} for b, score in rules.items()}
        rules, repeats = over_largest(rules), over_largest(self.repeats(query))
        shared = self.likeness(query) if likes else {b: {} for b in self.log.items}
        largest = max(sum(each.values()) for each in shared.values())
        found = {}
        for b in self.log.items:
            factor = self.attribute_lift * rules[b] + self.attribute_weight
            found[b] = {"rule": rules[b], "repeat": self.repeat_weight * repeats[b]}
            found[b] |= {f"attribute: {k}": factor * v / largest for k, v in shared[b].items()}
        return found

    def ranking(self, query, user=None, *, exclude_seen=True, boost=None, max_per=None, items=None):
        """(item, score) in order, without those that a quota refuses."""
        scores = {
            b: sum(parts.values()) * (boost or {}).get(b, 1)
            for b, parts in self.parts(query, user).items()
            if not (exclude_seen and b in query.taken) and (items is None or b in items)
        }
        popularity = self.log.popularity
        order = sorted(scores, key=lambda b: (-float(f"{scores[b]:.9e}"), -popularity[b], b))
        used, kept = Counter(), []
        for item in order:
            limits = {k: (max_per or {}).get(k.split("=")[0], np.inf) for k in self.counts[item]}
            if all(used[name] < limit for name, limit in limits.items()):
                used.update(list(limits))
                kept.append((item, scores[item]))
        return kept
