import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from gpuforest import OrdinalForestClassifier
from gpuforest.fitting import linear, ridge
from problems import workspace_of


def held_out(X, y):
    return linear.fit_linear_score(workspace_of(OrdinalForestClassifier(random_state=0), X, y)).held_out


@pytest.mark.parametrize("shape", [(200, 6), (30, 50)], ids=["long", "wide"])
def test_each_fold_is_a_weighted_ridge_regression_without_it(shape):
    rng = np.random.default_rng(0)
    design = rng.normal(size=shape) + 1
    weights = rng.uniform(0.2, 1, shape[0])
    folds = np.arange(shape[0]) * 5 // shape[0]
    response = design[:, :4].sum(axis=1) + rng.normal(size=shape[0])

    def without(fold, penalty):
        kept = folds != fold
        return Ridge(penalty).fit(design[kept], response[kept], weights[kept] / weights.sum())

    def error(penalty):
        predicted = np.concatenate([without(fold, penalty).predict(design[folds == fold]) for fold in range(5)])
        return weights @ (response - predicted) ** 2

    best = min(ridge.PENALTIES, key=error)
    expected = [without(fold, best).coef_ for fold in range(5)]
    np.testing.assert_allclose(ridge.cross_fit(design, response, weights, folds), expected, atol=1e-5)


def test_it_follows_curves_levels_and_gaps():
    rng = np.random.default_rng(0)
    curved, level, gappy = rng.normal(size=3000), rng.integers(6, size=3000), rng.random(3000) < 0.3
    latent = np.abs(curved) + np.array([0, 0.1, 0.2, 0.3, 0.4, 2])[level] + gappy
    frame = pd.DataFrame(
        {"a": curved, "b": np.array(list("uvwxyz"))[level], "c": np.where(gappy, np.nan, rng.random(3000))}
    )
    y = np.digitize(latent + rng.normal(size=3000), [1, 2, 3])
    assert np.corrcoef(held_out(frame, y), latent)[0, 1] > 0.95


def test_no_row_sees_its_own_class():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    assert abs(np.corrcoef(held_out(rng.normal(size=(300, 2000)), y), y)[0, 1]) < 0.15


@pytest.mark.parametrize(
    ("limit", "value"), [("MOST_FEATURES", 199), ("MOST_ROWS", 1499), ("MOST_PRODUCTS", 1499 * 600**2)]
)
def test_passing_a_limit_by_one_changes_little(limit, value, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 200))
    y = np.digitize(X.sum(axis=1) + rng.normal(scale=5, size=1500), [-8, 8])
    within = np.corrcoef(held_out(X, y), y)[0, 1]
    monkeypatch.setattr(linear, limit, value)
    assert np.corrcoef(held_out(X, y), y)[0, 1] == pytest.approx(within, abs=0.01)
    assert within > 0.75
