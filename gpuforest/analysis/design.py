"""Features as the columns of a linear model."""

from dataclasses import dataclass

import numpy as np

from gpuforest.common.arrays import to_host
from gpuforest.inputs.categories import level_numbers
from gpuforest.inputs.features import Features
from gpuforest.inputs.spelling import Vocabulary

MOST_LEVELS = 20  # the rarer ones share a column


@dataclass(frozen=True, eq=False)
class Design:
    """Numbers, with the median for a gap; then marks for being missing, and for each level but the commonest."""

    fills: np.ndarray  # (features,)
    bounds: np.ndarray  # (2, features): of the finite values
    marked: np.ndarray  # the numbers that are missing at times
    levels: dict[int, list[str]]  # commonest first

    @classmethod
    def learn(cls, features: Features) -> "Design":
        numbers, levels = _numbers(features), {}
        known = np.ma.masked_invalid(numbers)
        for j, own in features.levels.items():
            counts = np.bincount(level_numbers(numbers[:, j], own), minlength=len(own.names) + 1)[:-1]
            levels[j] = [own.names[k] for k in np.argsort(-counts, kind="stable")[:MOST_LEVELS] if counts[k] > 1]
        marked = np.setdiff1d(np.flatnonzero(np.isnan(numbers).any(axis=0)), list(levels)).astype(np.int64)
        bounds = np.array([known.min(axis=0).filled(0), known.max(axis=0).filled(0)])
        return cls(np.ma.median(known, axis=0).filled(0), bounds, marked, levels)

    def apply(self, features: Features) -> tuple[np.ndarray, dict[int, int]]:
        """The matrix, and where each text column's marks begin. Such a column's own place marks its other levels."""
        numbers, starts = _numbers(features), {}
        parts = [np.where(np.isnan(numbers), self.fills, numbers.clip(*self.bounds)), np.isnan(numbers[:, self.marked])]
        for j, names in self.levels.items():
            places = np.append(Vocabulary(names).find(features.levels[j].names), -1)[
                level_numbers(numbers[:, j], features.levels[j])
            ]
            parts[0][:, j], starts[j] = places < 0, sum(part.shape[1] for part in parts)
            parts.append(places[:, None] == np.arange(1, len(names)))
        return np.hstack(parts), starts


def _numbers(features: Features) -> np.ndarray:
    return np.vstack([to_host(features.block(span)) for span in features.spans()]).T
