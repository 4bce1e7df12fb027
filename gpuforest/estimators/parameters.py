"""Parameters are declared once, as fields with their rules and help. Checks, docstrings and flags follow."""

import dataclasses
import inspect
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, dataclass_transform

from gpuforest.common.rules import Allowed, check_value, describe

Kind = TypeVar("Kind", bound=type)


class Parameter(NamedTuple):
    default: Any
    allowed: Sequence[Allowed]
    help: str
    metavar: str


def parameter(
    allowed: Sequence[Allowed],
    help: str,
    *,
    default: Any = dataclasses.MISSING,
    kw_only: bool = True,
    metavar: str = "VALUE",
) -> Any:
    declared = Parameter(default, allowed, help, metavar)
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"parameter": declared})


def parameters_of(kind: Any) -> dict[str, Parameter]:
    return {field.name: field.metadata["parameter"] for field in dataclasses.fields(kind)}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter,))
def with_parameters(kind: Kind) -> Kind:
    """Give an estimator the `__init__` and the documentation of its parameters."""
    lines = [inspect.cleandoc(kind.__doc__ or ""), "", "Parameters", "----------"]
    dataclasses.dataclass(eq=False, repr=False)(kind)
    for name, declared in parameters_of(kind).items():
        default = "" if declared.default is dataclasses.MISSING else f"; default {declared.default!r}"
        lines += [
            f"{name} : {describe(declared.allowed)}{default}",
            *textwrap.wrap(declared.help, 110, initial_indent="    ", subsequent_indent="    "),
        ]
    kind.__doc__ = "\n".join(lines)
    return kind


def check_parameters(estimator: Any) -> None:
    for name, declared in parameters_of(estimator).items():
        check_value(name, getattr(estimator, name), declared.allowed)
