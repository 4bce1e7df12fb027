import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from gpuforest import CoDataForestClassifier, ForestClassifier, InputError, StableFeatureSelector, TopFeatureSelector


def markers(shift, seed, n_features=1000):
    rng, y = np.random.default_rng(seed), np.arange(150) % 2
    X = rng.normal(size=(150, n_features))
    X[:, :10] += shift * y[:, None]
    return X, y, pd.DataFrame({"unlisted": np.arange(n_features) >= 50})


def forest(**options):
    return ForestClassifier(**{"n_estimators": 300, "random_state": 0} | options)


def test_a_panel_has_most_markers_and_next_to_nothing_else():
    X, y, _ = markers(0.9, 0, n_features=3000)
    selector = StableFeatureSelector(ForestClassifier(random_state=0)).fit(X, y)
    kept = selector.get_support()
    assert kept[:10].sum() >= 7 and kept[10:].sum() <= 1
    assert 0.9 < selector.false_positive_bound_ <= 1
    np.testing.assert_array_equal(selector.transform(X), X[:, selector.frequencies_ >= 0.6])


def test_codata_raise_the_power_and_leave_the_bound():
    plain, guided = [], []
    for X, y, codata in (markers(0.7, seed) for seed in range(4)):
        model = CoDataForestClassifier(codata, forest=forest(), relations="decreasing")
        for found, each in ((plain, forest()), (guided, model)):
            found.append(StableFeatureSelector(each, n_pairs=8).fit(X, y).get_support())
    assert np.sum(guided, axis=0)[:10].sum() > np.sum(plain, axis=0)[:10].sum() + 2
    assert np.sum(guided, axis=0)[10:].sum() <= 4


def test_groups_stay_whole_so_that_their_quirks_are_not_markers():
    rng, patients = np.random.default_rng(0), np.arange(240) // 8
    frame = pd.DataFrame(rng.normal(size=(30, 500))[patients] + rng.normal(scale=0.1, size=(240, 500))).add_prefix("g")
    y, options = patients % 2, {"n_pairs": 8}
    assert StableFeatureSelector(forest(), **options).fit(frame, y).get_support().sum() > 5
    selector = StableFeatureSelector(forest(), **options).fit(frame, y, groups=patients)
    assert selector.get_support().sum() <= 1
    by_column = StableFeatureSelector(forest(group_column="id"), **options).fit(frame.assign(id=patients), y)
    np.testing.assert_array_equal(by_column.frequencies_, selector.frequencies_)


def test_a_selector_passes_the_group_column_on():
    X, y, _ = markers(1.0, 0, n_features=40)
    frame = pd.DataFrame(X).add_prefix("g").assign(id=np.arange(150) // 3).iloc[:, ::-1]
    steps = TopFeatureSelector(forest(group_column="id"), k=5), forest(group_column="id")
    pipeline = make_pipeline(*steps).fit(frame, y)
    assert list(pipeline[0].transform(frame)) == [*pipeline[-1].feature_names_in_, "id"]
    assert pipeline.score(frame, y) > 0.9


def test_features_of_weight_zero_are_no_rivals():
    X, y, _ = markers(0.0, 0)
    few = StableFeatureSelector(forest(feature_weights=np.arange(1000) < 100, n_estimators=20), n_pairs=2).fit(X, y)
    assert few.n_named_ == StableFeatureSelector(forest(n_estimators=20), n_pairs=2).fit(X[:, :100], y).n_named_
    with pytest.raises(InputError, match="name none"):
        StableFeatureSelector(forest(), false_positives=0.001).fit(X, y)


def test_variable_hunting_finds_the_markers():
    X, y, _ = markers(0.9, 0, n_features=300)
    selector = TopFeatureSelector(forest(), k=10, by="hunting", n_rounds=20).fit(X, y)
    assert selector.get_support()[:10].sum() >= 8
    assert selector.scores_.max() <= 1 and selector.scores_[10:].mean() < 0.05
