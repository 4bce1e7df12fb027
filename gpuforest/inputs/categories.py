"""Puts the levels of a text column in an order that trees can split, without leaking the outcome.

Ordering levels by their mean class over all rows would let each row's own class into its OOB prediction.
So a training row gets its level's rank as the *other* folds see it. A column that shows no effect keeps
an order that has nothing to do with the outcome, and so cannot overfit more than any number.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gpuforest.common.arrays import namespace, to_host
from gpuforest.inputs.columns import Levels
from gpuforest_kernels.records import Array

N_FOLDS = 10
FEW_LEVELS = 3  # two splits isolate each of these in any order
SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Ranking:
    """The levels seen in training, and the number that stands for each."""

    names: list[str]
    ranks: np.ndarray

    @cached_property
    def _rank_of(self) -> dict[str, float]:
        """By name, and by the number that a name spells if no other does."""
        by_name = dict(zip(self.names, self.ranks.tolist(), strict=True))
        spellings = Counter(map(_as_number, self.names))
        return {_as_number(name): rank for name, rank in by_name.items() if spellings[_as_number(name)] == 1} | by_name

    def ranks_of(self, names: Iterable[str]) -> np.ndarray:
        """NaN for an unseen level."""
        return np.array([self._rank_of.get(name, self._rank_of.get(_as_number(name), np.nan)) for name in names])

    def apply(self, column: Array, levels: Levels) -> Array:
        """Ranks for numbers into `levels`."""
        ranks = np.append(self.ranks_of(levels.names), np.nan)
        return namespace(column).asarray(ranks)[_level_numbers(column, len(levels.names))]


def _as_number(name: str) -> str:
    """One spelling for True, 1 and 01, and for a fraction in either precision: readers turn one into another."""
    try:
        value = float({"True": 1, "False": 0}.get(name, name))
    except ValueError:
        return name
    return (
        str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.6g}" if abs(value) < 1e3 else name
    )


def _level_numbers(column: Array, n_levels: int) -> Array:
    xp = namespace(column)
    return xp.where(xp.isnan(column), n_levels, column).astype(np.int64)


def rank_levels(column: Array, levels: Levels, targets: np.ndarray, folds: np.ndarray) -> tuple[Ranking, Array]:
    """The ranking for new rows, and the training rows' own ranks.

    `targets` (targets, rows) are whole numbers. The one that differs most between levels decides.
    """
    xp, n_levels = namespace(column), len(levels.names)
    if levels.ordered:
        return Ranking(levels.names, np.arange(n_levels, dtype=np.float64)), column
    cells = _level_numbers(column, n_levels) * N_FOLDS + xp.asarray(folds)

    def by_level_and_fold(values: np.ndarray) -> np.ndarray:
        sums = xp.bincount(cells, xp.asarray(values.astype(np.float64)), (n_levels + 1) * N_FOLDS)
        return to_host(sums).reshape(-1, N_FOLDS)[:-1]

    counts = by_level_and_fold(np.ones(len(folds)))
    sizes = counts.sum(axis=1)
    # Among many levels, one with a single row is an identifier, and counts as missing like any new one.
    seen = np.flatnonzero(sizes > (np.count_nonzero(sizes) > FEW_LEVELS))
    # Not alphabetical: names are often numbered in the order of a file that is sorted by class.
    seen = seen[np.argsort(pd.util.hash_array(np.array(levels.names, dtype=object)[seen]))]
    ranks = np.tile(np.arange(len(seen), dtype=np.float64)[:, None], N_FOLDS + 1)
    if len(seen) > FEW_LEVELS:
        counts, best = counts[seen], SIGNIFICANCE / len(targets)
        for target in targets:
            sums, squares = (
                by_level_and_fold(target)[seen],
                by_level_and_fold(target.astype(np.int64) ** 2)[seen].sum(),
            )
            p_value, prior_rows = _variance_analysis(counts.sum(axis=1), sums.sum(axis=1), squares)
            if p_value < best:
                best, ranks = p_value, _ranks_without_each_fold(counts, sums, prior_rows)
    table = np.full((n_levels + 1, N_FOLDS), np.nan)
    table[seen] = ranks[:, :N_FOLDS]
    return Ranking([levels.names[level] for level in seen], ranks[:, N_FOLDS].copy()), xp.asarray(table.ravel())[cells]


def _variance_analysis(counts: np.ndarray, sums: np.ndarray, squares: float) -> tuple[float, float]:
    """The p-value of an effect of the levels, and how many rows the overall mean is worth to each."""
    n_rows, n_levels = counts.sum(), len(counts)
    explained = (sums**2 / counts).sum()
    between, within = explained - sums.sum() ** 2 / n_rows, max(squares - explained, 1e-9)
    if n_rows == n_levels or between < 1e-9:
        return 1.0, 0.0
    ratio = between / (n_levels - 1) / (within / (n_rows - n_levels))
    return fdtrc(n_levels - 1, n_rows - n_levels, ratio), n_rows / n_levels / max(ratio - 1, 1e-9)


def _ranks_without_each_fold(counts: np.ndarray, sums: np.ndarray, prior_rows: float) -> np.ndarray:
    """Ranks (levels, folds + 1) of the shrunken means; the last column leaves no fold out."""
    counts, sums = (part.sum(axis=1, keepdims=True) - np.pad(part, ((0, 0), (0, 1))) for part in (counts, sums))
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    effects = (sums - counts * overall) / (counts + prior_rows + 1e-9)
    return np.argsort(np.argsort(effects, axis=0, kind="stable"), axis=0).astype(np.float64)
