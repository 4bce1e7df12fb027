"""Any kind of X, as one matrix of numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpuforest.common.arrays import dense, library_of, namespace, to_host
from gpuforest.common.errors import InputError, listed, option
from gpuforest.inputs.columns import Levels, is_numeric, read_column
from gpuforest.inputs.kinds import NUMBER, Kind
from gpuforest.inputs.spelling import Vocabulary
from gpuforest.inputs.tables import (
    as_array,
    as_table,
    check_extent,
    column_names,
    find_columns,
    is_annotated,
    is_frame,
    take_columns,
    without_column,
)
from gpuforest_kernels.records import Array

BLOCK_CELLS = 1 << 19
TILE_CELLS = 1 << 14  # NumPy transposes several times faster in pieces that fit the cache


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on."""

    n_features: int
    names: list[str] | None
    kinds: dict[int, Kind]  # of the columns that are not numbers
    group_place: int | None = None  # where X also had a column of groups

    def shown_names(self) -> np.ndarray:
        return np.array(self.names or [f"x{j}" for j in range(self.n_features)], dtype=object)

    def as_shown(self) -> "Schema":
        """With the names that results give to unnamed columns."""
        return replace(self, names=self.shown_names().tolist())

    def places_of(self, features: Sequence[Any], asker: str) -> np.ndarray:
        """Column numbers for column names or numbers. A name wins, as columns can be named by numbers."""
        places = Vocabulary(self.names or ()).find(list(map(str, features)))
        for number in np.flatnonzero(places < 0).tolist():
            feature = features[number]
            if isinstance(feature, Integral) and not isinstance(feature, bool) and 0 <= int(feature) < self.n_features:
                places[number] = feature
        if unknown := [feature for feature, place in zip(features, places, strict=True) if place < 0]:
            raise InputError(
                f"{asker} names {listed(unknown)}, which {option('X')} lacks. Use its column names, "
                f"or numbers from 0 to {self.n_features - 1}."
            )
        return places


@dataclass(frozen=True, eq=False)
class Features:
    matrix: Array  # (rows, features): NumPy, CuPy or CSC. A text column holds numbers into its levels
    schema: Schema
    levels: dict[int, Levels] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: np.ndarray) -> "Features":
        """Some rows, given in ascending order."""
        return self if len(rows) == len(self) else replace(self, matrix=self.matrix[rows])

    def in_runs(self, size: int) -> Iterator[tuple[slice, "Features"]]:
        if size >= len(self):
            yield slice(None), self
            return
        is_sparse = sparse.issparse(self.matrix)
        matrix = self.matrix.tocsr() if is_sparse else self.matrix
        for rows in (slice(first, first + size) for first in range(0, len(self), size)):
            yield rows, replace(self, matrix=matrix[rows].tocsc() if is_sparse else matrix[rows])

    def spans(self) -> Iterator[range]:
        """Runs of features that are small enough to handle as dense float64."""
        features, size = range(self.schema.n_features), max(1, BLOCK_CELLS // len(self))
        return (features[first : first + size] for first in features[::size])

    def column(self, feature: int) -> np.ndarray:
        return to_host(self.block(range(feature, feature + 1)))[0]

    def block(self, span: range) -> Array:
        """A copy of some features, as float64 (features, rows)."""
        part = dense(self.matrix[:, span.start : span.stop])
        if not isinstance(part, np.ndarray):
            return _widened(part.T)
        block, size = np.empty(part.shape[::-1]), max(128, TILE_CELLS // len(span))
        for first in range(0, len(part), size):
            block[:, first : first + size] = part[first : first + size].T
        return block


def _widened(values: Array) -> Array:
    """A GPU array as float64. CuPy would flush a subnormal float32 to zero, so those are rebuilt from their bits."""
    wide = values.astype(np.float64, order="C")
    if values.dtype != np.float32:
        return wide
    xp = namespace(values)
    bits = xp.ascontiguousarray(values).view(np.int32)
    size = (bits & 0x7FFFFFFF).astype(np.float64)
    return xp.where(size < 1 << 23, xp.where(bits < 0, -size, size) * 2.0**-149, wide)


def fitted_columns(X: Any, fitted: Schema, columns: np.ndarray | None, model_name: str) -> Any:
    """The columns that a model was fitted on, or some of them."""
    table = as_table(X)
    names = column_names(table)
    if names and fitted.names:
        wanted = fitted.names if columns is None else [fitted.names[j] for j in columns]
        if names == wanted:
            return table
        return take_columns(table, find_columns(names, wanted, "which the model was fitted on"))
    if fitted.group_place is not None and table.shape[1] == fitted.n_features + 1:
        table = without_column(table, fitted.group_place)
    if table.shape[1] != fitted.n_features:
        raise InputError(
            f"X has {table.shape[1]} features, but {model_name} is expecting {fitted.n_features} features as input."
        )
    return table if columns is None else take_columns(table, columns)


def read_features(X: Any, fitted: Schema | None = None, model_name: str = "the model") -> Features:
    """Read X for fitting, or for predicting as `fitted` says."""
    table = fitted_columns(X, fitted, None, model_name) if fitted else as_table(X)
    check_extent(table.shape)
    names = None if fitted else column_names(table)
    if names and len(repeated := pd.Index(names)[pd.Index(names).duplicated()].unique()):
        raise InputError(f"{option('X')} has several columns named {listed(repeated)}. Give each its own name.")
    if is_frame(table):
        return _read_frame(table, names, fitted)
    matrix = as_array(table.X) if is_annotated(table) else table
    if matrix.dtype.kind not in "biuf" or (fitted and fitted.kinds):
        return _read_frame(pd.DataFrame(dense(to_host(matrix))), names, fitted)
    return Features(matrix, fitted or Schema(matrix.shape[1], names, {}))


def _read_frame(frame: Any, names: list[str] | None, fitted: Schema | None) -> Features:
    dtypes = frame.dtypes.tolist()
    special = {j for j, dtype in enumerate(dtypes) if not is_numeric(dtype)} | set(fitted.kinds if fitted else ())
    if not special:
        return Features(_numbers(frame, dtypes), fitted or Schema(len(dtypes), names, {}))
    columns = {}
    for j in sorted(special):
        expected = fitted.kinds.get(j, NUMBER) if fitted else None
        columns[j] = read_column(frame.iloc[:, j], expected)
    xp = namespace(next(iter(columns.values())).values)
    matrix = xp.empty(frame.shape, order="F")
    if plain := [j for j in range(len(dtypes)) if j not in special]:
        matrix[:, plain] = _numbers(frame.iloc[:, plain], [dtypes[j] for j in plain])
    for j, column in columns.items():
        matrix[:, j] = column.values
    kinds = {j: column.kind for j, column in columns.items() if column.kind != NUMBER}
    levels = {j: column.levels for j, column in columns.items() if column.levels is not None}
    return Features(matrix, fitted or Schema(len(dtypes), names, kinds), levels)


def _numbers(frame: Any, dtypes: list[Any]) -> Array:
    if library_of(frame) == "cudf":
        return frame.astype("float64").to_cupy(na_value=np.nan)
    distinct = set(dtypes)
    if all(isinstance(dtype, np.dtype) for dtype in distinct):
        return frame.to_numpy(None if len(distinct) == 1 else np.float64)  # one type needs no copy
    return frame.to_numpy(np.float64, na_value=np.nan)
