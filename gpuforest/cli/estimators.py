"""Build the estimator that the options describe."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from gpuforest import CoDataForestClassifier, ForestClassifier, OrdinalForestClassifier
from gpuforest.cli.data import Examples, as_labels, read_costs
from gpuforest.cli.errors import UsageError, flag, with_flags
from gpuforest.cli.options import CODATA_OPTIONS, FOREST_OPTIONS, PLAIN_OPTIONS, RUN_OPTIONS, given
from gpuforest.estimators.parameters import FOREST_RULES, ORDINAL_RULES, check_value
from gpuforest.inputs.labels import as_vector, resolve_order


def check_options(args: Namespace) -> None:
    """Refuse options that do not go together, before a large file is read."""
    if args.codata is None and (idle := [option for option in CODATA_OPTIONS if option in args]):
        raise UsageError(f"{flag(idle[0])} needs --codata.")
    parameters = given(args, FOREST_OPTIONS)
    ordinal = [name for name in parameters if name not in PLAIN_OPTIONS]
    ordinal += [name for name in ("costs", "scheduler") if getattr(args, name) is not None]
    if args.unordered and ordinal:
        raise UsageError(f"{flag(ordinal[0])} belongs to the ordinal forest, so it cannot go with --unordered.")
    rules = FOREST_RULES if args.unordered else ORDINAL_RULES
    try:
        for name in filter(rules.__contains__, parameters):
            check_value(name, parameters[name], rules[name])
    except ValueError as error:
        raise UsageError(with_flags(str(error))) from None
    for option in ("youden_weights", "relation", "gamma"):
        values = getattr(args, option, ())
        if len(values) > 1 and (words := [value for value in values if isinstance(value, str)]):
            raise UsageError(f"{flag(option)} {words[0]} cannot go with other values.")


def make_estimator(args: Namespace, examples: Examples) -> Any:
    parameters, running = _forest_parameters(args, examples), given(args, RUN_OPTIONS)
    ordinal = OrdinalForestClassifier.published if args.published else OrdinalForestClassifier
    make_forest: Any = ForestClassifier if args.unordered else ordinal
    if examples.codata is None:
        return make_forest(**parameters, **running)
    guidance = given(args, CODATA_OPTIONS)
    if "relations" in guidance:
        guidance["relations"] = _word_or_pairs(guidance["relations"])
    if len(guidance.get("gamma", ())) == 1:
        guidance["gamma"] = guidance["gamma"][0]
    is_papers_case = examples.y.nunique() == 2 and not (parameters or args.published or args.unordered)
    forest = None if is_papers_case else make_forest(**parameters)
    return CoDataForestClassifier(examples.codata, forest=forest, **guidance, **running)


def _word_or_pairs(values: list[Any]) -> Any:
    return values[0] if isinstance(values[0], str) else dict(values)


def _forest_parameters(args: Namespace, examples: Examples) -> dict[str, Any]:
    parameters = given(args, FOREST_OPTIONS)
    labels, own_order = as_vector(examples.y)
    for name in parameters.keys() & {"feature_weights", "youden_weights"}:
        parameters[name] = _word_or_pairs(parameters[name])
    if isinstance(weights := parameters.get("youden_weights"), dict):
        keys = as_labels(list(weights), labels, "--youden-weights")
        parameters["youden_weights"] = dict(zip(keys, weights.values(), strict=True))
    if examples.class_order:
        parameters["class_order"] = examples.class_order
    if args.costs is not None:
        order = resolve_order(np.asarray(pd.unique(labels)), examples.class_order or own_order)
        parameters["objective"] = read_costs(args, order)
    return parameters
