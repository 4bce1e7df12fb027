import numpy as np
import pytest

from gpuforest import OrdinalForestClassifier
from gpuforest.fitting import search
from problems import messy, workspace_of

X, Y = messy(1500)


def default(**overrides):
    return OrdinalForestClassifier(**{"n_sets": 50, "importance": None, "random_state": 0} | overrides)


def test_noise_gets_large_nodes_and_a_clean_pattern_small_ones():
    rng = np.random.default_rng(0)
    noisy = np.digitize(X[:, 0] + rng.normal(scale=4, size=1500), [-2, 2])
    clean = (X[:, 0] > 0).astype(int) + ((X[:, 3] > 0) ^ (X[:, 4] > 0))
    assert default().fit(X, noisy).tree_settings_[0]["min_node_size"] >= 75
    assert default().fit(X, clean).tree_settings_[0]["min_node_size"] <= 30


def test_one_feature_among_many_useless_gets_many_candidates():
    wide = np.random.default_rng(0).normal(size=(600, 100))
    assert default().fit(wide, np.digitize(np.abs(wide[:, 0]), [0.4, 1])).tree_settings_[0]["max_features"] == 40


def test_given_settings_are_not_tuned():
    assert set(default(max_features=3).fit(X, Y).tuning_["max_features"]) == {3}
    assert set(default(min_node_size=7).fit(X, Y).tuning_["min_node_size"]) == {7}
    fixed = default(max_features=0.5, min_node_size=7).fit(X, Y)
    assert (fixed.tuning_, fixed.tree_settings_) == (None, [{"max_features": 3, "min_node_size": 7}])


def test_the_errors_of_few_trees_are_those_of_many(monkeypatch):
    def errors():
        return default().fit(X, Y).tuning_.sort_values(["max_features", "min_node_size"])["oob_error"].to_numpy()

    monkeypatch.setattr("gpuforest.fitting.tuning.ROWS_TIMES_HALF", 0)
    few = errors()
    monkeypatch.setattr("gpuforest.fitting.tuning.FEWEST_IN_HALF", 200)
    monkeypatch.setattr("gpuforest.fitting.tuning.MOST_IN_HALF", 200)
    assert abs(np.mean(few - errors())) < 0.015


def test_trees_are_many_where_they_are_cheap_and_few_where_more_do_not_pay():
    wide = default().fit(np.random.default_rng(0).normal(size=(80, 500)), Y[:80])
    assert len(wide.predictor_.forest.roots) == 1000
    assert len(default().fit(*messy(30_000)).predictor_.forest.roots) < 300


def test_a_large_table_is_tuned_on_a_sample_and_gets_capped_draws_and_larger_nodes(monkeypatch):
    monkeypatch.setattr("gpuforest.fitting.tuning.SAMPLE_ROWS", 300)
    monkeypatch.setattr("gpuforest.fitting.tuning.FOREST_BYTES", 50_000)
    monkeypatch.setattr("gpuforest.fitting.plan.AUTO_MOST_DRAWS", 500)
    model = default(max_features=3, n_estimators=300).fit(X, Y)
    assert model.tree_settings_[0]["min_node_size"] > model.tuning_["min_node_size"][0]
    assert model.predictor_.forest.nodes.nbytes < 50_000
    assert default(max_depth=1, n_estimators=1).fit(X, Y).predictor_.forest.leaf_counts.sum() == 500


def test_the_widths_fall_back_on_the_shares_unless_the_search_clearly_wins(monkeypatch):
    model = default().fit(X, Y)
    searched = model.fitted_.ordinal.search.widths
    np.testing.assert_allclose(model.class_widths_, np.bincount(Y) / 1500)
    assert not np.allclose(searched, model.class_widths_, atol=0.01)
    np.testing.assert_array_equal(default(decision="vote", search="shared").fit(X, Y).class_widths_, searched)
    monkeypatch.setattr(search, "is_clearly_better", lambda *_: True)
    np.testing.assert_array_equal(default().fit(X, Y).class_widths_, searched)


@pytest.mark.parametrize(("edge", "most", "least"), [(0.0, 4, 0), (0.3, 40, 38)])
def test_clearly_better_is_a_paired_test(edge, most, least):
    workspace, rng = workspace_of(default(), X[:300], Y[:300]), np.random.default_rng(0)
    truth = np.eye(4)[Y[:300]]
    wins = sum(
        search.is_clearly_better(rng.random((300, 4)) + edge * truth, rng.random((300, 4)), workspace)
        for _ in range(40)
    )
    assert least <= wins <= most
