"""Build the estimator that the options describe."""

from argparse import Namespace
from typing import Any

from gpuforest.cli.data import FitInput, as_labels, read_costs
from gpuforest.cli.options import CODATA_OPTIONS, FOREST_OPTIONS, PLAIN_OPTIONS, RUN_OPTIONS, given
from gpuforest.common.errors import ParameterError, UsageError, flag
from gpuforest.common.rules import check_value
from gpuforest.estimators.guided import PAPERS_FOREST, CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.inputs.labels import as_vector, distinct_labels, resolve_order


def check_options(args: Namespace) -> None:
    """Refuse options that do not go together, before a large file is read."""
    if args.codata is None and (idle := [option for option in CODATA_OPTIONS if option in args]):
        raise UsageError(f"{flag(idle[0])} needs --codata.")
    if args.unordered and (ordinal := _ordinal_options(args)):
        raise UsageError(f"{flag(ordinal[0])} belongs to the ordinal forest, so it cannot go with --unordered.")
    given(args, CODATA_OPTIONS)
    if args.unordered or args.codata is None:  # else the target decides which forest it is
        _check_values(args, PLAIN_OPTIONS if args.unordered else FOREST_OPTIONS)


def _ordinal_options(args: Namespace) -> list[str]:
    named = [name for name in FOREST_OPTIONS if name in args and name not in PLAIN_OPTIONS]
    return named + [name for name in ("costs", "scheduler") if getattr(args, name) is not None]


def _check_values(args: Namespace, options: dict) -> None:
    try:
        for name, value in given(args, options).items():
            check_value(name, value, options[name].allowed)
    except ParameterError as error:
        raise UsageError(error) from None


def make_estimator(args: Namespace, data: FitInput) -> Any:
    parameters, running = _forest_parameters(args, data), given(args, RUN_OPTIONS)
    ordinal = OrdinalForestClassifier.published if args.published else OrdinalForestClassifier
    make_forest: Any = ForestClassifier if args.unordered else ordinal
    if data.codata is None:
        return make_forest(**parameters, **running)
    has_two_classes = len(distinct_labels(as_vector(data.y)[0])) == 2
    if has_two_classes and not (args.published or args.unordered or _ordinal_options(args)):
        _check_values(args, PLAIN_OPTIONS)
        forest = ForestClassifier(**PAPERS_FOREST | parameters) if parameters else None
    else:
        forest = make_forest(**parameters)
    guided = CoDataForestClassifier.published if args.published else CoDataForestClassifier
    return guided(data.codata, forest=forest, **given(args, CODATA_OPTIONS), **running)


def _forest_parameters(args: Namespace, data: FitInput) -> dict[str, Any]:
    parameters = given(args, FOREST_OPTIONS)
    labels, own_order = as_vector(data.y)
    for name in ("youden_weights", "class_weight"):
        if isinstance(weights := parameters.get(name), dict):
            parameters[name] = dict(zip(as_labels(list(weights), labels, flag(name)), weights.values(), strict=True))
    if data.class_order:
        parameters["class_order"] = data.class_order
    if args.costs is not None:
        parameters["objective"] = read_costs(
            args, resolve_order(distinct_labels(labels), data.class_order or own_order)
        )
    return parameters
