"""The build and the machine, for bug reports and benchmarks."""

import platform
from importlib.metadata import version

from swar import __version__, _core
from swar._common.parallel import thread_count

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "duckdb")


def show_config() -> None:
    """Print the version, the SIMD level in use, the default thread count and library versions."""
    facts = {
        "swar": __version__,
        "simd": _core.simd_level(),
        "threads": thread_count(None),
        "python": platform.python_version(),
        "platform": platform.platform(),
        **{library: version(library) for library in LIBRARIES},
    }
    for name, value in facts.items():
        print(f"{name}: {value}")
