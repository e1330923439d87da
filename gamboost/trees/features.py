"""The variables of a tree term on some rows: what a design is to a linear term."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.trees.forest import Forest, add_splits, add_tree


@dataclass(frozen=True, eq=False)
class Features:
    x: Array  # variables × rows. A factor counts its levels from 0.
    levels: Array  # of each unordered factor, and 0 for other variables
    applies: Array  # to each row: `by` switches trees off
    outputs: int = 1  # predictors, whose rows follow each other
    _source: "tuple[Features, Array] | None" = None

    def __len__(self) -> int:
        return self.outputs * self.x.shape[1]

    def take(self, rows: Array) -> "Features":
        x = self.x.take(rows, axis=1)
        return replace(self, x=x, applies=self.applies[rows], _source=(self, rows))

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.applies).astype(np.uint32)

    @cached_property
    def order(self) -> Array:
        """The rows by each variable. They are sorted once, and folds pick theirs from that."""
        if self._source is None:
            return np.array([np.argsort(x).astype(np.uint32) for x in self.x])
        whole, rows = self._source
        position = np.full(whole.x.shape[1], -1, np.int32)
        position[rows] = np.arange(len(rows))
        picked = position[whole.order]
        return picked[picked >= 0].reshape(self.x.shape).view(np.uint32)

    def add(self, forest: Forest, out: Array) -> None:
        each = out.reshape(self.outputs, self.x.shape[1])
        for tree in forest:
            is_last = tree.output == self.outputs
            own = np.zeros(each.shape[1]) if is_last else each[tree.output]
            add_tree(tree.nodes, tree.sides, self.x, self.levels, self.rows, own)
            if is_last:
                each -= own

    def by_variable(self, forest: Forest) -> Array:
        """What each variable's splits add, and last what the roots do, as outputs × rows each."""
        last = any(tree.output == self.outputs for tree in forest)  # which counts against all
        out = np.zeros((self.outputs + last, len(self.x) + 1, self.x.shape[1]))
        for tree in forest:
            add_splits(tree.nodes, tree.sides, self.x, self.levels, self.rows, out[tree.output])
        return (out[:-1] - out[-1] if last else out).swapaxes(0, 1)

    def dot(self, forest: Forest) -> Array:
        out = np.zeros(len(self))
        self.add(forest, out)
        return out
