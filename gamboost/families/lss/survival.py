"""Right-censored times whose logarithm has a location and a scale that both vary."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import built_in
from gamboost.families.distributions import Frozen
from gamboost.families.lss.base import BuiltInLSS, by_column, little_noise
from gamboost.families.survival.parametric import FailureTime, Loglog, Lognormal, LogTimes, Weibull
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, exp
from gamboost.jit.rows import Triple


def _row_of(family: FailureTime) -> Any:
    single = family.row

    @inlined
    def row(log_time: Real, event: Real, mu: Real, log_sigma: Real) -> Triple:
        loss, score = single(log_time, event, mu, exp(-log_sigma), log_sigma)
        return loss, score, score * (log_time - mu) - event

    return staticmethod(row)


class FailureTimeLSS(LogTimes, BuiltInLSS):
    """The `single` predictor's family, with one more for its σ."""

    links: ClassVar = {"mu": "identity", "sigma": "log"}
    searched = ("mu", "sigma")
    single: ClassVar[FailureTime]

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return np.average(y[:, 0], weights=w), 0.0

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        return np.log(little_noise(y[:, 0], w)), -1

    def fisher(self, y: Array, f: Array) -> Array:
        """The observed information. For sigma it lacks the score, whose expectation is 0."""
        (log_time, event), (mu, sigma) = y.T, self.response(f).T
        z = (log_time - mu) / sigma
        _, _, curvature = self.single.standard(z, event)
        return by_column(curvature / sigma**2, event + z**2 * curvature)

    def distribution(self, f: Array) -> Frozen:
        return self.single.times(*self.response(f).T)


@built_in
class LogNormalLSS(FailureTimeLSS):
    """Log-normal survival times. Their logarithm has the location `mu` and the scale `sigma`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogNormalLSS())
    >>> round(model.offset["mu"], 1)
    7.4
    """

    single = Lognormal()
    row = _row_of(single)


@built_in
class LogLogLSS(FailureTimeLSS):
    """Log-logistic survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogLogLSS())
    >>> round(model.offset["mu"], 1)
    7.6
    """

    single = Loglog()
    row = _row_of(single)


@built_in
class WeibullLSS(FailureTimeLSS):
    """Weibull survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.WeibullLSS())
    >>> round(model.offset["mu"], 1)
    7.9
    """

    single = Weibull()
    row = _row_of(single)
