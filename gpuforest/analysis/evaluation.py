"""Cross-validation of the whole fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpuforest import metrics
from gpuforest.common.arrays import to_host
from gpuforest.common.seeds import Seeds
from gpuforest.estimators.parameters import check_value, whole
from gpuforest.inputs.features import as_indexable
from gpuforest.inputs.labels import as_vector, place_in


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_folds: int = 5,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate a model, and give a row for each metric of the pooled test predictions.

    The columns are `value` and `std_error` (a jackknife over the folds). For a co-data forest, `value` is the
    guided forest's, and `base`, `change` and `change_std_error` compare it with the base forest of the same fits.
    Folds are stratified. Rows of one group stay in one fold, as do copies that the model would merge.
    """
    check_value("n_folds", n_folds, [whole(2)])
    template = model._template() if hasattr(model, "codata") else model
    X = as_indexable(X)
    examples = template._read(X, y, sample_weight, groups)
    labels, used = examples.labels, np.flatnonzero(examples.sources >= 0)
    values, order = as_vector(y)[0], labels.order
    weights = np.ones(len(values)) if sample_weight is None else np.asarray(to_host(sample_weight), np.float64)
    groups = None if groups is None else as_vector(groups, "groups")[0]
    folds = _deal_folds(examples.rows, n_folds, Seeds(random_state).rng("evaluation"))[examples.sources[used]]

    def rows_of(rows: np.ndarray) -> Any:
        return X.iloc[rows] if hasattr(X, "iloc") else X[rows]

    parts = ("forest_", "base_forest_") if template is not model else ("",)
    predicted = np.empty((len(parts), len(used)), np.int64)
    probabilities = np.empty((len(parts), len(used), len(order)))
    for fold in range(n_folds):
        train, test = used[folds != fold], used[folds == fold]
        # The order is passed on, so that a fold without some class keeps the distances between the others.
        target = pd.Categorical.from_codes(place_in(order, values[train]), order, ordered=True)
        fitted = clone(model).fit(
            rows_of(train),
            target,
            weights[train] if sample_weight is not None else None,
            None if groups is None else groups[train],
        )
        for number, part in enumerate(parts):
            forest = getattr(fitted, part, fitted)
            predicted[number, folds == fold] = place_in(order, as_vector(forest.predict(rows_of(test)))[0])
            chances = np.asarray(to_host(forest.predict_proba(rows_of(test))))
            probabilities[number, folds == fold] = metrics.spread_over(
                chances, place_in(order, forest.classes_), len(order)
            )

    true = place_in(order, values[used])

    def measure(rows: np.ndarray) -> pd.DataFrame:
        found = [
            _measures(template, order, true[rows], predicted[k, rows], probabilities[k, rows], weights[used[rows]])
            for k in range(len(parts))
        ]
        return pd.DataFrame(found).T

    return _tabulate(measure, folds, n_folds)


def _deal_folds(rows: Any, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the units, sort them by their mean class, and deal them out."""
    mean_classes = np.bincount(rows.units, rows.classes) / np.bincount(rows.units)
    if len(mean_classes) < n_folds:
        raise ValueError(f"There are only {len(mean_classes)} rows or groups for {n_folds} folds. Use fewer folds.")
    ranking = np.lexsort((rng.random(len(mean_classes)), mean_classes))
    return np.argsort(ranking)[rows.units] % n_folds


def _measures(
    forest: Any, order: np.ndarray, true: np.ndarray, predicted: np.ndarray, chances: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    def judged(objective: Any) -> float:
        guess = chances if isinstance(objective, str) and objective == "rps" else predicted
        return metrics.judge(objective, getattr(forest, "youden_weights", "equal"), order, true, guess, weights)

    found = {name: judged(name) for name in ("accuracy", "kappa", "youden")}
    found["auc"] = metrics.mean_auc(true, chances, weights, forest._is_ordinal)
    if not forest._is_ordinal:
        return found | {"brier": metrics.mean_brier(true, chances, weights)}
    kappas = {name: judged(name) for name in ("linear_kappa", "quadratic_kappa")}
    costs = {} if isinstance(forest.objective, str) else {"cost": -judged(forest.objective)}
    return kappas | found | {"mae": abs(judged("mae")), "rps": abs(judged("rps"))} | costs


def _tabulate(measure: Callable[[np.ndarray], pd.DataFrame], folds: np.ndarray, n_folds: int) -> pd.DataFrame:
    pooled = measure(folds >= 0)
    partial = np.array([measure(folds != fold) for fold in range(n_folds)])

    def std_error(estimates: np.ndarray) -> np.ndarray:
        return estimates.std(axis=0) * np.sqrt(n_folds - 1)

    table = pd.DataFrame({"value": pooled[0], "std_error": std_error(partial[..., 0])})
    if pooled.shape[1] == 2:
        table["base"], table["change"] = pooled[1], pooled[0] - pooled[1]
        table["change_std_error"] = std_error(partial[..., 0] - partial[..., 1])
    return table.rename_axis("metric")
