"""Top-N recommendations from similarity-weighted association rules."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from swar._common.lazy import lazy_exports

if find_spec("swar._core") is None:
    raise ImportError(
        f"the compiled module swar._core is missing from {__path__[0]}. If that is the source "
        "folder, it hides the installed package: start Python in another folder or with -P, "
        "or build in place with `pip install -e .`"
    )

if TYPE_CHECKING:
    from swar._config import show_config as show_config
    from swar._data.attributes import Attributes as Attributes
    from swar._data.baskets import read_baskets as read_baskets
    from swar._data.interactions import Interactions as Interactions
    from swar._data.reading import read_attributes as read_attributes
    from swar._data.reading import read_log as read_log
    from swar._evaluation.comparison import compare as compare
    from swar._evaluation.comparison import evaluate as evaluate
    from swar._evaluation.plots import plot_comparison as plot_comparison
    from swar._evaluation.plots import plot_explanation as plot_explanation
    from swar._evaluation.splitting import split_last as split_last
    from swar._evaluation.splitting import split_random as split_random
    from swar._evaluation.splitting import split_rolling as split_rolling
    from swar._evaluation.splitting import split_time as split_time
    from swar._models.base import Recommender as Recommender
    from swar._models.baselines import ItemCF as ItemCF
    from swar._models.baselines import Popularity as Popularity
    from swar._models.baselines import UserCF as UserCF
    from swar._models.indexing import build_index as build_index
    from swar._models.loading import load as load
    from swar._models.rule_recommender import RuleRecommender as RuleRecommender
    from swar._paper.experiments import plot_adjustment as plot_adjustment
    from swar._paper.nameling import read_nameling as read_nameling
    from swar._paper.nameling import split_nameling as split_nameling
    from swar._paper.simulation import simulate_names as simulate_names
    from swar._tuning.search import tune as tune

__version__ = "1.1.0"

# Each name is imported at its first use, so that `import swar` does not wait for pandas.
_MODULES = {
    "_config": ("show_config",),
    "_data.attributes": ("Attributes",),
    "_data.interactions": ("Interactions",),
    "_data.baskets": ("read_baskets",),
    "_data.reading": ("read_attributes", "read_log"),
    "_evaluation.comparison": ("compare", "evaluate"),
    "_evaluation.plots": ("plot_comparison", "plot_explanation"),
    "_evaluation.splitting": ("split_last", "split_random", "split_rolling", "split_time"),
    "_models.base": ("Recommender",),
    "_models.baselines": ("ItemCF", "Popularity", "UserCF"),
    "_models.indexing": ("build_index",),
    "_models.loading": ("load",),
    "_models.rule_recommender": ("RuleRecommender",),
    "_paper.experiments": ("plot_adjustment",),
    "_paper.nameling": ("read_nameling", "split_nameling"),
    "_paper.simulation": ("simulate_names",),
    "_tuning.search": ("tune",),
}

__all__, __getattr__, __dir__ = lazy_exports(__name__, _MODULES)
