"""What a fit leaves. Estimators show these as attributes, and files hold them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.model.performance import Performance
from gpuforest.model.predictor import Predictor


class Importance(NamedTuple):
    error: str  # "rps", "brier" or "accuracy"
    values: np.ndarray
    tree_noise: np.ndarray  # how much other trees on the same rows would change the values


class OutOfBagRows(NamedTuple):
    """The only part of a fit that describes single rows. Classes are in sorted order."""

    probabilities: np.ndarray  # NaN for a row that was never out of bag
    classes: np.ndarray  # -1 at weight zero


class WidthSearch(NamedTuple):
    candidates: np.ndarray  # (sets, classes)
    scores: np.ndarray
    n_best: int
    widths: np.ndarray | None  # the mean of the best; None without a search


@dataclass(frozen=True, eq=False)
class OrdinalParts:
    search: WidthSearch
    class_widths: np.ndarray | None  # that the trees were grown on: the search's, or the class shares
    tuning: pd.DataFrame | None
    settings: list[list[int]]  # the (max_features, min_node_size) that were mixed
    decision: str
    kappa_pulls: dict[str, float]
    coverage: np.ndarray | None  # see `intervals`; None if no honest figure is known


@dataclass(frozen=True, eq=False)
class FittedForest:
    predictor: Predictor
    backend: str
    n_rows: int
    n_merged: int | None  # rows that were copies of others; None if unknown
    split_counts: np.ndarray
    out_of_bag: Performance
    rows: OutOfBagRows | None
    is_optimistic: bool = False  # co-data weights saw every row
    importance: Importance | None = None
    ordinal: OrdinalParts | None = None


@dataclass(frozen=True, eq=False)
class Guidance:
    usage: str  # "splits" or "importance"
    screening: pd.DataFrame
    probabilities: np.ndarray
    curves: dict[str, pd.DataFrame]
    feature_weights: np.ndarray
    gamma: float | None = None
    gamma_path: pd.DataFrame | None = None
    unguided_reason: str | None = None
    gene_sets: pd.DataFrame | None = None


class SavedEstimator(NamedTuple):
    kind: str
    parameters: dict[str, Any]
    state: dict[str, Any] | None  # None if it is not fitted
