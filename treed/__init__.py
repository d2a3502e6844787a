"""Bayesian treed generalized linear models: one readable tree, or a sum of many small ones."""

from typing import TYPE_CHECKING

from swar._common.lazy import lazy_exports

if TYPE_CHECKING:
    from treed._datasets import simulate_clickstream as simulate_clickstream
    from treed._load import load as load
    from treed._reports.diagnostics import Diagnostics as Diagnostics
    from treed._review.page import report as report
    from treed._review.plots import plot_actual_expected as plot_actual_expected
    from treed._review.plots import plot_calibration as plot_calibration
    from treed._review.plots import plot_lift as plot_lift
    from treed._review.traces import plot_traces as plot_traces
    from treed._sum.estimators import TreedSumClassifier as TreedSumClassifier
    from treed._sum.estimators import TreedSumRegressor as TreedSumRegressor
    from treed._sum.rating.table import RatingTable as RatingTable
    from treed._tree.estimators import TreedClassifier as TreedClassifier
    from treed._tree.estimators import TreedRegressor as TreedRegressor
    from treed._tree.plots.effects import plot_t_statistics as plot_t_statistics
    from treed._tree.plots.search import plot_frontier as plot_frontier
    from treed._tree.plots.search import plot_groups as plot_groups
    from treed._tree.tree import Tree as Tree

__version__ = "1.1.0"

# Each name is imported at its first use, so that `treed --help` does not wait for scikit-learn.
_MODULES = {
    "_datasets": ("simulate_clickstream",),
    "_load": ("load",),
    "_reports.diagnostics": ("Diagnostics",),
    "_review.page": ("report",),
    "_review.plots": ("plot_actual_expected", "plot_calibration", "plot_lift"),
    "_review.traces": ("plot_traces",),
    "_sum.estimators": ("TreedSumClassifier", "TreedSumRegressor"),
    "_sum.rating.table": ("RatingTable",),
    "_tree.estimators": ("TreedClassifier", "TreedRegressor"),
    "_tree.plots.effects": ("plot_t_statistics",),
    "_tree.plots.search": ("plot_frontier", "plot_groups"),
    "_tree.tree": ("Tree",),
}

__all__, __getattr__, __dir__ = lazy_exports(__name__, _MODULES)
