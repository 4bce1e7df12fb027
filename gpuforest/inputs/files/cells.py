"""Turns a file's cells into numbers, dates or text, and refuses to guess where that is ambiguous."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuforest.common.errors import InputError, UsageError
from gpuforest.inputs.kinds import ISO_DATE, PLAIN_NUMBER, SEPARATED_NUMBER, Kind, guess_kind

Asked = Kind | Literal["auto"]
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())

# "None" is left out: it is the lowest level of many ordinal scales.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null")
_MANY_COLUMNS = 200
_BOOLEANS = pa.array(["true", "false", None])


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
    sheet: str | None = None
    na: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):  # A real tab is hard to type in a shell.
            object.__setattr__(self, "delimiter", "\t")
        for flag in ("delimiter", "decimal", "thousands"):
            if (mark := getattr(self, flag)) is not None and len(mark) != 1:
                raise UsageError(f"--{flag} takes one character, not {mark!r}.")
        if self.decimal == self.thousands:
            raise UsageError(f"--decimal and --thousands cannot both be {self.decimal!r}.")
        if min(self.skip_rows or 0, self.skip_footer or 0) < 0:
            raise UsageError("--skip-rows and --skip-footer cannot be negative.")


def trimmed(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Remove the spaces around cells, and make the missing ones null."""
    if pc.any(pc.starts_with(cells, " ")).as_py():  # The space in `a, "b"` hides the quoting from Arrow.
        cells = pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
    return _with_nulls(pc.utf8_trim_whitespace(cells), options)


def _with_nulls(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    missing = pc.is_in(cells, pa.array([*MISSING, *options.na], pa.string()))
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


def typed_column(name: str, cells: pa.ChunkedArray, kind: Asked, options: ReadOptions) -> Any:
    """An array of numbers, booleans, dates or text. Cells that have a type keep it, unless another is asked for."""
    stored = cells.type
    if pa.types.is_dictionary(stored) and kind in ("auto", "text"):
        column = cells.to_pandas().array  # The order of an ordered factor is the order of a target's classes.
        return column.rename_categories(str) if kind == "text" else column
    if kind in ("auto", "number") and (pa.types.is_integer(stored) or pa.types.is_floating(stored)):
        return without_markers(cells.to_numpy(), options)
    cells, options = as_text(name, cells), options if stored in TEXT_TYPES else ReadOptions()
    if kind in ("auto", "number"):
        with suppress(pa.ArrowInvalid):  # Nearly every column of a large file ends here.
            return plain_numbers(cells, options)
    cells = trimmed(cells, options)
    if kind == "text":
        return cells.to_pandas().array
    if kind == "date":
        return _dates(name, cells, options)
    if options.date_format and kind == "auto" and cells.null_count < len(cells):
        with suppress(InputError):
            return _dates(name, cells, options)
    plain = _respelled(cells, options)
    with suppress(pa.ArrowInvalid):
        return _numbers(plain, options)
    lower = pc.utf8_lower(cells)
    if pc.all(pc.is_in(lower, _BOOLEANS)).as_py():
        truth = pc.equal(lower, "true").to_numpy()
        return pd.array(truth, dtype="boolean") if cells.null_count else truth
    meant = guess_kind(pc.unique(cells).drop_null().to_pylist(), len(cells)) if kind == "auto" else kind
    if meant == "date":
        return _dates(name, cells, options)
    if meant == "number":
        value = cells.filter(pc.invert(_matches(plain, PLAIN_NUMBER)))[0].as_py()
        fix = f"Correct it or, if it marks a missing value, pass --na={value!r}"
        if re.fullmatch(SEPARATED_NUMBER, value):
            fix = "Give the file's separators with --decimal and --thousands, such as --decimal ','"
        raise _refusal(name, f"numbers, but {value!r} is not a plain number. {fix}", kind == "auto")
    return cells.to_pandas().array


def as_text(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise InputError(f"Column {name!r} holds {cells.type}. Leave it out with --drop {name!r}.")
    cells = cells.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(cells.type) else cells
    return cells.cast(pa.string())


def many_numbers(columns: dict[str, pa.ChunkedArray], options: ReadOptions) -> pd.DataFrame:
    """Those of a wide table's columns that begin with a fraction, in one conversion. Each by itself would be slow."""
    names = [name for name, cells in columns.items() if cells.type == pa.string() and "." in str(cells[0])]
    if len(names) >= _MANY_COLUMNS:
        with suppress(pa.ArrowInvalid):
            cells = pa.chunked_array([part for name in names for part in columns[name].chunks], pa.string())
            return pd.DataFrame(plain_numbers(cells, options).reshape(len(names), -1).T, columns=names)
    return pd.DataFrame()


def plain_numbers(cells: pa.ChunkedArray, options: ReadOptions) -> np.ndarray:
    """Raises Arrow's error unless every cell is a number or missing."""
    cells = _with_nulls(cells, options)
    return _numbers(cells if options.decimal == "." else _respelled(cells, options), options)


def _refusal(name: str, problem: str, may_be_text: bool) -> InputError:
    others = f" Or read it as text with --categorical {name!r}, or leave it out with --drop {name!r}."
    return InputError(f"Column {name!r} should hold {problem}.{others if may_be_text else ''}")


def _matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _respelled(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Respell numbers with a decimal point and no grouping, leaving misspelt ones unreadable."""
    cells = pc.replace_substring(cells, "−", "-")
    if options.thousands:
        mark = r"\p{Zs}" if options.thousands.isspace() else re.escape(options.thousands)
        grouped = rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}(?:{re.escape(options.decimal)}\d*)?"
        cells = pc.if_else(_matches(cells, grouped), pc.replace_substring_regex(cells, mark, ""), cells)
    if options.decimal != ".":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), options.decimal, ".")
    return cells


def without_markers(numbers: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Make numeric markers missing by value, so that --na -999 also covers -999.0."""
    markers = [float(marker) for marker in options.na if re.fullmatch(PLAIN_NUMBER, marker)]
    if markers and (marked := np.isin(numbers, markers)).any():
        return np.where(marked, np.nan, numbers)
    return numbers


def _numbers(cells: pa.ChunkedArray, options: ReadOptions) -> np.ndarray:
    cells[:2].cast(pa.float64())  # A cast is slow to fail, so let text fail on a few cells.
    numbers = without_markers(cells.cast(pa.float64()).to_numpy(), options)
    if (numbers == np.trunc(numbers)).all() and not pc.any(pc.match_substring(cells, ".")).as_py():
        with suppress(pa.ArrowInvalid):  # Class labels such as 1, 2, 3 should not come back as 1.0.
            return pc.utf8_ltrim(cells, "+").cast(pa.int64()).to_numpy()
    return numbers


def _dates(name: str, cells: pa.ChunkedArray, options: ReadOptions) -> Any:
    is_iso = _matches(cells, ISO_DATE)
    style = None if pc.all(is_iso).as_py() else options.date_format
    text = (cells if style else pc.if_else(is_iso, cells, None)).to_pandas()
    dates = pd.to_datetime(text, format=style or "ISO8601", errors="coerce", utc=True)
    unread = cells.filter(pc.and_(cells.is_valid(), pa.array(dates.isna().to_numpy())))
    if len(unread):
        raise _refusal(
            name,
            f"dates, but {unread[0].as_py()!r} is not a date in the form {style or 'YYYY-MM-DD'}. "
            "Give the form with --date-format, such as '%d/%m/%Y', or a missing marker with --na",
            may_be_text=True,
        )
    return dates.dt.tz_localize(None).dt.as_unit("us").array
