"""Which features matter, and in which direction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from statsmodels.stats.multitest import multipletests

from gpuforest import InputError, OrdinalForestClassifier, assess_features, effects
from problems import messy


def forest(**options):
    quick = {"search": "none", "n_estimators": 60, "max_features": 2, "min_node_size": 8, "random_state": 0}
    return OrdinalForestClassifier(**quick | options)


def test_a_shuffled_outcome_rarely_has_a_significant_feature():
    samples = (messy(100, seed) for seed in range(30))
    tables = [assess_features(forest(), X, np.random.default_rng(0).permutation(y)) for X, y in samples]
    assert sum((table["adjusted_p_value"] < 0.05).any() for table in tables) <= 3
    assert np.mean([table["p_value"] < 0.05 for table in tables]) < 0.08


def test_planted_features_are_found_and_the_noise_beside_them_is_not():
    tables = pd.concat(assess_features(forest(), *messy(300, seed, n_noise=8)) for seed in range(30))
    real = tables.loc[["x0", "x1"]]
    assert (real["adjusted_p_value"] < 0.05).all()
    assert (tables.drop(["x0", "x1", "x2"])["p_value"] < 0.05).mean() < 0.1
    mean = real.groupby(level=0)["importance"].transform("mean")
    assert ((real["low"] < mean) & (mean < real["high"])).mean() > 0.85
    np.testing.assert_allclose(tables["adjusted_p_value"][:11], multipletests(tables["p_value"][:11], method="holm")[1])


def test_what_only_the_linear_score_uses_counts():
    X, y = messy(400)
    stumps = forest(max_depth=1, always_split=[0], max_features=1, feature_weights=[1, 0.3, 1e3, 0, 0, 0])
    assert stumps.fit(X, y).split_counts_[1] == 0
    assert assess_features(stumps, X, y).loc["x1", "adjusted_p_value"] < 0.01


def mixed_table():
    X, y = messy(200, n_noise=1)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * X[:, 0]).round(), "D")
    return pd.DataFrame({"when": days, "size": X[:, 1], "arm": np.where(X[:, 2] > 0, "new", "old")}), y


@pytest.mark.parametrize("analysis", [assess_features, effects])
def test_the_quick_path_equals_that_of_any_classifier(analysis):
    frame, y = mixed_table()
    options = {"sample_weight": 1 + np.arange(200) % 3, "groups": np.arange(200) // 2}
    quick, slow = (analysis(model, frame, y, **options) for model in (forest(), make_pipeline(forest())))
    pd.testing.assert_frame_equal(quick, slow)
    with pytest.raises(InputError, match="features names 'age'"):
        analysis(forest(), frame, y, features=["age"])


def test_effects_are_in_the_features_units_and_sum_to_nothing():
    frame, y = mixed_table()
    table = effects(forest(), frame, y)
    assert table["change"].unique().tolist() == ["per day", "per unit", "new vs old"]
    np.testing.assert_allclose(table.groupby("feature")["effect"].sum(), 0, atol=1e-6)
    in_grams = effects(forest(), frame.assign(size=frame["size"] * 1024), y, features="size")
    np.testing.assert_allclose(in_grams["effect"] * 1024, table.query("feature == 'size'")["effect"], rtol=1e-4)
    assert table["low"][3] > 0 > table["high"][0]


def test_intervals_cover_the_true_effects():
    def draw(n_rows, rng):
        X = rng.normal(size=(n_rows, 4))
        return np.column_stack([X[:, 0], np.exp(0.6 * X[:, 1]), X[:, 2] + X[:, 0] > 0.3, X[:, 3].round()])

    def chances(X):
        latent = X[:, 0] * (1 + X[:, 2]) - 1.5 * np.log(X[:, 1]) + X[:, 2]
        return np.diff(expit(np.array([-0.5, 1.5]) - latent[:, None]), prepend=0, append=1)

    rng, truth, covers = np.random.default_rng(0), [], []
    for j, many in enumerate([draw(200_000, rng)] * 4):
        lower, upper = many.copy(), many.copy()
        lower[:, j], upper[:, j] = (0, 1) if j == 2 else (many[:, j] - 1e-4, many[:, j] + 1e-4)
        truth += list(((chances(upper) - chances(lower)) / (upper - lower)[:, [j]]).mean(axis=0))
    for X in (draw(800, rng) for _ in range(20)):
        table = effects(forest(), X, (rng.random((800, 1)) > chances(X).cumsum(axis=1)[:, :-1]).sum(axis=1))
        covers.append((table["low"] < truth) & (truth < table["high"]))
    assert np.reshape(covers, (20, 4, 3)).mean(axis=(0, 2)).min() > 0.85
    assert (table["high"] - table["low"])[:3].max() < 0.15
