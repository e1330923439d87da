"""Measures of ranking: the ROC curve with its area, and Harrell's concordance index."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.families.survival.cox import EVENT, START, STOP, STRATUM
from gamboost.jit.compile import kernel

_LEAVES, _ENTERS, _COMPARED = range(3)


def roc(score: Array, hits: Array, misses: Array) -> tuple[Array, Array]:
    """The shares of the misses and of the hits that score at least each value, from the top."""
    _, ranks = np.unique(-score, return_inverse=True)
    false, true = (np.append(0, np.bincount(ranks, x).cumsum()) for x in (misses, hits))
    return false / (false[-1] or np.nan), true / (true[-1] or np.nan)


def _by_fold(
    score: Array, hits: Array, misses: Array, folds: Array
) -> Iterator[tuple[float, Array, Array]]:
    """For each fold with pairs of a hit and a miss: their weight, and its curve."""
    for rows in np.split(np.argsort(folds, kind="stable"), np.bincount(folds).cumsum()[:-1]):
        if pairs := hits[rows].sum() * misses[rows].sum():
            yield pairs, *roc(score[rows], hits[rows], misses[rows])


def auc(score: Array, hits: Array, misses: Array, folds: Array) -> float:
    """Over the pairs within a fold."""
    each = [
        (n, np.trapezoid(true, false)) for n, false, true in _by_fold(score, hits, misses, folds)
    ]
    pairs = sum(n for n, _ in each)
    return float(sum(n * area for n, area in each) / pairs) if pairs else np.nan


def mean_roc(score: Array, hits: Array, misses: Array, folds: Array) -> tuple[Array, Array]:
    """The folds' curves, averaged at each share of the misses, so that the area is `auc`."""
    if len(each := list(_by_fold(score, hits, misses, folds))) == 1:
        return each[0][1:]
    grid = np.linspace(0, 1, 501)
    total = sum(pairs * np.interp(grid, false, true) for pairs, false, true in each)
    return np.append(0, grid), np.append(0, total / (sum(x[0] for x in each) or np.nan) + 0 * grid)


def concordance(hazard: Array, y: Array, w: Array) -> float:
    """Of the pairs of an event and a row that outlived it, the share that `hazard` orders so."""
    stop, event, every = y[:, STOP], y[:, EVENT] > 0, np.arange(len(y))
    has_starts = y.shape[1] > STRATUM
    start, strata = (y[:, START], y[:, STRATUM]) if has_starts else (stop - np.inf, 0 * stop)
    # Time runs backwards. At one time: leaving, the censored, comparisons, and then the events.
    rows, times = np.r_[every, every, every[event]], np.r_[start, stop, stop[event]]
    acts = np.repeat([_LEAVES, _ENTERS, _COMPARED], [len(y), len(y), event.sum()])
    turns = np.where((acts == _ENTERS) & event[rows], _COMPARED + 1, acts)
    order = np.lexsort((turns, -times, strata[rows]))
    ranks = np.unique(hazard, return_inverse=True)[1] + 1
    rows = rows[order]
    agreeing, pairs = _swept(acts[order], ranks[rows], w[rows], np.zeros(ranks.max() + 1))
    return agreeing / pairs if pairs > 1e-9 else np.nan


@kernel
def _swept(acts: Array, ranks: Array, w: Array, tree: Array) -> tuple[float, float]:
    """Fenwick's tree holds the weight at risk, by rank."""
    agreeing = pairs = at_risk = 0.0
    for i in range(acts.size):
        if acts[i] == _COMPARED:
            pairs += w[i] * at_risk
            for rank in range(ranks[i] - 1, ranks[i] + 1):  # a tie counts half
                while rank:
                    agreeing += w[i] * tree[rank] / 2
                    rank -= rank & -rank
        else:
            change, rank = w[i] if acts[i] == _ENTERS else -w[i], ranks[i]
            at_risk += change
            while rank < tree.size:
                tree[rank] += change
                rank += rank & -rank
    return agreeing, pairs
