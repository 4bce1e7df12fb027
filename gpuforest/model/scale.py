"""The scores and borders that class widths give."""

import numpy as np
from scipy.special import ndtri

from gpuforest_kernels.records import MAX_SCORE, MEAN_BITS, Sets


def latent_scale(widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores (..., classes) and inner borders (..., classes - 1) of widths on the normal scale."""
    ends = np.cumsum(widths, axis=-1)
    middles, ends = (np.clip(points, 1e-15, 1 - 1e-15) for points in (ends - widths / 2, ends[..., :-1]))
    return ndtri(middles), ndtri(ends)


def naive_scale(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    scores = np.arange(1.0, n_classes + 1)
    return scores, scores[:-1] + 0.5


def fixed_point(scores: np.ndarray, borders: np.ndarray) -> Sets:
    """Centre and stretch each set to the kernels' integers. A power of two keeps halves exact."""
    scores, borders = np.atleast_2d(scores, borders)
    low, high = scores.min(axis=1, keepdims=True), scores.max(axis=1, keepdims=True)
    centre, stretch = (low + high) / 2, 2.0 ** np.floor(np.log2(2 * MAX_SCORE / (high - low)))
    return Sets(
        np.rint((scores - centre) * stretch).astype(np.int64),
        np.rint((borders - centre) * stretch * (1 << MEAN_BITS)).astype(np.int64),
    )
