"""Sets of features, overlapping and in thousands, as one co-data source.

A term for each set would overfit, and be slow. Instead each set is scored by how much its members are used, shrunk as
far as chance among so many sets explains that. A feature's co-data is the best score among its sets.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, ndtri

from gpuforest.common.errors import InputError, listed, option
from gpuforest.inputs.files.opening import read_lines
from gpuforest.inputs.spelling import Vocabulary, as_text, merge_spellings

NAME = "gene_sets"
LEAST_MATCHED = 0.05  # of the features, or else of the names in the sets
_MOST_DEVIATIONS = 6  # one feature alone must not carry a set


@dataclass(frozen=True, eq=False)
class GeneSets:
    names: list[str]
    members: sparse.csr_array  # (sets, features) of ones

    def table(self, usage: np.ndarray) -> pd.DataFrame:
        """Each set's `features`, the `z` of their use, and its shrunken `effect`."""
        sizes, root = np.diff(self.members.indptr), np.sqrt(np.maximum(usage, 0))
        standard = np.minimum((root - root.mean()) / (root.std() or 1), _MOST_DEVIATIONS)
        standard = (standard - standard.mean()) / (standard.std() or 1)
        means = self.members @ standard / sizes
        z = means * np.sqrt(sizes / (1 - sizes / len(usage)))
        skew = np.maximum((standard**3).mean() / np.sqrt(sizes), 1e-6)
        z = 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6  # Wilson and Hilferty's: the mean of few is skewed
        by_chance = -ndtri(0.5 / (len(sizes) + 1))
        effects = means * np.maximum(1 - (by_chance / np.maximum(z, by_chance)) ** 2, 0)
        return pd.DataFrame({"features": sizes, "z": z, "effect": effects}, pd.Index(self.names, name="set"))

    def scores(self, usage: np.ndarray) -> np.ndarray:
        scores, effects = np.zeros(len(usage)), self.table(usage)["effect"].to_numpy()
        np.maximum.at(scores, self.members.indices, effects.repeat(np.diff(self.members.indptr)))
        return scores

    def test(self, usage: np.ndarray) -> tuple[float, float]:
        """The best set's z, and its p-value among so many."""
        best = float(self.table(usage)["z"].max())
        return best, float(min(1.0, len(self.names) * ndtr(-best)))


def memberships_in(part: Any, feature_names: Sequence[str] | None) -> list[tuple[Any, Any]] | None:
    """(set, feature) pairs if a piece of co-data is a GMT file, a dict of sets or a long table, else None."""
    if isinstance(part, str | os.PathLike):
        part = read_gmt(part)
    elif isinstance(part, pd.DataFrame):
        return _pairs_in_table(part, feature_names)
    elif not (isinstance(part, Mapping) and part and _holds_sets(part, feature_names)):
        return None
    return [(name, member) for name, members in part.items() for member in members]


def read_gmt(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Each line has a set's name, a description and its members, with tabs between."""
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        name, *rest = (cell.strip().strip('"') for cell in line.split("\t"))
        if name and not rest:
            raise InputError(
                f"{path}: Line {number} is not a set's name, a description and members, with tabs between."
            )
        if any(rest[1:]):
            sets.setdefault(name, []).extend(filter(None, rest[1:]))
    if not sets:
        raise InputError(f"{path} holds no gene set. Each line needs a name, a description and members.")
    return sets


def _holds_sets(part: Mapping, feature_names: Sequence[str] | None) -> bool:
    """A dict of columns has equally long lists. If those of a dict of sets are so too, they hold only features."""
    values = list(part.values())
    if not all(isinstance(each, list | tuple | set | frozenset | np.ndarray | pd.Index | pd.Series) for each in values):
        return False
    if not all(isinstance(member, str) for each in values for member in each):
        return False
    if len(set(map(len, values))) > 1 or any(isinstance(each, set | frozenset) for each in values):
        return True
    vocabulary = Vocabulary(feature_names or ())
    n_naming = sum((vocabulary.find(list(each)) >= 0).any() for each in values)
    return bool(n_naming > 1 or n_naming == len(values))


def _pairs_in_table(table: pd.DataFrame, feature_names: Sequence[str] | None) -> list[tuple[Any, Any]] | None:
    """A long table has two columns, sets and features. Unlike a column of categories, it repeats or omits features."""
    if table.shape[1] != 2 or feature_names is None:
        return None
    table, vocabulary = table.dropna(), Vocabulary(feature_names)
    columns = [table.iloc[:, j] for j in range(2)]
    counts = [
        np.count_nonzero(vocabulary.find(list(map(as_text, column.unique().tolist()))) >= 0) for column in columns
    ]
    features, sets = columns if counts[0] > counts[1] else columns[::-1]
    if pd.api.types.is_numeric_dtype(sets) or not max(counts):
        return None
    if not features.duplicated().any() and 2 * max(counts) >= len(feature_names):
        return None
    return list(zip(sets.tolist(), features.tolist(), strict=True))


def match_sets(pairs: list[tuple[Any, Any]], feature_names: Sequence[str] | None) -> GeneSets:
    if feature_names is None:
        raise InputError(f"Gene sets list features by name, but {option('X')} has no column names. Pass a data frame.")
    (sets, set_names), (members, names) = (pd.factorize(np.array(each, object)) for each in zip(*pairs, strict=True))
    places = Vocabulary(feature_names).find(list(map(as_text, names)))
    if (n_matched := np.count_nonzero(places >= 0)) < max(1, LEAST_MATCHED * min(len(names), len(feature_names))):
        raise InputError(
            f"Only {n_matched:,} of the {len(names):,} names in the gene sets are features. The sets have "
            f"{listed(names, 3)}, and {option('X')} has {listed(feature_names, 3)}. Use one kind of identifier in both."
        )
    spellings, numbers = merge_spellings(list(map(as_text, set_names)))
    found = places[members] >= 0
    cells = numbers[sets[found]], places[members[found]]
    matrix = sparse.csr_array((np.ones(found.sum(), bool), cells), (len(spellings), len(feature_names)))
    sizes = np.diff(matrix.indptr)
    if not len(useful := np.flatnonzero((sizes > 0) & (sizes < len(feature_names)))):
        raise InputError("Every gene set holds all of the features, and so says nothing. Pass smaller sets.")
    return GeneSets([spellings[number] for number in useful], matrix[useful].astype(np.float64))
