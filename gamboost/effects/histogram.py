"""A column's coarse histogram, which a file may hold, and the rug that is drawn from it."""

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.rounding import SHORT_GRID, common_step, rounded_breaks

_EVEN_BINS = 32
_MOST_QUANTILES = 16  # further edges, so that skewed values are resolved too
_TICKS = 256


def histogram(values: Array) -> Array:
    """Three rows: each bin's lower and upper edge, and its count.

    The ends of the range have bins of no width. So have large heaps, and values on a short grid.
    """
    distinct, counts = np.unique(values, return_counts=True)
    is_exact = counts >= max(len(values) / 5, 10)
    is_exact[[0, -1]] = True
    if is_exact.all() or common_step(distinct, SHORT_GRID):
        return np.array([distinct, distinct, counts], float)
    exact, rest = distinct[is_exact], distinct[~is_exact].repeat(counts[~is_exact])
    shares = np.linspace(0, 1, min(len(rest) // 10, _MOST_QUANTILES) + 1)[1:-1]
    quantiles = rounded_breaks(
        np.unique([exact[0], *np.quantile(rest, shares), exact[-1]]), distinct
    )
    edges = np.unique([*np.linspace(exact[0], exact[-1], _EVEN_BINS + 1), *quantiles, *exact])
    inside = np.histogram(rest, edges)[0]
    bins = np.hstack([[exact, exact, counts[is_exact]], [edges[:-1], edges[1:], inside]])
    bins = bins[:, bins[2] > 0]
    return bins[:, np.lexsort(bins[1::-1])]


def rug(bins: Array) -> Array:
    """Evenly spaced order statistics, as if each bin's rows were spread evenly over it."""
    lower, upper, counts = bins
    ends = counts.cumsum()
    ranks = np.linspace(0, ends[-1] - 1, int(min(ends[-1], _TICKS))).round()
    own = ends.searchsorted(ranks, "right")
    return upper[own] - (upper - lower)[own] * (ends[own] - ranks - 0.5) / counts[own]
