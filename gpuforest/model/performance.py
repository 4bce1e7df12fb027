"""How predictions compare with the true classes, as aggregates that hold no row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MOST_CURVES = 7  # more classes share one curve
POOLED = -1
_N_BINS = 10
_FEWEST_IN_BIN = 15


@dataclass(frozen=True, eq=False)
class Performance:
    """Classes are in their own order."""

    objective: str  # what the score measures
    score: float
    confusion: np.ndarray  # int64 (true, predicted)
    weighted_confusion: np.ndarray | None  # if the rows had weights
    reliability: pd.DataFrame


def count_confusion(true: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None, n_classes: int) -> np.ndarray:
    return np.bincount(true.astype(np.int64) * n_classes + predicted, weights, n_classes**2).reshape(n_classes, -1)


def reliability_curves(probabilities: np.ndarray, true: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Points with a `class`, a `predicted` chance, an `observed` frequency and an effective number of `rows`."""
    n_classes, fewest = probabilities.shape[1], max(_FEWEST_IN_BIN, np.sqrt(2 * len(true)))
    happened, curves = true[:, None] == np.arange(n_classes), {}
    if len(true) and n_classes > MOST_CURVES:
        curves[POOLED] = _curve(probabilities.ravel(), happened.ravel(), weights.repeat(n_classes), fewest)
    elif len(true):  # of two classes, each curve mirrors the other
        curves = {
            k: _curve(probabilities[:, k], happened[:, k], weights, fewest) for k in range(n_classes == 2, n_classes)
        }
    points = np.vstack([np.empty((0, 3)), *curves.values()])
    classes = np.repeat(np.array(list(curves), np.int64), [len(curve) for curve in curves.values()])
    return pd.DataFrame({"class": classes, "predicted": points[:, 0], "observed": points[:, 1], "rows": points[:, 2]})


def _curve(chances: np.ndarray, happened: np.ndarray, weights: np.ndarray, fewest: float) -> np.ndarray:
    """In even bins, of which thin ones join a neighbour. More rows buy steadier points as well as more of them."""
    bins = np.minimum(chances * (_N_BINS / max(chances.max(), 1e-300)), _N_BINS - 1).astype(np.intp)
    joined, number, filled, left = [], 0, 0, len(chances)
    for size in np.bincount(bins).tolist():
        if min(filled, left) >= fewest:
            number, filled = number + 1, 0
        joined.append(number)
        filled, left = filled + size, left - size
    bins = np.array(joined)[bins]
    total, predicted, observed, squares = (
        np.bincount(bins, weights * each) for each in (1, chances, happened, weights)
    )
    return np.column_stack([predicted / total, observed / total, total**2 / squares])
