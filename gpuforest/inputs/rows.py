"""What is known of each training row beside its features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, option
from gpuforest_kernels.records import WEIGHT_ONE


@dataclass(frozen=True, eq=False)
class Rows:
    classes: np.ndarray  # uint8: the place among the observed classes
    weights: np.ndarray  # float64, positive, at most 1
    units: np.ndarray  # int32 from 0: rows of one unit are drawn together

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def n_units(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    def take(self, rows: np.ndarray) -> "Rows":
        units = np.arange(len(rows)) if self.n_units == len(self) else pd.factorize(self.units[rows])[0]
        return Rows(self.classes[rows], self.weights[rows], units.astype(np.int32))

    def whole_weights(self) -> np.ndarray:
        if not self.is_weighted:
            return np.ones(len(self), np.int64)
        return np.maximum(1, np.rint(self.weights * (WEIGHT_ONE / self.weights.sum()))).astype(np.int64)

    def class_shares(self) -> np.ndarray:
        return np.bincount(self.classes, self.weights) / self.weights.sum()

    def shuffled(self, rng: np.random.Generator) -> "Rows":
        """Each unit with the classes of another, in random order. Rows of a unit stay as alike as they were."""
        by_unit, sizes = np.lexsort((rng.random(len(self)), self.units)), np.bincount(self.units)
        starts, donors = np.cumsum(sizes) - sizes, np.repeat(rng.permutation(self.n_units), sizes)
        turns, classes = np.arange(len(self)) - np.repeat(starts, sizes), np.empty_like(self.classes)
        givers = np.lexsort((rng.random(len(self)), self.units))
        classes[by_unit] = self.classes[givers[starts[donors] + turns % sizes[donors]]]
        return replace(self, classes=classes)

    def folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold. Units stay whole."""
        return (rng.permutation(self.n_units) % n_folds)[self.units]

    def stratified_folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        """Likewise, with units dealt out in the order of their mean class.

        Unlike scikit-learn's splitters, this spreads rare classes by their order, and is as quick with groups.
        """
        mean_classes = np.bincount(self.units, self.classes) / np.bincount(self.units)
        folds = np.empty(self.n_units, np.int64)
        folds[np.lexsort((rng.random(self.n_units), mean_classes))] = np.arange(self.n_units) + rng.integers(n_folds)
        return folds[self.units] % n_folds

    def sample(self, size: int, rng: np.random.Generator, fewest: int = 20) -> tuple[np.ndarray, "Rows"]:
        """About `size` rows, with `fewest` at least of every class, weighted to keep the class shares."""
        if len(self) > size:
            chances = np.maximum(size / len(self), fewest / np.maximum(np.bincount(self.classes), 1))
            chosen = np.flatnonzero(rng.random(len(self)) < chances[self.classes])
            rows = self.take(chosen)
            if rows.n_units > 1:
                weights = rows.weights / chances.clip(max=1)[rows.classes]
                return chosen, replace(rows, weights=weights / weights.max())
        return np.arange(len(self)), self


def train_and_test(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the rows outside it and those in it."""
    return ((np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds))


def read_weights(values: Any, name: str, size: int, per: str) -> np.ndarray:
    """Non-negative weights, scaled so that the largest is 1."""
    name = option(name)
    try:
        weights = np.asarray(to_host(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, one for each {per}.") from None
    if weights.shape != (size,):
        raise InputError(f"{name} has shape {weights.shape}, but needs one number for each {per}: {size}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"{name} has a negative, missing or infinite value. Use finite weights of zero or more.")
    if not weights.any():
        raise InputError(f"Every weight in {name} is zero. At least one must be positive.")
    return weights / weights.max()


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    return np.ones(n_rows) if sample_weight is None else read_weights(sample_weight, "sample_weight", n_rows, "row")
