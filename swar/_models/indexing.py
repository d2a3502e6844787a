"""Indexing a log that need not fit in memory."""

from collections.abc import Callable
from typing import Any, cast

from swar._common.generations import new_generation
from swar._common.paths import PathLike
from swar._common.spilling import byte_count, spilling
from swar._common.tables.folders import Paths
from swar._data.attribute_table import SideTables
from swar._data.attributes import AttributesLike, side_tables
from swar._data.interactions import as_log
from swar._data.log import Log
from swar._data.reading import read_log
from swar._models.base import Recommender
from swar._models.fitting import Fitted, fit_tables, fitted_state, frozen_params, write_generation
from swar._models.rule_recommender import RuleRecommender

DEFAULT_MEMORY_LIMIT = "2GB"


def build_index(
    events: Paths,
    path: PathLike,
    *,
    model: Recommender | None = None,
    memory_limit: str | int = DEFAULT_MEMORY_LIMIT,
    item_attributes: AttributesLike | None = None,
    user_attributes: AttributesLike | None = None,
    **options: object,
) -> None:
    """Index the events in some files, however many they are, for `swar.load` to map.

    The result is that of `fit` on the same rows. Arrays that outgrow the limit go to temporary
    files in the index's folder.

    Parameters
    ----------
    events : str, path or list of them
        Files or folders, as for `read_log`.
    path : str or path
        The index's folder. An earlier index there is replaced only once the new one is whole.
    model : Recommender, optional
        Its kind and its options are used, such as those from `tune`, and it does not change. None
        is `RuleRecommender()`.
    memory_limit : str or int, default "2GB"
        A size with its unit, or bytes; at least 16 MB. The distinct ids take about 120 bytes each
        beside it.
    item_attributes, user_attributes : Attributes or data frame, optional
        As in `fit`. They stay in memory.
    **options
        Those of `read_log`, such as `user`, `item`, `event` and `time`.

    Examples
    --------
    >>> pd.DataFrame({"user": [1, 1, 2], "item": ["tea", "mug", "tea"]}).to_csv("log.csv")
    >>> swar.build_index("log.csv", "shop.index", model=swar.RuleRecommender(adjustment=1))
    >>> swar.load("shop.index").recommend("2")["item"].tolist()
    ['mug']
    """
    tables, reading = side_tables(item_attributes, user_attributes), cast(dict[str, Any], options)
    index_log(lambda: (as_log(read_log(events, **reading)), tables), path, model, memory_limit)


def index_log(
    read: Callable[[], tuple[Log, SideTables]],
    path: PathLike,
    like: Recommender | None,
    memory_limit: str | int,
) -> None:
    """`read` is called once the folder is locked and arrays spill to it."""
    like = RuleRecommender() if like is None else like
    if not isinstance(like, Recommender):
        raise TypeError(f"model must be a recommender, such as RuleRecommender(), not {like!r}")
    limit, params = byte_count("memory_limit", memory_limit), frozen_params(like)
    model = type(like)(**params)
    model.exclude_seen_ = like.exclude_seen_
    with new_generation(path) as generation, spilling(generation.parent, limit):
        log, tables = read()

        def fit() -> Fitted:
            return fitted_state(fit_tables(model, log, tables))

        write_generation(generation, model, params, log, tables, fit)
