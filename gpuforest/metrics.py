"""Metrics that know the order of the classes, and scorers for scikit-learn.

The order is `class_order`, else that of an ordered categorical `y_true`, else the numeric order of the
labels that occur. Distances are counted in places of that order, so whole numbers with gaps need `class_order`.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, ParameterError, listed
from gpuforest.common.rules import is_named
from gpuforest.inputs.labels import as_vector, distinct_labels, place_in, resolve_order
from gpuforest.inputs.rows import row_weights
from gpuforest.inputs.spelling import Vocabulary, as_text
from gpuforest.model.objectives import OBJECTIVES, judge, spread_over
from gpuforest.model.performance import count_confusion

__all__ = [
    "amae",
    "confusion_matrix",
    "get_scorer",
    "kappa",
    "linear_kappa",
    "macro_sensitivity",
    "mae",
    "micro_sensitivity",
    "mmae",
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
    return abs(judge("mae", None, *_read(y_true, y_pred, class_order, sample_weight, in_steps=True)))


def amae(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The average of the mean distances within each class of `y_true`, so that rare classes count alike."""
    _, true, predicted, weights = _read(y_true, y_pred, class_order, sample_weight, in_steps=True)
    return float(_by_class(true, np.abs(true - predicted), weights).mean())


def mmae(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The largest of those mean distances."""
    _, true, predicted, weights = _read(y_true, y_pred, class_order, sample_weight, in_steps=True)
    return float(_by_class(true, np.abs(true - predicted), weights).max())


def micro_sensitivity(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The classes' sensitivities weighted by their sizes, which is the accuracy."""
    return judge("accuracy", None, *_read(y_true, y_pred, class_order, sample_weight, needs_order=False))


def macro_sensitivity(y_true: Any, y_pred: Any, *, class_order: Any = None, sample_weight: Any = None) -> float:
    """The mean sensitivity of the classes in `y_true`."""
    _, true, predicted, weights = _read(y_true, y_pred, class_order, sample_weight, needs_order=False)
    return float(_by_class(true, true == predicted, weights).mean())


def confusion_matrix(y_true: Any, y_pred: Any, *, class_order: Any = None) -> pd.DataFrame:
    """Counts with a row for each true class and a column for each predicted one, lowest first."""
    order, true, predicted, _ = _read(y_true, y_pred, class_order, None, counts_distances=False)
    counts = count_confusion(true, predicted, None, len(order))
    return pd.DataFrame(counts, pd.Index(order, name="true"), pd.Index(order, name="predicted"))


def rps(y_true: Any, y_proba: Any, *, classes: Any = None, class_order: Any = None, sample_weight: Any = None) -> float:
    """The ranked probability score, from 0 (best) to 1.

    A table's columns are read by their labels. Otherwise `classes` labels the columns of `y_proba`, and by default they
    are the sorted labels, as in `predict_proba`.
    """
    values, own_order = as_vector(y_true, "y_true")
    class_order, y_proba = own_order if class_order is None else class_order, to_host(y_proba)
    probabilities = np.asarray(y_proba, dtype=np.float64)
    if probabilities.ndim != 2 or len(probabilities) != len(values):
        raise InputError(f"y_proba has shape {probabilities.shape}, but needs a row for each of {len(values)} labels.")
    if not (probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)):
        raise InputError("Each row of y_proba must hold probabilities that sum to one, and no NaN.")
    if classes is None:
        every = resolve_order(distinct_labels(values), class_order)
        classes = np.sort(every if len(every) == probabilities.shape[1] else distinct_labels(values))
    else:
        every = classes = as_vector(classes, "classes")[0]
    if isinstance(y_proba, pd.DataFrame) and not isinstance(y_proba.columns, pd.RangeIndex):
        classes = _column_labels(y_proba.columns, every, classes)
    if len(classes) != probabilities.shape[1]:
        raise InputError(
            f"y_proba has {probabilities.shape[1]} columns for the labels {listed(classes)}. "
            "Pass classes=model.classes_."
        )
    order = resolve_order(_distinct(values, classes), class_order)
    spread = spread_over(probabilities, place_in(order, classes), len(order))
    return abs(judge("rps", None, order, place_in(order, values), spread, row_weights(sample_weight, len(values))))


