"""Any kind of X as something whose rows and columns can be taken: a frame, an AnnData or a matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from gpuforest.common.arrays import dense, library_of, to_host
from gpuforest.common.errors import InputError, listed, option
from gpuforest.common.limits import MAX_CELLS, MAX_FEATURES, check_size
from gpuforest.inputs.spelling import Vocabulary


def as_table(X: Any) -> Any:
    if library_of(X) in ("polars", "pyarrow", "cupyx"):
        X = to_host(X)
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return pd.DataFrame(dict(X) if any(map(np.ndim, X.values())) else [X])
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return pd.DataFrame(list(X))
    if is_annotated(X):
        return X.to_memory() if X.isbacked else X
    return X if is_frame(X) else as_array(X)


def is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or (library_of(X) == "cudf" and X.ndim == 2)


def is_annotated(X: Any) -> bool:
    return library_of(X) == "anndata" and not isinstance(X, pd.DataFrame)  # a view's obs and var are its own kind


def as_array(X: Any) -> Any:
    if sparse.issparse(X) and X.ndim == 2:
        check_extent(X.shape)
        return sparse.csc_array(X)
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if (type(X) is np.ndarray or library_of(X) == "cupy") and X.ndim == 2 and X.dtype.kind in "biuf":
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # or its numbers would turn into text
    try:
        return check_array(to_host(X), dtype=None, ensure_all_finite=False, input_name="X")
    except ValueError as error:
        raise InputError(str(error)) from None


def check_extent(shape: tuple[int, ...]) -> None:
    n_rows, n_features = shape
    if not n_rows or not n_features:
        what = "feature(s)" if n_rows else "sample(s)"
        raise InputError(f"{option('X')} has 0 {what} (shape={shape}) while a minimum of 1 is required.")
    check_size(f"features in {option('X')}", n_features, MAX_FEATURES, "Filter them first.")
    check_size(f"cells in {option('X')}, zeros included", n_rows * n_features, MAX_CELLS, "Use fewer rows or features.")


def column_names(table: Any) -> list[str] | None:
    names = table.var_names if is_annotated(table) else table.columns if is_frame(table) else None
    return None if names is None else list(map(str, names.tolist()))


def take_rows(table: Any, rows: Any) -> Any:
    return table.iloc[rows] if is_frame(table) else table[rows]


def take_columns(table: Any, columns: Any) -> Any:
    return table.iloc[:, columns] if is_frame(table) else table[:, columns]


def find_columns(names: Sequence[str], wanted: Sequence[str], purpose: str) -> np.ndarray:
    """The place of each wanted column. No column serves for two."""
    vocabulary = Vocabulary(names)
    places = vocabulary.find(wanted)
    is_shared = np.bincount(places + 1)[places + 1] > 1
    suspects = np.flatnonzero((places < 0) | is_shared).tolist()
    if absent := [wanted[j] for j in suspects if places[j] < 0 or names[places[j]] != wanted[j]]:
        if repeated := vocabulary.repeats(absent):
            raise InputError(f"{option('X')} has several columns named {listed(repeated)}. Give each its own name.")
        raise InputError(f"{option('X')} lacks the columns {listed(absent)}, {purpose}. Add them.")
    return places


def split_off_groups(table: Any, group_column: Any) -> tuple[Any, Any, int | None]:
    """The table without its column of groups, that column, and its place if it was among the columns."""
    if is_annotated(table):
        annotations = split_off_groups(table.obs, group_column)
        return table, annotations[1], None
    names = column_names(table)
    if names and (isinstance(group_column, str) or str(group_column) in names):
        (place,) = find_columns(names, [str(group_column)], f"which {option('group_column')} names")
    elif isinstance(group_column, str) or group_column >= table.shape[1]:
        raise InputError(
            f"{option('group_column', group_column)} is not a column of {option('X')}. If an earlier step drops the "
            "names, call set_output(transform='pandas') on the pipeline, or give the column's position."
        )
    else:
        place = group_column
    groups = dense(to_host(take_columns(table, [place])))
    return without_column(table, place), groups.iloc[:, 0] if is_frame(groups) else groups[:, 0], int(place)


def without_column(table: Any, place: int) -> Any:
    return take_columns(table, np.delete(np.arange(table.shape[1]), place))
