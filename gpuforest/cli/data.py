"""From the files that a command names to the arguments of `fit` and `predict`."""

import re
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuforest.cli.errors import UsageError, flag
from gpuforest.inputs import listed
from gpuforest.inputs.columns import level_name
from gpuforest.inputs.files.cells import NUMBER, Kind, ReadOptions, typed_column
from gpuforest.inputs.files.table import Table, naming
from gpuforest.inputs.files.text import open_table
from gpuforest.inputs.labels import place_in


class Examples(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    sample_weight: pd.Series | None
    groups: pd.Series | None
    class_order: list[Any] | None
    codata: pd.DataFrame | None


def read_options(args: Namespace) -> ReadOptions:
    try:
        return ReadOptions(**{each.name: getattr(args, each.name) for each in fields(ReadOptions) if each.name in args})
    except ValueError as error:
        raise UsageError(error) from None


def _side_options(args: Namespace) -> ReadOptions:
    """A second file shares the data's spelling of values, but has a layout of its own."""
    return replace(read_options(args), delimiter=None, skip_rows=None, skip_footer=0)


def read_examples(args: Namespace) -> Examples:
    given = vars(args)
    roles = {role: given[role] for role in ("target", "sample_weight", "groups") if given.get(role) is not None}
    if len(set(roles.values())) < len(roles):
        raise UsageError(f"{' and '.join(map(flag, roles))} must name different columns.")
    table = open_table(args.data, read_options(args))
    codata = None if given.get("codata") is None else open_table(args.codata, _side_options(args))
    for role, name in roles.items():
        table.require(flag(role), [name])
    for option in ("drop", "categorical"):
        table.require(flag(option), [name for name in given.get(option, ()) if not codata or name not in codata.names])

    order = given.get("class_order")
    if order and len(order) == 1:
        order = order[0].split(",")
    kinds = table.kinds()
    # Labels such as 1, 2 and 3+ would otherwise be refused as faulty numbers.
    has_words = any(not re.fullmatch(f"{NUMBER}|(?i:true|false)", label.strip()) for label in order or ())
    role_kinds: dict[str, Kind] = {
        "target": "text" if has_words and table.is_text(args.target) else kinds.get(args.target, "auto"),
        "sample_weight": "number",
        "groups": "text",
    }
    X = table.frame(kinds | {name: role_kinds[role] for role, name in roles.items()})
    taken = {role: _complete(X.pop(name), table, flag(role)) for role, name in roles.items()}
    if X.shape[1] == 0:
        raise ValueError(f"{args.data}: No column is left as a feature. Check --delimiter and --drop.")
    y = taken["target"]
    return Examples(
        _with_categories(X),
        y,
        taken.get("sample_weight"),
        taken.get("groups"),
        order and as_labels(order, np.asarray(y), "--class-order"),
        codata and _read_codata(codata, X.columns),
    )


def _complete(column: pd.Series, table: Table, option: str) -> pd.Series:
    if len(gaps := np.flatnonzero(column.isna())):
        raise ValueError(
            f"{table.path}: The {option} column {column.name!r} has no value in row {listed(gaps + 1)} "
            "below the header. Fill in or remove those rows."
        )
    return column


def _with_categories(X: pd.DataFrame) -> pd.DataFrame:
    """The estimators would read text that is all digits as numbers."""
    for name, dtype in X.dtypes.items():
        if dtype.kind == "O":
            X[name] = X[name].astype("category")
    return X


def _read_codata(table: Table, features: pd.Index) -> pd.DataFrame:
    kinds = table.kinds()
    for name in filter(table.is_text, kinds):
        if features.isin(table.verbatim(name).str.strip()).mean() > 0.5:
            kinds[name] = "text"  # Feature names may look like numbers or dates.
    return table.frame(kinds)


def _label_kind(labels: np.ndarray) -> Kind:
    return "number" if labels.dtype.kind in "biuf" else "date" if labels.dtype.kind == "M" else "text"


def as_labels(texts: Sequence[str], like: np.ndarray, asker: str) -> list[Any]:
    """Labels that were typed as text, in the type of the target's."""
    try:
        labels = typed_column(asker, pa.chunked_array([texts], pa.string()), _label_kind(like), ReadOptions())
    except ValueError:
        labels = [None]
    if pd.isna(labels).any():
        raise ValueError(f"{asker} has {listed(texts)}, but the classes are {listed(pd.unique(like))}.")
    return labels.tolist()


def read_costs(args: Namespace, order: np.ndarray) -> np.ndarray:
    """The cost matrix. Its rows and columns are matched to the classes by label, so their order is free."""
    table = open_table(args.costs, replace(_side_options(args), skip_rows=0))
    true, predicted = table.row_names, table.names
    if true is None:
        true, predicted = table.verbatim(predicted[0]).tolist(), predicted[1:]
    places = []
    with naming(args.costs):
        for texts, where in ((true, "The first column"), (predicted, "The header")):
            places.append(place_in(order, np.array(as_labels(texts, order, where))))
            if sorted(places[-1]) != list(range(len(order))):
                raise ValueError(f"{where} has {listed(texts)}, but must name each class once: {listed(order)}.")
    costs = table.frame(dict.fromkeys(predicted, "number")).to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(costs).all():
        raise ValueError(f"{args.costs}: A cost is missing or infinite. Give a number for every pair of classes.")
    return costs[np.ix_(*map(np.argsort, places))]


def read_features(table: Table, forest: Any, others: Sequence[str]) -> pd.DataFrame:
    """The columns that a forest was fitted on. If it has no names, those are all but `others`, by position."""
    schema = forest.predictor_.encoder.schema
    names = schema.names or [name for name in table.kinds() if name not in others]
    if len(names) != schema.n_features:
        raise ValueError(
            f"{table.path}: The model was fitted on {schema.n_features:,} columns without names, so it takes them by "
            f"position, but the file has {len(names):,}. Give just those, in order, or leave others out with --drop."
        )
    X = table.frame({name: schema.kinds.get(place, "number") for place, name in enumerate(names)})
    for place, ranking in forest.predictor_.encoder.rankings.items():
        levels = np.array(sorted(map(level_name, X[names[place]].dropna().unique())), dtype=object)
        if len(unknown := levels[np.isnan(ranking.ranks_of(levels))]):
            message = (
                f"Column {names[place]!r} has {listed(unknown)}, which the model does not know and reads as missing."
            )
            warnings.warn(message, stacklevel=2)
    return X


def read_classes(table: Table, name: str, forest: Any) -> pd.Series:
    """The true classes, in the type of a forest's labels."""
    table.require("--target", [name])
    return _complete(table.frame({name: _label_kind(forest.classes_)})[name], table, "--target")
