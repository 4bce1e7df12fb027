"""Checks the arguments of `fit`, and makes of them the table that forests grow on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.backends.device import Device, Table
from gpuforest.common.arrays import to_host
from gpuforest.common.limits import MAX_ROWS, check_size
from gpuforest.inputs.categories import N_FOLDS
from gpuforest.inputs.copies import find_copies
from gpuforest.inputs.encoder import Encoder, as_matrix, fit_encoder
from gpuforest.inputs.features import Features, read_features
from gpuforest.inputs.labels import Labels, as_vector, read_labels
from gpuforest_kernels.records import WEIGHT_ONE, Codes, Training


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each row beside its features."""

    classes: np.ndarray  # uint8: the place among the observed classes
    weights: np.ndarray  # float64, positive, at most 1
    units: np.ndarray  # int32 from 0: rows of one unit are drawn together

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.classes[rows], self.weights[rows], pd.factorize(self.units[rows])[0].astype(np.int32))

    def whole_weights(self) -> np.ndarray:
        if np.ptp(self.weights) == 0:
            return np.ones(len(self), np.int64)
        return np.maximum(1, np.rint(self.weights * (WEIGHT_ONE / self.weights.sum()))).astype(np.int64)

    def class_shares(self) -> np.ndarray:
        return np.bincount(self.classes, self.weights) / self.weights.sum()

    def shuffled(self, rng: np.random.Generator) -> "Rows":
        """With the classes permuted among the units if nearly each has one class, and else within each."""
        by_unit, classes = np.zeros(self.units.max() + 1, np.uint8), np.empty_like(self.classes)
        by_unit[self.units] = self.classes
        if np.mean(by_unit[self.units] == self.classes) > 0.9:
            # Whole units swap classes. The few odd rows swap among themselves, so that no class is lost.
            is_odd = by_unit[self.units] != self.classes
            classes = rng.permutation(by_unit)[self.units]
            classes[is_odd] = rng.permutation(self.classes[is_odd])
        else:
            shuffled = np.lexsort((rng.random(len(self)), self.units))
            classes[np.argsort(self.units, kind="stable")] = self.classes[shuffled]
        return replace(self, classes=classes)

    def folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(self.units.max() + 1)[self.units] % n_folds


@dataclass(frozen=True, eq=False)
class Examples:
    """The checked arguments of `fit`, less the rows of weight zero and the copies."""

    features: Features
    labels: Labels
    rows: Rows
    sources: np.ndarray  # for each row that was passed, its place in `rows`, or -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples, encoded on a device."""

    encoder: Encoder
    labels: Labels
    rows: Rows
    sources: np.ndarray
    codes: Codes
    has_missing: np.ndarray

    @property
    def n_features(self) -> int:
        return self.encoder.schema.n_features

    @property
    def n_classes(self) -> int:
        return len(self.labels.positions)

    def table(self) -> Table:
        n_bins = (np.diff(self.encoder.edge_starts) + 1).astype(np.uint8)
        training = Training(n_bins, self.has_missing, self.rows.classes, self.rows.whole_weights())
        return Table(self.codes, training, self.n_classes)

    def sample(self, size: int, rng: np.random.Generator) -> "Dataset":
        """About `size` rows, with a few at least of every class."""
        n_rows, classes = len(self.rows), self.rows.classes
        if n_rows <= size:
            return self
        chosen = np.flatnonzero(rng.random(n_rows) < np.maximum(size / n_rows, 20 / np.bincount(classes))[classes])
        rows = self.rows.take(chosen)
        if rows.units.max() == 0:
            return self
        rows = replace(rows, weights=rows.weights * (self.rows.class_shares() / rows.class_shares())[rows.classes])
        codes = Codes(as_matrix(self.codes)[chosen].T.ravel(), 1, len(chosen), len(chosen))
        return replace(self, rows=rows, codes=codes)


def read_weights(values: Any, name: str, size: int, per: str) -> np.ndarray:
    """Non-negative weights, scaled so that the largest is 1."""
    try:
        weights = np.asarray(to_host(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers, one for each {per}.") from None
    if weights.shape != (size,):
        raise ValueError(f"{name} has shape {weights.shape}, but needs one number for each {per}: {size}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{name} has a negative, missing or infinite value. Use finite weights of zero or more.")
    if not weights.any():
        raise ValueError(f"Every weight in {name} is zero. At least one must be positive.")
    return weights / weights.max()


def read_examples(
    X: Any, y: Any, sample_weight: Any, groups: Any, *, class_order: Any, ordinal: bool, merge_copies: bool
) -> Examples:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    features = read_features(X)
    n_rows = len(features)
    check_size("rows in X", n_rows, MAX_ROWS, "Fit on a sample of them.")
    values, own_order = as_vector(y)
    units = np.arange(n_rows) if groups is None else pd.factorize(as_vector(groups, "groups")[0])[0]
    for name, size in (("y", len(values)), ("groups", len(units))):
        if size != n_rows:
            raise ValueError(f"X has {n_rows:,} rows, but {name} has {size:,}. They need one entry for each row.")
    weights = np.ones(n_rows) if sample_weight is None else read_weights(sample_weight, "sample_weight", n_rows, "row")

    kept = np.flatnonzero(weights)
    labels, classes = read_labels(values[kept], own_order if class_order is None else class_order, ordinal)
    features, rows = features.take(kept), Rows(classes, weights[kept], units[kept])
    distinct = places = np.arange(len(kept))
    if merge_copies and (copies := find_copies(features, classes)):
        distinct, places = np.unique(copies.originals, return_inverse=True)
        rows = replace(rows, units=copies.units) if groups is None else rows
    weights = np.bincount(places, rows.weights)
    rows = replace(rows.take(distinct), weights=weights / weights.max())
    if rows.units.max() == 0:
        raise ValueError("All rows are in one group, so none can be out of bag. Pass two or more groups, or none.")
    sources = np.full(n_rows, -1)
    sources[kept] = places
    return Examples(features.take(distinct), labels, rows, sources)


def encode(examples: Examples, ordinal: bool, device: Device, rng: np.random.Generator) -> Dataset:
    rows, n_classes = examples.rows, len(examples.labels.positions)
    by_class = not ordinal and n_classes > 2 and bool(examples.features.levels)
    targets = rows.classes == np.arange(n_classes)[:, None] if by_class else rows.classes[None]
    encoder, codes, has_missing = fit_encoder(examples.features, targets, rows.folds(N_FOLDS, rng), device)
    return Dataset(encoder, examples.labels, rows, examples.sources, codes, has_missing)
