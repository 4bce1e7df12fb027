"""Finds rows that are copies of others.

A copy in the bag gives its OOB twin away, which misleads every step that trusts OOB predictions. But discrete tables,
floors and blank rows repeat by nature, and new data will repeat them too. So a class has copies if its typical distinct
row is repeated far more often than the columns, taken one by one, would explain.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuforest.common.arrays import namespace, to_host
from gpuforest.inputs.features import Features
from gpuforest_kernels.records import Array

# A row's surprise is the log of its repeats over those expected.
TYPICAL_SURPRISE = 1.5
DISAGREEMENT = 9.0  # is taken off if the repeats differ in class, as mere copies would not
N_EXCUSED = 2  # such as a floor and a ceiling
VECTORS_PER_CLASS = 2.5  # with fewer distinct rows, a table is a list of cases, all of which will come again
_MIX = 0x2545F4914F6CDD1D


class Copies(NamedTuple):
    originals: np.ndarray  # for each row, the row that stands for it
    units: np.ndarray  # rows that must be drawn together, such as copies whose labels differ


def find_copies(features: Features, classes: np.ndarray) -> Copies | None:
    vectors, n_rows = _number_vectors(features), len(classes)
    if vectors is None or vectors.max() + 1 < VECTORS_PER_CLASS * (int(classes.max()) + 1):
        return None
    kinds = pd.factorize(vectors * 256 + classes)[0]
    by_kind, counts = np.argsort(kinds, kind="stable"), np.bincount(kinds)
    starts = np.cumsum(counts) - counts
    firsts = by_kind[starts]
    totals = np.bincount(vectors)[vectors[firsts]]
    surprise = np.log(np.maximum(totals - 1, 1) / n_rows) - _log_chances(features)[firsts]
    surprise = np.maximum(surprise - DISAGREEMENT * (totals > counts), 0) * (totals > 1)
    most_merged, has_copies = np.ones(len(counts), np.int64), np.zeros(len(counts), bool)
    for own in (classes[firsts] == number for number in range(int(classes.max()) + 1)):
        n_typical = own.sum() - min(N_EXCUSED, 1 + own.sum() // 8)
        if n_typical and np.sort(surprise[own])[:n_typical].mean() > TYPICAL_SURPRISE:
            has_copies[own] = surprise[own] > 0
            most_merged[own] = np.where(has_copies[own], np.sort((counts * has_copies)[own])[n_typical - 1], 1)
    if not has_copies.any():
        return None
    # A row that repeats by nature, in a table that also has copies, is thinned only as far as the others are.
    n_kept = np.where(counts <= 2 * most_merged, np.where(has_copies, 1, counts), counts // np.maximum(most_merged, 1))
    turns = np.empty(n_rows, np.int64)
    turns[by_kind] = (np.arange(n_rows) - np.repeat(starts, counts)) % np.repeat(n_kept, counts)
    originals = by_kind[starts[kinds] + turns]
    return Copies(originals, np.where(has_copies[kinds], vectors * n_rows + turns, -1 - originals))


def _bits(block: Array) -> Array:
    """Equal values, and all missing ones, have equal bits."""
    return namespace(block).where(block != block, np.nan, block + 0.0).view(np.int64)


def _number_vectors(features: Features) -> np.ndarray | None:
    """Equal numbers for rows with equal features, by a 64-bit hash; None as soon as all differ."""
    digests = np.zeros(len(features), np.int64)
    for span in (range(1), *(span[span.start == 0 :] for span in features.spans() if span.stop > 1)):
        bits = _bits(features.block(span))
        bits = (bits ^ (bits >> 32)) * _MIX + namespace(bits).arange(span.start, span.stop)[:, None]
        bits = (bits ^ (bits >> 29)) * _MIX
        digests += to_host((bits ^ (bits >> 32)).sum(axis=0))
        if np.diff(np.sort(digests)).all():
            return None
    return pd.factorize(digests)[0]


def _log_chances(features: Features) -> np.ndarray:
    """Of each row, if the columns were independent. Cells go missing together, so those count for nothing."""
    chances = np.zeros(len(features))
    for span in features.spans():
        for column in to_host(features.block(span)):
            codes = pd.factorize(column)[0]
            counts = np.bincount(codes[codes >= 0])
            chances += np.append(np.log(counts / max(counts.sum(), 1)), 0.0)[codes]
    return chances
