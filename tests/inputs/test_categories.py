"""Text columns: what their levels add, and that they give nothing away."""

import numpy as np
import pandas as pd
import pytest

from gpuforest.datasets import make_ordinal
from problems import quick

X, Y = make_ordinal(150, n_features=4, n_classes=3, random_state=0)


@pytest.mark.parametrize("n_levels", [8, 40, 200])
def test_random_levels_leave_the_oob_score_honest(n_levels):
    gaps = []
    for seed in range(6):
        X, y = make_ordinal(2500, n_features=5, noise=3.0, random_state=seed)
        levels = np.random.default_rng(seed).integers(n_levels, size=(2500, 3)).astype(str)
        frame = pd.DataFrame(X).assign(**{f"noise{j}": pd.Categorical(levels[:, j]) for j in range(3)})
        fits = [(quick(n_estimators=200).fit(each[:500], y[:500]), each) for each in (frame, X)]
        gaps.append([model.oob_score_ - model.score(each[500:], y[500:]) for model, each in fits])
    with_levels, without = np.mean(gaps, axis=0)
    assert with_levels < without + 0.02


@pytest.mark.parametrize("n_levels", [4, 10])
def test_levels_that_matter_only_in_an_interaction_are_learnt_under_any_names(n_levels):
    rng, scores = np.random.default_rng(0), []
    levels, dose = rng.integers(n_levels, size=3000), rng.normal(size=3000)
    y = np.digitize(np.where(levels % 2, dose, -dose) + rng.normal(scale=0.3, size=3000), [-0.5, 0.5])
    for names in (list("abcdefghij"), rng.permutation(list("klmnopqrst"))):
        frame = pd.DataFrame({"arm": np.array(names)[levels], "dose": dose})
        scores.append(quick().fit(frame[:1500], y[:1500]).score(frame[1500:], y[1500:]))
    assert min(scores) > 0.72
    assert np.ptp(scores) < 0.02


def test_informative_levels_do_almost_as_well_as_their_true_effects_without_leaking():
    rng = np.random.default_rng(0)
    levels, other = rng.integers(120, size=3600), rng.normal(size=(3600, 3))
    effects = rng.normal(size=120)[levels]
    y = np.digitize(effects + other[:, 0] + rng.normal(size=3600), [-1, 1])
    frame = pd.DataFrame(other).assign(level=[f"L{k}" for k in levels])
    model = quick(n_estimators=200).fit(frame[:1200], y[:1200])
    oracle = quick(n_estimators=200).fit(frame.assign(level=effects)[:1200], y[:1200])
    score = model.score(frame[1200:], y[1200:])
    assert score > oracle.score(frame.assign(level=effects)[1200:], y[1200:]) - 0.08
    assert model.oob_score_ < score + 0.04


@pytest.mark.parametrize("rows_per_name", [1, 2])
def test_names_that_follow_a_sorted_file_do_not_leak(rows_per_name):
    order = np.argsort(Y, kind="stable")
    frame = pd.DataFrame(X[order]).assign(name=[f"id{i // rows_per_name:04}" for i in range(150)])
    groups = np.arange(150) // rows_per_name
    with_names = quick(n_estimators=300).fit(frame, Y[order], groups=groups)
    assert with_names.oob_score_ < quick(n_estimators=300).fit(X[order], Y[order], groups=groups).oob_score_ + 0.05


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        ([False, True], [0, 1]),
        (["01", "02"], [1, 2]),
        (["\u00e9", "e"], ["e\u0301", "e"]),
        (np.float32([0.1, 0.2]), [0.1, 0.2]),
    ],
)
def test_levels_match_after_a_reader_changed_their_type(levels, later):
    model = quick().fit(pd.DataFrame({"code": pd.Categorical(np.array(levels)[Y % 2])}), Y % 2)
    assert model.predict(pd.DataFrame({"code": later})).tolist() == [0, 1]
