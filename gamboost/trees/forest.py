"""Trees, and sums of trees, which boosting scales and adds as it does coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import inlined, kernel

# A node is a row of these. Its children are the rows LEFT and LEFT + 1; a leaf has LEFT = 0.
# SHARE is its part of the root's weight, and GAIN the sum of squares between its children.
VARIABLE, LEFT, CUT, VALUE, SHARE, GAIN = range(6)


class Tree(NamedTuple):
    """Values up to CUT go left. For an unordered factor, `sides[CUT + level]` says which do."""

    nodes: Array
    sides: Array
    output: int = 0  # the class, where each has a predictor. The last class's counts against all.

    @property
    def splits(self) -> Array:
        return self.nodes[self.nodes[:, LEFT] > 0]

    @property
    def leaves(self) -> Array:
        return self.nodes[:, LEFT] == 0

    def scaled(self, factor: float) -> "Tree":
        nodes = self.nodes.copy()
        nodes[:, VALUE] *= factor
        return Tree(nodes, self.sides, self.output)

    def reached(self, x: Array, levels: Array, heeded: Array) -> Iterator[tuple[int, Array]]:
        """Each leaf's number, with its rows. They go both ways where a variable is not `heeded`."""
        waiting = [(0, np.arange(x.shape[1]))]
        numbers = self.leaves.cumsum() - 1
        while waiting:
            node, rows = waiting.pop()
            j, left = int(self.nodes[node, VARIABLE]), int(self.nodes[node, LEFT])
            cut = self.nodes[node, CUT]
            if not left:
                yield numbers[node], rows
            elif heeded[j]:
                values = x[j].take(rows)
                goes_left = self.sides[(cut + values).astype(int)] if levels[j] else values <= cut
                waiting += [(left, rows[goes_left]), (left + 1, rows[~goes_left])]
            else:
                waiting += [(left, rows), (left + 1, rows)]

    def suits(self, levels: Array, outputs: int) -> bool:
        """Whether walking down the tree stays inside the arrays. The kernel checks no bounds."""
        own = np.flatnonzero(~self.leaves)
        (j, left, cut) = self.nodes[~self.leaves, :VALUE].T
        known = (left >= own + 1) & (left < len(self.nodes) - 1) & (j >= 0) & (j < len(levels))
        if not (len(self.nodes) and known.all() and 0 <= self.output <= outputs):
            return False
        count = levels[j.astype(int)]
        return bool(((count == 0) | ((cut >= 0) & (cut + count <= len(self.sides)))).all())


@dataclass(frozen=True, eq=False)
class Forest:
    trees: tuple[Tree, ...] = ()

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.trees)

    def __add__(self, other: object) -> "Forest":
        assert isinstance(other, Forest)
        return Forest(self.trees + other.trees)

    def __rmul__(self, factor: float) -> "Forest":
        return Forest(tuple(tree.scaled(factor) for tree in self))

    @cached_property
    def variables(self) -> list[set[int]]:
        """The variables that each tree splits on."""
        return [set(tree.splits[:, VARIABLE].astype(int).tolist()) for tree in self]

    def gains(self, count: int) -> Array:
        """What the splits on each of `count` variables took from the sum of squares."""
        splits = np.vstack([np.zeros((0, 6)), *(tree.splits for tree in self)])
        return np.bincount(splits[:, VARIABLE].astype(int), splits[:, GAIN], count).astype(float)

    def flat(self) -> Array:
        """For each tree: its output, its numbers of nodes and of sides, and then those."""
        each = (np.r_[t.output, len(t.nodes), len(t.sides), t.nodes.ravel(), t.sides] for t in self)
        return np.concatenate(list(each))

    @classmethod
    def of_flat(cls, numbers: Array) -> "Forest":
        trees = []
        while len(numbers):
            output, count, width = map(int, numbers[:3])
            if count < 1 or width < 0:
                raise ValueError("This is no tree.")
            nodes, sides, numbers = np.split(numbers[3:], [6 * count, 6 * count + width])
            trees.append(Tree(np.array(nodes, float).reshape(count, 6), sides > 0, output))
        return cls(tuple(trees))


@inlined
def child_of(nodes: Array, sides: Array, x: Array, levels: Array, node: int, i: int) -> int:
    j, cut = np.uint32(nodes[node, VARIABLE]), nodes[node, CUT]
    goes_left = sides[int(cut + x[j, i])] if levels[j] else x[j, i] <= cut
    return int(nodes[node, LEFT]) + 1 - goes_left


@kernel
def add_tree(nodes: Array, sides: Array, x: Array, levels: Array, rows: Array, out: Array) -> None:
    for i in rows:
        node = 0
        while nodes[node, LEFT] > 0:
            node = child_of(nodes, sides, x, levels, node, i)
        out[i] += nodes[node, VALUE]


@kernel
def add_splits(
    nodes: Array, sides: Array, x: Array, levels: Array, rows: Array, out: Array
) -> None:
    """As `add_tree`, with a row of `out` for each variable's splits and a last one for the root."""
    for i in rows:
        node = 0
        out[len(x), i] += nodes[0, VALUE]
        while nodes[node, LEFT] > 0:
            child = child_of(nodes, sides, x, levels, node, i)
            out[int(nodes[node, VARIABLE]), i] += nodes[child, VALUE] - nodes[node, VALUE]
            node = child
