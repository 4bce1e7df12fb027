"""Runs the tests that need a GPU under warpsim: the compiled kernels, checked for bounds, barriers and races."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
CHOSEN = "gpu and not card and not rapids"


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda-check extra")
@pytest.mark.skipif(not shutil.which("gcc"), reason="warpsim needs gcc")
@pytest.mark.timeout(1200)
def test_the_compiled_kernels_pass_with_no_error_or_race():
    command = [sys.executable, "-m", "warpsim", "--check", "-m", "pytest", "-q", "-m", CHOSEN]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path])}
    done = subprocess.run([*command, TESTS / "backends"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-3000:]
    assert " passed" in done.stdout and "skipped" not in done.stdout
    assert "0 errors, 0 data races" in done.stderr, done.stderr
