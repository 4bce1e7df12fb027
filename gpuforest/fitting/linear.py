"""A ridge regression on the features' normal scores, as a second opinion for the calibration.

Trees are poor at adding up many small effects, which is what a linear score does best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from gpuforest.backends.device import Device
from gpuforest.common.arrays import to_host
from gpuforest.inputs.encoder import as_matrix
from gpuforest.inputs.examples import Dataset
from gpuforest.inputs.features import BLOCK_CELLS
from gpuforest_kernels.records import MISSING, N_CODES, Array, Codes

N_FOLDS = 10
MOST_FEATURES = 50_000  # beyond this, the bin edges that the score needs would outweigh the forest
MOST_ROWS = 20_000
MOST_DIMENSIONS = 1000  # rows are sampled down to this if there are more features, as the cost is cubic
PENALTIES = np.logspace(-3, 3, 13)
# Integer scores and coefficients make the sum the same on every device and in every batch.
_SCORE_ONE, _COEFFICIENT_ONE = 1 << 10, 1 << 30


@cache
def _normal_scores() -> np.ndarray:
    """The normal score of each code, flattened from (number of bins, code). Missing is the middle."""
    n_bins, codes = np.ogrid[:N_CODES, :N_CODES]
    quantiles = np.where((codes < n_bins) & (codes != MISSING), (codes + 0.5) / np.maximum(n_bins, 1), 0.5)
    return np.rint(ndtri(quantiles) * _SCORE_ONE).astype(np.int16).ravel()


def _map_blocks(
    device: Device, work: Callable[[slice, Array], Array], matrix: Array, features: np.ndarray, n_bins: np.ndarray
) -> np.ndarray:
    """Apply `work` to the normal scores (rows, features) of runs of rows, and join the results on the host."""
    table, offsets, columns = map(device.put, (_normal_scores(), n_bins * N_CODES, features))
    size = max(1, BLOCK_CELLS // len(features))
    blocks = [slice(first, first + size) for first in range(0, len(matrix), size)]
    return np.concatenate(
        device.map(lambda rows: to_host(work(rows, table[matrix[rows][:, columns] + offsets])), blocks)
    )


@dataclass(frozen=True, eq=False)
class LinearScore:
    features: np.ndarray  # int64
    n_bins: np.ndarray  # int64, of those features
    coefficients: np.ndarray  # int64

    def apply(self, codes: Codes, device: Device) -> np.ndarray:
        coefficients = device.put(self.coefficients)
        return self._weighted_sums(codes, device, lambda rows: coefficients)

    def _weighted_sums(self, codes: Codes, device: Device, coefficients_of: Callable[[slice], Array]) -> np.ndarray:
        def weigh(rows: slice, block: Array) -> Array:
            return (block * coefficients_of(rows)).sum(axis=1)

        return _map_blocks(device, weigh, as_matrix(codes), self.features, self.n_bins) / (
            _SCORE_ONE * _COEFFICIENT_ONE
        )


def fit_linear_score(
    data: Dataset, device: Device, targets: np.ndarray, feature_weights: np.ndarray, rng: np.random.Generator
) -> tuple[LinearScore, np.ndarray] | None:
    """The score, and each training row's score from the folds that do not hold it. None if out of reach."""
    n_bins = np.diff(data.encoder.edge_starts) + 1
    features = np.flatnonzero((feature_weights > 0) & (n_bins > 1))
    if not 0 < len(features) <= MOST_FEATURES:
        return None
    n_rows, folds = len(data.rows), data.rows.folds(N_FOLDS, rng)
    n_fitted = min(n_rows, MOST_ROWS if len(features) <= MOST_DIMENSIONS else MOST_DIMENSIONS)
    fitted = np.sort(rng.choice(n_rows, n_fitted, replace=False))
    if np.ptp(folds[fitted]) == 0:
        return None
    scores = _map_blocks(device, lambda _, block: block, as_matrix(data.codes)[fitted], features, n_bins[features])
    # One layout from every device, because the rounding of the sums below depends on it.
    design = np.divide(scores, _SCORE_ONE, order="C")
    weights = data.rows.weights[fitted] / data.rows.weights[fitted].sum()
    centre = weights @ design
    design -= centre
    # A heavier feature is penalised less.
    stretch = np.sqrt(feature_weights[features] / feature_weights[features].mean()) / (design.std(axis=0) + 1e-3)
    design *= stretch
    design *= np.sqrt(weights)[:, None]
    response = (targets[fitted] - weights @ targets[fitted]) * np.sqrt(weights)
    by_fold = _cross_fit(design, response, np.sqrt(weights), folds[fitted]) * stretch
    score = LinearScore(features, n_bins[features], np.rint(by_fold.mean(axis=0) * _COEFFICIENT_ONE).astype(np.int64))
    coefficients, row_folds = device.put(np.rint(by_fold * _COEFFICIENT_ONE).astype(np.int64)), device.put(folds)
    held_out = score._weighted_sums(data.codes, device, lambda rows: coefficients[row_folds[rows]])
    return score, held_out - ((by_fold - by_fold.mean(axis=0)) @ centre)[folds]


def _cross_fit(design: np.ndarray, response: np.ndarray, ones: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Coefficients (folds, features), each without one fold, at the penalty that predicts the folds best.

    `ones` is the intercept's column. Each fit needs its own intercept: centring on all rows makes the rest sum
    to minus the fold, from which a wide regression would recover the fold's outcomes.
    """
    is_wide = design.shape[1] > design.shape[0]
    gram = design @ design.T if is_wide else design.T @ design
    paths, errors = np.zeros((N_FOLDS, len(gram), len(PENALTIES))), np.zeros(len(PENALTIES))
    for fold, path in enumerate(paths):
        held = folds == fold
        unit = np.where(held, 0, ones) / np.linalg.norm(ones[~held])
        centred = np.where(held, 0, response) - unit * (unit @ response)
        if is_wide:
            kept = gram - np.outer(unit, unit @ gram)
            kept -= np.outer(kept @ unit, unit)
            path[~held] = _ridge_path(kept[np.ix_(~held, ~held)], centred[~held])
        else:
            own, mean = design[held], unit @ design
            path[:] = _ridge_path(gram - own.T @ own - np.outer(mean, mean), centred @ design)
        residuals = response[:, None] - (gram if is_wide else design) @ path
        intercepts = unit @ residuals / (unit @ ones)
        errors += ((residuals[held] - np.outer(ones[held], intercepts)) ** 2).sum(axis=0)
    best = paths[:, :, errors.argmin()]
    return best @ design if is_wide else best


def _ridge_path(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(gram)
    return vectors @ ((moments @ vectors)[:, None] / (values[:, None] + PENALTIES))
