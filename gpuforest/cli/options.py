"""The estimators' parameters as flags, built from their declarations."""

import argparse
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from gpuforest.common.errors import UsageError, flag
from gpuforest.common.rules import FLAG, Allowed
from gpuforest.estimators.base import Model
from gpuforest.estimators.guided import CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.parameters import Parameter, parameters_of
from gpuforest.estimators.plain import ForestClassifier


def _own(kind: type, *left_out: str) -> dict[str, Parameter]:
    return {name: each for name, each in parameters_of(kind).items() if name not in (*parameters_of(Model), *left_out)}


# By option. Both the ordinal and the co-data forest have an n_permutations, and --groups is a column already.
RUN_OPTIONS = {name: each for name, each in parameters_of(Model).items() if name != "group_column"}
PLAIN_OPTIONS = _own(ForestClassifier)
FOREST_OPTIONS = _own(OrdinalForestClassifier)
_RENAMED = {"screening_permutations": "n_permutations", "relation": "relations"}
CODATA_OPTIONS = {
    {name: option for option, name in _RENAMED.items()}.get(name, name): each
    for name, each in _own(CoDataForestClassifier, "codata", "forest").items()
}


def value_reader(allowed: Sequence[Allowed]) -> Callable[[str], Any]:
    """Reads text as the first of a whole number, a number, a word and None that the rules accept."""

    def read(text: str) -> Any:
        readings: list[Any] = []
        for convert in (int, float, str, {"none": None, "None": None}.__getitem__):
            with suppress(ValueError, KeyError):
                readings.append(convert(text))
        for value in readings:
            if any(each.accepts(value) for each in allowed if each.form == "word"):
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not one of: {_describe(allowed)}")

    return read


def _describe(allowed: Sequence[Allowed]) -> str:
    return ", ".join(
        dict.fromkeys(each.description.strip("'").replace("None", "none") for each in allowed if each.form == "word")
    )


def _item_reader(declared: Parameter, many: Allowed) -> Callable[[str], Any]:
    """One of an option's several values: an item, a NAME=VALUE pair, or a word that stands alone."""

    def read(text: str) -> Any:
        name, _, value = text.rpartition("=")
        if many.form == "list":
            return value_reader(declared.allowed)(text) if many.each else text
        if name:
            return name, value_reader(many.each)(value)
        with suppress(argparse.ArgumentTypeError):
            return value_reader(declared.allowed)(text)
        raise argparse.ArgumentTypeError(
            f"{text!r} is not of the form {declared.metavar}, or one of: {_describe(declared.allowed)}"
        )

    return read


def _many(declared: Parameter) -> Allowed | None:
    return next((each for each in declared.allowed if each.form in ("list", "pairs")), None)


def several(metavar: str, help: str, read: Callable[[str], Any] = str) -> dict[str, Any]:
    """An option that takes several values, and may be repeated."""
    return {"nargs": "+", "action": "extend", "metavar": metavar, "type": read, "help": help}


def add_declared(group: Any, options: dict[str, Parameter]) -> None:
    """An option that is not given stays out of the namespace, so that the estimator's own default holds."""
    for option, declared in options.items():
        text = declared.help.replace("None", "none").replace("%", "%%")
        default, words = f"Default: {str(declared.default).lower()}.", _describe(declared.allowed)
        settings: dict[str, Any]
        if many := _many(declared):
            settings = several(
                declared.metavar,
                f"{text} Or one of: {words}." if words != "none" else text,
                _item_reader(declared, many),
            )
        elif list(declared.allowed) == [FLAG]:
            settings = {"action": argparse.BooleanOptionalAction, "help": f"{text} {default}"}
        else:
            settings = {
                "type": value_reader(declared.allowed),
                "metavar": declared.metavar,
                "help": f"{text} One of: {words}. {default}",
            }
        group.add_argument(flag(option), default=argparse.SUPPRESS, **settings)


def add_options(group: Any, *names: str) -> None:
    """Add some of the forests' parameters, with the values that either forest takes."""
    ordinal, plain = FOREST_OPTIONS | RUN_OPTIONS, FOREST_OPTIONS | RUN_OPTIONS | PLAIN_OPTIONS
    either = {
        name: [*ordinal[name].allowed, *(each for each in plain[name].allowed if each not in ordinal[name].allowed)]
        for name in names
    }
    add_declared(group, {name: ordinal[name]._replace(allowed=allowed) for name, allowed in either.items()})


def add_objective(group: Any) -> None:
    either = group.add_mutually_exclusive_group()
    add_options(either, "objective")
    either.add_argument("--costs", metavar="FILE", help="A table of costs as the objective: true by predicted class.")


def add_estimator_options(parser: argparse.ArgumentParser, left_out: Collection[str] = ()) -> None:
    forest = parser.add_argument_group("forest", "The defaults shown are those without --published and --unordered.")
    method = forest.add_mutually_exclusive_group()
    method.add_argument("--published", action="store_true", help="The papers' methods and defaults.")
    method.add_argument("--unordered", action="store_true", help="A plain forest, for classes that have no order.")
    add_objective(forest)
    add_options(forest, *(name for name in FOREST_OPTIONS if name not in ("objective", *left_out)))
    codata = parser.add_argument_group("co-data")
    text = (
        "A table with a row for each feature; gene sets, as a .gmt file or a long table; or an .h5ad file for its var."
    )
    codata.add_argument(
        "--codata", metavar="FILE", action="append", help=f"{text} Repeat it to give a table and gene sets."
    )
    add_declared(codata, CODATA_OPTIONS)
    running = parser.add_argument_group("running")
    add_options(running, *(name for name in RUN_OPTIONS if name != "verbose"))
    running.add_argument("--scheduler", metavar="ADDRESS", help="Run the width search on this Dask cluster.")


def given(args: argparse.Namespace, options: dict[str, Parameter]) -> dict[str, Any]:
    """The parameters that the command line sets."""
    return {
        _RENAMED.get(option, option): _value(option, getattr(args, option), declared)
        for option, declared in options.items()
        if option in args
    }


def _value(option: str, typed: Any, declared: Parameter) -> Any:
    if not (many := _many(declared)) or (many.form == "list" and not many.each):
        return typed
    alone = [item for item in typed if not isinstance(item, tuple | float | int)]
    if alone and len(typed) > 1:
        raise UsageError(f"{flag(option)} {alone[0]} cannot go with other values.")
    return dict(typed) if isinstance(typed[0], tuple) else typed[0] if len(typed) == 1 else typed
