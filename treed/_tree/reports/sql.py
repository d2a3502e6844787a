"""A tree as one SQL expression."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treed._arrays import LARGEST_LOG_OFFSET, MAX_CLASSES, Floats
from treed._data.binning import shortest_decimal
from treed._data.features import CategoricalFeature, NumericFeature
from treed._reports.sql import Bounded, Sql, any_of, bracketed, case, chain, double, finished
from treed._tree.fitted.nodes import Condition, Node, linked_nodes
from treed._tree.fitted.sampled import SampledTrees

BOUND_ULPS = 4  # the rounding left by standardising a bound and undoing that
NEARLY_ZERO = 1e-200  # a centre that changes no result, but keeps a product from underflowing


@dataclass(frozen=True)
class SqlWriter:
    sampled: SampledTrees
    tree: int
    extrapolate: bool
    sql: Sql

    def leaf_id(self) -> str:
        return finished(self._branches(self._root(), str))

    def mean(self, of_class: int | None = None) -> str:
        """The mean response, or the probability of the class at that position."""
        return self._prediction(lambda leaf: self._mean(leaf, of_class))

    def likeliest_class(self) -> str:
        return self._prediction(self._likeliest_class)

    def _root(self) -> Node:
        return linked_nodes(self.sampled, self.tree)[0]

    def _prediction(self, at_leaf: Callable[[int], str]) -> str:
        """`at_leaf` takes a row of the fitted leaves."""
        leaves = self.sampled.leaves_of(self.tree)
        text = self._branches(self._root(), lambda leaf_id: at_leaf(leaves[leaf_id]))
        text = self.sql.in_units(self.sampled, text)
        return finished(self.sql.where_known(self.sampled.design, text))

    def _branches(self, node: Node, at_leaf: Callable[[int], str]) -> str:
        """Only the smaller child is nested, as the engines limit an expression's depth."""
        branches = []
        while node.children:
            smaller, node = sorted(node.children, key=lambda child: child.n_leaves)
            assert smaller.branch is not None
            branches.append((self._test(smaller.branch), self._branches(smaller, at_leaf)))
        return case(branches, at_leaf(node.leaf_id)) if branches else at_leaf(node.leaf_id)

    def _test(self, condition: Condition) -> str:
        feature, sql = condition.feature, self.sql
        tests = [sql.is_missing(feature)] * condition.takes_missing
        if isinstance(feature, NumericFeature):
            above, up_to = condition.bounds()
            ends = -math.inf if above is None else above, math.inf if up_to is None else up_to
            return any_of([sql.is_within(feature, *ends), *tests])
        among = sql.is_not_among if condition.takes_unseen else sql.is_among
        return any_of(
            [among(feature, condition.levels(allowed=not condition.takes_unseen)), *tests]
        )

    def _mean(self, leaf: int, of_class: int | None) -> str:
        if of_class is not None:
            against = self._log_odds_against(leaf, of_class)
            return self.sql.probability(self._share(against), max(each.reach for each in against))
        link = self.sampled.link
        if link.name == "logit":
            return self._share(self._log_odds_against(leaf, 1))
        predictor = self._predictor(leaf, self.sampled.leaves.coefficients[leaf, 0], 1)
        return self.sql.exp(predictor) if link.is_exponent else predictor.text

    def _share(self, log_odds_against: list[Bounded]) -> str:
        odds = [self.sql.exp(each, spare=math.log(MAX_CLASSES)) for each in log_odds_against]
        return f"1 / {bracketed(chain('+', ['1', *odds]))}"

    def _likeliest_class(self, leaf: int) -> str:
        """A class wins if no later class beats it, and no earlier one has won."""
        *labels, last = map(self.sql.literal, self.sampled.labels)
        branches = []
        for position, label in enumerate(labels):
            later = self._log_odds_against(leaf, position)[position:]
            branches.append((" AND ".join(f"0 >= {bracketed(each.text)}" for each in later), label))
        return case(branches, last)

    def _log_odds_against(self, leaf: int, position: int) -> list[Bounded]:
        """The log odds of each other class against the class at `position`."""
        coefficients = self.sampled.leaves.coefficients[leaf]
        if not self.sampled.family.has_output_per_class:
            coefficients = np.vstack([np.zeros_like(coefficients), coefficients])
        return [
            self._predictor(leaf, contrast, offset_sign=other - position)
            for other, contrast in enumerate(coefficients - coefficients[position])
            if other != position
        ]

    def _predictor(self, leaf: int, coefficients: Floats, offset_sign: int) -> Bounded:
        """Numeric terms stay centred, since a column far from 0 would otherwise lose digits."""
        design, sql = self.sampled.design, self.sql
        intercept, slopes = coefficients[0], coefficients[1:] / design.scales
        terms, reach = [], 0.0
        for term, (slope, center) in enumerate(zip(slopes, design.centers, strict=True)):
            feature, _ = design.terms[term]
            low, high = self._bounds(leaf, term)
            if low == high or slope == 0:
                intercept += slope and slope * (low - center)
            elif isinstance(feature, CategoricalFeature):
                intercept -= slope * center
                is_level = sql.is_among(feature, feature.levels_of([self._level_code(term)]))
                terms.append(f"{double(slope)} * CASE WHEN {is_level} THEN 1 ELSE 0 END")
                reach += abs(slope)
            else:
                terms.append(f"{double(slope)} * {self._centered(feature, low, high, center)}")
                reach += abs(slope) * max(high - center, center - low)
        sign = "" if offset_sign > 0 else "-"
        for column, form in ((design.exposure, "LN({})"), (design.offset, "{}")):
            if column is not None:
                terms.append(sign + form.format(sql.column(design.names[column])))
                reach += LARGEST_LOG_OFFSET
        return Bounded(chain("+", [sql.constant(intercept), *terms]), abs(intercept) + reach)

    def _centered(self, feature: NumericFeature, low: float, high: float, center: float) -> str:
        value = f"COALESCE({self.sql.value(feature)}, {double(feature.mean)})"
        if not self.extrapolate:
            value = self.sql.clipped(value, low, high)
        if center == 0 and self.sql.dialect.has_strict_floats:
            center = NEARLY_ZERO
        return f"({value} {'+' if center < 0 else '-'} {double(abs(center))})"

    def _level_code(self, term: int) -> int:
        terms = self.sampled.design.terms
        return sum(feature is terms[term][0] for feature, _ in terms[: term + 1])

    def _bounds(self, leaf: int, term: int) -> tuple[float, float]:
        """The range that a term is clipped to, in the user's units."""
        if self.extrapolate:
            return -np.inf, np.inf
        leaves, design = self.sampled.leaves, self.sampled.design
        center, scale = design.centers[term], design.scales[term]

        def restored(bound: float) -> float:
            value = bound * scale + center
            tolerance = BOUND_ULPS * np.spacing(max(abs(value), abs(center)))
            return 0.0 if abs(value) <= tolerance else shortest_decimal(value, tolerance)

        return restored(leaves.lower[leaf, term]), restored(leaves.upper[leaf, term])
