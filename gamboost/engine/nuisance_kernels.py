"""Kernels as in `loss_kernels` that can also renew their nuisance, which is the second constant."""

import math

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import highest_after
from gamboost.jit.compile import inner
from gamboost.jit.math import exp, polynomial

_STIRLING = (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)


@inner
def gamma(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """The shape moves to its best from `low` to `high`, unless the risk is above `highest`: a step
    that is about to be halved must leave it alone."""
    spread, shape, highest = constants[0], constants[1], constants[2]
    total, low, high = constants[3], constants[4], constants[5]
    for i in range(w.size):
        u[i] = ratio = y[0, i] * exp(min(max(-f[i], -708.0), 710.0))
        spread += w[i] * (ratio + f[i])
    risk = total * (math.lgamma(shape) - shape * np.log(shape)) + shape * spread
    if risk <= highest:
        shape = constants[1] = min(max(_best_shape(spread / total - 1), low), high)
        risk = total * (math.lgamma(shape) - shape * np.log(shape)) + shape * spread
        constants[2] = highest_after(risk)
    for i in range(w.size):
        u[i] = shape * (u[i] - 1)
    return risk


@inner
def _best_shape(gap: float) -> float:
    """The root of log a − ψ(a) = gap. The left side times a changes slowly, from 1 to ½."""
    if not gap > 0:
        return np.inf
    shape = 0.5 / gap
    for _ in range(20):  # each cuts the error to a sixth or less
        large, passed = shape, 0.0
        while large < 16:
            large, passed = large + 1, passed + 1 / large
        series = (0.5 + polynomial(_STIRLING, 1 / (large * large)) / large) / large
        shape *= (series + (passed - np.log(large / shape) if passed else 0.0)) / gap
    return shape


@inner
def huber(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """If it `adapts`, the threshold moves to the median absolute residual. As in mboost, the
    gradient lags one iteration behind."""
    risk, earlier, adapts = constants[0], constants[1], constants[2]
    threshold = constants[1] = _median_distance(y[0], f, earlier, u) if adapts else earlier
    for i in range(w.size):
        residual = y[0, i] - f[i]
        within = min(abs(residual), threshold)
        risk, u[i] = (
            risk + w[i] * within * (abs(residual) - within / 2),
            min(max(residual, -earlier), earlier),
        )
    return risk


@inner
def _median_distance(y: Array, f: Array, guess: float, near: Array) -> float:
    """Of |y − f|. Only the values near the guess need to be ordered."""
    lower, upper, below, count = (y.size - 1) // 2, y.size // 2, 0, 0
    for reach in (0.01 * guess, 0.2 * guess, np.inf):
        below = count = 0
        for i in range(y.size):
            near[np.uint64(count)] = size = abs(y[i] - f[i])
            below += size < guess - reach
            count += (size >= guess - reach) & (size <= guess + reach)
        if below <= lower and upper < below + count:
            break
    if not upper < below + count:
        return np.nan
    return (_ranked(near, count, lower - below) + _ranked(near, count, upper - below)) / 2


@inner
def _ranked(values: Array, count: int, rank: int) -> float:
    """The value of this rank among the first `count`, by Hoare's selection."""
    left, right = 0, count - 1
    while left < right:
        pivot, i, j = values[rank], left, right
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        left, right = i if j < rank else left, j if rank < i else right
    return float(values[rank])
