"""Everything that a model says of some rows, from one pass through its trees."""

from typing import NamedTuple

import numpy as np

from gpuforest.model.decisions import Decider
from gpuforest.model.intervals import runs_within
from gpuforest.model.predictor import Evidence, Predictor


def at_least(probabilities: np.ndarray) -> np.ndarray:
    """The chance of each class or a higher one, for all but the lowest."""
    return np.cumsum(probabilities[:, :0:-1], axis=1)[:, ::-1].clip(max=1)


class Answers(NamedTuple):
    """Columns are in the classes' own order."""

    classes: np.ndarray
    probabilities: np.ndarray
    latent: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None

    @property
    def cumulative(self) -> np.ndarray:
        return at_least(self.probabilities)

    @classmethod
    def from_columns(cls, columns: np.ndarray, labels: np.ndarray) -> "Answers":
        """From what `as_columns` gives."""
        chosen, *ends = (labels[column.astype(np.intp)] for column in columns[:, len(labels) + 1 :].T)
        return cls(chosen, columns[:, : len(labels)], columns[:, len(labels)], (ends[0], ends[1]) if ends else None)


def as_columns(predictor: Predictor, decider: Decider, cuts: np.ndarray | None, evidence: Evidence) -> np.ndarray:
    probabilities = predictor.probabilities(evidence)
    columns = [
        probabilities,
        evidence.scores(predictor.class_scores)[:, 0],
        decider.choose(predictor, evidence, probabilities),
    ]
    return np.column_stack(columns if cuts is None else [*columns, runs_within(probabilities, cuts)])
