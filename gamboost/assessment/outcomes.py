"""What was predicted beside what happened: three kinds, each with its scores and its plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.kaplan_meier import KaplanMeier
from gamboost.families.survival.cox import EVENT, START, STOP, STRATUM
from gamboost.jit.compile import kernel
from gamboost.plotting import assessment as plots
from gamboost.plotting.look import Look
from gamboost.results import Ax, Figure

Scores: TypeAlias = Iterator[tuple[str, float]]
_BINS = 10
_LEAVES, _ENTERS, _COMPARED = range(3)


@dataclass(frozen=True, eq=False)
class Classes:
    """A row for each class or, of two, for the second. `hits` and `misses` hold the weights."""

    names: list[str]
    predicted: Array
    hits: Array
    misses: Array
    folds: Array
    are_probabilities: bool = True

    def _each(self) -> Iterator[tuple[Array, Array, Array]]:
        return zip(self.predicted, self.hits, self.misses, strict=True)

    def scores(self) -> Scores:
        areas = [area for one in self._each() if not np.isnan(area := auc(*one, self.folds))]
        yield "auc", float(np.mean(areas)) if areas else np.nan
        if self.are_probabilities:
            squares = self.hits * (1 - self.predicted) ** 2 + self.misses * self.predicted**2
            yield "brier", squares.sum() / (self.hits[0] + self.misses[0]).sum()
            if len(self.names) == 1:
                yield "calibration_slope", _calibration_slope(*next(self._each()))

    def plot(self, ax: Ax | None, look: Look) -> Figure | Ax:
        curves, bins = {}, {}
        for name, (p, hits, misses) in zip(self.names, self._each(), strict=True):
            curves[name] = *mean_roc(p, hits, misses, self.folds), auc(p, hits, misses, self.folds)
            if self.are_probabilities:
                bins[name] = table = binned(
                    p, hits / np.maximum(hits + misses, 1e-300), hits + misses
                )
                counts = table["observed"] * table["rows"], (1 - table["observed"]) * table["rows"]
                jeffreys = scipy.stats.beta(*(count + 0.5 for count in counts))
                table["lower"], table["upper"] = jeffreys.interval(0.95)
        return plots.classes(curves, bins, ax, look)


@dataclass(frozen=True, eq=False)
class Amounts:
    name: str
    predicted: Array
    observed: Array
    w: Array
    are_centres: bool = True  # unlike other quantiles, which are not meant to be near the response

    def scores(self) -> Scores:
        if self.are_centres:
            yield "rmse", np.sqrt(np.average((self.observed - self.predicted) ** 2, weights=self.w))

    def plot(self, ax: Ax | None, look: Look) -> Figure | Ax:
        bins = binned(self.predicted, self.observed, self.w) if self.are_centres else None
        return plots.amounts(self.name, self.predicted, self.observed, bins, ax, look)


@dataclass(frozen=True, eq=False)
class Times:
    hazard: Array  # anything that rises with it
    y: Array  # as CoxPH has it
    w: Array

    def scores(self) -> Scores:
        yield "cindex", concordance(self.hazard, self.y, self.w)

    def plot(self, ax: Ax | None, look: Look) -> Figure | Ax:
        thirds = quantile_groups(self.hazard, 3)
        names = ["low", "middle", "high"]
        return plots.survival(
            {names[k]: self._survival(thirds == k) for k in np.unique(thirds)}, ax, look
        )

    def _survival(self, rows: Array) -> pd.Series:
        curve, stop = KaplanMeier(self.y[rows], self.w[rows]), self.y[rows, STOP]
        times = np.r_[min(0, stop.min()), curve.times, stop.max()]
        return pd.Series(np.append(curve.alive, curve.alive[-1]), times)


Outcomes: TypeAlias = Classes | Amounts | Times


def quantile_groups(values: Array, count: int) -> Array:
    """Each value's group among so many of one size. Equal values stay together."""
    return np.quantile(values, np.arange(1, count) / count).searchsorted(values)


def binned(predicted: Array, observed: Array, w: Array) -> pd.DataFrame:
    """The means in each tenth of the predictions."""
    bins = quantile_groups(predicted, _BINS)
    rows = np.bincount(bins, w)
    means = (np.bincount(bins, w * x)[rows > 0] / rows[rows > 0] for x in (predicted, observed))
    return pd.DataFrame(
        dict(zip(["predicted", "observed", "rows"], [*means, rows[rows > 0]], strict=True))
    )


def _calibration_slope(p: Array, hits: Array, misses: Array) -> float:
    """Of a logistic regression on logit p. It has none if p separates the classes."""
    x = scipy.special.logit(np.clip(p, 1e-15, 1 - 1e-15))
    of_hits, of_misses = x[hits > 0], x[misses > 0]
    if not (of_hits.size and of_misses.size):
        return np.nan
    if of_hits.min() >= of_misses.max() or of_hits.max() <= of_misses.min():
        return np.nan
    design, theta = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()]), np.zeros(2)
    for _ in range(50):
        fitted = scipy.special.expit(design @ theta)
        information = design.T * ((hits + misses) * fitted * (1 - fitted)) @ design
        step = np.linalg.lstsq(information, design.T @ (hits - (hits + misses) * fitted))[0]
        theta += step
        if np.abs(step).max() < 1e-9:
            return float(theta[1] / x.std())
    return np.nan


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
