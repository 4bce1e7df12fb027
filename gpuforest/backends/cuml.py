"""The cuML back end: RAPIDS grows the prior forests, and the CUDA back end does the rest."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from gpuforest.backends.device import Device, Recipe, as_matrix, runs
from gpuforest.backends.engine import Engine, Needs, part_of
from gpuforest.common.arrays import namespace, to_host
from gpuforest.common.errors import InputError, option
from gpuforest.common.progress import Progress
from gpuforest_kernels.draws import derive
from gpuforest_kernels.records import (
    FACTOR_ONE,
    MAX_SCORE,
    MEAN_BITS,
    N_CODES,
    Array,
    Bagging,
    Objective,
    Sets,
    Training,
)
from gpuforest_kernels.splits import make_total

FORESTS_AT_ONCE = 4
BATCH_SETS = 32
_N_SEEDS = 1 << 32
# cuML predicts 0.0 for a row that was never out of bag, so scores are moved to lie between 1 and 3.
_OFFSET, _SCALE = 2.0, MAX_SCORE + 1.0


def new_regressor(**parameters: Any) -> Any:
    from cuml.ensemble import RandomForestRegressor  # importing cuML replaces CuPy's allocator

    return RandomForestRegressor(**parameters)


def regressor_parameters(recipe: Recipe, n_rows: int, n_features: int) -> dict[str, Any]:
    bagging, growth = recipe
    return {
        "n_estimators": growth.trees_per_set,
        # The half keeps cuML's rounding down from losing a feature.
        "max_features": min(1.0, (growth.candidates.shape[1] + 0.5) / n_features),
        "min_samples_split": growth.min_node_size + 1,  # it counts draws, as we do
        "max_depth": growth.max_depth if growth.max_depth < n_rows else None,
        "max_samples": min(1.0, bagging.n_draws / bagging.n_units),
        "n_bins": min(N_CODES, n_rows),
        "bootstrap": True,
        "oob_score": True,
        "output_type": "cupy",
    }


class CumlEngine(Engine):
    shares_forests = False

    def __init__(self, device: Device, training: Training, progress: Progress | None = None) -> None:
        super().__init__(device, training, progress)
        self.name = "cuml"

    @staticmethod
    def refuse(needs: Needs) -> None:
        refused = {
            option("objective", "rps"): needs.by_rps,
            f"a fit that has none of the paper's prior forests ({option('search', needs.search)})": needs.search
            != "full",
            option("feature_weights"): needs.feature_weights,
            option("always_split"): needs.always_split,
            option("replace", False): not needs.replace,
            f"{option('max_samples')} above the number of rows": needs.more_draws_than_rows,
            option("groups"): needs.groups,
            f"missing values in {option('X')}": needs.missing_values(),
        }
        if reasons := " or ".join(reason for reason, applies in refused.items() if applies):
            raise InputError(
                f"{option('backend', 'cuml')} cannot work with {reasons}. Use {option('backend', 'cuda')}, which can."
            )

    @cached_property
    def _matrix(self) -> Array:
        """The codes, which keep the features' order. By row, or cuML would copy them for each OOB prediction."""
        return as_matrix(self.training.codes).astype(np.float32, order="C")

    def score_sets(self, recipe: Recipe, sets: Sets, objective: Objective, first_set: int = 0) -> np.ndarray:
        matrix, training, n_sets = self._matrix, self.training, len(sets.scores)
        parameters = regressor_parameters(recipe, *matrix.shape)
        sets, objective = self._put(sets), self._put(objective)
        weights = self._put(_row_weights(recipe.bagging))
        _wait_for(matrix)

        def grow(which: int, forest: Any) -> Array:
            with self.device.on_this_card():
                targets = (sets.scores[which] / _SCALE + _OFFSET).astype(np.float32)[training.classes]
                totals = _as_totals(_oob_predictions(forest, matrix, targets, weights))
                _wait_for(totals)
            self.progress.advance(recipe.growth.trees_per_set)
            return totals

        def score(run: range) -> np.ndarray:
            # Made here, so that it is not several threads at once that import cuML.
            forests = [new_regressor(random_state=_seed(recipe, first_set + which), **parameters) for which in run]
            totals = self.device.xp.stack(list(pool.map(grow, run, forests)))
            return to_host(self.device.score_sets(training, totals, part_of(sets, run), objective))

        size = min(BATCH_SETS, self.device.job_size(n_sets, 1.0, 16 * len(matrix)))  # totals, and their stack
        pool = ThreadPoolExecutor(FORESTS_AT_ONCE)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
            try:
                return np.concatenate([score(run) for run in runs(range(n_sets), size)])
            finally:  # an error or Ctrl-C waits only for the forests that are growing
                pool.shutdown(cancel_futures=True)


def _row_weights(bagging: Bagging) -> np.ndarray | None:
    """To cuML, as to our trees, weights are chances of being drawn. But it draws rows, where we draw units."""
    if len(bagging.cumulative) == len(bagging.factors) == 1:
        return None
    chances = np.diff(bagging.cumulative, prepend=0)[bagging.units] if len(bagging.cumulative) > 1 else 1
    return chances * bagging.factors / FACTOR_ONE


def _seed(recipe: Recipe, which: int) -> int:
    with np.errstate(over="ignore"):
        return int(derive(recipe.bagging.key, which)) % _N_SEEDS


def _oob_predictions(forest: Any, matrix: Array, targets: Array, weights: Array | None) -> Array:
    try:
        return forest.fit(matrix, targets, sample_weight=weights).oob_prediction_
    finally:
        # Frees its trees now. Device memory does not prompt the garbage collector, should a cycle hold the forest.
        vars(forest).clear()


def _as_totals(predicted: Array) -> Array:
    """OOB predictions as the scoring kernel takes them, (rows, 1): one tree's mean, or nothing."""
    means = namespace(predicted).rint((predicted - _OFFSET) * (_SCALE * (1 << MEAN_BITS)))
    return make_total((predicted > 0).astype(np.int64), means.astype(np.int64)).reshape(-1, 1)


def _wait_for(array: Array) -> None:
    """Finish the work queued on this thread's stream, by reading a result. Other threads may use other streams."""
    to_host(array[:1, :1])
