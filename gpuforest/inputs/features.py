"""Any kind of X, as one matrix of numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from gpuforest.common.arrays import library_of, namespace, to_host
from gpuforest.common.limits import MAX_CELLS, MAX_FEATURES, check_size
from gpuforest.inputs import listed
from gpuforest.inputs.columns import NUMBER, Levels, is_numeric, read_column
from gpuforest_kernels.records import Array

BLOCK_CELLS = 1 << 20
TILE_CELLS = 1 << 14  # NumPy transposes several times faster in pieces that fit the cache


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on."""

    n_features: int
    names: list[str] | None
    kinds: dict[int, str]  # of the columns that are not numbers


@dataclass(frozen=True, eq=False)
class Features:
    matrix: Array  # (rows, features): NumPy, CuPy or CSC. A text column holds numbers into its levels
    schema: Schema
    levels: dict[int, Levels] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: np.ndarray) -> "Features":
        return self if len(rows) == len(self) else replace(self, matrix=self.matrix[rows])

    def spans(self) -> Iterator[range]:
        """Runs of features that are small enough to handle as dense float64."""
        features, size = range(self.schema.n_features), max(1, BLOCK_CELLS // len(self))
        return (features[first : first + size] for first in features[::size])

    def block(self, span: range) -> Array:
        """A copy of some features, as float64 (features, rows)."""
        part = self.matrix[:, span.start : span.stop]
        part = part.toarray() if sparse.issparse(part) else part
        if not isinstance(part, np.ndarray):
            return part.T.astype(np.float64, order="C")
        block, size = np.empty(part.shape[::-1]), max(128, TILE_CELLS // len(span))
        for first in range(0, len(part), size):
            block[:, first : first + size] = part[first : first + size].T
        return block


def as_indexable(X: Any) -> Any:
    """X as a pandas or cuDF frame, or as a two-dimensional array."""
    if library_of(X) in ("polars", "pyarrow", "cupyx"):
        X = to_host(X.collect() if hasattr(X, "collect") else X)
    return X if _is_frame(X) else _as_matrix(X)


def select_columns(X: Any, fitted: Schema, columns: np.ndarray, model_name: str) -> Any:
    """Some of the columns that a model was fitted on."""
    X = as_indexable(X)
    if _is_frame(X) and fitted.names:
        return _select(X, _names(X), [fitted.names[j] for j in columns])
    _check_shape(X.shape, fitted, model_name)
    return X.iloc[:, columns] if _is_frame(X) else X[:, columns]


def _is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or (library_of(X) == "cudf" and X.ndim == 2)


def _names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns.tolist()]


def read_features(X: Any, fitted: Schema | None = None, model_name: str = "the model") -> Features:
    """Read X for fitting, or for predicting as `fitted` says."""
    matrix = as_indexable(X)
    if _is_frame(matrix):
        return _read_frame(matrix, _names(matrix), fitted, model_name)
    _check_shape(matrix.shape, fitted, model_name)
    if matrix.dtype.kind not in "biuf" or (fitted and fitted.kinds):
        dense = matrix.toarray() if sparse.issparse(matrix) else to_host(matrix)
        return _read_frame(pd.DataFrame(dense), None, fitted, model_name)
    return Features(matrix, fitted or Schema(matrix.shape[1], None, {}))


def _as_matrix(X: Any) -> Array:
    if sparse.issparse(X) and X.ndim == 2:
        _check_shape(X.shape, None, "")
        return sparse.csc_array(X)
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if (type(X) is np.ndarray or library_of(X) == "cupy") and X.ndim == 2 and X.dtype.kind in "biuf":
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # or its numbers would turn into text
    return check_array(to_host(X), dtype=None, ensure_all_finite=False, input_name="X")


def _check_shape(shape: tuple[int, ...], fitted: Schema | None, model_name: str) -> None:
    n_rows, n_features = shape
    if not n_rows or not n_features:
        what = "feature(s)" if n_rows else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")
    if fitted and n_features != fitted.n_features:
        raise ValueError(
            f"X has {n_features} features, but {model_name} is expecting {fitted.n_features} features as input."
        )
    check_size("features in X", n_features, MAX_FEATURES, "Filter them first.")
    check_size("cells in X, zeros included", n_rows * n_features, MAX_CELLS, "Use fewer rows or features.")


def _select(frame: Any, names: list[str], wanted: list[str] | None) -> Any:
    """The wanted columns, in their order."""
    if names == wanted:
        return frame
    index = pd.Index(names)
    if len(repeated := index[index.duplicated() & index.isin(wanted or names)]):
        raise ValueError(f"X has several columns named {listed(repeated.unique())}. Give each its own name.")
    if wanted is None:
        return frame
    places = {name: place for place, name in enumerate(names)}
    if absent := [name for name in wanted if name not in places]:
        raise ValueError(f"X lacks the columns {listed(absent)}, which the model was fitted on. Add them.")
    return frame.iloc[:, [places[name] for name in wanted]]


def _read_frame(frame: Any, names: list[str] | None, fitted: Schema | None, model_name: str) -> Features:
    if names and (fitted is None or fitted.names):
        frame = _select(frame, names, fitted.names if fitted else None)
    _check_shape(frame.shape, fitted, model_name)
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
