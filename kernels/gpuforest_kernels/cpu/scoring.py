"""Scores class-width sets from OOB totals."""

from ..objectives import add_margins, confusion_value, predicted_class, row_rps, rps_value
from ..records import RPS, Array, Objective, Sets, Training
from .compiling import kernel


@kernel
def score_sets(
    training: Training, totals: Array, sets: Sets, objective: Objective, confusion: Array, values: Array
) -> None:
    """Fill `values` (sets,). `totals` holds a forest for each set, or one that all share."""
    for which in range(len(values)):
        source = min(which, len(totals) - 1)
        if objective.kind == RPS:
            weighted, weight = 0, 0
            for row in range(totals.shape[1]):
                rps = row_rps(totals, source, row, training.classes[row])
                if rps >= 0:
                    weighted += rps * training.weights[row]
                    weight += training.weights[row]
            values[which] = rps_value(weighted, weight)
            continue
        confusion[:] = 0
        for row in range(totals.shape[1]):
            predicted = predicted_class(sets, which, totals, source, row)
            if predicted >= 0:
                confusion[training.classes[row], predicted] += training.weights[row]
        add_margins(confusion)
        values[which] = confusion_value(confusion, objective)
