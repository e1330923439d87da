"""Newton's method for nuisance parameters, which a step moves only a little.

Each function returns None where it is not sure of its way. The family's own search then takes over.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array

_MOST_ROUNDS = 8
_FAR = 0.5  # a step that is not to be trusted
_NEAR = 1e-5  # and one after which the error is about its square


def scalar(
    derivatives: Callable[[float], tuple[float, float]], x: float, low: float, high: float
) -> float | None:
    """The minimum near x, from a function that gives the slope and the curvature."""
    for _ in range(_MOST_ROUNDS):
        slope, curvature = derivatives(x := min(max(x, low), high))
        if (x - low < 1e-14 and slope > 0) or (high - x < 1e-14 and slope < 0):
            return low if slope > 0 else high
        if not (math.isfinite(curvature) and abs(slope) < _FAR * curvature):
            return None
        x -= slope / curvature
        if abs(slope) < _NEAR * curvature:
            return min(max(x, low), high)
    return None


def pair(
    derivatives: Callable[[float, float], tuple[float, ...]],
    start: Array, x_range: tuple[float, float], y_range: tuple[float, float],
) -> Array | None:  # fmt: skip
    """The same for a scale x and a share y, from both slopes and the curvatures xx, xy and yy."""
    x, y = start.tolist()
    for _ in range(_MOST_ROUNDS):
        by_x, by_y, xx, xy, yy = derivatives(x, y)
        # What is pushed against its bound stays there.
        xx += 1e100 * (x <= x_range[0] if by_x > 0 else x >= x_range[1])
        yy += 1e100 * (y <= y_range[0] if by_y > 0 else y >= y_range[1])
        if not (xx > 0 and (determinant := xx * yy - xy * xy) > 0):
            return None
        dx, dy = (yy * by_x - xy * by_y) / determinant, (xx * by_y - xy * by_x) / determinant
        if not (size := abs(dx) / x + abs(dy)) < _FAR:
            return None
        x, y = min(max(x - dx, x_range[0]), x_range[1]), min(max(y - dy, y_range[0]), y_range[1])
        if size < _NEAR:
            return np.array([x, y], float)
    return None


def vector(derivatives: Callable[[Array], tuple[Array, Array]], x: Array) -> Array | None:
    """The same for many without bounds, from the slopes and the upper half of the curvatures."""
    for _ in range(_MOST_ROUNDS):
        slopes, curvatures = derivatives(x)
        _, step, failed = lapack.dposv(curvatures, slopes)
        if failed or not (size := math.sqrt(step.dot(step))) < _FAR:
            return None
        x = x - step
        if size < _NEAR:
            return x
    return None
