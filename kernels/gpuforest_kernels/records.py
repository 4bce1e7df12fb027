"""The arrays that kernels exchange, and their fixed-point formats."""

from typing import Any, NamedTuple

# A NumPy array on the CPU, a device array on CUDA, or inside CPU kernels a bare pointer.
Array = Any

MISSING = 255  # the code of a missing cell; values take the codes 0 to 254
N_CODES = 256

# A "total" packs a sum of class scores above a count of draws, so that one add updates both.
COUNT_BITS = 24
COUNT_MASK = (1 << COUNT_BITS) - 1
MAX_SCORE = (1 << 15) - 1
MEAN_BITS = 6  # means and borders carry this many more fractional bits than scores
MAX_TREES = (1 << 18) - 1  # as many means as one total can hold

SHARE_ONE = 1 << 22  # a class share of 1
LOSS_ONE = 1 << 16  # a prediction error of 1
WEIGHT_ONE = 1 << 30  # the sum of the row weights
FACTOR_ONE = 1 << 16  # a draw that counts once

# What `grow_trees` does with each tree.
MEANS = 0  # add to each OOB row's totals its leaf's mean, in the tree as pruned to each of `Batch.node_sizes`
SHARES = 1  # add the leaf's class shares to each OOB row's totals
KEEP = 2  # store the tree

# Kinds of objective.
YOUDEN = 0
KAPPA = 1
COST = 2
RPS = 3


class Codes(NamedTuple):
    """A table of byte codes, stored by row or by column."""

    cells: Array  # uint8 (rows * features,)
    row_stride: int
    feature_stride: int
    n_rows: int


class Training(NamedTuple):
    """The rows that forests are grown on."""

    codes: Codes
    n_classes: int
    n_bins: Array  # uint8 (features,): the codes that values take
    has_missing: Array  # uint8 (features,)
    classes: Array  # uint8 (rows,)
    weights: Array  # int64 (rows,), summing to at most about WEIGHT_ONE


class Bagging(NamedTuple):
    """How each tree draws its rows. A unit is a group of rows, or one row."""

    key: int
    n_units: int
    n_draws: int
    replace: bool
    max_count: int  # a unit counts at most this often, so that a total cannot overflow
    units: Array  # int32 (rows,)
    cumulative: Array  # int64 (units,) running sum of unit weights; one element if all are equal
    factors: Array  # int64 (rows,) what a draw of its unit counts for a row; one element if always once


class Growth(NamedTuple):
    """How each tree is grown."""

    candidates: Array  # int32 (draws, candidates per node): each node takes one row of features
    min_node_size: int
    max_depth: int
    trees_per_set: int


class Batch(NamedTuple):
    """A run of trees. Tree t belongs to set t // trees_per_set."""

    first_tree: int
    n_trees: int
    first_set: int  # the set of row 0 of `scores` and `totals`
    mode: int
    scores: Array  # int64 (sets, classes)
    node_sizes: Array  # int64, descending
    totals: Array  # int64 (sets, rows, node sizes or classes)


class Trees(NamedTuple):
    """Stored trees."""

    nodes: Array  # int64 (nodes,)
    roots: Array  # int64 (trees,)


class Objective(NamedTuple):
    kind: int
    weights: Array  # float64 (true class, predicted class); Youden's weights lie on the diagonal


class Sets(NamedTuple):
    """Class-width sets in fixed point."""

    scores: Array  # int64 (sets, classes)
    borders: Array  # int64 (sets, classes - 1)


class Edges(NamedTuple):
    """Each feature's bin edges. A value's code is the number of edges below it."""

    values: Array  # float64 (edges + 1,); the spare one keeps the array from being empty
    starts: Array  # int64 (features + 1,)


class Tables(NamedTuple):
    """A number for each code of some features. Their sum over a row's codes is its linear score."""

    features: Array  # int64 (tables,)
    starts: Array  # int64 (tables + 1,)
    values: Array  # int64: for each table that of a missing cell, and then one for each code
