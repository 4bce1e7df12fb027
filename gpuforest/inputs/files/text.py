"""Find the table in a CSV, TSV or Parquet file, as people and spreadsheets save them."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gpuforest.inputs.files.cells import MISSING, NUMBER, ReadOptions
from gpuforest.inputs.files.table import Table, naming

PARQUET_SUFFIXES = (".parquet", ".pq")
_SAMPLE_ROWS = 30


class _Row(NamedTuple):
    cells: list[str]
    line: int  # Of the row's end, from 1.
    end: int  # In bytes.

    @property
    def reach(self) -> int:
        """The number of cells up to the last one that is filled."""
        return next(i for i in range(len(self.cells), 0, -1) if self.cells[i - 1])

    @property
    def has_number(self) -> bool:
        return any(map(_is_number, self.cells))


def open_table(path: str | os.PathLike[str], options: ReadOptions) -> Table:
    """Split a file into columns. One that cannot be read, or is ambiguous, raises OSError or ValueError."""
    with naming(path):
        data = _read_bytes(Path(path))
        if data.startswith(b"PAR1") and (b"\0" in data or Path(path).suffix in PARQUET_SUFFIXES):
            return Table(path, *_read_parquet(data), options, may_have_totals=False)
        text = _decode(data, options.encoding)
        del data  # Two copies of a large file at a time are enough.
        data = text.encode()
        del text
        return Table(path, *_read_text(data, options), options, may_have_totals=options.skip_footer is None)


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files instead of one")
        return archive.read(names[0])


_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
    ".zst": lambda data: pa.input_stream(pa.py_buffer(data), compression="zstd").read(),
}


def _read_bytes(path: Path) -> bytes:
    data = path.read_bytes()
    try:
        return _DECOMPRESS.get(path.suffix.lower(), bytes)(data)
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise ValueError(f"Cannot decompress the file, which may be truncated or damaged: {e}.") from None


def _decode(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known encoding.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"The file is neither Parquet nor text in the encoding {encoding}. Save a workbook as CSV; "
            "for other text pass --encoding, such as cp1252 or utf-16."
        )
    return text.removeprefix("\ufeff")


def _read_parquet(data: bytes) -> tuple[list[str], list[pa.ChunkedArray]]:
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"The Parquet file is truncated or damaged: {error}") from None
    # pandas stores an unnamed index as the last column.
    names, columns = [name.strip() for name in table.column_names], table.columns
    if names[-1:] == ["__index_level_0__"]:
        names, columns = ["", *names[:-1]], [columns[-1], *columns[:-1]]
    return names, columns


def _read_text(data: bytes, options: ReadOptions) -> tuple[list[str], list[pa.ChunkedArray]]:
    if options.skip_footer:
        data = b"".join(data.rstrip().splitlines(keepends=True)[: -options.skip_footer])
    delimiter, rows = _choose_delimiter(data, options)
    if options.skip_rows is None:
        rows = _below_titles(rows)
    if len(rows) < 2:
        raise ValueError("The file has no rows of data below a header.")
    header, body = rows[0], rows[1:]
    if options.skip_rows is None:
        _check_header(header, body)
    names = header.cells[: header.reach]
    width = max(len(names), _usual_width(body)[0])
    # R's write.table gives row names no header cell. It quotes them, unlike a stray decimal comma.
    quoted = data[header.end : body[0].end].lstrip().startswith(b'"')
    if width == len(header.cells) + 1 and any(row.reach == width for row in body):
        names, width = (["", *names], width) if quoted or delimiter != "," else (names, width - 1)
    return names + [""] * (width - len(names)), _split_cells(data, header, delimiter, width)


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.replace(",", ".")) is not None


def _first_rows(data: bytes, delimiter: str, skip: int) -> list[_Row]:
    """Split the first rows that are not blank."""
    source = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    ends: list[int] = [0]

    def next_line() -> str:
        line = source.readline()
        ends.append(ends[-1] + len(line.encode()))
        return line

    reader = csv.reader(islice(iter(next_line, ""), skip, None), delimiter=delimiter, skipinitialspace=True)
    rows = (_Row([cell.strip() for cell in cells], len(ends) - 1, ends[-1]) for cells in reader)
    return list(islice((row for row in rows if any(row.cells)), _SAMPLE_ROWS))


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it. Titles come first, so lose ties."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def _choose_delimiter(data: bytes, options: ReadOptions) -> tuple[str, list[_Row]]:
    """Take the delimiter that splits the most rows evenly, and return the first rows too."""
    # The comma is last because it also occurs within the cells of the others' files.
    skip, candidates = options.skip_rows or 0, "\t;|,"
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]*[\r\n]', data):
        skip, candidates = max(skip, 1), declared[1].decode()
    elif re.match(rb'"[^"]*"(?: "|\r?\n"[^"]*" )', data):  # R's write.table, by default.
        candidates += " "
    splits = {}
    for delimiter in options.delimiter or candidates:
        with suppress(csv.Error):  # A wide row is one overlong cell to the wrong delimiter.
            splits[delimiter] = _first_rows(data, delimiter, skip)
    if not splits:
        raise ValueError("Cannot split the rows into cells. Close any open quote, or pass --delimiter.")

    def evenness(delimiter: str) -> tuple[int, bool]:
        width, count = _usual_width(splits[delimiter])
        return (count, False) if width > 1 else (0, delimiter == ",")

    best = max(splits, key=evenness)
    return best, splits[best]


def _below_titles(rows: list[_Row]) -> list[_Row]:
    width = _usual_width(rows)[0]
    used = max((row.reach for row in rows if len(row.cells) == width), default=0)
    for start, row in enumerate(rows[:-1]):
        following, rest = rows[start + 1], rows[start + 2 :]
        above_header = not following.has_number and any(later.has_number for later in rest)
        # A header can be one cell short, when it leaves out the row names.
        if row.reach >= used or (row.reach == used - 1 and not above_header):
            return rows[start:]
    return rows


def _check_header(header: _Row, body: list[_Row]) -> None:
    """Refuse a header in which every cell could be a value of the column below it."""
    if header.cells[1:] == [str(i) for i in range(len(header.cells) - 1)] != []:
        return  # The default names of pandas, after its index.
    for row in body:
        if row.cells == header.cells:
            raise ValueError(f"Line {row.line} repeats line {header.line}. The file needs one header.")
    for position, name in enumerate(header.cells):
        below = [row.cells[position] for row in body if position < len(row.cells)]
        if name in MISSING or _is_number(name) or name in below:
            continue
        if any(map(_is_number, below)) or not header.has_number:
            return
    raise ValueError(
        f"Line {header.line} ({', '.join(header.cells[:4])}) looks like data, not column names. "
        f"Add a header, or pass --skip-rows {header.line - 1} if this line is the header."
    )


def _split_cells(data: bytes, header: _Row, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    """Split everything below the header into columns of text, leaving out blank rows."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[header.end :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        start = re.compile(rb"(?<=[\r\n])" + re.escape(row.text.encode()) + rb"(?![^\r\n])")
        found = start.search(data, header.end)
        line = len(data[: found.start() if found else None].splitlines()) + 1
        raise ValueError(
            f"Line {line} ({row.text[:40]!r}) has {row.actual_columns} cells instead of {width}. "
            "Repair it, or pass --delimiter, --skip-rows (for a title) or --skip-footer (for notes)."
        ) from None
    last = (table.column(width - 1)[-1].as_py() or '"').encode()
    if not last.endswith(b'"') and data.endswith(b'"' + last):
        raise ValueError(f"The quote before {last.decode()[:40]!r} is never closed. Is the file truncated?")
    return _without_blank_rows(table).columns


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = pa.array(np.ones(len(table), dtype=bool))
    for cells in table.itercolumns():
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))
