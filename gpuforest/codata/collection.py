"""All that is known of the features: tables of sources, and gene sets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuforest.codata.gene_sets import NAME, GeneSets, match_sets, memberships_in
from gpuforest.codata.sources import Source, read_sources
from gpuforest.common.arrays import library_of, to_host
from gpuforest.common.errors import InputError, listed, option


@dataclass(frozen=True, eq=False)
class CoData:
    sources: list[Source]
    gene_sets: GeneSets | None

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.sources] + [NAME] * (self.gene_sets is not None)

    def keeping(self, kept: Sequence[bool]) -> "CoData":
        sources = [source for source, is_kept in zip(self.sources, kept, strict=False) if is_kept]
        return CoData(sources, self.gene_sets if kept[-1] else None)

    def as_sources(self, usage: np.ndarray) -> list[Source]:
        """Gene sets are scored by the usage that they are to explain."""
        return self.sources + ([Source(NAME, "increasing", self.gene_sets.scores(usage))] if self.gene_sets else [])

    def undescribed(self, n_features: int) -> np.ndarray:
        """The features of which nothing is known, such as clinical covariates."""
        unknown = np.ones(n_features, bool)
        for source in self.sources:
            unknown &= np.isnan(source.values)
        if self.gene_sets:
            unknown[self.gene_sets.members.indices] = False
        return unknown


def read_codata(codata: Any, relations: Any, feature_names: Sequence[str] | None, n_features: int) -> CoData:
    """From a table, gene sets, or a list of a table and gene sets."""
    is_list = isinstance(codata, list | tuple) and any(map(_is_whole_part, codata))
    tables, pairs = [], []
    for part in codata if is_list else [codata]:
        part = to_host(part)
        # Relations name a table's columns, so a table that they name is not one of memberships.
        is_named = (
            isinstance(part, pd.DataFrame) and isinstance(relations, Mapping) and part.columns.isin(relations).any()
        )
        if not is_named and (found := memberships_in(part, feature_names)):
            pairs += found
        else:
            tables.append(part)
    if len(tables) > 1:
        raise InputError(f"{option('codata')} has {len(tables)} tables of sources. Join them into one.")
    if relations and not tables:
        raise InputError(f"{option('relations')} is for a table's columns, and there are only gene sets. Leave it out.")
    sources = read_sources(tables[0], relations, feature_names, n_features) if tables else []
    found_codata = CoData(sources, match_sets(pairs, feature_names) if pairs else None)
    if found_codata.names.count(NAME) > 1:
        raise InputError(f"The co-data column {listed([NAME])} has the name that the gene sets go by. Rename it.")
    return found_codata


def _is_whole_part(item: Any) -> bool:
    """Whether an item of a list is co-data of its own, and not one feature's row."""
    if isinstance(item, Mapping):
        return not all(map(np.isscalar, item.values()))
    is_file = isinstance(item, os.PathLike) or (isinstance(item, str) and ".gmt" in item.lower())
    return is_file or library_of(item) in ("pandas", "polars", "pyarrow", "cudf")
