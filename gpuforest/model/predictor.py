"""A fitted model: everything between X and class probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuforest.backends.device import Device
from gpuforest.backends.engine import put_trees, tally
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest.fitting.calibration import Calibration
from gpuforest.fitting.linear import LinearScore
from gpuforest.fitting.widths import fixed_point
from gpuforest.inputs.encoder import Encoder
from gpuforest.inputs.features import Features
from gpuforest.inputs.labels import Labels
from gpuforest_kernels.records import MEAN_BITS, N_CODES, Array, Trees


class Evidence(NamedTuple):
    """What the trees and the linear score say of some rows. Classes are in their own order."""

    leaf_shares: np.ndarray  # (rows, classes)
    votes: np.ndarray  # (rows, classes), or (rows, 0) if they were not counted
    linear: np.ndarray | None

    @classmethod
    def from_totals(cls, totals: np.ndarray, n_classes: int, linear: np.ndarray | None) -> "Evidence":
        shares = totals[:, :n_classes]
        return cls(shares / shares.sum(axis=1, keepdims=True), totals[:, n_classes:], linear)

    def scores(self, class_scores: np.ndarray) -> np.ndarray:
        """The forest's mean score and, if there is one, the linear score: (rows, 1 or 2)."""
        latent = np.einsum("ij,j->i", self.leaf_shares, class_scores)
        return latent[:, None] if self.linear is None else np.column_stack([latent, self.linear])


@dataclass(frozen=True, eq=False)
class Predictor:
    encoder: Encoder
    labels: Labels
    forest: Forest
    class_shares: np.ndarray
    class_scores: np.ndarray
    borders: np.ndarray
    linear: LinearScore | None = None
    calibration: Calibration | None = None

    def leaf_table(self, with_votes: bool) -> np.ndarray:
        """What each kind of leaf adds to a row's totals: its class shares, and perhaps its vote."""
        shares, counts = self.forest.leaf_shares(), self.forest.leaf_counts
        if not with_votes:
            return shares
        (scores,), (borders,) = fixed_point(self.class_scores, self.borders)
        above = (counts @ scores << MEAN_BITS)[:, None] >= counts.sum(axis=1, keepdims=True) * borders
        return np.hstack([shares, above.sum(axis=1, keepdims=True) == np.arange(len(scores))], dtype=np.int32)

    def evidence(self, features: Features, device: Device, with_votes: bool = False) -> Evidence:
        codes = self.encoder.encode(features, device)
        key = device.name, with_votes
        if key not in self._loaded:
            self._loaded[key] = put_trees(device, self.forest), device.put(self.leaf_table(with_votes))
        totals = to_host(tally(device, codes, self.forest, *self._loaded[key]))
        linear = self.linear.apply(codes, device) if self.linear else None
        return Evidence.from_totals(totals, len(self.class_shares), linear)

    def probabilities(self, evidence: Evidence) -> np.ndarray:
        if self.calibration is None:
            return evidence.leaf_shares
        return self.calibration.apply(evidence.scores(self.class_scores), evidence.leaf_shares)

    def is_sound(self) -> bool:
        """Whether the kernels can safely run this model."""
        n_features, linear = self.encoder.schema.n_features, self.linear
        linear_is_sound = linear is None or (
            0 <= linear.features.min() <= linear.features.max() < n_features
            and 0 <= linear.n_bins.min() <= linear.n_bins.max() < N_CODES
        )
        n_classes = len(self.labels.positions)
        return (
            len(self.class_shares) == len(self.class_scores) == len(self.borders) + 1 == n_classes
            and linear_is_sound
            and self.encoder.is_sound()
            and self.forest.is_sound(n_features, n_classes)
        )

    @cached_property
    def _loaded(self) -> dict[tuple[str, bool], tuple[Trees, Array]]:
        """The forest in each device's memory."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}
