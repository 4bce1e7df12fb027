"""Checks the arguments of `fit`, and makes of them the table that forests grow on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.backends.device import Device, as_matrix
from gpuforest.common.errors import InputError, option
from gpuforest.common.limits import MAX_ROWS, check_memory, check_size
from gpuforest.inputs.binning import MOST_EDGES
from gpuforest.inputs.categories import N_FOLDS
from gpuforest.inputs.copies import find_copies
from gpuforest.inputs.encoder import Encoder, fit_encoder
from gpuforest.inputs.features import Features, read_features
from gpuforest.inputs.labels import Labels, as_vector, by_label, read_labels
from gpuforest.inputs.rows import Rows, read_weights, row_weights
from gpuforest.inputs.tables import as_table, split_off_groups
from gpuforest_kernels.records import Codes, Training


class Reading(NamedTuple):
    """How a model wants its examples read."""

    ordinal: bool = False
    class_order: Any = None
    class_weight: Any = None
    group_column: Any = None
    merge_copies: bool = False


@dataclass(frozen=True, eq=False)
class Examples:
    """The checked arguments of `fit`, less the rows of weight zero and the copies."""

    features: Features
    labels: Labels
    rows: Rows
    sources: np.ndarray  # for each row that was passed, its place in `rows`, or -1
    class_weights: np.ndarray  # the factors that `class_weight` put into the rows' weights
    has_groups: bool
    is_weighted: bool  # by the user, and not merely by merging copies


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Rows as byte codes in a device's memory."""

    encoder: Encoder
    labels: Labels
    rows: Rows
    codes: Codes
    has_missing: np.ndarray

    @property
    def n_features(self) -> int:
        return self.encoder.schema.n_features

    @property
    def n_classes(self) -> int:
        return len(self.labels.positions)

    def training(self) -> Training:
        n_bins, rows = self.encoder.n_bins.astype(np.uint8), self.rows
        return Training(self.codes, self.n_classes, n_bins, self.has_missing, rows.classes, rows.whole_weights())

    def codes_of(self, chosen: np.ndarray) -> Codes:
        return Codes(as_matrix(self.codes)[chosen].T.ravel(), 1, len(chosen), len(chosen))

    def take(self, chosen: np.ndarray, rows: Rows) -> "EncodedRows":
        return self if rows is self.rows else replace(self, rows=rows, codes=self.codes_of(chosen))


def read_examples(X: Any, y: Any, sample_weight: Any, groups: Any, reading: Reading) -> Examples:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    table, group_place = as_table(X), None
    check_size(f"rows in {option('X')}", table.shape[0], MAX_ROWS, "Fit on a sample of them.")
    if reading.group_column is not None:
        table, own_groups, group_place = split_off_groups(table, reading.group_column)
        if groups is not None and not np.array_equal(_units(groups), _units(own_groups)):
            raise InputError("groups and group_column divide the rows differently. Pass only one of them.")
        groups = own_groups
    n_rows, n_features = table.shape
    edge_bytes = 16 * min(n_rows, MOST_EDGES)
    what = f"Encoding {n_rows:,} rows of {n_features:,} features, zeros included,"
    check_memory(what, n_features * (n_rows + edge_bytes), "Use fewer features or rows, or a larger machine.")
    features = read_features(table)
    features = replace(features, schema=replace(features.schema, group_place=group_place))
    values, own_order = as_vector(y)
    units = np.arange(n_rows, dtype=np.int32) if groups is None else _units(groups)
    for name, size in (("y", len(values)), ("groups", len(units))):
        if size != n_rows:
            raise InputError(f"X has {n_rows:,} rows, but {name} has {size:,}. They need one entry for each row.")
    weights = row_weights(sample_weight, n_rows)

    kept = np.flatnonzero(weights)
    order = own_order if reading.class_order is None else reading.class_order
    labels, classes = read_labels(values[kept], order, reading.ordinal)
    features, rows = features.take(kept), Rows(classes, weights[kept], pd.factorize(units[kept])[0].astype(np.int32))
    class_weights = _class_weights(reading.class_weight, labels, rows)
    is_weighted = bool(rows.is_weighted or np.ptp(class_weights))
    weights, sources = rows.weights * class_weights[classes], np.full(n_rows, -1)
    sources[kept] = np.arange(len(kept))
    if reading.merge_copies and (copies := find_copies(features, classes)):
        distinct, sources[kept] = np.unique(copies.originals, return_inverse=True)
        units = _units(copies.units) if groups is None else rows.units
        features, rows = features.take(distinct), replace(rows, units=units).take(distinct)
        weights = np.bincount(sources[kept], weights)
    if rows.n_units == 1:
        raise InputError("All rows are in one group, so none can be out of bag. Pass two or more groups, or none.")
    rows = replace(rows, weights=weights / weights.max())
    return Examples(features, labels, rows, sources, class_weights, groups is not None, is_weighted)


def _units(groups: Any) -> np.ndarray:
    return pd.factorize(as_vector(groups, "groups")[0])[0].astype(np.int32)


def _class_weights(class_weight: Any, labels: Labels, rows: Rows) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(labels.positions))
    if isinstance(class_weight, str):
        return rows.class_shares().min() / rows.class_shares()
    given = by_label(class_weight, labels, "class_weight", default=1.0)
    if not (weights := read_weights(given, "class_weight", len(given), "class")).all():
        raise InputError(f"{option('class_weight')} gives a class no weight. To leave a class out, drop its rows.")
    return weights


def encode(examples: Examples, ordinal: bool, device: Device, rng: np.random.Generator) -> EncodedRows:
    rows, n_classes, has_text = examples.rows, len(examples.labels.positions), bool(examples.features.levels)
    by_class = not ordinal and n_classes > 2 and has_text
    targets = rows.classes == np.arange(n_classes)[:, None] if by_class else rows.classes[None]
    folds = rows.folds(N_FOLDS, rng) if has_text else rows.units
    encoder, codes, has_missing = fit_encoder(examples.features, targets, rows.units, folds, device)
    return EncodedRows(encoder, examples.labels, rows, codes, has_missing)
