"""The code for CuPy and cuDF input, run without a GPU on strict stand-ins."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpu_stand_ins
from gpu_checks import MODELS, CudfChecks, CupyChecks, numbers
from gpu_stand_ins import StandInDevice, copied_bytes, standing_in
from gpuforest.fitting import linear
from problems import Problem, assert_same_results


@pytest.fixture
def cupy():
    with standing_in():
        yield gpu_stand_ins.cupy


@pytest.fixture
def cudf(cupy):
    return gpu_stand_ins.cudf


class TestCupy(CupyChecks):
    pass


class TestCudf(CudfChecks):
    pass


def test_the_stand_in_refuses_what_cupy_refuses(cupy):
    host = np.ones(3)
    array = cupy.asarray(host)
    for misuse in (lambda: np.asarray(array), lambda: array + host, lambda: host * array, lambda: cupy.sort(host)):
        with pytest.raises(TypeError):
            misuse()


def test_the_engine_gives_its_kernels_device_arrays_only(cupy):
    assert_same_results(Problem(missing=0.1, weighted=True, grouped=True), StandInDevice(1))


@pytest.mark.parametrize("kind", ["cupy", "cudf"])
@pytest.mark.parametrize("name", ["default", "published", "plain"])
def test_features_are_not_copied_to_the_host(cupy, cudf, monkeypatch, kind, name):
    monkeypatch.setattr(linear, "MOST_ROWS", 100)  # the linear score is fitted on the host, from this many rows' codes
    X, y = numbers(4000, 200)
    on_gpu = cupy.asarray(X) if kind == "cupy" else cudf.from_pandas(pd.DataFrame(X).assign(text=["a", "b"] * 2000))
    model = clone(MODELS[name]).set_params(n_estimators=2, max_features=2, min_node_size=50, max_samples=200)
    copied_bytes.clear()
    model.fit(on_gpu, y).predict_proba(on_gpu)
    # Bin edges and results do come back, but nothing as large as the byte codes, let alone X.
    assert max(copied_bytes) < X.size
    assert sum(copied_bytes) < X.nbytes / 4
