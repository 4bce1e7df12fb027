"""Turns blocks of values into codes."""

from ..binning import TOP_BIT, edge_span, or_missing, with_bit
from ..records import Array, Codes, Edges
from .compiling import cuda, kernel


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
    """Encode `values` (features, rows), which start at `first_feature`."""
    n_features, n_rows = values.shape
    for cell in range(cuda.grid(1), n_features * n_rows, cuda.gridsize(1)):
        offset, row = cell // n_rows, cell % n_rows
        feature, value, code = first_feature + offset, values[offset, row], 0
        first, n_edges = edge_span(edges, feature)
        for bit in range(TOP_BIT, -1, -1):
            code = with_bit(edges, first, n_edges, value, code, bit)
        codes.cells[row * codes.row_stride + feature * codes.feature_stride] = or_missing(code, value)
