"""The cuML adapter, run on the CPU with scikit-learn's forest in cuML's place."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtri
from sklearn.ensemble import RandomForestRegressor

from gpuforest import ForestClassifier, OrdinalForestClassifier
from gpuforest.backends import choosing, cuml, open_device
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.engine import part_of
from gpuforest.common.arrays import namespace, to_host
from problems import Problem


class ScikitForest:
    def __init__(self, *, n_bins, output_type, max_samples, **parameters):
        self.share, self.parameters = max_samples, parameters

    def fit(self, X, y, sample_weight):
        # Given weights, scikit-learn would read a fraction as one of their sum.
        forest = RandomForestRegressor(max_samples=round(self.share * len(X)), **self.parameters)
        forest.fit(to_host(X), to_host(y), to_host(sample_weight))
        self.oob_prediction_ = namespace(X).asarray(forest.oob_prediction_)
        return self


@pytest.fixture(autouse=True)
def without_a_gpu(monkeypatch):
    monkeypatch.setattr(cuml, "new_regressor", ScikitForest)
    monkeypatch.setattr(choosing, "open_device", lambda backend, n_jobs: CpuDevice(1))


@pytest.fixture
def fit_with(monkeypatch):
    """Replaces the forests by a function of (forest, X, y, weights) that gives their OOB predictions."""

    def use(predict):
        class Forest(SimpleNamespace):
            def fit(self, X, y, sample_weight):
                self.oob_prediction_ = predict(self, X, y, sample_weight).astype(np.float64)
                return self

        monkeypatch.setattr(cuml, "new_regressor", Forest)

    return use


def score(problem, run=None, objective="youden"):
    run = run or range(problem.n_sets)
    engine = cuml.CumlEngine(problem.engine.device, problem.data.training())
    return engine.score_sets(problem.recipe, part_of(problem.sets, run), problem.objective(objective), run.start)


def published(**parameters):
    small = {"n_sets": 4, "n_best_sets": 2, "n_prior_estimators": 5, "n_estimators": 10, "importance": None}
    return OrdinalForestClassifier.published(**({"backend": "cuml", "random_state": 0} | small | parameters))


def classes_of_widths(widths, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    return X[:, :3], np.digitize(X @ [0.8, 0.5, 0, 0.33], ndtri(np.cumsum(widths)[:-1]))


def test_scores_depend_on_neither_batches_nor_threads_nor_the_first_set(monkeypatch):
    problem = Problem(n_sets=7).load()
    whole = score(problem)
    assert len(set(whole)) > 3
    monkeypatch.setattr(cuml, "BATCH_SETS", 2)
    monkeypatch.setattr(cuml, "FORESTS_AT_ONCE", 1)
    np.testing.assert_array_equal(np.concatenate([score(problem, range(3)), score(problem, range(3, 7))]), whole)


def test_each_set_has_its_own_seed_and_all_share_one_matrix(fit_with):
    calls = []
    fit_with(lambda forest, X, y, weights: calls.append((forest.random_state, X)) or y)
    for seed in (0, 1):
        score(Problem(n_sets=100, seed=seed).load())
    seeds, matrices = zip(*calls, strict=True)
    assert len(set(seeds)) == 200
    assert all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds)
    assert len(set(map(id, matrices))) == 2
    assert matrices[0].dtype == np.float32 and matrices[0].flags.c_contiguous


@pytest.mark.parametrize("objective", ["youden", "accuracy", "linear_kappa"])
def test_rows_never_out_of_bag_are_left_out(fit_with, objective):
    fit_with(lambda forest, X, y, weights: np.where(np.arange(len(y)) % 3, y, 0))
    np.testing.assert_allclose(score(Problem(n_sets=20).load(), objective=objective), 1)


def test_a_prediction_of_the_middle_score_is_not_taken_for_a_missing_one(fit_with):
    problem = Problem(n_rows=30, n_sets=1).load()
    problem.sets.scores[0], problem.sets.borders[0] = [-100, 0, 100], [-50, 50]
    fit_with(lambda forest, X, y, weights: np.full(len(y), np.median(y)))
    np.testing.assert_allclose(score(problem, objective="accuracy"), 1 / 3)


@pytest.mark.filterwarnings("error")
def test_a_forest_of_one_tree_gives_no_warning():
    assert np.isfinite(score(Problem(n_trees=1).load())).all()


@pytest.mark.gpu
def test_the_adapter_works_on_device_arrays():
    expected = score(Problem(weighted=True).load())
    np.testing.assert_array_equal(score(Problem(weighted=True).load(open_device("cuda", None))), expected)


def test_every_thread_works_on_the_engines_own_card(fit_with, monkeypatch):
    inside, seen = threading.local(), []

    @contextmanager
    def on_this_card(device):
        inside.card = True
        yield
        inside.card = False

    monkeypatch.setattr(CpuDevice, "on_this_card", on_this_card)
    fit_with(lambda forest, X, y, weights: seen.append(getattr(inside, "card", False)) or y)
    score(Problem(n_sets=12).load())
    assert seen == [True] * 12


def test_copies_whose_labels_differ_get_a_weight_for_each_row(fit_with):
    given = []
    fit_with(lambda forest, X, y, weights: given.append((len(X), weights)) or y)
    X, y = classes_of_widths([0.3, 0.3, 0.4], 60)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(60, 5))])
    published(merge_copies=True).fit(np.tile(X, (3, 1)), np.concatenate([y, y, np.roll(y, 1)]))
    n_rows, weights = given.pop()
    assert len(weights) == n_rows > 60
    assert len(set(weights.round(3))) == 3


def test_sample_weights_and_merged_copies_weight_the_draws(fit_with):
    given = []
    fit_with(lambda forest, X, y, weights: given.append(weights) or y)
    X, y = classes_of_widths([0.3, 0.3, 0.4], 60)
    counts = np.arange(60) % 3 + 1
    published().fit(X, y)
    assert given.pop() is None
    published().fit(X, y, sample_weight=counts)
    published(merge_copies=True).fit(X.repeat(counts, axis=0), y.repeat(counts))
    for weights in given[-8:]:
        np.testing.assert_allclose(weights / weights.sum(), counts / counts.sum(), rtol=1e-6)


def test_widths_are_as_good_as_the_cpu_back_ends():
    X, y = classes_of_widths([0.1, 0.5, 0.15, 0.25], 250)
    search = {"n_sets": 60, "n_best_sets": 6, "max_features": 2}
    ours, theirs = (published(backend=name, n_prior_estimators=50, **search).fit(X, y) for name in ("cpu", "cuml"))
    judge = published(backend="cpu", n_prior_estimators=500, **search).fit(X, y).candidate_scores_
    assert theirs.backend_ == "cuml"
    np.testing.assert_array_equal(theirs.candidate_widths_, ours.candidate_widths_)
    our_match, their_match = (np.corrcoef(m.candidate_scores_, judge)[0, 1] for m in (ours, theirs))
    assert their_match > our_match - 0.05
    assert abs(theirs.candidate_scores_.mean() - ours.candidate_scores_.mean()) < 0.01
    our_gain, their_gain = (judge[np.argsort(-m.candidate_scores_)[:6]].mean() - judge.mean() for m in (ours, theirs))
    assert their_gain > 0.9 * our_gain > 0


def test_trees_are_freed_at_once_even_in_a_reference_cycle(fit_with):
    held, most = weakref.WeakValueDictionary(), []

    def predict(forest, X, y, weights):
        forest.itself, forest.trees = forest, np.empty(1)
        held[forest.random_state] = forest.trees
        most.append(len(held))
        return y

    fit_with(predict)
    problem = Problem(n_sets=1000).load()
    gc.disable()
    try:
        score(problem)
        assert len(most) == 1000 and max(most) <= cuml.FORESTS_AT_ONCE and not held
    finally:
        gc.enable()


def test_ctrl_c_waits_only_for_the_forests_that_are_growing(fit_with, monkeypatch):
    started, released, all_growing = [], threading.Event(), threading.Barrier(cuml.FORESTS_AT_ONCE + 1)

    class InterruptedPool(ThreadPoolExecutor):
        def map(self, *arguments):
            self.results = super().map(*arguments)
            all_growing.wait(30)
            raise KeyboardInterrupt

        def shutdown(self, wait=True, *, cancel_futures=False):
            super().shutdown(wait=False, cancel_futures=cancel_futures)
            released.set()
            super().shutdown(wait)

    def predict(forest, X, y, weights):
        started.append(forest)
        if not released.is_set():
            all_growing.wait(30)
            released.wait(30)
        return y

    fit_with(predict)
    monkeypatch.setattr(cuml, "ThreadPoolExecutor", InterruptedPool)
    with pytest.raises(KeyboardInterrupt):
        score(Problem(n_sets=64).load())
    assert len(started) == cuml.FORESTS_AT_ONCE


def test_an_error_in_cuml_reaches_the_caller(fit_with):
    def fail(*arguments):
        raise MemoryError("out of device memory")

    fit_with(fail)
    with pytest.raises(MemoryError, match="device memory"):
        published().fit(*classes_of_widths([0.3, 0.3, 0.4], 60))


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (published(objective="rps"), {}, "rps"),
        (published(search="shared"), {}, "shared"),
        (published(search="none"), {}, "none"),
        (published(feature_weights=[1, 2, 3]), {}, "feature_weights"),
        (published(always_split=[0]), {}, "always_split"),
        (published(replace=False), {}, "replace"),
        (published(max_samples=61), {}, "max_samples"),
        (published(), {"groups": np.arange(60) // 2}, "groups"),
        (published(), {"X": np.where(np.eye(60, 3), np.nan, 1)}, "missing values"),
        (ForestClassifier(backend="cuml"), {}, "has none"),
    ],
)
def test_refusals_come_before_any_work_and_name_the_back_end_that_can(monkeypatch, model, change, reason):
    monkeypatch.setattr(choosing, "open_device", lambda *arguments: pytest.fail("work began"))
    X, y = classes_of_widths([0.3, 0.3, 0.4], 60)
    with pytest.raises(ValueError, match=f"{reason}.*backend='cuda'"):
        model.fit(**({"X": X, "y": y} | change))
