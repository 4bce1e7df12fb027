"""What a model aims for: each objective as the matrix that the kernels and the decision rule work with."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.inputs import listed
from gpuforest.inputs.examples import read_weights
from gpuforest.inputs.labels import Labels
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


def is_named(objective: Any, name: str) -> bool:
    return isinstance(objective, str) and objective == name


def make_objective(objective: Any, youden_weights: Any, labels: Labels, shares: np.ndarray) -> Objective:
    """The objective over the observed classes, whose shares are given. Distances count unused levels too."""
    positions = labels.positions
    if not isinstance(objective, str):
        return Objective(COST, _cost_matrix(objective, labels.order)[np.ix_(positions, positions)])
    if objective not in _NAMED:
        raise ValueError(f"objective must be one of {listed(OBJECTIVES)} or a cost matrix, not {objective!r}.")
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
        if any(len(axis) != n_levels or set(axis) != set(order.tolist()) for axis in costs.axes):
            raise ValueError(f"A labelled cost matrix needs one row and one column for each of {listed(order)}.")
        costs = costs.reindex(index=order, columns=order)
    try:
        matrix = np.asarray(costs, dtype=np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (n_levels, n_levels) or not np.isfinite(matrix).all():
        raise ValueError(
            f"objective must be one of {listed(OBJECTIVES)}, or a {n_levels} x {n_levels} matrix of finite costs "
            "with a row for each true class and a column for each predicted class, lowest first."
        )
    return matrix


def _class_weights(weights: Any, labels: Labels, shares: np.ndarray) -> np.ndarray:
    if is_named(weights, "equal"):
        return np.ones(len(shares))
    if is_named(weights, "proportional"):
        return shares
    if not isinstance(weights, dict):
        raise ValueError(f"youden_weights must be 'equal', 'proportional' or {{label: weight}}, not {weights!r}.")
    if unknown := [label for label in weights if label not in labels.order.tolist()]:
        raise ValueError(f"youden_weights names {listed(unknown)}, but the classes are {listed(labels.order)}.")
    given = [weights.get(label, 0.0) for label in labels.observed.tolist()]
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


def mean_rps(probabilities: np.ndarray, true: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(rps_by_class(probabilities)[np.arange(len(true)), true], weights=weights))
