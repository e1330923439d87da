"""What was predicted beside what happened: each kind with its scores and its plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.assessment.kaplan_meier import KaplanMeier
from gamboost.assessment.turnbull import turnbull
from gamboost.families.responses import Censoring
from gamboost.jit.compile import kernel
from gamboost.plotting import assessment as plots
from gamboost.plotting import survival as survival_plot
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
                table["lower"], table["upper"] = jeffreys(table["observed"], table["rows"])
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
class Centiles:
    levels: pd.Series  # by name
    is_below: Array  # rows × levels
    w: Array

    def scores(self) -> Scores:
        shares = np.average(self.is_below, axis=0, weights=self.w)
        return zip("below " + self.levels.index, shares, strict=True)

    def plot(self, ax: Ax | None, look: Look) -> Figure | Ax:
        return plots.shares_below(self.levels.to_numpy(), [x for _, x in self.scores()], ax, look)


@dataclass(frozen=True, eq=False)
class Censored:
    hazard: Array  # anything that rises with it
    known: Censoring
    strata: Array  # within which rows are compared
    w: Array
    are_times: bool
    times: Array  # at which the model's curves are known, if it has any
    risks: Array  # each row's, by those times

    def scores(self) -> Scores:
        yield "cindex", concordance(self.hazard, self.known, self.strata, self.w)

    @property
    def ranks(self) -> Array:
        """What rises with the risk. The predicted risks, if all are known, allow for strata too."""
        are_known = len(self.times) and np.isfinite(self.risks).all()
        return self.risks.mean(axis=1) if are_known else self.hazard

    def plot(self, ax: Ax | None, look: Look) -> Figure | Ax:
        thirds = quantile_groups(self.ranks if self.are_times else -self.ranks, 3)
        names = ["low", "middle", "high"]
        groups = {names[k]: self.group(thirds == k) for k in np.unique(thirds)}
        return survival_plot.draw(groups, self.are_times, ax, look)

    def group(self, rows: Array) -> survival_plot.RiskGroup:
        (stop, high, start), w = (x[rows] for x in self.known), self.w[rows]
        predicted = self._predicted(rows & np.isfinite(self.risks).all(axis=1))
        if not self.known.is_on_the_right:
            observed = turnbull(stop, high, w).to_frame("observed")
            return survival_plot.RiskGroup(observed, predicted, None, are_steps=False)
        curve = KaplanMeier(np.column_stack([stop, stop == high, start, 0 * stop]), w)
        first = min(0, stop.min()) if self.are_times else stop.min()
        times = np.r_[max(first, start.min()), curve.times, stop.max()]
        table = np.transpose([curve.alive, *curve.band()])
        observed = pd.DataFrame([*table, table[-1]], times, ["observed", "lower", "upper"])
        return survival_plot.RiskGroup(observed, predicted, partial(_at_risk, start, stop, w))

    def _predicted(self, rows: Array) -> pd.Series | None:
        """The mean of the rows' curves.

        With late entry or episodes, each step is instead the mean among those then at risk, as
        it is in Kaplan and Meier's curve.
        """
        if not (len(self.times) and rows.any()):
            return None
        (stop, _, start), alive, w = (
            (x[rows] for x in self.known),
            1 - self.risks[rows],
            self.w[rows],
        )
        if (start <= max(start.min(), 0)).all():
            return pd.Series(w @ alive / w.sum(), self.times)
        edges = np.append(start.min(), self.times)
        before = np.column_stack([np.ones(len(w)), alive[:, :-1]])
        hazards = np.log(before.clip(1e-300) / alive.clip(1e-300))
        spent = np.minimum(stop[:, None], edges[1:]) - np.maximum(start[:, None], edges[:-1])
        weights = w[:, None] * spent.clip(0)
        means = (weights * hazards).sum(axis=0) / weights.sum(axis=0).clip(1e-300)
        return pd.Series(np.exp(-means.cumsum()), self.times)


def _at_risk(start: Array, stop: Array, w: Array, times: Array) -> Array:
    has_entered = (start[:, None] < times) | (
        start[:, None] <= np.minimum(times, max(start.min(), 0))
    )
    return w @ (has_entered & (stop[:, None] >= times))


Outcomes: TypeAlias = Classes | Amounts | Centiles | Censored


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


def jeffreys(share: ArrayLike, count: ArrayLike, level: float = 0.95) -> tuple[Array, Array]:
    """The interval of a share of successes, which has a width even where there are none."""
    share, count = np.asarray(share), np.asarray(count)
    lower, upper = scipy.stats.beta(share * count + 0.5, (1 - share) * count + 0.5).interval(level)
    return lower, upper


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


def concordance(hazard: Array, known: Censoring, strata: Array, w: Array) -> float:
    """Of the pairs of an event and a row known to outlive it, the share that `hazard` orders so."""
    (low, high, start), every = known, np.arange(len(w))
    event = np.isfinite(high)
    # Time runs backwards. At one time: leaving, the censored, comparisons, and then exact events.
    rows, times = np.r_[every, every, every[event]], np.r_[start, low, high[event]]
    acts = np.repeat([_LEAVES, _ENTERS, _COMPARED], [len(w), len(w), event.sum()])
    turns = np.where((acts == _ENTERS) & (low == high)[rows], _COMPARED + 1, acts)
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
