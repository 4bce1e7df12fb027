"""Cross-fitted ridge regression, at a cost that is smooth in the rows and the columns."""

from collections.abc import Callable

import numpy as np

PENALTIES = np.logspace(-4, 3, 15)
MOST_STEPS = 32


def cross_fit(design: np.ndarray, response: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Coefficients (folds, columns), each without one fold, at the penalty that predicts the folds best.

    `folds` ascends from 0 without gaps. Each fit has an intercept of its own: centring on all rows makes the rest sum
    to minus the fold, from which a wide regression would recover the fold's outcomes.
    """
    ones = np.sqrt(weights / weights.sum())
    design = design * ones.astype(design.dtype)[:, None] if np.ptp(ones) else design * float(ones[0])
    response, ends = response * ones, np.cumsum(np.bincount(folds))
    runs = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    kept = folds != np.arange(len(runs))[:, None]
    units = kept * ones / np.linalg.norm(kept * ones, axis=1, keepdims=True)

    def centred(vectors: np.ndarray) -> np.ndarray:
        return kept * vectors - units * (units * vectors).sum(axis=1, keepdims=True)

    def times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return vectors.astype(matrix.dtype) @ matrix

    if is_wide := design.shape[1] > design.shape[0]:
        basis = design @ design.T
        paths = _ridge_paths(lambda vectors: centred(times(vectors, basis)), centred(response))
    else:
        basis, grams = design, np.stack([design[run].T @ design[run] for run in runs])
        np.subtract(grams.sum(axis=0), grams, out=grams)
    means = times(units, basis)
    if not is_wide:

        def apply(vectors: np.ndarray) -> np.ndarray:
            return times(vectors[:, None], grams)[:, 0] - means * (means * vectors).sum(axis=1, keepdims=True)

        paths = _ridge_paths(apply, times(centred(response), design).astype(np.float64))
    errors = np.zeros(len(PENALTIES))
    for run, unit, mean, path in zip(runs, units, means, paths, strict=True):
        intercepts = (unit @ response - path @ mean) / (unit @ ones)
        errors += ((response[run] - times(path, basis[run].T) - np.outer(intercepts, ones[run])) ** 2).sum(axis=1)
    best = paths[:, errors.argmin()]
    return times(best, design).astype(np.float64) if is_wide else best


def _ridge_paths(apply: Callable[[np.ndarray], np.ndarray], moments: np.ndarray) -> np.ndarray:
    """Solve (A + penalty) x = moments for each fold's A and every penalty, (folds, penalties, size).

    Lanczos's vectors do not depend on the penalty. What they leave out are directions that a penalty would damp.
    """
    n_folds, size = moments.shape
    n_steps, lengths = min(size, MOST_STEPS), np.linalg.norm(moments, axis=1, keepdims=True)
    vectors, small = np.zeros((n_folds, n_steps, size)), np.zeros((n_folds, n_steps, n_steps))
    vector = moments / np.maximum(lengths, 1e-30)
    for step in range(n_steps):
        vectors[:, step], earlier = vector, vectors[:, : step + 1]
        vector = apply(vector)[:, None]
        small[:, step : step + 1, : step + 1] = overlaps = vector @ earlier.mT
        vector = vector - overlaps @ earlier
        vector = (vector - vector @ earlier.mT @ earlier)[:, 0]
        length = np.sqrt((vector * vector).sum(axis=1, keepdims=True))
        vector = vector / np.where(length > 1e-5, length, np.inf)
    values, turns = np.linalg.eigh(small)
    shrunk = (lengths * turns[:, 0])[:, None] / (np.maximum(values, 0)[:, None] + PENALTIES[:, None])
    return shrunk @ turns.mT @ vectors
