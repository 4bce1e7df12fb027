"""The cuML back end: RAPIDS grows the prior forests, and the CUDA back end does the rest."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from gpuforest_kernels.draws import derive
from gpuforest_kernels.records import MAX_SCORE, MEAN_BITS, N_CODES, Array, Objective, Sets
from gpuforest_kernels.splits import make_total

from ..arrays import to_host
from ..inputs.dataset import Examples
from ..inputs.encoder import as_matrix
from ..objectives import is_named
from ..progress import Progress
from .device import Device, Recipe, Table
from .engine import Engine, part_of, runs

FORESTS_AT_ONCE = 4
BATCH_SETS = 32
# cuML predicts 0.0 for a row that was never out of bag, so scores are moved to lie between 1 and 3.
_OFFSET, _SCALE = 2.0, MAX_SCORE + 1.0


def check_cuml_can(model: Any, examples: Examples, sample_weight: Any, groups: Any) -> None:
    """Refuse what cuML's forest cannot do."""
    features = examples.features
    refused = {
        "objective='rps'": is_named(model.objective, "rps"),
        f"search={model.search!r}, which grows no prior forests": model.search in ("shared", "none"),
        "feature_weights": model.feature_weights is not None,
        "always_split": model.always_split is not None,
        "replace=False": not model.replace,
        "max_samples above the number of rows": isinstance(model.max_samples, int | np.integer)
        and model.max_samples > len(features),
        "sample_weight": sample_weight is not None,
        "groups": groups is not None,
        "missing values in X": any(bool(np.isnan(features.block(span)).any()) for span in features.spans()),
    }
    if reasons := [reason for reason, applies in refused.items() if applies]:
        raise ValueError(f"backend='cuml' cannot work with {' or '.join(reasons)}. Use backend='cuda', which can.")


def new_regressor(**parameters: Any) -> Any:
    from cuml.ensemble import RandomForestRegressor  # importing cuML replaces CuPy's allocator

    return RandomForestRegressor(**parameters)


def regressor_parameters(recipe: Recipe, n_rows: int, n_features: int) -> dict[str, Any]:
    bagging, growth = recipe
    return {
        "n_estimators": growth.trees_per_set,
        # The half keeps cuML's rounding down from losing a feature.
        "max_features": min(1.0, (growth.candidates.shape[1] + 0.5) / n_features),
        "min_samples_split": growth.min_node_size + 1,
        "max_depth": growth.max_depth if growth.max_depth < n_rows else None,
        "max_samples": bagging.n_draws / n_rows,
        "n_bins": min(N_CODES, n_rows),
        "bootstrap": True,
        "oob_score": True,
        "output_type": "cupy",
    }


class CumlEngine(Engine):
    def __init__(self, device: Device, table: Table, progress: Progress | None = None) -> None:
        super().__init__(device, table, progress)
        self.name = "cuml"

    @cached_property
    def _matrix(self) -> Array:
        """The codes, which keep the features' order, in the type and layout that cuML takes without a copy."""
        return as_matrix(self.table.codes).astype(np.float32, order="F")

    def score_sets(self, recipe: Recipe, sets: Sets, objective: Objective, first_set: int = 0) -> np.ndarray:
        xp, matrix, classes = self.device.xp, self._matrix, self.table.training.classes
        parameters = regressor_parameters(recipe, *matrix.shape)
        sets, objective = self._put(sets), self._put(objective)

        def oob_totals(which: int) -> Array:
            with np.errstate(over="ignore"):
                seed = int(derive(recipe.bagging.key, first_set + which)) % (1 << 31)
            with self.device.on_this_card():
                targets = (sets.scores[which] / _SCALE + _OFFSET).astype(np.float32)[classes]
                forest = new_regressor(random_state=seed, **parameters).fit(matrix, targets)
                predicted = xp.asarray(forest.oob_prediction_).astype(np.float64).reshape(-1, 1)
                means = xp.rint((predicted - _OFFSET) * (_SCALE * (1 << MEAN_BITS))).astype(np.int64)
                totals = make_total((predicted > 0).astype(np.int64), means)
            self.progress.advance(recipe.growth.trees_per_set)
            return totals

        values = []
        with ThreadPoolExecutor(FORESTS_AT_ONCE) as pool, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
            for run in runs(range(len(sets.scores)), BATCH_SETS):
                totals = xp.stack(list(pool.map(oob_totals, run)))
                values.append(to_host(self.device.score_sets(self.table, totals, part_of(sets, run), objective)))
        return np.concatenate(values)
