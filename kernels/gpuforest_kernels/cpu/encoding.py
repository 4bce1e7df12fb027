"""Turns blocks of values into codes."""

from ..binning import encode_cell
from ..records import Array, Codes, Edges
from .compiling import kernel


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes) -> None:
    """Encode `values` (features, rows), which start at `first_feature`."""
    for offset in range(values.shape[0]):
        for row in range(values.shape[1]):
            encode_cell(edges, codes, row, first_feature + offset, values[offset, row])
