"""Labels, parameters and tables as JSON and arrays. Every version of the format writes them alike."""

import datetime
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError

FieldsOf = Callable[[Any], tuple[str, dict[str, Any]] | None]


def describe(value: Any, arrays: list[np.ndarray], fields_of: FieldsOf) -> Any:
    """JSON for a value. Numeric arrays go to `arrays`, in the order in which `rebuild` asks for them."""

    def each(values: Any) -> list:
        return [describe(item, arrays, fields_of) for item in values]

    if record := fields_of(value):
        return {"type": record[0], "fields": dict(zip(record[1], each(record[1].values()), strict=True))}
    value = to_host(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is pd.NA:
        return None
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # its state has moved on since the fit
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range | set | frozenset | pd.Index | pd.arrays.NumpyExtensionArray):
        return each(value)
    if isinstance(value, Mapping):
        return {"type": "dict", "keys": each(value), "values": each(value.values())}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "shape": value.shape, "values": each(value.ravel())}
    if isinstance(value, np.ndarray):
        arrays.append(value if value.flags.c_contiguous else value.copy())
        return {"type": "array"}
    if isinstance(value, pd.Series):
        return {"type": "series", "name": each([value.name])[0], "frame": each([value.to_frame()])[0]}
    if isinstance(value, pd.DataFrame):
        columns, axes = [_column_cells(column) for _, column in value.items()], map(np.asarray, value.axes)
        return {
            "type": "frame",
            "columns": each(columns),
            "axes": each(axes),
            "names": each(a.name for a in value.axes),
        }
    if isinstance(value, pd.Categorical):
        return {"type": "categorical", "values": each([value.codes, value.categories, bool(value.ordered)])}
    if isinstance(value, pd.Interval):
        return {"type": "interval", "values": each([value.left, value.right, value.closed])}
    if isinstance(value, datetime.date):
        return {"type": "time" if isinstance(value, datetime.datetime) else "date", "value": value.isoformat()}
    raise InputError(
        f"A model file cannot hold a {type(value).__name__}. Use numbers or text for labels, and lists for parameters."
    )


def _column_cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype | pd.CategoricalDtype):
        return column.values
    return column.to_numpy(object, na_value=None)


def rebuild(description: Any, next_array: Callable[[], np.ndarray], read_record: Callable[[str, dict], Any]) -> Any:
    if isinstance(description, list):
        return [rebuild(item, next_array, read_record) for item in description]
    if not isinstance(description, dict):
        return description

    def part(name: str) -> Any:
        return rebuild(description[name], next_array, read_record)

    def named(name: str) -> dict[str, Any]:
        return {key: rebuild(item, next_array, read_record) for key, item in description[name].items()}

    match kind := description["type"]:
        case "dict":
            return dict(zip(part("keys"), part("values"), strict=True))
        case "objects":
            return np.fromiter(part("values"), object).reshape(description["shape"])
        case "array":
            return next_array()
        case "series":
            return part("frame").iloc[:, 0].rename(part("name"))
        case "categorical":
            return pd.Categorical.from_codes(*part("values"))
        case "frame":
            frame = pd.DataFrame(dict(enumerate(part("columns"))))
            frame.index, frame.columns = part("axes")
            return frame.rename_axis(**dict(zip(("index", "columns"), part("names"), strict=True)))
        case "interval":
            return pd.Interval(*part("values"))
        case "time":
            return pd.Timestamp(description["value"])
        case "date":
            return datetime.date.fromisoformat(description["value"])
    # Format 1 gave an estimator two groups of fields.
    return read_record(
        kind, named("fields") if "fields" in description else {key: named(key) for key in ("parameters", "fitted")}
    )
