"""Censored values or log times, with a location and a scale that both vary."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import built_in
from gamboost.families.distributions import Frozen
from gamboost.families.lss.base import BuiltInLSS, by_column, little_noise
from gamboost.families.survival.censorable import Censorable, is_right_censored, typical_values
from gamboost.families.survival.parametric import FailureTime, Loglog, Lognormal, LogTimes, Weibull
from gamboost.jit.rows import Row


class CensorableLSS(Censorable, BuiltInLSS):
    """For a y of plain values, the family has a `row` of its own."""

    links: ClassVar = {"mu": "identity", "sigma": "log"}

    def row_for(self, y: Array) -> Row:
        return self.row if y.ndim == 1 else self.rows_for(y).both

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        """Those of the responses that gamboostLSS takes are as there."""
        if y.ndim == 1 or (self.is_censored and is_right_censored(y)):
            return super().starting_values(y, w, given, known, fisher, plain)
        mu, log_sigma = given
        log_range = (-np.inf, np.inf) if log_sigma is None else (log_sigma, log_sigma)
        return list(self.best_constants(y, w, 0.0 if known is None else known, mu, log_range))

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int]:
        return np.log(little_noise(y if y.ndim == 1 else typical_values(y), w)), -1

    def fisher(self, y: Array, f: Array) -> Array:
        return by_column(*self.information(y, *self.response(f).T))


class FailureTimeLSS(LogTimes, CensorableLSS):
    """The `single` predictor's family, with one more for its σ."""

    searched = ("mu", "sigma")
    single: ClassVar[FailureTime]

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return np.average(y[:, 0], weights=w), 0.0

    def distribution(self, f: Array) -> Frozen:
        return self.single.times(*self.response(f).T)


@built_in
class LogNormalLSS(FailureTimeLSS):
    """Log-normal survival times. Their logarithm has the location `mu` and the scale `sigma`.

    The response is any form of `Surv()`, as for `Weibull`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogNormalLSS())
    >>> round(model.offset["mu"], 1)
    7.4
    """

    single = Lognormal()
    likelihoods = single.likelihoods


@built_in
class LogLogLSS(FailureTimeLSS):
    """Log-logistic survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.LogLogLSS())
    >>> round(model.offset["mu"], 1)
    7.6
    """

    single = Loglog()
    likelihoods = single.likelihoods


@built_in
class WeibullLSS(FailureTimeLSS):
    """Weibull survival times, with the parameters of `LogNormalLSS`.

    >>> model = gb.gamboostLSS("Surv(time, cens) ~ pnodes", gbsg2, gb.WeibullLSS())
    >>> round(model.offset["mu"], 1)
    7.9
    """

    single = Weibull()
    likelihoods = single.likelihoods
