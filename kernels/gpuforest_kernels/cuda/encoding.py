"""Turns blocks of values into codes."""

from ..binning import encode_cell
from ..records import Array, Codes, Edges
from .compiling import cuda, kernel


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
    """Encode `values` (features, rows), which start at `first_feature`."""
    n_features, n_rows = values.shape
    for cell in range(cuda.grid(1), n_features * n_rows, cuda.gridsize(1)):
        offset, row = cell // n_rows, cell % n_rows
        encode_cell(edges, codes, row, first_feature + offset, values[offset, row])
