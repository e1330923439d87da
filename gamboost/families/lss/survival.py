"""Right-censored times whose logarithm has a location and a scale that both vary."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Encoded, built_in
from gamboost.families.lss.base import LSSFamily, by_column, little_noise
from gamboost.families.survival.parametric import FailureTime, Loglog, Lognormal, Weibull, log_times
from gamboost.frame.columns import Column


class FailureTimeLSS(LSSFamily):
    """z = (log t − mu)/sigma follows the law of `standard`."""

    links: ClassVar = {"mu": "identity", "sigma": "log"}
    searched = ("mu", "sigma")
    has_scale = True
    standard: ClassVar[FailureTime]

    def encode(self, column: Column, name: str) -> Encoded:
        return log_times(self, column, name)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return np.average(y[:, 0], weights=w), 0.0

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        return np.log(little_noise(y[:, 0], w)), -1

    def _standardised(self, y: Array, f: Array) -> tuple[Array, Array, Array]:
        mu, sigma = self.response(f).T
        return (y[:, 0] - mu) / sigma, y[:, 1], sigma

    def loss(self, y: Array, f: Array) -> Array:
        z, event, _ = self._standardised(y, f)
        return self.standard.standard_loss(z, event) + event * f[:, 1]

    def ngradient(self, y: Array, f: Array) -> Array:
        z, event, sigma = self._standardised(y, f)
        slope = self.standard.standard_slope(z, event)
        return by_column(slope / sigma, slope * z - event)

    def fisher(self, y: Array, f: Array) -> Array:
        """The observed information. For sigma it lacks the score, whose expectation is 0."""
        z, event, sigma = self._standardised(y, f)
        curvature = self.standard.standard_curvature(
            z, event, self.standard.standard_slope(z, event)
        )
        return by_column(curvature / sigma**2, event + z**2 * curvature)

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        return self.standard.log_likelihood(y, w, risk)


@built_in
class LogNormalLSS(FailureTimeLSS):
    """Log-normal survival times. Their logarithm has the location `mu` and the scale `sigma`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogNormalLSS())
    >>> round(model.offset["mu"], 1)
    7.4
    """

    standard = Lognormal()


@built_in
class LogLogLSS(FailureTimeLSS):
    """Log-logistic survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogLogLSS())
    >>> round(model.offset["mu"], 1)
    7.6
    """

    standard = Loglog()


@built_in
class WeibullLSS(FailureTimeLSS):
    """Weibull survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.WeibullLSS())
    >>> round(model.offset["mu"], 1)
    7.9
    """

    standard = Weibull()
