"""What becomes of the trees in an arena, a block for each: votes for their OOB rows, or their stored form."""

import numpy as np

from ..draws import is_out_of_bag, row_count
from ..nodes import FEATURE_SHIFT, NO_SWAP, code_at, find_leaf, make_node, read_node, step
from ..records import SHARES, Array, Bagging, Batch, Growth, Training, Trees
from ..splits import counts_to_shares, ends_pruned_tree, leaf_vote
from .arena import N_NODES, Arena, own_tree
from .bagging import key_of_block, set_of_block
from .compiling import advance, atomic_add, cuda, device, kernel, pointer
from .teams import ALL, WARP, count_earlier, count_lanes, lane_number, lanes_where, warp_number
from .walking import add_oob_rows


@kernel
def add_votes(training: Training, bagging: Bagging, growth: Growth, batch: Batch, arena: Arena) -> None:
    """Add each OOB row's leaf mean, at each node size, to its set's totals."""
    tree, codes, n_sizes = own_tree(arena), training.codes, len(batch.node_sizes)
    totals = pointer(batch.totals[set_of_block(growth, batch)])
    for row in range(cuda.threadIdx.x, np.int32(codes.n_rows), cuda.blockDim.x):
        if is_out_of_bag(bagging, tree.unit_counts, row):
            node = 0
            for size in range(n_sizes):
                node_size = pointer(batch.node_sizes)[size]
                test, link = read_node(tree.nodes, node)
                while link > 0 and not (node_size and ends_pruned_tree(tree.totals[node], node_size)):
                    node = step(node, test, link, code_at(codes, row, test >> FEATURE_SHIFT))
                    test, link = read_node(tree.nodes, node)
                atomic_add(totals, row * n_sizes + size, leaf_vote(tree.totals[node]))


@device
def _write_breadth_first(source: Array, nodes: Array, first_leaf: int) -> None:
    """One warp's work. The output is also the queue: a waiting node is its place in the source."""
    if lane_number() == 0:
        nodes[0] = 0
    head, tail = 0, 1
    while head < tail:
        cuda.syncwarp(ALL)
        node = head + lane_number()
        place = nodes[node] if node < tail else 0
        test, link = read_node(source, place)
        splits = lanes_where((node < tail) & (link > 0))
        child = tail + 2 * np.int64(count_earlier(splits))
        if node < tail and link > 0:
            nodes[node] = make_node(test, child - node)
            nodes[child], nodes[child + 1] = place + link, place + link + 1
        elif node < tail:
            nodes[node] = make_node(test, (child >> 1) - node - first_leaf)  # as many splits lie before it
        head, tail = min(head + WARP, tail), tail + 2 * np.int64(count_lanes(splits))


@kernel
def store_trees(
    training: Training, bagging: Bagging, growth: Growth, batch: Batch, arena: Arena, stored: Trees, leaf_counts: Array
) -> None:
    """Write each tree at its root in `stored`, and count the classes in its leaves, which start as zeros.

    Under SHARES, the counts then become shares, and are added to the OOB rows' totals.
    """
    tree, codes, n_classes = own_tree(arena), training.codes, training.n_classes
    root, tree_key, counts = stored.roots[cuda.blockIdx.x], key_of_block(bagging, batch), pointer(leaf_counts)
    nodes, first_leaf = advance(pointer(stored.nodes), root), (root + cuda.blockIdx.x) >> 1
    if warp_number() == 0:
        _write_breadth_first(tree.nodes, nodes, first_leaf)
    cuda.syncthreads()
    for row in range(cuda.threadIdx.x, np.int32(codes.n_rows), cuda.blockDim.x):
        count = row_count(bagging, tree.unit_counts, tree_key, row)
        if count:
            leaf = find_leaf(nodes, 0, codes, row, NO_SWAP)
            atomic_add(counts, leaf * n_classes + pointer(training.classes)[row], count)
    if batch.mode == SHARES:
        cuda.syncthreads()
        for leaf in range(cuda.threadIdx.x, (tree.header[N_NODES] + 1) >> 1, cuda.blockDim.x):
            counts_to_shares(advance(counts, (first_leaf + leaf) * n_classes), n_classes)
        cuda.syncthreads()
        totals = pointer(batch.totals[set_of_block(growth, batch)])
        add_oob_rows(codes, bagging, tree.unit_counts, nodes, leaf_counts, totals)
