"""The estimators' parameters as flags, taken from their signatures, rules and docstrings."""

import argparse
import inspect
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier
from gpuforest.cli.errors import flag
from gpuforest.codata.sources import RELATIONS
from gpuforest.estimators.guided import CODATA_RULES
from gpuforest.estimators.parameters import FLAG, FOREST_RULES, ORDINAL_RULES, RUN_RULES, Allowed, exactly
from gpuforest.model.objectives import OBJECTIVES


def _parameters(kind: type, *left_out: str) -> list[str]:
    return [name for name in inspect.signature(kind).parameters if name not in (*RUN_RULES, *left_out)]


# Each maps an option to its parameter. Both estimators have an n_permutations.
RUN_OPTIONS = {name: name for name in RUN_RULES}
FOREST_OPTIONS = {name: name for name in _parameters(OrdinalForestClassifier)}
PLAIN_OPTIONS = _parameters(ForestClassifier)
CODATA_OPTIONS = {
    {"n_permutations": "screening_permutations", "relations": "relation"}.get(name, name): name
    for name in _parameters(CoDataForestClassifier, "codata", "forest")
}


def value_reader(allowed: list[Allowed]) -> Callable[[str], Any]:
    """Reads text as the first of a whole number, a number, a word and None that the rules accept."""

    def read(text: str) -> Any:
        readings: list[Any] = []
        for convert in (int, float, str, {"none": None, "None": None}.__getitem__):
            with suppress(ValueError, KeyError):
                readings.append(convert(text))
        for value in readings:
            if any(option.accepts(value) for option in allowed):
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not one of: {_describe(allowed)}")

    return read


def _describe(allowed: list[Allowed]) -> str:
    words = (option.description.strip("'").replace("None", "none") for option in allowed)
    return ", ".join(dict.fromkeys(word for word in words if "NumPy" not in word))


def _weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(weight)
    raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=NUMBER")


def _youden_weight(text: str) -> Any:
    return text if text in ("equal", "proportional") else _weight(text)


def _relation(text: str) -> Any:
    source, _, shape = text.rpartition("=")
    value_reader(exactly(*RELATIONS))(shape)
    return (source, shape) if source else shape


def several(metavar: str, help: str, read: Callable[[str], Any] = str) -> dict[str, Any]:
    """An option that takes several values, and may be repeated."""
    return {"nargs": "+", "action": "extend", "metavar": metavar, "type": read, "help": help}


# The parameters that are not single values with a rule.
_SPECIAL: dict[str, dict[str, Any]] = {
    "class_order": several("LABEL", "The labels, lowest first, with spaces or commas between them."),
    "youden_weights": several("LABEL=WEIGHT", "Or equal (the default), or proportional.", _youden_weight),
    "feature_weights": several("COLUMN=WEIGHT", "Relative chances of being a candidate. Others have 1.", _weight),
    "always_split": several("COLUMN", "Candidates at every node."),
    "checkpoint": {"metavar": "FILE", "help": "Keep the search's progress here, and resume from it."},
    "objective": {
        "choices": OBJECTIVES,
        "metavar": "NAME",
        "help": f"What the decision aims for. One of: {', '.join(OBJECTIVES)}.",
    },
    "relation": several("SOURCE=SHAPE", f"Or one SHAPE for all. One of: {', '.join(RELATIONS)}.", _relation),
    "gamma": several(
        "GAMMA",
        "Drop features whose expected use is below GAMMA times the average. Several numbers, or tune, are compared.",
        value_reader([rule for rule in CODATA_RULES["gamma"] if "list" not in rule.description]),
    ),
}


# The docstrings have no sentence of their own for these.
_UNDOCUMENTED = {
    "n_sets": "Class-width sets to try.",
    "n_prior_estimators": "Trees that score each set.",
    "n_best_sets": "Best sets to average.",
    "n_permutations": "Rankings of the widths to choose each set's from.",
    "always_permute": "Use --n-permutations for few classes too.",
}


def _documented(kind: type, options: dict[str, str]) -> dict[str, str]:
    """The sentences under each single parameter in a class's docstring."""
    entries = re.findall(r"^(\w+) :.*((?:\n {4}.*)*)", inspect.getdoc(kind) or "", re.MULTILINE)
    flags = {name: flag(option) for option, name in options.items()}
    return {
        name: re.sub(r"`(\w+)`", lambda found: flags.get(found[1], found[1]), " ".join(text.split()))
        for name, text in entries
    }


def _add(group: Any, kind: type, options: dict[str, str], rules: dict[str, list[Allowed]]) -> None:
    """An option that is not given stays out of the namespace, so that the estimator's own default holds."""
    parameters, texts = inspect.signature(kind).parameters, _documented(kind, options)
    for option, name in options.items():
        text, default = (
            texts.get(name) or _UNDOCUMENTED.get(option, ""),
            f"Default: {str(parameters[name].default).lower()}.",
        )
        if option in _SPECIAL:
            settings = _SPECIAL[option]
        elif rules[name] == [FLAG]:
            settings = {"action": argparse.BooleanOptionalAction, "help": f"{text} {default}"}
        else:
            help = f"{text} One of: {_describe(rules[name])}. {default}"
            settings = {"type": value_reader(rules[name]), "metavar": "VALUE", "help": help}
        group.add_argument(flag(option), default=argparse.SUPPRESS, **settings)


def add_options(group: Any, *names: str) -> None:
    """Add some of the ordinal forest's parameters."""
    rules = ORDINAL_RULES | {"importance": ORDINAL_RULES["importance"] + FOREST_RULES["importance"]}
    _add(group, OrdinalForestClassifier, {name: name for name in names}, rules)


def add_objective(group: Any) -> None:
    either = group.add_mutually_exclusive_group()
    add_options(either, "objective")
    either.add_argument("--costs", metavar="FILE", help="A table of costs as the objective: true by predicted class.")


def add_estimator_options(parser: argparse.ArgumentParser, left_out: Collection[str] = ()) -> None:
    forest = parser.add_argument_group("forest", "The defaults shown are those without --published and --unordered.")
    method = forest.add_mutually_exclusive_group()
    method.add_argument("--published", action="store_true", help="The paper's method and defaults.")
    method.add_argument("--unordered", action="store_true", help="A plain forest, for classes that have no order.")
    add_objective(forest)
    add_options(forest, *(name for name in FOREST_OPTIONS if name not in ("objective", *left_out)))
    codata = parser.add_argument_group("co-data")
    codata.add_argument("--codata", metavar="FILE", help="A row for each feature and a column for each source.")
    _add(codata, CoDataForestClassifier, CODATA_OPTIONS, CODATA_RULES)
    running = parser.add_argument_group("running")
    add_options(running, *(name for name in RUN_OPTIONS if name != "verbose"))
    running.add_argument("--scheduler", metavar="ADDRESS", help="Run the width search on this Dask cluster.")


def given(args: argparse.Namespace, options: dict[str, str]) -> dict[str, Any]:
    """The parameters that the command line sets."""
    return {name: getattr(args, option) for option, name in options.items() if option in args}
