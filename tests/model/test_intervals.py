import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuforest import CoDataForestClassifier, InputError, OrdinalForestClassifier
from gpuforest.datasets import make_codata
from gpuforest.model.intervals import lateness, runs_within
from problems import messy

X_NEW, Y_NEW = messy(8000, seed=99)


def forest(**options):
    return OrdinalForestClassifier(n_sets=20, importance=None, random_state=0, **options)


def covered(model, X, y, *arguments):
    lowest, highest = model.predict_interval(X, *arguments)
    return (lowest <= y) & (y <= highest)


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(0, 200))
def test_a_run_grows_from_the_likeliest_class_by_the_likelier_neighbour(seed, n_classes, cut):
    chances = np.random.default_rng(seed).dirichlet(np.ones(n_classes))
    joined = [chances.argmax()]
    while len(joined) < n_classes:
        joined.append(max({min(joined) - 1, max(joined) + 1} & set(range(n_classes)), key=chances.__getitem__))
    steps = lateness(chances[None])[0]
    assert steps[joined[0]] == 0 and (np.diff(steps[joined]) >= 0).all()
    included = np.flatnonzero(steps <= cut)
    assert runs_within(chances[None], np.array([cut]))[0].tolist() == [included[0], included[-1]]


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"calibrate": False}], ids=str)
def test_runs_cover_at_their_level(options):
    models = [forest(**options).fit(*messy(1000, seed)) for seed in range(4)]
    for level in (0.8, 0.9):
        assert np.mean([covered(model, X_NEW, Y_NEW, level) for model in models]) == pytest.approx(level, abs=0.02)
    by_class = np.mean([covered(model, X_NEW, Y_NEW, 0.9, True) for model in models], axis=0)
    assert min(by_class[k == Y_NEW].mean() for k in range(4)) > 0.87


def test_a_guided_forests_runs_are_not_flattered():
    found = []
    for seed in range(4):
        X, y, codata = make_codata(1700, n_features=500, n_classes=4, effect=0.15, random_state=seed)
        model = CoDataForestClassifier(codata, forest=forest(n_estimators=200), screening=None, outcome_shuffles=0)
        found.append(covered(model.fit(X[:200], y[:200]), X[200:], y[200:], 0.8).mean())
    assert np.mean(found) == pytest.approx(0.8, abs=0.04)


def test_labels_and_cumulative_chances_follow_the_class_order():
    grades, (X, y) = np.array(["none", "mild", "bad", "worst"]), messy(300)
    model, by_number = forest(class_order=grades).fit(X, grades[y]), forest().fit(X, y)
    np.testing.assert_array_equal(model.predict_interval(X), grades[np.array(by_number.predict_interval(X))])
    table = model.predict_cumulative(X)
    assert list(table) == ["mild", "bad", "worst"]
    np.testing.assert_allclose(table["bad"], by_number.predict_proba(X)[:, 2:].sum(axis=1))
    with pytest.raises(InputError, match="level must be a fraction"):
        model.predict_interval(X, 90)
