"""Arrays that may live on the host or on a GPU."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpuforest_kernels.records import Array


def library_of(value: Any) -> str:
    """The top-level package that an object's type comes from, found without importing any."""
    return type(value).__module__.partition(".")[0]


def namespace(array: Array) -> Any:
    """CuPy for its own arrays, else NumPy."""
    if library_of(array) != "cupy":
        return np
    import cupy

    return cupy


def to_host(value: Any) -> Any:
    """NumPy or SciPy for CuPy, pandas for cuDF, polars and Arrow, and anything else as it is."""
    library = library_of(value)
    if library in ("cupy", "cupyx"):
        return value.get()
    if library == "polars" and hasattr(value, "collect"):
        value = value.collect()
    return value.to_pandas() if library in ("cudf", "polars", "pyarrow") else value


def dense(matrix: Any) -> Any:
    """An array for a SciPy sparse matrix, and anything else as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def is_on_gpu(value: Any) -> bool:
    return library_of(value) in ("cupy", "cudf")


def answer_like(X: Any, answer: np.ndarray, columns: np.ndarray | None = None) -> Any:
    """Put a host result where X came from. CuPy cannot hold text, so text labels stay with NumPy."""
    if library_of(X) == "cudf":
        import cudf

        if answer.ndim == 1:
            return cudf.Series(answer, index=X.index)
        return cudf.DataFrame(answer, index=X.index, columns=columns)
    return namespace(X).asarray(answer) if answer.dtype.kind in "biuf" else answer


def answer_table_like(X: Any, answer: np.ndarray, columns: np.ndarray) -> Any:
    """Likewise, as a table with labelled columns, and with X's index if it has one."""
    if library_of(X) == "cudf":
        return answer_like(X, answer, columns)
    return pd.DataFrame(answer, X.index if isinstance(X, pd.DataFrame) else None, columns)
