"""What each estimator parameter may be."""

import math
import numbers
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuforest.backends import BACKENDS
from gpuforest.common.limits import MAX_SETS
from gpuforest_kernels.records import COUNT_MASK, MAX_TREES


class Allowed(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]


def _is_number(value: Any, kind: type = numbers.Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: float = math.inf) -> Allowed:
    description = f"a whole number from {low:,}" + (f" to {high:,}" if high < math.inf else " up")
    return Allowed(description, lambda value: _is_number(value, numbers.Integral) and low <= value <= high)


def exactly(*choices: str | None) -> list[Allowed]:
    def allow(choice: str | None) -> Allowed:
        return Allowed(repr(choice), lambda value: isinstance(value, type(choice)) and value == choice)

    return [allow(choice) for choice in choices]


FRACTION = Allowed("a fraction above 0 and at most 1.0", lambda value: _is_number(value) and 0 < value <= 1)
NOT_NEGATIVE = Allowed("a number from 0 up", lambda value: _is_number(value) and 0 <= value < math.inf)
FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
_GENERATOR = Allowed("a NumPy generator", lambda value: isinstance(value, np.random.RandomState | np.random.Generator))
_CORES = Allowed("a whole number other than 0", lambda value: _is_number(value, numbers.Integral) and value != 0)

RUN_RULES = {
    "backend": exactly("auto", *BACKENDS),
    "n_jobs": [_CORES, *exactly(None)],
    "random_state": [whole(0), _GENERATOR, *exactly(None)],
    "verbose": [FLAG, whole(0), *exactly(None)],
}
FOREST_RULES = RUN_RULES | {
    "n_estimators": [whole(1, MAX_TREES)],
    "max_features": [whole(1), FRACTION, *exactly("sqrt", "ceil_sqrt", "log2", None)],
    "min_node_size": [whole(1)],
    "max_depth": [whole(1), *exactly(None)],
    "replace": [FLAG],
    "max_samples": [whole(1, COUNT_MASK), FRACTION, *exactly("auto", None)],
    "importance": exactly("brier", "accuracy", None),
}
ORDINAL_RULES = FOREST_RULES | {
    "n_estimators": FOREST_RULES["n_estimators"] + exactly("auto"),
    "max_features": FOREST_RULES["max_features"] + exactly("auto"),
    "min_node_size": FOREST_RULES["min_node_size"] + exactly("auto"),
    "importance": exactly("rps", "accuracy", None),
    "decision": exactly("optimal", "vote", "argmax"),
    "calibrate": [FLAG],
    "merge_copies": [FLAG],
    "search": exactly("auto", "full", "shared", "none"),
    "n_sets": [whole(1, MAX_SETS)],
    "n_prior_estimators": [whole(1, MAX_TREES)],
    "n_best_sets": [whole(1)],
    "n_permutations": [whole(1, 1_000_000)],
    "always_permute": [FLAG],
    "checkpoint": [Allowed("a path", lambda value: isinstance(value, str | os.PathLike)), *exactly(None)],
}


def check_value(name: str, value: Any, allowed: list[Allowed]) -> None:
    if not any(option.accepts(value) for option in allowed):
        *others, last = (option.description for option in allowed)
        raise ValueError(f"{name} must be {', '.join(others)}{' or ' if others else ''}{last}, not {value!r}.")


def check_parameters(estimator: Any, rules: dict[str, list[Allowed]]) -> None:
    for name, allowed in rules.items():
        check_value(name, getattr(estimator, name), allowed)
