"""Turns blocks of values into codes."""

from ..binning import edge_span, or_missing, raised
from ..records import Array, Codes, Edges
from .compiling import cuda, kernel


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
    """Encode `values` (features, rows), which start at `first_feature`."""
    n_features, n_rows = values.shape
    for cell in range(cuda.grid(1), n_features * n_rows, cuda.gridsize(1)):
        offset, row = cell // n_rows, cell % n_rows
        feature, value, code = first_feature + offset, values[offset, row], 0
        first, n_open = edge_span(edges, feature)
        while n_open > 1:
            step = n_open >> 1
            code = raised(edges, first, value, code, step)
            n_open -= step
        codes.cells[row * codes.row_stride + feature * codes.feature_stride] = or_missing(code, value)
