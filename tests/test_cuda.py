"""CUDA equals the CPU: in the simulator everywhere, and at real sizes on a GPU."""

import json
import os
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import gpuforest
from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier
from gpuforest.backends import open_device, why_unavailable
from problems import Problem, assert_same_models, assert_same_results

needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda-check extra")
needs_assembler = pytest.mark.skipif(
    not list(distributions(name="nvidia-cuda-nvcc")), reason="needs the cuda-check extra"
)


def run_script(name, *arguments, **variables):
    script = Path(__file__).parent / "cuda_host" / name
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    done = subprocess.run([sys.executable, script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_numba_cuda
@pytest.mark.parametrize(
    "case",
    [
        "mixed_nodes",
        "histograms_only",
        "small_nodes_only",
        "all_bins",
        "groups_and_weights",
        "wide_with_little_memory",
        "whole_fits",
    ],
)
def test_simulated_cuda_equals_the_cpu(case):
    assert run_script("simulate.py", case, NUMBA_ENABLE_CUDASIM="1") == "equal\n"


@needs_numba_cuda
@needs_assembler
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_every_kernel_compiles_to_exact_arithmetic_and_assembles(architecture):
    report = json.loads(run_script("assemble.py", architecture))
    kernels = {"encode", "grow_trees", "score_sets", "tally", "tally_oob", "add_importance"}
    assert {name.split()[0] for name in report} == kernels
    for name, found in report.items():
        assert found["inexact"] == [], name
        assert 0 < found["registers"] <= 128, name
        assert found["spilled_bytes"] <= 128, name


@pytest.mark.skipif(not why_unavailable("cuda"), reason="needs a machine without a GPU")
@pytest.mark.parametrize("backend", ["cuda", "cuml"])
def test_a_missing_gpu_is_an_error_that_says_what_to_install(backend):
    X, y = gpuforest.datasets.make_ordinal(30, random_state=0)
    with pytest.raises(gpuforest.BackendUnavailableError, match=r"pip install|Install NVIDIA"):
        OrdinalForestClassifier(backend=backend).fit(X, y)
    assert ForestClassifier(n_estimators=5).fit(X, y).backend_ == "cpu"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "problem",
    [
        Problem(n_rows=400, n_features=65, n_classes=5, max_features=8, min_node_size=5, n_trees=100, n_sets=120),
        Problem(n_rows=200, n_features=1015, n_classes=9, max_features=31, missing=0.1, n_trees=100, n_sets=10),
        Problem(n_rows=5000, n_features=11, n_values=6, weighted=True, grouped=True, n_trees=50, n_sets=4),
        Problem(n_rows=3000, n_classes=100, replace=False, weighted=True, missing=0.3, n_trees=20),
        Problem(n_rows=120_000, n_features=20, max_features=4, min_node_size=10, n_trees=6),
    ],
    ids=["typical", "wide", "discrete", "many_classes", "long"],
)
def test_the_gpu_equals_the_cpu(problem):
    assert_same_results(problem, open_device("cuda", None))


@pytest.mark.gpu
@pytest.mark.parametrize(("lanes", "few_rows", "free_bytes"), [(32, 0, 1 << 21), (96, 200, 1 << 30), (256, 8, 1 << 24)])
def test_block_and_batch_sizes_change_nothing_on_the_gpu(lanes, few_rows, free_bytes):
    device = open_device("cuda", None)
    device.lanes, device.few_rows, device.free_bytes = lambda _: lanes, few_rows, lambda: free_bytes
    assert_same_results(Problem(n_rows=700, n_features=12, missing=0.1, n_trees=40, n_sets=10), device)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["default", "published", "plain", "codata"])
def test_whole_fits_on_the_gpu_equal_the_cpus(kind):
    X, y, codata = gpuforest.datasets.make_codata(300, n_features=200, n_classes=4, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    make = {
        "default": OrdinalForestClassifier,
        "published": lambda **common: OrdinalForestClassifier.published(n_sets=100, **common),
        "plain": ForestClassifier,
        "codata": lambda **common: CoDataForestClassifier(codata, **common),
    }[kind]
    on_gpu, on_cpu = (make(backend=backend, random_state=1).fit(X, y) for backend in ("cuda", "cpu"))
    assert on_gpu.backend_ == "cuda"
    assert_same_models(on_gpu, on_cpu, np.tile(X, (5, 1)))
