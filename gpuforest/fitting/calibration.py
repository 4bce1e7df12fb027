"""Calibrated class probabilities, fitted on out-of-bag predictions.

A cumulative-logit model of the scores knows the order of the classes, and the leaf shares know where that
is too simple. The result is a product of powers of the two, and of the class shares.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

SLOPE_PENALTY = 0.5
PRIOR_ROWS = 0.1  # spread over the classes, so that one with no OOB row keeps a finite threshold
SMOOTHING = 0.1  # this much of the model is added to the leaf shares, so that no class is impossible
NEUTRAL_POWERS = np.array([0.5, 0.5, 0.0])
POWER_PENALTY = 2.0
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Calibration:
    slopes: np.ndarray  # (scores,)
    thresholds: np.ndarray  # (classes - 1,)
    powers: np.ndarray  # (3,)
    class_shares: np.ndarray

    def apply(self, scores: np.ndarray, leaf_shares: np.ndarray) -> np.ndarray:
        """Probabilities from scores (rows, scores) and leaf shares (rows, classes)."""
        terms = _log_terms(_ordinal_model(scores, self.slopes, self.thresholds), leaf_shares, self.class_shares)
        return np.ascontiguousarray(_pool(terms, self.powers).T)


def fit_calibration(
    scores: np.ndarray, leaf_shares: np.ndarray, classes: np.ndarray, weights: np.ndarray, class_shares: np.ndarray
) -> Calibration:
    # Scaled to the effective number of rows, so that the penalties hold back a fit to a few heavy ones.
    classes, weights = classes.astype(np.int64), weights * weights.sum() / (weights @ weights)
    slopes, thresholds = _fit_ordinal_model(scores, classes, weights, class_shares)
    terms = _log_terms(_ordinal_model(scores, slopes, thresholds), leaf_shares, class_shares)
    return Calibration(slopes, thresholds, _fit_powers(terms, classes, weights), class_shares)


def _ordinal_model(scores: np.ndarray, slopes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Probabilities (classes, rows)."""
    cumulative = np.zeros((len(thresholds) + 2, len(scores)))
    cumulative[1:-1], cumulative[-1] = expit(thresholds[:, None] - (scores * slopes).sum(axis=1)), 1.0
    return cumulative[1:] - cumulative[:-1]


def _log_terms(model: np.ndarray, leaf_shares: np.ndarray, class_shares: np.ndarray) -> list[np.ndarray]:
    parts = model, np.ascontiguousarray(leaf_shares.T) + SMOOTHING * model, class_shares[:, None]
    return [np.log(part + _TINY) for part in parts]


def _pool(terms: list[np.ndarray], powers: np.ndarray) -> np.ndarray:
    logits = powers[0] * terms[0] + powers[1] * terms[1] + powers[2] * terms[2]
    odds = np.exp(logits - logits.max(axis=0))
    return odds / sum(odds)  # class by class, as NumPy's own order of summing would depend on the shape


def _fit_powers(terms: list[np.ndarray], classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    truth = classes, np.arange(len(classes))
    observed = np.array([np.broadcast_to(term, terms[0].shape)[truth] @ weights for term in terms])

    def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
        pooled, shift = _pool(terms, powers), powers - NEUTRAL_POWERS
        expected = np.array([(pooled * term).sum(axis=0) @ weights for term in terms])
        value = POWER_PENALTY * shift @ shift - weights @ np.log(pooled[truth] + 1e-300)
        return value, 2 * POWER_PENALTY * shift + expected - observed

    return _minimise(loss, NEUTRAL_POWERS, [(0, 4), (0, 4), (-2, 1)], len(classes))


def _fit_ordinal_model(
    scores: np.ndarray, classes: np.ndarray, weights: np.ndarray, class_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_scores, n_classes = scores.shape[1], len(class_shares)
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[spread < 1e-6] = np.inf
    standard = np.vstack([(scores - centre) / spread, np.zeros((n_classes, n_scores))])
    classes = np.append(classes, np.arange(n_classes))
    weights = np.append(weights, np.full(n_classes, PRIOR_ROWS / n_classes))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, gaps = parameters[:n_scores], np.exp(parameters[n_scores + 1 :])
        ends = np.concatenate([[-np.inf], np.cumsum(np.append(parameters[n_scores], gaps)), [np.inf]])
        latent = standard @ slopes
        upper, lower = expit(ends[classes + 1] - latent), expit(ends[classes] - latent)
        chance = np.maximum(upper - lower, 1e-14)
        by_upper, by_lower = (weights / chance * side * (1 - side) for side in (upper, lower))
        by_end = np.bincount(classes, by_lower)[1:] - np.bincount(classes, by_upper)[:-1]
        by_gap = np.cumsum(by_end[::-1])[::-1] * np.append(1.0, gaps)
        by_slope = (by_upper - by_lower) @ standard + SLOPE_PENALTY * slopes
        return SLOPE_PENALTY / 2 * slopes @ slopes - weights @ np.log(chance), np.append(by_slope, by_gap)

    ends = logit(np.clip(np.cumsum(class_shares)[:-1], _TINY, 1 - _TINY))
    start = np.concatenate([np.full(n_scores, 0.5), ends[:1], np.log(np.diff(ends) + 1e-6)])
    # Slopes may not be negative: the OOB mean of trees that barely split falls as the row's own class rises.
    bounds = [(0, None)] * n_scores + [(None, None)] + [(-15, 5)] * (n_classes - 2)
    best = _minimise(loss, start, bounds, len(classes))
    slopes = best[:n_scores] / spread
    return slopes, np.cumsum(np.append(best[n_scores], np.exp(best[n_scores + 1 :]))) + slopes @ centre


def _minimise(loss: Callable, start: np.ndarray, bounds: list, n_rows: int) -> np.ndarray:
    def per_row(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(parameters)
        return value / n_rows, gradient / n_rows

    options = {"ftol": 1e-6, "gtol": 1e-4}
    return minimize(per_row, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
