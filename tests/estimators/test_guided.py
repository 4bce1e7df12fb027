"""The co-data guided forest."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from gpuforest import (
    CoDataForestClassifier,
    ForestClassifier,
    OrdinalForestClassifier,
    TopFeatureSelector,
    UnguidedWarning,
    evaluate,
    load,
)
from gpuforest.backends.engine import Engine
from gpuforest.datasets import make_codata

X_ALL, Y_ALL, CODATA = make_codata(700, n_features=2000, random_state=0)
X, Y, X_TEST, Y_TEST = X_ALL[:120], Y_ALL[:120], X_ALL[120:], Y_ALL[120:]


def guided(codata=CODATA, **overrides):
    forest = ForestClassifier(n_estimators=400, max_features="ceil_sqrt", min_node_size=2, importance=None)
    return CoDataForestClassifier(codata, **{"forest": forest, "random_state": 0} | overrides)


def auc(model):
    return roc_auc_score(Y_TEST, model.predict_proba(X_TEST)[:, 1])


@pytest.mark.parametrize("usage", ["splits", "importance"])
def test_informative_codata_lift_the_test_auc(usage):
    model = CoDataForestClassifier(CODATA, relations={"pval": "decreasing"}, usage=usage, random_state=0).fit(X, Y)
    assert auc(model) > auc(model.base_forest_) + 0.04
    assert model.screening_.loc["pval", "kept"]


def test_the_weights_are_the_excess_over_gamma_and_only_those_features_are_used():
    model = CoDataForestClassifier.published(CODATA, gamma=1.1, random_state=0).fit(X, Y)
    excess = np.maximum(model.codata_probabilities_ - 1.1 / 2000, 0)
    np.testing.assert_allclose(model.feature_weights_, excess / excess.sum(), atol=1e-9)
    assert not model.split_counts_[excess == 0].any()
    assert not hasattr(model, "oob_score_")
    assert "not shown" in model.summary()


@pytest.mark.filterwarnings("ignore::gpuforest.UnguidedWarning")
def test_shuffled_codata_cost_next_to_nothing():
    shuffles = (CODATA.sample(frac=1, random_state=seed).reset_index(drop=True) for seed in range(30))
    models = [guided(codata).fit(X, Y) for codata in shuffles]
    assert np.mean([auc(model.base_forest_) - auc(model) for model in models]) < 0.01


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"codata": np.ones(2000)}, "passed the screening"),
        ({"codata": np.ones(2000), "screening": None}, "do not tell the features apart"),
        ({"gamma": 50}, "leaves no feature"),
    ],
)
def test_codata_with_nothing_to_say_give_the_base_forest_and_say_so(overrides, reason):
    with pytest.warns(UnguidedWarning, match=reason):
        model = guided(**overrides).fit(X, Y)
    assert model.forest_ is model.base_forest_
    assert model.gamma_ is None


@pytest.mark.parametrize(("tune_by", "best"), [("auc", "idxmax"), ("brier", "idxmin"), ("rps", "idxmin")])
def test_gamma_is_tuned_and_gives_the_model_of_that_gamma(tune_by, best):
    model = guided(gamma=[0, 1, 1.3, 99], tune_by=tune_by).fit(X, Y)
    path = model.gamma_path_.set_index("gamma")
    assert path.index.tolist() == [0, 1, 1.3]
    assert model.gamma_ == getattr(path[f"optimistic_oob_{tune_by}"], best)()
    np.testing.assert_array_equal(model.predict_proba(X), guided(gamma=model.gamma_).fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("codata", [CODATA, CODATA[["in_list"]]], ids=["distinct", "tied"])
def test_n_keep_keeps_exactly_that_many(codata):
    assert np.count_nonzero(guided(codata, n_keep=25).fit(X, Y).feature_weights_) == 25


def test_only_permuting_the_outcome_exposes_codata_that_track_the_number_of_values():
    rng = np.random.default_rng(0)
    is_binary = np.arange(200) % 2 == 0
    noise = np.where(is_binary, rng.integers(2, size=(80, 200)), rng.normal(size=(80, 200)))
    options = {"codata": is_binary, "n_permutations": 39}
    for screening in ("parametric", "permute_codata"):
        assert guided(screening=screening, **options).fit(noise, Y[:80]).screening_["kept"].all()
    with pytest.warns(UnguidedWarning):
        guided(screening="permute_outcome", **options).fit(noise, Y[:80])
    assert guided(screening="permute_outcome", n_permutations=19).fit(X, Y).screening_.loc["pval", "p_value"] == 0.05


@pytest.mark.filterwarnings("ignore::gpuforest.UnguidedWarning")
def test_the_outcome_is_permuted_between_groups_that_share_it():
    groups, marks, passed = np.arange(72) // 6, np.arange(100) < 50, []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(72, 100)) + 3 * marks * rng.normal(size=(12, 100))[groups]
        model = guided(marks, screening="permute_outcome", n_permutations=19).fit(X, groups % 2, groups=groups)
        passed.append(model.screening_["kept"].all())
    assert sum(passed) <= 1


def test_codata_are_matched_by_name():
    names = [f"gene{j}" for j in range(2000)]
    frame, named = pd.DataFrame(X, columns=names), CODATA.set_axis(names)
    np.testing.assert_array_equal(
        guided(named[::-1]).fit(frame, Y).feature_weights_, guided().fit(X, Y).feature_weights_
    )
    with pytest.raises(ValueError, match="lacks 1900 of the 2000 features: 'gene100'"):
        guided(named[:100]).fit(frame, Y)
    with pytest.raises(ValueError, match="X has no names to match"):
        guided(named).fit(X, Y)


@pytest.mark.parametrize("its_codata", ["none", "poor"])
def test_the_best_feature_is_kept_whatever_its_codata(its_codata):
    frame = pd.DataFrame(X_ALL).add_prefix("g").assign(age=1.5 * Y_ALL + np.random.default_rng(0).normal(size=700))
    codata = CODATA[["pval"]].add_prefix("g", axis=0)
    codata = codata if its_codata == "none" else pd.concat([codata, pd.DataFrame({"pval": [0.99]}, ["age"])])
    model = guided(codata).fit(frame[:120], Y)
    base, own = (roc_auc_score(Y_TEST, each.predict_proba(frame[120:])[:, 1]) for each in (model.base_forest_, model))
    assert model.split_counts_[-1] > np.quantile(model.split_counts_, 0.99)
    assert own > base
    if its_codata == "poor":
        assert guided(codata, guarded=False, relations="decreasing").fit(frame[:120], Y).feature_weights_[-1] == 0


@pytest.mark.filterwarnings("ignore::gpuforest.UnguidedWarning")
def test_the_p_value_is_about_the_outcome_and_the_papers_only_about_use():
    is_binary, found = np.arange(200) % 2 == 0, []
    for rng in map(np.random.default_rng, range(30)):
        noise = np.where(is_binary, rng.integers(2, size=(60, 200)), rng.normal(size=(60, 200)))
        found.append((model := guided(is_binary, random_state=rng).fit(noise, Y[:60])).screening_.iloc[0])
    found = pd.DataFrame(found)
    assert found["usage_p_value"].max() < 1e-6
    assert (found["p_value"] <= 0.05).sum() <= 3
    assert "e-" not in model.summary().partition("Co-data")[2]
    assert guided(forest=None).fit(X_ALL[:250], Y_ALL[:250]).screening_.loc["pval", "p_value"] == 1 / 40


def test_an_anndata_gives_its_names_and_its_var():
    anndata = pytest.importorskip("anndata")
    frame, var = pd.DataFrame(X).add_prefix("g").add_prefix("s", axis=0), CODATA.add_prefix("g", axis=0)
    annotated = anndata.AnnData(sparse.csr_matrix(X), pd.DataFrame(index=frame.index), var)
    model, expected = guided(None).fit(annotated, Y), guided(var).fit(frame, Y)
    assert model.feature_names_in_.tolist() == list(frame)
    np.testing.assert_array_equal(model.predict_proba(annotated[:, ::-1]), expected.predict_proba(frame))
    annotated.obs["patient"] = np.arange(120) // 2
    by_column = guided(None, group_column="patient").fit(annotated[:100], Y[:100])
    expected.fit(frame[:100], Y[:100], groups=np.arange(100) // 2)
    np.testing.assert_array_equal(by_column.predict_proba(frame), expected.predict_proba(frame))
    with pytest.raises(ValueError, match="no co-data"):
        guided(None).fit(frame, Y)


def test_an_ordinal_forest_searches_once_and_gains(monkeypatch):
    X, y, codata = make_codata(600, n_features=400, n_classes=4, random_state=1)
    searches, score_sets = [], Engine.score_sets
    monkeypatch.setattr(Engine, "score_sets", lambda *given: searches.append(1) or score_sets(*given))
    forest = OrdinalForestClassifier(search="full", n_sets=20, n_estimators=300, max_features="sqrt")
    model = guided(codata, forest=forest, gamma=[0.5, 1, 1.2]).fit(X[:150], y[:150])
    assert len(searches) == 1
    assert model.score(X[150:], y[150:]) > model.base_forest_.score(X[150:], y[150:]) + 0.03
    np.testing.assert_array_equal(model.predict(X, objective="accuracy"), model.predict_proba(X).argmax(axis=1))
    assert np.corrcoef(model.predict_latent(X), y)[0, 1] > 0.5
    assert not hasattr(forest, "classes_")


def test_cross_validation_repeats_every_step():
    first, second = cross_validate(guided(), X, Y, cv=2, return_estimator=True)["estimator"]
    assert not np.array_equal(first.feature_weights_, second.feature_weights_)
    row = evaluate(guided(), X_ALL[:250], Y_ALL[:250]).loc["auc"]
    assert row["change"] == row["value"] - row["base"] > row["change_std_error"]


def test_selection_works_in_a_pipeline_on_named_columns():
    frame = pd.DataFrame(X).add_prefix("g")
    selector = TopFeatureSelector(guided(), k=30)
    pipeline = make_pipeline(selector, ForestClassifier(n_estimators=200, random_state=0)).fit(frame, Y)
    counts, kept = selector.estimator_.split_counts_, selector.get_support()
    assert counts[kept].min() >= counts[~kept].max()
    assert (
        pipeline[-1].feature_names_in_.tolist()
        == selector.get_feature_names_out().tolist()
        == list(frame.columns[kept])
    )
    assert pipeline.score(pd.DataFrame(X_TEST).add_prefix("g").iloc[:, ::-1], Y_TEST) > 0.65


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gamma": -1}, "gamma must be"),
        ({"forest": "ordinal"}, "forest must be"),
        ({"screening": "permute_outcome", "n_permutations": 5}, "never reach alpha"),
    ],
)
def test_bad_parameters_are_refused(overrides, message):
    with pytest.raises(ValueError, match=message):
        guided(**overrides).fit(X, Y)


def test_a_source_may_have_the_name_of_a_lazy_tables_method(tmp_path):
    codata = CODATA[["pval"]]
    guided(codata.rename(columns={"pval": "collect"})).fit(X, Y).save(tmp_path / "model.gpf")
    found, usual = load(tmp_path / "model.gpf"), guided(codata).fit(X, Y)
    assert found.screening_.index.tolist() == ["collect"]
    np.testing.assert_array_equal(found.predict_proba(X_TEST), usual.predict_proba(X_TEST))
