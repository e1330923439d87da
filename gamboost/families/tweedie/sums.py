"""The series' sum over all rows, as a function of the dispersion φ and the power p.

It does not depend on f, and row by row it would cost as much as many steps. So the rows are
gathered on a lattice, and the sum is kept as a quadratic around the nearest point of a fine grid.
It is good to about nine digits.
"""

import math
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.families.tweedie.series import TABLE_SIZE, log_sum, tabulate
from gamboost.jit.compile import inlined, inner, view

# A value, its slopes in a and p, and its curvatures in aa, ap and pp. In units of the response's
# mean, a is −log φ. In other units, log φ and p would be strongly correlated.
Quadratic: TypeAlias = tuple[float, float, float, float, float, float]
_SPACING = 5e-4  # of the grid
_NODES, _WIDTH = 1024, 0.2  # of the lattice, whose nodes lie this times p − 1 apart
# The places in what is kept. It starts with the grid's point, and the quadratic there.
_GATHERED, _TABLE = 8, 9  # the power for which the lattice holds all rows, and `tabulate`'s table
_LATTICE = _TABLE + TABLE_SIZE
KEPT_SIZE = _LATTICE + 3 * _NODES


@inner
def series_sum(rows: Array, a: float, power: float, is_free: bool, kept: Array) -> Quadratic:
    """The first three of `rows` hold log y in that unit, the log precisions, and the counts."""
    near_a, near_p = _SPACING * np.rint(a / _SPACING), power
    if is_free:  # whose points lie closer near 1 and 2
        log_odds = 2 * _SPACING * np.rint(math.log((2 - power) / (power - 1)) / (2 * _SPACING))
        near_p = 1 + 1 / (1 + math.exp(log_odds))
    if not (kept[0] == near_a and kept[1] == near_p):
        _renew(rows, near_a, near_p, kept)
    along_a, along_p, aa, ap, pp = a - near_a, power - near_p, kept[5], kept[6], kept[7]
    by_a, by_p = kept[3] + aa * along_a + ap * along_p, kept[4] + ap * along_a + pp * along_p
    value = kept[2] + (along_a * (kept[3] + by_a) + along_p * (kept[4] + by_p)) / 2
    return value, by_a, by_p, aa, ap, pp


@inner
def _renew(rows: Array, a: float, power: float, kept: Array) -> None:
    """A row's place is the part of its log m that a does not change."""
    sums, table = view(kept, 2, (6,)), view(kept, _TABLE, (TABLE_SIZE,))
    lattice, width = view(kept, _LATTICE, (_NODES, 3)), _WIDTH * (power - 1)
    if kept[1] != power:
        tabulate(power, table)
    kept[0], kept[1] = a, power
    for k in range(sums.size):
        sums[k] = 0.0
    if kept[_GATHERED] != power:
        kept[_GATHERED] = power
        for k in range(_LATTICE, kept.size):
            kept[k] = 0.0
        for i in range(rows.shape[1]):
            log_y, count = rows[0, i], rows[2, i]
            if not count:
                continue
            place = (2 - power) * log_y + rows[1, i]
            if abs(place) < (_NODES // 2 - 4) * width:
                _spread(place / width + _NODES // 2, count, log_y, lattice)
            else:
                kept[_GATHERED] = np.nan
                _add(a + place, power, count, count * log_y, count * log_y**2, table, sums)
    for k in range(_NODES):
        if lattice[k, 0]:
            place = (k - _NODES // 2) * width
            _add(a + place, power, lattice[k, 0], lattice[k, 1], lattice[k, 2], table, sums)


@inlined
def _spread(position: float, count: float, log_y: float, lattice: Array) -> None:
    """Over the six nearest nodes, by the weights of Lagrange's interpolation."""
    first = np.uint64(position - 2)
    t = position - first
    left, middle, right = t * (t - 1), (t - 2) * (t - 3), (t - 4) * (t - 5)
    outer, near, inside = count * middle * (1 / 120), count * middle * (1 / 24), count * (1 / 12)
    shares = (
        (1 - t) * right * outer, t * right * near, (3 - t) * left * right * inside,
        (t - 2) * left * right * inside, (5 - t) * left * near, (t - 4) * left * outer,
    )  # fmt: skip
    for k in range(6):
        node = first + np.uint64(k)
        lattice[node, 0] += shares[k]
        lattice[node, 1] += shares[k] * log_y
        lattice[node, 2] += shares[k] * log_y * log_y


@inner
def _add(
    place: float, power: float, count: float, logs: float, squares: float, table: Array, sums: Array
) -> None:
    """For rows at one place, with these sums of 1, of log y and of its square."""
    value, by_x, by_alpha, xx, x_alpha, alpha_alpha = log_sum(
        place - math.log(2 - power), power, table
    )
    rate, alpha_p = 1 / (2 - power), -1 / (power - 1) ** 2
    x_p = rate * count - logs  # the sum of the slopes of x in p
    sums[0] += count * value
    sums[1] += count * by_x
    sums[2] += by_x * x_p + count * by_alpha * alpha_p
    sums[3] += count * xx
    sums[4] += xx * x_p + count * x_alpha * alpha_p
    sums[5] += xx * (rate * (x_p - logs) + squares) + 2 * x_alpha * x_p * alpha_p
    sums[5] += count * (
        by_x * rate**2 + (alpha_alpha * alpha_p - 2 * by_alpha / (power - 1)) * alpha_p
    )
