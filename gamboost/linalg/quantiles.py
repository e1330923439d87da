"""Medians and quantiles of weighted rows, and the median of residuals inside a kernel."""

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import inner


def weighted_median(y: Array, w: Array) -> float:
    """The middle of the interval, where that is one."""
    order = np.argsort(y)
    shares = np.cumsum(w[order]) / w.sum()
    return float(y[order[np.searchsorted(shares, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())


def weighted_quantile(y: Array, w: Array, level: float) -> float:
    """R's default quantile, of the rows repeated by their weights."""
    order = np.flatnonzero(w)[np.argsort(y[w > 0])]
    ends = np.cumsum(w[order]).round(7)  # so that rounding in the weights breaks no tie
    rank, part = divmod((ends[-1] - 1) * level, 1)
    places = np.searchsorted(ends[:-1], [rank, rank + 1], "right")
    below, above = y[order[places]]
    return float(below + part * (above - below))


@inner
def median_distance(y: Array, f: Array, guess: float, near: Array) -> float:
    """The median of |y − f|. Only the values near the guess need to be ordered."""
    lower, upper = (y.size - 1) // 2, y.size // 2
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
