import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import naive
from gpuforest import ForestClassifier, OrdinalForestClassifier, evaluate, metrics
from gpuforest.datasets import make_ordinal

GRADES = np.array(["none", "mild", "bad", "worst"])


def sample(seed):
    rng = np.random.default_rng(seed)
    true = np.append(np.arange(4), rng.integers(4, size=30))
    return true, rng.integers(4, size=34), rng.uniform(0.1, 2, 34), rng.dirichlet(np.ones(4), 34).round(1)


@given(st.integers(0, 1000))
def test_metrics_of_text_labels_equal_scikit_learns_of_numbers(seed):
    true, predicted, weights, _ = sample(seed)
    pair, given = (true, predicted), {"sample_weight": weights}
    indices = [reference.balanced_accuracy_score(true == j, predicted == j, adjusted=True, **given) for j in range(4)]
    expected = {
        metrics.kappa: reference.cohen_kappa_score(*pair, **given),
        metrics.linear_kappa: reference.cohen_kappa_score(*pair, weights="linear", **given),
        metrics.quadratic_kappa: reference.cohen_kappa_score(*pair, weights="quadratic", **given),
        metrics.mae: reference.mean_absolute_error(*pair, **given),
        metrics.macro_sensitivity: reference.recall_score(*pair, average="macro", **given),
        metrics.micro_sensitivity: reference.recall_score(*pair, average="micro", **given),
        metrics.youden: np.mean(indices),
    }
    texts = GRADES[true], GRADES[predicted]
    for metric, value in expected.items():
        assert metric(*texts, class_order=GRADES, **given) == pytest.approx(value)
    assert metrics.youden(*texts, weights={"mild": 2}, **given) == pytest.approx(indices[1])
    np.testing.assert_array_equal(
        metrics.confusion_matrix(*texts, class_order=GRADES), reference.confusion_matrix(*pair)
    )


@given(st.integers(0, 1000))
def test_probability_metrics_equal_their_definitions(seed):
    true, _, weights, chances = sample(seed)
    chances /= chances.sum(axis=1, keepdims=True)
    labels = pd.Categorical(GRADES[true], GRADES, ordered=True)
    found = metrics.rps(labels, chances[:, GRADES.argsort()], sample_weight=weights)
    assert found == pytest.approx(np.average(list(map(naive.rps, chances, true)), weights=weights))
    expected = reference.roc_auc_score(true, chances, multi_class="ovr", sample_weight=weights)
    assert metrics.mean_auc(true, chances, weights, ordinal=False) == pytest.approx(expected)


def test_unknown_order_and_unlabelled_columns_are_errors():
    with pytest.raises(ValueError, match="class_order"):
        metrics.mae(GRADES, GRADES)
    with pytest.raises(ValueError, match=r"classes=model\.classes_"):
        metrics.rps([0, 2], np.full((2, 3), 1 / 3))
    with pytest.raises(ValueError, match="Choose from"):
        metrics.get_scorer("f1")


def test_a_class_that_training_lacked_can_be_scored():
    X, y = make_ordinal(100, n_features=4, n_classes=4, random_state=0)
    model = OrdinalForestClassifier(n_estimators=50, random_state=0).fit(X[y < 3], y[y < 3])
    assert model.score(X, y) == pytest.approx(reference.cohen_kappa_score(y, model.predict(X), weights="linear"))
    assert metrics.get_scorer("mae")(model, X, y) == pytest.approx(-np.abs(y - model.predict(X)).mean())


def test_evaluate_estimates_the_test_score_even_with_copies_and_a_class_of_one_row():
    X, y = make_ordinal(2200, n_features=5, n_classes=3, random_state=0)
    model = OrdinalForestClassifier(
        n_estimators=100, max_features=2, min_node_size=5, class_order=GRADES, random_state=0
    )
    labels = GRADES[np.append(3, y[1:200])]
    table = evaluate(model, np.tile(X[:200], (3, 1)), np.tile(labels, 3))
    truth = model.fit(X[:200], labels).score(X[200:], GRADES[y[200:]])
    assert table.loc["linear_kappa", "value"] == pytest.approx(truth, abs=0.08)
    assert 0 < table.loc["linear_kappa", "std_error"] < 0.1


def test_evaluate_keeps_groups_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 3))[groups] + rng.normal(scale=0.001, size=(240, 3)), rng.integers(2, size=60)[groups]
    model = ForestClassifier(n_estimators=50, random_state=0)
    assert evaluate(model, X, y).loc["auc", "value"] > 0.95
    assert evaluate(model, X, y, groups=groups).loc["auc", "value"] < 0.7
