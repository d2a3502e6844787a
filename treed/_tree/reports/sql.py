"""A tree as one SQL expression."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from treed._arrays import Floats
from treed._data.features import CategoricalFeature, shortest_decimal
from treed._reports import sql
from treed._tree.fitted.nodes import linked_nodes
from treed._tree.fitted.sampled import SampledTrees

BOUND_ULPS = 4  # the rounding left by standardising a bound and undoing that


@dataclass(frozen=True)
class SqlWriter:
    sampled: SampledTrees
    tree: int
    extrapolate: bool

    def leaf_id(self) -> str:
        return self._case(lambda leaf_id, _: str(leaf_id))

    def mean(self, of_class: int | None = None) -> str:
        """The mean response, or the probability of the class at that position."""
        return self._case(lambda _, leaf: self._mean(leaf, of_class))

    def likeliest_class(self) -> str:
        return self._case(lambda _, leaf: self._likeliest_class(leaf))

    def _case(self, at_leaf: Callable[[int, int], str]) -> str:
        """Nested CASEs, with `at_leaf(id, row of the fitted leaves)` at their ends."""
        leaves = self.sampled.leaves_of(self.tree)
        finished: list[str] = []
        for node in reversed(linked_nodes(self.sampled, self.tree)):
            if not node.children:
                finished.append(at_leaf(node.leaf_id, leaves[node.leaf_id]))
                continue
            left, right = finished.pop(), finished.pop()
            test = _condition(node.children[0].branch)
            lines = [f"CASE WHEN {test} THEN{sql.block(left)}", f"ELSE{sql.block(right)}", "END"]
            finished.append(sql.BREAK.join(lines))
        return finished[0].replace(sql.BREAK, "\n")

    def _mean(self, leaf: int, of_class: int | None) -> str:
        if of_class is None:
            link = self.sampled.link
            predictor = self._predictor(leaf, self.sampled.leaves.coefficients[leaf, 0], 1)
            return link.sql.format(sql.block(predictor)) if link.is_exponent else predictor
        odds = [f"EXP({sql.block(text)})" for text in self._log_odds_against(leaf, of_class)]
        return f"1 / (1 + {' + '.join(odds)})"

    def _likeliest_class(self, leaf: int) -> str:
        """A class wins if no later class beats it, and no earlier one has won."""
        *labels, last = map(sql.literal, self.sampled.labels)
        lines = ["CASE"]
        for position, label in enumerate(labels):
            later = list(self._log_odds_against(leaf, position))[position:]
            tests = " AND ".join(f"0 >= ({sql.block(log_odds)})" for log_odds in later)
            lines.append(f"WHEN {tests} THEN {label}")
        return sql.BREAK.join([*lines, f"ELSE {last} END"])

    def _log_odds_against(self, leaf: int, position: int) -> Iterator[str]:
        """The log odds of each other class against the class at `position`."""
        coefficients = self.sampled.leaves.coefficients[leaf]
        if not self.sampled.family.has_output_per_class:
            coefficients = np.vstack([np.zeros_like(coefficients), coefficients])
        for other, contrast in enumerate(coefficients - coefficients[position]):
            if other != position:
                yield self._predictor(leaf, contrast, offset_sign=other - position)

    def _predictor(self, leaf: int, coefficients: Floats, offset_sign: int) -> str:
        """Numeric terms stay centred, since a column far from 0 would otherwise lose digits."""
        design = self.sampled.design
        intercept, slopes = coefficients[0], coefficients[1:] / design.scales
        lines = []
        for term, (slope, center) in enumerate(zip(slopes, design.centers, strict=True)):
            feature, _ = design.terms[term]
            low, high = self._bounds(leaf, term)
            if low == high:
                intercept += slope * (low - center)
            elif isinstance(feature, CategoricalFeature):
                intercept -= slope * center
                is_level = sql.is_among(feature, feature.levels_of([self._level_code(term)]))
                lines.append(f"{sql.signed(slope)} * CASE WHEN {is_level} THEN 1 ELSE 0 END")
            else:
                value = f"COALESCE({sql.value(feature)}, {sql.double(feature.mean)})"
                if not self.extrapolate:
                    value = f"LEAST(GREATEST({value}, {sql.double(low)}), {sql.double(high)})"
                lines.append(f"{sql.signed(slope)} * ({value} {sql.signed(-center)})")
        sign = "+" if offset_sign > 0 else "-"
        if design.exposure is not None:
            lines.append(f"{sign} LN({sql.numeric(design.names[design.exposure])})")
        if design.offset is not None:
            lines.append(f"{sign} {sql.numeric(design.names[design.offset])}")
        return sql.BREAK.join([sql.double(intercept), *lines])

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


def _condition(condition: Any) -> str:
    """A left branch's test. CASE takes NULL as false, so a missing value is named to go left."""
    feature = condition.feature
    if not isinstance(feature, CategoricalFeature):
        test = f"{sql.value(feature)} <= {sql.double(condition.bounds()[1])}"
    elif condition.takes_unseen:
        test = sql.is_among(feature, condition.levels(allowed=False), "NOT IN")
    else:
        test = sql.is_among(feature, condition.levels())
    return f"{test} OR {sql.name(feature.name)} IS NULL" if condition.takes_missing else test
