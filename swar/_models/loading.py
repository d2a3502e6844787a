"""Opening a saved recommender of any kind."""

from pathlib import Path

from swar._common.model_file import StoredModel, read_model
from swar._common.options import check_choice, check_flag
from swar._common.paths import PathLike
from swar._common.warning import warn
from swar._models.base import Recommender
from swar._models.baselines import ItemCF, Popularity, UserCF
from swar._models.fitting import fit_quietly, mapped_model
from swar._models.index_folder import MODEL_FILE, Generation
from swar._models.model_file import FORMAT, stored_log, stored_options, stored_tables
from swar._models.rule_recommender import RuleRecommender

MODELS: dict[str, type[Recommender]] = {
    model.__name__: model for model in (RuleRecommender, UserCF, ItemCF, Popularity)
}


def load(path: PathLike) -> Recommender:
    """Read a model that `save` wrote, or map an index from `build_index` or `save_index`.

    Damage raises ValueError, and no code in a file is ever run.

    Parameters
    ----------
    path : str or path
        The model file, or the index's folder.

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
    if (folder := Path(path).expanduser()).is_dir():
        return _open_generation(Generation.current(folder.resolve()))
    with read_model(path, FORMAT) as stored:
        return fit_quietly(_unfitted(stored), stored_log(stored), stored_tables(stored))


def _open_generation(generation: Generation) -> Recommender:
    if generation.arrays:
        return mapped_model(_unfitted(generation.options()), generation)
    folder = generation.path.parent
    model = load(generation.path / MODEL_FILE)
    warn(
        f"{folder} was built by another version of swar, so it was fitted again in memory; "
        f"to map it, build it again or run: swar index {folder} -o {folder}"
    )
    return model


def _unfitted(stored: StoredModel) -> Recommender:
    kind = MODELS[check_choice("its model", stored.header["model"], MODELS)]
    model = kind(**stored_options(stored))
    if (tuned := stored.header["exclude_seen"]) is not None:
        model.exclude_seen_ = check_flag("its exclude_seen", tuned)
    return model
