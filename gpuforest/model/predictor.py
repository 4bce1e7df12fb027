"""A fitted model: everything between X and class probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuforest.backends.applying import sum_tables, tally
from gpuforest.backends.device import Device, map_arrays
from gpuforest.backends.engine import walking_ns
from gpuforest.backends.forest import Forest
from gpuforest.common.limits import check_memory
from gpuforest.inputs.encoder import Encoder
from gpuforest.inputs.features import Features
from gpuforest.inputs.labels import Labels
from gpuforest.model.calibration import Calibration
from gpuforest.model.linear import LinearScore
from gpuforest.model.scale import fixed_point
from gpuforest_kernels.records import MEAN_BITS, Array, Codes, Tables, Trees

# Rows are predicted in runs, so that the memory beside the answer does not grow with their number.
RUN_CODES, RUN_PROBABILITIES = 1 << 26, 1 << 20


class Evidence(NamedTuple):
    """What the trees and the linear score say of some rows. Classes are in their own order."""

    leaf_shares: np.ndarray  # (rows, classes)
    votes: np.ndarray  # (rows, classes), or (rows, 0) if they were not counted
    linear: np.ndarray | None

    @classmethod
    def from_totals(cls, totals: np.ndarray, n_classes: int, linear: np.ndarray | None) -> "Evidence":
        shares = totals[:, :n_classes]
        return cls(shares / np.einsum("ij->i", shares)[:, None], totals[:, n_classes:], linear)

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.leaf_shares[rows], self.votes[rows], None if self.linear is None else self.linear[rows])

    def scores(self, class_scores: np.ndarray) -> np.ndarray:
        """The forest's mean score and, if there is one, the linear score: (rows, 1 or 2)."""
        latent = np.einsum("ij,j->i", self.leaf_shares, class_scores)
        return latent[:, None] if self.linear is None else np.column_stack([latent, self.linear])


class Loaded(NamedTuple):
    """A model in a device's memory."""

    trees: Trees
    leaves: Array
    tables: Tables | None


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

    @property
    def tree_ns(self) -> float:
        return walking_ns(self.forest, len(self.class_shares))

    def loaded(self, device: Device, with_votes: bool = False) -> Loaded:
        if (key := (device.memory, with_votes)) not in self._loaded:
            parts = Loaded(self.forest.trees, self.leaf_table(with_votes), self.linear.tables if self.linear else None)
            self._loaded[key] = map_arrays(device.put, parts)
        return self._loaded[key]

    def encode_runs(self, features: Features, device: Device) -> Iterator[tuple[slice, Codes]]:
        ranks = self.encoder.rank_tables(features)
        size = max(1, min(RUN_CODES // self.encoder.schema.n_features, RUN_PROBABILITIES // len(self.class_shares)))
        for rows, some in features.in_runs(size):
            yield rows, self.encoder.encode(some, ranks, device)

    def evidence(self, codes: Codes, device: Device, with_votes: bool = False) -> Evidence:
        trees, leaves, tables = self.loaded(device, with_votes)
        linear = sum_tables(device, codes, tables) / self.linear.one if self.linear and tables else None
        return Evidence.from_totals(tally(device, codes, trees, leaves, self.tree_ns), len(self.class_shares), linear)

    def answer(
        self, features: Features, device: Device, question: Callable[[Evidence], np.ndarray], with_votes: bool = False
    ) -> np.ndarray:
        """The answers to a question about each row's evidence."""
        answers = None
        for rows, codes in self.encode_runs(features, device):
            found = question(self.evidence(codes, device, with_votes))
            if len(found) == len(features):
                return found
            if answers is None:
                check_memory(
                    f"The answer for {len(features):,} rows", len(features) * found[:1].nbytes, "Ask in parts."
                )
                answers = np.empty((len(features), *found.shape[1:]), found.dtype)
            answers[rows] = found
        assert answers is not None
        return answers

    def probabilities(self, evidence: Evidence) -> np.ndarray:
        if self.calibration is None:
            return evidence.leaf_shares
        return self.calibration.apply(evidence.scores(self.class_scores), evidence.leaf_shares)

    def is_sound(self) -> bool:
        """Whether the kernels can safely run this model."""
        n_classes = len(self.labels.positions)
        return (
            len(self.class_shares) == len(self.class_scores) == len(self.borders) + 1 == n_classes
            and self.encoder.is_sound()
            and (self.linear is None or self.linear.is_sound(self.encoder.n_bins))
            and self.forest.is_sound(self.encoder.schema.n_features, n_classes)
        )

    @cached_property
    def _loaded(self) -> dict[tuple[str, bool], Loaded]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}
