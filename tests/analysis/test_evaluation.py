import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpuforest import ForestClassifier, InputError, OrdinalForestClassifier, compare, evaluate, metrics
from gpuforest.analysis.measures import Aims, Predictions, measure
from problems import messy

X, Y = messy(200)
GRADES = np.array(["none", "mild", "bad", "worst"])


def forest(**options):
    quick = {"n_sets": 10, "n_estimators": 60, "max_features": 2, "min_node_size": 8, "random_state": 0}
    return OrdinalForestClassifier(**quick | options)


def test_intervals_cover_the_score_on_new_rows_from_fifty_rows():
    (X_new, y_new), covers = messy(4000, seed=999), []
    for seed in range(50):
        X, y = messy(50, seed)
        model = ForestClassifier(n_estimators=50, importance=None, random_state=0).fit(X, y > 1)
        truth = [roc_auc_score(y_new > 1, model.predict_proba(X_new)[:, 1]), model.score(X_new, y_new > 1)]
        table = evaluate(model, X, y > 1).loc[["auc", "accuracy"]]
        covers.append((table["low"] <= truth) & (truth <= table["high"]))
    assert np.mean(covers, axis=0).min() >= 0.9


def test_influences_are_the_slopes_of_the_measures_in_the_weights():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(4), 200) + np.eye(4)[Y] * rng.random((200, 1))
    predictions = Predictions(chances.argmax(axis=1), chances / chances.sum(axis=1, keepdims=True))
    weights, push = rng.uniform(0.5, 2, 200), rng.normal(size=200) * 1e-6
    before, after = (
        measure(Aims(np.arange(4), True), Y, predictions, each) for each in (weights, weights * (1 + push))
    )
    for name in before.keys() - {"calibration_slope"}:
        assert after[name].value - before[name].value == pytest.approx(before[name].influence @ push, rel=1e-3), name


def test_on_many_rows_an_interval_is_little_wider_than_a_bootstraps():
    table, rows = evaluate(LogisticRegression(), *messy(2000), return_predictions=True)
    samples = (rows.sample(frac=1, replace=True, random_state=seed) for seed in range(200))
    spread = np.std([metrics.linear_kappa(each["true"], each["prediction"]) for each in samples])
    assert 1 < (table["high"] - table["low"])["linear_kappa"] / (2 * 1.96 * spread) < 1.5


def test_the_table_is_that_of_the_predictions():
    weights = np.arange(200) % 4
    options = {"n_repeats": 2, "sample_weight": weights, "return_predictions": True}
    table, rows = evaluate(forest(class_order=GRADES), X, GRADES[Y], **options)
    assert rows["row"].tolist() == 2 * np.flatnonzero(weights).tolist()
    repeats, given = [each for _, each in rows.groupby("repeat")], {"sample_weight": weights[weights > 0]}
    assert repeats[0]["fold"].tolist() != repeats[1]["fold"].tolist()
    for name in ("linear_kappa", "amae", "rps"):
        columns = [f"p_{label}" for label in GRADES] if name == "rps" else "prediction"
        found = [getattr(metrics, name)(each["true"], each[columns], class_order=GRADES, **given) for each in repeats]
        assert table.loc[name, "value"] == pytest.approx(np.mean(found))
    assert "mean_cumulative_auc" in table.index


def test_the_calibration_slope_is_a_logistic_regressions():
    X, y = messy(1500)
    table, rows = evaluate(LogisticRegression(C=0.003), X, y > 1, return_predictions=True)
    expected = sm.Logit(rows["true"], sm.add_constant(logit(rows["p_True"]))).fit(disp=False).params.iloc[1]
    assert table.loc["calibration_slope", "value"] == pytest.approx(expected, rel=0.01)
    assert table.loc["calibration_slope", "low"] > 1


def test_any_classifier_will_do():
    piped = make_pipeline(StandardScaler(), forest(class_order=GRADES))
    assert evaluate(piped, X, GRADES[Y], sample_weight=np.ones(200)).loc["linear_kappa", "low"] > 0.2
    table = evaluate(RidgeClassifier(), X, GRADES[Y], class_order=GRADES)
    assert "mae" in table.index and "rps" not in table.index
    assert "mean_one_vs_rest_auc" in evaluate(RandomForestClassifier(10), X, GRADES[Y]).index
    with pytest.raises(InputError, match="takes no sample_weight"):
        evaluate(KNeighborsClassifier(), X, Y, sample_weight=np.ones(200))


def test_copies_and_a_class_of_one_row_leave_the_estimate_honest():
    labels, (X_new, y_new) = np.append(4, Y[1:]), messy(2000, seed=1)
    row = evaluate(forest(), np.tile(X, (3, 1)), np.tile(labels, 3)).loc["linear_kappa"]
    assert row["low"] < forest().fit(X, labels).score(X_new, y_new) < row["high"]
    assert row["std_error"] == pytest.approx(evaluate(forest(), X, labels).loc["linear_kappa", "std_error"], rel=0.1)


def test_groups_stay_together_and_count_once():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 3))[groups] + rng.normal(scale=0.001, size=(240, 3)), rng.integers(2, size=60)[groups]
    model = ForestClassifier(n_estimators=50, random_state=0)
    assert evaluate(model, X, y).loc["auc", "value"] > 0.95
    table = evaluate(model, X, y, groups=groups)
    assert table.loc["auc", "low"] < 0.5 < table.loc["auc", "high"]
    assert table.loc["accuracy", "std_error"] > 0.5 / np.sqrt(60)
    pd.testing.assert_frame_equal(evaluate(model.set_params(group_column=3), np.column_stack([X, groups]), y), table)


def test_a_comparison_is_paired_and_has_its_baselines():
    X = np.random.default_rng(0).normal(size=(500, 3))
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] / 2, [-0.5, 0.5])
    table = compare({"ours": forest(), "twin": forest(random_state=1)}, X, y).xs("rps", level="metric")
    assert table.index.tolist() == ["ours", "twin", "proportional odds", "class shares"]
    assert table.loc["ours", "value"] == evaluate(forest(), X, y).loc["rps", "value"]
    twin, odds = table.loc["twin"], table.loc["proportional odds"]
    assert twin["difference_high"] - twin["difference_low"] < (twin["high"] - twin["low"]) / 2
    assert odds["difference_low"] > 0 and odds["p_value"] < 1e-6 and odds["value"] < table.loc["class shares", "low"]
