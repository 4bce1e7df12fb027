"""What a grown forest says of the rows that its trees did not see."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuforest.common.errors import DataWarning, option, warn
from gpuforest.fitting.calibration import fit_calibration
from gpuforest.fitting.linear import FittedScore
from gpuforest.fitting.workspace import Workspace
from gpuforest.inputs.rows import Rows
from gpuforest.model.decisions import Decider, find_pull
from gpuforest.model.intervals import count_coverage
from gpuforest.model.objectives import KAPPAS, brier_by_class, make_objective, objective_name, rps_by_class, score_of
from gpuforest.model.performance import Performance, count_confusion, reliability_curves
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest.model.records import FittedForest, Importance, OutOfBagRows
from gpuforest_kernels.records import SHARE_ONE

SAMPLE_ROWS, FEWEST_OF_A_CLASS = 10_000, 1000  # are plenty for a calibration, a curve or a quantile


class HeldOut(NamedTuple):
    """Evidence on some of the training rows, from trees that did not see them."""

    seen: np.ndarray
    rows: Rows
    evidence: Evidence

    def sample(self, workspace: Workspace) -> "HeldOut":
        chosen, rows = self.rows.sample(SAMPLE_ROWS, workspace.plan.seeds.rng("judging"), FEWEST_OF_A_CLASS)
        return self if rows is self.rows else HeldOut(self.seen[chosen], rows, self.evidence.take(chosen))


def out_of_bag(workspace: Workspace, predictor: Predictor, linear: FittedScore | None, with_votes: bool) -> HeldOut:
    engine, rows = workspace.engine, workspace.data.rows
    with engine.progress.stage("Out of bag", len(predictor.forest.roots)):
        totals = engine.tally_oob(
            predictor.forest, workspace.plan.bagging("final", rows), predictor.leaf_table(with_votes)
        )
    seen = np.flatnonzero(sum(totals.T))
    if len(seen) == 0:
        warn(
            DataWarning(
                "No row was ever out of bag, so there is no OOB score, calibration or importance. "
                f"Lower {option('max_samples')} or grow more trees."
            )
        )
    if len(seen) < len(rows):
        totals, rows = totals[seen], rows.take(seen)
    return HeldOut(seen, rows, Evidence.from_totals(totals, workspace.data.n_classes, linear and linear.held_out[seen]))


def calibrate(workspace: Workspace, predictor: Predictor, held_out: HeldOut) -> Predictor:
    if not len(held_out.seen):
        return predictor
    _, rows, evidence = held_out.sample(workspace)
    inputs = evidence.scores(predictor.class_scores), evidence.leaf_shares
    return replace(predictor, calibration=fit_calibration(*inputs, rows.classes, rows.weights, predictor.class_shares))


def fit_decisions(workspace: Workspace, predictor: Predictor, held_out: HeldOut) -> tuple[dict[str, float], np.ndarray]:
    """Each kappa's λ, and the counts from which intervals take their cut-offs."""
    _, rows, evidence = held_out.sample(workspace)
    probabilities, shares = predictor.probabilities(evidence), predictor.class_shares
    aims = {name: make_objective(name, None, predictor.labels, shares) for name in KAPPAS}
    pulls = {name: find_pull(probabilities, rows.weights, aim, shares) for name, aim in aims.items()}
    # New rows come in their own proportions, whatever the classes were made to weigh.
    weights = rows.weights / workspace.examples.class_weights[rows.classes]
    return pulls, count_coverage(probabilities, rows.classes, weights)


def summarise_fit(workspace: Workspace, predictor: Predictor, held_out: HeldOut, decider: Decider) -> FittedForest:
    """The fitted forest with its OOB figures, and without the bin edges that it never reads."""
    data, examples, (seen, rows, evidence) = workspace.data, workspace.examples, held_out
    labels, sources = data.labels, examples.sources
    probabilities = predictor.probabilities(evidence)
    chosen, copies = decider.choose(predictor, evidence, probabilities), np.bincount(sources[sources >= 0])[seen]
    some, sample = rows.sample(SAMPLE_ROWS, workspace.plan.seeds.rng("judging"), FEWEST_OF_A_CLASS)
    performance = Performance(
        objective=objective_name(decider.objective),
        score=score_of(decider.objective, decider.youden_weights, labels, rows, chosen, probabilities),
        confusion=count_confusion(rows.classes, chosen, copies, data.n_classes).astype(np.int64),
        weighted_confusion=count_confusion(rows.classes, chosen, rows.weights, data.n_classes)
        if examples.is_weighted
        else None,
        reliability=reliability_curves(probabilities[some], sample.classes, sample.weights),
    )
    by_row = np.full((len(data.rows) + 1, data.n_classes), np.nan)  # the last serves rows of weight zero
    by_row[seen] = probabilities.take(labels.sorting, axis=1)
    columns = np.append(np.argsort(labels.sorting)[data.rows.classes], -1).astype(np.int16)
    split_counts = predictor.forest.split_counts(data.n_features)
    used = split_counts > 0
    if predictor.linear:
        used[predictor.linear.features] = True
    return FittedForest(
        predictor=replace(predictor, encoder=data.encoder.keeping(used)),
        backend=workspace.engine.name,
        n_rows=len(sources),
        n_merged=int(np.count_nonzero(sources >= 0)) - len(data.rows),
        split_counts=split_counts,
        out_of_bag=performance,
        rows=OutOfBagRows(by_row.take(sources, axis=0), columns[sources]),
    )


def measure_importance(workspace: Workspace, predictor: Predictor, error: str, by_vote: bool) -> Importance:
    n_classes = workspace.data.n_classes
    table = predictor.leaf_table(with_votes=by_vote and error == "accuracy")
    if error == "accuracy":
        losses = table[:, -n_classes:].argmax(axis=1, keepdims=True) != np.arange(n_classes)
    else:
        losses = (rps_by_class if error == "rps" else brier_by_class)(table / SHARE_ONE)
    bagging = workspace.plan.bagging("final", workspace.data.rows)
    with workspace.engine.progress.stage("Importance", len(predictor.forest.roots)):
        return Importance(error, *workspace.engine.importance(predictor.forest, bagging, losses))
