"""Class-width sets: drawing them, and the scores and borders that they give."""

import itertools
import math

import numpy as np
from scipy.special import ndtri

from gpuforest_kernels.records import MAX_SCORE, MEAN_BITS, Sets


def draw_widths(
    rng: np.random.Generator, n_sets: int, n_classes: int, n_permutations: int, always_permute: bool
) -> np.ndarray:
    """Widths (sets, classes) that sum to one, with rankings as varied as can be."""
    if math.factorial(n_classes) < n_sets and not always_permute:
        rankings = _all_rankings(rng, n_sets, n_classes)
    else:
        rankings = _distant_rankings(rng, n_sets, n_classes, n_permutations)
    cuts = np.sort(rng.random((n_sets, n_classes - 1)), axis=1)
    pieces = np.sort(np.diff(cuts, prepend=0.0, append=1.0), axis=1)
    return np.take_along_axis(pieces, rankings, axis=1)


def _all_rankings(rng: np.random.Generator, n_sets: int, n_classes: int) -> np.ndarray:
    rankings = rng.permutation(np.array(list(itertools.permutations(range(n_classes)))))
    return rankings[np.arange(n_sets) % len(rankings)]


def _distant_rankings(rng: np.random.Generator, n_sets: int, n_classes: int, n_permutations: int) -> np.ndarray:
    """Each ranking is the farthest from the one before among `n_permutations` random rankings."""

    def shuffled(count: int) -> np.ndarray:
        return rng.permuted(np.tile(np.arange(n_classes), (count, 1)), axis=1)

    # Relabelling the classes at random makes one pool of rankings new for each set.
    pool, relabellings = shuffled(n_permutations), shuffled(n_sets)
    pool_floats = pool.astype(np.float32)  # the products are small integers, so they stay exact
    rankings = np.empty((n_sets, n_classes), np.int64)
    rankings[0] = relabellings[0]
    for previous, ranking, labels in zip(rankings, rankings[1:], relabellings[1:], strict=False):
        # Rankings have equal norms, so the farthest has the least inner product.
        ranking[labels] = pool[(pool_floats @ previous[labels].astype(np.float32)).argmin()]
    return rankings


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
