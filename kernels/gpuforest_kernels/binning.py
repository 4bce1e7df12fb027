"""From a value to its byte code, by a binary search that finds one bit at a time."""

import numpy as np
from numba.extending import register_jitable

from .records import MISSING, Edges

TOP_BIT = 7


@register_jitable
def edge_span(edges: Edges, feature: int) -> tuple[int, int]:
    """Where a feature's edges start, and how many it has."""
    return edges.starts[feature], edges.starts[feature + 1] - edges.starts[feature]


@register_jitable
def with_bit(edges: Edges, first: int, n_edges: int, value: float, code: int, bit: int) -> int:
    """Add one bit to a code whose higher bits are known. It has no branch, which would be hard to predict."""
    last_below = code + (1 << bit) - 1
    edge = edges.values[np.uint64(first + min(last_below, n_edges))]
    return code + (np.int64((edge < value) & (last_below < n_edges)) << bit)


@register_jitable
def or_missing(code: int, value: float) -> int:
    return code if value == value else MISSING
