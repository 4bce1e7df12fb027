import sys
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


IS_EMULATED = "warpsim" in sys.modules
collect_ignore = ["warpsim"]  # its own tests replace the driver for the whole process


def pytest_runtest_setup(item):
    from gpuforest.backends import why_unavailable

    if item.get_closest_marker("rapids") and not (find_spec("cuml") and find_spec("cudf")):
        pytest.skip("needs cuML and cuDF: run .ci/rapids")
    if item.get_closest_marker("emulated") and not IS_EMULATED:
        pytest.skip("needs warpsim, under which test_emulation.py runs it")
    if item.get_closest_marker("gpu") and why_unavailable("cuda"):
        pytest.skip("needs a GPU; test_emulation.py stands in for one")
