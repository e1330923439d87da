"""A forest in one array, for predicting from all its trees in one call."""

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import kernel
from gamboost.trees.features import Features
from gamboost.trees.forest import CUT, LEFT, VALUE, VARIABLE, Forest, child_of

_CHUNK = 512  # rows, which stay in the cache for all trees


class PackedForest:
    """A leaf leads to itself, so that all rows take equally many steps, without a branch."""

    def __init__(self, forest: Forest, levels: Array) -> None:
        """`levels` are those of `Features`."""
        trees = forest.trees
        sizes = [len(tree.nodes) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        always_left = np.ones(max(levels), bool)
        self._sides = np.concatenate([always_left, *(tree.sides for tree in trees)])
        side_starts = np.cumsum([len(always_left), *(len(tree.sides) for tree in trees[:-1])])
        self._nodes = nodes = np.concatenate([tree.nodes for tree in trees])
        leaves = nodes[:, LEFT] == 0
        nodes[leaves, VARIABLE] = 0
        nodes[:, LEFT] += np.repeat(roots, sizes)
        nodes[:, CUT] += np.repeat(side_starts, sizes) * (
            levels[nodes[:, VARIABLE].astype(int)] > 0
        )
        nodes[leaves, LEFT], nodes[leaves, CUT] = np.flatnonzero(leaves), 0 if levels[0] else np.inf
        depths = np.maximum.reduceat(_depths(nodes[:, LEFT].astype(int), leaves, roots), roots)
        self._trees = np.column_stack([roots, depths, [tree.output for tree in trees]])

    def add(self, rows: Features, out: Array) -> None:
        """As `Features.add`, where `out` is outputs × rows."""
        room, parts = np.empty((2, _CHUNK), np.uint32), (self._trees, self._nodes, self._sides)
        add_forest(*parts, rows.x, rows.levels, rows.applies, room[0], room[1], out)


def _depths(left: Array, leaves: Array, roots: Array) -> Array:
    depths, reached = np.zeros(len(left), int), roots
    while (splits := reached[~leaves[reached]]).size:
        reached = np.unique([left[splits], left[splits] + 1])
        depths[reached] = depths[splits].max() + 1
    return depths


@kernel
def add_forest(
    trees: Array, nodes: Array, sides: Array, x: Array, levels: Array, applies: Array,
    places: Array, rows: Array, out: Array,
) -> None:  # fmt: skip
    for start in range(0, out.shape[1], _CHUNK):
        size = min(_CHUNK, out.shape[1] - start)
        for i in range(size):
            rows[i] = start + i  # unsigned, so that no index is tested for being negative
        for tree in range(len(trees)):
            for i in range(size):
                places[i] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for i in range(size):
                    places[i] = child_of(nodes, sides, x, levels, places[i], rows[i])
            is_last = trees[tree, 2] == len(out)  # whose trees count against all classes
            for k in range(len(out)):
                if is_last or k == trees[tree, 2]:
                    for i in range(size):
                        if applies[rows[i]]:
                            out[k, rows[i]] += nodes[places[i], VALUE] * (1 - 2 * is_last)
