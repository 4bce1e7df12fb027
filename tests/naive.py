"""Slow, obvious forests, in plain Python. They share only the hash function with the kernels."""

from collections import Counter
from fractions import Fraction

import numpy as np

from gpuforest_kernels import draws

MISSING = 255


def derive(key, draw):
    with np.errstate(over="ignore"):
        return int(draws.derive(key, draw))


def below(key, draw, limit):
    return (derive(key, draw) >> 24) * limit >> 39


def draw_bag(bagging, tree):
    """The rows drawn, with repeats, and the rows out of bag."""
    tree_key = derive(bagging.key, tree)
    key = derive(tree_key, draws.BAG)

    def unit(draw):
        if len(bagging.cumulative) == 1:
            return below(key, draw, bagging.n_units)
        return int(np.searchsorted(bagging.cumulative, derive(key, draw) % bagging.cumulative[-1], side="right"))

    drawn, draw = Counter(), 0
    while drawn.total() < bagging.n_draws:
        if bagging.replace or unit(draw) not in drawn:
            drawn[unit(draw)] += 1
        draw += 1
    rows = []
    for row, own_unit in enumerate(bagging.units.tolist()):
        count = drawn[own_unit]
        if len(bagging.factors) > 1:
            count = (count * int(bagging.factors[row]) + below(derive(tree_key, draws.ROUNDING), row, 65536)) // 65536
        rows += [row] * count
    return rows, [row for row, own_unit in enumerate(bagging.units.tolist()) if not drawn[own_unit]]


def textbook_gain(left, right):
    return Fraction(sum(left) ** 2, len(left)) + Fraction(sum(right) ** 2, len(right))


def rounded_gain(left, right):
    """The same order of splits as `textbook_gain`, in float32."""
    contrast = np.float32(sum(left) * len(right) - sum(right) * len(left))
    return contrast * contrast / (np.float32(len(left)) * np.float32(len(right)))


def is_left(code, threshold, missing_left):
    return missing_left if code == MISSING else code <= threshold


def grow(codes, classes, scores, growth, rows, key, depth=0):
    """A leaf is a list of class counts, and a split is (feature, threshold, missing_left, left, right)."""
    targets = {row: int(scores[classes[row]]) for row in rows}
    splits = []
    if len(rows) > growth.min_node_size and depth < growth.max_depth and len(set(targets.values())) > 1:
        for feature in growth.candidates[below(key, draws.CANDIDATES, len(growth.candidates))].tolist():
            for missing_left in (False, True):
                for threshold in sorted({int(codes[row, feature]) for row in rows} - {MISSING}):
                    left = [row for row in rows if is_left(codes[row, feature], threshold, missing_left)]
                    right = [row for row in rows if not is_left(codes[row, feature], threshold, missing_left)]
                    if left and right:
                        sides = [targets[row] for row in left], [targets[row] for row in right]
                        splits.append((sides, feature, threshold, missing_left, left, right))
    if not splits:
        return np.bincount(classes[rows], minlength=len(scores)).tolist()
    sides, feature, threshold, missing_left, left, right = max(splits, key=lambda split: rounded_gain(*split[0]))
    assert textbook_gain(*sides) >= max(textbook_gain(*split[0]) for split in splits) * Fraction(999_999, 1_000_000)
    first_right = min(int(codes[row, feature]) for row in right)
    midway = (threshold + first_right - derive(key, draws.MIDPOINT) % 2) // 2
    if all(codes[row, feature] != MISSING for row in rows):
        missing_left = len(left) >= len(right)
    children = [
        grow(codes, classes, scores, growth, part, derive(key, side), depth + 1)
        for side, part in enumerate((left, right))
    ]
    return feature, MISSING - 1 if first_right == MISSING else midway, missing_left, *children


def grow_tree(codes, classes, scores, recipe, tree):
    root_key = derive(derive(recipe.bagging.key, tree), draws.ROOT)
    return grow(codes, classes, scores, recipe.growth, draw_bag(recipe.bagging, tree)[0], root_key)


def leaf_of(tree, row_codes):
    while isinstance(tree, tuple):
        feature, threshold, missing_left, left, right = tree
        tree = left if is_left(row_codes[feature], threshold, missing_left) else right
    return np.array(tree)


def unpack(forest, node):
    """One of a stored forest's trees, in the form that `grow` gives."""
    link, test = divmod(int(forest.nodes[node]), 2**32)
    if link <= 0:
        return forest.leaf_counts[-link].tolist()
    missing_left = bool(test & 256)
    children = unpack(forest, node + link), unpack(forest, node + link + 1)
    return test >> 9, (test & 255) - missing_left, missing_left, *children


def oob_shares(codes, trees, bagging, first_tree=0):
    """Each row's mean leaf shares over the trees that did not draw it; NaN if all did."""
    found = [[] for _ in codes]
    for number, tree in enumerate(trees, first_tree):
        for row in draw_bag(bagging, number)[1]:
            counts = leaf_of(tree, codes[row])
            found[row].append(counts / counts.sum())
    width = len(leaf_of(trees[0], codes[0]))
    return np.array([np.mean(shares, axis=0) if shares else np.full(width, np.nan) for shares in found])


def rps(probabilities, true_class):
    observed = np.arange(len(probabilities)) >= true_class
    return ((np.cumsum(probabilities) - observed) ** 2).sum() / (len(probabilities) - 1)


def importance(codes, classes, weights, trees, bagging):
    rises = np.zeros(codes.shape[1])
    for number, tree in enumerate(trees):
        oob = draw_bag(bagging, number)[1]

        def error(table, tree=tree, oob=oob):
            leaves = (leaf_of(tree, row_codes) for row_codes in table)
            errors = [rps(leaf / leaf.sum(), classes[row]) for leaf, row in zip(leaves, oob, strict=True)]
            return np.average(errors, weights=weights[oob])

        for feature in range(codes.shape[1] if oob else 0):
            shift = below(derive(derive(bagging.key, number), draws.DONORS), feature, len(oob))
            shuffled = codes[oob]
            shuffled[:, feature] = np.roll(shuffled[:, feature], -shift)
            rises[feature] += error(shuffled) - error(codes[oob])
    return rises / len(trees)
