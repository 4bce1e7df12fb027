"""A grown forest, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuforest_kernels.cpu import packing
from gpuforest_kernels.records import COUNT_MASK, MAX_TREES, Grown
from gpuforest_kernels.splits import class_share, share_per_draw


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees one after another, each breadth first. Leaves with equal class counts share one row."""

    nodes: np.ndarray  # int64 (nodes,), as `gpuforest_kernels.nodes` describes
    roots: np.ndarray  # int64 (trees,)
    leaf_counts: np.ndarray  # int32 (kinds of leaf, classes)

    @classmethod
    def pack(cls, grown: Grown) -> "Forest":
        sizes = 2 * grown.n_leaves.astype(np.int64) - 1
        nodes = np.empty(sizes.sum(), np.int64)
        leaf_counts = np.empty((grown.n_leaves.sum(), grown.leaf_counts.shape[2]), np.int32)
        packing.pack_trees(grown, nodes, leaf_counts)
        leaf_counts, numbers = _distinct_rows(leaf_counts)
        packing.renumber_leaves(nodes, numbers)
        return cls(nodes, np.cumsum(sizes) - sizes, leaf_counts)

    @classmethod
    def join(cls, parts: Sequence["Forest"]) -> "Forest":
        leaf_counts, numbers = _distinct_rows(np.concatenate([part.leaf_counts for part in parts]))
        nodes = np.concatenate([part.nodes for part in parts])
        roots, first_node, first_leaf = [], 0, 0
        for part in parts:
            packing.renumber_leaves(nodes[first_node : first_node + len(part.nodes)], numbers[first_leaf:])
            roots.append(part.roots + first_node)
            first_node += len(part.nodes)
            first_leaf += len(part.leaf_counts)
        return cls(nodes, np.concatenate(roots), leaf_counts)

    def leaf_shares(self) -> np.ndarray:
        """Class shares in fixed point, int32 (kinds of leaf, classes)."""
        per_draw = share_per_draw(self.leaf_counts.sum(axis=1, dtype=np.int64, keepdims=True))
        return class_share(self.leaf_counts, per_draw).astype(np.int32)

    def split_counts(self, n_features: int) -> np.ndarray:
        counts = np.zeros(n_features, np.int64)
        packing.count_splits(self.nodes, counts)
        return counts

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


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in order of first appearance, and each row's number among them. Overwrites `rows`."""
    numbers = np.empty(len(rows), np.int32)
    table = np.zeros(2 << len(rows).bit_length(), np.int32)
    return rows[: packing.merge_equal_rows(rows, table, numbers)].copy(), numbers
