"""A strict stand-in for cuDF, on whatever `cupy` there is.

It offers only calls that the real library has, and refuses implicit conversion to NumPy as that does.
"""

from types import ModuleType, SimpleNamespace

import pandas as pd

cudf = ModuleType("cudf")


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
        import cupy

        return cupy.asarray(self._held.fillna(na_value).to_numpy())

    def to_pandas(self):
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
