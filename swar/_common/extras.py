"""Imports of optional dependencies."""

from importlib import import_module
from typing import Any

EXTRAS = {
    "arviz": "diagnostics",
    "distributed": "dask",
    "matplotlib": "plot",
    "python_calamine": "excel",
    "sqlglot": "sql",
    "xlsxwriter": "excel",
}


def require(module: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        name = package.replace("_", "-")
        raise ImportError(
            f"this needs {name}: run `pip install {name}`, "
            f'or `pip install ".[{EXTRAS[package]}]"` in the swar checkout'
        ) from error
