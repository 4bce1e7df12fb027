"""Turns blocks of values into codes."""

import numpy as np

from ..binning import edge_span, or_missing, raised, table_value
from ..nodes import code_at
from ..records import Array, Codes, Edges, Tables
from .compiling import kernel
from .lowlevel import advance, keep_rolled, pointer


@kernel
def encode(values: Array, first_feature: int, edges: Edges, codes: Codes, partial: Array) -> None:
    """Encode `values` (features, rows), which start at `first_feature`.

    Each step is taken for as many rows as `partial` (int64) holds, so that their searches overlap.
    """
    found = pointer(partial)
    for offset in range(values.shape[0]):
        first, n_codes = edge_span(edges, first_feature + offset)
        column = advance(pointer(codes.cells), (first_feature + offset) * codes.feature_stride)
        for start in range(0, values.shape[1], len(partial)):
            some, size = advance(pointer(values[offset]), start), min(len(partial), values.shape[1] - start)
            for i in range(size):
                found[i] = 0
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
