"""What users are told when something is wrong. Any other exception that escapes is a bug."""

import importlib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np


class GpuforestError(Exception):
    """Something that the user can mend. Its message says how."""


class InputError(GpuforestError, ValueError):
    """The data, a file or a model is not what the call needs."""


class InputTypeError(InputError, TypeError):
    """An argument is the wrong kind of thing."""


class ParameterError(InputError):
    """A parameter is wrong, whatever the data."""


class UsageError(ParameterError):
    """The command line is wrong, whatever the files hold."""


class NotEnoughMemoryError(InputError, MemoryError):
    """The work would need more memory than is available."""


class MissingExtraError(GpuforestError, ImportError):
    """An optional package is not installed."""


class BackendUnavailableError(GpuforestError, RuntimeError):
    """The back end that was asked for cannot run on this machine."""


class ClusterError(GpuforestError, ConnectionError):
    """The Dask cluster cannot do the search."""


class DataWarning(UserWarning):
    """The data may not be what was meant."""


class UnseenLevelWarning(DataWarning):
    """A text column has a level that the model does not know."""

    column: str


class UnguidedWarning(UserWarning):
    """The co-data had nothing to say, so the result is the base forest."""


class FallbackWarning(UserWarning):
    """The work ran on the CPU, though there is a GPU. The result is the same."""


def warn(warning: Warning) -> None:
    """Issue a warning from the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("gpuforest."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def listed(items: Iterable[Any], most: int = 10) -> str:
    """Items for a message."""
    items = list(items)
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items[:most]]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def install_hint(extra: str) -> str:
    return f"In a clone of gpuforest, run pip install '.[{extra}]'"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"This needs {module}. {install_hint(extra)}") from error


_NO_VALUE: Any = object()
_AT_A_SHELL = {
    "X": "the data",
    "y": "the target",
    "relations": "--relation",
    "group_column": "--groups",
    "screening_": "the summary",
}
_shells: list[None] = []


@contextmanager
def speaking_in_flags() -> Iterator[None]:
    """Within this, messages name the command line's flags in place of Python's parameters."""
    _shells.append(None)
    try:
        yield
    finally:
        _shells.pop()


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(name: str, value: Any = _NO_VALUE) -> str:
    """A parameter, and perhaps its value, as this user would write it."""
    if not _shells:
        return name if value is _NO_VALUE else f"{name}={value!r}"
    written = _AT_A_SHELL.get(name) or flag(f"no_{name}" if value is False else name)
    return written if value is _NO_VALUE or isinstance(value, bool) else f"{written} {value}"


def advice(in_python: str, at_a_shell: str = "") -> str:
    """The one of two wordings that this user can follow."""
    return at_a_shell if _shells else in_python
