"""A file's columns by name, each typed when it is asked for."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.common.errors import InputError, listed
from gpuforest.common.files import Place
from gpuforest.common.limits import check_memory
from gpuforest.inputs.files.cells import TEXT_TYPES, Asked, ReadOptions, as_text, many_numbers, trimmed, typed_column
from gpuforest.inputs.files.formats import Block, read_blocks
from gpuforest.inputs.files.opening import expand
from gpuforest.inputs.spelling import Vocabulary

_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")  # As R writes it, and as pandas and readr rename it.
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_MOST_SUMMED = 200  # columns


@contextmanager
def naming(path: Place) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _blocks(place: Place, options: ReadOptions) -> Iterator[Block]:
    """Of all the files in turn. Folders named `column=value`, as Spark and Arrow write them, give a column."""
    files, names = expand(place), None
    for number, (file, keys) in enumerate(files.items()):
        with naming(file):
            for cells, is_typed, share in read_blocks(file, options):
                for key in (key for key in keys if key not in cells.column_names):
                    cells = cells.append_column(key, pa.repeat(keys[key], len(cells)))
                if sorted(names := names or cells.column_names) != sorted(cells.column_names):
                    raise InputError(f"Its columns differ from those of {next(iter(files))}. Give files of one table.")
                cells = cells if names == cells.column_names else cells.select(names)
                yield from [Block(cells, is_typed, (number + share) / len(files))] if len(cells) else []


def open_table(place: Place, options: ReadOptions) -> "TableFile":
    """A whole table. One that cannot be read, or is ambiguous, raises OSError or InputError."""
    blocks, n_bytes = [Block(pa.table({}), False, 0)], 0
    for block in _blocks(place, options):
        blocks.append(block)
        n_bytes += block.cells.nbytes + 16 * math.prod(block.cells.shape)  # then as numbers, and those in one matrix
        check_memory(f"Reading {place}", n_bytes / block.share, "Give a sample of its rows or fewer columns.")
    tables = [block.cells for block in blocks[len(blocks) > 1 :]]
    with naming(place):
        try:
            whole = pa.concat_tables(tables, promote_options="none" if _are_alike(tables) else "permissive")
        except pa.ArrowException as error:
            raise InputError(f"The files give a column different types: {error}.") from None
        return TableFile(place, whole, options, blocks[-1].is_typed)


def _are_alike(tables: list[pa.Table]) -> bool:
    return all(table.schema == tables[0].schema for table in tables)


def stream_table(place: Place, options: ReadOptions) -> Iterator["TableFile"]:
    """A table in parts, each of which must be read with `frame` before the next."""
    part, blocks = None, _blocks(place, options)
    following = next(blocks, Block(pa.table({}), False, 0))
    while block := following:
        following = next(blocks, None)  # type: ignore[assignment]
        with naming(place):
            part = TableFile(place, block.cells, options, block.is_typed and not following, part)
        yield part


class TableFile:
    """A file's cells. `names` leaves out the row names, which are a first column with no header."""

    def __init__(
        self, path: Place, table: pa.Table, options: ReadOptions, may_total: bool = False, earlier: Self | None = None
    ) -> None:
        if not len(table):
            raise InputError("The file has no rows of data.")
        self.path, self.options, self.n_rows, self._columns = path, options, len(table), table.columns
        self._may_end_in_totals = may_total and options.skip_footer is None
        self._sums_above: pd.DataFrame | int = earlier._sums if earlier else 0
        self._sums: pd.DataFrame | int = self._sums_above
        header = [name.strip() for name in table.column_names]
        self._places = [place for place, name in enumerate(header) if name not in _ROW_NAME_HEADERS]
        self.names = [header[place] for place in self._places]
        self._vocabulary: Vocabulary = earlier._vocabulary if earlier else Vocabulary(self.names)
        texts = {j: as_text("", self._columns[j]) for j, name in enumerate(header) if name in _ROW_NAME_HEADERS}
        filled = [j for j, cells in texts.items() if trimmed(cells, options).null_count < len(table)]
        self._nameless = [j for j in filled if self._places and j > self._places[0]]
        self._row_names: list[int] = earlier._row_names if earlier else sorted({*filled} - {*self._nameless})[-1:]
        self.row_names = pc.utf8_trim_whitespace(texts[self._row_names[0]]).to_pylist() if self._row_names else None

    def find(self, asker: str, names: Iterable[str]) -> list[str]:
        """Some columns' names, as the file spells them."""
        return [self.names[number] for number in self._numbers(asker, list(names))]

    def has(self, name: str) -> bool:
        return bool(self._vocabulary.find([name])[0] >= 0 or self._vocabulary.repeats([name]))

    def kinds(self) -> dict[str, Asked]:
        """Every column that is not dropped, and what the options say of its kind."""
        if self._nameless:
            raise InputError(f"{self.path}: Column {self._nameless[0] + 1} has values but no name. Name it.")
        dropped, text = (
            {*given, *(self.names[j] for j in self._vocabulary.find(given) if j >= 0)}
            for given in (self.options.drop, self.options.categorical)
        )
        return {name: "text" if name in text else "auto" for name in self.names if name not in dropped}

    def frame(self, kinds: Mapping[str, Asked] | None = None) -> pd.DataFrame:
        """The columns in `kinds`, or else all, with the row names as the index unless they only count the rows."""
        kinds = self.kinds() if kinds is None else kinds
        cells = dict(zip(kinds, self._cells("the model", list(kinds)), strict=True))
        with naming(self.path):
            many = many_numbers(
                {name: cells[name] for name in kinds if kinds[name] in ("auto", "number")}, self.options
            )
            left = [name for name in kinds if name not in many]
            rest = {name: typed_column(name, cells[name], kinds[name], self.options) for name in left}
            frame = pd.DataFrame(rest, copy=False)
            frame = (pd.concat([many, frame], axis=1) if len(many) else frame)[list(kinds)]
            self._check_totals(frame)
        only_count = any(all(name == str(i) for i, name in enumerate(self.row_names or [], start)) for start in (0, 1))
        return frame if only_count else frame.set_axis(self.row_names)

    def is_text(self, name: str) -> bool:
        """Whether the file leaves a column's type open, as CSV always does."""
        return self._cells("the command", [name])[0].type in TEXT_TYPES

    def verbatim(self, name: str) -> pd.Series:
        """A column as the text that the file holds, in which nothing counts as missing."""
        (cells,) = self._cells("the command", [name])
        with naming(self.path):
            return as_text(name, cells).to_pandas()

    def _cells(self, asker: str, names: list[str]) -> list[pa.ChunkedArray]:
        return [self._columns[self._places[number]] for number in self._numbers(asker, names)]

    def _numbers(self, asker: str, names: list[str]) -> np.ndarray:
        numbers = self._vocabulary.find(names)
        if not (absent := [names[j] for j in np.flatnonzero(numbers < 0)]):
            return numbers
        if twice := self._vocabulary.repeats(absent):
            raise InputError(f"{self.path}: Several columns are named {twice[0]!r}. Rename them, or --drop them all.")
        raise InputError(
            f"{self.path}: There is no column {listed(absent, 3)}, which {asker} names. It has {listed(self.names, 8)}."
        )

    def _check_totals(self, frame: pd.DataFrame) -> None:
        """Refuse a last row that is labelled as a total, or is the sum of the rows above it."""
        numbers = frame.select_dtypes("number").iloc[:, :_MOST_SUMMED].astype(np.float64)
        own = pd.DataFrame({"sum": numbers.sum(), "terms": (numbers.abs() > 0).sum()})
        self._sums = sums = own + self._sums_above
        if not self._may_end_in_totals or len(frame) < 3:
            return
        first, last = next((cells for cells in self._columns if cells[-1].as_py()), self._columns[0]), numbers.iloc[-1]
        label, filled = first[-1].as_py(), np.isfinite(last)
        labelled = _TOTAL.fullmatch(label.strip()) and pc.sum(pc.equal(first, label)).as_py() == 1
        adds_up = np.isclose((sums["sum"] - last)[filled], last[filled], rtol=1e-6, atol=0).all()
        if labelled or (adds_up and (sums["terms"][filled] > 4).any()):  # Fewer terms add up by chance.
            raise InputError(
                f"The last row ({label!r}) looks like totals. "
                "Pass --skip-footer 1 to leave it out, or --skip-footer 0 to keep it."
            )
