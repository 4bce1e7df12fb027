"""Turns blocks of values into codes."""

from ..binning import edge_span, or_missing, raised, table_value
from ..nodes import code_at
from ..records import Array, Codes, Edges, Tables
from .compiling import atomic_add, cuda, kernel, pointer

TABLES_AT_ONCE = 64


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


@kernel
def add_tables(codes: Codes, first_row: int, n_rows: int, tables: Tables, sums: Array) -> None:
    """Add each table's value for a run of rows to `sums` (rows,)."""
    n_tables = len(tables.features)
    for pair in range(cuda.grid(1), n_rows * ((n_tables - 1) // TABLES_AT_ONCE + 1), cuda.gridsize(1)):
        row, first, total = first_row + pair % n_rows, pair // n_rows * TABLES_AT_ONCE, 0
        for table in range(first, min(first + TABLES_AT_ONCE, n_tables)):
            total += table_value(tables, tables.starts[table], code_at(codes, row, tables.features[table]))
        atomic_add(pointer(sums), row, total)
