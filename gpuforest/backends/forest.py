"""A grown forest, as flat arrays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuforest_kernels.cpu import explaining, packing
from gpuforest_kernels.nodes import FEATURE_SHIFT
from gpuforest_kernels.records import COUNT_MASK, MAX_TREES, Trees
from gpuforest_kernels.splits import class_share, share_per_draw


class Forest(NamedTuple):
    """Trees one after another, each breadth first. Leaves with equal class counts share one row."""

    nodes: np.ndarray  # int64 (nodes,), as `gpuforest_kernels.nodes` describes
    roots: np.ndarray  # int64 (trees,)
    leaf_counts: np.ndarray  # int32 (kinds of leaf, classes)

    @property
    def trees(self) -> Trees:
        return Trees(self.nodes, self.roots)

    def leaf_shares(self) -> np.ndarray:
        """Class shares in fixed point, int32 (kinds of leaf, classes)."""
        per_draw = share_per_draw(self.leaf_counts.sum(axis=1, dtype=np.int64, keepdims=True))
        return class_share(self.leaf_counts, per_draw).astype(np.int32)

    def split_counts(self, n_features: int) -> np.ndarray:
        counts = np.zeros(n_features, np.int64)
        packing.count_splits(self.nodes, counts)
        return counts

    def measure_nodes(self) -> tuple[np.ndarray, int]:
        """The draws that reached each node, and the depth of the deepest tree."""
        draws, heights = np.empty((2, len(self.nodes)), np.int32)
        explaining.measure_nodes(self.nodes, self.leaf_counts.sum(axis=1), draws, heights)
        return draws, int(heights.max())

    def most_path_features(self, n_features: int) -> int:
        """The most distinct features that any path tests."""
        uses, stack = np.zeros(n_features, np.int32), np.empty(2 * len(self.nodes) + 1, np.int32)
        return explaining.most_path_features(self.nodes, self.roots, uses, stack)

    def leaf_chances(self, draws: np.ndarray) -> np.ndarray:
        """For each kind of leaf, its share of a tree's draws, summed over the trees."""
        leaves = np.flatnonzero(self.nodes >> 32 <= 0)
        shares = draws[leaves] / draws[self.roots][self._trees_of(leaves)]
        return np.bincount(-(self.nodes[leaves] >> 32), shares, len(self.leaf_counts))

    def users(self, n_features: int) -> sparse.csr_array:
        """Which trees split on each feature, (features, trees)."""
        splits = np.flatnonzero(self.nodes >> 32 > 0)
        cells = (self.nodes[splits] & 0xFFFFFFFF) >> FEATURE_SHIFT, self._trees_of(splits)
        return sparse.csr_array((np.ones(len(splits), bool), cells), (n_features, len(self.roots)))

    def _trees_of(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.roots, nodes, side="right") - 1

    def is_sound(self, n_features: int, n_classes: int) -> bool:
        """Whether every walk ends at a leaf and stays within the arrays. Kernels check no index."""
        nodes, roots, counts = self.nodes, self.roots, self.leaf_counts
        if not (
            (nodes.dtype, roots.dtype, counts.dtype) == (np.int64, np.int64, np.int32)
            and (nodes.ndim, roots.ndim, counts.shape[1:]) == (1, 1, (n_classes,))
            and 0 < len(roots) <= MAX_TREES
            and 0 <= roots.min() <= roots.max() < len(nodes)
        ):
            return False
        sizes = counts.sum(axis=1, dtype=np.int64)
        counts_are_sound = counts.min() >= 0 and 0 < sizes.min() <= sizes.max() <= COUNT_MASK
        return bool(counts_are_sound and packing.are_sound(nodes, n_features, len(counts)))
