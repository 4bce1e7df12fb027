"""Saved models. docs/model-format.md describes the file."""

import datetime
import hashlib
import json
import os
import struct
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuforest.analysis.selection import TopFeatureSelector
from gpuforest.backends.forest import Forest
from gpuforest.common.arrays import to_host
from gpuforest.common.files import replacing
from gpuforest.estimators.base import Saving, fitted_attributes
from gpuforest.estimators.guided import CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.fitting.calibration import Calibration
from gpuforest.fitting.linear import LinearScore
from gpuforest.inputs.categories import Ranking
from gpuforest.inputs.encoder import Encoder
from gpuforest.inputs.features import Schema
from gpuforest.inputs.labels import Labels
from gpuforest.model.predictor import Predictor

FORMAT_VERSION = 1
_MAGIC = b"GPUFOREST\n"
_HEADER = struct.Struct("<10sH32s")  # magic, version, SHA-256 of the rest
_ESTIMATORS = {
    kind.__name__: kind
    for kind in (OrdinalForestClassifier, ForestClassifier, CoDataForestClassifier, TopFeatureSelector)
}
_RECORDS = {
    kind.__name__: kind for kind in (Predictor, Encoder, Schema, Ranking, Labels, Forest, LinearScore, Calibration)
}


def save(model: Any, path: str | os.PathLike) -> None:
    arrays: list[np.ndarray] = []
    description = json.dumps(_describe(model, arrays)).encode()
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        for array in (np.frombuffer(description, np.uint8), *arrays):
            np.lib.format.write_array(stream, array, allow_pickle=False)
    body = sink.getvalue()
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()))
        file.write(body)


def load(path: str | os.PathLike) -> Any:
    """Read a model that `save` wrote. Nothing in the file is executed."""
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if not header.startswith(_MAGIC):
            raise ValueError(f"{path} is not a gpuforest model. Pass a file that save() or `gpuforest fit` wrote.")
        body = file.read()
    _, version, digest = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade gpuforest."
        )
    damaged = f"{path} is damaged: it was cut short or altered. Copy it again, or refit the model."
    if version < 1 or hashlib.sha256(body).digest() != digest:
        raise ValueError(damaged)
    try:
        with pa.CompressedInputStream(pa.BufferReader(body), "zstd") as stream:
            model = _rebuild(json.loads(_next_array(stream).tobytes()), stream)
        if not isinstance(model, Saving):
            raise TypeError("it holds no estimator")
    except (ValueError, TypeError, LookupError, AttributeError, OSError, EOFError) as error:
        raise ValueError(damaged) from error
    return model


def _next_array(stream: Any) -> np.ndarray:
    return np.lib.format.read_array(stream, allow_pickle=False)


def _describe(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON for a value. Numeric arrays go to `arrays`, in the order in which `_rebuild` asks for them."""

    def each(values: Any) -> list:
        return [_describe(item, arrays) for item in values]

    def named(values: dict[str, Any]) -> dict:
        return dict(zip(values, each(values.values()), strict=True))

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
    if isinstance(value, list | tuple | range | set | pd.Index | pd.arrays.NumpyExtensionArray):
        return each(value)
    if isinstance(value, dict):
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
    name = type(value).__name__
    if name in _RECORDS and is_dataclass(value):
        return {"type": name, "fields": named({field.name: getattr(value, field.name) for field in fields(value)})}
    if name in _ESTIMATORS:
        return {
            "type": name,
            "parameters": named(value.get_params(deep=False)),
            "fitted": named(fitted_attributes(value)),
        }
    raise ValueError(f"A model file cannot hold a {name}. Use numbers or text for labels, and lists for parameters.")


def _column_cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype | pd.CategoricalDtype):
        return column.values
    return column.to_numpy(object, na_value=None)


def _rebuild(description: Any, stream: Any) -> Any:
    if isinstance(description, list):
        return [_rebuild(item, stream) for item in description]
    if not isinstance(description, dict):
        return description

    def part(name: str) -> Any:
        return _rebuild(description[name], stream)

    def named(name: str) -> dict[str, Any]:
        return {key: _rebuild(item, stream) for key, item in description[name].items()}

    match kind := description["type"]:
        case "dict":
            return dict(zip(part("keys"), part("values"), strict=True))
        case "objects":
            return np.fromiter(part("values"), object).reshape(description["shape"])
        case "array":
            return _next_array(stream)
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
    if kind in _RECORDS:
        record = _RECORDS[kind](**named("fields"))
        if isinstance(record, Predictor) and not record.is_sound():
            raise ValueError("its arrays do not fit together")
        return record
    estimator = _ESTIMATORS[kind](**named("parameters"))
    estimator.__dict__.update({name: value for name, value in named("fitted").items() if name.endswith("_")})
    return estimator
