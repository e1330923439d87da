"""The exact projection on a cone {x: Ex ≥ 0}, by Lawson and Hanson's active-set method.

The dual is a non-negative least-squares problem: x = z + E'μ with μ ≥ 0. Successive gradients
differ little, so the active rows of E and their QR factorisation are kept between calls.
"""

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import address, call, dot, inner, kernel, view

SHIFT = 2  # where it starts in a cone's work
_ROUNDING = 1e-12  # a violation, relative to |z|, that is rounding
_DEPENDENT = 1e-10  # a unit row this close to the span of the active rows adds nothing


class Cone:
    """`work` holds the numbers of active and of all rows, the shift, E, and room for `project`."""

    def __init__(self, normals: Array) -> None:
        lengths = np.linalg.norm(normals, axis=1)
        units = normals[lengths > 0] / lengths[lengths > 0, None]
        size = 2 * (normals.shape[1] + 1) * (normals.shape[1] + 2)
        held = np.concatenate([[0, len(units)], np.zeros(normals.shape[1]), units.ravel()])
        # What follows it stays aligned.
        self.work = np.append(held, np.zeros(size + -(held.size + size) % 4))
        self.shift = self.work[SHIFT : SHIFT + normals.shape[1]]  # the cone's tip lies at −shift

    def project(self, z: Array) -> Array:
        """A vector, or each row of a matrix."""
        rows = np.array(z, float, order="C", ndmin=2)
        x, where = np.empty(rows.shape), address(project, self.work, self.work, self.work)
        if not _project_rows(where, self.work, rows, x):
            raise ArithmeticError("The constrained fit did not converge.")
        return x.reshape(z.shape)


@kernel
def _project_rows(project: int, work: Array, z: Array, x: Array) -> bool:
    size = z.shape[1]
    for i in range(len(z)):
        if call(project, (work, view(z, i * size, (size,)), view(x, i * size, (size,)))) != 0:
            return False
    return True


@inner
def _remove_span(q: Array, active: int, x: Array, weights: Array) -> None:
    """Take from x its part along the first rows of q, and add that part's weights."""
    for a in range(active):
        weight = dot(x, q[a])
        weights[a] += weight
        for i in range(x.size):
            x[i] -= weight * q[a, i]


@inner
def _release(position: int, q: Array, r: Array, multipliers: Array, active: int) -> None:
    """Delete an active row, and make r triangular again by Givens rotations."""
    for a in range(position, active - 1):
        multipliers[a] = multipliers[a + 1]
        for i in range(active):
            r[a, i] = r[a + 1, i]
    for a in range(position, active - 1):
        x, y = r[a, a], r[a, a + 1]
        c, s = x / np.sqrt(x * x + y * y), y / np.sqrt(x * x + y * y)
        for b in range(a, active - 1):
            x, y = r[b, a], r[b, a + 1]
            r[b, a], r[b, a + 1] = c * x + s * y, c * y - s * x
        first, second = q[a], q[a + 1]
        for i in range(first.size):
            x, y = first[i], second[i]
            first[i], second[i] = c * x + s * y, c * y - s * x


@inner
def project(work: Array, z: Array, x: Array) -> float:
    """Write the projection of z into x. Returns 0, or NaN on failure.

    Row a of r holds the weights of active row a on the orthonormal rows of q.
    """
    active, count, size = int(work[0]), int(work[1]), z.size + 1
    shift, normals = view(work, SHIFT, (z.size,)), view(work, SHIFT + z.size, (count, z.size))
    end = SHIFT + (1 + count) * z.size
    q, r = view(work, end, (size + 1, size)), view(work, end + (size + 1) * size, (size + 1, size))
    multipliers, target = q[size], r[size]
    for _ in range(100 + 30 * count):
        for i in range(z.size):
            x[i], target[i] = z[i] + shift[i], 0.0
        violation = -_ROUNDING * np.sqrt(dot(x, x))
        _remove_span(q, active, x, target)
        blocking, reach = -1, 1.0
        for a in range(active - 1, -1, -1):
            target[a] /= -r[a, a]
            for b in range(a):
                target[b] += r[a, b] * target[a]
            if target[a] < 0 and multipliers[a] / (multipliers[a] - target[a]) <= reach:
                blocking, reach = a, multipliers[a] / (multipliers[a] - target[a])
        for a in range(active):
            multipliers[a] = max(multipliers[a] + reach * (target[a] - multipliers[a]), 0.0)
        if blocking >= 0:
            _release(blocking, q, r, multipliers, active)
            active -= 1
            continue
        work[0], worst = active, -1
        for row in range(count):
            distance = dot(x, normals[row])
            if distance < violation:
                worst, violation = row, distance
        for i in range(z.size):
            x[i] -= shift[i]
        if worst < 0:
            return 0.0
        rest = view(q, active * size, (z.size,))  # that row joins by Gram–Schmidt
        for i in range(z.size):
            rest[i], r[active, i] = normals[worst, i], 0.0
        for _ in range(2):  # the second pass restores orthogonality to full precision
            _remove_span(q, active, rest, r[active])
        length = r[active, active] = np.sqrt(dot(rest, rest))
        if not length > _DEPENDENT:
            return 0.0
        for i in range(z.size):
            rest[i] /= length
        multipliers[active] = 0.0
        active += 1
    return np.nan
