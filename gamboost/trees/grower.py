"""Growing a conditional inference tree (Hothorn, Hornik and Zeileis 2006)."""

import math
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import direct, kernel
from gamboost.trees.association import (
    explained_by_levels,
    explained_by_number,
    log_chi_square_cdf,
    strongest,
)
from gamboost.trees.controls import TESTS, Controls
from gamboost.trees.features import Features
from gamboost.trees.forest import CUT, GAIN, LEFT, SHARE, VALUE, VARIABLE, Tree
from gamboost.trees.node import TIE, Node, gathered
from gamboost.trees.splits import best_cut, best_division

_STATISTIC, _BONFERRONI = TESTS.index("Teststatistic"), TESTS.index("Bonferroni")
_LARGE = 6  # a node is large if it has more than one in this many rows


class _Task(NamedTuple):
    """What stays the same from tree to tree."""

    x: Array
    order: Array
    levels: Array
    rows: Array  # those that count
    sizes: Array
    weights: Array
    test: int
    mincriterion: float
    minsplit: float
    minbucket: float
    maxdepth: float
    minprob: float
    splittry: int


class _Workspace(NamedTuple):
    """The arrays that the kernels work in, since they allocate nothing."""

    nodes: Array
    sides: Array
    spans: Array  # of each node: where its rows start and stop, and its depth
    rows: Array  # node by node
    spare: Array
    places: Array  # of each row in the current node, counted from 1; otherwise 0
    gathered: Array
    spread: Array  # the node's weights and scores on all rows; otherwise 0
    sums: Array
    ranked: Array
    statistics: Array
    criteria: Array
    passed: Array


class Grower:
    """`sizes` count as repeated rows. `weights` are those of the fit."""

    def __init__(self, on: Features, sizes: Array, weights: Array, controls: Controls) -> None:
        rows = on.rows[weights[on.rows] > 0]
        sizes, weights = np.array(sizes, float), np.array(weights, float)
        settings = TESTS.index(controls.testtype), *controls[1:]
        self._task = _Task._make([on.x, on.order, on.levels, rows, sizes, weights, *settings])
        (count, size), most_levels = on.x.shape, int(on.levels.max())
        leaves = max(int(min(len(rows), 2 ** min(controls.maxdepth, 40))), 1)
        self._workspace = _Workspace(
            np.empty((2 * leaves, 6)), np.empty(leaves * most_levels, bool),
            np.empty((2 * leaves, 3), int), np.empty_like(rows), np.empty(size + 1, np.uint32),
            np.zeros(size, np.uint32), np.empty((3, len(rows))), np.zeros((2, size)),
            np.empty((most_levels, 4)), np.empty(most_levels, int),
            np.empty(count), np.empty(count), np.empty(count, bool),
        )  # fmt: skip
        self._grow = direct(grow, self._task, self._workspace, np.zeros(2), np.zeros(2))

    def tree(self, u: Array, fitted: Array, output: int = 0) -> tuple[Tree, float]:
        """Fill `fitted` on the rows that count. Returns the fall in the sum of squares too."""
        if not len(self._task.rows):
            return Tree(np.zeros((1, 6)), np.zeros(0, bool), output), 0.0
        work = self._workspace
        u = np.require(u, float, ["C", "A", "W"])
        nodes, sides, gain = self._grow(self._task, work, u, fitted)
        return Tree(work.nodes[:nodes].copy(), work.sides[:sides].copy(), output), gain


