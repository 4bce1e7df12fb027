"""One pandas or cuDF column that is not plainly numeric.

A column is first reduced to its distinct values. Only those are examined, on the host.
"""

from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from gpuforest.common.arrays import library_of, namespace, to_host
from gpuforest.inputs import listed
from gpuforest_kernels.records import Array

NUMBER, DATE, TEXT = "number", "date", "text"
_GAP_MARKS = ("", "?", ".", "-", "NA", "N/A", "NAN", "NULL")


class Levels(NamedTuple):
    names: list[str]
    ordered: bool


class Column(NamedTuple):
    kind: str
    values: Array  # float64, NaN where missing. Dates are seconds; text is a number into `levels`
    levels: Levels | None = None


def is_numeric(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


def read_column(series: Any, expected: str | None) -> Column:
    """Read a column as the kind that it had in training, or find its kind."""
    is_categorical = series.dtype.name == "category"
    ordered = is_categorical and bool(series.dtype.ordered)
    codes, distinct = _factorize(series, ordered)
    kind = expected or (TEXT if is_categorical else _find_kind(distinct, series.name))
    levels = None
    if kind == TEXT:
        texts = [level_name(value) for value in distinct]
        # Sorted, so that the result depends neither on the row order nor on the frame library.
        levels = Levels(texts if ordered else sorted(set(texts)), ordered)
        places = {name: place for place, name in enumerate(levels.names)}
        values = np.array([places[text] for text in texts], np.float64)
    else:
        values = _seconds(distinct, series.name) if kind == DATE else _numbers(distinct, series.name)
    return Column(kind, namespace(codes).asarray(np.append(values, np.nan))[codes], levels)


def _factorize(series: Any, ordered: bool) -> tuple[Array, pd.Index]:
    """Each row's place among the distinct values (-1 if missing), and those values."""
    if library_of(series) == "cudf":
        series = series.astype("category")
        codes = series.cat.codes.astype("int64").to_cupy(na_value=-1)
        return codes, pd.Index(to_host(series.cat.categories))
    if ordered:
        return series.cat.codes.to_numpy(), series.cat.categories
    try:
        codes, distinct = pd.factorize(series)
    except TypeError as error:
        raise TypeError(
            f"Each argument must be a string, a number or a date, but column {series.name!r} holds an {error}."
        ) from None
    return codes, pd.Index(distinct.tolist() if series.dtype.name in ("category", "object") else distinct)


def level_name(value: Any) -> str:
    """Levels must still match after a gap has turned integers into floats, or accents were composed another way."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else normalize("NFC", str(value))


def _is_dates(distinct: pd.Index) -> bool:
    return distinct.dtype.kind == "M" or distinct.inferred_type in ("date", "datetime", "datetime64", "period")


def _parsed(distinct: pd.Index) -> np.ndarray:
    """The values as numbers, with NaN for those that are none."""

    def parse(value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError):
            return np.nan

    return np.array([parse(value) for value in distinct], np.float64)


def _find_kind(distinct: pd.Index, name: Any) -> str:
    if distinct.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r}. Split it into two real columns.")
    if _is_dates(distinct):
        return DATE
    if distinct.dtype.kind == "m":
        return NUMBER
    words = distinct[np.isnan(_parsed(distinct))]
    if len(words) == 0:
        return NUMBER
    are_gaps = len(words) < len(distinct) - 1 and all(str(word).strip().upper() in _GAP_MARKS for word in words)
    if are_gaps or (len(distinct) >= 10 and len(words) <= len(distinct) / 5):
        raise ValueError(
            f"Column {name!r} holds numbers, but also {listed(words)}. If those mean missing, convert it with "
            "pandas.to_numeric(column, errors='coerce'). If it holds categories, use astype('category')."
        )
    return TEXT


def _numbers(distinct: pd.Index, name: Any) -> np.ndarray:
    if distinct.dtype.kind == "m":
        return pd.TimedeltaIndex(distinct).total_seconds().to_numpy()
    values = _parsed(distinct)
    if len(words := distinct[np.isnan(values)]):
        raise ValueError(f"Column {name!r} held numbers in training, but now has {listed(words)}. Convert it.")
    return values


def _seconds(distinct: pd.Index, name: Any) -> np.ndarray:
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    readable = pd.Index([""] * len(distinct), str) if is_numeric(distinct.dtype) else distinct  # a number is no date
    dates = pd.to_datetime(readable, utc=True, format="ISO8601", errors="coerce")
    if len(others := distinct[dates.isna()]):
        raise ValueError(
            f"Column {name!r} held dates in training, but now has {listed(others)}. Convert it with pandas.to_datetime."
        )
    return pd.DatetimeIndex(dates).as_unit("us").asi8 / 1e6
