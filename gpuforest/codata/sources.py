"""Read a co-data table into sources, each with one value per feature, in the order of X's columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype, is_numeric_dtype

from gpuforest.codata.splines import SHAPES, Grid, make_grid
from gpuforest.common.arrays import to_host
from gpuforest.common.errors import InputError, listed, option
from gpuforest.inputs.spelling import Vocabulary, as_text, essence, merge_spellings

RELATIONS = ("linear", "categorical", *SHAPES)
MAX_CATEGORIES = 500
LEAST_MATCHED = 0.5  # of the features need a row. The rest, such as clinical covariates, have missing co-data
# Headings that mark a column of labels whatever its type. The last is an index read back from CSV.
_LABEL_HEADINGS = frozenset({"feature", "features", "feature_name", "feature_id", "name", "id", "unnamed: 0"})
_NUMBERS = frozenset({"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"})


@dataclass(frozen=True, eq=False)
class Source:
    """One column of co-data.

    `values` has shape (n_features,) and holds finite floats, or NaN where the value is missing. A categorical
    source's values are positions in `categories`.
    """

    name: str
    relation: str
    values: np.ndarray
    categories: tuple[Any, ...] = ()

    @cached_property
    def grid(self) -> Grid:
        """The features grouped by value. Kept, as a permutation test refits the same source many times."""
        return make_grid(self.values, spline=self.relation in SHAPES)


def read_sources(
    codata: Any,
    relations: Mapping[Any, str] | str | None,
    feature_names: Sequence[str] | None,
    n_features: int,
) -> list[Source]:
    """Match the rows of `codata` to the features, and turn each column but the labels into a source.

    Rows are matched by name where both sides have names, and rows for features that X lacks are then ignored.
    If the co-data has none, they are matched by position. `relations` maps columns to relations, or is one for all.
    """
    table = _to_pandas(codata)
    chosen = _check_relations(relations, list(table.columns))
    labels = [name for name in table.columns if name not in chosen and _holds_labels(table[name])]
    key = None if feature_names is None else _find_names(table, labels, feature_names)
    if key is None or feature_names is None:
        _check_positions(table, labels, n_features)
    else:
        table = table.reset_index(drop=True).reindex(_match_names(key, feature_names))
        if key.name in chosen:
            raise InputError(f"Co-data column {key.name!r} holds the feature names. Remove it from relations.")
        labels.append(key.name)
    common = relations if isinstance(relations, str) else None
    sources = [_read_column(table[name], chosen.get(name, common)) for name in table.columns if name not in labels]
    if not sources:
        raise InputError(
            f"The co-data has no source, only labels: {listed(table.columns)}. Add a column that describes "
            "the features, or name one of these in relations to use it."
        )
    return sources


def _to_pandas(codata: Any) -> pd.DataFrame:
    codata = to_host(codata)
    if hasattr(codata, "to_pandas"):
        codata = codata.to_pandas()
    if isinstance(codata, Mapping) and codata and all(np.isscalar(value) for value in codata.values()):
        codata = pd.Series(codata)
    if isinstance(codata, pd.Series):
        codata = codata.to_frame(name=codata.name or "0")
    try:
        table = pd.DataFrame(codata)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Could not read the co-data as a table ({error}). Pass a data frame, a dict of equally long "
            "columns, or a 1-D or 2-D array, with a row per feature."
        ) from error
    if table.empty:
        raise InputError("The co-data is empty. Pass a table with a row per feature and a column per source.")
    table = table.set_axis([str(name) for name in table.columns], axis="columns")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise InputError(f"The co-data repeats the column names {listed(repeated)}. Rename or drop the copies.")
    return table


def _check_relations(relations: Mapping[Any, str] | str | None, columns: list[str]) -> dict[str, str]:
    """Return the relations that were given for particular columns."""
    if not (relations is None or isinstance(relations, str | Mapping)):
        raise InputError(
            f"relations must be a dict such as {{{columns[-1]!r}: 'decreasing'}}, or one relation for every "
            f"column; got {relations!r}."
        )
    given = relations if isinstance(relations, Mapping) else {}
    places = Vocabulary(columns).find(list(map(str, given)))
    chosen = {
        columns[place] if place >= 0 else str(name): given[name] for name, place in zip(given, places, strict=True)
    }
    for relation in [relations] if isinstance(relations, str) else chosen.values():
        if relation not in RELATIONS:
            raise InputError(f"Unknown relation {relation!r}. Choose from {', '.join(RELATIONS)}.")
    if unknown := [name for name in chosen if name not in columns]:
        raise InputError(
            f"{option('relations')} names columns that the co-data lacks: {listed(unknown)}. "
            f"Choose from {listed(columns)}."
        )
    return chosen


def _is_numeric(column: pd.Series | pd.Index) -> bool:
    return is_numeric_dtype(column.dtype) or infer_dtype(column, skipna=True) in _NUMBERS


def _holds_labels(column: pd.Series) -> bool:
    """Whether a column names its rows. As categories, names would only hand each feature its count back."""
    if column.name.lower() in _LABEL_HEADINGS and column.nunique() > len(column) / 2:
        return True
    # In a short table, true categories may be nearly as many as the rows.
    if _is_numeric(column) or column.nunique() <= max(len(column) / 2, min(len(column) - 1, 20), 1):
        return False
    if pd.to_numeric(column.iloc[:100].astype(str), errors="coerce").mod(1).gt(0).mean() > 0.5:
        raise InputError(
            f"Co-data column {column.name!r} holds numbers as text. Convert it, for instance with "
            "pandas.to_numeric(column, errors='coerce')."
        )
    return True


def _find_names(table: pd.DataFrame, labels: list[str], feature_names: Sequence[str]) -> pd.Index | None:
    """Return the feature names in an index level (unnamed) or a column (named), if there are any."""
    levels = [table.index.get_level_values(level).rename(None) for level in range(table.index.nlevels)]
    columns = [pd.Index(table[name]) for name in table.columns if name in labels or not _is_numeric(table[name])]
    best, best_share = None, -1.0
    for candidate in levels + columns:
        if isinstance(candidate, pd.RangeIndex):
            continue
        names = pd.Index(list(map(as_text, candidate.tolist())), name=candidate.name, dtype=object)
        share = float(np.mean(Vocabulary(names.unique().tolist()).find(feature_names) >= 0))
        # Text labels that match nothing are a mismatch to report, not a licence to match by position.
        is_label = not _is_numeric(candidate) and (candidate.name is None or candidate.name in labels)
        if (is_label or share > LEAST_MATCHED) and share > best_share:
            best, best_share = names, share
    return best


def _match_names(names: pd.Index, feature_names: Sequence[str]) -> np.ndarray:
    """Return each feature's row in the co-data, or -1."""
    where = "index" if names.name is None else f"column {names.name!r}"
    vocabulary, wanted = Vocabulary(names.tolist()), np.array(feature_names, object)
    rows = vocabulary.find(feature_names)
    if repeated := vocabulary.repeats(wanted[rows < 0]):
        raise InputError(
            f"The co-data's {where} has more than one row for {len(repeated)} of the features: "
            f"{listed(repeated)}. Keep one row per feature."
        )
    if np.mean(rows >= 0) < LEAST_MATCHED:
        raise InputError(
            f"The co-data's {where} lacks {(rows < 0).sum()} of the {len(wanted)} features: "
            f"{listed(wanted[rows < 0])}. It holds {listed(names)}. Use the names of {option('X')}'s columns there, "
            "with a row for most of them (its values may be missing); or, to match by position, drop it; "
            f"or, if it is a source, name it in {option('relations')}."
        )
    return rows


