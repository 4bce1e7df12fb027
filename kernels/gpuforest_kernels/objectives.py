"""How good a class-width set is, judged by its out-of-bag predictions. Higher is better."""

import numpy as np
from numba.extending import register_jitable

from .records import KAPPA, MEAN_BITS, YOUDEN, Array, Objective, Sets
from .splits import count_of, sum_of

RPS_ONE = 1 << 30


@register_jitable
def predicted_class(sets: Sets, which: int, totals: Array, source: int, row: int) -> int:
    """Class a row's mean OOB score by the borders of one set, or give -1 if it was never out of bag.

    `totals[source, row]` is one packed total of means, or a total of shares for each class.
    """
    if totals.shape[2] == 1:
        score, count = sum_of(totals[source, row, 0]), count_of(totals[source, row, 0])
    else:
        score, count = 0, 0
        for j in range(totals.shape[2]):
            score += (totals[source, row, j] * sets.scores[which, j]) << MEAN_BITS
            count += totals[source, row, j]
    predicted = 0
    for j in range(sets.borders.shape[1]):
        predicted += np.int64(score >= sets.borders[which, j] * count)
    return predicted if count > 0 else -1


@register_jitable
def row_rps(totals: Array, source: int, row: int, true_class: int) -> int:
    """The ranked probability score of a row's class shares in fixed point, or -1 if it has none."""
    n_classes = totals.shape[2]
    count = 0
    for j in range(n_classes):
        count += totals[source, row, j]
    if count == 0:
        return -1
    below, score = 0, 0
    for j in range(n_classes - 1):
        below += totals[source, row, j]
        error = np.float64(below - count if true_class <= j else below) / np.float64(count)
        score += np.int64(error * error * RPS_ONE)
    return score // (n_classes - 1)


@register_jitable
def rps_value(weighted_rps: int, weight: int) -> float:
    return -np.float64(weighted_rps) / np.float64(weight) / RPS_ONE if weight > 0 else -np.inf


@register_jitable
def add_margins(confusion: Array) -> None:
    """Fill the last row and column of a (classes + 1, classes + 1) matrix with its sums."""
    last = confusion.shape[0] - 1
    for j in range(last):
        for k in range(last):
            confusion[j, last] += confusion[j, k]
            confusion[last, k] += confusion[j, k]
        confusion[last, last] += confusion[j, last]


@register_jitable
def _youden(confusion: Array, weights: Array) -> float:
    last = confusion.shape[0] - 1
    value, weight = 0.0, 0.0
    for j in range(last):
        inside, outside = confusion[j, last], confusion[last, last] - confusion[j, last]
        if inside > 0 and outside > 0:
            value += weights[j, j] * np.float64(confusion[j, j]) / np.float64(inside)
            value -= weights[j, j] * np.float64(confusion[last, j] - confusion[j, j]) / np.float64(outside)
            weight += weights[j, j]
    return value / weight if weight > 0 else 0.0


@register_jitable
def confusion_value(confusion: Array, objective: Objective) -> float:
    """The objective of a confusion matrix (true, predicted) that has its margins."""
    last = confusion.shape[0] - 1
    total = np.float64(confusion[last, last])
    if total == 0:
        return -np.inf
    if objective.kind == YOUDEN:
        return _youden(confusion, objective.weights)
    observed, by_chance = 0.0, 0.0
    for j in range(last):
        for k in range(last):
            weight = objective.weights[j, k]
            observed += weight * np.float64(confusion[j, k]) / total
            by_chance += weight * np.float64(confusion[j, last]) * np.float64(confusion[last, k]) / total
    if objective.kind == KAPPA:
        return 1.0 - observed * total / by_chance if by_chance > 0 else 0.0
    return -observed
