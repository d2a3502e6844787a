import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from swar import _core

os.environ["MPLBACKEND"] = "Agg"
# A shell starts a background job deaf to Ctrl-C, and the tests that send one would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    """Runs a test once at each SIMD level that this machine has."""
    before = _core.simd_level()
    _core.set_simd_level(request.param)
    yield request.param
    _core.set_simd_level(before)
