"""Fits the calibration to predictions of rows that the trees did not see."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from gpuforest.common.errors import option, warn
from gpuforest.model.calibration import TINY, Calibration, pool

SLOPE_PENALTY = 0.25
PRIOR_ROWS = 0.1  # spread over the classes, so that one with no OOB row keeps a finite threshold
NEUTRAL_POWERS = np.array([0.5, 0.5, 0.0])
POWER_PENALTY = 2.0
MOST_STEPS = 500
TOLERANCE = 1e-4  # of the gradient of the loss for each row

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def fit_calibration(
    scores: np.ndarray, leaf_shares: np.ndarray, classes: np.ndarray, weights: np.ndarray, class_shares: np.ndarray
) -> Calibration:
    # Scaled to the effective number of rows, so that the penalties hold back a fit to a few heavy ones.
    classes, weights = classes.astype(np.int64), weights * weights.sum() / (weights @ weights)
    ordinal = Calibration(*fit_cumulative_logit(scores, classes, weights, class_shares), NEUTRAL_POWERS, class_shares)
    loss = powers_loss(ordinal.log_terms(scores, leaf_shares), classes, weights)
    return replace(ordinal, powers=_minimise(loss, NEUTRAL_POWERS, Bounds([0, 0, -2], [4, 4, 1]), weights.sum()))


def powers_loss(terms: list[np.ndarray], classes: np.ndarray, weights: np.ndarray) -> Loss:
    truth = classes * len(classes) + np.arange(len(classes))
    observed = np.array([np.broadcast_to(term, terms[0].shape).take(truth) @ weights for term in terms])

    def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
        pooled, shift = pool(terms, powers), powers - NEUTRAL_POWERS
        expected = np.array([((pooled * term) @ weights).sum() for term in terms])
        value = POWER_PENALTY * shift @ shift - weights @ np.log(pooled.take(truth) + 1e-300)
        return value, 2 * POWER_PENALTY * shift + expected - observed

    return loss


def cumulative_logit_loss(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray, penalty: float) -> Loss:
    """Its parameters are the slopes, the first threshold, and the logs of the gaps between thresholds.

    A class's chance is expit(upper) × expit(-lower) × (1 - exp(-gap)), which stays exact far into the tails.
    """
    n_scores, sizes = scores.shape[1], np.bincount(classes, weights)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, gaps = parameters[:n_scores], np.exp(parameters[n_scores + 1 :])
        ends = np.concatenate([[-np.inf], np.cumsum(np.append(parameters[n_scores], gaps)), [np.inf]])
        latent = scores @ slopes
        beyond = np.stack([latent - ends[1:][classes], ends[classes] - latent])  # its class's upper and lower end
        small = np.exp(-np.abs(beyond))
        value = ((np.maximum(beyond, 0) + np.log1p(small)) @ weights).sum() - sizes[1:-1] @ np.log(-np.expm1(-gaps))
        above, below = np.where(beyond > 0, 1.0, small) / (1 + small) * weights
        by_end = np.bincount(classes, below)[1:] - np.bincount(classes, above)[:-1]
        by_gap = np.cumsum(by_end[::-1])[::-1] - np.append(0.0, sizes[1:-1] / np.expm1(gaps))
        by_slope = (above - below) @ scores + penalty * slopes
        return value + penalty / 2 * slopes @ slopes, np.append(by_slope, by_gap * np.append(1.0, gaps))

    return loss


def fit_cumulative_logit(
    scores: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    class_shares: np.ndarray,
    least_slope: float = 0.0,
    penalty: float = SLOPE_PENALTY,
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and thresholds.

    By default no slope is negative: the OOB mean of trees that barely split falls as the row's own class rises.
    """
    n_scores, n_classes = scores.shape[1], len(class_shares)
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[spread < 1e-6] = np.inf
    standard = np.vstack([(scores - centre) / spread, np.zeros((n_classes, n_scores))])
    classes = np.append(classes, np.arange(n_classes))
    weights = np.append(weights, np.full(n_classes, PRIOR_ROWS / n_classes))
    ends = logit(np.clip(np.cumsum(class_shares)[:-1], TINY, 1 - TINY))
    start = np.concatenate([np.full(n_scores, 1 / n_scores), ends[:1], np.log(np.diff(ends) + 1e-6)])
    counts = n_scores, 1, n_classes - 2
    bounds = Bounds(np.repeat([least_slope, -np.inf, -15], counts), np.repeat([np.inf, np.inf, 5], counts))
    best = _minimise(cumulative_logit_loss(standard, classes, weights, penalty), start, bounds, weights.sum())
    slopes = best[:n_scores] / spread
    return slopes, np.cumsum(np.append(best[n_scores], np.exp(best[n_scores + 1 :]))) + slopes @ centre


def _minimise(loss: Loss, start: np.ndarray, bounds: Bounds, n_rows: float) -> np.ndarray:
    def per_row(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(parameters)
        return value / n_rows, gradient / n_rows

    options = {"ftol": 0.0, "gtol": TOLERANCE, "maxiter": MOST_STEPS}
    found = minimize(per_row, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if not np.abs(np.clip(found.x - found.jac, bounds.lb, bounds.ub) - found.x).max() <= 10 * TOLERANCE:
        warn(
            ConvergenceWarning(
                "The calibration did not converge, so the probabilities may be poor. Merge very rare classes, "
                f"or fit with {option('calibrate', False)}."
            )
        )
    return found.x
