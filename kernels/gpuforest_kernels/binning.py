"""From a value to its byte code, by a binary search whose steps depend only on the number of codes."""

import numpy as np
from numba.extending import register_jitable

from .records import MISSING, Edges, Tables


@register_jitable
def edge_span(edges: Edges, feature: int) -> tuple[int, int]:
    """Where a feature's edges start, and how many codes they divide."""
    return edges.starts[feature], edges.starts[feature + 1] - edges.starts[feature] + 1


@register_jitable
def raised(edges: Edges, first: int, value: float, code: int, step: int) -> int:
    """A lower bound on a value's code, `step` higher if that is one too. A branch would be hard to predict."""
    return code + (step & -np.int64(edges.values[np.uint64(first + step - 1 + code)] < value))


@register_jitable
def or_missing(code: int, value: float) -> int:
    return code if value == value else MISSING


@register_jitable
def table_value(tables: Tables, start: int, code: int) -> int:
    return tables.values[np.uint64(start + ((code + 1) & MISSING))]
