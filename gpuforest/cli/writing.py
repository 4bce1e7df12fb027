"""Write a table of results to standard output or to a file."""

import os
import re
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gpuforest.atomic import replacing
from gpuforest.cli.columns import NUMBER
from gpuforest.cli.reading import PARQUET_SUFFIXES

# Some locales split a CSV file at semicolons or tabs, so a formula can also start after one.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t]))(?=[\s"]*[=+@-])')


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write `frame` without its index: as CSV to standard output for None, else by extension."""
    if path is None:
        _without_formulas(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffixes = Path(Path(path).name.lower()).suffixes or [""]
    if suffixes[-1] in (".xls", ".xlsx", ".json") or (
        len(suffixes) > 1 and suffixes[-2] in PARQUET_SUFFIXES and suffixes[-1] not in (".csv", ".tsv")
    ):
        raise ValueError(f"Cannot write {path}: end the name in .csv, .tsv, .csv.gz or .parquet.")
    with replacing(path) as temporary:
        if suffixes[-1] in PARQUET_SUFFIXES:
            frame.rename(columns=str).to_parquet(temporary, index=False)
            return
        style = {"sep": "\t" if ".tsv" in suffixes[-2:] else ",", "index": False, "lineterminator": "\n"}
        if suffixes[-1] == ".zst":  # pandas would need another package for this one.
            with pa.output_stream(temporary, compression="zstd") as stream:
                stream.write(_without_formulas(frame).to_csv(**style).encode())
        else:
            _without_formulas(frame).to_csv(temporary, **style)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.rename(columns=_escape)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            cells = frame.iloc[:, position].to_numpy(dtype=object)
            safe.isetitem(position, pd.array([_escape(cell) for cell in cells], dtype=object))
    return safe


def _escape(cell: object) -> object:
    """Put an apostrophe, the spreadsheets' mark of plain text, before what could run as a formula."""
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return cell
    # The CSV writer may leave a lone carriage return unquoted, where it would start a new row.
    return _FORMULA_START.sub("'", re.sub(r"\r\n?", "\n", cell))
