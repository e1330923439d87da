"""The exact projection on a cone {x: Ex ≥ 0}, by Lawson and Hanson's active-set method.

The dual is a non-negative least-squares problem: x = z + E'μ with μ ≥ 0. Successive gradients
differ little, so the active rows of E and their QR factorisation are kept between calls.
"""

import numpy as np

from gamboost.linalg.native import Array, dot, kernel

_ROUNDING = 1e-12  # a violation, relative to |z|, that is rounding
_DEPENDENT = 1e-10  # a unit row this close to the span of the active rows adds nothing


class Cone:
    def __init__(self, normals: Array) -> None:
        lengths = np.linalg.norm(normals, axis=1)
        self._normals = np.ascontiguousarray(normals[lengths > 0] / lengths[lengths > 0, None])
        size = normals.shape[1]
        self._q, self._r = np.zeros((2, size + 1, size + 1))
        self._multipliers, self._target = np.zeros((2, size + 1))
        self._active = 0

    def project(self, z: Array) -> Array:
        x = np.empty_like(z)
        self._active = project(
            self._normals, self._q, self._r, self._multipliers, self._target, self._active, z, x
        )
        if self._active < 0:
            raise ArithmeticError("The constrained fit did not converge.")
        return x


@kernel
def _remove_span(q: Array, active: int, x: Array, weights: Array) -> None:
    """Take from x its part along the first rows of q, and add that part's weights."""
    for a in range(active):
        weight = dot(x, q[a])
        weights[a] += weight
        for i in range(x.size):
            x[i] -= weight * q[a, i]


@kernel
def _activate(normal: Array, q: Array, r: Array, active: int) -> bool:
    """Append a row by Gram–Schmidt. Row a of r holds the weights of active row a on q."""
    for i in range(normal.size):
        q[active, i], r[active, i] = normal[i], 0.0
    rest = q[active, : normal.size]
    for _ in range(2):  # the second pass restores orthogonality to full precision
        _remove_span(q, active, rest, r[active])
    length = r[active, active] = np.sqrt(dot(rest, rest))
    for i in range(rest.size):
        rest[i] /= length
    return length > _DEPENDENT


@kernel
def _release(position: int, q: Array, r: Array, multipliers: Array, active: int) -> None:
    """Delete an active row, and make r triangular again by Givens rotations."""
    for a in range(position, active - 1):
        multipliers[a] = multipliers[a + 1]
        for i in range(active):
            r[a, i] = r[a + 1, i]
    for a in range(position, active - 1):
        length = np.hypot(r[a, a], r[a, a + 1])
        c, s = r[a, a] / length, r[a, a + 1] / length
        for b in range(a, active - 1):
            r[b, a], r[b, a + 1] = c * r[b, a] + s * r[b, a + 1], c * r[b, a + 1] - s * r[b, a]
        for i in range(q.shape[1]):
            q[a, i], q[a + 1, i] = c * q[a, i] + s * q[a + 1, i], c * q[a + 1, i] - s * q[a, i]


@kernel
def project(
    normals: Array, q: Array, r: Array, multipliers: Array, target: Array, active: int,
    z: Array, x: Array,
) -> int:  # fmt: skip
    """Write the projection of z into x. Returns the number of active rows, or -1 on failure."""
    for _ in range(100 + 30 * len(normals)):
        for i in range(z.size):
            x[i], target[i] = z[i], 0.0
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
        worst, violation = -1, -_ROUNDING * np.sqrt(dot(z, z))
        for row in range(len(normals)):
            distance = dot(x, normals[row])
            if distance < violation:
                worst, violation = row, distance
        if worst < 0 or not _activate(normals[worst], q, r, active):
            return active
        multipliers[active] = 0.0
        active += 1
    return -1
