"""Opening a saved recommender of any kind."""

from swar._common.model_file import read_model
from swar._common.options import check_choice, check_flag
from swar._common.paths import PathLike
from swar._models.base import Recommender
from swar._models.baselines import ItemCF, Popularity, UserCF
from swar._models.fitting import fit_quietly
from swar._models.model_file import FORMAT, stored_log, stored_options, stored_tables
from swar._models.rule_recommender import RuleRecommender

MODELS: dict[str, type[Recommender]] = {
    model.__name__: model for model in (RuleRecommender, UserCF, ItemCF, Popularity)
}


def load(path: PathLike) -> Recommender:
    """Read a model that `save` wrote.

    A damaged file raises ValueError, and no code in a file is ever run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    Recommender
        The fitted `RuleRecommender`, `UserCF`, `ItemCF` or `Popularity`.

    Examples
    --------
    >>> baskets = {"p": ["A", "B"], "q": ["A", "B", "C"], "r": ["A", "D"]}
    >>> log = swar.Interactions.from_baskets(baskets)
    >>> swar.RuleRecommender(adjustment=1).fit(log).save("shop.swar")
    >>> swar.load("shop.swar")
    RuleRecommender(adjustment=1)
    """
    with read_model(path, FORMAT) as stored:
        kind = MODELS[check_choice("its model", stored.header["model"], MODELS)]
        model = kind(**stored_options(stored))
        if (tuned := stored.header["exclude_seen"]) is not None:
            model.exclude_seen_ = check_flag("its exclude_seen", tuned)
        return fit_quietly(model, stored_log(stored), stored_tables(stored))
