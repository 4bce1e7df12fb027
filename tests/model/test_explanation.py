import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import naive
from gpuforest import ForestClassifier, OrdinalForestClassifier
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import as_matrix
from gpuforest.inputs.features import read_features
from problems import messy

X, Y = messy(300, n_noise=2)
QUICK = {"n_sets": 10, "n_estimators": 30, "random_state": 0}


def draws(tree):
    return sum(tree) if isinstance(tree, list) else draws(tree[-2]) + draws(tree[-1])


def expected_shares(tree, row, known):
    """The leaf shares when only some features are known, and other splits go as the tree's draws did."""
    if isinstance(tree, list):
        return np.divide(tree, sum(tree))
    feature, threshold, missing_left, *children = tree
    if feature in known:
        return expected_shares(children[not naive.is_left(row[feature], threshold, missing_left)], row, known)
    return sum(draws(child) * expected_shares(child, row, known) for child in children) / draws(tree)


def brute_force(model, rows):
    """(rows, features, classes)."""
    forest, n = model.predictor_.forest, rows.shape[1]
    trees = [naive.unpack(forest, root) for root in forest.roots]
    codes = as_matrix(model.predictor_.encoder.encode(read_features(rows), {}, CpuDevice()))
    values = np.zeros((*rows.shape, len(model.classes_)))
    for own, row in zip(values, codes, strict=True):
        sets = (frozenset(each) for size in range(n + 1) for each in itertools.combinations(range(n), size))
        worth = {known: np.mean([expected_shares(tree, row, known) for tree in trees], axis=0) for known in sets}
        for known, j in itertools.product(worth, range(n)):
            if j not in known:
                own[j] += (worth[known | {j}] - worth[known]) / (n * math.comb(n - 1, len(known)))
    return values


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0, 0.2]))
def test_values_equal_brute_force(seed, share_missing):
    X, y = messy(60, seed, n_noise=2)
    X[np.random.default_rng(seed).random(X.shape) < share_missing] = np.nan
    plain = ForestClassifier(n_estimators=2, random_state=seed).fit(X, y)
    np.testing.assert_allclose(plain.explain(X[:3]).values, brute_force(plain, X[:3]), atol=1e-5)
    ordinal = OrdinalForestClassifier(calibrate=False, **QUICK | {"n_estimators": 2}).fit(X, y)
    expected = brute_force(ordinal, X[:3]) @ ordinal.predictor_.class_scores
    np.testing.assert_allclose(ordinal.explain(X[:3]).values, expected, atol=1e-5)
    np.testing.assert_allclose(ordinal.explain(X).score, ordinal.predict_latent(X), atol=1e-5)


def test_a_calibrated_models_values_hold_its_linear_score_and_sum_to_its_log_odds():
    model = OrdinalForestClassifier(**QUICK | {"n_estimators": 5, "min_node_size": 40}).fit(X, Y)
    found, (forest_slope, linear_slope) = model.explain(X), model.predictor_.calibration.slopes
    np.testing.assert_allclose(found.base_value + found.values.sum(axis=1), found.score, atol=1e-9)
    linear_part = found.values[:2] - forest_slope * brute_force(model, X[:2]) @ model.predictor_.class_scores
    np.testing.assert_allclose(
        linear_part.sum(axis=1), (found.score - forest_slope * model.predict_latent(X))[:2], atol=1e-4
    )
    assert linear_slope > 0
    chances = 1 / (1 + np.exp(found.thresholds - found.score[:, None]))
    assert np.abs(chances - model.predict_cumulative(X)).mean(axis=None) < 0.03


def test_a_path_of_a_hundred_features_stays_exact():
    X = np.vstack([np.eye(120), np.zeros((300, 120))])
    model = ForestClassifier(n_estimators=3, max_features=None, max_samples=3000, random_state=0).fit(X, X.any(axis=1))
    assert model.predictor_.forest.measure_nodes()[1] > 100
    found = model.explain(X[::7])
    np.testing.assert_allclose(found.base_value + found.values.sum(axis=1), model.predict_proba(X[::7]), atol=1e-5)


def test_threads_and_batches_change_nothing():
    model = OrdinalForestClassifier(**QUICK).fit(X, Y)
    together = model.set_params(n_jobs=3).explain(X).values
    np.testing.assert_array_equal(model.set_params(n_jobs=1).explain(X[37:38]).values, together[37:38])


def test_shap_gets_the_values_names_and_rows():
    pytest.importorskip("shap")
    frame = pd.DataFrame(X).add_prefix("x").assign(x2=np.where(X[:, 2] > 0, "yes", "no"))
    found = OrdinalForestClassifier(**QUICK).fit(frame, Y).explain(frame[:4])
    theirs = found.to_shap()[1]
    assert (theirs.feature_names, theirs.data.tolist()) == (list(frame), frame.iloc[1].tolist())
    assert theirs.base_values + theirs.values.sum() == pytest.approx(found.score[1])
