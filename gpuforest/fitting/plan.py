"""Turns an estimator's tree parameters into what the kernels take."""

import dataclasses
import math
import numbers
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.backends.device import Recipe
from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, option
from gpuforest.common.seeds import Seeds
from gpuforest.fitting.candidates import draw_candidates
from gpuforest.inputs.features import Schema
from gpuforest.inputs.rows import Rows, read_weights
from gpuforest_kernels.records import COUNT_MASK, FACTOR_ONE, Bagging, Growth

SHARE_WITHOUT_REPLACEMENT = 0.632
AUTO_MOST_DRAWS = 1_000_000
HEAVY = 1.5  # times the mean weight
_NO_LIMIT = 1 << 30


class Setting(NamedTuple):
    """The two tree parameters that can be tuned."""

    max_features: int
    min_node_size: int


@dataclasses.dataclass(frozen=True, eq=False)
class TreePlan:
    """Everything about the trees but their `Setting`."""

    seeds: Seeds
    feature_weights: np.ndarray
    forced: np.ndarray
    replace: bool
    max_samples: Any
    max_depth: int | None

    @cached_property
    def _candidates(self) -> dict[int, np.ndarray]:
        """By their number. All steps share them, as they take a while to draw."""
        return {}

    def reseeded(self, seeds: Seeds) -> "TreePlan":
        """With other bags and keys. It shares the lists of candidates, from which the keys pick."""
        plan = dataclasses.replace(self, seeds=seeds)
        vars(plan)["_candidates"] = self._candidates
        return plan

    @property
    def n_usable(self) -> int:
        """The features that can be drawn."""
        return int(np.count_nonzero(self.feature_weights))

    def n_candidates(self, max_features: Any) -> int:
        if isinstance(max_features, numbers.Integral):
            return min(int(max_features), self.n_usable)
        if isinstance(max_features, numbers.Real):
            return max(1, int(float(max_features) * self.n_usable))
        if max_features == "log2":
            return max(1, int(math.log2(self.n_usable)))
        if max_features == "ceil_sqrt":
            return math.isqrt(self.n_usable - 1) + 1
        return self.n_usable if max_features is None else math.isqrt(self.n_usable)

    def n_draws(self, n_units: int) -> int:
        if isinstance(self.max_samples, numbers.Integral):
            n_draws = int(self.max_samples)
        elif isinstance(self.max_samples, numbers.Real):
            n_draws = max(1, round(float(self.max_samples) * n_units))
        else:
            n_draws = n_units if self.replace else round(SHARE_WITHOUT_REPLACEMENT * n_units)
        if not self.replace and n_draws >= n_units:
            raise InputError(
                f"With {option('replace', False)}, {option('max_samples', self.max_samples)} draws all {n_units:,} "
                "rows (or groups) and leaves none out of bag. Lower it."
            )
        return n_draws

    def bagging(self, step: str, rows: Rows) -> Bagging:
        n_units = rows.n_units
        n_draws = self.n_draws(n_units)
        if self.max_samples == "auto" and len(rows) > AUTO_MOST_DRAWS:
            n_draws = max(1, n_draws * AUTO_MOST_DRAWS // len(rows))
        cumulative, factors, max_count = np.ones(1, np.int64), np.full(1, FACTOR_ONE), n_draws
        if rows.is_weighted:
            cumulative, factors, drawn_share = _weigh_draws(rows, n_units)
            n_draws = max(1, round(n_draws * drawn_share))
        most_per_draw = np.broadcast_to(-(-factors // FACTOR_ONE), len(rows))
        per_unit = most_per_draw if n_units == len(rows) else np.bincount(rows.units, most_per_draw)
        if n_draws * per_unit.max() > COUNT_MASK:
            max_count = COUNT_MASK // int(most_per_draw.sum())
        return Bagging(self.seeds.key(step), n_units, n_draws, self.replace, max_count, rows.units, cumulative, factors)

    def growth(self, setting: Setting, trees_per_set: int) -> Growth:
        if (count := setting.max_features) not in self._candidates:
            rng = self.seeds.rng("candidates")
            self._candidates[count] = draw_candidates(rng, self.feature_weights, count, self.forced)
        candidates = self._candidates[count]
        depth = min(int(self.max_depth or _NO_LIMIT), _NO_LIMIT)
        return Growth(candidates, min(int(setting.min_node_size), _NO_LIMIT), depth, int(trees_per_set))

    def recipe(self, step: str, rows: Rows, setting: Setting, trees_per_set: int) -> Recipe:
        return Recipe(self.bagging(step, rows), self.growth(setting, trees_per_set))


def _weigh_draws(rows: Rows, n_units: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The units' cumulative chances, what a draw counts for each row, and the share of the draws that is left.

    A row's expected count is proportional to its weight. But a heavy row would be in every bag, and so missing
    from the calibration. Past a limit it is therefore drawn no more often, and each draw counts for more.
    """
    weights, unit_weights = rows.whole_weights(), np.zeros(n_units, np.int64)
    np.maximum.at(unit_weights, rows.units, weights)
    limit = math.ceil(HEAVY * unit_weights.mean())
    while (-(-weights // limit)).sum() > COUNT_MASK // 2:  # two draws of everything must fit in a total
        limit *= 2
    chances = np.minimum(unit_weights, limit)
    factors = weights * FACTOR_ONE // chances[rows.units]
    return np.cumsum(chances), factors if np.ptp(factors) else factors[:1], chances.sum() / unit_weights.sum()


def read_forced(always_split: Any, schema: Schema) -> np.ndarray:
    features = (
        [] if always_split is None else [always_split] if np.isscalar(always_split) else list(to_host(always_split))
    )
    return np.unique(schema.places_of(features, option("always_split")))


def read_feature_weights(weights: Any, schema: Schema) -> np.ndarray:
    """Weights in column order, from a sequence, or from a mapping in which columns left out have weight 1."""
    if weights is None:
        return np.ones(schema.n_features)
    weights = to_host(weights)
    if isinstance(weights, dict | pd.Series):
        named, weights = dict(weights), np.ones(schema.n_features, object)
        weights[schema.places_of(list(named), option("feature_weights"))] = list(named.values())
    return read_weights(weights, "feature_weights", schema.n_features, "feature")
