"""Scores class-width sets from OOB totals: a block for each set, a lane for each row."""

import numpy as np

from ..objectives import add_margins, confusion_value, predicted_class, row_rps, rps_value
from ..records import RPS, Array, Objective, Sets, Training
from .compiling import cuda, kernel


@kernel
def score_sets(
    training: Training, totals: Array, sets: Sets, objective: Objective, confusions: Array, values: Array
) -> None:
    """Fill `values` (sets,). `totals` holds a forest for each set, or one that all share.

    `confusions` has a matrix with margins for each block.
    """
    lane, lanes = cuda.threadIdx.x, cuda.blockDim.x
    confusion = confusions[cuda.blockIdx.x]
    side = confusion.shape[0]
    for which in range(cuda.blockIdx.x, len(values), cuda.gridDim.x):
        source = min(which, len(totals) - 1)
        for cell in range(lane, side * side, lanes):
            confusion[cell // side, cell % side] = 0
        cuda.syncthreads()
        for row in range(lane, totals.shape[1], lanes):
            true_class, weight = np.int64(training.classes[row]), training.weights[row]
            if objective.kind == RPS:  # its two sums borrow the first cells
                rps = row_rps(totals, source, row, true_class)
                if rps >= 0:
                    cuda.atomic.add(confusion, (0, 0), rps * weight)
                    cuda.atomic.add(confusion, (0, 1), weight)
            else:
                predicted = predicted_class(sets, which, totals, source, row)
                if predicted >= 0:
                    cuda.atomic.add(confusion, (true_class, predicted), weight)
        cuda.syncthreads()
        if lane == 0 and objective.kind == RPS:
            values[which] = rps_value(confusion[0, 0], confusion[0, 1])
        elif lane == 0:
            add_margins(confusion)
            values[which] = confusion_value(confusion, objective)
        cuda.syncthreads()
