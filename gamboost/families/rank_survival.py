"""Right-censored times without a parametric law. No loss here holds an n × n array."""

from collections.abc import Iterator
from dataclasses import InitVar, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from gamboost.errors import number
from gamboost.families.family import Encoded, Evaluation, Family, Joint, Objective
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


class _InTimeOrder(Joint):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        self.timeline = Timeline(y[:, 0])
        super().__init__(family, y[self.timeline.order], w[self.timeline.order])
        self.event = self.y[:, 1].copy()


@dataclass(frozen=True)
class CoxPH(Family):
    """Cox's partial likelihood, with Breslow's treatment of ties. See `Model.survfit`.

    Examples
    --------
    >>> patients = gb.datasets.load("gbsg2")
    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", patients, family=gb.CoxPH())
    """

    is_likelihood: ClassVar[bool] = True

    @property
    def link_scale(self) -> str:
        return "log-hazard"

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(column, name, takes_logarithm=False)

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def objective(self, y: Array, w: Array) -> "PartialLikelihood":
        return PartialLikelihood(self, y, w)


class PartialLikelihood(_InTimeOrder):
    def hazard(self, f: Array) -> tuple[Array, Array]:
        """For f in time order: each row's weighted risk set, and Breslow's cumulative hazard."""
        # Rows of weight 0 may come last, with nobody at risk.
        at_risk = np.maximum(self.timeline.from_here(self.w * np.exp(f)), 1e-300)
        return at_risk, self.timeline.up_to_here(self.w * self.event / at_risk)

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        f = f[self.timeline.order] - f.mean()
        at_risk, hazard = self.hazard(f)
        risk = (self.w * self.event) @ (np.log(at_risk) - f)
        return self.timeline.unsorted(self.event - np.exp(f) * hazard), float(risk), nuisance


@dataclass(frozen=True)
class Gehan(Family):
    """Gehan's rank loss, for an accelerated failure time model without a parametric law.

    Examples
    --------
    >>> patients = gb.datasets.load("gbsg2")
    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", patients, family=gb.Gehan())
    """

    shortens: ClassVar[bool] = False

    @property
    def link_scale(self) -> str:
        return "log-time"

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(column, name, takes_logarithm=True)

    def offset(self, y: Array, w: Array) -> float:
        """The loss does not identify an offset. This is where mboost's search ends."""
        return float(np.log(y[:, 0].max()))

    def objective(self, y: Array, w: Array) -> Objective:
        return _Gehan(self, np.column_stack([np.log(y[:, 0]), y[:, 1]]), w)


class _Gehan(Joint):
    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        line = Timeline(self.y[:, 0] - f)
        w, event, total = self.w[line.order], self.y[line.order, 1], self.w.sum()
        later = line.from_here(w)
        risk = (w * event) @ (line.from_here(w * line.times) - later * line.times)
        gradient = line.up_to_here(w * event) - event * later
        return line.unsorted(gradient / total), float(risk / total), nuisance


@dataclass(frozen=True)
class Cindex(Family):
    """Uno's concordance index, smoothed over the width `sigma`. A larger f means a longer life.

    An iteration takes time in proportion to events × rows.

    Examples
    --------
    >>> patients = gb.datasets.load("gbsg2")
    >>> model = gb.glmboost("Surv(time, cens) ~ pnodes + age", patients, gb.Cindex(), mstop=10)
    """

    sigma: float = 0.1
    ipcw: InitVar[Any] = 1

    def __post_init__(self, ipcw: Any) -> None:
        number("sigma", self.sigma)
        if np.any(np.not_equal(ipcw, 1)):
            raise ValueError("Only ipcw=1 is available, which estimates the censoring weights.")

    def encode(self, column: Column, name: str) -> Encoded:
        return survival_response(column, name, takes_logarithm=False)

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def objective(self, y: Array, w: Array) -> Objective:
        return _Concordance(self, y, w)


class _Concordance(_InTimeOrder):
    def __init__(self, family: Cindex, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        line, w = self.timeline, self.w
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

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        f = f[self.timeline.order] / self.family.sigma
        gradient, concordance = np.zeros(len(f)), 0.0
        for rows, others, pairs in self._blocks():
            agreement = scipy.special.expit(f[others] - f[rows, None])
            pairs *= agreement
            concordance += pairs.sum()
            pairs *= 1 - agreement
            gradient[others] += pairs.sum(axis=0)
            gradient[rows] -= pairs.sum(axis=1)
        # The base-learners will weight the gradient again.
        gradient /= self._total * self.family.sigma * np.where(self.w > 0, self.w, 1)
        return self.timeline.unsorted(gradient), -concordance / self._total, nuisance
