"""The commands that fit many models to answer a question."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import pandas as pd

from gpuforest.analysis import assessment, evaluation
from gpuforest.analysis import effects as directions
from gpuforest.analysis.selection import StableFeatureSelector, TopFeatureSelector
from gpuforest.cli.commands import fitting
from gpuforest.cli.estimators import check_options
from gpuforest.cli.options import RUN_OPTIONS, given
from gpuforest.cli.output import check_outputs, note, save_plot, show_table
from gpuforest.common.errors import UsageError, flag
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.parameters import parameters_of
from gpuforest.estimators.plain import ForestClassifier
from gpuforest.inputs.files.writing import write_table

RIVALS: dict[str, Any] = {
    "default": OrdinalForestClassifier,
    "published": OrdinalForestClassifier.published,
    "unordered": ForestClassifier,
}
STABLE_OPTIONS = {
    name: parameters_of(StableFeatureSelector)[name] for name in ("false_positives", "threshold", "n_pairs")
}
TOP_OPTIONS = {name: parameters_of(TopFeatureSelector)[name] for name in ("k", "by", "n_rounds")}


def _run(args: Namespace, analysis: Callable[..., Any], **options: Any) -> Any:
    check_options(args)
    check_outputs(args, tables=["output", "predictions"])
    with fitting(args) as (model, data):
        return analysis(model, data.X, data.y, n_folds=args.n_folds, **data.keywords, **options)


def evaluate(args: Namespace) -> None:
    table, predictions = _run(args, evaluation.evaluate, n_repeats=args.n_repeats, return_predictions=True)
    if args.predictions:
        write_table([predictions], args.predictions)
    show_table(args, table)


def compare(args: Namespace) -> None:
    def among_rivals(model: Any, *arguments: Any, **options: Any) -> pd.DataFrame:
        rivals = {name: RIVALS[name](**given(args, RUN_OPTIONS)) for name in args.against}
        return evaluation.compare({"model": model} | rivals, *arguments, **options)

    table = _run(args, among_rivals, n_repeats=args.n_repeats)
    save_plot(args, lambda plot, ax: plot.comparison(table, ax=ax))
    show_table(args, table)


def assess(args: Namespace) -> None:
    table = _run(args, assessment.assess_features, features=args.features)
    save_plot(args, lambda plot, ax: plot.assessment(table, ax=ax))
    show_table(args, table)


def effects(args: Namespace) -> None:
    table = _run(args, directions.effects, features=args.features)
    save_plot(args, lambda plot, ax: plot.effects(table, ax=ax))
    show_table(args, table)


def select(args: Namespace) -> None:
    check_options(args)
    is_top, options = "k" in args, given(args, STABLE_OPTIONS | TOP_OPTIONS)
    kind = TopFeatureSelector if is_top else StableFeatureSelector
    if idle := [name for name in options if name not in parameters_of(kind)]:
        raise UsageError(f"{flag(idle[0])} {'cannot go with' if is_top else 'needs'} --k.")
    check_outputs(args, tables=["output"])
    with fitting(args) as (model, data):
        selector = kind(model, **options).fit(data.X, data.y, **data.keywords)
    table = selector.table()
    save_plot(args, lambda plot, ax: plot.selection(selector, ax=ax))
    note(f"Kept {table['kept'].sum():,} of {len(table):,} features.", args.verbose)
    show_table(args, table if args.output else table[table["kept"]].drop(columns="kept"))
