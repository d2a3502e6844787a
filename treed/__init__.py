"""Bayesian treed generalized linear models: one readable tree, and the average of many."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treed._datasets import simulate_clickstream
    from treed._estimator.lift import plot_lift
    from treed._load import load
    from treed._reports.diagnostics import Diagnostics
    from treed._tree.estimators import TreedClassifier, TreedRegressor
    from treed._tree.plots.effects import plot_t_statistics
    from treed._tree.plots.search import plot_frontier, plot_groups, plot_traces
    from treed._tree.tree import Tree

__version__ = "1.0.0"

# Each name is imported at its first use, so that `treed --help` does not wait for scikit-learn.
_MODULE_OF = {
    "Diagnostics": "_reports.diagnostics",
    "Tree": "_tree.tree",
    "TreedClassifier": "_tree.estimators",
    "TreedRegressor": "_tree.estimators",
    "load": "_load",
    "plot_frontier": "_tree.plots.search",
    "plot_groups": "_tree.plots.search",
    "plot_lift": "_estimator.lift",
    "plot_t_statistics": "_tree.plots.effects",
    "plot_traces": "_tree.plots.search",
    "simulate_clickstream": "_datasets",
}

__all__ = [
    "Diagnostics",
    "Tree",
    "TreedClassifier",
    "TreedRegressor",
    "load",
    "plot_frontier",
    "plot_groups",
    "plot_lift",
    "plot_t_statistics",
    "plot_traces",
    "simulate_clickstream",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'treed' has no attribute {name!r}")
    return getattr(import_module(f"treed.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
