"""`auto` takes the faster device, and finishes on the CPU whatever a card does."""

import os
import warnings

import numpy as np
import pytest

from gpuforest import BackendUnavailableError, FallbackWarning, ForestClassifier, OrdinalForestClassifier
from gpuforest.backends import choosing, why_unavailable
from gpuforest.backends.cpu import CpuDevice
from problems import assert_same_models, messy

X, Y = messy(200)


class Card(CpuDevice):
    name, memory = "cuda", "card 0"


@pytest.fixture
def card(monkeypatch):
    """A card that runs the CPU's kernels, and that any work is worth."""
    for name, value in {
        "_why_no_card": lambda: None,
        "_open_card": Card,
        "_verdicts": {},
        "_started_in": [os.getpid()],
    }.items():
        monkeypatch.setattr(choosing, name, value)
    for name in ("COLD_CARD_SECONDS", "WARM_CARD_SECONDS"):
        monkeypatch.setattr(choosing, name, 0)


def fit(**options):
    return OrdinalForestClassifier(
        n_sets=20, n_estimators=30, **{"random_state": np.random.default_rng(0)} | options
    ).fit(X, Y)


def test_small_work_never_asks_for_a_card_and_more_cores_keep_more(card, monkeypatch):
    monkeypatch.setattr(choosing, "COLD_CARD_SECONDS", 3.0)
    assert fit().backend_ == "cpu" and not choosing._verdicts
    assert [choosing.run_on("auto", n_jobs, 20e9, lambda device: device.name) for n_jobs in (64, 2)] == ["cpu", "cuda"]


def give_wrong_trees(monkeypatch):
    monkeypatch.setattr(
        Card, "renumber_leaves", lambda self, nodes, numbers: CpuDevice.renumber_leaves(self, nodes, 0 * numbers)
    )


def run_out_of_memory(monkeypatch):
    def fail(*arguments):
        raise MemoryError("out of memory allocating 8 GB")

    monkeypatch.setattr(Card, "add_importance", fail)  # the last step


def fork(monkeypatch):
    monkeypatch.setattr(choosing, "_started_in", [os.getpid() + 1])


@pytest.mark.parametrize(
    ("mishap", "reason", "error"),
    [
        (give_wrong_trees, "differs from the CPU's", BackendUnavailableError),
        (run_out_of_memory, "out of memory", MemoryError),
        (fork, "forked", BackendUnavailableError),
    ],
)
def test_auto_finishes_on_the_cpu_with_the_same_model_and_says_why(card, monkeypatch, mishap, reason, error):
    mishap(monkeypatch)
    with pytest.warns(FallbackWarning, match=reason):
        model = fit()
    assert model.backend_ == "cpu"
    assert_same_models(model.set_params(backend="cpu"), fit(backend="cpu"), X)
    with pytest.raises(error, match=reason):
        fit(backend="cuda")


def test_a_sound_card_is_used_in_silence_and_each_card_has_its_own_copy_of_the_model(card, monkeypatch):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = fit()
        model.predict(X)
        monkeypatch.setattr(Card, "memory", "card 1")
        model.predict(X)
    assert model.backend_ == "cuda"
    assert {memory for memory, _ in model.predictor_._loaded} == set(choosing._verdicts) == {"card 0", "card 1"}


@pytest.mark.parametrize("backend", ["cuda", "cuml"])
def test_a_missing_gpu_is_an_error_that_says_what_to_install(backend):
    if not why_unavailable("cuda"):
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(BackendUnavailableError, match=r"pip install|Install NVIDIA"):
        OrdinalForestClassifier(backend=backend).fit(X, Y)
    assert ForestClassifier(n_estimators=5).fit(X, Y).backend_ == "cpu"
