"""Whether a source says anything about the outcome.

The paper's test only shows that a source goes with the trees' use of the features, which also follows such things as a
feature's number of distinct values. Forests on shuffled outcomes show how much of that is there whatever the outcome.

The statistics are linear in the usage. Their means are thus the same for any number of trees, so those forests may be
small: their extra noise can only make a p-value larger.
"""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from gpuforest.codata.collection import CoData
from gpuforest.codata.sources import Source
from gpuforest.codata.splines import SHAPES

_TAIL = 0.05  # of the features, where those that matter tend to lie


def outcome_p_values(codata: CoData, usage: np.ndarray, shuffled: Iterable[np.ndarray], by_splits: bool) -> np.ndarray:
    """A p-value for each source, against the usages under shuffled outcomes."""
    contrasts = [_contrasts(source) for source in codata.sources]
    contrasts += [(codata.gene_sets.members, False)] if codata.gene_sets else []
    # Each contrast's sum, and that of its squares, which gives its noise.
    matrices, sums, sizes = [(matrix, matrix**2) for matrix, _ in contrasts], [], []
    for each in chain([usage], shuffled):
        sizes.append(max(each.sum(), 1) if by_splits else 1)
        sums.append([np.array([matrix @ each for matrix in pair]) / sizes[-1] for pair in matrices])
    p_values = []
    for found, (_, is_two_sided) in zip(map(np.array, zip(*sums, strict=True)), contrasts, strict=True):
        z = _against_the_others(found[:, 0], by_splits * found[:, 1] / np.median(sizes))
        strongest = (np.abs(z) if is_two_sided else z).max(axis=1)
        p_values.append(np.mean(strongest >= strongest[0] - 1e-9))
    return np.array(p_values)


def _against_the_others(sums: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """Each forest's sums in standard deviations of the others'.

    Where a set has hardly any splits, a few by chance must not look extreme. So each counts its own noise too.
    """
    deviations, stretch = sums - sums.mean(axis=0), len(sums) / (len(sums) - 1)
    variances = np.maximum((deviations**2).sum(axis=0) - stretch * deviations**2, 0) / (len(sums) - 1)
    return stretch * deviations / np.sqrt(variances + noises + 1e-300)


def _contrasts(source: Source) -> tuple[np.ndarray | sparse.csr_array, bool]:
    """Weights (contrasts, features), and whether a low sum counts as much as a high one."""
    codes, points, counts, _ = source.grid
    if source.relation == "categorical" and len(points):
        return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))[: len(points)], True
    quantiles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
    normal, (slope, curvature) = ndtri(quantiles), SHAPES.get(source.relation, (0, 0))
    if slope:
        by_group = [slope * normal, slope * normal > -ndtri(_TAIL)]
    elif curvature:
        by_group = [curvature * normal**2]
    else:
        by_group = [normal] if source.relation == "linear" else [normal, quantiles < _TAIL, quantiles > 1 - _TAIL]
    return np.pad(np.array(by_group, np.float64), ((0, 0), (0, 1)))[:, codes], not (slope or curvature)
