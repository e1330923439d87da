"""Right-censored times, judged by their ranks. No loss here holds an n × n array."""

from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from math import inf
from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import number
from gamboost.families.base import Encoded, OnPairs, built_in
from gamboost.families.loss import Loss
from gamboost.families.responses import STOP, censored_times, tied
from gamboost.frame.columns import Column, as_numbers, is_missing
from gamboost.frame.expression import Expression
from gamboost.frame.functions.vectors import surv
from gamboost.frame.reading import Sample
from gamboost.frame.series import deep_copy
from gamboost.frame.weights import check_weights, per_row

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
    """Gehan's rank loss, for an accelerated failure time model without a distribution.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, family=gb.Gehan())
    >>> round(float(model.coef()["bols(horTh)"]["horThyes"]), 2)  # on the log time
    0.24
    """

    shortens = False
    is_censored = True
    link_scale = "log-time"
    pairwise = _Gehan

    def offset(self, y: Array, w: Array) -> float:
        """The loss does not identify an offset. This is where mboost's search ends."""
        return float(np.log(y[:, 0].max()))


def _censoring_weights(line: Timeline, event: Array, w: Array, most: float) -> Array:
    """For an event, 1 over the Kaplan–Meier estimate of staying uncensored. All in time order."""
    censored, at_risk = np.bincount(line.first_tie, w * (1 - event), len(w)), line.from_here(w)
    uncensored = np.cumprod(1 - censored / np.where(at_risk > 0, at_risk, 1))
    return event / np.maximum(uncensored, max(1 / most, 1e-300))


def IPCweights(time: ArrayLike, event: ArrayLike, maxweight: float = 5) -> pd.Series | Array:
    """Inverse probability of censoring weights, under which any family fits censored times.

    A censored row gets 0. An event gets 1 over the probability of staying uncensored up to its
    time, but at most `maxweight`. This assumes that censoring does not depend on the covariates.

    >>> weights = gb.IPCweights(wpbc["time"], wpbc["status"] == "R")
    >>> model = gb.glmboost("log(time) ~ tsize + mean_radius", wpbc, weights=weights)
    >>> round(float(weights.max()), 1)
    3.7
    """
    index = time.index if isinstance(time, pd.Series) else pd.RangeIndex(np.size(time))
    given = {name: per_row(x, name, index) for name, x in [("time", time), ("event", event)]}
    for name in (name for name, column in given.items() if is_missing(column).any()):
        raise ValueError(f"{name} has missing values. Drop those rows first.")
    y, _ = Cindex().encode(surv(*given.values()), "event")
    line, most = Timeline(y[:, 0]), inf if maxweight == inf else number("maxweight", maxweight)
    weights = _censoring_weights(line, y[line.order, 1], np.ones(len(y)), most)
    weights = line.unsorted(weights)
    # Labels that the input lacked would be matched with a table's, and not with its positions.
    return pd.Series(weights, index, name="ipcw") if isinstance(time, pd.Series) else weights


class _Concordance(Loss):
    def __init__(self, family: "Cindex", y: Array, w: Array) -> None:
        self.timeline = line = Timeline(y[:, 0])
        super().__init__(family, y[line.order], w[line.order])
        given = self.y[:, 2] if y.shape[1] > 2 else None
        ipcw = _censoring_weights(line, self.y[:, 1], self.w, 5) if given is None else given
        self._leading, self._width = self.w * ipcw**2, family.sigma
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

    `ipcw` may give each row's censoring weight, as `IPCweights` does, and 0 for a censored row.
    By default those are estimated in each fit and fold, up to 5. An iteration takes time in
    proportion to events × rows.

    >>> model = gb.glmboost("Surv(time, cens) ~ pnodes + age", gbsg2, gb.Cindex(), mstop=10)
    >>> bool(model.coef()["pnodes"] < 0)
    True
    """

    sigma: float = 0.1
    ipcw: ArrayLike = field(default=1, repr=False, compare=False)
    is_censored = True
    pairwise = _Concordance

    def __post_init__(self) -> None:
        number("sigma", self.sigma)
        if not self.row_values and np.ravel(self.ipcw).tolist() != [1]:
            raise ValueError(
                "ipcw must be 1, which estimates the weights, or a number for each row."
            )
        object.__setattr__(self, "ipcw", deep_copy(self.ipcw) if self.row_values else 1)

    @property
    def row_values(self) -> str:
        return "ipcw" if np.size(self.ipcw) > 1 else ""

    def without_row_values(self) -> Self:
        """Two NaN stand for weights that were given."""
        return replace(self, ipcw=np.full(2, np.nan)) if self.row_values else self

    def encode(self, column: Column, name: str) -> Encoded:
        y = censored_times(self, column, name)
        y[:, STOP] = tied(y[:, STOP], self.conventions.time_tolerance)
        return y, ()

    def with_row_columns(
        self, y: Array, sample: Sample, strata: Expression | None, covariates: Iterable[str]
    ) -> Array:
        if not self.row_values:
            return y
        if np.size(self.ipcw) == 2 and pd.isna(np.asarray(self.ipcw)).all():
            raise ValueError("A file holds no ipcw. Load it with family=gb.Cindex(ipcw=...).")
        ipcw = as_numbers(per_row(self.ipcw, "ipcw", sample.index), "ipcw")[sample.used]
        check_weights(ipcw, "ipcw")
        return np.column_stack([y, ipcw])
