"""Decide what a column of text cells holds, and refuse to guess where that is ambiguous."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal["text", "number", "date", "auto"]

# "None" is left out: it is the lowest level of many ordinal scales.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null")
NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity|nan))"
_BOOLEANS = pa.array(["true", "false", None])

# What a person would call a number: 1,5 and 1 000, but also <0.1, (12), $5, 40% and 3 kg.
_UNIT = r"[-)%*\"$€£¥]*|\s(?:[^\W\d]|[°/]){1,3}"
_LIKE_NUMBER = rf"{NUMBER}|\W*(?:[A-Z]{{3}} -?)?\d[\d.,．'’_\s]*(?:[eE][+-]?\d+)?(?:{_UNIT})"
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:Z|[+-]\d\d(?::?\d\d)?))?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LIKE_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:,?[T ]\d.*)?"
)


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


def trimmed(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Remove the spaces around cells, and make the missing ones null."""
    if pc.any(pc.starts_with(cells, " ")).as_py():  # The space in `a, "b"` hides the quoting from Arrow.
        cells = pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1")
    return _with_nulls(pc.utf8_trim_whitespace(cells), options)


def _with_nulls(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    missing = pc.is_in(cells, pa.array([*MISSING, *options.na], pa.string()))
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


def typed_column(name: str, cells: pa.ChunkedArray, kind: Kind, options: ReadOptions) -> Any:
    """Convert text cells to an array of numbers, booleans, dates or text."""
    if kind in ("auto", "number") and options.decimal == ".":
        with suppress(pa.ArrowInvalid):  # Nearly every column of a large file ends here.
            cells = _with_nulls(cells, options)
            return _numbers(cells, options)
    cells = trimmed(cells, options)
    if kind == "text":
        return cells.to_pandas().array
    if kind == "date":
        return _dates(name, cells, options)
    if options.date_format and kind == "auto" and cells.null_count < len(cells):
        with suppress(ValueError):
            return _dates(name, cells, options)
    plain = _plain_numbers(cells, options)
    with suppress(pa.ArrowInvalid):
        return _numbers(plain, options)
    lower = pc.utf8_lower(cells)
    if pc.all(pc.is_in(lower, _BOOLEANS)).as_py():
        truth = pc.equal(lower, "true").to_numpy()
        return pd.array(truth, dtype="boolean") if cells.null_count else truth
    if kind == "auto" and _mostly(cells, _LIKE_DATE):
        return _dates(name, cells, options)
    if kind == "number" or _mostly(cells, _LIKE_NUMBER):
        value = cells.filter(pc.invert(_matches(plain, NUMBER)))[0].as_py()
        fix = f"Correct it or, if it marks a missing value, pass --na={value!r}"
        if re.fullmatch(r"[+−-]?\d+([.,'’\s]\d+)+([eE][+-]?\d+)?", value):
            fix = "Give the file's separators with --decimal and --thousands, such as --decimal ','"
        raise _refusal(name, f"numbers, but {value!r} is not a plain number. {fix}", kind == "auto")
    return cells.to_pandas().array


def _refusal(name: str, problem: str, may_be_text: bool) -> ValueError:
    others = f" Or read it as text with --categorical {name!r}, or leave it out with --drop {name!r}."
    return ValueError(f"Column {name!r} should hold {problem}.{others if may_be_text else ''}")


def _matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _mostly(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Whether half of the cells match, or half of the distinct ones: one word may fill most rows."""
    # Arrow would compile the pattern again for each of a wide file's columns.
    filled = cells.drop_null()
    counts = Counter(filled.take(np.arange(0, len(filled), 1 + len(filled) // 10_000)).to_pylist())
    matching = [count for value, count in counts.items() if re.fullmatch(pattern, value)]
    return 2 * len(matching) >= len(counts) or 2 * sum(matching) >= counts.total()


def _plain_numbers(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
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
    markers = [float(marker) for marker in options.na if re.fullmatch(NUMBER, marker)]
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
    is_iso = _matches(cells, _ISO_DATE)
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
