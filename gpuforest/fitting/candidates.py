"""Draws the lists of candidate features from which each node picks one by its key.

Drawing them ahead leaves a node O(m) work whatever the weights, and keeps weights and forced features
out of the kernels.
"""

import numpy as np

N_LISTS = 2048
MAX_CELLS = 1 << 21  # fewer lists are drawn where they are long
MIN_SHUFFLES = 4


def draw_candidates(rng: np.random.Generator, weights: np.ndarray, n_drawn: int, forced: np.ndarray) -> np.ndarray:
    """Lists (lists, candidates) of `n_drawn` distinct features and the forced ones, in random order.

    A feature's chance of being in a list is proportional to its weight, as far as a chance can be.
    """
    free = weights > 0
    free[forced] = False
    pool = np.flatnonzero(free).astype(np.int32)
    n_drawn = min(n_drawn, len(pool))
    n_lists = max(MIN_SHUFFLES, min(N_LISTS, MAX_CELLS // (n_drawn + len(forced))))
    if n_drawn == len(pool):
        lists = np.tile(pool, (n_lists, 1))
    else:
        lists = pool[_systematic_samples(rng, _chances(weights[pool], n_drawn), n_drawn, n_lists)]
    lists = np.hstack([lists, np.tile(forced.astype(np.int32), (len(lists), 1))])
    return rng.permuted(lists, axis=1)


def _chances(weights: np.ndarray, n_drawn: int) -> np.ndarray:
    """min(1, c * weights), with c such that they sum to `n_drawn`."""
    weights = np.maximum(weights / weights.max(), 1e-300)
    ascending = np.sort(weights)
    heaviest, rest = ascending[::-1][:n_drawn], np.cumsum(ascending)[::-1][:n_drawn]
    places_left = n_drawn - np.arange(n_drawn)
    n_certain = np.argmax(heaviest * places_left <= rest)
    return np.minimum(1.0, weights * (places_left[n_certain] / rest[n_certain]))


def _systematic_samples(rng: np.random.Generator, chances: np.ndarray, n_drawn: int, n_lists: int) -> np.ndarray:
    """Lay the shuffled chances end to end, and take the features at points one apart.

    No chance exceeds one, so the features differ. Each shuffle gives lists at evenly spaced offsets, which
    together cover the line: no feature is left out, or favoured, by the luck of a finite table.
    """
    n_features = len(chances)
    per_shuffle = -(-n_features // n_drawn)
    n_shuffles = max(MIN_SHUFFLES, n_lists // per_shuffle)
    orders = rng.permuted(np.tile(np.arange(n_features, dtype=np.int32), (n_shuffles, 1)), axis=1)
    n_points = per_shuffle * n_drawn
    points_below = np.floor(np.cumsum(chances[orders], axis=1) * per_shuffle + rng.random((n_shuffles, 1)))
    points_below = np.minimum(points_below.astype(np.int64), n_points)
    points_below[:, -1] = n_points
    at_points = np.repeat(orders.ravel(), np.diff(points_below, prepend=0).ravel())
    return at_points.reshape(n_shuffles, n_drawn, per_shuffle).transpose(0, 2, 1).reshape(-1, n_drawn)
