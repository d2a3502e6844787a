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
    from swar._baselines import ItemCF, Popularity, UserCF
    from swar._config import show_config
    from swar._datasets import simulate_names
    from swar._evaluation import compare, evaluate
    from swar._interactions import Interactions
    from swar._load import load
    from swar._nameling import read_nameling, split_nameling
    from swar._plots import plot_adjustment, plot_comparison, plot_explanation
    from swar._reading import read_baskets, read_log
    from swar._recommender import RuleRecommender
    from swar._splitting import split_last, split_random, split_time
    from swar._tuning import tune

__version__ = "1.0.0"

# Each name is imported at its first use, so that `import swar` does not wait for pandas.
_MODULES = {
    "_baselines": ("ItemCF", "Popularity", "UserCF"),
    "_config": ("show_config",),
    "_datasets": ("simulate_names",),
    "_evaluation": ("compare", "evaluate"),
    "_interactions": ("Interactions",),
    "_load": ("load",),
    "_nameling": ("read_nameling", "split_nameling"),
    "_plots": ("plot_adjustment", "plot_comparison", "plot_explanation"),
    "_reading": ("read_baskets", "read_log"),
    "_recommender": ("RuleRecommender",),
    "_splitting": ("split_last", "split_random", "split_time"),
    "_tuning": ("tune",),
}

__all__ = [
    "Interactions",
    "ItemCF",
    "Popularity",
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
