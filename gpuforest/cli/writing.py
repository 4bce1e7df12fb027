"""Write results to standard output or to a file, and progress to standard error."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gpuforest.cli.errors import UsageError
from gpuforest.common.files import replacing
from gpuforest.inputs.files.cells import NUMBER
from gpuforest.inputs.files.text import PARQUET_SUFFIXES

# Some locales split a CSV file at semicolons or tabs, so a formula can also start after one.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t]))(?=[\s"]*[=+@-])')


def note(text: str, verbose: bool | None) -> None:
    """Show a line of progress where the estimators would show their bars."""
    if sys.stderr.isatty() if verbose is None else verbose:
        print(text, file=sys.stderr)


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace another of the files."""
    taken = [Path(path) for path in inputs if path is not None]
    for path in (Path(path) for path in outputs if path is not None):
        if path.is_dir():
            raise IsADirectoryError(f"Cannot write {path}: it is a directory. Name a file in it.")
        if path.exists() and not path.is_file():
            continue  # A pipe or a device is written in place.
        if any(_is_same_file(path, other) for other in taken):
            raise UsageError(f"Cannot write {path}: the command also uses it as another file. Choose another name.")
        folder = path.resolve().parent
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(f"Cannot write {path} in the directory {folder}: {error.strerror}.") from None
        taken.append(path)


def _is_same_file(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def table_suffixes(path: str | os.PathLike[str]) -> list[str]:
    """The extensions of a table's name, unless they promise a format that is not written."""
    suffixes = Path(Path(path).name.lower()).suffixes or [""]
    if suffixes[-1] in (".xls", ".xlsx", ".json") or (
        len(suffixes) > 1 and suffixes[-2] in PARQUET_SUFFIXES and suffixes[-1] not in (".csv", ".tsv")
    ):
        raise UsageError(f"Cannot write {path}: end the name in .csv, .tsv, .csv.gz or .parquet.")
    return suffixes


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write `frame` without its index: as CSV to standard output for None, else by extension."""
    if path is None:
        _without_formulas(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffixes = table_suffixes(path)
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
