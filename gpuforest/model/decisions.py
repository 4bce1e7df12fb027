"""From class probabilities to the class that serves an objective best."""

from typing import Any, NamedTuple

import numpy as np

from gpuforest.model.objectives import make_objective
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest_kernels.records import KAPPA, YOUDEN, Objective

MAX_PULL = 0.9
_ROUNDS = 20


class Decider(NamedTuple):
    rule: str  # "optimal", "vote" or "argmax"
    objective: Any
    youden_weights: Any = "equal"
    kappa_pulls: dict[str, float] | None = None

    def choose(self, predictor: Predictor, evidence: Evidence, probabilities: np.ndarray) -> np.ndarray:
        if self.rule != "optimal":
            return best_of(evidence.votes, probabilities) if self.rule == "vote" else probabilities.argmax(axis=1)
        aim = make_objective(self.objective, self.youden_weights, predictor.labels, predictor.class_shares)
        pull = self.kappa_pulls[self.objective] if aim.kind == KAPPA and self.kappa_pulls else 0.0
        return decide(probabilities, aim, predictor.class_shares, pull)


def decide(probabilities: np.ndarray, objective: Objective, shares: np.ndarray, pull: float = 0.0) -> np.ndarray:
    """The class of least expected cost; of equals, the likeliest. `pull` is kappa's λ."""
    if objective.kind == YOUDEN:
        costs = np.diag(objective.weights) * ((1 - probabilities) / (1 - shares) - probabilities / shares)
    else:
        # Not a matrix product, whose rounding would depend on how many rows there are.
        costs = np.einsum("ij,jk->ik", probabilities - pull * shares, objective.weights)
    return best_of(-costs, probabilities)


def best_of(merits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    best = merits[np.arange(len(merits)), merits.argmax(axis=1)]  # NumPy is slow to take the maximum of short rows
    return np.where(merits == best[:, None], probabilities, -1.0).argmax(axis=1)


def find_pull(probabilities: np.ndarray, weights: np.ndarray, objective: Objective, shares: np.ndarray) -> float:
    """Kappa's λ: the disagreement that the decisions expect, over that of chance. Zero for other objectives.

    Kappa is one minus this ratio, so iterating from zero finds the decisions that maximise it.
    """
    if objective.kind != KAPPA or len(probabilities) == 0:
        return 0.0
    expected, by_chance = probabilities @ objective.weights, shares @ objective.weights
    pull, rows = 0.0, np.arange(len(weights))
    for _ in range(_ROUNDS):
        chosen = (expected - pull * by_chance).argmin(axis=1)
        previous, pull = pull, min(MAX_PULL, weights @ expected[rows, chosen] / (weights @ by_chance[chosen]))
        if pull == previous:
            break
    return float(pull)