@kernel
def grow(task: _Task, work: _Workspace, u: Array, fitted: Array) -> tuple[int, int, float]:
    """Breadth first. Returns the numbers of nodes and of sides, and the tree's gain."""
    nodes, spans = work.nodes, work.spans
    for k in range(task.rows.size):
        work.rows[k] = task.rows[k]
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, task.rows.size, 0
    current, count, used, gain, whole = 0, 1, 0, 0.0, 0.0
    while current < count:
        start, stop, depth = spans[current, 0], spans[current, 1], spans[current, 2]
        node = gathered(work.rows[start:stop], u, task.sizes, task.weights, work.gathered)
        whole, own = max(whole, node.size), nodes[current]
        own[VALUE], own[SHARE] = node.mean, node.size / whole
        own[VARIABLE] = own[LEFT] = own[CUT] = own[GAIN] = 0.0
        if depth < task.maxdepth and node.size >= task.minsplit and node.squares > 0:
            _test(task, work, node)
            _split(task, work, node, used, own)
        if own[GAIN] > 0:
            j = int(own[VARIABLE])
            middle = start + _partition(node.rows, task.x[j], task.levels[j], own[CUT], work)
            spans[count, 0], spans[count, 1], spans[count, 2] = start, middle, depth + 1
            spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = middle, stop, depth + 1
            own[LEFT], count, used = count, count + 2, used + task.levels[j]
        else:
            gain += node.weight * node.mean**2
            for i in node.rows:
                fitted[i] = node.mean
        current += 1
    return count, used, gain


@kernel
def _test(task: _Task, work: _Workspace, node: Node) -> None:
    """Give each variable its statistic and its criterion, and mark those that pass."""
    tested, weights, scores = 0, node.weights, node.scores
    # Reading all rows in their order is quicker than looking up many of them.
    is_large = node.rows.size < task.weights.size < _LARGE * node.rows.size
    if is_large:
        weights, scores = work.spread[0], work.spread[1]
        for k, i in enumerate(node.rows):
            weights[i], scores[i] = node.weights[k], node.scores[k]
    for j in range(len(task.x)):
        if task.levels[j]:
            explained, df = explained_by_levels(node, task.x[j], work.sums[: task.levels[j]])
        else:
            explained, df = explained_by_number(node, task.x[j], weights, scores)
        c = work.statistics[j] = (node.size - 1) * explained / node.squares
        work.criteria[j] = c if task.test == _STATISTIC else log_chi_square_cdf(c, df)
        work.passed[j] = df > 0
        tested += df > 0
    for i in range(weights.size * is_large):
        weights[i] = scores[i] = 0.0
    if task.mincriterion > 0:
        least = task.mincriterion if task.test == _STATISTIC else math.log(task.mincriterion)
        least /= max(tested, 1) if task.test == _BONFERRONI else 1
        for j in range(len(task.x)):
            work.passed[j] &= work.criteria[j] > least


@kernel
def _split(task: _Task, work: _Workspace, node: Node, used: int, own: Array) -> None:
    """On the first of the strongest variables that has an admissible split, if any."""
    least = max(task.minbucket, math.ceil(task.minprob * node.size)) * (1 - TIE)
    for _ in range(task.splittry):
        j = strongest(work.statistics, work.criteria, work.passed)
        if j < 0:
            return
        work.passed[j], levels = False, task.levels[j]
        if levels:
            sums, sides, cut = work.sums[:levels], work.sides[used : used + levels], float(used)
            gain = best_division(node, task.x[j], least, sums, work.ranked, sides)
        else:
            _put_in_order(node, task.order[j], work)
            gain, cut = best_cut(node, task.x[j], work.spare, least)
        if gain > TIE**2 * node.squares:
            own[VARIABLE], own[CUT], own[GAIN] = j, cut, gain
            return


@kernel
def _put_in_order(node: Node, order: Array, work: _Workspace) -> None:
    """Into `spare`: the positions of a node's rows, in the order that a variable gives all rows."""
    for k in range(node.rows.size):
        work.places[node.rows[k]] = k + 1
    count = 0
    for i in order:  # without a branch, which could not be foreseen
        place = work.places[i]
        work.spare[count] = max(place, 1) - 1
        count += place > 0
    for i in node.rows:
        work.places[i] = 0


@kernel
def _partition(rows: Array, x: Array, levels: int, cut: float, work: _Workspace) -> int:
    """Put the rows that go left first, keeping their order. Returns their number."""
    left = right = 0
    for k in range(rows.size):
        i = rows[k]
        goes_left = work.sides[int(cut + x[i])] if levels else x[i] <= cut
        rows[left] = work.spare[right] = i
        left += goes_left
        right += not goes_left
    for k in range(right):
        rows[left + k] = work.spare[k]
    return left
