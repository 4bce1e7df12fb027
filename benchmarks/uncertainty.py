"""Shows by simulation what the intervals and p-values cover. Name the sections to run, or none for all.

The outcome has an interaction and a step, one feature is skewed and one has ties, and the classes differ in size.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from sklearn.linear_model import LogisticRegression

from common import describe_machine, show
from gpuforest import (
    CoDataForestClassifier,
    ForestClassifier,
    OrdinalForestClassifier,
    StableFeatureSelector,
    assess_features,
    compare,
    effects,
    evaluate,
    metrics,
)
from gpuforest.analysis.measures import Aims, Predictions, measure
from gpuforest.datasets import make_codata

BORDERS = np.array([-0.8, 0.9, 2.6])
N_REAL = 4


def draw_features(n_rows, rng, n_features=10):
    X = rng.normal(size=(n_rows, n_features))
    X[:, 1] = 0.5 * X[:, 0] + 0.87 * X[:, 1]
    X[:, 2], X[:, 3] = np.exp(0.6 * X[:, 2]), X[:, 3] > 0.3
    X[:, 4], X[:, 5] = np.exp(X[:, 4]), X[:, 5].round()
    return X


def chances(X):
    latent = 1.2 * X[:, 0] + 0.8 * X[:, 1] * (1 + X[:, 3]) - 1.3 * np.log(X[:, 2]) + 1.2 * X[:, 3]
    return np.diff(special.expit(BORDERS - latent[:, None]), prepend=0, append=1)


def draw(n_rows, rng, n_features=10):
    X = draw_features(n_rows, rng, n_features)
    return X, (rng.random((n_rows, 1)) > chances(X).cumsum(axis=1)[:, :-1]).sum(axis=1)


def repeat(trial, n_runs, *arguments):
    def quietly(seed):
        warnings.simplefilter("ignore")
        return trial(np.random.default_rng([seed, 1]), *arguments)

    return pd.DataFrame(Parallel(-1)(delayed(quietly)(seed) for seed in range(max(2, int(n_runs * SHARE)))))


def forest(rng):
    return OrdinalForestClassifier(n_jobs=1, importance=None, random_state=int(rng.integers(1 << 31)))


def on_new_rows(model, X, y, is_ordinal):
    found = np.zeros((len(y), y.max() + 1))
    found[:, model.classes_] = model.predict_proba(X)
    aims = Aims(np.arange(y.max() + 1), is_ordinal)
    return pd.Series(
        {
            name: each.value
            for name, each in measure(aims, y, Predictions(model.predict(X), found), np.ones(len(y))).items()
        }
    )


def _validation_trial(rng, n_rows, n_features, is_binary):
    (X, y), new = draw(n_rows, rng, n_features), draw(5000, rng, n_features)
    model = ForestClassifier(n_estimators=300, importance=None, n_jobs=1, random_state=0) if is_binary else forest(rng)
    y, new_y = ((each > 1).astype(int) if is_binary else each for each in (y, new[1]))
    table, truth = evaluate(model, X, y), on_new_rows(model.fit(X, y), new[0], new_y, not is_binary)
    return ((table["low"] <= truth[table.index]) & (truth[table.index] <= table["high"])).rename(
        lambda name: name.rpartition("cumulative_")[2]
    )


def _width_trial(rng):
    X, y = draw(2000, rng)
    table, rows = evaluate(forest(rng), X, y, return_predictions=True)
    samples = (rows.iloc[rng.integers(2000, size=2000)] for _ in range(400))
    found = [
        (metrics.linear_kappa(each["true"], each["prediction"]), metrics.rps(each["true"], each.filter(like="p_")))
        for each in samples
    ]
    return (table["high"] - table["low"])[["linear_kappa", "rps"]] / np.diff(
        np.quantile(found, [0.025, 0.975], axis=0), axis=0
    )[0]


def _comparison_trial(rng, n_rows):
    (X, y), new = draw(n_rows, rng), draw(10_000, rng)
    models = {"forest": forest(rng), "other": LogisticRegression()}
    table = compare(models, X, y).loc["other"]
    first, other = (on_new_rows(model.fit(X, y), *new, True) for model in models.values())
    return (table["difference_low"] <= other - first) & (other - first <= table["difference_high"])


def validation():
    cases = {
        "50 × 10": (200, 50, 10, False),
        "56 × 200, two classes": (200, 56, 200, True),
        "200 × 10": (200, 200, 10, False),
        "1,000 × 10": (100, 1000, 10, False),
    }
    table = pd.DataFrame({name: repeat(_validation_trial, *case).mean() for name, case in cases.items()})
    table["paired, 200 × 10"] = repeat(_comparison_trial, 100, 200).mean().rename({"mean_cumulative_auc": "auc"})
    show(
        "How often a 95% interval covers the score on new rows of the model fitted to all",
        table.rename_axis("metric"),
        2,
    )
    show("Width at 2,000 rows, over a bootstrap's", repeat(_width_trial, 6).agg(["mean", "max"]).rename_axis(""))


def _assessment_trial(rng, n_rows, n_features, is_shuffled):
    X, y = draw(n_rows, rng, n_features)
    table = assess_features(forest(rng), X, rng.permutation(y) if is_shuffled else y)
    return table.loc[[f"x{j}" for j in range(n_features)]].stack().swaplevel()


def features():
    rows = {}
    for n_runs, *shape in ((200, 100, 10), (100, 150, 60), (100, 600, 20)):
        shuffled, real = (repeat(_assessment_trial, n_runs, *shape, is_shuffled) for is_shuffled in (True, False))
        mean = real["importance"].mean()
        rows["{:,} × {}".format(*shape)] = {
            "shuffled: any adjusted p < 0.05": (shuffled["adjusted_p_value"] < 0.05).any(axis=1).mean(),
            "shuffled: p < 0.05": (shuffled["p_value"] < 0.05).mean(axis=None),
            "noise beside real: p < 0.05": (real["p_value"].iloc[:, N_REAL:] < 0.05).mean(axis=None),
            "real: p < 0.05": (real["p_value"].iloc[:, :N_REAL] < 0.05).mean(axis=None),
            "real: adjusted p < 0.05": (real["adjusted_p_value"].iloc[:, :N_REAL] < 0.05).mean(axis=None),
            "real: covers the mean over samples": ((real["low"] <= mean) & (mean <= real["high"]))
            .iloc[:, :N_REAL]
            .mean(axis=None),
        }
    show("assess_features", pd.DataFrame(rows).rename_axis("share of"), 2)


def true_effects():
    X, found = draw_features(400_000, np.random.default_rng(0)), np.zeros((10, 4))
    for j in range(N_REAL):
        lower, upper = X.copy(), X.copy()
        lower[:, j], upper[:, j] = (0, 1) if j == 3 else (X[:, j] - 1e-4, X[:, j] + 1e-4)
        found[j] = ((chances(upper) - chances(lower)) / (upper - lower)[:, [j]]).mean(axis=0)
    return found.ravel()


def _effects_trial(rng, n_rows, truth):
    table = effects(forest(rng), *draw(n_rows, rng))
    return ((table["low"] <= truth) & (truth <= table["high"])).groupby(table["feature"]).mean()


def directions():
    truth = true_effects()
    table = pd.DataFrame(
        {
            f"{n_rows:,} rows": repeat(_effects_trial, n_runs, n_rows, truth).mean()
            for n_runs, n_rows in ((100, 200), (100, 1000), (40, 5000))
        }
    )
    table = (
        table[:N_REAL]
        .set_axis(["normal", "correlated, interacting", "skewed, curved", "binary"])
        .T.assign(noise=table[N_REAL:].mean())
    )
    show("How often effects' 95% intervals cover the true average effect", table.rename_axis("rows"), 2)


def _interval_trial(rng, n_rows, is_guided):
    if is_guided:
        X, y, codata = make_codata(n_rows + 3000, n_features=500, n_classes=4, effect=0.15, random_state=rng)
        model = CoDataForestClassifier(codata, forest=forest(rng), screening=None, outcome_shuffles=0)
    else:
        (X, y), model = draw(n_rows + 10_000, rng), forest(rng)
    model, X, y, found = model.fit(X[:n_rows], y[:n_rows]), X[n_rows:], y[n_rows:], {}
    for level, by_class in ((0.8, False), (0.9, False), (0.95, False), (0.9, True)):
        lowest, highest = model.predict_interval(X, level, by_class)
        is_covered = pd.Series((lowest <= y) & (y <= highest))
        found |= (
            is_covered.groupby(y).mean().add_prefix("0.9, class ").to_dict()
            if by_class
            else {str(level): is_covered.mean()}
        )
    return found


def intervals():
    cases = {
        "100 rows": (100, False),
        "1,000 rows": (1000, False),
        "guided, 150 × 500": (150, True),
        "guided, 1,000 × 500": (1000, True),
    }
    found = {name: repeat(_interval_trial, 30, *case) for name, case in cases.items()}
    table = pd.DataFrame(
        {name: runs.mean().map("{:.3f}".format) + runs.std().map(" ± {:.3f}".format) for name, runs in found.items()}
    )
    show("predict_interval's coverage of new rows: mean ± standard deviation over samples", table.rename_axis("level"))


def _panel_trial(rng, shift, with_codata):
    y, X = np.arange(150) % 2, rng.normal(size=(150, 3000))
    X[:, :10] += shift * y[:, None]
    model = ForestClassifier(n_jobs=1, random_state=int(rng.integers(1 << 31)))
    if with_codata:
        model = CoDataForestClassifier(
            pd.DataFrame({"p": np.append(rng.beta(0.2, 5, 10), rng.random(2990))}), forest=model
        )
    kept = StableFeatureSelector(model).fit(X, y).get_support()
    return {"markers kept, of 10": kept[:10].sum(), "false features": kept[10:].sum()}


def panels():
    cases = {
        f"shift {shift}" + ", co-data" * with_codata: (shift, with_codata)
        for shift in (0.9, 0.6, 0.0)
        for with_codata in (False, True)
    }
    table = pd.DataFrame({name: repeat(_panel_trial, 20, *case).mean() for name, case in cases.items()})
    show("StableFeatureSelector on 150 × 3,000, means", table.T.rename_axis("markers"), 2)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (validation, features, directions, intervals, panels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    arguments = parser.parse_args()
    SHARE = arguments.share
    print(describe_machine())
    for name in arguments.sections or sections:
        sections[name]()
