"""Opening a saved model of any kind."""

from collections.abc import Callable
from typing import TypeAlias

from swar._common.model_file import StoredModel, is_model_file, read_model
from swar._common.options import check_choice
from swar._common.paths import PathLike
from treed._storage.format import FORMAT
from treed._sum.estimators import TreedSumClassifier, TreedSumRegressor, load_sum_model
from treed._sum.rating.sheet import is_sheet, read_sheet_file
from treed._sum.rating.table import RatingTable, load_rating_table
from treed._tree.estimators import TreedClassifier, TreedRegressor, load_tree_model

Model: TypeAlias = (
    TreedRegressor | TreedClassifier | TreedSumRegressor | TreedSumClassifier | RatingTable
)

LOADERS: dict[str, Callable[[StoredModel], Model]] = {
    "tree": load_tree_model,
    "sum": load_sum_model,
    "rating table": load_rating_table,
}


def load(path: PathLike) -> Model:
    """Read a model that `save` wrote. A damaged file gives a ValueError, and no code is run.

    Parameters
    ----------
    path : path
        A model file, or a rating table's sheet.

    Returns
    -------
    estimator or RatingTable
        Fitted, and of the class that was saved.

    Examples
    --------
    >>> treed.TreedRegressor().fit([[0], [1], [2]], [1.0, 2.0, 3.5]).save("model.npz")
    >>> treed.load("model.npz").n_features_in_
    1
    """
    if is_sheet(path) and not is_model_file(path):
        return RatingTable(read_sheet_file(path))
    with read_model(path, FORMAT) as stored:
        return LOADERS[check_choice("its model", stored.header["model"], LOADERS)](stored)
