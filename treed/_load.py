"""Opening a saved model of any kind."""

from swar._common.model_file import read_model
from swar._common.paths import PathLike
from treed._storage.schema import FORMAT
from treed._tree.estimators import TreedClassifier, TreedRegressor, load_tree_model


def load(path: PathLike) -> TreedRegressor | TreedClassifier:
    """Read a model that `save` wrote. A damaged file gives a ValueError, and no code is run.

    Parameters
    ----------
    path : path
        The model file.

    Returns
    -------
    The fitted estimator, of the class that was saved.

    Examples
    --------
    >>> treed.TreedRegressor().fit([[0], [1], [2]], [1.0, 2.0, 3.5]).save("model.npz")
    >>> treed.load("model.npz").n_features_in_
    1
    """
    with read_model(path, FORMAT) as stored:
        return load_tree_model(stored)
