"""One pandas or cuDF column that is not plainly numeric.

A column is first reduced to its distinct values. Only those are examined, on the host.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuforest.common.arrays import library_of, namespace, to_host
from gpuforest.common.errors import DataWarning, InputError, InputTypeError, listed, warn
from gpuforest.inputs.kinds import DATE, NUMBER, TEXT, Kind, guess_kind
from gpuforest.inputs.spelling import as_text, case_twins, essence, merge_spellings
from gpuforest_kernels.records import Array


class Levels(NamedTuple):
    names: list[str]
    ordered: bool


class Column(NamedTuple):
    kind: Kind
    values: Array  # float64, NaN where missing. Dates are seconds; text is a number into `levels`
    levels: Levels | None = None


def is_numeric(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


def read_column(series: Any, expected: Kind | None) -> Column:
    """Read a column as the kind that it had in training, or find its kind."""
    is_categorical = series.dtype.name == "category"
    ordered = is_categorical and bool(series.dtype.ordered)
    codes, distinct = _factorize(series, ordered)
    kind = expected or (TEXT if is_categorical else _find_kind(distinct, series))
    levels = None
    if kind == TEXT:
        texts = [as_text(value) for value in distinct.tolist()]
        names, values = (texts, np.arange(len(texts))) if expected else _learn_levels(texts, ordered, series.name)
        levels = Levels(names, ordered)
    else:
        values = _seconds(distinct) if kind == DATE else _numbers(distinct)
        if faulty := [value for value in distinct[np.isnan(values)] if essence(str(value)).lower() not in ("", "nan")]:
            raise _unreadable(series.name, kind, faulty, is_fitted=expected is not None)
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
        raise InputTypeError(
            f"Each argument must be a string, a number or a date, but column {series.name!r} holds an {error}."
        ) from None
    return codes, pd.Index(distinct.tolist() if series.dtype.name in ("category", "object") else distinct)


def _learn_levels(texts: list[str], ordered: bool, name: Any) -> tuple[list[str], np.ndarray]:
    """The levels, and each text's number among them. A blank is missing."""
    # Sorted, so that the result depends neither on the row order nor on the frame library.
    order = [place for place, text in enumerate(texts) if essence(text)]
    order = order if ordered else sorted(order, key=lambda place: (essence(texts[place]), len(texts[place])))
    values = np.full(len(texts), np.nan)
    names, values[order] = merge_spellings([texts[place].strip() for place in order])
    if twins := case_twins(names):
        warn(
            DataWarning(
                f"Column {name!r} has levels that differ only in case, and are kept apart: {listed(twins)}. "
                "If they mean the same, spell them alike."
            )
        )
    return names, values


def _find_kind(distinct: pd.Index, series: Any) -> Kind:
    if distinct.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {series.name!r}. Split it into two real columns.")
    if distinct.dtype.kind == "M" or distinct.inferred_type in ("date", "datetime", "datetime64", "period"):
        return DATE
    if distinct.dtype.kind in "mbiuf" or distinct.inferred_type in ("boolean", "mixed-integer-float", "empty"):
        return NUMBER
    texts = [str(int(value)) if isinstance(value, bool) else str(value) for value in distinct.tolist()]
    return guess_kind(texts, series.shape[0])


def _unreadable(name: Any, kind: Kind, values: list[Any], is_fitted: bool) -> InputError:
    convert = "pandas.to_datetime" if kind == DATE else "pandas.to_numeric"
    if is_fitted:
        return InputError(
            f"Column {name!r} held {kind}s in training, but now has {listed(values)}. Convert it with {convert}."
        )
    problem = (
        f"dates such as {listed(values, 3)}, not as YYYY-MM-DD"
        if kind == DATE
        else f"numbers, but also {listed(values)}"
    )
    return InputError(
        f"Column {name!r} holds {problem}. Convert it with {convert}, where errors='coerce' makes the rest missing. "
        "If it holds categories, use astype('category')."
    )


def _numbers(distinct: pd.Index) -> np.ndarray:
    """With NaN for the values that are none."""

    def parse(value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError):
            return np.nan

    if distinct.dtype.kind == "m":
        return pd.TimedeltaIndex(distinct).total_seconds().to_numpy()
    return np.array([parse(value) for value in distinct], np.float64)


def _seconds(distinct: pd.Index) -> np.ndarray:
    if is_numeric(distinct.dtype):  # a number is no date
        return np.full(len(distinct), np.nan)
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    elif distinct.inferred_type == "string":
        distinct = distinct.str.strip()
    dates = pd.DatetimeIndex(pd.to_datetime(distinct, utc=True, format="ISO8601", errors="coerce"))
    return np.where(dates.isna(), np.nan, dates.as_unit("us").asi8 / 1e6)
