"""Metrics that know the order of the classes, and scorers for scikit-learn.

The order is `class_order`, else that of an ordered categorical `y_true`, else the numeric order of the
labels that occur. Distances are counted in places of that order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.common.arrays import to_host
from gpuforest.inputs import listed
from gpuforest.inputs.examples import read_weights
from gpuforest.inputs.labels import Labels, as_vector, place_in, resolve_order
from gpuforest.model.objectives import OBJECTIVES, brier_by_class, is_named, judge_classes, make_objective, mean_rps

__all__ = [
    "confusion_matrix",
    "get_scorer",
    "kappa",
    "linear_kappa",
    "macro_sensitivity",
    "mae",
    "micro_sensitivity",
    "quadratic_kappa",
    "rps",
    "youden",
]


def kappa(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """Cohen's unweighted kappa."""
    return judge("kappa", None, *_read(y_true, y_pred, class_order, sample_weight, needs_order=False))


def linear_kappa(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """Kappa with errors weighted by their distance."""
    return judge("linear_kappa", None, *_read(y_true, y_pred, class_order, sample_weight))


def quadratic_kappa(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """Kappa with errors weighted by their squared distance."""
    return judge("quadratic_kappa", None, *_read(y_true, y_pred, class_order, sample_weight))


def youden(
    y_true: Any, y_pred: Any, *, weights: Any = "equal", class_order: Any = None, sample_weight: Any = None
) -> float:
    """The mean of sensitivity + specificity - 1 over the classes in `y_true`.

    `weights` is "equal", "proportional" or {label: weight}.
    """
    return judge("youden", weights, *_read(y_true, y_pred, class_order, sample_weight, needs_order=False))


def mae(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The mean distance between the true and the predicted class."""
    return abs(judge("mae", None, *_read(y_true, y_pred, class_order, sample_weight)))


def micro_sensitivity(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The classes' sensitivities weighted by their sizes, which is the accuracy."""
    return judge("accuracy", None, *_read(y_true, y_pred, class_order, sample_weight, needs_order=False))


def macro_sensitivity(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The mean sensitivity of the classes in `y_true`."""
    _, true, predicted, weights = _read(y_true, y_pred, class_order, sample_weight, needs_order=False)
    sizes, hits = np.bincount(true, weights), np.bincount(true, weights * (true == predicted))
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean())


def confusion_matrix(y_true: Any, y_pred: Any, *, class_order: Any = None) -> pd.DataFrame:
    """Counts with a row for each true class and a column for each predicted one, lowest first."""
    return count_pairs(*_read(y_true, y_pred, class_order, None)[:3])


def count_pairs(order: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """The confusion matrix of places in `order`."""
    counts = np.bincount(true * len(order) + predicted, minlength=len(order) ** 2).reshape(len(order), -1)
    return pd.DataFrame(counts, pd.Index(order, name="true"), pd.Index(order, name="predicted"))


def rps(y_true: Any, y_proba: Any, *, classes: Any = None, class_order: Any = None, sample_weight: Any = None) -> float:
    """The ranked probability score, from 0 (best) to 1.

    `classes` labels the columns of `y_proba`. By default they are the sorted labels, as in `predict_proba`.
    """
    values, own_order = as_vector(y_true, "y_true")
    class_order = own_order if class_order is None else class_order
    probabilities = np.asarray(to_host(y_proba), dtype=np.float64)
    if probabilities.ndim != 2 or len(probabilities) != len(values):
        raise ValueError(f"y_proba has shape {probabilities.shape}, but needs a row for each of {len(values)} labels.")
    if not (probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)):
        raise ValueError("Each row of y_proba must hold probabilities that sum to one, and no NaN.")
    if classes is None:
        every = resolve_order(np.unique(values), class_order)
        classes = np.sort(every) if len(every) == probabilities.shape[1] else np.unique(values)
    classes = as_vector(classes, "classes")[0]
    if len(classes) != probabilities.shape[1]:
        raise ValueError(
            f"y_proba has {probabilities.shape[1]} columns for the labels {listed(classes)}. "
            "Pass classes=model.classes_."
        )
    order = resolve_order(_distinct(values, classes), class_order)
    spread = spread_over(probabilities, place_in(order, classes), len(order))
    return abs(judge("rps", None, order, place_in(order, values), spread, _weights(sample_weight, len(values))))


@dataclass(frozen=True)
class _Scorer:
    name: str

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.name == "macro_sensitivity":
            return macro_sensitivity(y, estimator.predict(X), sample_weight=sample_weight)
        predicted = estimator.predict_proba(X) if self.name == "rps" else estimator.predict(X)
        name = "accuracy" if self.name == "micro_sensitivity" else self.name
        return score_objective(estimator, name, y, predicted, sample_weight)


def get_scorer(name: str) -> Any:
    """A `scoring=` argument for scikit-learn. Higher is better, so "mae" and "rps" are negative.

    The order of the classes is the fitted model's, also inside a pipeline or a search.
    """
    names = (*OBJECTIVES, "macro_sensitivity", "micro_sensitivity")
    if name not in names:
        raise ValueError(f"There is no scorer {name!r}. Choose from {listed(names)}.")
    return _Scorer(name)


def score_objective(
    estimator: Any, objective: Any, y: Any, predicted: Any, sample_weight: Any, youden_weights: Any = "equal"
) -> float:
    """The objective of an estimator's predictions, which are probabilities under "rps"."""
    while hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator.best_estimator_
    values, order = as_vector(y)
    order = getattr(estimator, "class_order_", order)
    is_numeric = isinstance(order, np.ndarray) and order.dtype.kind in "iuf" and values.dtype.kind in "iuf"
    if is_numeric and isinstance(objective, str) and (order[:-1] < order[1:]).all():
        order = np.union1d(order, values)  # a rare class may be missing from a training fold
    if is_named(objective, "rps"):
        return -rps(values, predicted, classes=estimator.classes_, class_order=order, sample_weight=sample_weight)
    needs_order = not any(is_named(objective, name) for name in ("accuracy", "kappa", "youden"))
    return judge(objective, youden_weights, *_read(values, predicted, order, sample_weight, needs_order))


def judge(
    objective: Any, youden_weights: Any, order: np.ndarray, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> float:
    """The objective, from places in `order`. Under "rps", `predicted` has a probability for each place."""
    if len(true) == 0:
        return np.nan
    if is_named(objective, "rps"):
        return -mean_rps(predicted, true, weights)
    shares = np.bincount(true, weights, len(order)) / weights.sum()
    aim = make_objective(objective, youden_weights, Labels(order, np.arange(len(order))), shares)
    return judge_classes(aim, true, predicted, weights)


def mean_auc(true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, ordinal: bool) -> float:
    """The AUC from class numbers: its mean over the cuts between ordered classes, or over each against the rest."""
    classes = np.arange(probabilities.shape[1])
    if ordinal:
        inside, chances = true[:, None] <= classes[:-1], np.cumsum(probabilities[:, :-1], axis=1)
    else:
        inside, chances = true[:, None] == classes, probabilities
    areas = []
    for is_inside, chance in zip(inside.T, chances.T, strict=True):
        ranks = np.unique(chance, return_inverse=True)[1]
        positive, negative = np.bincount(ranks, weights * is_inside), np.bincount(ranks, weights * ~is_inside)
        if pairs := positive.sum() * negative.sum():
            areas.append(positive @ (np.cumsum(negative) - negative / 2) / pairs)
    return float(np.mean(areas)) if areas else np.nan


def mean_brier(true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(brier_by_class(probabilities)[np.arange(len(true)), true], weights=weights))


def spread_over(probabilities: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
    """Probabilities with each column at its place, and zeros elsewhere."""
    spread = np.zeros((len(probabilities), n_places))
    spread[:, places] = probabilities
    return spread


def _distinct(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return as_vector([*{*pd.unique(first).tolist(), *pd.unique(second).tolist()}], "the labels")[0]


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if sample_weight is None else read_weights(sample_weight, "sample_weight", n_rows, "row")


def _read(
    y_true: Any, y_pred: Any, class_order: Any, sample_weight: Any, needs_order: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The order, each row's true and predicted place in it, and the weights."""
    (true, own_order), (predicted, _) = as_vector(y_true, "y_true"), as_vector(y_pred, "y_pred")
    if len(true) != len(predicted) or len(true) == 0:
        raise ValueError(
            f"There are {len(true)} true labels and {len(predicted)} predictions. Pass one of each per row."
        )
    order = resolve_order(_distinct(true, predicted), own_order if class_order is None else class_order, needs_order)
    return order, place_in(order, true), place_in(order, predicted), _weights(sample_weight, len(true))
