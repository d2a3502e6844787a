from typing import Any

from numpy.typing import NDArray

from swar._index.rows import Rows
from swar._scoring.scorer import Queries
from swar._scoring.terms import Terms

ITEMS_PER_CEILING: int
MAX_RANKED: int

def tally_codes(codes: NDArray[Any], counts_out: NDArray[Any]) -> None: ...
def are_in_order(rows: NDArray[Any], columns: NDArray[Any]) -> bool: ...
def group_entries(
    rows: NDArray[Any],
    columns: NDArray[Any],
    values: NDArray[Any] | None,
    cursors: NDArray[Any],
    columns_out: NDArray[Any],
    values_out: NDArray[Any] | None,
) -> None: ...
def relabel_entries(
    rows: Rows,
    labels: NDArray[Any],
    offsets_out: NDArray[Any],
    columns_out: NDArray[Any],
    values_out: NDArray[Any] | None,
) -> None: ...
def count_later_times(
    all_events: Rows, latest_events: Rows, longest: int, ages_out: NDArray[Any]
) -> None: ...
def mark_youngest(
    rows: Rows, limit: int, longest: int, same_draw: bool, kept_out: NDArray[Any]
) -> None: ...
def leading_columns(rows: Rows, pairs_out: NDArray[Any]) -> None: ...
def take_rows(
    rows: Rows, order: NDArray[Any], columns_out: NDArray[Any], values_out: NDArray[Any] | None
) -> None: ...

class FormulaView:
    def __init__(self, terms: Terms) -> None: ...

class QueriesView:
    def __init__(self, queries: Queries) -> None: ...

class Ranker:
    sieved: int
    def __init__(self, formula: FormulaView) -> None: ...
    def rank(
        self,
        queries: QueriesView,
        first: int,
        stop: NDArray[Any],
        items_out: NDArray[Any],
        scores_out: NDArray[Any],
    ) -> None: ...

class Explainer:
    def __init__(self, formula: FormulaView) -> None: ...
    def prepare(self, queries: QueriesView, query: int) -> int: ...
    def explain(
        self,
        item: int,
        features_out: NDArray[Any],
        confidences_out: NDArray[Any],
        supports_out: NDArray[Any],
        contributions_out: NDArray[Any],
    ) -> None: ...
    def find_reasons(
        self,
        queries: QueriesView,
        first: int,
        stop: NDArray[Any],
        items: NDArray[Any],
        features_out: NDArray[Any],
        contributions_out: NDArray[Any],
    ) -> None: ...
