"""Chooses the tree settings, and checks the searched widths, by calibrated out-of-bag RPS."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.backends.device import slot_bytes
from gpuforest.backends.engine import Engine
from gpuforest.fitting.calibration import fit_calibration
from gpuforest.fitting.plan import Recipes, Setting
from gpuforest.fitting.widths import fixed_point, latent_scale
from gpuforest.inputs.examples import Rows
from gpuforest.model.objectives import is_named, mean_rps
from gpuforest.model.predictor import Evidence

SAMPLE_ROWS = 20_000
N_TREES = 300
N_BLENDED = 3  # the final forest mixes this many of the best settings
FEATURE_FACTORS = (0.5, 1, 2, 4)
NODE_SIZES = (2, 5, 15, 40)
SEARCH_NODE_SIZE = 5
FOREST_BYTES = 450_000_000  # a tuned node size is raised until `auto_trees` trees are about this small
FEWEST_TREES, MOST_TREES, ROWS_TIMES_TREES = 300, 1000, 200_000_000


def auto_trees(n_rows: int) -> int:
    """The default size of the final forest. On many rows, fewer deep trees beat more that were cut short."""
    return min(max(ROWS_TIMES_TREES // n_rows, FEWEST_TREES), MOST_TREES)


def search_setting(recipes: Recipes, max_features: Any, min_node_size: Any) -> Setting:
    """The setting of the prior forests."""
    node_size = SEARCH_NODE_SIZE if is_named(min_node_size, "auto") else int(min_node_size)
    return Setting(recipes.n_candidates(max_features), node_size)


def grid(recipes: Recipes, max_features: Any, min_node_size: Any, n_rows: int) -> list[Setting]:
    """The settings to try. What the user gave is not varied."""
    usual = search_setting(recipes, max_features, min_node_size)
    counts, sizes = [usual.max_features], [usual.min_node_size]
    if is_named(max_features, "auto"):
        counts = sorted({recipes.n_candidates(max(1, int(factor * counts[0]))) for factor in FEATURE_FACTORS})
    if is_named(min_node_size, "auto"):
        sizes = [size for size in NODE_SIZES if size <= max(NODE_SIZES[0], n_rows / 4)]
    return [Setting(count, size) for count in counts for size in sizes]


def small_enough(setting: Setting, engine: Engine, recipes: Recipes, rows: Rows, scores: np.ndarray) -> Setting:
    """Raise the node size until a trial tree is small enough. That costs less accuracy than drawing fewer rows."""
    tree_bytes = FOREST_BYTES / auto_trees(len(rows))
    while slot_bytes(len(rows), scores.shape[1]) > tree_bytes:
        (tree,) = engine.grow(recipes.make("final", rows, setting, 1), scores, range(1))
        excess = (tree.nodes.nbytes + tree.leaf_counts.nbytes) / tree_bytes
        if excess <= 1:
            break
        setting = setting._replace(min_node_size=math.ceil(setting.min_node_size * 1.05 * excess**1.5))
    return setting


class Tuner:
    """Judges small forests. They share their bags, so that their differences are not luck."""

    def __init__(self, engine: Engine, recipes: Recipes, rows: Rows) -> None:
        self._engine, self._recipes, self._rows = engine, recipes, rows
        self._class_shares = rows.class_shares()

    def rank(self, settings: list[Setting]) -> pd.DataFrame:
        """The settings and their OOB RPS, best first, with the class shares as widths."""
        with self._engine.progress.stage("Tuning", N_TREES * len(settings)):
            errors = np.array([self.error(setting, self._class_shares) for setting in settings])
        order = np.argsort(errors, kind="stable")
        columns = dict(zip(Setting._fields, np.array(settings)[order].T, strict=True))
        return pd.DataFrame({**columns, "oob_rps": errors[order]})

    def error(self, setting: Setting, widths: np.ndarray) -> float:
        scores, borders = latent_scale(widths)
        recipe = self._recipes.make("tuning", self._rows, setting, N_TREES)
        totals = self._engine.oob_shares(recipe, fixed_point(scores, borders).scores[0])
        seen = np.flatnonzero(totals.any(axis=1))
        if len(seen) == 0:
            return np.inf
        evidence = Evidence.from_totals(totals[seen], len(widths), None)
        inputs = evidence.scores(scores), evidence.leaf_shares
        classes, weights = self._rows.classes[seen], self._rows.weights[seen]
        calibration = fit_calibration(*inputs, classes, weights, self._class_shares)
        return mean_rps(calibration.apply(*inputs), classes, weights)
