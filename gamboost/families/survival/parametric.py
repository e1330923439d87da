"""Right-censored times, `Surv(time, event)`, in accelerated failure time models."""

import math
from typing import Any

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Encoded, Family, built_in
from gamboost.families.distributions import Frozen
from gamboost.families.loss import Loss
from gamboost.families.nuisance import Scaled
from gamboost.families.responses import EVENT, STOP
from gamboost.frame.columns import Column
from gamboost.jit.compile import inlined
from gamboost.jit.math import ROOT_2PI, Real, exp, expit, log, mills_ratio, minimum, softplus, where
from gamboost.jit.rows import Pair, Row, Triple
from gamboost.linalg.minimise import minimise_scalar


class LogTimes(Family):
    """y has two columns: log t, and 1 for an event."""

    is_censored = has_scale = True

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        return np.column_stack([np.log(y[:, STOP]), y[:, EVENT]]), levels

    def observed_values(self, y: Array) -> Array:
        return np.exp(y[:, STOP])

    def log_likelihood(self, loss: Loss) -> float:
        """Of the times, as `survreg` reports it. The loss is that of their logarithms."""
        return float(-loss.risk - loss.w @ (loss.y[:, STOP] * loss.y[:, EVENT]))


def rows_of(standard: Row) -> tuple[Any, Any]:
    """A family's `row` and `sigma_row`, from its `standard` distribution."""

    @inlined
    def row(log_time: Real, event: Real, f: Real, rate: Real, log_sigma: Real) -> Pair:
        """`rate` is 1/σ."""
        loss, slope, _ = standard((log_time - f) * rate, event)
        return loss + event * log_sigma, slope * rate

    @inlined
    def sigma_row(log_time: Real, event: Real, f: Real, rate: Real) -> Pair:
        """The loss's slope and curvature in log σ."""
        z = (log_time - f) * rate
        _, slope, curvature = standard(z, event)
        return event - z * slope, z * (slope + z * curvature)

    return staticmethod(row), staticmethod(sigma_row)


class FailureTime(LogTimes, Scaled):
    """z = (log t − f)/σ follows a standard distribution."""

    link_scale = "log-time"
    # Of z and the event. It returns the negative logarithm of the density, or if censored of the
    # survivor function, with its first two derivatives.
    standard: Any
    sigma_row: Any

    def times(self, mu: Array, sigma: Real) -> Frozen:
        """The distribution of the times."""
        raise NotImplementedError

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return 1 / self._sigma, math.log(self._sigma)

    def offset(self, y: Array, w: Array) -> float:
        highest = y[:, 0].max() + 30  # reached only by a fold without events
        first = self.with_nuisance(self.first_nuisance(y))
        return minimise_scalar(first.constant_slope(y, w), y[:, 0].mean(), 1, high=highest)

    def fisher(self, y: Array, f: Array) -> Array:
        """The observed information, since its expectation needs the censoring's distribution."""
        return self.standard((y[:, STOP] - f) / self._sigma, y[:, EVENT])[2] / self._sigma**2

    def distribution(self, f: Array) -> Frozen:
        return self.times(f, self._sigma)

    def mean_target(self, y: Array) -> None:
        return None

    def sigma_derivatives(self, loss: Loss, sigma: float) -> tuple[float, float]:
        slopes, curvatures = loss.each_row(self.sigma_row, *loss.columns, *loss.f, 1 / sigma)
        return float(loss.w @ slopes), float(loss.w @ curvatures)


@inlined
def _gumbel(z: Real, event: Real) -> Triple:
    hazard = exp(z)
    bounded = minimum(hazard, 1e217)  # so that sums of slopes stay finite
    return hazard - event * z, bounded - event, bounded


@inlined
def _logistic(z: Real, event: Real) -> Triple:
    slope = (1 + event) * expit(z)
    return (1 + event) * softplus(z) - event * z, slope - event, slope * expit(-z)


@inlined
def _normal(z: Real, event: Real) -> Triple:
    surprise, ratio = z * z / 2 + math.log(ROOT_2PI), mills_ratio(abs(z))
    density = exp(-surprise)
    # Above 0, the survivor function is taken over the density, since both may vanish.
    survival = where(z > 0, ratio, 1 - density * ratio)
    hazard = where(z > 0, 1.0, density) / survival
    censored = where(z > 0, surprise, 0.0) - log(survival)
    seen = event > 0
    return (
        where(seen, surprise, censored),
        where(seen, z, hazard),
        where(seen, 1.0, hazard * (hazard - z)),
    )


@built_in
class Weibull(FailureTime):
    """Weibull survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Weibull())
    >>> round(model.nuisance(), 2)
    0.73
    """

    standard = staticmethod(_gumbel)
    row, sigma_row = rows_of(_gumbel)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.weibull_min(1 / sigma, scale=np.exp(mu))


@built_in
class Loglog(FailureTime):
    """Log-logistic survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Loglog())
    >>> round(model.nuisance(), 2)
    0.59
    """

    standard = staticmethod(_logistic)
    row, sigma_row = rows_of(_logistic)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.fisk(1 / sigma, scale=np.exp(mu))


@built_in
class Lognormal(FailureTime):
    """Log-normal survival times. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Lognormal())
    >>> round(model.nuisance(), 2)
    1.02
    """

    standard = staticmethod(_normal)
    row, sigma_row = rows_of(_normal)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.lognorm(sigma, scale=np.exp(mu))
