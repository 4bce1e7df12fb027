"""Shapley values, a lane for each row and group of trees. A warp's lanes all take the same way through a tree."""

from ..records import Array, Codes
from ..shapley import Game, Walk, explain_tree
from .compiling import advance, cuda, kernel, pointer


@kernel
def explain(
    game: Game, roots: Array, codes: Codes, first_row: int, n_rows: int, values: Array, path: Array, numbers: Array
) -> None:
    """Add the trees' values for a run of rows to `values` (groups of trees, features, rows)."""
    lane, n_groups = cuda.grid(1), len(values)
    if lane < n_groups * n_rows:
        own_path, own_numbers = advance(pointer(path), lane), advance(pointer(numbers), lane)
        walk = Walk(own_path, own_numbers, n_groups * n_rows, first_row + lane % n_rows, 1)
        for tree in range(lane // n_rows, len(roots), n_groups):
            explain_tree(game, roots[tree], codes, walk, pointer(values[lane // n_rows]))
