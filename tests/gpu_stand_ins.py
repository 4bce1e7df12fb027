"""Strict stand-ins for CuPy and cuDF, and a device that runs the CPU kernels on their arrays.

They offer only calls that the real libraries have, and refuse what those refuse: implicit conversion to NumPy,
and host arrays as operands. They say nothing of streams, memory or the GPU's arithmetic.
"""

import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpuforest.backends.cpu import CpuDevice
from gpuforest.backends.device import map_arrays
from gpuforest.estimators import base

cupy, cudf = ModuleType("cupy"), ModuleType("cudf")
copied_bytes = []  # the size of each copy to the host


def _operand(value):
    if isinstance(value, np.ndarray | list):
        raise TypeError(f"Unsupported type {type(value)}")
    return _unwrap(value)


def _unwrap(value):
    if isinstance(value, tuple):
        return tuple(map(_unwrap, value))
    return value._values if isinstance(value, DeviceArray) else value


def _strict(function):
    return lambda *operands, **options: DeviceArray(function(*map(_operand, operands), **options))


class DeviceArray(NDArrayOperatorsMixin):
    __module__ = "cupy"

    def __init__(self, values):
        self._values = np.asarray(values)  # like CuPy, it gives arrays where NumPy gives scalars

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *operands, out=()):
        assert method == "__call__"
        return _strict(ufunc)(*operands, **({"out": _operand(out[0])} if out else {}))

    def __getattr__(self, name):
        if name in ("shape", "ndim", "dtype", "size"):
            return getattr(self._values, name)
        if name in ("any", "astype", "max", "mean", "ravel", "reshape", "sum", "view"):
            return _strict(getattr(self._values, name))
        if name == "T":
            return DeviceArray(self._values.T)
        raise AttributeError(name)

    def __getitem__(self, key):  # host arrays and lists may be indices
        return DeviceArray(self._values[_unwrap(key)])

    def __setitem__(self, key, value):
        self._values[_unwrap(key)] = _operand(value)

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def get(self):
        copied_bytes.append(self._values.nbytes)
        return self._values.copy(order="C")


cupy.ndarray = DeviceArray
cupy.asarray = lambda values: values if isinstance(values, DeviceArray) else _to_device(values)
cupy.concatenate = lambda parts: DeviceArray(np.concatenate([_operand(part) for part in parts]))
cupy.stack = lambda parts: DeviceArray(np.stack([_operand(part) for part in parts]))
_FUNCTIONS = "arange bincount cumsum empty isnan maximum minimum rint sort where zeros"
for _name in _FUNCTIONS.split():
    setattr(cupy, _name, _strict(getattr(np, _name)))


def _to_device(values):
    values = np.array(values)
    if values.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {values.dtype}")
    return DeviceArray(values)


class _CategoricalDtype(SimpleNamespace):  # cuDF's cannot be hashed either
    name, kind = "category", "O"


def _dtype(dtype):
    return _CategoricalDtype(ordered=dtype.ordered) if dtype.name == "category" else dtype


class _Places:
    def __init__(self, held):
        self._held = held

    def __getitem__(self, key):
        return cudf.from_pandas(self._held.iloc[key])


class _Held:
    __module__ = "cudf.core"
    _PASSED = ("columns", "index", "name", "ndim", "shape")

    def __init__(self, held):
        self._held = held

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")

    def __iter__(self):
        raise TypeError("It is not iterable.")

    def __getattr__(self, name):
        if name in self._PASSED:
            return getattr(self._held, name)
        raise AttributeError(name)

    @property
    def iloc(self):
        return _Places(self._held)

    def astype(self, dtype):
        return cudf.from_pandas(self._held.astype(dtype))

    def to_cupy(self, na_value):
        return _to_device(self._held.fillna(na_value))

    def to_pandas(self):
        copied_bytes.append(8 * self._held.size)
        return self._held.copy()


class Series(_Held):
    __module__ = "cudf.core"

    def __init__(self, data, index=None):
        super().__init__(pd.Series(data, index=index))

    @property
    def dtype(self):
        return _dtype(self._held.dtype)

    @property
    def cat(self):
        return SimpleNamespace(codes=Series(self._held.cat.codes), categories=_Held(self._held.cat.categories))


class DataFrame(_Held):
    __module__ = "cudf.core"

    def __init__(self, data, index=None, columns=None):
        super().__init__(pd.DataFrame(data, index=index, columns=columns))

    @property
    def dtypes(self):
        return pd.Series([_dtype(dtype) for dtype in self._held.dtypes], dtype=object)


cudf.Series, cudf.DataFrame = Series, DataFrame
cudf.from_pandas = lambda held: (Series if held.ndim == 1 else DataFrame)(held)


def _launcher(name):
    def launch(self, *arguments):
        result = getattr(CpuDevice, name)(self, *(map_arrays(_operand, argument) for argument in arguments))
        return map_arrays(DeviceArray, result)

    return launch


class StandInDevice(CpuDevice):
    """Its kernels take device arrays only."""

    name, xp = "cuda", cupy

    def put(self, array):
        return DeviceArray(np.require(_unwrap(cupy.asarray(array)), requirements="CW"))

    encode, grow_trees, score_sets = map(_launcher, ("encode", "grow_trees", "score_sets"))
    tally, tally_oob, add_importance = map(_launcher, ("tally", "tally_oob", "add_importance"))


@contextmanager
def standing_in():
    """Run as if this machine had CuPy, cuDF and a GPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setitem(sys.modules, "cudf", cudf)
        patch.setattr(base, "why_unavailable", lambda backend: None)
        patch.setattr(base, "open_device", lambda backend, _: (CpuDevice if backend == "cpu" else StandInDevice)(1))
        yield
