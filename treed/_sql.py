"""A tree as one SQL expression."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from swar._common.database import sql_name, sql_text
from treed._columns import SECONDS_A_DAY
from treed._features import CategoricalFeature, NumericFeature, shortest_decimal
from treed._forest import Forest
from treed._nodes import linked_nodes
from treed._posterior import Floats
from treed._rules import number_text

INDENT = "  "
BREAK = "\0"  # a line break of the layout; one inside a name or a level must not be indented
BOUND_ULPS = 4  # the rounding left by standardising a bound and undoing that


@dataclass(frozen=True)
class SqlWriter:
    forest: Forest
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
        """Nested CASEs, with `at_leaf(id, row of the forest's leaves)` at their ends."""
        leaves = self.forest.leaves_of(self.tree)
        finished: list[str] = []
        for node in reversed(linked_nodes(self.forest, self.tree)):
            if not node.children:
                finished.append(at_leaf(node.leaf_id, leaves[node.leaf_id]))
                continue
            left, right = finished.pop(), finished.pop()
            test = _condition(node.children[0].branch)
            lines = [f"CASE WHEN {test} THEN{_block(left)}", f"ELSE{_block(right)}", "END"]
            finished.append(BREAK.join(lines))
        return finished[0].replace(BREAK, "\n")

    def _mean(self, leaf: int, of_class: int | None) -> str:
        if of_class is None:
            predictor = self._predictor(leaf, self.forest.leaves.coefficients[leaf, 0], 1)
            return f"EXP({_block(predictor)})" if self.forest.link == "log" else predictor
        odds = [f"EXP({_block(text)})" for text in self._log_odds_against(leaf, of_class)]
        return f"1 / (1 + {' + '.join(odds)})"

    def _likeliest_class(self, leaf: int) -> str:
        """A class wins if no later class beats it, and no earlier one has won."""
        assert self.forest.classes is not None
        *labels, last = map(_literal, self.forest.classes.tolist())
        lines = ["CASE"]
        for position, label in enumerate(labels):
            later = list(self._log_odds_against(leaf, position))[position:]
            tests = " AND ".join(f"0 >= ({_block(log_odds)})" for log_odds in later)
            lines.append(f"WHEN {tests} THEN {label}")
        return BREAK.join([*lines, f"ELSE {last} END"])

    def _log_odds_against(self, leaf: int, position: int) -> Iterator[str]:
        """The log odds of each other class against the class at `position`."""
        coefficients = self.forest.leaves.coefficients[leaf]
        if self.forest.link == "logit":
            coefficients = np.vstack([np.zeros_like(coefficients), coefficients])
        for other, contrast in enumerate(coefficients - coefficients[position]):
            if other != position:
                yield self._predictor(leaf, contrast, offset_sign=other - position)

    def _predictor(self, leaf: int, coefficients: Floats, offset_sign: int) -> str:
        """Numeric terms stay centred, since a column far from 0 would otherwise lose digits."""
        design = self.forest.design
        intercept, slopes = coefficients[0], coefficients[1:] / design.scales
        lines = []
        for term, (slope, center) in enumerate(zip(slopes, design.centers, strict=True)):
            feature, _ = design.terms[term]
            low, high = self._bounds(leaf, term)
            if low == high:
                intercept += slope * (low - center)
            elif isinstance(feature, CategoricalFeature):
                intercept -= slope * center
                is_level = _is_among(feature, feature.levels_of([self._level_code(term)]))
                lines.append(f"{_signed(slope)} * CASE WHEN {is_level} THEN 1 ELSE 0 END")
            else:
                value = f"COALESCE({_value(feature)}, {_double(feature.mean)})"
                if not self.extrapolate:
                    value = f"LEAST(GREATEST({value}, {_double(low)}), {_double(high)})"
                lines.append(f"{_signed(slope)} * ({value} {_signed(-center)})")
        sign = "+" if offset_sign > 0 else "-"
        if design.exposure is not None:
            lines.append(f"{sign} LN({_numeric(design.names[design.exposure])})")
        if design.offset is not None:
            lines.append(f"{sign} {_numeric(design.names[design.offset])}")
        return BREAK.join([_double(intercept), *lines])

    def _level_code(self, term: int) -> int:
        terms = self.forest.design.terms
        return sum(feature is terms[term][0] for feature, _ in terms[: term + 1])

    def _bounds(self, leaf: int, term: int) -> tuple[float, float]:
        """The range that a term is clipped to, in the user's units."""
        if self.extrapolate:
            return -np.inf, np.inf
        leaves, design = self.forest.leaves, self.forest.design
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
        test = f"{_value(feature)} <= {_double(condition.bounds()[1])}"
    elif condition.takes_unseen:
        test = _is_among(feature, condition.levels(allowed=False), "NOT IN")
    else:
        test = _is_among(feature, condition.levels())
    return (
        f"{test} OR {_quoted(sql_name, feature.name)} IS NULL" if condition.takes_missing else test
    )


def _is_among(feature: CategoricalFeature, levels: list[str], operator: str = "IN") -> str:
    literals = map(_literal if feature.is_text else _number_level, levels)
    return f"{_quoted(sql_name, feature.name)} {operator} ({', '.join(literals)})"


def _number_level(level: str) -> str:
    if level in ("True", "False") or level.removeprefix("-").isdecimal():
        return level
    return _double(float(level))


def _literal(label: object) -> str:
    return str(label) if isinstance(label, int | float) else _quoted(sql_text, label)


def _quoted(quote: Callable[[object], str], text: object) -> str:
    if BREAK in str(text):
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return quote(text)


def _value(feature: NumericFeature) -> str:
    if not feature.is_time:
        return _numeric(feature.name)
    seconds = f"CEIL(EXTRACT(EPOCH FROM {_quoted(sql_name, feature.name)}))"
    return f"{seconds} / {_double(SECONDS_A_DAY)}"


def _numeric(name: str) -> str:
    return f"CAST({_quoted(sql_name, name)} AS DOUBLE PRECISION)"


def _double(number: float) -> str:
    """With an exponent, as SQL reads other literals as decimals."""
    text = number_text(number)
    return text if "e" in text else f"{text}e0"


def _signed(number: float) -> str:
    return f"{'-' if number < 0 else '+'} {_double(abs(number))}"


def _block(text: str) -> str:
    return (BREAK + text).replace(BREAK, BREAK + INDENT) if BREAK in text else f" {text}"
