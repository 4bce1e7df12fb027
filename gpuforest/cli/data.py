"""From the files that a command names to the arguments of `fit` and `predict`."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuforest.codata.gene_sets import read_gmt
from gpuforest.common.errors import InputError, UsageError, flag, listed
from gpuforest.common.files import suffixes_of
from gpuforest.inputs.features import Schema
from gpuforest.inputs.files import omics
from gpuforest.inputs.files.cells import Asked, ReadOptions, typed_column
from gpuforest.inputs.files.table import TableFile, naming, open_table, stream_table
from gpuforest.inputs.kinds import PLAIN_NUMBER
from gpuforest.inputs.labels import place_in
from gpuforest.inputs.spelling import Vocabulary

_ROLES = ("target", "sample_weight", "groups")


class FitInput(NamedTuple):
    X: Any
    y: pd.Series
    sample_weight: pd.Series | None
    groups: pd.Series | None
    class_order: list[Any] | None
    codata: Any

    @property
    def keywords(self) -> dict[str, Any]:
        return {"sample_weight": self.sample_weight, "groups": self.groups}


class Part(NamedTuple):
    """Some rows to predict."""

    X: Any
    names: Sequence[str] | None
    others: TableFile | None  # holds any other columns
    rows: Any = slice(None)  # of `others`

    def verbatim(self, asker: str, name: str) -> np.ndarray:
        if self.others is None:
            raise UsageError(f"{asker} needs a table with a row for each sample. Give one with --outcome.")
        return self.others.verbatim(self.others.find(asker, [name])[0]).to_numpy()[self.rows]


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(**{each.name: getattr(args, each.name) for each in fields(ReadOptions) if each.name in args})


def _open_beside(args: Namespace, path: str) -> TableFile:
    """A second file shares the data's spelling of values, but has a layout of its own."""
    return open_table(path, replace(read_options(args), delimiter=None, skip_rows=None, skip_footer=0, sheet=None))


def _is_matrix(args: Namespace) -> bool:
    return bool(args.features_in_rows or args.outcome or omics.is_h5ad(args.data))


def _read_matrix(args: Namespace) -> tuple[Part, TableFile]:
    """Features whose samples have names, with the table that describes those, and the file's own table."""
    if args.covariates and not (args.outcome or omics.is_h5ad(args.data)):
        raise UsageError("--covariates needs --outcome.")
    if omics.is_h5ad(args.data):
        X = omics.read_h5ad(args.data)
        names, others = X.obs_names.tolist(), omics.annotations_of(args.data, X, read_options(args))
        own = others
    else:
        own, others = open_table(args.data, read_options(args)), None
        if args.features_in_rows:
            X = omics.samples_in_columns(own)
        else:
            X = own.frame(own.kinds() | ({} if own.row_names else {own.names[0]: "text"}))
            X = _with_categories(X.set_axis(own.row_names) if own.row_names else X.set_index(own.names[0]))
        names = list(map(str, X.index))
    rows: Any = slice(None)
    if args.outcome:
        rows = omics.rows_for(names, others := _open_beside(args, args.outcome), args.data)
    if args.covariates and others:
        kinds = {name: others.kinds().get(name, "auto") for name in others.find("--covariates", args.covariates)}
        X = X if isinstance(X, pd.DataFrame) else X.to_df()
        X = pd.concat([X, _with_categories(others.frame(kinds)).iloc[rows].set_axis(X.index)], axis=1)
    return Part(X, names, others, rows), own


def read_fit_input(args: Namespace) -> FitInput:
    given = vars(args)
    if _is_matrix(args):
        part, own = _read_matrix(args)
    else:
        part = Part(None, None, own := open_table(args.data, read_options(args)))
    if (table := part.others) is None:
        raise UsageError("--features-in-rows needs --outcome, a table with a row for each sample.")
    roles = {role: table.find(flag(role), [given[role]])[0] for role in _ROLES if given.get(role) is not None}
    if len({*roles.values(), *table.find("--covariates", args.covariates)}) < len(roles) + len(args.covariates):
        raise UsageError(
            f"{' and '.join(map(flag, [*roles, *['covariates'] * bool(args.covariates)]))} must name different columns."
        )
    sources = [_open_codata(args, path, part.X) for path in given.get("codata") or ()]
    tables = [table, *(each for each in sources if isinstance(each, TableFile))]
    for option in ("drop", "categorical"):
        own.find(
            flag(option), [name for name in given.get(option, ()) if not any(each.has(name) for each in (own, *tables))]
        )

    order = given.get("class_order")
    order = order[0].split(",") if order and len(order) == 1 else order
    kinds = table.kinds()
    # Labels such as 1, 2 and 3+ would otherwise be refused as faulty numbers.
    has_words = any(not re.fullmatch(f"{PLAIN_NUMBER}|(?i:true|false)", label.strip()) for label in order or ())
    target: Asked = "text" if has_words and table.is_text(roles["target"]) else kinds.get(roles["target"], "auto")
    role_kinds: dict[str, Asked] = {"target": target, "sample_weight": "number", "groups": "text"}
    columns = table.frame((kinds if part.X is None else {}) | {name: role_kinds[role] for role, name in roles.items()})
    taken = {role: _complete(columns.pop(name), part, flag(role)) for role, name in roles.items()}
    X = _with_categories(columns) if part.X is None else part.X
    if X.shape[1] == 0:
        raise InputError(f"{args.data}: No column is left as a feature. Check --delimiter and --drop.")
    features = X.columns if isinstance(X, pd.DataFrame) else X.var_names
    codata = [_read_codata(each, features.tolist()) if isinstance(each, TableFile) else each for each in sources]
    return FitInput(
        X,
        taken["target"],
        taken.get("sample_weight"),
        taken.get("groups"),
        order and as_labels(order, np.asarray(taken["target"]), "--class-order"),
        None if not codata else codata if len(codata) > 1 else codata[0],
    )


