"""Which variable to split on: a test of its association with the gradient.

The test does not look at cut points, so a variable gains nothing from having many of them.
"""

import math

from gamboost.arrays import Array
from gamboost.jit.compile import kernel
from gamboost.trees.node import SCORE, TIE, WEIGHT, Node, sum_by_level


@kernel
def explained_by_number(node: Node, x: Array, weights: Array, scores: Array) -> tuple[float, int]:
    """The sum of squares that a line explains, and its df: 0 if x is constant in the node.

    `weights` and `scores` are the node's, on its own rows or with zeros on all others.
    """
    rows, first = node.rows, x[node.rows[0]]
    total = squares = product = 0.0
    if weights.size == x.size:
        for k in range(x.size):
            shifted = x[k] - first
            total += weights[k] * shifted
            squares += weights[k] * shifted * shifted
            product += scores[k] * shifted
    else:
        for k in range(rows.size):
            shifted = x[rows[k]] - first
            total += weights[k] * shifted
            squares += weights[k] * shifted * shifted
            product += scores[k] * shifted
    spread = squares - total**2 / node.weight
    return (product**2 / spread, 1) if spread > 0 else (0.0, 0)


@kernel
def explained_by_levels(node: Node, codes: Array, sums: Array) -> tuple[float, int]:
    sum_by_level(node, codes, sums)
    explained, df = 0.0, -1
    for level in range(len(sums)):
        if sums[level, WEIGHT] > 0:
            explained += sums[level, SCORE] ** 2 / sums[level, WEIGHT]
            df += 1
    return explained, df


@kernel
def log_chi_square_cdf(c: float, df: int) -> float:
    """From the upper tail, which is a finite sum, since the function itself rounds to 1."""
    if c <= 0:
        return -math.inf
    tail = math.erfc(math.sqrt(c / 2)) if df % 2 else 0.0
    for k in range(df % 2, df, 2):
        tail += math.exp(k / 2 * math.log(c / 2) - c / 2 - math.lgamma(k / 2 + 1))
    return math.log1p(-tail) if tail < 1 else -math.inf


@kernel
def strongest(statistics: Array, criteria: Array, passed: Array) -> int:
    """Of the variables that have `passed`, or -1. Ties go by the statistic, then to the later."""
    best = -1
    for j in range(passed.size):
        if not passed[j]:
            continue
        if best < 0:
            best = j
            continue
        own, other = criteria[j], criteria[best]
        tied = own == other or abs(own - other) < TIE * min(abs(own), abs(other))
        if statistics[j] >= (1 - TIE) * statistics[best] if tied else own > other:
            best = j
    return best
