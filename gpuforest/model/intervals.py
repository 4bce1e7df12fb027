"""Runs of neighbouring classes that cover the true one.

A run grows from the likeliest class, by the likelier neighbour each time. A class's *lateness* is the probability that
the run holds before it joins. Held-out rows show how late the true class comes, which gives the cut-off for a level.
"""

import numpy as np

N_STEPS = 512  # of lateness, even in the log of the probability that is left
_STEPS_PER_LOG = 42


def lateness(probabilities: np.ndarray) -> np.ndarray:
    """In steps, (rows, classes)."""
    n_rows, n_classes = probabilities.shape
    padded = np.pad(probabilities, ((0, 0), (1, 1)), constant_values=-1.0).ravel()
    low = high = probabilities.argmax(axis=1) + np.arange(n_rows) * (n_classes + 2) + 1
    held, before = padded[low], np.zeros(len(padded))
    for _ in range(n_classes - 1):
        goes_up = padded[high + 1] > padded[low - 1]
        low, high = low - ~goes_up, high + goes_up
        joining = np.where(goes_up, high, low)
        before[joining] = held
        held = held + padded[joining]
    left = 1 - before.reshape(n_rows, n_classes + 2)[:, 1:-1]
    return np.minimum(np.ceil(-_STEPS_PER_LOG * np.log(np.maximum(left, 1e-300))), N_STEPS - 1).astype(np.intp)


def count_coverage(probabilities: np.ndarray, true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each class, the weight of its rows at each step of lateness; and last, that of one more row like them."""
    n_classes, true = probabilities.shape[1], true.astype(np.intp)
    steps = lateness(probabilities)[np.arange(len(true)), true]
    counts = np.bincount(true * N_STEPS + steps, weights, n_classes * N_STEPS).reshape(n_classes, N_STEPS)
    return np.column_stack([counts, np.bincount(true, weights**2, n_classes) / np.maximum(counts.sum(axis=1), 1e-300)])


def cut_offs(coverage: np.ndarray, level: float, by_class: bool) -> np.ndarray:
    """The latest step to include for each class. The new row counts as the latest, so few rows widen the runs."""
    counts, one_more = coverage[:, :-1], coverage[:, -1:]
    if not by_class:
        sizes = counts.sum(axis=1)
        counts, one_more = counts.sum(axis=0, keepdims=True), (sizes @ one_more / max(sizes.sum(), 1e-300))[None]
    covered = np.cumsum(counts, axis=1)
    return (covered < level * (covered[:, -1:] + one_more) * (1 - 1e-12) + 1e-300).sum(axis=1)


def runs_within(probabilities: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The lowest and the highest class, (rows, 2)."""
    included = lateness(probabilities) <= cuts
    return np.column_stack([included.argmax(axis=1), included.shape[1] - 1 - included[:, ::-1].argmax(axis=1)])
