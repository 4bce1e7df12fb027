"""Where a feature's 255 bins begin and end. NumPy and CuPy run the same code."""

import numpy as np
from scipy.special import expit

from gpuforest.common.arrays import namespace
from gpuforest_kernels.records import MISSING, Array

MOST_EDGES = MISSING - 1
# Edges go first to these quantiles of the rows: even ones, and ones that halve towards each tail. They take the gap
# above and below the value there by turns, so a value that spans two has a bin of its own.
_TAIL = expit(np.linspace(-12, -3.7, 22))
_QUANTILES = np.concatenate([_TAIL, np.linspace(0.03, 0.97, 100), 1 - _TAIL[::-1]])
_LARGEST = np.finfo(np.float64).max


def find_edges(ordered: Array) -> tuple[Array, Array]:
    """The edges of sorted columns (features, rows), one feature after another, and how many each has."""
    xp, n_gaps = namespace(ordered), max(ordered.shape[1] - 1, 1)
    is_gap = ordered[:, :-1] < ordered[:, 1:]
    gaps, counts = xp.flatnonzero(is_gap), is_gap.sum(axis=1, dtype=np.int64)
    if int(counts.max()) > MOST_EDGES:
        gaps = gaps[_choose_gaps(gaps, counts, (~xp.isnan(ordered)).sum(axis=1), n_gaps)]
    places = gaps + gaps // n_gaps
    low, high = ordered.ravel()[places], ordered.ravel()[places + 1]
    middle = xp.maximum(low, -_LARGEST) / 2 + xp.minimum(high, _LARGEST) / 2
    return xp.where((low <= middle) & (middle < high), middle, low), xp.minimum(counts, MOST_EDGES)


def _choose_gaps(gaps: Array, counts: Array, n_values: Array, n_gaps: int) -> Array:
    """Which gaps become edges: those at the quantiles, and then the others at even steps.

    The first kind follow the rows, as heavy-tailed counts need. The second follow the distinct values, so a mostly-zero
    column keeps its resolution.
    """
    xp = namespace(gaps)
    ends, features = xp.cumsum(counts), xp.arange(len(counts))
    rows = (xp.asarray(_QUANTILES) * n_values[:, None]).astype(np.int64)
    nearest = xp.searchsorted(gaps, (rows + features[:, None] * n_gaps).ravel()).reshape(rows.shape)
    nearest = nearest - xp.arange(len(_QUANTILES)) % 2
    first = xp.unique(nearest[(nearest >= (ends - counts)[:, None]) & (nearest < ends[:, None])])
    n_first = xp.searchsorted(first, ends) - xp.searchsorted(first, ends - counts)
    n_others, steps = counts - n_first, xp.arange(MOST_EDGES)
    n_more = xp.minimum(n_others, MOST_EDGES - n_first)[:, None]
    picks = (2 * steps + 1) * n_others[:, None] // xp.maximum(2 * n_more, 1) + (xp.cumsum(n_others) - n_others)[:, None]
    picks = picks[steps < n_more]
    return xp.sort(xp.concatenate([first, picks + xp.searchsorted(first - xp.arange(len(first)), picks, side="right")]))