def _check_positions(table: pd.DataFrame, labels: list[str], n_features: int) -> None:
    if len(table) != n_features:
        fix = "Give it a row per feature in the order of X's columns, or name the features on both sides."
        if table.shape[1] == n_features:
            fix = "It seems to have a column per feature: transpose it."
        raise InputError(f"The co-data has {len(table)} rows, but X has {n_features} features. {fix}")
    if named := [f"column {name!r}" for name in labels if not _is_numeric(table[name])] + ["index"] * (
        not _is_numeric(table.index)
    ):
        raise InputError(
            f"The co-data's {named[0]} names the features, but X has no names to match, so the rows may be in another "
            "order. Pass X as a data frame; in a pipeline, call set_output(transform='pandas'). If the rows do follow "
            "X's columns, drop the names, as with codata.reset_index(drop=True)."
        )
    if is_integer_dtype(table.index.dtype) and not table.index.is_monotonic_increasing:
        raise InputError(
            "The co-data's integer index is out of order, so its rows may not follow X's columns. Call "
            "codata.sort_index() if the index numbers the features, or codata.reset_index(drop=True) if the "
            "rows are already in the order of X's columns."
        )
    for name in labels:
        if is_integer_dtype(table[name].dtype) and not table[name].is_monotonic_increasing:
            raise InputError(
                f"Co-data column {name!r} numbers the features out of order. Sort the rows by it, or drop it "
                "if they are already in the order of X's columns."
            )


def _read_column(column: pd.Series, relation: str | None) -> Source:
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    if relation == "categorical" or (relation is None and (is_factor or not _is_numeric(column))):
        return _read_categories(column)
    if is_factor and _is_numeric(column.cat.categories):
        column = column.astype(float)
    elif is_factor and column.cat.ordered:
        column = column.cat.codes.where(column.notna()).rename(column.name)
    elif not _is_numeric(column):
        raise InputError(
            f"Co-data column {column.name!r} is not numeric, so it cannot be {relation!r}. Use "
            "'categorical', or convert it to numbers or to an ordered categorical."
        )
    values = _clip_infinities(column.to_numpy(dtype=float, na_value=np.nan))
    if relation is None:
        relation = "smooth" if pd.Series(values).nunique() > 2 else "linear"
    return Source(column.name, relation, values)


def _read_categories(column: pd.Series) -> Source:
    codes, categories = pd.factorize(column, sort=True)
    if infer_dtype(np.asarray(categories)) == "string":
        texts = [text.strip() for text in categories]
        filled = [place for place, text in enumerate(texts) if essence(text)]
        places = np.full(len(texts) + 1, -1)
        categories, places[filled] = merge_spellings([texts[place] for place in filled])
        codes = places[codes]
    if len(categories) > MAX_CATEGORIES:
        raise InputError(
            f"Co-data column {column.name!r} has {len(categories)} categories, and at most {MAX_CATEGORIES} "
            "can be fitted. Merge the rare ones, or drop the column."
        )
    return Source(column.name, "categorical", np.where(codes < 0, np.nan, codes), tuple(categories))


def _clip_infinities(values: np.ndarray) -> np.ndarray:
    """An infinity, such as −log of a p-value of 0, is the strongest evidence, not a missing value."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    margin = max(abs(low), 1.0) if low == high else 0.0
    return np.clip(values, low - margin, high + margin)
