"""Each format as blocks of Arrow columns, through its own library's reader."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gpuforest.common.errors import GpuforestError, InputError, import_extra
from gpuforest.common.files import Place, exists, reading, suffixes_of
from gpuforest.inputs.files.cells import ReadOptions
from gpuforest.inputs.files.opening import open_bytes
from gpuforest.inputs.files.text import read_text

PARQUET, FEATHER = (".parquet", ".pq"), (".feather", ".arrow", ".ipc")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
LABELLED = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_KNOWN = (*PARQUET, *FEATHER, *EXCEL, *LABELLED, ".csv", ".tsv")
BLOCK_CELLS = 1 << 19


class Block(NamedTuple):
    cells: pa.Table
    is_typed: bool  # by people, who may have added totals
    share: float  # of the input, up to its end


def read_blocks(place: Place, options: ReadOptions) -> Iterator[Block]:
    known = [each for each in suffixes_of(place)[-2:] if each in _KNOWN]
    with open_bytes(place) as (stream, progress), tempfile.TemporaryDirectory(prefix="gpuforest-") as folder:
        head = stream.peek(64)
        suffix = PARQUET[0] if head.startswith(b"PAR1") and b"\0" in head else known[-1] if known else ".csv"
        if suffix in (".csv", ".tsv"):
            yield from (Block(cells, True, progress()) for cells in read_text(stream, options))
            return
        source: Any = stream
        if suffix in LABELLED or suffix != suffixes_of(place)[-1]:  # these readers seek, or need a path
            with open(source := str(Path(folder, f"copy{suffix}")), "wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            if suffix in EXCEL:
                text, options = _sheet_as_text(source, options), replace(options, delimiter="\t", encoding="utf-8")
                yield from (Block(cells, True, 1.0) for cells in read_text(text, options))
            elif suffix in LABELLED:
                yield Block(_read_labelled(source, LABELLED[suffix], place), False, 1.0)
            else:
                yield from (Block(_index_first(cells), False, share) for cells, share in _read_arrow(source, suffix))
        except (GpuforestError, MemoryError):
            raise
        except Exception as error:  # each reader has errors of its own
            raise InputError(f"Cannot read it as {suffix}. It may be truncated or damaged: {error}") from None


def _read_arrow(source: Any, suffix: str) -> Iterator[tuple[pa.Table, float]]:
    if suffix in FEATHER:
        file = pa.ipc.open_file(source)
        for number in range(file.num_record_batches):
            yield pa.table(file.get_batch(number)), (number + 1) / file.num_record_batches
        return
    file, done = pyarrow.parquet.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False), 0
    for batch in file.iter_batches(max(1000, BLOCK_CELLS // file.metadata.num_columns), use_threads=False):
        done += len(batch)
        yield pa.table(batch), done / file.metadata.num_rows


def _index_first(table: pa.Table) -> pa.Table:
    """pandas stores an unnamed index as the last column."""
    if table.column_names[-1:] != ["__index_level_0__"]:
        return table
    return table.remove_column(table.num_columns - 1).add_column(0, "", table.column(-1))


def _sheet_as_text(source: Any, options: ReadOptions) -> IO[bytes]:
    """A sheet may have titles and totals as a CSV file does, so it is read as one."""
    import_extra("python_calamine", "formats")
    with pd.ExcelFile(source, engine="calamine") as book:
        sheets = {name: book.parse(name, header=None, dtype=object, na_filter=False) for name in book.sheet_names}
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    if (name := options.sheet or (filled[0] if len(filled) == 1 else None)) not in filled:
        raise InputError(f"The sheets with cells are {filled}. Choose one with --sheet.")
    return io.BytesIO(sheets[name].to_csv(sep="\t", header=False, index=False).encode())


def _read_labelled(path: str, kind: str, place: Place) -> pa.Table:
    """A column whose every value has a label becomes those labels, in the order of their codes."""
    library, catalogue = import_extra("pyreadstat", "formats"), f"{str(place).rpartition('.')[0]}.sas7bcat"
    frame, facts = getattr(library, f"read_{kind}")(path)
    label_sets = facts.value_labels
    if kind == "sas7bdat" and exists(catalogue):  # SAS keeps its labels in a file beside the data
        with reading(catalogue) as file:
            label_sets = library.read_sas7bcat(io.BytesIO(file.read()))[1].value_labels
    for name, column in frame.items():
        labels, values = label_sets.get(facts.variable_to_label.get(name), {}), column.dropna().unique()
        if len(values) and all(value in labels for value in values):
            codes = sorted(code for code in labels if isinstance(code, str) == isinstance(values[0], str))
            frame[name] = pd.Categorical(column.map(labels), list(dict.fromkeys(map(labels.get, codes))), ordered=True)
        elif column.dtype.kind == "f" and (np.abs(column) < 2**53).all() and not (column % 1).any():
            frame[name] = column.astype(np.int64)  # these formats have no integers
    return pa.Table.from_pandas(frame, preserve_index=False)
