"""The bytes of a file: a header, and a compressed stream of JSON and arrays."""

import hashlib
import json
import os
import struct
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gpuforest.common.errors import InputError
from gpuforest.common.files import Place, reading, replacing
from gpuforest.model.format import schema, version1
from gpuforest.model.format.values import describe, rebuild
from gpuforest.model.records import SavedEstimator

FORMAT_VERSION = 2
_MAGIC = b"GPUFOREST\n"
_HEADER = struct.Struct("<10sH32s")  # magic, version, SHA-256 of the rest
_READERS = {1: version1.read_record, 2: schema.read_record}


def write_model(model: SavedEstimator, target: Place | IO[bytes], training_rows: bool) -> None:
    arrays: list[np.ndarray] = []
    description = json.dumps(describe(model, arrays, lambda record: schema.fields_of(record, training_rows))).encode()
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        for array in (np.frombuffer(description, np.uint8), *arrays):
            np.lib.format.write_array(stream, array, allow_pickle=False)
    body = sink.getvalue()
    with replacing(target) as temporary, temporary.open("wb") as file:
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()))
        file.write(body)


def read_model(source: Place | IO[bytes], build: Callable[[SavedEstimator], Any]) -> Any:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The file"
    with reading(source) as file:
        header = file.read(_HEADER.size)
        if not (isinstance(header, bytes) and header.startswith(_MAGIC)):
            raise InputError(f"{name} is not a gpuforest model. Pass a file that save() or `gpuforest fit` wrote.")
        body = file.read()
    _, version, digest = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade gpuforest."
        )
    damaged = InputError(f"{name} is damaged: it was cut short or altered. Copy it again, or refit the model.")
    if version < 1 or hashlib.sha256(body).digest() != digest:
        raise damaged
    try:
        with pa.CompressedInputStream(pa.BufferReader(body), "zstd") as stream:

            def next_array() -> np.ndarray:
                return np.lib.format.read_array(stream, allow_pickle=False)

            saved = rebuild(json.loads(next_array().tobytes()), next_array, _READERS[version])
        if saved.state is None:
            raise damaged
        return build(saved)
    except (ValueError, TypeError, LookupError, AttributeError, OSError, EOFError) as error:
        raise damaged from error
