"""Censored times, `Surv(...)`, in accelerated failure time models."""

import math

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import built_in
from gamboost.families.distributions import Frozen
from gamboost.families.loss import Loss
from gamboost.families.nuisance import Scaled
from gamboost.families.responses import EVENT, STOP
from gamboost.families.scaled_loss import SigmaRows
from gamboost.families.survival.censorable import Censorable, is_right_censored
from gamboost.families.survival.likelihoods import Likelihoods
from gamboost.families.survival.standard import GUMBEL, LOGISTIC, NORMAL
from gamboost.frame.functions.vectors import Status
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real
from gamboost.jit.rows import Pair, Row
from gamboost.linalg.minimise import minimise_scalar


class LogTimes(Censorable):
    """y holds the logarithms of the times."""

    is_censored = True

    def log_likelihood(self, loss: Loss) -> float:
        """Of the times, as `survreg` reports it. The loss is that of their logarithms."""
        is_exact = loss.y[:, EVENT] == Status.EXACT
        return float(-loss.risk - loss.w @ (loss.y[:, STOP] * is_exact))


@inlined
def _rate(sigma: float) -> Pair:
    return 1 / sigma, math.log(sigma)


class FailureTime(LogTimes, Scaled):
    """z = (log t − f)/σ follows a standard distribution."""

    link_scale = "log-time"

    def times(self, mu: Array, sigma: Real) -> Frozen:
        """The distribution of the times."""
        raise NotImplementedError

    def row_for(self, y: Array) -> Row:
        return self.rows_for(y).single

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return _rate(self._sigma)

    def offset(self, y: Array, w: Array) -> float:
        if not is_right_censored(y):
            return self.offset_beside(y, w, np.zeros(len(y)))
        highest = y[:, 0].max() + 30  # reached only by a fold without events
        first = self.with_nuisance(self.first_nuisance(y))
        return minimise_scalar(first.constant_slope(y, w), y[:, 0].mean(), 1, high=highest)

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """Of right-censored times it is the best at σ = 1, as in mboost."""
        if is_right_censored(y):
            return super().offset_beside(y, w, known)
        return self.best_constants(y, w, known, None, self.log_range)[0]

    def fisher(self, y: Array, f: Array) -> Array:
        return self.information(y, f, self._sigma)[0]

    def distribution(self, f: Array) -> Frozen:
        return self.times(f, self._sigma)

    def mean_target(self, y: Array) -> None:
        return None

    def sigma_rows(self, y: Array) -> SigmaRows:
        return SigmaRows(_rate, self.rows_for(y).sigma)


@built_in
class Weibull(FailureTime):
    """Weibull survival times. The scale σ is estimated.

    The response is any form of `Surv()`: censored on the right, on the left or to intervals, or
    with late entry.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Weibull())
    >>> round(model.nuisance(), 2)
    0.73
    """

    likelihoods = Likelihoods.of(GUMBEL)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.weibull_min(1 / sigma, scale=np.exp(mu))


@built_in
class Loglog(FailureTime):
    """Log-logistic survival times, in any form of `Surv()`. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Loglog())
    >>> round(model.nuisance(), 2)
    0.59
    """

    likelihoods = Likelihoods.of(LOGISTIC)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.fisk(1 / sigma, scale=np.exp(mu))


@built_in
class Lognormal(FailureTime):
    """Log-normal times or amounts, in any form of `Surv()`. The scale σ is estimated.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes", gbsg2, family=gb.Lognormal())
    >>> round(model.nuisance(), 2)
    1.02
    """

    likelihoods = Likelihoods.of(NORMAL)

    def times(self, mu: Array, sigma: Real) -> Frozen:
        return scipy.stats.lognorm(sigma, scale=np.exp(mu))
