"""What the kernels that grow a tree share: the rows of one node, and their sums by level."""

from typing import NamedTuple

from gamboost.arrays import Array
from gamboost.jit.compile import kernel

TIE = 1e-10  # statistics and gains this close are equal, so that rounding decides nothing
SIZE, WEIGHT, SCORE, ROWS = range(4)  # the sums that are kept for each level


class Node(NamedTuple):
    """`sizes` say how many rows each row stands for, and `weights` how much it counts in a fit.

    They differ only under Fisher's descent. The arrays follow `rows`.
    """

    rows: Array
    sizes: Array
    weights: Array
    scores: Array  # weight · (u − mean)
    size: float
    weight: float
    mean: float
    squares: float  # about the mean


@kernel
def gathered(rows: Array, u: Array, sizes: Array, weights: Array, work: Array) -> Node:
    own_sizes, own_weights, scores = (
        work[0, : rows.size],
        work[1, : rows.size],
        work[2, : rows.size],
    )
    first = u[rows[0]]  # about which a constant has no spread at all
    size = weight = total = squares = 0.0
    for k in range(rows.size):
        own_sizes[k], own_weights[k], scores[k] = sizes[rows[k]], weights[rows[k]], u[rows[k]]
    for k in range(rows.size):
        size += own_sizes[k]
        weight += own_weights[k]
        total += own_weights[k] * (scores[k] - first)
    mean = first + total / weight
    for k in range(rows.size):
        residual = scores[k] - mean
        scores[k] = own_weights[k] * residual
        squares += scores[k] * residual
    # Fractions that add up to a whole number of rows should count as that.
    size = float(round(size)) if abs(size - round(size)) < TIE * size else size
    return Node(rows, own_sizes, own_weights, scores, size, weight, mean, squares)


@kernel
def sum_by_level(node: Node, codes: Array, sums: Array) -> None:
    for level in range(len(sums)):
        sums[level, SIZE] = sums[level, WEIGHT] = sums[level, SCORE] = sums[level, ROWS] = 0.0
    for k in range(node.rows.size):
        level = int(codes[node.rows[k]])
        sums[level, SIZE] += node.sizes[k]
        sums[level, WEIGHT] += node.weights[k]
        sums[level, SCORE] += node.scores[k]
        sums[level, ROWS] += 1


@kernel
def between(node: Node, weight: float, score: float) -> float:
    """The sum of squares between one side, with these sums, and the rest of the node."""
    rest = node.weight - weight
    is_split = weight > 0 and rest > 1e-14 * node.weight
    return score * score * node.weight / (weight * rest) if is_split else 0.0
