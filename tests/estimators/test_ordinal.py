"""The ordinal forest through its public interface."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import naive
from gpuforest import ForestClassifier, InputError, OrdinalForestClassifier, metrics
from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import as_matrix
from gpuforest.datasets import make_ordinal
from gpuforest.inputs.features import read_features
from gpuforest.inputs.labels import Labels
from gpuforest.model.decisions import decide, find_pull
from gpuforest.model.objectives import OBJECTIVES, make_objective
from gpuforest.model.scale import latent_scale
from problems import assert_same_models

X_ALL, Y_ALL = make_ordinal(1700, n_features=8, n_classes=4, widths=[0.1, 0.4, 0.35, 0.15], random_state=0)
X, Y, X_TEST, Y_TEST = X_ALL[:200], Y_ALL[:200], X_ALL[200:], Y_ALL[200:]


def published(**overrides):
    small = {"n_sets": 30, "n_prior_estimators": 20, "n_best_sets": 3, "n_estimators": 100, "random_state": 0}
    return OrdinalForestClassifier.published(**small | overrides)


def default(**overrides):
    return OrdinalForestClassifier(**{"n_sets": 100, "n_estimators": 300, "random_state": 0} | overrides)


@pytest.fixture(scope="module")
def model():
    return default().fit(X, Y)


def test_published_has_the_papers_defaults():
    expected = {
        "objective": "youden",
        "decision": "vote",
        "calibrate": False,
        "search": "full",
        "n_sets": 1000,
        "n_prior_estimators": 100,
        "n_best_sets": 10,
        "n_estimators": 5000,
        "n_permutations": 500,
        "max_features": "sqrt",
        "min_node_size": 5,
    }
    assert expected.items() <= OrdinalForestClassifier.published().get_params().items()
    by_rps = OrdinalForestClassifier.published(objective="rps")
    assert (by_rps.decision, by_rps.min_node_size) == ("argmax", 10)


@pytest.mark.parametrize("search", ["full", "none"])
def test_the_published_forest_votes_by_the_mean_of_the_best_sets(search):
    model = published(search=search, n_estimators=15).fit(X, Y)
    scores, borders = np.arange(1.0, 5), np.arange(1.5, 4)
    if search == "full":
        best = np.argsort(-model.candidate_scores_, kind="stable")[:3]
        np.testing.assert_allclose(model.class_widths_, model.candidate_widths_[best].mean(axis=0))
        scores, borders = latent_scale(model.class_widths_)
    forest, encoder = model.predictor_.forest, model.predictor_.encoder
    codes = as_matrix(encoder.encode(read_features(X_TEST[:60]), {}, CpuDevice()))
    trees = [naive.unpack(forest, root) for root in forest.roots]
    counts = np.array([[naive.leaf_of(tree, row) for tree in trees] for row in codes])
    means = counts @ scores / counts.sum(axis=2)
    votes = np.array([np.bincount(np.searchsorted(borders, row, side="right"), minlength=4) for row in means])
    np.testing.assert_array_equal(votes[np.arange(60), model.predict(X_TEST[:60])], votes.max(axis=1))
    np.testing.assert_allclose(model.predict_latent(X_TEST[:60]), means.mean(axis=1), atol=1e-5)
    shares = (counts / counts.sum(axis=2, keepdims=True)).mean(axis=1)
    np.testing.assert_allclose(model.predict_proba(X_TEST[:60]), shares, atol=1e-5)


def test_weighting_one_class_raises_its_sensitivity():
    def sensitivity(weights):
        predicted = published(youden_weights=weights, n_sets=100).fit(X, Y).predict(X_TEST)
        return np.mean(predicted[Y_TEST == 0] == 0)

    assert sensitivity({0: 1}) > sensitivity("proportional") + 0.1


@pytest.mark.parametrize("make", [published, default])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_is_searched_scored_and_beats_guessing(make, objective):
    model = make(objective=objective).fit(X, Y)
    guessing = make(objective=objective).fit(np.zeros_like(X), Y)
    assert np.isfinite(model.candidate_scores_).all()
    assert model.score(X_TEST, Y_TEST) > guessing.score(X_TEST, Y_TEST) + 0.03
    assert model.oob_score_ == pytest.approx(model.score(X_TEST, Y_TEST), abs=0.12)


def test_the_default_beats_the_published_method(model):
    paper = published(n_estimators=300).fit(X, Y)
    assert model.score(X_TEST, Y_TEST) > metrics.linear_kappa(Y_TEST, paper.predict(X_TEST)) + 0.03
    assert metrics.rps(Y_TEST, model.predict_proba(X_TEST)) < metrics.rps(Y_TEST, paper.predict_proba(X_TEST))


def test_another_objective_needs_no_refit(model):
    probabilities = model.predict_proba(X_TEST)
    np.testing.assert_array_equal(model.predict(X_TEST, objective="accuracy"), probabilities.argmax(axis=1))
    np.testing.assert_array_equal(model.predict(X_TEST, objective="mae"), (probabilities.cumsum(axis=1) < 0.5).sum(1))
    costs = np.triu(np.ones((4, 4)), 1) + 9 * np.tril(np.ones((4, 4)), -1)
    np.testing.assert_array_equal(model.predict(X_TEST, objective=costs), (probabilities @ costs).argmin(axis=1))


def test_a_cost_matrix_scores_as_its_negative_mean():
    costs = np.abs(np.arange(4)[:, None] - np.arange(4)) * [[1], [1], [1], [5]]
    model = default(objective=costs).fit(X, Y)
    assert model.score(X_TEST, Y_TEST) == pytest.approx(-costs[Y_TEST, model.predict(X_TEST)].mean())


@given(st.integers(0, 500), st.sampled_from(["kappa", "linear_kappa", "quadratic_kappa"]))
def test_the_kappa_decision_maximises_expected_kappa(seed, name):
    probabilities = np.random.default_rng(seed).dirichlet([0.5, 1, 0.3], size=5)
    shares = probabilities.mean(axis=0)
    objective = make_objective(name, None, Labels(np.arange(3), np.arange(3)), shares)

    def ratio(chosen):
        return (probabilities @ objective.weights)[range(5), chosen].sum() / (shares @ objective.weights)[chosen].sum()

    best = min(ratio(list(chosen)) for chosen in itertools.product(range(3), repeat=5))
    pull = find_pull(probabilities, np.ones(5), objective, shares)
    assert pull == pytest.approx(min(best, 0.9))
    assert best > 0.9 or ratio(decide(probabilities, objective, shares, pull)) == pytest.approx(best)


def test_the_shared_search_ranks_sets_like_the_full_one():
    full, shared = (default(search=search, n_sets=60).fit(X, Y).candidate_scores_ for search in ("full", "shared"))
    assert np.corrcoef(full, shared)[0, 1] > 0.9


def test_the_trees_carry_what_no_linear_score_can():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    y = np.digitize(X[:, 0] * X[:, 1], [-0.3, 0.3])
    model = default().fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.8
    assert default(max_depth=1).fit(X[:800], y[:800]).score(X[800:], y[800:]) < 0.3


@pytest.mark.parametrize("make", [published, default])
def test_the_seed_decides_the_model_whatever_the_threads(make):
    assert_same_models(make(n_jobs=1).fit(X, Y), make(n_jobs=3).fit(X, Y), X_TEST)
    unseeded = [make(random_state=None).fit(X, Y).predict_proba(X) for _ in range(2)]
    assert not np.array_equal(*unseeded)


@pytest.mark.parametrize("n_classes", [4, 12])
def test_a_row_predicts_the_same_alone(n_classes):
    X, y = make_ordinal(200, n_features=20, n_classes=n_classes, random_state=0)
    model = default().fit(X, y)
    for predict in (model.predict_proba, model.predict, model.predict_latent):
        np.testing.assert_array_equal(np.concatenate([predict(row[None]) for row in X[:30]]), predict(X)[:30])


@pytest.mark.parametrize("importance", ["rps", "accuracy"])
def test_importance_finds_the_influential_features(importance):
    y = np.digitize(X[:, 2] + X[:, 5], [-1, 1])
    model = published(importance=importance).fit(X, y)
    clear = model.feature_importances_ > 0.1 * model.feature_importances_.max()
    assert np.flatnonzero(clear).tolist() == [2, 5]


def test_tied_features_are_used_equally():
    counts = published(search="none", max_features=None, n_estimators=300).fit(X[:, [0] * 4], Y).split_counts_
    np.testing.assert_allclose(counts / counts.sum(), 0.25, atol=0.02)


def test_feature_weights_count_by_ratio_and_a_forced_feature_needs_none():
    weights = np.array([0, 0, 1, 2, 3, 4, 5, 6])
    first, second = (default(feature_weights=scale * weights).fit(X, Y) for scale in (1, 1e-7))
    assert_same_models(first, second, X_TEST)
    np.testing.assert_array_equal(first.predict_proba(X), first.predict_proba(X * (weights > 0)))
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    forced = published(feature_weights={"a": 0, "b": 0}, always_split=["a"]).fit(frame, Y)
    assert forced.split_counts_[0] > 0 == forced.split_counts_[1]


def test_rows_of_weight_zero_are_dropped_and_weights_count_by_ratio():
    weights = np.tile([1.0, 3, 0, 2], 50)
    kept = weights > 0
    with_zeros, without = default().fit(X, Y, weights), default().fit(X[kept], Y[kept], weights[kept] * 1024)
    np.testing.assert_array_equal(with_zeros.predict_proba(X), without.predict_proba(X))
    assert np.isnan(with_zeros.oob_proba_[~kept]).all()


def test_weights_move_the_probabilities():
    model = default().fit(np.zeros((200, 1)), Y, np.where(Y == 0, 9.0, 1.0))
    assert model.predict_proba([[0]])[0, 0] == pytest.approx(9 * np.sum(Y == 0) / (200 + 8 * np.sum(Y == 0)), abs=0.02)


def test_class_weights_are_row_weights_and_lift_rare_classes(model):
    by_class = default(class_weight={0: 4, 3: 2}).fit(X, Y)
    assert_same_models(by_class, default().fit(X, Y, np.array([4, 1, 1, 2])[Y]), X_TEST)
    plain, balanced = (default(objective="accuracy", class_weight=each).fit(X, Y) for each in (None, "balanced"))
    lowest = X_TEST[Y_TEST == 0]
    assert np.mean(balanced.predict(lowest) == 0) > np.mean(plain.predict(lowest) == 0) + 0.1


def test_heavy_rows_still_get_out_of_bag_and_calibrate():
    X, latent = X_ALL, X_ALL[:, 0] + np.random.default_rng(0).normal(size=len(X_ALL))
    y = (latent > 2.6).astype(int)
    balanced = np.where(y, 1 / y.mean(), 1 / (1 - y.mean()))
    model = default(objective="accuracy").fit(X[:1000], y[:1000], balanced[:1000])
    assert not np.isnan(model.oob_proba_).any()
    assert model.score(X[1000:], y[1000:], balanced[1000:]) > 0.75


@pytest.mark.parametrize(("n_rows", "n_groups"), [(20, 20), (100, 8)])
def test_the_linear_score_does_not_leak_on_wide_noise(n_rows, n_groups):
    groups = np.arange(n_rows) % n_groups
    tables = (np.random.default_rng(seed).normal(size=(n_rows, 500)) for seed in range(5))
    assert np.mean([default().fit(noise, groups % 4, groups=groups).oob_score_ for noise in tables]) < 0.15


def test_one_huge_heavy_group_leaves_no_bag_empty():
    groups = np.append(np.zeros(20_000, int), np.arange(1, 5001))
    X, y = make_ordinal(25_000, n_features=3, random_state=0)
    model = published(search="none", n_estimators=10, max_depth=2).fit(X, y, np.where(groups, 1e-4, 1), groups)
    assert np.isfinite(model.predict_proba(X[:5])).all()


def test_a_labelled_cost_matrix_is_read_by_its_labels(model):
    costs = pd.DataFrame(np.random.default_rng(0).random((4, 4)) * (1 - np.eye(4)))
    np.testing.assert_array_equal(
        model.predict(X, objective=costs.loc[[2, 0, 3, 1], [1, 3, 0, 2]]), model.predict(X, objective=costs.to_numpy())
    )
    with pytest.raises(ValueError, match="labelled cost matrix"):
        model.predict(X, objective=costs.add_prefix("class"))


def test_groups_keep_near_copies_from_flattering_the_oob_score():
    rng = np.random.default_rng(0)
    noisy = np.tile(X[:100], (3, 1)) + rng.normal(scale=0.01, size=(300, 8))
    y = np.tile(rng.permutation(Y[:100]), 3)
    assert default().fit(noisy, y).oob_score_ > 0.8
    assert default().fit(noisy, y, groups=np.tile(np.arange(100), 3)).oob_score_ < 0.2


def test_a_group_column_survives_searches_and_pipelines():
    rng, patients = np.random.default_rng(0), np.tile(np.arange(60), 4)
    frame = pd.DataFrame(X[patients] + rng.normal(scale=0.01, size=(240, 8))).add_prefix("x")
    y, named = rng.permutation(Y[:60])[patients], frame.assign(patient=[f"p{i}" for i in patients])
    forest, expected = default(group_column="patient"), default().fit(frame, y, groups=patients)
    search = GridSearchCV(make_pipeline(forest), {}, cv=GroupKFold(2)).fit(named, y, groups=patients)
    found = search.best_estimator_[-1]
    assert_same_models(found, expected, frame)
    assert found.oob_score_ < 0.25
    np.testing.assert_array_equal(found.predict_proba(named), expected.predict_proba(frame))
    by_place = default(group_column=0).fit(matrix := np.column_stack([patients, frame]), y)
    np.testing.assert_array_equal(by_place.predict_proba(matrix), expected.predict_proba(frame))
    with pytest.raises(InputError, match="divide the rows differently"):
        forest.fit(named, y, groups=np.arange(240) // 4)


def test_a_tripled_table_gives_the_model_of_the_original(model):
    tripled = default().fit(np.tile(X, (3, 1)), np.tile(Y, 3))
    np.testing.assert_array_equal(tripled.predict_proba(X_TEST), model.predict_proba(X_TEST))
    assert (tripled.oob_score_, len(tripled.oob_proba_)) == (model.oob_score_, 600)
    assert "400 rows were merged" in tripled.summary()


def hard_case(name, seed):
    X, y = make_ordinal(1200, n_features=6, n_classes=3, random_state=seed)
    rng, train = np.random.default_rng(seed), np.arange(100)
    if name == "twenty rows":
        train = np.concatenate([np.flatnonzero(y == k)[:size] for k, size in enumerate([7, 7, 6])])
    elif name == "a class of one row":
        X, y = X[y < 2], y[y < 2]
        y[X[:, 0] > 2.3], y[:100], y[0], X[0, 0] = 2, np.minimum(y[:100], 1), 2, 3
    elif name == "separable":
        X[:, 0] = y + rng.uniform(0, 0.5, len(y))
    elif name == "noise":
        y = rng.permutation(y)
    return X[train], y[train], X[200:], y[200:]


@pytest.mark.parametrize("name", ["twenty rows", "a class of one row", "separable", "noise"])
def test_the_default_is_safe_on_hard_cases(name):
    losses, gaps = [], []
    for seed in range(4):
        X, y, X_test, y_test = hard_case(name, seed)
        ours, plain = default().fit(X, y), ForestClassifier(n_estimators=300, random_state=0).fit(X, y)
        both = ours.predict_proba(X_test), plain.predict_proba(X_test)
        losses.append(
            [[metrics.rps(y_test, found, classes=range(3)), log_loss(y_test, found, labels=range(3))] for found in both]
        )
        gaps.append(ours.oob_score_ - ours.score(X_test, y_test))
    ours, plain = np.mean(losses, axis=0)
    assert (ours <= plain).all()
    assert abs(np.mean(gaps)) < 0.12


@pytest.mark.filterwarnings("ignore:No row was ever out of bag")
@pytest.mark.parametrize("make", [published, default])
@pytest.mark.parametrize(
    ("X", "y", "overrides"),
    [
        (X, Y > 1, {}),
        (X[:2], [0, 1], {}),
        (X[:3], [0, 1, 2], {"replace": False}),
        (np.ones((20, 3)), Y[:20], {}),
        (np.full((20, 2), np.nan), Y[:20], {}),
        (X, Y, {"n_estimators": 1, "n_prior_estimators": 1}),
        (X[:8], Y[:8], {"max_samples": 5000}),
        (X, np.arange(200) // 2, {"max_features": 2, "min_node_size": 5}),
    ],
    ids=["two classes", "two rows", "three rows", "constant", "all missing", "one tree", "never OOB", "100 classes"],
)
def test_awkward_data_works(make, X, y, overrides):
    model = make(**overrides).fit(X, y)
    chances, true = model.predict_proba(X), np.searchsorted(model.classes_, y)
    shares = np.tile(np.bincount(true) / len(true), (len(true), 1))
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert metrics.rps(true, chances) < metrics.rps(true, shares) + 0.03  # never much worse than knowing nothing
    assert np.isfinite(model.feature_importances_).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_sets": 5, "n_best_sets": 6}, "n_best_sets=6 is more than n_sets=5"),
        ({"n_estimators": 0}, "n_estimators must be a whole number from 1"),
        ({"n_estimators": 10**6}, "n_estimators must be a whole number from 1 to 262,143"),
        ({"objective": "f1"}, "objective must be 'linear_kappa'"),
        ({"objective": np.eye(3)}, "4 x 4 matrix"),
        ({"youden_weights": {7: 1}}, "youden_weights names 7"),
        ({"class_weight": {9: 1}}, "class_weight names 9"),
        ({"class_weight": {0: 0}}, "no weight"),
        ({"group_column": "ward"}, "not a column"),
        ({"max_features": 1.5}, "max_features must be"),
        ({"replace": False, "max_samples": 1.0}, "leaves none out of bag"),
        ({"feature_weights": [1, 2]}, "one number for each feature"),
        ({"feature_weights": np.zeros(8)}, "At least one must be positive"),
        ({"always_split": ["age"]}, "always_split names 'age'"),
        ({"backend": "gpu"}, "backend must be 'auto', 'cpu', 'cuda' or 'cuml'"),
    ],
)
def test_bad_parameters_are_refused_before_any_tree_and_keep_the_old_fit(parameters, message, monkeypatch):
    model = published().fit(X, Y)
    before = model.predict_proba(X)
    monkeypatch.delattr(CpuDevice, "grow_trees")
    with pytest.raises(InputError, match=message):
        model.set_params(**parameters).fit(X, Y)
    np.testing.assert_array_equal(model.set_params(backend="cpu").predict_proba(X), before)


def test_progress_goes_to_stderr_only_when_wanted(capsys):
    published().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    published(verbose=True).fit(X, Y)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Width search" in err
    assert "/600" in err
