"""Draws the candidate class-width sets."""

import itertools
import math

import numpy as np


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
