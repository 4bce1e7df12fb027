"""Any fitted classifier's probabilities for some rows, with one feature changed at a time."""

from typing import Any

import numpy as np
import pandas as pd

from gpuforest.analysis.study import Study
from gpuforest.common.arrays import dense, to_host
from gpuforest.common.errors import ParameterError, option
from gpuforest.estimators.base import Model
from gpuforest.inputs.features import Schema
from gpuforest.inputs.tables import as_array, column_names, is_annotated


class Columns:
    """A study's features, as the user gave them."""

    def __init__(self, study: Study, model: Any, chosen: Any) -> None:
        if not hasattr(model, "predict_proba"):
            raise ParameterError(f"{type(model).__name__} gives no probabilities. Pass a classifier that does.")
        table, names = to_host(study.table), column_names(study.table)
        self._table = to_host(as_array(table.X)) if is_annotated(table) else table
        self.places = study.feature_places()
        schema = Schema(len(self.places), names and [names[place] for place in self.places], {}).as_shown()
        self.names, self._used = schema.shown_names(), study.used
        chosen = [chosen] if np.isscalar(chosen) else chosen
        self.chosen = (
            list(range(len(self.places)))
            if chosen is None
            else schema.places_of(list(chosen), option("features")).tolist()
        )

    def values(self, feature: int, rows: np.ndarray) -> np.ndarray:
        table, place = self._table, self.places[feature]
        if isinstance(table, pd.DataFrame):
            return table.iloc[:, place].to_numpy()[self._used[rows]]
        return dense(table[:, place : place + 1])[self._used[rows], 0]


class HeldOutRows:
    """Probabilities have a column for each level, in order."""

    def __init__(self, study: Study, columns: Columns, fitted: Any, rows: np.ndarray) -> None:
        self._study, self._columns, self._fitted, self._table = study, columns, fitted, to_host(study.take(rows))
        self._own = fitted.vary(self._table) if isinstance(fitted, Model) else None  # which is far quicker
        self.unchanged = study.spread(fitted, self._own.unchanged if self._own else fitted.predict_proba(self._table))

    def with_values(self, feature: int, versions: list[np.ndarray]) -> np.ndarray:
        """(versions, rows, levels)."""
        if self._own:
            found = self._own.with_values(feature, versions)
        else:
            found = np.array([self._fitted.predict_proba(self._changed(feature, values)) for values in versions])
        return self._study.spread(self._fitted, found.reshape(-1, found.shape[2])).reshape(*found.shape[:2], -1)

    def _changed(self, feature: int, values: np.ndarray) -> Any:
        table, place = self._table, self._columns.places[feature]
        if isinstance(table, pd.DataFrame):
            table, kind = table.copy(deep=False), table.dtypes.iloc[place]
            table.isetitem(place, values if kind.kind in "biuf" else pd.array(values, kind))
            return table
        table = dense(table)
        table = table.astype(np.result_type(table, values))
        table[:, place] = values
        return table
