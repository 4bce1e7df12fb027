"""What an argument may be. The estimators check by these rules, and the command line reads by them."""

import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuforest.common.errors import ParameterError, option


class Allowed(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]
    form: Literal["word", "list", "pairs", None] = "word"  # how it is typed at a shell, if it can be
    each: Sequence["Allowed"] = ()  # what the items or the pairs' values may be, if not any text


def _is_number(value: Any, kind: type = numbers.Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: float = math.inf) -> Allowed:
    description = f"a whole number from {low:,}" + (f" to {high:,}" if high < math.inf else " up")
    return Allowed(description, lambda value: _is_number(value, numbers.Integral) and low <= value <= high)


def exactly(*choices: str | None) -> list[Allowed]:
    def allow(choice: str | None) -> Allowed:
        return Allowed(repr(choice), lambda value: isinstance(value, type(choice)) and value == choice)

    return [allow(choice) for choice in choices]


def instance(description: str, kind: Any) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, kind), None)


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def collection(description: str, form: Literal["list", None] = None) -> Allowed:
    """Its contents are checked against the data."""
    return Allowed(description, _is_collection, form)


def mapping(description: str, values: Sequence[Allowed]) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, Mapping), "pairs", values)


def list_of(description: str, item: Allowed) -> Allowed:
    def accepts(value: Any) -> bool:
        return np.ndim(value) == 1 and len(value) > 0 and all(map(item.accepts, value))

    return Allowed(description, accepts, "list", [item])


NONE = exactly(None)
FRACTION = Allowed("a fraction above 0 and at most 1.0", lambda value: _is_number(value) and 0 < value <= 1)
LEVEL = Allowed("a fraction between 0 and 1", lambda value: _is_number(value) and 0 < value < 1)
NOT_NEGATIVE = Allowed("a number from 0 up", lambda value: _is_number(value) and 0 <= value < math.inf)
POSITIVE = Allowed("a number above 0", lambda value: _is_number(value) and 0 < value < math.inf)
FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
CORES = Allowed("a whole number other than 0", lambda value: _is_number(value, numbers.Integral) and value != 0)
PATH = Allowed("a path", lambda value: isinstance(value, str | os.PathLike))
COLUMN = Allowed("a column's name or position", lambda value: isinstance(value, str) or whole(0).accepts(value), None)
SEED = [whole(0), instance("a NumPy generator", np.random.RandomState | np.random.Generator), *NONE]


def is_named(value: Any, name: str) -> bool:
    """Equality for a parameter that may also be an array."""
    return isinstance(value, str) and value == name


def describe(allowed: Sequence[Allowed]) -> str:
    *others, last = dict.fromkeys(each.description for each in allowed)
    return f"{', '.join(others)}{' or ' if others else ''}{last}"


def check_value(name: str, value: Any, allowed: Sequence[Allowed]) -> None:
    if not any(each.accepts(value) for each in allowed):
        raise ParameterError(f"{option(name)} must be {describe(allowed)}, not {value!r}.")
