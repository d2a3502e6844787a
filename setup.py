"""Builds swar._core. SWAR_DEBUG=1 adds bounds checks, AddressSanitizer and UBSan."""

import os
import runpy
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

DEBUG = os.environ.get("SWAR_DEBUG") == "1"
KERNELS = Path("swar/_kernels")
SOURCE_DIGEST = runpy.run_path("tools/freshness.py")["source_digest"]()
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
# Free-threaded Python has no limited API, so there the module is built for that Python alone.
IS_LIMITED = not sysconfig.get_config_var("Py_GIL_DISABLED")
LIMITED_API = [("Py_LIMITED_API", "0x030B0000")] if IS_LIMITED else []

if sys.platform == "win32":
    compile_args, link_args = ["/O2", "/std:c11"], []
elif DEBUG:
    compile_args, link_args = ["-O1", "-g", *SANITIZERS], ["-lm", *SANITIZERS]
else:
    compile_args, link_args = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"], ["-lm"]

core = Extension(
    "swar._core",
    ["swar/_core.pyx", "swar/_kernels/digest.c"],
    include_dirs=[str(KERNELS)],
    depends=sorted(str(header) for header in KERNELS.rglob("*.h")),
    define_macros=[*LIMITED_API, ("SWAR_SOURCE_DIGEST", SOURCE_DIGEST)],
    py_limited_api=IS_LIMITED,
    extra_compile_args=compile_args,
    extra_link_args=link_args,
)

setup(
    ext_modules=cythonize(
        [core],
        build_dir="build/cython",
        force=True,
        compiler_directives={
            "language_level": 3,
            "boundscheck": DEBUG,
            "initializedcheck": DEBUG,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if IS_LIMITED else {},
)
