"""The linear score: a sum of one term for each feature, looked up by its code."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuforest.backends.device import as_matrix
from gpuforest_kernels.records import MISSING, Codes, Tables


@dataclass(frozen=True, eq=False)
class LinearScore:
    """Its terms are integers, so that their sum is the same on every device and in every batch."""

    features: np.ndarray  # int64, ascending
    starts: np.ndarray  # int64 (features + 1,)
    values: np.ndarray  # int64: for each feature the term of a missing cell, and then one for each code
    one: int  # the value that stands for 1

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.features, self.starts, self.values)

    def terms(self, codes: Codes) -> np.ndarray:
        """Each row's terms (rows, features), from codes on the host. Over the training rows they average about zero."""
        return self.values[self.starts[:-1] + places_of(as_matrix(codes)[:, self.features])] / self.one

    def terms_of(self, feature: int, codes: np.ndarray) -> np.ndarray:
        """One feature's terms, as integers."""
        table = np.searchsorted(self.features, feature)
        if table == len(self.features) or self.features[table] != feature:
            return np.zeros(len(codes), np.int64)
        return self.values[self.starts[table] + places_of(codes)]

    def is_sound(self, n_bins: np.ndarray) -> bool:
        """Whether it has a term for every code of its features. Kernels check no index."""
        return bool(
            all(array.dtype == np.int64 and array.ndim == 1 for array in self.tables)
            and 0 <= self.features.min() <= self.features.max() < len(n_bins)
            and np.array_equal(self.starts, table_starts(n_bins[self.features]))
            and len(self.values) == self.starts[-1]
        )


def table_starts(n_bins: np.ndarray) -> np.ndarray:
    return np.cumsum(np.append(0, n_bins + 1))


def places_of(codes: np.ndarray) -> np.ndarray:
    """Where byte codes are in their features' tables."""
    return codes + np.uint8(256 - MISSING)
