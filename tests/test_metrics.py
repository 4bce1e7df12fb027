import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn import metrics as reference
from sklearn.model_selection import cross_val_score

import naive
from gpuforest import OrdinalForestClassifier, metrics
from gpuforest.datasets import make_ordinal
from gpuforest.model.objectives import mean_auc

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
    assert mean_auc(true, chances, weights, ordinal=False) == pytest.approx(expected)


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


@given(st.integers(0, 1000))
def test_amae_and_mmae_are_over_the_classes(seed):
    true, predicted, weights, _ = sample(seed)
    errors = [np.average(np.abs(true - predicted)[true == k], weights=weights[true == k]) for k in range(4)]
    given = {"class_order": GRADES, "sample_weight": weights}
    assert metrics.amae(GRADES[true], GRADES[predicted], **given) == pytest.approx(np.mean(errors))
    assert metrics.mmae(GRADES[true], GRADES[predicted], **given) == pytest.approx(np.max(errors))


@pytest.mark.parametrize("prefix", ["", "p_"])
def test_labelled_probabilities_are_read_by_label(prefix):
    true, _, _, chances = sample(0)
    chances /= chances.sum(axis=1, keepdims=True)
    table = pd.DataFrame(chances, columns=GRADES).iloc[:, [2, 0, 3, 1]].add_prefix(prefix)
    assert metrics.rps(GRADES[true], table, class_order=GRADES) == pytest.approx(metrics.rps(true, chances))


def test_a_gap_in_the_labels_is_not_closed_in_silence():
    with pytest.raises(ValueError, match="have gaps"):
        metrics.mae([1, 2, 5], [1, 2, 2])
    assert metrics.mae([1, 2, 5], [1, 2, 2], class_order=range(1, 6)) == pytest.approx(1)


def test_scorers_take_routed_weights():
    X, y = make_ordinal(100, n_features=4, n_classes=3, random_state=0)
    weights, split = np.where(y == 0, 9.0, 1.0), [(np.arange(50), np.arange(50, 100))]
    model = OrdinalForestClassifier(n_estimators=50, random_state=0)
    with config_context(enable_metadata_routing=True):
        scorer = metrics.get_scorer("mae").set_score_request(sample_weight=True)
        model.set_fit_request(sample_weight=False)
        (found,) = cross_val_score(model, X, y, cv=split, scoring=scorer, params={"sample_weight": weights})
    predicted = model.fit(X[:50], y[:50]).predict(X[50:])
    assert -found == pytest.approx(np.average(np.abs(predicted - y[50:]), weights=weights[50:]))
