"""Accuracy beside the Python peers. Row i is in fold i mod 5, and metrics are on the pooled test predictions.

The peers need: pip install lightgbm mord ogboost. Those that are missing are left out.
"""

import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from common import REFERENCE_SETS, load_ordinal, make_parser, show
from gpuforest import OrdinalForestClassifier, metrics

MEASURES = {
    "linear_kappa": metrics.linear_kappa,
    "quadratic_kappa": metrics.quadratic_kappa,
    "youden": metrics.youden,
    "accuracy": metrics.micro_sensitivity,
    "mae": metrics.mae,
}
OTHER_SETS = ("winequality_white", "diamonds")

# A method takes (X, y, test rows, seed). It returns classes, or classes for each measure, and probabilities or None.


def classifier(make):
    def method(X, y, X_test, seed):
        model = make(seed).fit(X, y)
        return model.predict(X_test), model.predict_proba(X_test)

    return method


def for_each_objective(X, y, X_test, seed):
    model = OrdinalForestClassifier(importance=None, random_state=seed).fit(X, y)
    return {name: model.predict(X_test, objective=name) for name in MEASURES}, model.predict_proba(X_test)


def by_matched_borders(held_out, y, predicted):
    """fabOF's rule: borders at the quantiles of held-out predictions that match the class shares."""
    return np.searchsorted(np.quantile(held_out, np.cumsum(np.bincount(y))[:-1] / len(y)), predicted), None


def fabof(X, y, X_test, seed):
    forest = RandomForestRegressor(500, max_features="sqrt", min_samples_split=6, oob_score=True, n_jobs=-1)
    forest.set_params(random_state=seed).fit(X, y)
    return by_matched_borders(forest.oob_prediction_, y, forest.predict(X_test))


def lightgbm(X, y, X_test, seed):
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=300, learning_rate=0.03, num_leaves=15, min_child_samples=10, verbose=-1)
    model.set_params(subsample=0.8, subsample_freq=1, colsample_bytree=0.7, random_state=seed)
    return by_matched_borders(cross_val_predict(model, X, y), y, model.fit(X, y).predict(X_test))


def make_mord(seed):
    from mord import LogisticAT

    return make_pipeline(StandardScaler(), LogisticAT())


def make_ogboost(seed):
    from ogboost import GradientBoostingOrdinal

    return GradientBoostingOrdinal(random_state=seed)


OURS = {
    "gpuforest, default": classifier(lambda seed: OrdinalForestClassifier(importance=None, random_state=seed)),
    "gpuforest, `predict(objective=)` for each column": for_each_objective,
    "gpuforest, `published()`": classifier(
        lambda seed: OrdinalForestClassifier.published(importance=None, random_state=seed)
    ),
}
PEERS = {
    "fabOF's rule on a scikit-learn forest": ("sklearn", fabof),
    "LightGBM with the same rule": ("lightgbm", lightgbm),
    "scikit-learn's classification forest": (
        "sklearn",
        classifier(lambda seed: RandomForestClassifier(500, n_jobs=-1, random_state=seed)),
    ),
    "mord LogisticAT": ("mord", classifier(make_mord)),
    "ogboost": ("ogboost", classifier(make_ogboost)),
}


def cross_validate(method, X, y, seed) -> dict:
    predicted, chances = {name: np.empty_like(y) for name in MEASURES}, np.zeros((len(y), y.max() + 1))
    for fold in range(5):
        test = np.arange(len(y)) % 5 == fold
        classes, codes = np.unique(y[~test], return_inverse=True)  # some peers need classes without gaps
        chosen, probabilities = method(X[~test], codes, X[test], 5 * seed + fold)
        for name in MEASURES:
            predicted[name][test] = classes[chosen[name] if isinstance(chosen, dict) else chosen]
        chances[np.ix_(test, classes)] = np.nan if probabilities is None else np.maximum(probabilities, 0)
    found = {name: measure(y, predicted[name]) for name, measure in MEASURES.items()}
    return found | {"rps": np.nan if np.isnan(chances).any() else metrics.rps(y, chances)}


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--others", action="store_true", help=f"use 5000 rows of {' and '.join(OTHER_SETS)} instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    names = OTHER_SETS if arguments.others else REFERENCE_SETS
    tables = [[part[:5000] for part in load_ordinal(arguments.data, name)] for name in names]
    methods = OURS | {name: method for name, (package, method) in PEERS.items() if find_spec(package)}
    means = {
        name: pd.DataFrame(cross_validate(method, *table, seed) for table in tables for seed in range(arguments.seeds))
        .mean()
        .map(lambda value: "" if np.isnan(value) else f"{value:.{3 if value > 0.15 else 4}f}")
        for name, method in methods.items()
    }
    show(f"Means over {len(names)} data sets and {arguments.seeds} seeds", pd.DataFrame(means).T.rename_axis("method"))
