"""Columns, tests and arithmetic in SQL, with the meaning that `predict` gives them."""

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from treed._arrays import LEAST_PROBABILITY
from treed._data.columns import SECONDS_A_DAY
from treed._data.design import Design
from treed._data.features import (
    CategoricalFeature,
    ColumnFeature,
    NumericFeature,
    in_other_precision,
)
from treed._data.schema import Schema
from treed._reports.dialects import find_dialect
from treed._reports.text import number_text

INDENT = "  "
BREAK = "\0"  # a line break of the layout; one inside a name or a level must not be indented
LONGEST_CHAIN = 50  # of sums or products without brackets; the engines limit an expression's depth
EXP_RANGE = (-745.0, 709.78)  # beyond it, exp is 0 or infinite
CLIPPED_LOG_ODDS = 30  # up to this, no chance among 100 classes is below LEAST_PROBABILITY
TRUTH_NUMBERS = {"False": "0", "True": "1"}
MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d\S*)?")


@dataclass(frozen=True)
class Bounded:
    """An expression, and the most that its absolute value can be."""

    text: str
    reach: float


class Sql:
    """Writes the parts of an expression for one database."""

    def __init__(self, dialect: str | None) -> None:
        self.dialect = find_dialect(dialect)
        self._names: dict[str, str] = {}

    def name(self, column: str) -> str:
        if column not in self._names:
            self._names[column] = self.dialect.quoted_name(_without_nul(column))
        return self._names[column]

    def literal(self, label: object) -> str:
        if isinstance(label, int | float):
            return str(label)
        return self.dialect.quoted_text(_without_nul(str(label)))

    def constant(self, number: float) -> str:
        """The start of a sum or a product, which makes it one of doubles."""
        return self.dialect.constant.format(double(number))

    def column(self, name: str) -> str:
        """An exposure, an offset or trials, NULL where it is missing."""
        return self.dialect.present.format(self.dialect.number.format(self.name(name)))

    def value(self, feature: ColumnFeature) -> str:
        """A feature as a double, NULL where it is missing."""
        if _is_time(feature):
            return f"{self._number(feature)} / {self.constant(SECONDS_A_DAY)}"
        return self.dialect.present.format(self._number(feature))

    def is_missing(self, feature: ColumnFeature, negation: str = "") -> str:
        has_nan = not feature.is_text if isinstance(feature, CategoricalFeature) else True
        return f"{self.value(feature) if has_nan else self.name(feature.name)} IS {negation}NULL"

    def is_within(self, feature: NumericFeature, above: float, up_to: float) -> str:
        """False or NULL for a missing value. Times are compared as whole seconds."""
        number = self._number(feature)
        low, high = (
            double(round(end * SECONDS_A_DAY) if feature.is_time and math.isfinite(end) else end)
            for end in (above, up_to)
        )
        if up_to < math.inf:
            return f"{number} > {low} AND " * (above > -math.inf) + f"{number} <= {high}"
        if above == -math.inf:
            return self.is_missing(feature, "NOT ")
        return f"{number if feature.is_time else self.value(feature)} > {low}"

    def is_among(self, feature: CategoricalFeature, levels: Sequence[str]) -> str:
        """False or NULL for a missing value."""
        if not feature.is_text:
            return self._is_among_numbers(feature, levels)
        template = self.dialect.text
        if all(map(MOMENT.fullmatch, feature.levels)):  # the column may hold dates, not their text
            template = "{0}"
        elif self.dialect.padded and any(level.endswith(" ") for level in feature.levels):
            template = self.dialect.padded
        literals = (
            ("{}" if level.isascii() else self.dialect.level).format(self.literal(level))
            for level in levels
        )
        return f"{template.format(self.name(feature.name))} IN ({', '.join(literals)})"

    def is_not_among(self, feature: CategoricalFeature, levels: Sequence[str]) -> str:
        """False or NULL for a missing value."""
        test = f"NOT ({self.is_among(feature, levels)})"
        return test if feature.is_text else f"{test} AND {self.is_missing(feature, 'NOT ')}"

    def clipped(self, text: str, low: float, high: float) -> str:
        """Some engines make a bound of NULL; see `where_known`."""
        at_least = f"{self.dialect.greatest}({text}, {double(low)})"
        return f"{self.dialect.least}({at_least}, {double(high)})"

    def exp(self, exponent: Bounded, *, spare: float = 0) -> str:
        """`spare` is the room, on the log scale, for what is then done with the result."""
        text, (low, high) = bracketed(exponent.text), EXP_RANGE
        if self.dialect.has_strict_floats and exponent.reach > high - spare:
            text = f"({self.clipped(text, low, high - spare)})"
        return f"EXP{text}"

    def probability(self, text: str, log_odds_reach: float) -> str:
        """Kept off 0 and 1, as a classifier's are."""
        if log_odds_reach <= CLIPPED_LOG_ODDS:
            return text
        return self.clipped(text, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def in_units(self, schema: Schema, text: str) -> str:
        """A share of the trials becomes successes, where the model was given those."""
        if schema.design.trials is None or not schema.family.counts_successes:
            return text
        return f"{self.column(schema.design.names[schema.design.trials])} * {bracketed(text)}"

    def where_known(self, design: Design, text: str) -> str:
        """NULL for a row without a positive exposure or an offset, which `predict` refuses."""
        tests = [
            f"{self.column(design.names[column])} {test}"
            for column, test in ((design.exposure, "> 0"), (design.offset, "IS NOT NULL"))
            if column is not None
        ]
        return case([(" AND ".join(tests), text)], "NULL") if tests else text

    def _number(self, feature: ColumnFeature) -> str:
        """It may be NaN. A time is in seconds, rounded up."""
        name = self.name(feature.name)
        if _is_time(feature):
            return f"CEIL({self.dialect.seconds.format(name)})"
        is_truth = self.dialect.truth and _may_be_truth(feature)
        return str(self.dialect.truth if is_truth else self.dialect.number).format(name)

    def _is_among_numbers(self, feature: CategoricalFeature, levels: Sequence[str]) -> str:
        numbers = [TRUTH_NUMBERS.get(level, level) for level in levels]
        twins = {
            in_other_precision(level): level for level in levels if "." in level or "e-" in level
        }
        numbers += [
            twin
            for twin, level in twins.items()
            if twin not in feature.levels and in_other_precision(twin) == level
        ]
        # A large code would lose digits as a double.
        is_exact = all(map(_is_integer, numbers)) and not _may_be_truth(feature)
        key = self.name(feature.name) if is_exact else self.value(feature)
        finite = [
            number if _is_integer(number) else double(float(number))
            for number in numbers
            if math.isfinite(float(number))
        ]
        tests = [f"{key} IN ({', '.join(finite)})"] * bool(finite)
        for level, test in (("inf", "> "), ("-inf", "< -")):  # not every engine can spell them
            tests += [f"{key} {test}{double(sys.float_info.max)}"] * (level in numbers)
        return any_of(tests)


def _is_time(feature: ColumnFeature) -> bool:
    return isinstance(feature, NumericFeature) and feature.is_time


def _may_be_truth(feature: ColumnFeature) -> bool:
    """A column of 0 and 1 in training may be one of truth values in the database."""
    if isinstance(feature, CategoricalFeature):
        return {*TRUTH_NUMBERS, *TRUTH_NUMBERS.values()}.issuperset(feature.levels)
    return feature.is_truth or feature.cuts.tolist() in ([0], [0.5])


def _is_integer(level: str) -> bool:
    return level.removeprefix("-").isdecimal() and abs(int(level)) < 2**64


def _without_nul(text: str) -> str:
    if BREAK in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return text


def double(number: float) -> str:
    """With an exponent, as SQL reads other literals as decimals."""
    text = number_text(number)
    return text if "e" in text else f"{text}e0"


def any_of(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def chain(operator: str, parts: Sequence[str]) -> str:
    """A sum or a product, with a line for each part."""
    if len(parts) > LONGEST_CHAIN:
        runs = (parts[at : at + LONGEST_CHAIN] for at in range(0, len(parts), LONGEST_CHAIN))
        return chain(operator, [bracketed(chain(operator, run)) for run in runs])
    return f"{BREAK}{operator} ".join(parts).replace(f"{BREAK}+ -", f"{BREAK}- ")


def case(branches: Sequence[tuple[str, str]], otherwise: str) -> str:
    """The value of the first test that holds."""
    lines = [f"WHEN {test} THEN{_block(value)}" for test, value in branches]
    return f"CASE{_block(BREAK.join([*lines, f'ELSE{_block(otherwise)}']))}{BREAK}END"


def bracketed(text: str) -> str:
    return f"({_block(text)}{BREAK})" if BREAK in text else f"({text})"


def finished(text: str) -> str:
    return text.replace(BREAK, "\n")


def _block(text: str) -> str:
    return (BREAK + text).replace(BREAK, BREAK + INDENT) if BREAK in text else f" {text}"
