"""Chooses the mix of tree settings, and the number of trees, from a few trees for each number of candidates.

One deep tree holds those of all larger node sizes, so it judges them all. The trees come in two halves, whose
disagreement is the noise of having few. That noise is taken out of the errors, and says how many trees are enough.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.common.rules import is_named
from gpuforest.fitting.plan import Setting, TreePlan
from gpuforest.fitting.workspace import Workspace
from gpuforest.model.scale import latent_scale
from gpuforest_kernels.splits import count_of, sum_of

SAMPLE_ROWS = 20_000
FEATURE_FACTORS = (0.5, 1, 2, 4)
NODE_SIZES = (1, 2, 5, 12, 30, 75, 190, 480)
SEARCH_NODE_SIZE = 5
ROWS_TIMES_HALF, FEWEST_IN_HALF, MOST_IN_HALF = 40_000, 8, 48  # trees; the errors' noise goes by rows × trees
TEMPERATURE = 0.25  # a setting whose error is higher by this over √rows gets 1/e of the trees
# In the same units, of twice the candidates. Fewer steady a tall table's predictions, more a wide one's importances.
DOUBLING_COST = 0.2
MOST_MIXED = 8
TREE_NOISE = 4e-4  # trees are added until they cost no more than this share of the classes' variance
FEWEST_TREES, MOST_TREES, ROWS_TIMES_TREES = 100, 1000, 100_000_000
CHEAP_ROWS_TIMES_TREES = 1_000_000  # settings are judged at the number of trees that this affords
FOREST_BYTES = 450_000_000  # a tuned node size is raised until the forest is about this small


class Tuning(NamedTuple):
    settings: list[Setting]  # best first
    shares: np.ndarray  # of the trees
    tree_noise: float  # that one tree adds to the error; infinite if unknown
    table: pd.DataFrame | None


def search_setting(plan: TreePlan, max_features: Any, min_node_size: Any) -> Setting:
    """The setting of the prior forests."""
    node_size = SEARCH_NODE_SIZE if is_named(min_node_size, "auto") else int(min_node_size)
    return Setting(plan.n_candidates(max_features), node_size)


def grid(workspace: Workspace, max_features: Any, min_node_size: Any) -> tuple[list[int], list[int]]:
    """The numbers of candidates and the node sizes to try. What the user gave is not varied."""
    usual, n_rows = search_setting(workspace.plan, max_features, min_node_size), len(workspace.data.rows)
    counts, sizes = [usual.max_features], [usual.min_node_size]
    if is_named(max_features, "auto"):
        counts = sorted({workspace.plan.n_candidates(max(1, int(factor * counts[0]))) for factor in FEATURE_FACTORS})
    if is_named(min_node_size, "auto"):
        sizes = [size for size in NODE_SIZES if size <= max(NODE_SIZES[0], n_rows / 3)]
    return counts, sizes


def tune(
    workspace: Workspace, counts: list[int], sizes: list[int], scores: np.ndarray, linear: np.ndarray | None
) -> Tuning:
    """`scores` (1, classes) are the trees' own, and `linear` each row's held-out linear score."""
    if len(counts) * len(sizes) == 1:
        return Tuning([Setting(counts[0], sizes[0])], np.ones(1), np.inf, None)
    chosen, sample = workspace.sample(SAMPLE_ROWS, "tuning sample")
    rows, descending = sample.data.rows, np.array(sizes[::-1], np.int64)
    n_half = int(np.clip(ROWS_TIMES_HALF // len(rows), FEWEST_IN_HALF, MOST_IN_HALF))
    targets, found = latent_scale(rows.class_shares())[0][rows.classes], []
    with sample.engine.progress.stage("Tuning", 2 * n_half * len(counts)):
        for count in counts:  # they share their bags, so that their differences are not luck
            recipe = sample.recipe("trees", Setting(count, sizes[0]), n_half)
            totals = sample.engine.oob_means(recipe, np.tile(scores, (2, 1)), 0, descending)
            found.append(judge(totals, targets, rows.weights, None if linear is None else linear[chosen]))
    errors, noises = np.concatenate(found, axis=1)
    settings = np.array([(count, size) for count in counts for size in descending])
    tallness = (rows.n_units - workspace.plan.n_usable) / (rows.n_units + workspace.plan.n_usable)
    merits = -np.log(errors) * math.sqrt(rows.n_units) - DOUBLING_COST * tallness * np.log2(settings[:, 0])
    order = np.argsort(-merits, kind="stable")
    settings, errors, noises = settings[order], errors[order], noises[order]
    shares = np.exp((merits[order[:MOST_MIXED]] - merits.max()) / TEMPERATURE)
    shares = shares[shares > 0.1] / shares[shares > 0.1].sum()
    table = pd.DataFrame({"max_features": settings[:, 0], "min_node_size": settings[:, 1], "oob_error": errors})
    # On more rows than were sampled, leaves should be both larger and more.
    growth = math.sqrt(len(workspace.data.rows) / len(rows)) if len(sizes) > 1 else 1
    mixed = [Setting(count, max(1, int(size * growth))) for count, size in settings[: len(shares)].tolist()]
    return Tuning(mixed, shares, float(shares @ noises[: len(shares)]), table)


def judge(totals: np.ndarray, targets: np.ndarray, weights: np.ndarray, linear: np.ndarray | None) -> np.ndarray:
    """From two halves' totals (2, rows, settings): each setting's error with many trees, and what one tree adds.

    An error is the share of the targets' variance that is left by a regression on the forest, averaged with that
    left by one on the forest and the linear score. The trees should do well alone, as their leaf shares are used too.
    """
    seen = np.flatnonzero(count_of(totals[:, :, 0]).all(axis=0))
    if len(seen) < 3 or not np.ptp(targets[seen]):
        return np.repeat([[1.0], [np.inf]], totals.shape[2], axis=1)
    totals, weights = totals[:, seen], weights[seen] / weights[seen].sum()

    def standard(values: np.ndarray) -> np.ndarray:
        values = values - weights @ values
        return values / (np.sqrt(weights @ values**2) + 1e-12)

    n_trees, target = count_of(totals[:, :, :1]), standard(targets[seen])
    other = np.zeros(len(seen)) if linear is None else standard(linear[seen])
    first, second = sum_of(totals) / n_trees
    mean = (first * n_trees[0] + second * n_trees[1]) / n_trees.sum(axis=0)
    mean -= weights @ mean
    tree_variance = weights @ ((first - second) ** 2 / (1 / n_trees).sum(axis=0))
    variance = weights @ mean**2
    # The noise is itself an estimate, so it may not explain everything.
    variance = np.maximum(variance - tree_variance * (weights @ (1 / n_trees.sum(axis=0))), variance / 4) + 1e-9
    with_target = (weights * target) @ mean
    with_other = (weights * other) @ mean
    linear_fit = (weights * other) @ target
    # Neither slope may be negative, as in the calibration.
    alone = np.maximum(with_target, 0) / variance
    joint = np.maximum(with_target - with_other * linear_fit, 0) / np.maximum(variance - with_other**2, variance / 100)
    helps = linear_fit > joint * with_other
    joint = np.where(helps, joint, alone)
    explained = joint * with_target + helps * linear_fit * (linear_fit - joint * with_other)
    errors = 1 - (alone * with_target + explained) / 2
    floor = alone**2 * tree_variance / np.clip(CHEAP_ROWS_TIMES_TREES / len(seen), FEWEST_TREES, MOST_TREES)
    return np.array([np.maximum(errors, 0) + floor + 1e-12, (alone**2 + joint**2) / 2 * tree_variance])


def enough_trees(tuning: Tuning, n_rows: int, n_features: int) -> int:
    """As many as the noise asks for, and more where they are cheap or many features must be ranked."""
    wanted = max(tuning.tree_noise / TREE_NOISE, 2 * MOST_TREES * math.sqrt(n_features / n_rows), 200_000 / n_rows)
    return int(max(FEWEST_TREES, min(wanted, MOST_TREES, ROWS_TIMES_TREES / n_rows)))


def forest_bytes(n_trees: int, n_draws: int, n_classes: int, node_size: int) -> float:
    """About the most that a forest takes. Leaves are fewer where classes are easily told apart."""
    return n_trees * 2.2 * n_draws / (node_size + 4) * (16 + 2 * n_classes)


def small_enough(tuning: Tuning, n_trees: int, n_draws: int, n_classes: int) -> Tuning:
    """Raise the node sizes until the forest fits its budget. That costs less accuracy than drawing fewer rows."""
    least = math.ceil(4 * forest_bytes(n_trees, n_draws, n_classes, 0) / FOREST_BYTES) - 4
    return tuning._replace(settings=[Setting(count, max(size, least)) for count, size in tuning.settings])
