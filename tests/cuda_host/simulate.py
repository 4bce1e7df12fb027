"""Compares CUDA with the CPU in the simulator. test_cuda.py runs this in a process of its own."""

import contextlib
import sys
import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np

import gpuforest
from gpuforest.backends.cuda import CudaDevice
from gpuforest.backends.device import map_arrays
from gpuforest_kernels.cuda.compiling import cuda
from problems import Problem, assert_same_models, assert_same_results


def poisoned(shape, dtype=float):
    """Like memory on a GPU, and unlike the simulator's, it does not start as zeros."""
    return np.full(shape, 77, dtype)


class SimulatedDevice(CudaDevice):
    """The real launchers and grids, on NumPy memory."""

    def __init__(self, lanes=3, few_rows=6, free_bytes=1 << 30):
        self.xp = SimpleNamespace(**{name: getattr(np, name) for name in np.__all__} | {"empty": poisoned})
        self.n_multiprocessors, self.few_rows = 1, few_rows
        self.lanes, self.free_bytes = lambda _: lanes, lambda: free_bytes
        self.on_this_card = contextlib.nullcontext

    def launch(self, kernel, n_blocks, lanes, *arguments):
        for argument in arguments:
            map_arrays(_check_launchable, argument)
        kernel[min(n_blocks, 2), lanes](*arguments)  # few blocks, so that each reuses its scratch


def _check_launchable(array):
    assert array.size > 0
    assert array.flags.c_contiguous


def poison_shared_memory():
    shared = sys.modules[cuda.jit.__module__.rpartition(".")[0] + ".kernelapi"].FakeCUDAShared

    def array(self, shape, dtype):
        caller = sys._getframe(1)
        return self._allocations.setdefault((caller.f_code.co_filename, caller.f_lineno), poisoned(shape, dtype))

    shared.array = array


def whole_fits():
    X, y = gpuforest.datasets.make_ordinal(24, n_features=3, n_classes=3, random_state=0)
    small = {"n_sets": 3, "n_best_sets": 1, "n_prior_estimators": 2, "n_estimators": 4, "random_state": 0}
    models = [
        gpuforest.OrdinalForestClassifier.published(**small),
        gpuforest.OrdinalForestClassifier(max_features=2, min_node_size=4, **small),
        gpuforest.ForestClassifier(n_estimators=3, random_state=0),
    ]
    for model in models:
        on_cpu = model._blank().fit(X, y)
        with mock.patch("gpuforest.estimators.base.open_device", lambda *_: SimulatedDevice()):
            assert model.fit(X, y).backend_ == "cuda"
            probabilities = model.predict_proba(X)
        np.testing.assert_array_equal(probabilities, on_cpu.predict_proba(X))
        assert_same_models(model, on_cpu, X)


def compare(problem, **device):
    return lambda: assert_same_results(problem, SimulatedDevice(**device))


CASES = {
    "mixed_nodes": compare(Problem(n_rows=36, missing=0.15, max_features=3)),
    "histograms_only": compare(Problem(n_rows=20, n_values=5, missing=0.2, n_trees=2), lanes=4, few_rows=0),
    "small_nodes_only": compare(Problem(n_rows=24, n_classes=4, min_node_size=1), lanes=2, few_rows=99),
    "all_bins": compare(Problem(n_rows=300, missing=0.05, n_features=2, max_depth=2, n_trees=1, n_sets=1)),
    "groups_and_weights": compare(Problem(n_rows=30, grouped=True, weighted=True, replace=False, n_trees=2)),
    "wide_with_little_memory": compare(Problem(n_rows=20, n_features=70, n_trees=2), free_bytes=4000),
    "whole_fits": whole_fits,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "overflow encountered")  # the hash means it to
    poison_shared_memory()
    CASES[sys.argv[1]]()
    print("equal")
