"""Exact path-dependent Shapley values of a tree, by quadrature.

Let each feature be known with chance t. A leaf is then reached with a chance that is a product over the features on its
path: share + (agrees - share) * t, where `share` of the draws pass that feature's tests, and `agrees` says whether the
row does. A feature's Shapley value is the integral over t of what knowing it adds. That is a polynomial, so
Gauss-Legendre points integrate it exactly. One walk over the tree carries the product down and the leaves' sum up.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from .nodes import FEATURE_SHIFT, code_at, goes_right, read_node
from .records import Array, Codes

NODE, VISITS, FEATURE, EARLIER = range(4)  # what the path holds at each depth
PATH_FIELDS = 4


class Game(NamedTuple):
    """A forest as the walk sees it."""

    nodes: Array
    draws: Array  # int32 (nodes,)
    leaf_values: Array  # float64 (kinds of leaf,)
    points: Array  # float64, in (0, 1)
    weights: Array
    depth: int  # of the deepest tree


class Walk(NamedTuple):
    """Pointers to scratch. Neighbouring rows lie side by side, and all else `stride` apart."""

    path: Array  # int64 (depth + 1, PATH_FIELDS)
    numbers: Array  # float64 (depth + 1, `numbers_per_depth`)
    stride: int
    first_row: int
    n_rows: int


@register_jitable
def numbers_per_depth(n_points: int) -> int:
    """The share and the agreement; then at each point the chance of getting here, and the sum of the leaves below."""
    return 2 + 2 * n_points


@register_jitable
def _descend(game: Game, codes: Codes, walk: Walk, depth: int, test: int, child: int, side: int) -> None:
    path, numbers, stride, n_points = walk.path, walk.numbers, walk.stride, len(game.points)
    step, size = PATH_FIELDS * stride, numbers_per_depth(n_points) * stride
    feature, earlier = test >> FEATURE_SHIFT, depth
    while earlier and path[earlier * step + FEATURE * stride] != feature:
        earlier -= 1
    parent, own = path[depth * step + NODE * stride], (depth + 1) * step
    path[own + NODE * stride], path[own + VISITS * stride] = child, 0
    path[own + FEATURE * stride], path[own + EARLIER * stride] = feature, earlier
    above, here, before = depth * size, (depth + 1) * size, earlier * size
    ratio, old_share = game.draws[np.uint64(child)] / game.draws[np.uint64(parent)], numbers[before]
    numbers[here] = share = old_share * ratio
    for i in range(walk.n_rows):
        is_taken = goes_right(test, code_at(codes, walk.first_row + i, feature)) == side
        numbers[here + stride + i] = numbers[before + stride + i] * is_taken
    for point in range(n_points):
        t, chances = game.points[point], (2 + point) * stride
        old = old_share + (1 - old_share) * t
        agreeing, parting = (share + (1 - share) * t) / old, share * (1 - t) / old
        for i in range(walk.n_rows):
            factor = parting if numbers[before + stride + i] else ratio
            factor = agreeing if numbers[here + stride + i] else factor
            numbers[here + chances + i] = numbers[above + chances + i] * factor


@register_jitable
def _ascend(game: Game, walk: Walk, depth: int, link: int, values: Array, n_all_rows: int) -> None:
    """Credit the test that led here, less what an earlier test of its feature will be credited for the same leaves."""
    path, numbers, stride, n_points = walk.path, walk.numbers, walk.stride, len(game.points)
    own, size = depth * PATH_FIELDS * stride, numbers_per_depth(n_points) * stride
    above, here, before = (depth - 1) * size, depth * size, path[own + EARLIER * stride] * size
    share, old_share = numbers[here], numbers[before]
    credit = path[own + FEATURE * stride] * n_all_rows + walk.first_row
    source, scale = (2 + n_points, 1.0) if link > 0 else (2, game.leaf_values[np.uint64(-link)])
    is_second = path[own + (VISITS - PATH_FIELDS) * stride] == 2
    for point in range(n_points):
        t, below, sums = game.points[point], here + (source + point) * stride, above + (2 + n_points + point) * stride
        old = (1 - old_share) / (old_share + (1 - old_share) * t)
        agreeing, parting = (1 - share) / (share + (1 - share) * t) - old, -1 / (1 - t) - old
        for i in range(walk.n_rows):
            factor = parting if numbers[before + stride + i] else 0.0
            factor = agreeing if numbers[here + stride + i] else factor
            values[credit + i] += numbers[below + i] * scale * factor
        for i in range(walk.n_rows):
            numbers[sums + i] = numbers[below + i] * scale + (numbers[sums + i] if is_second else 0.0)


@register_jitable
def explain_tree(game: Game, root: int, codes: Codes, walk: Walk, values: Array) -> None:
    """Add a tree's values for the walk's rows to `values`, a pointer to (features, rows)."""
    path, numbers, stride, depth = walk.path, walk.numbers, walk.stride, 0
    path[NODE * stride], path[VISITS * stride], numbers[0] = root, 0, 1.0
    for i in range(walk.n_rows):
        numbers[stride + i] = 1.0
        for point in range(len(game.points)):
            numbers[(2 + point) * stride + i] = game.weights[point]
    while True:
        own = depth * PATH_FIELDS * stride
        node, visits = path[own + NODE * stride], path[own + VISITS * stride]
        test, link = read_node(game.nodes, node)
        if link > 0 and visits < 2:
            path[own + VISITS * stride] = visits + 1
            _descend(game, codes, walk, depth, test, node + link + visits, visits)
            depth += 1
        elif depth:
            _ascend(game, walk, depth, link, values, codes.n_rows)
            depth -= 1
        else:
            return
