"""Predictions of the same rows with one feature changed at a time. Only the trees that use it are walked again."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.backends.applying import sum_tables, tally
from gpuforest.backends.device import Device, as_matrix
from gpuforest.common.arrays import to_host
from gpuforest.inputs.categories import level_numbers
from gpuforest.inputs.columns import is_numeric, read_column
from gpuforest.inputs.features import Features
from gpuforest.inputs.kinds import NUMBER
from gpuforest.model.predictor import Evidence, Predictor
from gpuforest_kernels.records import Trees


class Variations:
    """Probabilities have their columns in the order of `classes_`."""

    def __init__(self, predictor: Predictor, features: Features, device: Device) -> None:
        self._predictor, self._device, self._loaded = predictor, device, predictor.loaded(device)
        self._codes = predictor.encoder.encode(features, predictor.encoder.rank_tables(features), device)
        self._users = predictor.forest.users(predictor.encoder.schema.n_features)
        self._totals = self._tally(np.arange(len(predictor.forest.roots)))
        self._linear = self._loaded.tables and sum_tables(device, self._codes, self._loaded.tables)
        self.unchanged = self._probabilities(self._totals, self._linear)

    def with_values(self, feature: int, versions: list[Any]) -> np.ndarray:
        """Probabilities (versions, rows, classes). Each version is a column of values for the feature."""
        predictor, column, found = self._predictor, as_matrix(self._codes)[:, feature], []
        users, n_trees = self._users.indices[slice(*self._users.indptr[feature : feature + 2])], self._users.shape[1]
        if 2 * len(users) < n_trees:
            rest = self._totals - self._tally(users)
        else:
            rest = self._tally(np.setdiff1d(np.arange(n_trees), users))
        own, score = column.copy(), predictor.linear
        other_terms = self._linear - score.terms_of(feature, to_host(own)) if score else None
        try:
            for values in versions:
                column[:] = codes = predictor.encoder.codes_of(feature, self._numbers(feature, values), self._device)
                linear = other_terms + score.terms_of(feature, to_host(codes)) if score else None
                found.append((rest + self._tally(users), linear))
        finally:
            column[:] = own
        totals, sums = zip(*found, strict=True)
        together = self._probabilities(np.concatenate(totals), predictor.linear and np.concatenate(sums))
        return together.reshape(len(versions), -1, together.shape[1])

    def _numbers(self, feature: int, values: Any) -> np.ndarray:
        encoder = self._predictor.encoder
        kind = encoder.schema.kinds.get(feature, NUMBER)
        if kind == NUMBER and isinstance(values, np.ndarray) and is_numeric(values.dtype):
            return values.astype(np.float64)
        _, numbers, levels = read_column(pd.Series(values), kind)
        if levels is None:
            return numbers
        return np.append(encoder.rankings[feature].ranks_of(levels.names), np.nan)[level_numbers(numbers, levels)]

    def _tally(self, which: np.ndarray) -> np.ndarray:
        trees = Trees(self._loaded.trees.nodes, self._device.put(self._predictor.forest.roots[which]))
        return tally(self._device, self._codes, trees, self._loaded.leaves, self._predictor.tree_ns)

    def _probabilities(self, totals: np.ndarray, sums: Any) -> np.ndarray:
        predictor = self._predictor
        linear = sums / predictor.linear.one if predictor.linear else None
        evidence = Evidence.from_totals(totals, totals.shape[1], linear)
        return predictor.probabilities(evidence)[:, predictor.labels.sorting]
