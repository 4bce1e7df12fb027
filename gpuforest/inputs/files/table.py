"""A file's columns by name, each typed when it is asked for."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.inputs.files.cells import Kind, ReadOptions, trimmed, typed_column, without_markers

_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")  # As R writes it, and as pandas and readr rename it.
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class Table:
    """A file's cells. `names` leaves out the row names, which are a first column with no header."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        header: list[str],
        columns: list[pa.ChunkedArray],
        options: ReadOptions,
        *,
        may_have_totals: bool,
    ) -> None:
        if not columns or not len(columns[0]):
            raise ValueError("The file has no rows of data.")
        self.path, self.options = path, options
        self.row_names: list[str] | None = None
        self._columns, self._may_have_totals = columns, may_have_totals
        self._named: dict[str, pa.ChunkedArray] = {}
        self._nameless: list[int] = []
        for position, (name, cells) in enumerate(zip(header, columns, strict=True)):
            if name not in _ROW_NAME_HEADERS:
                self._named[name] = cells
            elif trimmed(cells.cast(pa.string()), options).null_count == len(cells):
                continue
            elif self._named:
                self._nameless.append(position)
            else:
                self.row_names = pc.utf8_trim_whitespace(cells.cast(pa.string())).to_pylist()
        self.names = [name for name in header if name not in _ROW_NAME_HEADERS]
        self._counts = Counter(self.names)

    def require(self, asker: str, names: Iterable[str]) -> None:
        if absent := [name for name in names if name not in self._counts]:
            more = f" ({len(absent):,} are missing in all)" if len(absent) > 1 else ""
            raise ValueError(
                f"{self.path}: There is no column {absent[0]!r}, which {asker} names{more}. "
                f"The columns begin {self.names[:8]}."
            )

    def kinds(self) -> dict[str, Kind]:
        """Every column that is not dropped, and what the options say of its kind."""
        if self._nameless:
            raise ValueError(
                f"{self.path}: Column {self._nameless[0] + 1} has values but no name. Name it in the header."
            )
        dropped, text = set(self.options.drop), set(self.options.categorical)
        return {name: "text" if name in text else "auto" for name in self.names if name not in dropped}

    def frame(self, kinds: Mapping[str, Kind] | None = None) -> pd.DataFrame:
        """The columns in `kinds`, or else all, with the row names as the index unless they only count the rows."""
        kinds = self.kinds() if kinds is None else kinds
        self.require("the model", kinds)
        with naming(self.path):
            typed = {name: _convert(name, self._cells(name), kind, self.options) for name, kind in kinds.items()}
            frame = pd.DataFrame(typed, index=self._index(), copy=False)
            if self._may_have_totals:
                _check_totals(frame, self._columns)
        return frame

    def is_text(self, name: str) -> bool:
        """Whether the file leaves a column's type open, as CSV always does."""
        return self._named[name].type in _TEXT_TYPES

    def verbatim(self, name: str) -> pd.Series:
        """A column as the text that the file holds, in which nothing counts as missing."""
        with naming(self.path):
            cells = self._cells(name)
            _check_flat(name, cells.type)
            return cells.cast(pa.string()).to_pandas()

    def _cells(self, name: str) -> pa.ChunkedArray:
        if self._counts[name] > 1:
            raise ValueError(f"Several columns are named {name!r}. Rename them, or --drop them all.")
        return self._named[name]

    def _index(self) -> pd.Index:
        names = self.row_names or []
        counts_rows = any(all(name == str(i) for i, name in enumerate(names, start)) for start in (0, 1))
        return pd.RangeIndex(len(self._columns[0])) if counts_rows else pd.Index(names)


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


def _check_flat(name: str, stored: pa.DataType) -> None:
    if pa.types.is_nested(stored) or pa.types.is_binary(stored):
        raise ValueError(f"Column {name!r} holds {stored}. Leave it out with --drop {name!r}.")


def _convert(name: str, cells: pa.ChunkedArray, kind: Kind, options: ReadOptions) -> Any:
    """Type a column. Those that Parquet has already typed stay so, unless another kind is asked for."""
    stored = cells.type
    if stored in _TEXT_TYPES:
        return typed_column(name, cells.cast(pa.string()), kind, options)
    _check_flat(name, stored)
    if pa.types.is_dictionary(stored) and kind in ("auto", "text"):
        # The order of an ordered factor is the order of a target's classes.
        column = cells.to_pandas().array
        return column.rename_categories(str) if kind == "text" else column
    if kind in ("auto", "number") and (pa.types.is_integer(stored) or pa.types.is_floating(stored)):
        return without_markers(cells.to_numpy(), options)
    if pa.types.is_timestamp(stored):
        cells = cells.cast(pa.timestamp("us"), safe=False)  # UTC, as for text.
    return typed_column(name, cells.cast(pa.string()), kind, ReadOptions())
