"""Turns blocks of values into codes."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..binning import edge_span, or_missing, raised, table_value
from ..nodes import code_at
from ..records import Array, Codes, Edges, Tables
from .compiling import kernel
from .lowlevel import advance, keep_rolled, pointer

ROWS_AT_ONCE, MOST_BUCKETS = 512, 2048
SCRATCH_WORDS = ROWS_AT_ONCE + MOST_BUCKETS


class _Buckets(NamedTuple):
    """Even steps over a feature's edges."""

    low: float
    scale: float
    last: float


@register_jitable
def _bucket(buckets: _Buckets, value: float) -> int:
    """It never falls as the value rises."""
    place = (value - buckets.low) * buckets.scale
    return np.int32(min(place, buckets.last) if place > 0 else 0.0)


@register_jitable
def _make_guide(edges: Edges, first: int, n_edges: int, n_buckets: int, guide: Array) -> tuple[_Buckets, int]:
    """Note the code from which to search for each bucket. Also returns how many codes that leaves open."""
    low, most, below = edges.values[first], 0, 0
    buckets = _Buckets(low, min(n_buckets / (edges.values[first + n_edges - 1] - low), 1e300), n_buckets - 1.0)
    for bucket in range(n_buckets):
        guide[bucket] = 0
    for edge in range(first, first + n_edges):
        bucket = _bucket(buckets, edges.values[edge])
        guide[bucket] += 1
        most = max(most, guide[bucket])
    for bucket in range(n_buckets):
        guide[bucket], below = min(below, n_edges - most), below + guide[bucket]
    return buckets, most + 1


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes, scratch: Array) -> None:
    """Encode `values` (features, rows), which start at `first_feature`. `scratch` is int64.

    Each step is taken for many rows, so that their searches overlap.
    """
    found, guide = pointer(scratch), advance(pointer(scratch), ROWS_AT_ONCE)
    n_buckets = min(values.shape[1] // 3, MOST_BUCKETS)
    for offset in range(values.shape[0]):
        first, n_codes = edge_span(edges, first_feature + offset)
        column = advance(pointer(codes.cells), (first_feature + offset) * codes.feature_stride)
        buckets, guide[0] = _Buckets(0.0, 0.0, 0.0), 0
        if 4 < n_codes < 2 * n_buckets:  # else the guide costs more than it saves
            buckets, n_codes = _make_guide(edges, first, n_codes - 1, n_buckets, guide)
        for start in range(0, values.shape[1], ROWS_AT_ONCE):
            some, size = advance(pointer(values[offset]), start), min(ROWS_AT_ONCE, values.shape[1] - start)
            for i in range(size):
                found[i] = _bucket(buckets, some[i])
            for i in range(size):
                keep_rolled()
                found[i] = guide[found[i]]
            n_open = n_codes
            while n_open > 1:
                step = n_open >> 1
                for i in range(size):
                    keep_rolled()
                    found[i] = raised(edges, first, some[i], found[i], step)
                n_open -= step
            for i in range(size):
                column[(start + i) * codes.row_stride] = np.uint8(or_missing(found[i], some[i]))


@kernel
def add_tables(codes: Codes, first_row: int, n_rows: int, tables: Tables, sums: Array) -> None:
    """Add each table's value for a run of rows to `sums` (rows,)."""
    found = pointer(sums)
    for table in range(len(tables.features)):
        feature, start = tables.features[table], tables.starts[table]
        for row in range(first_row, first_row + n_rows):
            keep_rolled()
            found[row] += table_value(tables, start, code_at(codes, row, feature))
