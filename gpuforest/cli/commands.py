"""The commands that fit a model or use one."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
import pandas as pd

import gpuforest
from gpuforest.cli.data import read_classes, read_costs, read_examples, read_features, read_options
from gpuforest.cli.errors import UsageError
from gpuforest.cli.estimators import check_options, make_estimator
from gpuforest.cli.writing import check_outputs, table_suffixes, write_table
from gpuforest.estimators.base import Model
from gpuforest.inputs.files.text import open_table


def fit(args: Namespace) -> None:
    """Fit a forest, save it, and print its summary."""
    check_options(args)
    check_outputs([args.output, getattr(args, "checkpoint", None)], [args.data, args.codata, args.costs])
    examples = read_examples(args)
    model = make_estimator(args, examples)
    with _on_cluster(args.scheduler):
        model.fit(examples.X, examples.y, examples.sample_weight, examples.groups)
    model.save(args.output)
    print(model.summary())


def evaluate(args: Namespace) -> None:
    """Cross-validate a fit."""
    check_options(args)
    examples = read_examples(args)
    model = make_estimator(args, examples)
    with _on_cluster(args.scheduler):
        table = gpuforest.evaluate(
            model,
            examples.X,
            examples.y,
            n_folds=args.n_folds,
            sample_weight=examples.sample_weight,
            groups=examples.groups,
        )
    if args.json:
        print(json.dumps(table.astype(object).where(np.isfinite(table), None).to_dict("index"), indent=2))
    else:
        print(table.to_string(float_format="{:.4f}".format, index_names=False))


def predict(args: Namespace) -> None:
    """Write each row's class and class probabilities."""
    check_outputs([args.output], [args.model, args.data, args.costs])
    if args.output is not None:
        table_suffixes(args.output)
    _, forest = _load(args.model)
    forest.set_params(n_jobs=getattr(args, "n_jobs", None))  # The machine that fitted it had other cores.
    labels = forest.predictor_.labels
    aim = getattr(args, "objective", None) if args.costs is None else read_costs(args, labels.order)
    if (args.latent or aim is not None) and not isinstance(forest, gpuforest.OrdinalForestClassifier):
        raise ValueError(f"--latent, --objective and --costs need an ordinal forest, and {args.model} is unordered.")
    table = open_table(args.data, read_options(args))
    table.require("--keep", args.keep)
    X = read_features(table, forest, args.keep)

    columns = {} if table.row_names is None else {"row": table.row_names}
    results = {"prediction": forest.predict(X) if aim is None else forest.predict(X, objective=aim)}
    probabilities = forest.predict_proba(X)[:, np.argsort(labels.sorting)]
    results |= {f"p_{label}": column for label, column in zip(labels.observed, probabilities.T, strict=True)}
    if args.latent:
        results["latent"] = forest.predict_latent(X)
    if clashes := [name for name in args.keep if name in columns or name in results]:
        raise ValueError(f"--keep {clashes[0]}: the output has a column of that name already. Rename it in the file.")
    kept = {name: table.verbatim(name) for name in args.keep}
    write_table(pd.DataFrame({**columns, **kept, **results}), args.output)


def report(args: Namespace) -> None:
    """Draw a model on one self-contained HTML page."""
    if args.target is not None and args.data is None:
        raise UsageError("--target needs --data.")
    check_outputs([args.output], [args.model, args.data])
    from gpuforest.report import write_report

    model, forest = _load(args.model)
    X = y = None
    if args.data is not None:
        table = open_table(args.data, read_options(args))
        y = None if args.target is None else read_classes(table, args.target, forest)
        X = read_features(table, forest, [args.target])
    write_report(model, args.output, X=X, y=y)


def _load(path: str) -> tuple[Any, Any]:
    """A saved model, and the forest in it that predicts."""
    model = gpuforest.load(path)
    if not isinstance(model, Model):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is not a classifier. Use it from Python.")
    return model, getattr(model, "forest_", model)


@contextmanager
def _on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach --scheduler {address}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
