"""The features that the data themselves vouch for, whatever their co-data.

The base forest's favourites are mostly luck where features outnumber rows, and keeping them would undo the guidance. So
a favourite is kept only as far as it also passes a test that allows for all its rivals.
"""

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import rankdata

from gpuforest.backends.device import as_matrix
from gpuforest.common.arrays import to_host
from gpuforest.inputs.examples import EncodedRows
from gpuforest_kernels.records import MISSING

MOST_TESTED, MOST_ROWS = 200, 5000
UNTRUSTED = 0.1  # the false discovery rate at which trust has fallen to nothing
BY_CHANCE = 1e-4  # how often any useless feature should be used more than the bulk of them explains
_N_BINS = 4


def vouched_weights(data: EncodedRows, usage: np.ndarray, undescribed: np.ndarray) -> np.ndarray:
    """The least weight of each feature, in multiples of the mean weight of those that the co-data keep.

    It rises slowly with the use: a feature that is nearly always a candidate would crowd the others out.
    """
    usage = np.maximum(usage, 0) / max(np.maximum(usage, 0).mean(), 1e-300)
    tested = np.argsort(-usage, kind="stable")[:MOST_TESTED]
    p_values, trust = _association_p_values(data, tested), np.zeros(len(usage))
    for kind in (undescribed, ~undescribed):  # a few clinical covariates have only each other as rivals
        own = kind[tested]
        rates = p_values[own] * kind.sum() / rankdata(p_values[own], "max")
        trust[tested[own]] = np.maximum(1 - rates / UNTRUSTED, 0)
    # Effects that only interactions show are vouched for by a use far beyond all others. Cube roots are near normal.
    high, higher = np.cbrt(np.quantile(usage, [0.75, 0.95]))
    reach = (-ndtri(BY_CHANCE / len(usage)) - ndtri(0.75)) / (ndtri(0.95) - ndtri(0.75))
    beyond_chance = 1 - max((high + (higher - high) * reach) ** 3, 1) / np.maximum(usage, 1)
    return np.sqrt(usage) * np.maximum(trust, beyond_chance)


def _association_p_values(data: EncodedRows, features: np.ndarray) -> np.ndarray:
    """Of a trend or of any difference between quarters of each feature, in the class or in any one class."""
    every = 1 + len(data.rows) // MOST_ROWS
    codes = to_host(as_matrix(data.codes)[::every][:, features])
    rows = data.rows.take(np.arange(len(data.rows))[::every])
    targets = rows.classes[:, None] == np.arange(data.n_classes * (data.n_classes > 2))
    targets = np.column_stack([rows.classes, targets]).astype(np.float64)
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-12)
    quantiles = (rankdata(codes, axis=0) - 0.5) / len(rows)
    trends = ndtri(quantiles) - ndtri(quantiles).mean(axis=0)
    # Rows of one unit may tell no more than one of them.
    scale = rows.n_units / len(rows)
    by_trend = chdtrc(1, scale * (targets.T @ trends) ** 2 / ((trends**2).sum(axis=0) + 1e-12))
    bins = np.where(codes == MISSING, _N_BINS, (quantiles * _N_BINS).astype(np.int64))
    members = bins == np.arange(_N_BINS + 1)[:, None, None]
    sizes = members.sum(axis=1, keepdims=True)
    between = ((targets.T @ members) ** 2 / np.maximum(sizes, 1)).sum(axis=0)
    by_bins = chdtrc(np.maximum((sizes > 0).sum(axis=0) - 1, 1), scale * between)
    return np.minimum(by_trend / 0.8, by_bins / 0.2).min(axis=0) * targets.shape[1]
