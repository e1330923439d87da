"""Turnbull's (1976) estimate of survival, from values that are known to lie in intervals."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array

_MOST_ROUNDS = 5000
_SETTLED = 1e-7


def turnbull(low: Array, high: Array, w: Array) -> pd.Series:
    """The share above each of the finite ends. Between two of those it is not identified.

    A value lies above `low` and up to `high`, or is equal to both.
    """
    ends, places = np.unique(np.append(low, high), return_inverse=True)
    # Cell 2k is the end k itself, and the next one is the gap that follows it.
    first, last = 2 * places[: len(low)] + (low < high), 2 * places[len(low) :]
    # Mass lies only where an interval begins and the next thing to happen is that one ends.
    opens, closes = np.unique(first), np.unique(last)
    cells = np.unique(closes[closes.searchsorted(opens)])
    first, last = cells.searchsorted(first), cells.searchsorted(last, "right")
    below, shares = np.linspace(0, 1, len(cells) + 1), w / w.sum()
    for _ in range(_MOST_ROUNDS):  # of the EM algorithm
        ratios = shares / np.maximum(below[last] - below[first], 1e-300)
        changes = np.bincount(first, ratios, len(below)) - np.bincount(last, ratios, len(below))
        before, below = below, np.append(0, np.cumsum(np.diff(below) * changes.cumsum()[:-1]))
        if np.abs(below - before).max() < _SETTLED:
            break
    # An end at which an exact value lies comes twice, for the share before and after it.
    is_exact = np.isin(ends, low[low == high])
    shown = np.sort(np.r_[2 * np.arange(len(ends)), 2 * np.flatnonzero(is_exact) - 1])
    curve = pd.Series(1 - below[cells.searchsorted(shown, "right")], ends[(shown + 1) // 2])
    return curve[np.isfinite(curve.index)].clip(0, 1)
