"""Being a good scikit-learn citizen."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuforest import ForestClassifier, OrdinalForestClassifier, TopFeatureSelector, metrics
from gpuforest.datasets import make_ordinal
from problems import assert_same_models

X, Y = make_ordinal(120, n_features=6, n_classes=3, random_state=0)
SMALL = {"n_sets": 12, "n_prior_estimators": 10, "n_estimators": 40, "random_state": 0}


def expected_failures(estimator):
    bootstrap = "a weight is a chance of being drawn, so a weight of two differs from two rows by chance"
    failures = {f"check_sample_weight_equivalence_on_{kind}_data": bootstrap for kind in ("dense", "sparse")}
    if isinstance(estimator, OrdinalForestClassifier):
        failures["check_classifiers_classes"] = "three text labels with no order are an error"
        if estimator.objective != "accuracy":
            failures["check_classifiers_train"] = "the class that serves the objective is not always the likeliest"
    return failures


@parametrize_with_checks(
    [
        OrdinalForestClassifier(objective="accuracy", min_node_size=2, **SMALL),
        OrdinalForestClassifier(max_features=2, min_node_size=2, **SMALL),
        OrdinalForestClassifier.published(**SMALL),
        ForestClassifier(n_estimators=40, random_state=0),
        TopFeatureSelector(ForestClassifier(n_estimators=20, random_state=0), k=2),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_grid_search_in_processes_equals_one_in_this_process():
    grades = np.array(["low", "medium", "high"])
    pipeline = make_pipeline(StandardScaler(), OrdinalForestClassifier(class_order=grades, **SMALL))
    grid = {"ordinalforestclassifier__min_node_size": [3, 30]}
    here, there = (
        GridSearchCV(pipeline, grid, scoring=metrics.get_scorer("rps"), cv=2, n_jobs=n_jobs).fit(X, grades[Y])
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(here.cv_results_["mean_test_score"], there.cv_results_["mean_test_score"])
    assert -0.15 < here.best_score_ < 0


def test_fits_and_predictions_in_threads_do_not_disturb_each_other():
    model = OrdinalForestClassifier(**SMALL).fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        for twin in pool.map(lambda _: clone(model).fit(X, Y), range(4)):
            assert_same_models(twin, model, X)
        for found in pool.map(model.predict_proba, [X] * 8):
            np.testing.assert_array_equal(found, model.predict_proba(X))


def test_a_pickle_is_the_same_before_and_after_predicting():
    model = OrdinalForestClassifier(**SMALL).fit(X, Y)
    size = len(pickle.dumps(model))
    assert_same_models(pickle.loads(pickle.dumps(model)), model, X)
    assert len(pickle.dumps(model)) == pytest.approx(size, abs=100)


def test_the_plain_forest_is_as_accurate_as_scikit_learns_on_ten_classes():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (
        cross_val_score(kind(n_estimators=150, random_state=0), X, y, cv=3).mean()
        for kind in (ForestClassifier, RandomForestClassifier)
    )
    assert ours > theirs - 0.01
