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
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gpuforest.cli.columns import MISSING, NUMBER, Kind, trimmed, typed_column, without_markers

PARQUET_SUFFIXES = (".parquet", ".pq")
_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")  # As R writes it, and as pandas and readr rename it.
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_SAMPLE_ROWS = 30


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The command line's options for reading a file. None leaves the choice to the reader."""

    delimiter: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    skip_footer: int | None = None
    date_format: str | None = None
    na: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):  # A real tab is hard to type in a shell.
            object.__setattr__(self, "delimiter", "\t")
        for flag in ("delimiter", "decimal", "thousands"):
            if (mark := getattr(self, flag)) is not None and len(mark) != 1:
                raise ValueError(f"--{flag} takes one character, not {mark!r}.")
        if self.decimal == self.thousands:
            raise ValueError(f"--decimal and --thousands cannot both be {self.decimal!r}.")
        if min(self.skip_rows or 0, self.skip_footer or 0) < 0:
            raise ValueError("--skip-rows and --skip-footer cannot be negative.")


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


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    kinds: Mapping[str, Kind] | None = None,
) -> pd.DataFrame:
    """Read a table, with its row names, if it has any, as the index.

    With `kinds`, read just those columns, in that order, each as the kind that a fitted model knows.
    A file that cannot be read, or is ambiguous, raises OSError or ValueError.
    """
    options = options or ReadOptions()
    try:
        data = _read_bytes(Path(path))
        if data.startswith(b"PAR1") and (b"\0" in data or Path(path).suffix in PARQUET_SUFFIXES):
            return _read_parquet(data, options, kinds)
        data = _as_utf8(data, options.encoding)
        return _read_text(data, options, kinds)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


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


def _as_utf8(data: bytes, encoding: str) -> bytes:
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
    return text.removeprefix("\ufeff").encode()


def _read_parquet(data: bytes, options: ReadOptions, kinds: Mapping[str, Kind] | None) -> pd.DataFrame:
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"The Parquet file is truncated or damaged: {error}") from None
    # pandas stores an unnamed index as the last column.
    names, columns = [name.strip() for name in table.column_names], table.columns
    if names[-1:] == ["__index_level_0__"]:
        names, columns = ["", *names[:-1]], [columns[-1], *columns[:-1]]
    return _to_frame(names, columns, options, kinds)


def _read_text(data: bytes, options: ReadOptions, kinds: Mapping[str, Kind] | None) -> pd.DataFrame:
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
    columns = _split_cells(data, header, delimiter, width, options)
    names += [""] * (width - len(names))
    frame = _to_frame(names, columns, options, kinds)
    if options.skip_footer is None:
        _check_totals(frame, columns)
    return frame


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


def _split_cells(data: bytes, header: _Row, delimiter: str, width: int, options: ReadOptions) -> list[pa.ChunkedArray]:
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


def _check_totals(frame: pd.DataFrame, columns: list[pa.ChunkedArray]) -> None:
    """Refuse a last row that is labelled as a total, or is the sum of the rows above it."""
    first = next((cells for cells in columns if cells[-1].as_py()), columns[0])
    label = first[-1].as_py()
    labelled = _TOTAL.fullmatch(label.strip()) and pc.sum(pc.equal(first, label)).as_py() == 1
    sums = 0
    for _, column in frame.items():
        if column.dtype.kind in "if" and np.isfinite(last := column.iloc[-1]):
            above = column.iloc[:-1]
            if not np.isclose(above.sum(), last, rtol=1e-6, atol=0):
                sums = 0
                break
            sums += (above.abs() > 0).sum() > 3  # Fewer terms add up by chance.
    if len(frame) > 2 and (labelled or sums):
        raise ValueError(
            f"The last row ({label!r}) looks like totals. "
            "Pass --skip-footer 1 to leave it out, or --skip-footer 0 to keep it."
        )


def _to_frame(
    names: list[str], columns: list[pa.ChunkedArray], options: ReadOptions, kinds: Mapping[str, Kind] | None
) -> pd.DataFrame:
    if not columns or not len(columns[0]):
        raise ValueError("The file has no rows of data.")
    index = pd.RangeIndex(len(columns[0]))
    named = {}
    wanted = _wanted_columns([name for name in names if name not in _ROW_NAME_HEADERS], options, kinds)
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name not in _ROW_NAME_HEADERS:
            named[name] = cells
        elif (text := trimmed(cells.cast(pa.string()), options)).null_count == len(text):
            continue
        elif not named:
            index = _row_names(text)
        elif kinds is None:
            raise ValueError(f"Column {position + 1} has values but no name. Name it in the header.")
    typed = {name: _convert(name, named[name], kind, options) for name, kind in wanted.items()}
    return pd.DataFrame(typed, index=index)


def _row_names(text: pa.ChunkedArray) -> pd.Index:
    names = text.to_pylist()
    counts_rows = any(all(name == str(i) for i, name in enumerate(names, start)) for start in (0, 1))
    return pd.RangeIndex(len(names)) if counts_rows else pd.Index(names)


def _wanted_columns(names: list[str], options: ReadOptions, kinds: Mapping[str, Kind] | None) -> Mapping[str, Kind]:
    counts = Counter(names)
    required = {"--drop": options.drop, "--categorical": options.categorical}
    for asker, asked in required.items() if kinds is None else [("the model", list(kinds))]:
        if absent := [name for name in asked if name not in counts]:
            raise ValueError(
                f"There is no column {absent[0]!r}, which {asker} names ({len(absent)} missing in all). "
                f"The columns begin {names[:8]}."
            )
    wanted: dict[str, Kind] = dict(kinds or {})
    if kinds is None:
        dropped, text = set(options.drop), set(options.categorical)
        wanted = {name: "text" if name in text else "auto" for name in names if name not in dropped}
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"Several columns are named {repeated[0]!r}. Rename them, or --drop them all.")
    return wanted


def _convert(name: str, cells: pa.ChunkedArray, kind: Kind, options: ReadOptions) -> Any:
    """Type a column. Those that Parquet has already typed stay so, unless another kind is asked for."""
    stored = cells.type
    if stored in _TEXT_TYPES:
        return typed_column(name, cells.cast(pa.string()), kind, options)
    if pa.types.is_nested(stored) or pa.types.is_binary(stored):
        raise ValueError(f"Column {name!r} holds {stored}. Leave it out with --drop {name!r}.")
    if pa.types.is_dictionary(stored) and kind in ("auto", "text"):
        # The order of an ordered factor is the order of a target's classes.
        column = cells.to_pandas().array
        return column.rename_categories(str) if kind == "text" else column
    if kind in ("auto", "number") and (pa.types.is_integer(stored) or pa.types.is_floating(stored)):
        return without_markers(cells.to_numpy(), options)
    if pa.types.is_timestamp(stored):
        cells = cells.cast(pa.timestamp("us"), safe=False)  # UTC, as for text.
    return typed_column(name, cells.cast(pa.string()), kind, ReadOptions())
