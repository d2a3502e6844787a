from numpy import ndarray

# The Python records are not named here, because their modules import this one.
_Rows = tuple[ndarray, ndarray, ndarray | None]

ITEMS_PER_CEILING: int
MAX_RANKED: int
SKETCH_WIDTH: int
RULE: int
REPEAT: int

def tally_codes(codes: ndarray, counts_out: ndarray) -> None: ...
def are_in_order(rows: ndarray, columns: ndarray) -> bool: ...
def group_entries(
    rows: ndarray,
    columns: ndarray,
    values: ndarray | None,
    first: int,
    last: int,
    cursors: ndarray,
    columns_out: ndarray,
    values_out: ndarray | None,
) -> None: ...
def relabel_entries(
    rows: _Rows,
    labels: ndarray,
    offsets_out: ndarray,
    columns_out: ndarray,
    values_out: ndarray | None,
) -> None: ...
def count_later_times(
    all_events: _Rows, latest_events: _Rows, longest: int, ages_out: ndarray
) -> None: ...
def mark_youngest(
    rows: _Rows, limit: int, longest: int, same_draw: bool, kept_out: ndarray
) -> None: ...
def leading_columns(rows: _Rows, pairs_out: ndarray) -> None: ...
def sketch_rows(
    rows: _Rows, supports: ndarray, columns: ndarray, spare: ndarray, sketches_out: ndarray
) -> None: ...
def bisect_sketches(sketches: ndarray, keys: ndarray, order_out: ndarray) -> None: ...
def take_rows(
    rows: _Rows,
    order: ndarray,
    first: int,
    last: int,
    offsets: ndarray,
    columns_out: ndarray,
    values_out: ndarray | None,
) -> None: ...
def sort_entries(
    rows: _Rows,
    longest: int,
    each_age: bool,
    offsets_out: ndarray,
    columns_out: ndarray,
    ages_out: ndarray | None,
) -> None: ...
def join_rows(
    first: _Rows, second: _Rows, columns_out: ndarray, values_out: ndarray | None
) -> None: ...

class FormulaView:
    def __init__(self, terms: object) -> None: ...

class QueriesView:
    def __init__(self, queries: object) -> None: ...

class Ranker:
    sieved: int
    def __init__(self, formula: FormulaView) -> None: ...
    def rank(
        self,
        queries: QueriesView,
        first: int,
        stop: ndarray,
        items_out: ndarray,
        scores_out: ndarray,
    ) -> None: ...
    def score(
        self, queries: QueriesView, first: int, last: int, stop: ndarray, scores_out: ndarray
    ) -> None: ...
    def count_entries(self, queries: QueriesView, query: int) -> tuple[int, int, int]: ...

class Explainer:
    def __init__(self, formula: FormulaView) -> None: ...
    def prepare(self, queries: QueriesView, query: int, item: int) -> int: ...
    def explain(
        self,
        item: int,
        features_out: ndarray,
        sources_out: ndarray,
        confidences_out: ndarray,
        supports_out: ndarray,
        contributions_out: ndarray,
    ) -> None: ...
    def find_reasons(
        self,
        queries: QueriesView,
        first: int,
        stop: ndarray,
        items: ndarray,
        features_out: ndarray,
        sources_out: ndarray,
        contributions_out: ndarray,
    ) -> None: ...
