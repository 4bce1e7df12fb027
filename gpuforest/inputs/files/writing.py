"""Writes a table in parts, to standard output or to a file. Nothing appears unless all of it does."""

import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from gpuforest.common.errors import UsageError
from gpuforest.common.files import Place, replacing, suffixes_of
from gpuforest.inputs.files.formats import EXCEL, FEATHER, LABELLED, PARQUET
from gpuforest.inputs.kinds import PLAIN_NUMBER

# Some locales split a CSV file at semicolons or tabs, so a formula can also start after one.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t]))(?=[\s"]*[=+@-])')


def table_suffixes(path: Place) -> list[str]:
    """The extensions of a table's name, unless they promise a format that is not written."""
    suffixes = suffixes_of(path)
    if suffixes[-1] in (*EXCEL, *FEATHER, *LABELLED, ".json", ".h5ad") or (
        len(suffixes) > 1 and suffixes[-2] in PARQUET and suffixes[-1] not in (".csv", ".tsv")
    ):
        raise UsageError(f"Cannot write {path}: end the name in .csv, .tsv, .csv.gz or .parquet.")
    return suffixes


def write_table(parts: Iterable[pd.DataFrame], path: Place | None) -> None:
    """Write frames without their index: as CSV to standard output for None, else by extension."""
    if path is None:
        with tempfile.SpooledTemporaryFile(1 << 22) as spool:
            _write_text(parts, spool, ",")
            spool.seek(0)
            shutil.copyfileobj(io.TextIOWrapper(spool, "utf-8", newline=""), sys.stdout)
        return
    import fsspec

    suffixes = table_suffixes(path)
    with replacing(path) as temporary, ExitStack() as stack:
        if suffixes[-1] in PARQUET:
            writer = None
            for part in parts:
                table = pa.Table.from_pandas(part.rename(columns=str), writer and writer.schema, preserve_index=False)
                writer = writer or stack.enter_context(
                    pyarrow.parquet.ParquetWriter(temporary, _without_nulls(table.schema))
                )
                writer.write_table(table.cast(writer.schema))
            return
        compression = fsspec.utils.infer_compression(temporary.name.lower())
        named = {"filename": temporary.stem} if compression == "zip" else {}
        file = fsspec.compression.compr[compression](stack.enter_context(temporary.open("wb")), mode="w", **named)
        stack.callback(file.close)
        _write_text(parts, file, "\t" if ".tsv" in suffixes[-2:] else ",")


def _without_nulls(schema: pa.Schema) -> pa.Schema:
    """A column of text may be empty in the first part."""
    return pa.schema([field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in schema])


def _write_text(parts: Iterable[pd.DataFrame], file: IO[bytes], delimiter: str) -> None:
    for number, part in enumerate(parts):
        if number == 0:
            file.write(
                (delimiter.join(_quoted(_escape(str(name)), delimiter) for name in part.columns) + "\n").encode()
            )
        columns = [_as_cells(column, delimiter) for _, column in part.items()]
        lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*columns, delimiter), "", "\n")
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _as_cells(column: pd.Series, delimiter: str) -> pa.Array:
    """Numbers are written as Python writes them. Arrow does most of them alike, and ten times as fast."""
    if column.dtype == np.float64:
        values = column.to_numpy()
        is_odd = ~((np.abs(values) >= 1e-4) & (np.abs(values) < 1e9) & (values != np.trunc(values)))
        odd = pa.array(["" if value != value else repr(value) for value in values[is_odd].tolist()], pa.string())
        return pc.replace_with_mask(pa.array(values).cast(pa.string()), is_odd, odd)
    codes, distinct = pd.factorize(column)
    texts = pd.Index(distinct).astype(str) if column.dtype.kind == "M" else distinct.tolist()
    cells = [_quoted(_escape(text), delimiter) if isinstance(text, str) else str(text) for text in texts]
    return pa.array([*cells, ""], pa.string()).take(np.where(codes < 0, len(cells), codes))


def _quoted(text: str, delimiter: str) -> str:
    return '"' + text.replace('"', '""') + '"' if delimiter in text or '"' in text or "\n" in text else text


def _escape(text: str) -> str:
    """Put an apostrophe, the spreadsheets' mark of plain text, before what could run as a formula."""
    if text.isalnum() or re.fullmatch(PLAIN_NUMBER, text):
        return text
    return _FORMULA_START.sub("'", re.sub(r"\r\n?", "\n", text))  # a lone carriage return would start a new row
