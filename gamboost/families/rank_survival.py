"""Right-censored times without a parametric law. No loss here holds an n × n array."""

from collections.abc import Iterator
from dataclasses import InitVar

import numpy as np
import scipy

from gamboost.errors import number
from gamboost.families.family import Encoded, Family, Loss, OnPairs, built_in
from gamboost.families.survival import survival_response
from gamboost.frame.columns import Column
from gamboost.linalg.native import Array

_PAIRS = 2**16  # held at a time


class Timeline:
    """Values in rising order, for sums over all rows that lie before or after each row."""

    def __init__(self, times: Array) -> None:
        self.order = np.argsort(times, kind="stable")
        self.times = times[self.order]
        self.first_tie = np.searchsorted(self.times, self.times, "left")
        self.last_tie = np.searchsorted(self.times, self.times, "right") - 1

    def from_here(self, values: Array) -> Array:
        """Sums over the same and later times. Values and sums are in the timeline's order."""
        return np.cumsum(values[::-1])[::-1][self.first_tie]

    def up_to_here(self, values: Array) -> Array:
        return np.cumsum(values)[self.last_tie]

    def unsorted(self, values: Array) -> Array:
        result = np.empty(len(values))
        result[self.order] = values
        return result


class _InTimeOrder(Loss):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        self.timeline = Timeline(y[:, 0])
        super().__init__(family, y[self.timeline.order], w[self.timeline.order])
        self.event = self.y[:, 1].copy()


class PartialLikelihood(_InTimeOrder):
    def evaluate(self) -> float:
        f = self.f[0][self.timeline.order] - self.f[0].mean()
        self._relative = np.exp(f)
        # Rows of weight 0 may come last, with nobody at risk.
        self._at_risk = np.maximum(self.timeline.from_here(self.w * self._relative), 1e-300)
        return float((self.w * self.event) @ (np.log(self._at_risk) - f))

    def hazard(self) -> Array:
        """Breslow's cumulative hazard at the mean of f, in time order."""
        return self.timeline.up_to_here(self.w * self.event / self._at_risk)

    def ngradient(self, parameter: int = 0) -> Array:
        return self.timeline.unsorted(self.event - self._relative * self.hazard())

    def fisher(self) -> Array:
        """The diagonal. A weight above 1 stands for that many rows, each with its own entry."""
        squares = self.timeline.up_to_here(self.w * self.event / self._at_risk / self._at_risk)
        own = np.minimum(self.w, 1) * self._relative * squares
        return self.timeline.unsorted(self._relative * (self.hazard() - own))[None]


@built_in
class CoxPH(OnPairs):
    """Cox's partial likelihood, with Breslow's treatment of ties. See `Model.survfit`.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, family=gb.CoxPH())
    >>> round(float(np.exp(model.coef()["bols(horTh)"]["horThyes"])), 2)  # the hazard ratio
    0.74
    """

    is_likelihood = True
    link_scale = "log-hazard"
    pairwise = PartialLikelihood

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(self, column, name, takes_logarithm=False)


class _Gehan(Loss):
    def evaluate(self) -> float:
        self._line = line = Timeline(np.log(self.y[:, 0]) - self.f[0])
        w, event = self.w[line.order], self.y[line.order, 1]
        excess = line.from_here(w * line.times) - line.from_here(w) * line.times
        return float((w * event) @ excess / w.sum())

    def ngradient(self, parameter: int = 0) -> Array:
        line = self._line
        w, event = self.w[line.order], self.y[line.order, 1]
        return line.unsorted((line.up_to_here(w * event) - event * line.from_here(w)) / w.sum())


@built_in
class Gehan(OnPairs):
    """Gehan's rank loss, for an accelerated failure time model without a parametric law.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, family=gb.Gehan())
    >>> round(float(model.coef()["bols(horTh)"]["horThyes"]), 2)  # on the log time
    0.24
    """

    shortens = False
    link_scale = "log-time"
    pairwise = _Gehan

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(self, column, name, takes_logarithm=True)

    def offset(self, y: Array, w: Array) -> float:
        """The loss does not identify an offset. This is where mboost's search ends."""
        return float(np.log(y[:, 0].max()))


class _Concordance(_InTimeOrder):
    def __init__(self, family: "Cindex", y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        line, w, self._width = self.timeline, self.w, family.sigma
        censored = np.bincount(line.first_tie, w * (1 - self.event), len(w))
        at_risk = line.from_here(w)
        uncensored = np.cumprod(1 - censored / np.where(at_risk > 0, at_risk, 1))
        self._leading = w * (self.event / np.maximum(uncensored, 1 / 5)) ** 2
        self._total = sum(pairs.sum() for _, _, pairs in self._blocks()) or 1.0

    def _blocks(self) -> Iterator[tuple[Array, slice, Array]]:
        """Some events, the rows that are not earlier, and the weights of their pairs."""
        events, times = np.flatnonzero(self._leading), self.timeline.times
        size = max(_PAIRS // len(times), 1)
        for start in range(0, len(events), size):
            rows = events[start : start + size]
            others = slice(self.timeline.first_tie[rows[0]], None)
            pairs = np.heaviside(times[others] - times[rows, None], 0.5)
            pairs[np.arange(len(rows)), rows - others.start] = 0
            yield rows, others, pairs * self._leading[rows, None] * self.w[others]

    def evaluate(self) -> float:
        f = self.f[0][self.timeline.order] / self._width
        self._slopes, concordance = np.zeros(len(f)), 0.0
        for rows, others, pairs in self._blocks():
            agreement = scipy.special.expit(f[others] - f[rows, None])
            pairs *= agreement
            concordance += pairs.sum()
            pairs *= 1 - agreement
            self._slopes[others] += pairs.sum(axis=0)
            self._slopes[rows] -= pairs.sum(axis=1)
        return float(-concordance / self._total)

    def ngradient(self, parameter: int = 0) -> Array:
        weights = np.where(self.w > 0, self.w, 1)  # which the base-learners will apply again
        return self.timeline.unsorted(self._slopes / (self._total * self._width * weights))


@built_in
class Cindex(OnPairs):
    """Uno's concordance index, smoothed over the width `sigma`. A larger f means a longer life.

    An iteration takes time in proportion to events × rows.

    >>> model = gb.glmboost("Surv(time, cens) ~ pnodes + age", gbsg2, gb.Cindex(), mstop=10)
    >>> bool(model.coef()["pnodes"] < 0)
    True
    """

    sigma: float = 0.1
    ipcw: InitVar[float] = 1
    pairwise = _Concordance

    def __post_init__(self, ipcw: float) -> None:
        number("sigma", self.sigma)
        if np.any(np.not_equal(ipcw, 1)):
            raise ValueError("Only ipcw=1 is available, which estimates the censoring weights.")

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(self, column, name, takes_logarithm=False)
