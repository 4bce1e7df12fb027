"""Finds rows that are copies of others.

A copy in the bag gives its OOB twin away, which misleads every step that trusts OOB predictions. But
a table of a few discrete columns repeats rows too, and there new data will repeat them as well.
"""

import numpy as np
import pandas as pd

from ..arrays import namespace, to_host
from .features import Features

AGREEMENT = 0.95  # the share of repeated feature vectors that must repeat the class too
BEYOND_CHANCE = 10.0  # how much commoner than by chance the repeats must be
_MIX = 0x2545F4914F6CDD1D


def find_originals(features: Features, classes: np.ndarray) -> np.ndarray | None:
    """For each row, the row that it is a copy of (or itself); None if there are no copies."""
    n_rows = len(classes)
    vectors = _number_vectors(features)
    if vectors is None:
        return None
    _, firsts, kinds, counts = np.unique(
        vectors * 256 + classes, return_index=True, return_inverse=True, return_counts=True
    )
    n_kinds, n_vectors = len(firsts), vectors.max() + 1
    if n_kinds == n_rows or n_kinds < 2 * np.sqrt(n_rows):
        return None
    if n_rows - n_kinds >= AGREEMENT * (n_rows - n_vectors) and _is_beyond_chance(features, vectors):
        return firsts[kinds]
    repeats = np.gcd.reduce(counts)  # a discrete table that was stacked on itself
    if repeats == 1:
        return None
    by_kind, originals = np.argsort(kinds, kind="stable"), np.empty(n_rows, np.int64)
    places = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    originals[by_kind] = by_kind[np.arange(n_rows) - places + places % np.repeat(counts // repeats, counts)]
    return originals


def _bits(features: Features, span: range) -> np.ndarray:
    """Equal values, and all missing ones, have equal bits."""
    block = features.block(span)
    return namespace(block).where(block != block, np.nan, block + 0.0).view(np.int64)


def _number_vectors(features: Features) -> np.ndarray | None:
    """Equal numbers for rows with equal features, by a 64-bit hash; None as soon as all differ."""
    digests = np.zeros(len(features), np.int64)
    for span in features.spans():
        bits = _bits(features, span)
        xp = namespace(bits)
        bits = (bits ^ (bits >> 32)) * _MIX + xp.arange(span.start, span.stop)[:, None]
        bits = (bits ^ (bits >> 29)) * _MIX
        digests += to_host((bits ^ (bits >> 32)).sum(axis=0))
        numbers, distinct = pd.factorize(digests)
        if len(distinct) == len(digests):
            return None
    return numbers


def _is_beyond_chance(features: Features, vectors: np.ndarray) -> bool:
    """Compare how often two rows are equal with how often independent columns would make them so."""
    n_rows, counts = len(vectors), np.bincount(vectors).astype(np.float64)
    observed = (counts * (counts - 1)).sum() / n_rows / (n_rows - 1)
    first, second = np.random.default_rng(0).integers(n_rows, size=(2, min(20 * n_rows, 20_000)))
    differ = vectors[first] != vectors[second]
    first, second, by_chance = first[differ], second[differ], 1.0
    for span in features.spans():
        bits = _bits(features, span)
        by_chance *= to_host((bits[:, first] == bits[:, second]).mean(axis=1)).prod() if len(first) else 1.0
        if observed > BEYOND_CHANCE * by_chance:
            return True
    return False
