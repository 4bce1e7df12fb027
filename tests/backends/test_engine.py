"""The CPU kernels against the naive reference."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, cohen_kappa_score, mean_absolute_error, recall_score

import naive
from gpuforest.backends.applying import tally
from gpuforest.backends.cpu import CpuDevice
from gpuforest.model.objectives import rps_by_class
from gpuforest_kernels.records import MEAN_BITS, SHARE_ONE
from gpuforest_kernels.splits import count_of, sum_of
from problems import NODE_SIZES, Problem, assert_same_results

problems = st.builds(
    Problem,
    n_rows=st.integers(6, 110),
    n_features=st.integers(1, 11),
    n_classes=st.integers(2, 6),
    n_values=st.sampled_from([1, 2, 5, 40, 1000]),
    missing=st.sampled_from([0.0, 0.1, 0.6]),
    weighted=st.booleans(),
    grouped=st.booleans(),
    replace=st.booleans(),
    max_depth=st.sampled_from([None, None, 2]),
    max_features=st.integers(1, 10),
    min_node_size=st.integers(1, 6),
    n_trees=st.just(2),
    seed=st.integers(0, 1000),
)


def naive_trees(problem, which=0):
    numbers = range(which * problem.n_trees, (which + 1) * problem.n_trees)
    classes, scores = problem.data.rows.classes, problem.sets.scores[which]
    return [naive.grow_tree(problem.codes, classes, scores, problem.recipe, tree) for tree in numbers]


def stored_trees(forest):
    return [naive.unpack(forest, root) for root in forest.roots]


@given(problems)
def test_trees_equal_the_reference(problem):
    assert stored_trees(problem.load().forest()) == naive_trees(problem)


@pytest.mark.parametrize(
    "problem",
    [
        Problem(n_rows=420, missing=0.05, n_trees=1, min_node_size=30),  # all 255 bins
        Problem(n_rows=12, max_samples=3000, n_trees=1),  # few rows with many draws
        *(  # either side of each change in the type of the sums
            Problem(n_rows=150, n_classes=2, missing=0.1, max_samples=n_draws, n_trees=1, min_node_size=n_draws // 8)
            for n_draws in (255, 256, 2**16, 2**16 + 1)
        ),
    ],
)
def test_extreme_nodes_equal_the_reference(problem):
    assert stored_trees(problem.load().forest()) == naive_trees(problem)


@given(problems)
def test_oob_shares_and_predictions_equal_the_reference(problem):
    forest, engine, recipe = problem.load().forest(), problem.engine, problem.recipe
    trees, leaves = stored_trees(forest), forest.leaf_shares()
    totals = engine.oob_shares(recipe, problem.sets.scores[0])
    np.testing.assert_array_equal(totals, engine.tally_oob(forest, recipe.bagging, leaves))
    with np.errstate(invalid="ignore"):
        shares = totals / totals.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares, naive.oob_shares(problem.codes, trees, recipe.bagging), atol=1e-5)

    predicted = tally(engine.device, problem.data.codes, forest.trees, leaves, 10.0)
    counts = np.array([[naive.leaf_of(tree, row) for tree in trees] for row in problem.codes])
    expected = (counts / counts.sum(axis=2, keepdims=True)).sum(axis=1)
    np.testing.assert_allclose(predicted / SHARE_ONE, expected, atol=1e-5)


@pytest.mark.parametrize(
    "problem",
    [
        Problem(n_rows=90, missing=0.2, weighted=True),
        Problem(n_rows=70, grouped=True, n_values=4),
        Problem(n_rows=150, n_features=140, max_features=3, min_node_size=1, n_trees=6),  # features share bits
    ],
)
def test_importance_equals_the_reference(problem):
    forest, rows, bagging = problem.load().forest(), problem.data.rows, problem.recipe.bagging
    found, _ = problem.engine.importance(forest, bagging, rps_by_class(forest.leaf_shares() / SHARE_ONE))
    expected = naive.importance(problem.codes, rows.classes, rows.weights, stored_trees(forest), bagging)
    assert expected.max() > 0
    np.testing.assert_allclose(found, expected, atol=2e-5)


@given(problems)
def test_one_deep_tree_gives_the_votes_of_every_larger_node_size(problem):
    found = problem.load().engine.oob_means(problem.recipe, problem.sets.scores, 0, NODE_SIZES)
    for column, size in enumerate(NODE_SIZES):
        own = replace(problem, min_node_size=max(size, problem.min_node_size)).load()
        trees, scores = naive_trees(own, 1), own.sets.scores[1]
        expected = naive.oob_shares(own.codes, trees, own.recipe.bagging, own.n_trees) @ scores
        with np.errstate(invalid="ignore"):
            means = sum_of(found[1, :, column]) / count_of(found[1, :, column]) / 2**MEAN_BITS
        np.testing.assert_allclose(means, expected, atol=0.01)


def proportional_youden(true, predicted, sample_weight):
    def index(j):
        both = recall_score(true == j, predicted == j, average=None, sample_weight=sample_weight)
        return both.sum() - 1

    return np.average([index(j) for j in range(4)], weights=np.bincount(true, sample_weight))


REFERENCES = {
    "kappa": cohen_kappa_score,
    "linear_kappa": lambda *both, **weights: cohen_kappa_score(*both, weights="linear", **weights),
    "quadratic_kappa": lambda *both, **weights: cohen_kappa_score(*both, weights="quadratic", **weights),
    "accuracy": accuracy_score,
    "mae": lambda *both, **weights: -mean_absolute_error(*both, **weights),
    "youden": proportional_youden,
}


@pytest.mark.parametrize("name", [*REFERENCES, "rps"])
def test_set_scores_equal_scikit_learn(name):
    # With three trees some rows are never out of bag; Youden's class weights need them all.
    problem = Problem(n_classes=4, weighted=True, n_trees=25 if name == "youden" else 3, min_node_size=6).load()
    found = problem.engine.score_sets(problem.recipe, problem.sets, problem.objective(name))
    for which, (scores, borders) in enumerate(zip(*problem.sets, strict=True)):
        trees = naive_trees(problem, which)
        shares = naive.oob_shares(problem.codes, trees, problem.recipe.bagging, which * problem.n_trees)
        seen = ~np.isnan(shares[:, 0])
        true, weights = problem.data.rows.classes[seen].astype(int), problem.data.rows.weights[seen]
        if name == "rps":
            expected = -np.average(list(map(naive.rps, shares[seen], true)), weights=weights)
        else:
            predicted = np.searchsorted(borders / 2**MEAN_BITS, shares[seen] @ scores, side="right")
            expected = REFERENCES[name](true, predicted, sample_weight=weights)
        assert found[which] == pytest.approx(expected, abs=1e-6)


def test_shared_scores_class_the_shares_by_each_sets_borders():
    problem = Problem(n_rows=80, n_trees=30, n_sets=20).load()
    totals = problem.engine.oob_shares(problem.recipe, problem.sets.scores[0])
    found = problem.engine.score_shared(totals, problem.sets, problem.objective("accuracy"))
    for value, scores, borders in zip(found, *problem.sets, strict=True):
        predicted = np.searchsorted(borders / 2**MEAN_BITS, totals @ scores / totals.sum(axis=1), side="right")
        assert value == pytest.approx(np.mean(predicted == problem.data.rows.classes))


@pytest.mark.parametrize(("n_threads", "size"), [(3, 1), (2, 7), (5, 1000)])
def test_threads_and_job_sizes_change_nothing(n_threads, size):
    device = CpuDevice(n_threads)
    device.job_size = lambda *_, **__: size
    assert_same_results(Problem(n_rows=2600, missing=0.1, n_trees=9, n_sets=5), device)


def test_storage_by_row_changes_nothing(monkeypatch):
    problem = Problem(n_rows=200, missing=0.1)
    by_column = problem.results(CpuDevice(1))
    monkeypatch.setattr("gpuforest.inputs.encoder.CACHED_CELLS", 0)
    by_row = problem.results(CpuDevice(1))
    assert problem.data.codes.feature_stride == 1
    np.testing.assert_equal(by_row, by_column)


def test_the_most_draws_do_not_overflow():
    problem = Problem(n_rows=30, n_classes=2, max_samples=2**24 - 1, n_trees=1, n_values=10**6).load()
    forest = problem.forest()
    leaves = np.array([naive.leaf_of(naive.unpack(forest, 0), row) for row in problem.codes])
    np.testing.assert_array_equal(leaves.argmax(axis=1), problem.data.rows.classes)
    assert forest.leaf_counts.sum() == 2**24 - 1


def test_an_error_in_a_thread_reaches_the_caller_and_stops_the_rest():
    done = []

    def work(job):
        if job == 3:
            raise KeyboardInterrupt
        done.append(np.sort(np.random.default_rng(job).random(20_000))[0])

    with pytest.raises(KeyboardInterrupt):
        CpuDevice(3).map(work, range(100_000))
    assert len(done) < 50_000


@pytest.mark.parametrize("width", [8, 16])
def test_a_processor_with_other_vectors_grows_the_same_trees(width, tmp_path):
    script = f"""
from gpuforest_kernels.cpu import lanes
lanes.WIDTH, lanes.HAS_AVX512 = {width}, {width == 16}
import problems
print(problems.Problem(n_rows=300, missing=0.1).load().forest().nodes.tolist())
"""
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables, text=True)
    assert printed == f"{Problem(n_rows=300, missing=0.1).load().forest().nodes.tolist()}\n"
