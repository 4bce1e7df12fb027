"""Calibrated class probabilities.

A cumulative-logit model of the scores knows the order of the classes, and the leaf shares know where that
is too simple. The result is a product of powers of the two, and of the class shares.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

SMOOTHING = 0.1  # this much of the model is added to the leaf shares, so that no class is impossible
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Calibration:
    slopes: np.ndarray  # (scores,)
    thresholds: np.ndarray  # (classes - 1,)
    powers: np.ndarray  # (3,)
    class_shares: np.ndarray

    def apply(self, scores: np.ndarray, leaf_shares: np.ndarray) -> np.ndarray:
        """Probabilities from scores (rows, scores) and leaf shares (rows, classes)."""
        return np.ascontiguousarray(pool(self.log_terms(scores, leaf_shares), self.powers).T)

    def log_terms(self, scores: np.ndarray, leaf_shares: np.ndarray) -> list[np.ndarray]:
        """The three opinions that are pooled, as logs of probabilities (classes, rows)."""
        model = cumulative_logit((scores.T * self.slopes[:, None]).sum(axis=0), self.thresholds)
        parts = model, np.ascontiguousarray(leaf_shares.T) + SMOOTHING * model, self.class_shares[:, None]
        return [np.log(part + TINY) for part in parts]


def cumulative_logit(latent: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Probabilities (classes, rows)."""
    cumulative = np.zeros((len(thresholds) + 2, len(latent)))
    cumulative[1:-1], cumulative[-1] = expit(thresholds[:, None] - latent), 1.0
    return cumulative[1:] - cumulative[:-1]


def pool(terms: list[np.ndarray], powers: np.ndarray) -> np.ndarray:
    logits = powers[0] * terms[0] + powers[1] * terms[1] + powers[2] * terms[2]
    odds = np.exp(logits - logits.max(axis=0))
    return odds / sum(odds)  # class by class, as NumPy's own order of summing would depend on the shape
