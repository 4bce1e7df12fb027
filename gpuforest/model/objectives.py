"""What a model aims for: each objective as the matrix that the kernels and the decision rule work with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from gpuforest.common.errors import InputError, listed, option
from gpuforest.common.rules import is_named
from gpuforest.inputs.labels import Labels, by_label, place_in
from gpuforest.inputs.rows import Rows, read_weights
from gpuforest_kernels.objectives import add_margins, confusion_value
from gpuforest_kernels.records import COST, KAPPA, RPS, YOUDEN, Objective

# Each name's kind, and the power of the distance between classes that it charges.
_NAMED = {
    "linear_kappa": (KAPPA, 1),
    "quadratic_kappa": (KAPPA, 2),
    "kappa": (KAPPA, 0),
    "youden": (YOUDEN, 0),
    "accuracy": (COST, 0),
    "mae": (COST, 1),
    "rps": (RPS, 1),
}
OBJECTIVES = tuple(_NAMED)
KAPPAS = tuple(name for name, (kind, _) in _NAMED.items() if kind == KAPPA)


def objective_name(objective: Any) -> str:
    return objective if isinstance(objective, str) else "cost matrix"


def make_objective(objective: Any, youden_weights: Any, labels: Labels, shares: np.ndarray) -> Objective:
    """The objective over the observed classes, whose shares are given. Distances count unused levels too."""
    positions = labels.positions
    if not isinstance(objective, str):
        return Objective(COST, _cost_matrix(objective, labels.order)[np.ix_(positions, positions)])
    if objective not in _NAMED:
        raise InputError(f"objective must be one of {listed(OBJECTIVES)} or a cost matrix, not {objective!r}.")
    kind, power = _NAMED[objective]
    if kind == YOUDEN:
        return Objective(kind, np.diag(_class_weights(youden_weights, labels, shares)))
    if objective == "accuracy":
        return Objective(kind, -np.eye(len(positions)))
    distances = np.abs(positions[:, None] - positions).astype(np.float64)
    return Objective(kind, np.sign(distances) * distances**power)


def _cost_matrix(costs: Any, order: np.ndarray) -> np.ndarray:
    n_levels = len(order)
    if isinstance(costs, pd.DataFrame) and not all(isinstance(axis, pd.RangeIndex) for axis in costs.axes):
        places = [place_in(order, np.asarray(axis)) for axis in costs.axes]
        if any(sorted(own) != list(range(n_levels)) for own in places):
            raise InputError(f"A labelled cost matrix needs one row and one column for each of {listed(order)}.")
        costs = costs.iloc[np.argsort(places[0]), np.argsort(places[1])]
    try:
        matrix = np.asarray(costs, dtype=np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (n_levels, n_levels) or not np.isfinite(matrix).all():
        raise InputError(
            f"objective must be one of {listed(OBJECTIVES)}, or a {n_levels} x {n_levels} matrix of finite costs "
            "with a row for each true class and a column for each predicted class, lowest first."
        )
    return matrix


def _class_weights(weights: Any, labels: Labels, shares: np.ndarray) -> np.ndarray:
    if is_named(weights, "equal"):
        return np.ones(len(shares))
    if is_named(weights, "proportional"):
        return shares
    if not isinstance(weights, Mapping):
        raise InputError(
            f"{option('youden_weights')} must be 'equal', 'proportional' or {{label: weight}}, not {weights!r}."
        )
    given = by_label(weights, labels, "youden_weights", default=0.0)
    return read_weights(given, "youden_weights", len(given), "class")


def judge_classes(objective: Objective, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """The objective of predicted class numbers, by the rule that the kernels use."""
    side = len(objective.weights) + 1
    confusion = np.bincount(true.astype(np.int64) * side + predicted, weights, side * side).reshape(side, side)
    add_margins(confusion)
    return float(confusion_value(confusion, objective))


def rps_by_class(probabilities: np.ndarray) -> np.ndarray:
    """The ranked probability score (rows, classes) that each row would have if each class were true."""
    cumulative = np.cumsum(probabilities[:, :-1], axis=1)
    # With the true class at j, the first j cumulative probabilities should be 0 and the rest 1.
    lowest = ((1 - cumulative) ** 2).sum(axis=1, keepdims=True)
    return np.cumsum(np.hstack([lowest, 2 * cumulative - 1]), axis=1) / max(cumulative.shape[1], 1)


def brier_by_class(probabilities: np.ndarray) -> np.ndarray:
    """Likewise the Brier score, halved so that it is the usual one for two classes."""
    return ((probabilities**2).sum(axis=1, keepdims=True) - 2 * probabilities + 1) / 2


def row_errors(probabilities: np.ndarray, true: np.ndarray, ordinal: bool) -> np.ndarray:
    """Each row's RPS or, without an order, its Brier score."""
    return (rps_by_class if ordinal else brier_by_class)(probabilities)[np.arange(len(true)), true]


def mean_error(probabilities: np.ndarray, true: np.ndarray, weights: np.ndarray, ordinal: bool) -> float:
    return float(np.average(row_errors(probabilities, true, ordinal), weights=weights))


def spread_over(probabilities: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
    """Probabilities with each column at its place, and zeros elsewhere."""
    spread = np.zeros((len(probabilities), n_places))
    spread[:, places] = probabilities
    return spread


def judge(
    objective: Any, youden_weights: Any, order: np.ndarray, true: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> float:
    """The objective, from places in `order`. Under "rps", `predicted` has a probability for each place."""
    if len(true) == 0:
        return np.nan
    if is_named(objective, "rps"):
        return -mean_error(predicted, true, weights, ordinal=True)
    shares = np.bincount(true, weights, len(order)) / weights.sum()
    aim = make_objective(objective, youden_weights, Labels(order, np.arange(len(order))), shares)
    return judge_classes(aim, true, predicted, weights)


def score_of(
    objective: Any, youden_weights: Any, labels: Labels, rows: Rows, chosen: np.ndarray, probabilities: np.ndarray
) -> float:
    """Likewise, from numbers among the observed classes."""
    by_rps, positions = is_named(objective, "rps"), labels.positions
    predicted = spread_over(probabilities, positions, len(labels.order)) if by_rps else positions[chosen]
    return judge(objective, youden_weights, labels.order, positions[rows.classes], predicted, rows.weights)


def mean_auc(true: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, ordinal: bool) -> float:
    """The AUC from class numbers: its mean over the cuts between ordered classes, or over each against the rest."""
    areas = [roc_auc_score(*pair, sample_weight=weights) for pair in binary_questions(true, probabilities, ordinal)]
    return float(np.mean(areas)) if areas else np.nan


def binary_questions(true: np.ndarray, probabilities: np.ndarray, ordinal: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each cut or class that has rows on both sides: which rows are inside it, and their chances of that."""
    classes = np.unique(true)
    if ordinal:
        above = np.cumsum(probabilities[:, ::-1], axis=1)[:, ::-1]
        return [(true >= k, above[:, k]) for k in classes[1:]]
    return [(true == k, probabilities[:, k]) for k in classes[len(classes) <= 2 :]]
