"""One tree's rows."""

from numba.extending import register_jitable

from ..draws import BAG, MAX_ROUNDS, derive, draw_unit, is_out_of_bag
from ..records import Bagging
from .lowlevel import pointer
from .scratch import Scratch


@register_jitable
def draw_bag(bagging: Bagging, tree_key: int, scratch: Scratch) -> int:
    """Fill `scratch.unit_counts` and `scratch.oob_rows`, and return the number of OOB rows."""
    counts, oob_rows = pointer(scratch.unit_counts), pointer(scratch.oob_rows)
    for unit in range(bagging.n_units):
        counts[unit] = 0
    key = derive(tree_key, BAG)
    if bagging.replace:
        for draw in range(bagging.n_draws):
            counts[draw_unit(bagging, key, draw)] += 1
    else:
        first, shortfall = 0, bagging.n_draws
        for _ in range(MAX_ROUNDS):
            first, draws = first + shortfall, range(first, first + shortfall)
            for draw in draws:
                unit = draw_unit(bagging, key, draw)
                shortfall -= 1 - counts[unit]
                counts[unit] = 1
    n_oob = 0
    for row in range(len(bagging.units)):
        oob_rows[n_oob] = row
        n_oob += is_out_of_bag(bagging, counts, row)
    return n_oob
