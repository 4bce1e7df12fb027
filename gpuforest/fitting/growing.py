"""Grows the final forest, once it is known to fit in memory."""

import numpy as np

from gpuforest.backends.device import Recipe
from gpuforest.backends.forest import Forest
from gpuforest.common.errors import option
from gpuforest.common.limits import TRIFLE_BYTES, available_bytes, check_memory
from gpuforest.fitting.plan import Setting
from gpuforest.fitting.tuning import forest_bytes
from gpuforest.fitting.workspace import Workspace
from gpuforest_kernels.records import MAX_SCORE

_PEAK = 2.2  # times the forest, while its parts are joined


def share_out(settings: list[Setting], shares: np.ndarray, n_trees: int) -> dict[Setting, int]:
    """The trees of each setting that gets any."""
    counts: dict[Setting, int] = {}
    for setting, count in zip(settings, np.diff(np.rint(np.cumsum(np.append(0, shares)) * n_trees)), strict=True):
        if count:
            counts[setting] = counts.get(setting, 0) + int(count)
    return counts


def check_forest_fits(workspace: Workspace, setting: Setting, n_trees: int) -> None:
    """Refuse a forest that memory cannot hold, judging by one trial tree if a bound does not settle it."""
    data, recipe = workspace.data, workspace.recipe("trees", setting, 1)
    bound = 2 * _PEAK * forest_bytes(n_trees, recipe.bagging.n_draws, data.n_classes, setting.min_node_size)
    if bound > TRIFLE_BYTES and bound > available_bytes():
        tree = workspace.engine.grow([(recipe, range(1))], even_scores(data.n_classes)[None])
        check_memory(
            f"A forest of {n_trees:,} trees on {len(data.rows):,} rows",
            _PEAK * n_trees * (tree.nodes.nbytes + tree.leaf_counts.nbytes / 4),  # trees share most kinds of leaf
            f"Lower {option('n_estimators')} or {option('max_samples')}, or raise {option('min_node_size')}.",
        )


def even_scores(n_classes: int) -> np.ndarray:
    return np.linspace(-MAX_SCORE, MAX_SCORE, n_classes).astype(np.int64)


def unordered_scores(workspace: Workspace, n_trees: int) -> np.ndarray:
    """Scores whose variance is Gini's criterion: exactly for two classes, and for more as an average over the trees."""
    if workspace.data.n_classes == 2:
        return np.array([[0, 1]], np.int64)
    steps = np.tile(even_scores(workspace.data.n_classes), (n_trees, 1))  # even, so that no tree confuses two classes
    return workspace.plan.seeds.rng("class scores").permuted(steps, axis=1)


def grow_forest(workspace: Workspace, trees: dict[Setting, int], scores: np.ndarray) -> Forest:
    """`scores` has one row, or one for each tree."""
    plan, n_trees, ends = workspace.plan, sum(trees.values()), np.cumsum(list(trees.values())).tolist()
    bagging = plan.bagging("final", workspace.data.rows)
    recipes = [
        (Recipe(bagging, plan.growth(setting, -(-n_trees // len(scores)))), range(end - count, end))
        for (setting, count), end in zip(trees.items(), ends, strict=True)
    ]
    with workspace.engine.progress.stage("Final forest", n_trees):
        return workspace.engine.grow(recipes, scores)
