"""Finds the table in delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuforest.common.errors import InputError
from gpuforest.inputs.files.cells import MISSING, ReadOptions
from gpuforest.inputs.kinds import PLAIN_NUMBER

BLOCK_CHARACTERS, FEWEST_LINES, LONGEST_LINE = 1 << 22, 200, 1 << 27
_QUOTED = re.compile(r'(?<![^,;|\s])"[^"]*+(?:""[^"]*+)*+("?)')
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


def _pieces(stream: IO[bytes], options: ReadOptions) -> Iterator[bytes]:
    """Runs of whole rows in UTF-8, without the footer."""
    try:
        text = io.TextIOWrapper(stream, options.encoding, newline="")
        piece = text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")
        size = min(LONGEST_LINE, BLOCK_CHARACTERS * -(-FEWEST_LINES // (1 + piece.count("\n") + piece.count("\r"))))
        piece += "" if "\0" in piece else text.read(size - BLOCK_CHARACTERS)
        while piece and "\0" not in piece:
            rest, following = text.readline(LONGEST_LINE), text.read(size)
            if len(rest) == LONGEST_LINE or len(piece) > 4 * LONGEST_LINE:
                raise InputError(f"A row is longer than {LONGEST_LINE:,} characters. Close any open quote.")
            piece, is_last = piece + rest, len(following) < size
            if is_last or (piece.count('"') % 2 and "" in _QUOTED.findall(piece)):  # it ends within a cell
                piece, following = piece + following, ""
            if is_last and options.skip_footer:
                piece = b"".join(piece.encode().rstrip().splitlines(keepends=True)[: -options.skip_footer]).decode()
            if (following or is_last) and "\0" not in piece:
                yield piece.encode()
                piece = following
    except LookupError:
        raise InputError(f"--encoding {options.encoding!r} is not a known encoding.") from None
    except UnicodeError:
        piece = "\0"
    if piece:
        raise InputError(
            f"The file is neither Parquet nor text in the encoding {options.encoding}. Give another format's file its "
            "usual ending, such as .xlsx; for other text pass --encoding, such as cp1252 or utf-16."
        )


def read_text(stream: IO[bytes], options: ReadOptions) -> Iterator[pa.Table]:
    """Blocks of columns of text."""
    pieces = _pieces(stream, options)
    data = next(pieces, b"")
    delimiter, rows = _choose_delimiter(data, options)
    if options.skip_rows is None:
        rows = _below_titles(rows)
    if len(rows) < 2:
        raise InputError("The file has no rows of data below a header.")
    header, body = rows[0], rows[1:]
    if options.skip_rows is None:
        _check_header(header, body)
    names = header.cells[: header.reach]
    width = max(len(names), _usual_width(body)[0])
    # R's write.table gives row names no header cell. It quotes them, unlike a stray decimal comma.
    quoted = data[header.end : body[0].end].lstrip().startswith(b'"')
    if width == len(header.cells) + 1 and any(row.reach == width for row in body):
        names, width = (["", *names], width) if quoted or delimiter != "," else (names, width - 1)
    line, names = header.line, names + [""] * (width - len(names))
    for piece in chain([data[header.end :]], pieces):
        yield _split_cells(piece, line, delimiter, width).rename_columns(names)
        line += piece.count(b"\n") or piece.count(b"\r")


def _is_number(cell: str) -> bool:
    return re.fullmatch(PLAIN_NUMBER, cell.replace(",", ".")) is not None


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
        raise InputError("Cannot split the rows into cells. Close any open quote, or pass --delimiter.")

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
            raise InputError(f"Line {row.line} repeats line {header.line}. The file needs one header.")
    for position, name in enumerate(header.cells):
        below = [row.cells[position] for row in body if position < len(row.cells)]
        if name in MISSING or _is_number(name) or name in below:
            continue
        if any(map(_is_number, below)) or not header.has_number:
            return
    raise InputError(
        f"Line {header.line} ({', '.join(header.cells[:4])}) looks like data, not column names. "
        f"Add a header, or pass --skip-rows {header.line - 1} if this line is the header."
    )


def _split_cells(data: bytes, line: int, delimiter: str, width: int) -> pa.Table:
    """Split the rows that follow a line into columns of text, leaving out blank ones."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        start = re.compile(rb"(?<![^\r\n])" + re.escape(row.text.encode()) + rb"(?![^\r\n])")
        found = start.search(data)
        line += len(data[: found.start() if found else None].splitlines()) + 1
        raise InputError(
            f"Line {line} ({row.text[:40]!r}) has {row.actual_columns} cells instead of {width}. "
            "Repair it, or pass --delimiter, --skip-rows (for a title) or --skip-footer (for notes)."
        ) from None
    last = ((len(table) and table.column(width - 1)[-1].as_py()) or '"').encode()
    if not last.endswith(b'"') and data.endswith(b'"' + last):
        raise InputError(f"The quote before {last.decode()[:40]!r} is never closed. Is the file truncated?")
    return _without_blank_rows(table)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = pa.array(np.ones(len(table), dtype=bool))
    for cells in table.itercolumns():
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))
