"""CuPy and cuDF input, on a card or under warpsim."""

import importlib
import sys

import pytest
from sklearn.base import clone

import cudf_stand_in
from gpu_checks import MODELS, CudfChecks, CupyChecks, numbers

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")


@pytest.fixture
def cudf(monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", cudf_stand_in.cudf)
    return cudf_stand_in.cudf


class TestCupy(CupyChecks):
    pass


class TestCudf(CudfChecks):
    pass


@pytest.mark.emulated
@pytest.mark.parametrize("name", ["default", "plain"])
def test_features_are_not_copied_to_the_host(cupy, monkeypatch, name):
    import warpsim

    monkeypatch.setattr("gpuforest.fitting.linear.MOST_ROWS", 100)  # the linear score is fitted on the host
    X, y = numbers(4000, 100)
    on_gpu = cupy.asarray(X)
    model = clone(MODELS[name]).set_params(n_estimators=2, max_features=2, min_node_size=50, max_samples=200)
    with warpsim.record() as recording:
        model.fit(on_gpu, y).predict_proba(on_gpu)
    # Bin edges and results do cross, but nothing as large as the byte codes, let alone X.
    assert max(recording.copies) < X.size