def _column_labels(columns: pd.Index, known: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The labels that a table's columns name, also as `gpuforest predict` writes them, if they name any."""
    vocabulary, names = Vocabulary(list(map(as_text, known.tolist())), numbers=True), list(map(as_text, columns))
    for texts in (names, [name.removeprefix("p_") for name in names]):
        if ((places := vocabulary.find(texts)) >= 0).all():
            return known[places]
    if (vocabulary.find(names) < 0).all() and (places < 0).all():
        return otherwise
    if isinstance(columns[0], str) == isinstance(known[0], str) and (vocabulary.find(names) >= 0).any():
        return as_vector(list(columns), "the columns of y_proba")[0]  # some classes are not among these rows
    raise InputError(
        f"y_proba has the columns {listed(columns)}, but the labels are {listed(known)}. Pass class_order."
    )


_BY_CLASS = {"macro_sensitivity": (macro_sensitivity, 1), "amae": (amae, -1), "mmae": (mmae, -1)}


class _Scorer:
    def __init__(self, name: str) -> None:
        self.name, self._weights_request = name, None

    def __repr__(self) -> str:
        return f"get_scorer({self.name!r})"

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        predicted = estimator.predict_proba(X) if self.name == "rps" else estimator.predict(X)
        name = "accuracy" if self.name == "micro_sensitivity" else self.name
        return score_objective(estimator, name, y, predicted, sample_weight)

    def set_score_request(self, *, sample_weight: Any) -> Self:
        """Ask scikit-learn's metadata routing for the weights, as for its own scorers."""
        self._weights_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weights_request)
        return request

    def _accept_sample_weight(self) -> bool:  # without routing, a search asks this
        return True


def get_scorer(name: str) -> Any:
    """A `scoring=` argument for scikit-learn. Higher is better, so errors such as "mae" and "rps" are negative.

    The order of the classes is the fitted model's, also inside a pipeline or a search.
    """
    names = (*OBJECTIVES, *_BY_CLASS, "micro_sensitivity")
    if name not in names:
        raise ParameterError(f"There is no scorer {name!r}. Choose from {listed(names)}.")
    return _Scorer(name)


def score_objective(
    estimator: Any, objective: Any, y: Any, predicted: Any, sample_weight: Any, youden_weights: Any = "equal"
) -> float:
    """The objective of an estimator's predictions, which are probabilities under "rps"."""
    while hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_"):
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator.best_estimator_
    values, order = as_vector(y)
    if order is None and values.dtype.kind in "iuf":
        order = estimator.classes_
    order = getattr(estimator, "class_order_", order)
    is_numeric = isinstance(order, np.ndarray) and order.dtype.kind in "iuf" and values.dtype.kind in "iuf"
    if is_numeric and isinstance(objective, str) and (order[:-1] < order[1:]).all():
        order = np.union1d(order, values)  # a rare class may be missing from a training fold
    if is_named(objective, "rps"):
        return -rps(values, predicted, classes=estimator.classes_, class_order=order, sample_weight=sample_weight)
    if isinstance(objective, str) and objective in _BY_CLASS:
        metric, sign = _BY_CLASS[objective]
        return sign * metric(values, predicted, class_order=order, sample_weight=sample_weight)
    needs_order = not any(is_named(objective, name) for name in ("accuracy", "kappa", "youden"))
    return judge(objective, youden_weights, *_read(values, predicted, order, sample_weight, needs_order))


def _by_class(true: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of some values within each class that has any weight."""
    sizes, sums = np.bincount(true, weights), np.bincount(true, weights * values)
    return sums[sizes > 0] / sizes[sizes > 0]


def _distinct(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return distinct_labels(as_vector([*pd.unique(first).tolist(), *pd.unique(second).tolist()], "the labels")[0])


def _read(
    y_true: Any,
    y_pred: Any,
    class_order: Any,
    sample_weight: Any,
    needs_order: bool = True,
    counts_distances: bool = True,
    in_steps: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The order, each row's true and predicted place in it, and the weights."""
    (true, own_order), (predicted, _) = as_vector(y_true, "y_true"), as_vector(y_pred, "y_pred")
    if len(true) != len(predicted) or len(true) == 0:
        raise InputError(
            f"There are {len(true)} true labels and {len(predicted)} predictions. Pass one of each per row."
        )
    class_order = own_order if class_order is None else class_order
    order = resolve_order(_distinct(true, predicted), class_order, needs_order)
    if class_order is None and needs_order and counts_distances:
        _refuse_gaps(order, in_steps)
    return order, place_in(order, true), place_in(order, predicted), row_weights(sample_weight, len(true))


def _refuse_gaps(order: np.ndarray, in_steps: bool) -> None:
    """A gap may be a class that these rows lack. A kappa is a ratio of distances, so even gaps leave it alone."""
    if order.dtype.kind not in "iuf" or (order % 1).any() or len(steps := np.diff(order.astype(np.float64))) == 0:
        return
    is_scale = len(steps) > 1 and steps[0] % 5 == 0  # such as 0, 10, 20
    if np.ptp(steps) or (in_steps and steps[0] > 1 and not is_scale):
        raise InputError(
            f"The labels {listed(order)} have gaps, so the distances between them are unclear. Pass class_order with "
            "every class, lowest first, such as the model's class_order_."
        )
