"""Puts the levels of a text column in an order that trees can split, without leaking the outcome.

Levels are placed by their mean class, shrunk as far as the evidence for any effect is weak, and rounded. In a column
of noise they therefore tie, and fall back on their sizes, which have nothing to do with the outcome.

A sparse level's mean would give its own rows' classes away, so each row gets the mean of the other folds. A well-filled
level keeps one place for all its rows, which interactions need. Such levels are about as few as the root of the rows,
so what they leak is no more than the sampling error of an OOB figure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtri

from gpuforest.inputs.columns import Levels
from gpuforest.inputs.spelling import Vocabulary, essence

N_FOLDS = 10
FEW_LEVELS = 3
FEWEST_IN_FULL_LEVEL = 10  # rows or groups
CHANCE = 0.05  # differences between levels that chance exceeds this often count for nothing


@dataclass(frozen=True, eq=False)
class Ranking:
    """The levels seen in training, and the number that stands for each."""

    names: list[str]
    ranks: np.ndarray
    is_literal: bool = False  # spaces and case matter, as they did to the models of format 1

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, numbers=True, literally=self.is_literal)

    def ranks_of(self, names: Sequence[str]) -> np.ndarray:
        """NaN for an unseen level."""
        return np.append(self.ranks, np.nan)[self._vocabulary.find(names)]


def level_numbers(column: np.ndarray, levels: Levels) -> np.ndarray:
    """A text column as integers, where one past the last level is missing."""
    return np.where(np.isnan(column), len(levels.names), column).astype(np.int64)


def rank_levels(
    column: np.ndarray, levels: Levels, targets: np.ndarray, units: np.ndarray, folds: np.ndarray
) -> tuple[Ranking, np.ndarray]:
    """The ranking for new rows, and the training rows' own ranks.

    Of `targets` (targets, rows), the one that differs most between levels decides.
    """
    n_levels, numbers = len(levels.names), level_numbers(column, levels)
    if levels.ordered:
        return Ranking(levels.names, np.arange(n_levels, dtype=np.float64)), column
    cells, n_units = numbers * N_FOLDS + folds, int(units.max()) + 1

    def by_level_and_fold(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, values, (n_levels + 1) * N_FOLDS).reshape(-1, N_FOLDS)[:-1]

    counts = by_level_and_fold(None)
    sizes = support = counts.sum(axis=1)
    if n_units < len(units):
        support = np.bincount(pd.unique(numbers * n_units + units) // n_units, minlength=n_levels + 1)[:-1]
    # Among many levels, one with a single row is an identifier, and counts as missing like any new one.
    seen = np.flatnonzero(sizes > (np.count_nonzero(sizes) > FEW_LEVELS))
    # Equal sizes are not settled alphabetically: names are often numbered in the order of a file sorted by class.
    names = np.array([essence(levels.names[level]) for level in seen], dtype=object)
    seen = seen[np.lexsort((pd.util.hash_array(names), sizes[seen]))]
    steps = np.zeros((len(seen), N_FOLDS + 1))
    for target in targets.astype(np.float64) if len(seen) > 2 else ():
        sums, squares = by_level_and_fold(target)[seen], by_level_and_fold(target**2)[seen].sum()
        found = _effects(counts[seen], sums, squares, CHANCE / len(targets))
        steps = max(steps, found, key=lambda effects: sizes[seen] @ effects[:, N_FOLDS] ** 2)
    is_full = support[seen] >= max(np.sqrt(n_units) / 2, FEWEST_IN_FULL_LEVEL)
    steps[is_full] = steps[is_full, N_FOLDS:]
    ranks = np.rint(steps) * len(seen) + np.arange(len(seen))[:, None]
    table = np.full((n_levels + 1, N_FOLDS), np.nan)
    table[seen] = ranks[:, :N_FOLDS]
    return Ranking([levels.names[level] for level in seen], ranks[:, N_FOLDS].copy()), table.ravel()[cells]


def _effects(counts: np.ndarray, sums: np.ndarray, squares: float, chance: float) -> np.ndarray:
    """Shrunken means (levels, folds + 1) without each fold and then with all, in standard errors of the mean."""
    counts, sums = (np.column_stack([part.sum(axis=1)[:, None] - part, part.sum(axis=1)]) for part in (counts, sums))
    n_rows, n_levels = counts[:, -1].sum(), len(counts)
    if n_rows == n_levels:
        return np.zeros(counts.shape)
    explained = (sums[:, -1] ** 2 / counts[:, -1]).sum()
    between, within = explained - sums[:, -1].sum() ** 2 / n_rows, max(squares - explained, 1e-9) / (n_rows - n_levels)
    excess = max(between / (n_levels - 1) / within - fdtri(n_levels - 1, n_rows - n_levels, 1 - chance), 0.0)
    trust = excess * n_levels / n_rows  # the variance of the levels' effects, over that of a row
    deviations = sums - counts * sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return deviations * trust / (counts * trust + 1) / np.sqrt(within / n_rows)
