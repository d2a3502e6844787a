"""Model files, format version 1."""

from treed._storage.reading import load_forest
from treed._storage.writing import save_forest

__all__ = ["load_forest", "save_forest"]
