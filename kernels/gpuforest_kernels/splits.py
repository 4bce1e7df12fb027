"""Which split a node takes, and what a leaf predicts."""

import numpy as np
from numba.extending import register_jitable

from .draws import CANDIDATES, MIDPOINT, below, derive
from .nodes import FEATURE_SHIFT, make_test
from .records import COUNT_BITS, COUNT_MASK, MEAN_BITS, MISSING, SHARE_ONE, Array, Growth

NO_CHOICE = (1 << 31) - 1


@register_jitable
def make_total(count: int, score: int) -> int:
    return count * ((score << COUNT_BITS) + 1)


@register_jitable
def count_of(total: int) -> int:
    return total & COUNT_MASK


@register_jitable
def sum_of(total: int) -> int:
    return total >> COUNT_BITS


@register_jitable
def may_split(growth: Growth, total: int, depth: int) -> bool:
    return count_of(total) > growth.min_node_size and depth < growth.max_depth


@register_jitable
def ends_pruned_tree(total: int, node_size: int) -> bool:
    """Whether a larger `min_node_size` would have made this node a leaf. Nothing above it would differ."""
    return count_of(total) <= node_size


@register_jitable
def is_at_mean(row_total: int, total: int) -> bool:
    """Whether a row's score is its node's mean. A node where this holds for all rows is a leaf."""
    return sum_of(row_total) * count_of(total) == sum_of(total) * count_of(row_total)


@register_jitable
def candidate_row(growth: Growth, node_key: int) -> int:
    return below(node_key, CANDIDATES, growth.candidates.shape[0])


@register_jitable
def as_float32(value: int) -> float:
    return np.float32(value)


@register_jitable
def split_gain(left_count: int, left_sum: int, count: int, total_sum: int) -> float:
    """Rises with S_L²/n_L + S_R²/n_R within a node, and is NaN if one side is empty.

    This form cancels in exact integers, so float32 is enough for the rest.
    """
    contrast = as_float32(left_sum * count - left_count * total_sum)
    return contrast * contrast / (as_float32(left_count) * as_float32(count - left_count))


@register_jitable
def make_choice(slot: int, missing_left: int, last_left_code: int) -> int:
    """Names a split of a node. Of splits with equal gains, the smallest choice wins.

    `slot` is the feature's place among the node's candidates. Their order is random, so ties favour
    no column.
    """
    return (slot << FEATURE_SHIFT) + (missing_left << 8) + last_left_code


@register_jitable
def trial_test(growth: Growth, node_key: int, choice: int) -> int:
    """A test that divides the node's own rows as the choice does."""
    feature = np.int64(growth.candidates[candidate_row(growth, node_key), choice >> FEATURE_SHIFT])
    return make_test(feature, choice >> 8 & 1, choice & 255)


@register_jitable
def final_test(trial: int, node_key: int, least_overshoot: int, saw_missing: bool, left: int, total: int) -> int:
    """Centre the threshold in the gap between the children, and settle where missing values go."""
    missing_left = trial >> 8 & 1
    threshold = (trial & 255) - missing_left
    first_right_code = threshold + least_overshoot + 1
    if first_right_code == MISSING:
        threshold = MISSING - 1
    else:
        # A code in the very middle goes either way by lot, so that a feature's sign does not matter.
        threshold = (threshold + first_right_code - (derive(node_key, MIDPOINT) & 1)) >> 1
    if not saw_missing:
        missing_left = np.int64(2 * count_of(left) >= count_of(total))
    return make_test(trial >> FEATURE_SHIFT, missing_left, threshold)


@register_jitable
def leaf_vote(total: int) -> int:
    """What a leaf adds to an OOB row's total: its rounded mean, and a count of one."""
    count = count_of(total)
    # Shifted to be positive, so that the division can be unsigned.
    shift = 1 << (15 + MEAN_BITS)
    mean = np.uint64((sum_of(total) << MEAN_BITS) + shift * count + (count >> 1)) // np.uint64(count)
    return make_total(1, np.int64(mean) - shift)


@register_jitable
def share_per_draw(count: int) -> int:
    """What one of a leaf's draws is worth, with COUNT_BITS spare bits that `class_share` drops."""
    return ((SHARE_ONE << COUNT_BITS) + count - 1) // count


@register_jitable
def class_share(class_count: Array, per_draw: Array) -> Array:
    return (class_count * per_draw) >> COUNT_BITS


@register_jitable
def counts_to_shares(counts: Array, n_classes: int) -> None:
    """Turn one leaf's class counts into shares, in place."""
    count = 0
    for j in range(n_classes):
        count += counts[j]
    per_draw = share_per_draw(count)
    for j in range(n_classes):
        counts[j] = class_share(counts[j], per_draw)
