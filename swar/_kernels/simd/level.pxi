# The SIMD level in use: the best that the machine has, unless SWAR_SIMD caps it.

import os

cdef extern from "simd/cpu.h" nogil:
    int active_simd_level
    int detect_simd_level()

cdef tuple SIMD_NAMES = ("baseline", "avx2", "avx512")


def simd_level():
    """The name of the level in use."""
    return SIMD_NAMES[active_simd_level]


def simd_levels():
    """The names of the levels that this machine can run, lowest first."""
    return list(SIMD_NAMES[:detect_simd_level() + 1])


def set_simd_level(name):
    """Use the best level up to `name`. No kernel may be running."""
    global active_simd_level
    if name not in SIMD_NAMES:
        raise ValueError(f"SWAR_SIMD must be one of {', '.join(SIMD_NAMES)}, not {name!r}")
    active_simd_level = min(<int>SIMD_NAMES.index(name), detect_simd_level())


set_simd_level(os.environ.get("SWAR_SIMD", "").strip().lower() or "avx512")
