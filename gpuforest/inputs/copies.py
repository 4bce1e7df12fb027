"""Finds rows that are copies of others.

A copy in the bag gives its OOB twin away, which misleads every step that trusts OOB predictions. But
a table of a few discrete columns repeats rows too, and there new data will repeat them as well.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuforest.common.arrays import namespace, to_host
from gpuforest.inputs.features import Features

# Repeats are copies if they are this much commoner than independent columns would make them,
FAR_BEYOND_CHANCE = 1e4
# or this much, and their classes agree this well (a kappa).
BEYOND_CHANCE, AGREEMENT = 10.0, 0.8
VECTORS_PER_CLASS = 2.5  # with fewer distinct rows, a table is a list of cases, all of which will come again
STACKED_SHARE = 0.9
_MIX = 0x2545F4914F6CDD1D


class Copies(NamedTuple):
    originals: np.ndarray  # for each row, the row that stands for it
    units: np.ndarray  # rows that must be drawn together, such as copies whose labels differ


def find_copies(features: Features, classes: np.ndarray) -> Copies | None:
    vectors = _number_vectors(features)
    if vectors is None or vectors.max() + 1 < VECTORS_PER_CLASS * (int(classes.max()) + 1):
        return None
    _, firsts, kinds, counts = np.unique(
        vectors * 256 + classes, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = _equal_pairs(np.bincount(vectors))
    agreeing, by_chance = _equal_pairs(counts) / repeated, _equal_pairs(np.bincount(classes))
    margin = BEYOND_CHANCE if agreeing - by_chance >= AGREEMENT * (1 - by_chance) else FAR_BEYOND_CHANCE
    if repeated > margin * _chance_of_equal_rows(features, vectors):
        return Copies(firsts[kinds], vectors)
    return _unstack(kinds, counts)


def _equal_pairs(counts: np.ndarray) -> float:
    """The share of pairs that fall into the same one of some cells."""
    return float((counts * (counts - 1.0)).sum() / counts.sum() / (counts.sum() - 1))


def _unstack(kinds: np.ndarray, counts: np.ndarray) -> Copies | None:
    """Undo the stacking of a discrete table on itself, which makes nearly all counts multiples of one number."""
    n_rows, repeats = len(kinds), int(np.quantile(counts, 1 - STACKED_SHARE, method="higher"))
    if np.mean(counts % repeats == 0) < STACKED_SHARE:
        repeats = np.gcd.reduce(counts)
    if repeats == 1 or len(counts) < 2 * np.sqrt(n_rows):
        return None
    by_kind, originals = np.argsort(kinds, kind="stable"), np.empty(n_rows, np.int64)
    places = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    n_kept = np.repeat(np.maximum(1, counts // repeats), counts)
    originals[by_kind] = by_kind[np.arange(n_rows) - places + places % n_kept]
    return Copies(originals, originals)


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


def _chance_of_equal_rows(features: Features, vectors: np.ndarray) -> float:
    """How often two rows would be equal if the columns were independent.

    The most distinctive column is left out, as one column alone, such as a category, may well repeat.
    """
    first, second = np.random.default_rng(0).integers(len(vectors), size=(2, min(20 * len(vectors), 20_000)))
    differ = vectors[first] != vectors[second]
    first, second = first[differ], second[differ]
    blocks = (_bits(features, span) for span in features.spans())
    n_equal = np.concatenate([to_host((bits[:, first] == bits[:, second]).sum(axis=1)) for bits in blocks])
    return float(np.sort(n_equal / max(len(first), 1))[1:].prod())
