"""From a value to its byte code."""

import numpy as np
from numba.extending import register_jitable

from .records import MISSING, Codes, Edges


@register_jitable
def encode_cell(edges: Edges, codes: Codes, row: int, feature: int, value: float) -> None:
    first = edges.starts[feature]
    code, span = 0, edges.starts[feature + 1] - first + 1
    while span > 1:
        half = span >> 1
        code += half * np.int64(edges.values[np.uint64(first + code + half - 1)] < value)
        span -= half
    cell = np.uint64(row * codes.row_stride + feature * codes.feature_stride)
    codes.cells[cell] = code if value == value else MISSING