def _complete(column: pd.Series, part: Part, option: str) -> pd.Series:
    numbers, column = np.arange(len(column))[part.rows], column.iloc[part.rows]
    if len(gaps := numbers[column.isna().to_numpy()]):
        raise InputError(
            f"{part.others and part.others.path}: The {option} column {column.name!r} has no value in row "
            f"{listed(gaps + 1)} below the header. Fill in or remove those rows."
        )
    return column


def _with_categories(X: pd.DataFrame) -> pd.DataFrame:
    """The estimators would read text that is all digits as numbers."""
    for name, dtype in X.dtypes.items():
        if dtype.kind == "O":
            X[name] = X[name].astype("category")
    return X


def _open_codata(args: Namespace, path: str, X: Any) -> Any:
    if omics.is_h5ad(path):
        var = (X if path == args.data and hasattr(X, "var_names") else omics.read_h5ad(path)).var
        table = pa.Table.from_pandas(var.rename_axis("feature").reset_index(), preserve_index=False)
        return TableFile(path, table, read_options(args))
    return read_gmt(path) if ".gmt" in suffixes_of(path)[-2:] else _open_beside(args, path)


def _read_codata(table: TableFile, features: list[str]) -> pd.DataFrame:
    kinds, vocabulary = table.kinds(), Vocabulary(features)
    for name in filter(table.is_text, kinds):
        distinct = table.verbatim(name).dropna().unique().tolist()
        if 2 * np.count_nonzero(vocabulary.find(distinct) >= 0) > min(len(features), len(distinct) + 20):
            kinds[name] = "text"  # Feature names may look like numbers or dates.
    return table.frame(kinds)


def _label_kind(labels: np.ndarray) -> Asked:
    return "number" if labels.dtype.kind in "biuf" else "date" if labels.dtype.kind == "M" else "text"


def as_labels(texts: Sequence[str], like: np.ndarray, asker: str) -> list[Any]:
    """Labels that were typed as text, in the type of the target's."""
    try:
        labels = typed_column(asker, pa.chunked_array([texts], pa.string()), _label_kind(like), ReadOptions())
    except InputError:
        labels = [None]
    if pd.isna(labels).any():
        raise InputError(f"{asker} has {listed(texts)}, but the classes are {listed(pd.unique(like))}.")
    return labels.tolist()


def read_costs(args: Namespace, order: np.ndarray) -> np.ndarray:
    """The cost matrix. Its rows and columns are matched to the classes by label, so their order is free."""
    table = open_table(args.costs, replace(read_options(args), delimiter=None, skip_rows=0, skip_footer=0, sheet=None))
    true, predicted = table.row_names, table.names
    if true is None:
        true, predicted = table.verbatim(predicted[0]).tolist(), predicted[1:]
    places = []
    with naming(args.costs):
        for texts, where in ((true, "The first column"), (predicted, "The header")):
            places.append(place_in(order, np.array(as_labels(texts, order, where))))
            if sorted(places[-1]) != list(range(len(order))):
                raise InputError(f"{where} has {listed(texts)}, but must name each class once: {listed(order)}.")
    costs = table.frame(dict.fromkeys(predicted, "number")).to_numpy(np.float64, na_value=np.nan)
    if not np.isfinite(costs).all():
        raise InputError(f"{args.costs}: A cost is missing or infinite. Give a number for every pair of classes.")
    return costs[np.ix_(*map(np.argsort, places))]


def parts_to_predict(args: Namespace, schema: Schema, others: Sequence[str], whole: bool = False) -> Iterator[Part]:
    """The columns that a model was fitted on. If it has no names, those are all but `others`, by position."""
    if _is_matrix(args):
        yield _read_matrix(args)[0]
        return
    for table in [open_table(args.data, read_options(args))] if whole else stream_table(args.data, read_options(args)):
        names = schema.names or [name for name in table.kinds() if name not in others]
        if len(names) != schema.n_features:
            raise InputError(
                f"{table.path}: The model was fitted on {schema.n_features:,} columns without names, so it takes them "
                f"by position, but the file has {len(names):,}. Give just those, in order, or --drop the others."
            )
        yield Part(
            table.frame({name: schema.kinds.get(place, "number") for place, name in enumerate(names)}),
            table.row_names,
            table,
        )


def read_roles(args: Namespace, part: Part, classes: np.ndarray) -> dict[str, pd.Series]:
    """Those of the true classes, the weights and the groups that the command names."""
    kinds: dict[str, Asked] = {"target": _label_kind(classes), "sample_weight": "number", "groups": "text"}
    found = {}
    for role in (role for role in _ROLES if getattr(args, role) is not None):
        part.verbatim(flag(role), name := getattr(args, role))
        assert part.others is not None
        found[role] = _complete(part.others.frame({name: kinds[role]})[name], part, flag(role))
    return found
