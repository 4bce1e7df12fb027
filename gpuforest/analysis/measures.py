"""The measures of a cross-validation, each with its rows' influences."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from gpuforest.analysis.estimates import Estimate, average, difference, mean_of
from gpuforest.inputs.labels import Labels
from gpuforest.model.objectives import binary_questions, judge, make_objective, mean_auc, row_errors

_SUREST = 1e-4  # a chance closer to 0 or 1 counts as this in the calibration slope


class Predictions(NamedTuple):
    """Classes are places in the order of all the levels."""

    chosen: np.ndarray
    probabilities: np.ndarray | None


class Aims(NamedTuple):
    order: np.ndarray
    is_ordinal: bool
    youden_weights: Any = "equal"
    costs: Any = None


def measure(aims: Aims, true: np.ndarray, predictions: Predictions, weights: np.ndarray) -> dict[str, Estimate]:
    (chosen, chances) = predictions
    labels = Labels(aims.order, np.arange(len(aims.order)))
    weights = weights / weights.sum()
    shares, farthest = np.bincount(true, weights, len(aims.order)), len(aims.order) - 1

    def matrix(objective: Any) -> np.ndarray:
        return make_objective(objective, aims.youden_weights, labels, shares).weights

    def agreement(name: str) -> Estimate:
        influence = (_youden_influence if name == "youden" else _kappa_influence)(matrix(name), true, chosen, weights)
        return Estimate(judge(name, aims.youden_weights, aims.order, true, chosen, weights), influence, -1, 1)

    found = {name: agreement(name) for name in ("linear_kappa", "quadratic_kappa") if aims.is_ordinal}
    found |= {
        "accuracy": mean_of(true == chosen, weights, 0, 1),
        "kappa": agreement("kappa"),
        "youden": agreement("youden"),
    }
    if aims.is_ordinal:
        distances = np.abs(true - chosen)
        found["mae"] = mean_of(distances, weights, 0, farthest)
        found["amae"] = average([mean_of(distances, weights * (true == k), 0, farthest) for k in np.unique(true)])
    if aims.costs is not None:
        found["cost"] = mean_of(matrix(aims.costs)[true, chosen], weights)
    if chances is not None:
        questions = binary_questions(true, chances, aims.is_ordinal)
        name = "auc" if len(questions) == 1 else "mean_cumulative_auc" if aims.is_ordinal else "mean_one_vs_rest_auc"
        influence = np.mean([_auc_influence(*question, weights) for question in questions], axis=0)
        found[name] = Estimate(mean_auc(true, chances, weights, aims.is_ordinal), influence, 0, 1)
        found["rps" if aims.is_ordinal else "brier"] = mean_of(
            row_errors(chances, true, aims.is_ordinal), weights, 0, 1
        )
        found["calibration_slope"] = calibration_slope(questions, weights)
    return found


def _kappa_influence(costs: np.ndarray, true: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    true_shares, chosen_shares = (np.bincount(each, weights, len(costs)) for each in (true, chosen))
    observed, by_chance = mean_of(costs[true, chosen], weights), true_shares @ costs @ chosen_shares + 1e-300
    on_chance = weights * ((costs @ chosen_shares)[true] + (true_shares @ costs)[chosen] - 2 * by_chance)
    return (observed.value / by_chance * on_chance - observed.influence) / by_chance


def _youden_influence(
    class_weights: np.ndarray, true: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    classes = np.unique(true)
    indices = [difference(*(mean_of(chosen == k, weights * rows) for rows in (true == k, true != k))) for k in classes]
    return average(indices, np.diag(class_weights)[classes] + 1e-300).influence


def _auc_influence(is_inside: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """DeLong's: each row's share of the other side that it is ranked rightly against."""
    ranks = np.unique(chances, return_inverse=True)[1]
    inside, outside = (np.bincount(ranks, weights * rows) / (weights @ rows) for rows in (is_inside, ~is_inside))
    below, above = np.cumsum(outside) - outside / 2, 1 - np.cumsum(inside) + inside / 2
    return mean_of(below[ranks], weights * is_inside).influence + mean_of(above[ranks], weights * ~is_inside).influence


def calibration_slope(questions: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> Estimate:
    """The common slope of logistic regressions of each answer on its predicted log-odds. Below 1 is overconfident."""
    answers, chances = map(np.array, zip(*questions, strict=True))
    odds, prior = logit(chances.clip(_SUREST, 1 - _SUREST)), 0.1 * (weights @ weights)  # keeps a perfect model finite
    odds, slope, intercepts = odds - (odds @ weights)[:, None], 0.0, logit(answers @ weights)
    for _ in range(100):
        fitted = expit(intercepts[:, None] + slope * odds)
        residuals, variances = (answers - fitted) * weights, fitted * (1 - fitted) * weights + 1e-300
        centres = (variances * odds).sum(axis=1) / variances.sum(axis=1)
        centred = odds - centres[:, None]
        information, scores = (variances * centred**2).sum() + prior, (residuals * centred).sum(axis=0)
        step = (scores.sum() - prior * (slope - 1)) / information
        shifts = residuals.sum(axis=1) / variances.sum(axis=1) - step * centres
        size = max(abs(step), np.abs(shifts).max())
        slope, intercepts = slope + step / max(size, 1), intercepts + shifts / max(size, 1)
        if size < 1e-8:
            break
    # With few errors the residuals understate the noise, so the model's own variance is a floor.
    own = (np.sqrt(variances * weights) * np.abs(centred)).sum(axis=0) / np.sqrt(len(questions))
    return Estimate(
        float(slope), scores * max(1, np.linalg.norm(own) / (np.linalg.norm(scores) + 1e-300)) / information
    )
