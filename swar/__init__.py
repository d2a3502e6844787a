"""Top-N recommendations from similarity-weighted association rules."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if find_spec("swar._core") is None:
    raise ImportError(
        f"the compiled module swar._core is missing from {__path__[0]}. If that is the source "
        "folder, it hides the installed package: start Python in another folder or with -P, "
        "or build in place with `pip install -e .`"
    )

if TYPE_CHECKING:
    from swar._config import show_config
    from swar._data.interactions import Interactions
    from swar._data.reading import read_baskets, read_log
    from swar._evaluation.comparison import compare, evaluate
    from swar._evaluation.plots import plot_comparison, plot_explanation
    from swar._evaluation.splitting import split_last, split_random, split_time
    from swar._models.base import Recommender
    from swar._models.baselines import ItemCF, Popularity, UserCF
    from swar._models.loading import load
    from swar._models.rule_recommender import RuleRecommender
    from swar._paper.experiments import plot_adjustment
    from swar._paper.nameling import read_nameling, split_nameling
    from swar._paper.simulation import simulate_names
    from swar._tuning.search import tune

__version__ = "1.0.0"

# Each name is imported at its first use, so that `import swar` does not wait for pandas.
_MODULES = {
    "_config": ("show_config",),
    "_data.interactions": ("Interactions",),
    "_data.reading": ("read_baskets", "read_log"),
    "_evaluation.comparison": ("compare", "evaluate"),
    "_evaluation.plots": ("plot_comparison", "plot_explanation"),
    "_evaluation.splitting": ("split_last", "split_random", "split_time"),
    "_models.base": ("Recommender",),
    "_models.baselines": ("ItemCF", "Popularity", "UserCF"),
    "_models.loading": ("load",),
    "_models.rule_recommender": ("RuleRecommender",),
    "_paper.experiments": ("plot_adjustment",),
    "_paper.nameling": ("read_nameling", "split_nameling"),
    "_paper.simulation": ("simulate_names",),
    "_tuning.search": ("tune",),
}

__all__ = [
    "Interactions",
    "ItemCF",
    "Popularity",
    "Recommender",
    "RuleRecommender",
    "UserCF",
    "compare",
    "evaluate",
    "load",
    "plot_adjustment",
    "plot_comparison",
    "plot_explanation",
    "read_baskets",
    "read_log",
    "read_nameling",
    "show_config",
    "simulate_names",
    "split_last",
    "split_nameling",
    "split_random",
    "split_time",
    "tune",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"swar.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'swar' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
