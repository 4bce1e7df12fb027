"""The commands that fit a model or use one."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
import pandas as pd

from gpuforest.cli.data import FitInput, Part, parts_to_predict, read_costs, read_fit_input, read_roles
from gpuforest.cli.estimators import check_options, make_estimator
from gpuforest.cli.output import check_outputs, save_plot
from gpuforest.common.errors import InputError, UsageError, import_extra
from gpuforest.estimators.base import Model
from gpuforest.estimators.guided import CoDataForestClassifier
from gpuforest.estimators.ordinal import OrdinalForestClassifier
from gpuforest.estimators.saving import load
from gpuforest.inputs.files.writing import write_table
from gpuforest.model.explanation import Explanation


@contextmanager
def fitting(args: Namespace) -> Iterator[tuple[Any, FitInput]]:
    """The estimator and the data that the options describe, with any cluster in force."""
    data = read_fit_input(args)
    model = make_estimator(args, data)
    if args.scheduler is None:
        yield model, data
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(args.scheduler)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach --scheduler {args.scheduler}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield model, data


def fit(args: Namespace) -> None:
    check_options(args)
    check_outputs(args, others=["output", "checkpoint"])
    with fitting(args) as (model, data):
        model.fit(data.X, data.y, **data.keywords)
    model.save(args.output, args.training_rows)
    print(model.summary())


def predict(args: Namespace) -> None:
    if args.by_class and args.interval is None:
        raise UsageError("--by-class needs --interval.")
    check_outputs(args, tables=["output"])
    forest = _load(args)[1]
    labels = forest.records()[0].predictor.labels
    aim = getattr(args, "objective", None) if args.costs is None else read_costs(args, labels.order)
    needs_order = args.latent or args.cumulative or args.interval or aim is not None
    if needs_order and not isinstance(forest, OrdinalForestClassifier):
        raise InputError(
            "--latent, --cumulative, --interval, --objective and --costs need an ordinal forest, "
            f"and {args.model} is unordered."
        )

    def results(X: Any) -> dict[str, Any]:
        answers = forest.predict_together(X, aim, args.interval, args.by_class)
        found = {"prediction": answers.classes}
        found |= {f"p_{label}": answers.probabilities[:, k] for k, label in enumerate(labels.observed)}
        if args.cumulative:
            found |= {f"p_at_least_{k}": own for k, own in zip(labels.observed[1:], answers.cumulative.T, strict=True)}
        if answers.interval:
            found["lowest"], found["highest"] = answers.interval
        return found | ({"latent": answers.latent} if args.latent else {})

    _write_rows(args, forest, results)


def explain(args: Namespace) -> None:
    check_outputs(args, tables=["output"])
    forest = _load(args)[1]
    first: list[Explanation] = []

    def results(X: Any) -> dict[str, Any]:
        found = forest.explain(X)
        first[:] = first or [found]
        values = np.concatenate(
            [np.broadcast_to(found.base_value, found.score.shape)[:, None], found.score[:, None], found.values], axis=1
        )
        names = ["base_value", "score", *(f"shap_{name}" for name in found.feature_names)]
        names = names if found.classes is None else [f"{name}_{label}" for name in names for label in found.classes]
        return dict(zip(names, values.reshape(len(values), -1).T, strict=True))

    _write_rows(args, forest, results)
    save_plot(
        args,
        lambda plot, ax: (plot.waterfall if len(first[0].score) == 1 else plot.explanation_summary)(first[0], ax=ax),
    )


def _write_rows(args: Namespace, forest: Model, results: Callable[[Any], dict[str, Any]]) -> None:
    """Write some results for each row of the data, a part at a time."""

    def frame(part: Part) -> pd.DataFrame:
        columns = {} if part.names is None else {"row": part.names}
        kept, found = {name: part.verbatim("--keep", name) for name in args.keep}, results(part.X)
        if clashes := [name for name in kept if name in columns or name in found]:
            raise InputError(
                f"--keep {clashes[0]}: the output has a column of that name already. Rename it in the file."
            )
        return pd.DataFrame({**columns, **kept, **found})

    write_table(
        map(frame, parts_to_predict(args, forest.records()[0].predictor.encoder.schema, args.keep)), args.output
    )


def report(args: Namespace) -> None:
    if args.data is None and args.target is not None:
        raise UsageError("--target needs --data.")
    if args.target is None and (args.refit or args.sample_weight or args.groups):
        raise UsageError("--refit, --sample-weight and --groups need --data and --target.")
    check_outputs(args, others=["output"])
    from gpuforest.report import write_report

    model, X, roles = _load(args)[0], None, {}
    if args.data is not None:
        others = [args.target, args.sample_weight, args.groups]
        part = next(parts_to_predict(args, model.records()[0].predictor.encoder.schema, others, whole=True))
        X, roles = part.X, read_roles(args, part, model.classes_)
    write_report(model, args.output, X, roles.pop("target", None), refit=args.refit, **roles)


def _load(args: Namespace) -> tuple[Any, Any]:
    """A saved model, and the forest in it that predicts."""
    model = load(args.model)
    if not isinstance(model, Model):
        raise InputError(f"{args.model} holds a {type(model).__name__}, which is not a classifier. Use it from Python.")
    forest = vars(model)["forest_"] if isinstance(model, CoDataForestClassifier) else model
    for each in (model, forest):  # The machine that fitted it had other cores, and perhaps a card.
        each.set_params(n_jobs=getattr(args, "n_jobs", None), backend="cpu" if each.backend == "cpu" else "auto")
    return model, forest
